"""Smooth losses on all the comparisons together, as Frank-Wolfe needs them."""

from abc import abstractmethod

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .comparisons import Comparisons
from .forms import FactorForm
from .losses import Loss
from .terms import Tangent, Term


class JointLoss(Term):
    """A convex function of the comparisons' *levels*, for a factor with any number of rows."""

    #: The levels of a fixed part of M, to which the factor adds.
    offsets: Array | float = 0.0

    def __init__(self, points: Array, comparisons: Comparisons, workers: Workers) -> None:
        self.comparisons, self._form = comparisons, FactorForm(points, points.shape[1], workers)

    @abstractmethod
    def of_levels(self, levels: Array) -> tuple[float, Array]:
        """The loss, and its derivatives in the levels."""

    def levels(self, factor: Array) -> Array:
        pairs = self.comparisons
        self._form.embed(factor)
        return self.offsets + pairs.of(self._form.values(pairs.left, pairs.right))

    def __call__(self, point: Array) -> tuple[float, Array]:
        pairs = self.comparisons
        value, slopes = self.of_levels(self.levels(point))
        return value, self._form.gradient(pairs.left, pairs.right, pairs.to_pairs(slopes))

    def tangent(self, point: Array) -> Tangent:
        value, slopes = self.of_levels(self.levels(point))
        return Tangent(value, self._slope(slopes))

    def _slope(self, slopes: Array) -> Array:
        return self.scatter(self.comparisons.to_pairs(slopes))

    def scatter(self, pair_weights: Array) -> Array:
        return self._form.scatter(self.comparisons.left, self.comparisons.right, pair_weights)


class Summed(JointLoss):
    """Σ weight · loss(level)."""

    def __init__(
        self, points: Array, comparisons: Comparisons, workers: Workers, loss: Loss
    ) -> None:
        super().__init__(points, comparisons, workers)
        self._loss = loss

    def of_levels(self, levels: Array) -> tuple[float, Array]:
        losses, slopes = self._loss(levels)
        return float(self.comparisons.weights @ losses), self.comparisons.weights * slopes


class SoftMaximum(JointLoss):
    """μ log of the weighted mean of exp(level / μ), at temperature μ."""

    def __init__(
        self, points: Array, comparisons: Comparisons, workers: Workers, temperature: float
    ) -> None:
        super().__init__(points, comparisons, workers)
        self._temperature = temperature
        self._log_shares = np.log(comparisons.weights / comparisons.weights.sum())

    def of_levels(self, levels: Array) -> tuple[float, Array]:
        logits = levels / self._temperature + self._log_shares
        shares = np.exp(np.maximum(logits - (largest := logits.max()), -600))
        return float(self._temperature * (largest + np.log(shares.sum()))), shares / shares.sum()


class Maximum(SoftMaximum):
    """The largest level.

    Its stand-in is the soft maximum. Each `advance` takes the present softmax as the new shares, as
    the exponential method of multipliers does, and cools the temperature.
    """

    def tangent(self, point: Array) -> Tangent:
        levels = self.levels(point)
        shares = self.of_levels(levels)[1]
        return Tangent(levels.max(), self._slope(shares), levels.max() - shares @ levels)

    def advance(self, point: Array) -> None:
        levels = self.levels(point)
        shares = self.of_levels(levels)[1]
        # A share that has all but vanished could not grow back in time.
        self._log_shares = np.log(np.maximum(shares, 1e-6 / len(shares)))
        self._temperature = max(self._temperature / 2, 0.01 * abs(float(shares @ levels)))
