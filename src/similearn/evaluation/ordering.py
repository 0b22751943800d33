"""The share of comparisons that a metric orders correctly. A tie counts as half."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from similearn._utils.items import count
from similearn._utils.labels import is_continuous, real_values
from similearn._utils.typing import Items
from similearn._utils.validation import check_weights
from similearn.constraints import Constraints, Pairs, Triplets
from similearn.constraints.checks import check_supervision, require_signs
from similearn.search.listed import closeness
from similearn.search.resolve import resolve_metric

from ._rankings import rankings

#: With labels or similar pairs alone, a fixed sample of this many queries stands for the rest.
MAX_QUERIES = 4000
_VALUE_TRIPLETS = 100_000


def pair_auc(
    model: Any, X: Items, y: Pairs, *, sample_weight: Any = None, sample_info: Items = None
) -> float:
    """The area under the ROC curve: how often a similar pair is closer than a dissimilar one.

    Parameters
    ----------
    model : metric object, fitted learner or fitted pipeline
    X : collection of items
    y : Pairs
        With both signs.
    sample_weight : array of shape (n_samples,), optional
        A constraint counts as its own weight times those of its items.
    sample_info : sequence of length n_samples, optional
        Side information for each item, for metrics that need it.
    """
    if not isinstance(y, Pairs):
        raise TypeError("pair_auc needs Pairs. Draw them from labels with sample_pairs.")
    metric, X = resolve_metric(model, X)
    check_supervision(X, y)
    y = y._weighted_by_items(sample_weight)
    require_signs(y, "The AUC")
    values = closeness(metric, X, y.indices, sample_info)
    return float(roc_auc_score(y.similar, values, sample_weight=y.weights))


def triplet_accuracy(
    model: Any, X: Items, y: Constraints, *, sample_weight: Any = None, sample_info: Items = None
) -> float:
    """The share of `Triplets` or `Quadruplets` in the right order. See `pair_auc`."""
    if not isinstance(y, Constraints) or isinstance(y, Pairs):
        raise TypeError(
            "triplet_accuracy needs Triplets or Quadruplets. For labels or pairs, "
            "use comparison_accuracy."
        )
    metric, X = resolve_metric(model, X)
    check_supervision(X, y)
    near = closeness(metric, X, y.indices[:, :2], sample_info)
    far_columns = [0, 2] if isinstance(y, Triplets) else [2, 3]
    far = closeness(metric, X, y.indices[:, far_columns], sample_info)
    weights = y._weighted_by_items(sample_weight).weights
    return _share(weights @ ((near > far) + (near == far) / 2), weights.sum())


def comparison_accuracy(
    model: Any, X: Items, y: Any, *, sample_weight: Any = None, sample_info: Items = None
) -> float:
    """The share of correctly ordered comparisons, for any supervision; a learner's `score`.

    - Pairs of both signs: `pair_auc`. Triplets or quadruplets: `triplet_accuracy`.
    - Real values, not all whole: on a fixed sample of triplets, whether the row whose value is
      closer to the anchor's is the closer row.
    - Similar pairs alone: each query's references against the candidates that are not its known
      positives.
    - Labels: all triplets of a row, a row that shares a label with it, and one that does not.

    In the last two cases, beyond 4000 queries a fixed sample of them is used.
    See `pair_auc` for the arguments.
    """
    if isinstance(y, Pairs):
        if not y.similar.all():
            return pair_auc(model, X, y, sample_weight=sample_weight, sample_info=sample_info)
    elif isinstance(y, Constraints):
        return triplet_accuracy(model, X, y, sample_weight=sample_weight, sample_info=sample_info)
    elif is_continuous(y):
        y = triplets_of_values(y)
        return triplet_accuracy(model, X, y, sample_weight=sample_weight, sample_info=sample_info)
    item_weights = check_weights(sample_weight, count(X), "sample_weight")
    correct = total = 0.0
    for query, candidates, values, gains in rankings(
        model, X, y, sample_info, gains="weights", max_queries=MAX_QUERIES
    ):
        weights, near = item_weights[candidates], gains > 0
        order = np.argsort(values[~near])
        far_values, far_weight = values[~near][order], np.r_[0, np.cumsum(weights[~near][order])]
        below = far_weight[np.searchsorted(far_values, values[near], "left")]
        beaten = (below + far_weight[np.searchsorted(far_values, values[near], "right")]) / 2
        near_weights = item_weights[query] * (weights * gains)[near]
        correct += float(np.sum(near_weights * beaten))
        total += near_weights.sum() * far_weight[-1]
    return _share(correct, total)


def triplets_of_values(y: Any) -> Triplets:
    """Always the same sample of those that real values put in order."""
    values = real_values(y)
    rows = np.flatnonzero(~np.isnan(values))
    drawn = np.random.default_rng(0).choice(rows, (_VALUE_TRIPLETS if len(rows) else 0, 3))
    gaps = abs(values[drawn[:, 1:]] - values[drawn[:, :1]])
    drawn = np.where(gaps[:, :1] < gaps[:, 1:], drawn, drawn[:, [0, 2, 1]])
    is_ordered = (np.ptp(gaps, axis=1) > 1e-9 * gaps.max(axis=1)) & (drawn[:, 0] != drawn[:, 1])
    if not is_ordered.any():
        raise ValueError("There is nothing to compare: y needs three rows, and values that differ.")
    return Triplets(drawn[is_ordered], n_samples=len(values))


def _share(correct: float, total: float) -> float:
    if total == 0:
        raise ValueError(
            "There is nothing to compare: no item has both a similar and a dissimilar one of "
            "non-zero weight. Score more rows, or use a splitter that keeps classes mixed."
        )
    return float(correct / total)
