"""Penalties and descent for a square M that is not constrained. A point is its entries."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from similearn._utils.typing import Array

from .admm import Splitting
from .descent import Descent
from .lbfgs import LBFGS, Iterate, Objective
from .norms import Norm
from .penalties import Conjugate
from .terms import Tangent


class SquaredEntries(Conjugate):
    """α ‖M‖², in the Frobenius norm."""

    def __call__(self, point: Array) -> tuple[float, Array]:
        return self.alpha * float(point @ point), 2 * self.alpha * point

    def tangent(self, point: Array) -> Tangent:
        return Tangent(*self(point))

    def least_with(self, slope: Array, budget: float) -> float:
        return -float(slope @ slope) / (4 * self.alpha)


class SplitEntries(Splitting, Conjugate):
    """α ‖M‖ for any norm."""

    def __init__(self, alpha: float, norm: Norm, width: int) -> None:
        super().__init__(alpha, 10 * alpha, width)
        self._norm = norm

    def _matrix(self, point: Array) -> Array:
        return point.reshape(self._duals.shape)

    def _shrink(self, matrix: Array, amount: float) -> Array:
        return self._norm.shrink(matrix, amount)

    def __call__(self, point: Array) -> tuple[float, Array]:
        copy, duals = self._split(point)
        # ρ U is a subgradient at the copy, so this is α ‖Z‖ + ρ ‖U‖² / 2 without a second SVD.
        return self._rho * float(np.vdot(duals, copy + duals / 2)), self._rho * duals.ravel()

    def tangent(self, point: Array) -> Tangent:
        value = self.alpha * self._norm.of(self._matrix(point))
        slope = self(point)[1]
        return Tangent(value, slope, value - float(slope @ point))

    def least_with(self, slope: Array, budget: float) -> float:
        steepest = self._norm.dual(self._matrix(slope))
        return budget * min(0.0, 1 - steepest / self.alpha)

    def sparsify(self, point: Array) -> Array:
        return self._split(point)[0].ravel() if point.any() else point


class EntryDescent(Descent):
    """L-BFGS on M, for an objective whose curvature is about `left` ⊗ `right` + `ridge`.

    The size of M is its length in the coordinates that make this curvature the identity.
    """

    def __init__(self, left: Array, right: Array, ridge: float, least_size: float) -> None:
        self.least_size = least_size
        (rows, self._left), (columns, self._right) = linalg.eigh(left), linalg.eigh(right)
        self._roots = np.sqrt(np.outer(abs(rows), abs(columns)) + ridge)
        self._optimizer = LBFGS()

    def linear_gain(self, point: Array, slope: Array) -> float:
        size = max(float(np.linalg.norm(self._to_variable(point))), self.least_size)
        return 2 * size * float(np.linalg.norm(self._to_variable_gradient(slope)))

    def first_order_gain(self, point: Array, gradient: Array) -> float:
        return self.linear_gain(point, gradient) / 2

    def parts(self, point: Array) -> tuple[Array, Array]:
        """One part, the whole."""
        return point, np.ones(1)

    def _rotated(self, entries: Array) -> Array:
        return self._left.T @ entries.reshape(self._roots.shape) @ self._right

    def _steps(self, objective: Objective, start: Array) -> Iterator[Iterate]:
        return self._optimizer.steps(objective, start)

    def _to_variable(self, point: Array) -> Array:
        return self._rotated(point) * self._roots

    def _to_point(self, variable: Array) -> Array:
        return (self._left @ (variable / self._roots) @ self._right.T).ravel()

    def _to_variable_gradient(self, gradient: Array) -> Array:
        return self._rotated(gradient) / self._roots
