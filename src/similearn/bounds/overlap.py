"""Telling whether items are the ones that a model has kept from its training."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import bdtrc
from sklearn.pipeline import Pipeline

from similearn._utils.items import take
from similearn._utils.typing import Items
from similearn.constraints import TwoSided
from similearn.constraints.identities import item_keys
from similearn.metrics import Bounded, KernelPCAMap, Mapped
from similearn.metrics.mapped import apply_maps
from similearn.search.resolve import unwrap

# Where our estimators and scikit-learn's keep items.
_STORES = "landmarks_", "_fit_X", "support_vectors_", "X_fit_"
_FALSE_ALARM = 1e-4


def has_seen(model: Any, X: Items) -> bool:
    """Whether X visibly repeats items that any step of the model keeps."""
    if isinstance(X, TwoSided):
        return False
    preparation, last = unwrap(model)
    if preparation_has_seen(preparation, X):
        return True
    X = apply_maps(preparation, X)
    found = [getattr(last, name, None) for name in _STORES]
    if not hasattr(last, "landmarks_"):
        found.append(getattr(getattr(last, "index_", None), "items", None))
    return any(overlaps(kept, X) for kept in found if np.iterable(kept)) or _metric_has_seen(
        getattr(last, "metric_", last), X
    )


def preparation_has_seen(preparation: Sequence[Pipeline], X: Items) -> bool:
    for step in (step for steps in preparation for _, step in steps.steps):
        if step is None or isinstance(step, str):
            continue
        if has_seen(step, X):
            return True
        X = step.transform(X)
    return False


def _metric_has_seen(metric: Any, X: Items) -> bool:
    if isinstance(metric, Bounded):
        return _metric_has_seen(metric.metric, X)
    maps = metric.maps if isinstance(metric, Mapped) else ()
    for place, step in enumerate(maps):
        if isinstance(step, KernelPCAMap):
            return overlaps(step.landmarks, Mapped(maps[:place], metric).features(X))
    return False


def overlaps(kept: Items, X: Items) -> bool:
    """Whether two collections share more than independent samples would, however discrete.

    Were they independent, their union would be split between them at random. So of the values that
    it holds exactly twice, about a share 2pq would have a copy on each side, where p and q are the
    sides' shares. Where every value is frequent, only the same items in the same order show. Where
    nothing else repeats, one shared row of many measured values is enough.
    """
    ours, theirs = list(item_keys(kept)), list(item_keys(X))
    if not (ours and theirs):
        return False
    if ours == theirs:
        repeats = sum(math.lgamma(size + 1) for size in Counter(ours).values())
        if math.lgamma(len(ours) + 1) - repeats > -math.log(_FALSE_ALARM):
            return True
    twins = {key for key, size in Counter(ours + theirs).items() if size == 2}
    split = twins.intersection(ours).intersection(theirs)
    if (
        split
        and split == twins
        and _is_measured(take(X, np.array([theirs.index(next(iter(split)))])))
    ):
        return True
    n_split, total = len(split), len(ours) + len(theirs)
    chance = 2 * len(ours) * len(theirs) / (total * (total - 1))
    return n_split > 0 and bool(bdtrc(n_split - 1, len(twins), chance) < _FALSE_ALARM)


def _is_measured(rows: Items) -> bool:
    """Whether these are vectors with too many distinct fractions to recur by chance."""
    try:
        values = np.asarray(rows.data if sparse.issparse(rows) else rows, dtype=float)
    except (TypeError, ValueError):
        return False
    return len(np.unique(values[values != values.round()])) >= 8
