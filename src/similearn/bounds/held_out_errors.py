"""A model's errors on held-out items, each with the theorem that fits how they were counted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.typing import Array, Items
from similearn.constraints import Constraints, Pairs
from similearn.constraints.checks import check_supervision
from similearn.constraints.identities import identities
from similearn.evaluation import pair_auc, triplet_accuracy
from similearn.metrics import Metric
from similearn.search.listed import closeness

from .held_out_theorems import ClopperPearsonBound, GivenAdmissible, HeldOutBound
from .sample import Sample
from .theorem import Theorem

# A larger sample is compared within random groups of this size. It is a multiple of both arities,
# so no disjoint tuple is lost, and the bound is the same. A stratified one loses where classes are
# so small that the groups split them.
_GROUP = 3000
_OWN_THRESHOLD = "The threshold was set without these items."


class Measured(NamedTuple):
    error: float
    n_samples: int
    theorem: Theorem
    quantity: str
    assumptions: Sequence[str] = ()
    reasons: Sequence[str] = ()
    cure: str = ""


def prediction_error(model: Any, sample: Sample, stratified: bool) -> Measured:
    info = {} if sample.info is None else {"query_info": sample.info}
    predicted = np.asarray(model.predict(sample.items, **info))
    if predicted.shape != (len(sample),):
        raise ValueError(f"predict must give one label for each item; got shape {predicted.shape}.")
    if hasattr(model, "classes_") and sample.codes_in(np.asarray(model.classes_)).max() < 0:
        raise ValueError(
            f"No label in y is among the model's classes, {np.asarray(model.classes_)[:5]}. "
            "Pass labels of the kind that it was fitted on."
        )
    truth = sample.labels.classes[sample.labels.codes]
    error = float(np.mean(predicted.astype(object) != truth.astype(object)))
    # Given the labels, the errors are independent but their count is not binomial.
    theorem = HeldOutBound(arity=1) if stratified else ClopperPearsonBound()
    return Measured(error, len(sample), theorem, "the error rate on new items")


def pair_error(metric: Metric, sample: Sample, cut: float) -> Measured:
    def n_wrong(farness: Array, similar: Array) -> int:
        return int(np.count_nonzero((-farness >= cut) != similar))

    groups, weights = _groups(sample, 2)
    error = np.average([group.pair_mean(metric, n_wrong) for group in groups], weights=weights)
    quantity = "the share of random pairs of new items that are judged wrongly"
    return Measured(float(error), len(sample), HeldOutBound(arity=2), quantity, [_OWN_THRESHOLD])


def triplet_error(metric: Metric, sample: Sample, stratified: bool) -> Measured:
    def n_wrong(near: Array, far: Array) -> float:
        return float(np.sum(far.searchsorted(near, "left") + far.searchsorted(near, "right")) / 2)

    sample.labels.require_contrast()
    groups, weights = _groups(sample, 3)
    wrong = np.average([group.triplet_mean(metric, n_wrong) for group in groups], weights=weights)
    share = float(np.average([group.admissible_share() for group in groups], weights=weights))
    if not share:
        raise ValueError("Too few items share a label to form triplets. List Triplets as y.")
    theorem: Theorem = GivenAdmissible(HeldOutBound(arity=3), share, share)
    if stratified:
        busiest = np.max(np.multiply([group.busiest_share() for group in groups], weights))
        theorem = HeldOutBound(arity=round(len(sample) * busiest / (share * sum(weights)), 9))
    quantity = "the chance that a new item is closer to one of another class than to one of its own"
    cure = "" if stratified else "For these class sizes, stratified=True needs fewer."
    return Measured(float(wrong / share), len(sample), theorem, quantity, cure=cure)


def listed_error(
    metric: Metric, X: Items, y: Constraints, cut: float | None, sample_info: Items
) -> Measured:
    check_supervision(X, y)
    y = y.select(y.weights > 0)
    assumptions = [f"The {y.kind} were not mined, or otherwise chosen by looking at the model."]
    assumptions.append("No two of them hold the same item.")
    items = identities(X)
    n_independent = _n_independent(y, items)
    if not isinstance(y, Pairs):
        quantity = f"the share of new {y.kind} like these that are in the wrong order"
        error = 1 - triplet_accuracy(metric, X, y, sample_info=sample_info)
    elif cut is not None:
        quantity = "the share of new pairs like these that are judged wrongly"
        wrong = (closeness(metric, X, y.indices, sample_info) >= cut) != y.similar
        error = float(np.average(wrong, weights=y.weights))
        assumptions.append(_OWN_THRESHOLD)
    elif y.similar.all() or not y.similar.any():
        raise ValueError("Pairs of one sign have no order to check. Give a threshold.")
    else:
        quantity = "the chance that a new dissimilar pair is closer than a similar one"
        error = 1 - pair_auc(metric, X, y, sample_info=sample_info)
        # A two-sample U-statistic has as many independent terms as its smaller sample.
        n_independent = min(
            _n_independent(y.select(y.similar == sign), items) for sign in (True, False)
        )
    faults = {
        f"the {y.kind} share items, so they are not independent (pass labels as y instead)": (
            _share_items(items[y.indices])
        ),
        f"the {y.kind} are weighted": np.ptp(y.weights) > 0,
    }
    reasons = [reason for reason, applies in faults.items() if applies]
    return Measured(error, n_independent, HeldOutBound(arity=1), quantity, assumptions, reasons)


def _groups(sample: Sample, arity: int) -> tuple[list[Sample], list[int]]:
    """Parts of the sample, and how many disjoint tuples each holds."""
    if len(sample) < arity:
        raise ValueError(f"At least {arity} labelled items are needed; got {len(sample)}.")
    groups = [sample]
    if len(sample) >= 2 * _GROUP:
        order = np.random.default_rng(0).permutation(len(sample))
        cuts = range(_GROUP, len(sample) - _GROUP + 1, _GROUP)
        groups = [sample.part(rows) for rows in np.split(order, cuts)]
    return groups, [len(group) // arity for group in groups]


def _share_items(tuples: Array) -> bool:
    ordered = np.sort(tuples, axis=1)
    uses = len(tuples) + np.count_nonzero(np.diff(ordered, axis=1))
    return bool(uses > len(np.unique(ordered)))


def _n_independent(y: Constraints, items: Array) -> int:
    """The number of tuples. For an estimate, Kish's size, and no more than the items could make."""
    weights = y.weights / y.weights.max()
    size = int(weights.sum() ** 2 / (weights @ weights))
    tuples = items[y.indices]
    return max(1, min(size, len(np.unique(tuples)) // y.arity) if _share_items(tuples) else size)
