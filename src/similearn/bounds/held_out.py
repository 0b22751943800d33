"""A certificate for any model, from items that it has never seen."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from similearn._utils.typing import Items
from similearn._utils.validation import check_real
from similearn.constraints import Constraints, Pairs
from similearn.metrics import Metric
from similearn.search.listed import check_items
from similearn.search.resolve import resolve_metric, unwrap
from similearn.tasks import PairVerifier

from .certificate import Certificate
from .held_out_errors import listed_error, pair_error, prediction_error, triplet_error
from .held_out_theorems import HELD_OUT
from .overlap import has_seen
from .sample import Sample
from .theorem import UnionBound, check_delta

_STRATIFIED = "Within each class, the items are independent draws from the source of new ones."


def certify(
    model: Any,
    X: Items,
    y: Any,
    delta: float = 0.05,
    *,
    threshold: float | None = None,
    stratified: bool = False,
    sample_info: Items = None,
    n_settings: int = 1,
) -> Certificate:
    """Bound a fitted model's error rate on new data, from held-out items.

    ==========  =======================  ====================================================
    model       y                        the error rate is that of
    ==========  =======================  ====================================================
    classifier  labels                   its predictions, by Clopper-Pearson
    metric      labels                   triplets of an item, one of its class and one of
                                         another: how often the last is the closer
    metric      labels, with threshold   calling two random items the same or different
    metric      Triplets, Quadruplets    their order
    metric      Pairs                    a similar pair against a dissimilar one: 1 - AUC
    metric      Pairs, with threshold    calling them the same or different
    ==========  =======================  ====================================================

    A tie in an order counts as half an error. For a metric it is `HeldOutBound`. Listed tuples
    give a certificate only if they are unweighted and no two hold equal items. The result is
    also marked an estimate if the model keeps training items and X visibly repeats them; that X was
    held out cannot be checked otherwise.

    Parameters
    ----------
    model : fitted classifier, learner or PairVerifier, or a metric object
        Perhaps in a pipeline or a search. For a classifier's similarity, pass its `metric_`.
    X : collection of items
        Drawn at random, and unused in fitting, scaling and tuning.
    y : labels, Pairs, Triplets or Quadruplets
        Unlabelled rows are left out.
    delta : float, default=0.05
        The chance that the bound fails.
    threshold : float, optional
        "Same" is a distance of at most this, or a similarity of at least this. It must come from
        the training data. A `PairVerifier` brings its own.
    stratified : bool, default=False
        With labels, bound the expected error of a new sample whose classes have the same sizes as
        in y. The items need then be random only within each class, as after a stratified split.
        For triplets this is much tighter, since the share of admissible ones need not be
        estimated; but a class of one is never an anchor, so its own error does not count.
        A classifier gets `HeldOutBound`, which is a little looser.
    sample_info : sequence of length n_samples, optional
        Side information for each item, for metrics that need it.
    n_settings : int, default=1
        How many models are compared on these items. The bound then holds for all at once, and so
        for the best.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> from similearn.metrics import Euclidean
    >>> y = np.random.default_rng(0).integers(2, size=600)
    >>> X = np.random.default_rng(1).normal(8.0 * y[:, None])
    >>> certificate = certify(Euclidean(), X, y)
    >>> round(certificate.empirical, 3), round(certificate.bound, 2), certificate.is_estimate
    (0.0, 0.11, False)
    """
    last = unwrap(model)[1]
    check_delta(delta)
    if y is None:
        raise ValueError("certify needs y: the held-out labels, Pairs, Triplets or Quadruplets.")
    if stratified and isinstance(y, Constraints):
        raise ValueError(f"stratified is about class labels, and y holds {y.kind}. Leave it out.")
    if _predicts_classes(last):
        if threshold is not None or isinstance(y, Constraints):
            raise TypeError(
                "A classifier is certified on labels, with no threshold. To certify its "
                "similarity, pass model.metric_."
            )
        found = prediction_error(model, Sample.of(X, y, last, sample_info), stratified)
    else:
        if hasattr(last, "fit") and not isinstance(last, type):
            check_is_fitted(last)
            if not hasattr(last, "metric_"):
                raise TypeError(
                    f"certify bounds a classifier or a metric, and {type(last).__name__} has "
                    "neither. A search needs refit=True."
                )
        metric, items = resolve_metric(model, X)
        cut = _closeness_cut(metric, last, y, threshold)
        if isinstance(y, Constraints):
            found = listed_error(metric, items, y, cut, sample_info)
        else:
            sample = Sample.of(check_items(metric, items), y, last, sample_info)
            if cut is None:
                found = triplet_error(metric, sample, stratified)
            else:
                found = pair_error(metric, sample, cut)

    theorem = UnionBound.evenly([found.theorem], n_settings)
    certificate = theorem.certificate(min(max(found.error, 0.0), 1.0), found.n_samples, delta)
    if stratified:
        certificate = replace(certificate, assumptions=(_STRATIFIED, HELD_OUT))
    seen = ["X repeats items that the model was fitted on"] if has_seen(model, X) else []
    return certificate._qualified(
        quantity=found.quantity
        + (", in a new sample with these class sizes," if stratified else ""),
        assumptions=found.assumptions,
        reasons=[*found.reasons, *seen],
        cure=found.cure,
    )


def _predicts_classes(model: Any) -> bool:
    if isinstance(model, type) or not hasattr(model, "predict"):
        return False
    return is_classifier(model) if hasattr(model, "__sklearn_tags__") else True


def _closeness_cut(metric: Metric, model: Any, y: Any, threshold: float | None) -> float | None:
    """The least closeness that is called "same", if pairs are to be judged."""
    if isinstance(y, Constraints) and not isinstance(y, Pairs):
        if threshold is not None:
            raise ValueError(f"A threshold judges pairs, and y holds {y.kind}. Leave it out.")
        return None
    if threshold is None and isinstance(model, PairVerifier):
        threshold = model.threshold_
    if threshold is None:
        return None
    threshold = check_real(threshold, "threshold", -np.inf, closed="both")
    return threshold if metric.greater_is_closer else -threshold
