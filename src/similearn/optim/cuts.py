"""A model of convex losses from below, by cutting planes."""

import numpy as np

from similearn._utils.typing import Array

from .projections import onto_simplex
from .terms import Tangent, Term


class Cuts(Term):
    """A weighted sum of losses, each the largest of its planes and of zero.

    It is smoothed as `DualHinge` is, over a range of `softness` in the losses' units.
    """

    def __init__(self, width: int, weights: Array, most: int, softness: float = 0.1) -> None:
        self._weights, self._most, self._softness = weights, most, softness
        self._offsets, self._duals = np.zeros((len(weights), 1)), np.ones((len(weights), 1))
        self._slopes, self._width = np.zeros((len(weights), 1, width, width)), softness

    def add(self, offsets: Array, slopes: Array) -> None:
        """A plane offset + ⟨slope, M⟩ for each loss. Past `most`, an idle one makes room."""
        kept, n_losses = np.ones(self._duals.shape, bool), len(offsets)
        if kept.shape[1] == self._most:
            kept[np.arange(n_losses), 1 + self._duals[:, 1:].argmin(axis=1)] = False

        def extended(old: Array, new: Array) -> Array:
            return np.hstack([old[kept].reshape(n_losses, -1, *new.shape[1:]), new[:, None]])

        self._offsets, self._slopes = (
            extended(self._offsets, offsets),
            extended(self._slopes, slopes),
        )
        self._duals = extended(self._duals, np.zeros(n_losses))
        self._width = max(self._width, self._softness / 100)

    def _levels(self, point: Array) -> tuple[Array, Array]:
        levels = self._offsets + np.tensordot(self._slopes, point.T @ point)
        return levels, onto_simplex(self._duals + levels / self._width)

    def _slope(self, duals: Array) -> Array:
        return np.tensordot(self._weights[:, None] * duals, self._slopes)

    def __call__(self, point: Array) -> tuple[float, Array]:
        levels, duals = self._levels(point)
        values = duals * levels - self._width / 2 * (duals - self._duals) ** 2
        return float(self._weights @ values.sum(axis=1)), 2 * point @ self._slope(duals)

    def exact(self, point: Array) -> tuple[float, float]:
        levels, duals = self._levels(point)
        value = float(self._weights @ levels.max(axis=1))
        return value, value - float(self._weights @ np.sum(duals * levels, axis=1))

    def tangent(self, point: Array) -> Tangent:
        value, slack = self.exact(point)
        return Tangent(value, self._slope(self._levels(point)[1]), slack)

    def advance(self, point: Array) -> None:
        self._duals = self._levels(point)[1]

    def sharpen(self) -> None:
        self._width = max(self._width / 2, 1e-7 * self._softness)
