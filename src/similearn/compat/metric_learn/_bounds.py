"""ITML's default bounds, under the identity prior."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from similearn._utils.typing import Array
from similearn._utils.validation import collecting_warnings
from similearn.constraints import Pairs
from similearn.learners.mahalanobis.itml import ITML

#: Of each sign. With fewer pairs, a choice by held-out ones would be noise.
_FEWEST_TO_CHOOSE = 100


def default_bounds(
    learner: ITML, X: Array, pairs: Pairs, percentiles: Sequence[int]
) -> Array | str:
    """The 5th percentile of the pairs' d², and the best of `percentiles`, or else the first."""
    squares = _evened_squares(X, pairs)
    if not squares.any():
        return "auto"
    candidates = [np.percentile(squares[squares > 0], [5, upper]) for upper in percentiles]
    signs = np.flatnonzero(pairs.similar), np.flatnonzero(~pairs.similar)
    if len(candidates) == 1 or min(map(len, signs)) < _FEWEST_TO_CHOOSE:
        return candidates[0]
    held = np.isin(np.arange(len(squares)), np.r_[signs[0][::4], signs[1][::4]])
    rest = Pairs(pairs.indices[~held], pairs.similar[~held], n_samples=len(X))

    def score(bounds: Array) -> float:
        with collecting_warnings():  # The final fit gives its own.
            metric = clone(learner).set_params(bounds=bounds).fit(X, rest).metric_
        return float(roc_auc_score(~pairs.similar[held], metric.paired(*X[pairs.indices[held].T])))

    return max(candidates, key=score)


def _evened_squares(X: Array, pairs: Pairs) -> Array:
    """The pairs' d², once no column varies more than the median one.

    The LogDet divergence lets a wide column shrink cheaply, but not a narrow one grow. So bounds
    that the widest column set would be out of the others' reach.
    """
    deviations = X.std(axis=0)
    if not (varies := deviations > 0).any():
        return np.zeros(pairs.n_constraints)
    gaps, deviations = np.subtract(*X[pairs.indices.T])[:, varies], deviations[varies]
    return gaps**2 @ np.minimum(np.median(deviations) / deviations, 1) ** 2
