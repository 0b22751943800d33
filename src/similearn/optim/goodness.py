"""The hinge on how much more similar each row is to its own class than to the other."""

import numpy as np

from similearn._utils.typing import Array

from .box_dual import DualHinge
from .terms import Tangent, Term


class GoodnessLoss(Term):
    """The mean of [1 - yᵢ xᵢᵀ M μ]₊, as a function of a factor of M, at a cost linear in n."""

    def __init__(self, points: Array, signs: Array, mean: Array) -> None:
        self._points, self._signs, self._mean = points, signs, mean
        self._hinge = DualHinge(len(signs), 1.0)

    def __call__(self, point: Array) -> tuple[float, Array]:
        losses, duals = self._hinge(self._excess(point))
        pull = self._pull(duals)
        gradient = np.outer(point @ pull, self._mean) + np.outer(point @ self._mean, pull)
        return float(losses.mean()), -gradient

    def exact(self, point: Array) -> tuple[float, float]:
        excess = self._excess(point)
        value = float(np.maximum(excess, 0).mean())
        return value, value - float(np.mean(self._hinge(excess)[1] * excess))

    def tangent(self, point: Array) -> Tangent:
        value, slack = self.exact(point)
        half = np.outer(self._pull(self._hinge(self._excess(point))[1]), self._mean) / 2
        return Tangent(value, -half - half.T, slack)

    def advance(self, point: Array) -> None:
        self._hinge.ascend(self._excess(point))

    def sharpen(self) -> None:
        self._hinge.narrow()

    def _excess(self, point: Array) -> Array:
        return 1 - self._signs * (self._points @ (point.T @ (point @ self._mean)))

    def _pull(self, duals: Array) -> Array:
        return (self._signs * duals) @ self._points / len(duals)
