"""A softmax over each query's listed partners."""

import numpy as np

from similearn._utils.typing import Array

from .forms import PairForm
from .losses import logistic
from .terms import Tangent, Term


class ListedSoftmaxLoss(Term):
    """-Σ log(a query's Σ w exp(-d²) over its similar pairs, over that sum for all its pairs).

    The pairs are sorted by query, and each query has similar pairs and then dissimilar ones.
    """

    def __init__(
        self, form: PairForm, left: Array, right: Array, similar: Array, weights: Array
    ) -> None:
        self._form, self._left, self._right, self._log_weights = form, left, right, np.log(weights)
        self._starts = np.flatnonzero(np.r_[True, similar[1:] != similar[:-1]])
        self._sizes = np.diff(self._starts, append=len(similar))

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, pulls = self._evaluate(point)
        return value, self._form.gradient(self._left, self._right, pulls)

    def tangent(self, point: Array) -> Tangent:
        """It touches the loss, but is no bound: the loss is not convex."""
        value, pulls = self._evaluate(point)
        return Tangent(value, self._form.scatter(self._left, self._right, pulls))

    def _evaluate(self, point: Array) -> tuple[float, Array]:
        self._form.embed(point)
        logits = self._log_weights - self._form.values(self._left, self._right)
        largest = np.maximum.reduceat(logits, self._starts)
        shares = np.exp(np.maximum(logits - np.repeat(largest, self._sizes), -600))
        sums = np.add.reduceat(shares, self._starts)
        log_similar, log_dissimilar = (largest + np.log(sums)).reshape(-1, 2).T
        losses, slopes = logistic(log_dissimilar - log_similar)
        pulls = np.outer(slopes, [1, -1]).ravel() / sums
        return float(losses.sum()), shares * np.repeat(pulls, self._sizes)
