"""Held-out scores, kept by item so that two metrics can be compared on the same items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from similearn._utils.typing import Array


class Estimate(NamedTuple):
    value: float
    standard_error: float


class Marks(NamedTuple):
    """Each test's held-out item, its mark and its weight. The score is the weighted mean.

    `blind` is the mark that the same model gets when it is shown another item instead.
    """

    items: Array
    values: Array
    weights: Array
    blind: Array

    @classmethod
    def none(cls) -> "Marks":
        return cls._make(np.zeros((4, 0)))

    @classmethod
    def joined(cls, parts: Sequence["Marks"]) -> "Marks":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def estimate(self) -> Estimate:
        """The tests of one item count as one draw, however many folds repeat them."""
        total = self.weights.sum()
        mean = float(self.weights @ self.values / total)
        items = np.unique(self.items, return_inverse=True)[1]
        excess = np.bincount(items, self.weights * (self.values - mean)) / total
        if len(excess) < 2:
            return Estimate(mean, np.inf)
        return Estimate(mean, float(np.sqrt(excess @ excess * len(excess) / (len(excess) - 1))))

    def gain_over(self, other: "Marks") -> Estimate:
        """The paired difference; `other` has the same tests in the same order."""
        return self._replace(values=self.values - other.values).estimate()

    def gain_over_chance(self) -> Estimate:
        return self._replace(values=self.values - self.blind).estimate()


def auc_marks(closeness: Array, similar: Array, weights: Array) -> tuple[Array, Array]:
    """Marks and weights whose mean is the AUC, and whose spread is that of DeLong et al. (1988)."""
    marks, shares = np.empty(len(similar)), np.empty(len(similar))
    for own, sign in ((similar, 1), (~similar, -1)):
        order = np.argsort(sign * closeness[~own])
        others = (sign * closeness[~own])[order]
        below = np.r_[0, np.cumsum(weights[~own][order])] / weights[~own].sum()
        places = (others.searchsorted(sign * closeness[own], side) for side in ("left", "right"))
        marks[own] = sum(below[place] for place in places) / 2
        shares[own] = weights[own] / weights[own].sum()
    return 2 * marks - shares @ marks / 2, shares * len(similar) / 2
