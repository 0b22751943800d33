"""The absolute error of squared distances."""

import numpy as np

from similearn._utils.typing import Array

from .box_dual import DualHinge
from .terms import Tangent, Term


class AbsoluteError(Term):
    """Σ weight · |‖Lz‖² - target| over the rows z of `offsets`. A typical target is 1.

    |e| is 2 [e]₊ - e, so the hinge's dual serves.
    """

    def __init__(self, offsets: Array, targets: Array, weights: Array) -> None:
        self._offsets, self._targets, self._weights = offsets, targets, weights
        self._hinge = DualHinge(len(targets), 1.0)

    def __call__(self, point: Array) -> tuple[float, Array]:
        errors = self._errors(point)
        hinges, slopes = self._hinge(errors)
        return float(self._weights @ (2 * hinges - errors)), 2 * point @ self._slope(2 * slopes - 1)

    def tangent(self, point: Array) -> Tangent:
        errors = self._errors(point)
        value, signs = float(self._weights @ abs(errors)), 2 * self._hinge(errors)[1] - 1
        return Tangent(value, self._slope(signs), value - float(self._weights @ (signs * errors)))

    def exact(self, point: Array) -> tuple[float, float]:
        return self.tangent(point)[::2]

    def advance(self, point: Array) -> None:
        self._hinge.ascend(self._errors(point))

    def sharpen(self) -> None:
        self._hinge.narrow()

    def _errors(self, point: Array) -> Array:
        return np.sum((self._offsets @ point.T) ** 2, axis=1) - self._targets

    def _slope(self, signs: Array) -> Array:
        return (self._offsets.T * (self._weights * signs)) @ self._offsets
