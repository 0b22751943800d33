"""ADMM, for a norm that makes M sparse while M stays positive semi-definite.

Shrinking and then projecting on the cone would not be the proximal map of the two together. So M
gets a copy Z, which carries the norm, and scaled duals U hold the two together:

    loss(M) + α ‖Z‖ + ρ ‖M - Z + U‖² / 2

The Z-step is a cheap shrinkage, so it is taken at every evaluation within the M-step. Taking it
only between M-steps reaches the same optimum, in several times as many iterations.
"""

from abc import abstractmethod

import numpy as np
from scipy import linalg

from similearn._utils.typing import Array

from .penalties import Penalty
from .projections import psd_factor, shrink_entries, shrink_rows
from .terms import Tangent


class Splitting(Penalty):
    """α ‖M‖, carried by the copy Z of a `width` x `width` matrix."""

    def __init__(self, alpha: float, rho: float, width: int) -> None:
        self.alpha, self._rho, self._duals = alpha, rho, np.zeros((width, width))

    @abstractmethod
    def _matrix(self, point: Array) -> Array: ...

    @abstractmethod
    def _shrink(self, matrix: Array, amount: float) -> Array: ...

    def _split(self, point: Array) -> tuple[Array, Array]:
        """The Z-step, and the U that would follow it."""
        shifted = self._matrix(point) + self._duals
        copy = self._shrink(shifted, self.alpha / self._rho)
        return copy, shifted - copy

    def exact(self, point: Array) -> tuple[float, float]:
        value, _, slack = self.tangent(point)
        return value, slack

    def advance(self, point: Array) -> None:
        self._duals = self._split(point)[1]

    def sharpen(self) -> None:
        self._rho, self._duals = 2 * self._rho, self._duals / 2


class SplitNorm(Splitting):
    """As the M-step on a factor sees it. M is expected to have entries of about 1."""

    covers_trace = True
    stiffness = 3000.0

    def __init__(self, alpha: float, width: int) -> None:
        super().__init__(alpha, 30 * alpha, width)

    @staticmethod
    @abstractmethod
    def _norm(matrix: Array) -> float: ...

    def _matrix(self, point: Array) -> Array:
        return point.T @ point

    def __call__(self, point: Array) -> tuple[float, Array]:
        copy, duals = self._split(point)
        value = self.alpha * self._norm(copy) + self._rho / 2 * float(np.vdot(duals, duals))
        return value, self._rho * point @ (duals + duals.T)

    def tangent(self, point: Array) -> Tangent:
        matrix, slope = point.T @ point, self._rho * self._split(point)[1]
        value = self.alpha * self._norm(matrix)
        return Tangent(value, (slope + slope.T) / 2, value - float(np.vdot(slope, matrix)))

    def sparsify(self, point: Array) -> Array:
        return point * self._split(point)[0].any(axis=1)


class RowNorm(SplitNorm):
    """α Σᵢ ‖row i of M‖, which drops whole features."""

    _shrink = staticmethod(shrink_rows)

    @staticmethod
    def _norm(matrix: Array) -> float:
        return float(np.linalg.norm(matrix, axis=1).sum())


class EntryNorm(SplitNorm):
    """α Σ |Mᵢⱼ|."""

    _shrink = staticmethod(shrink_entries)

    @staticmethod
    def _norm(matrix: Array) -> float:
        return float(abs(matrix).sum())

    def sparsify(self, point: Array) -> Array:
        if len(point) < point.shape[1]:  # Zeroing single entries would raise the rank.
            return super().sparsify(point)
        copy = self._split(point)[0]
        copy *= np.outer(*[copy.diagonal() > 0] * 2)
        # Z is all but positive semi-definite, and a little more diagonal keeps its zeros.
        lift = max(0.0, -linalg.eigvalsh(copy)[0])
        return psd_factor(copy + lift * np.diag(copy.diagonal() > 0))
