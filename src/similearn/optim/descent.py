"""Preconditioned descent on a factor of M, or on non-negative weights.

The `curvature` C is the scatter of the pairs, plus a ridge for the penalty. In its coordinates the
objective bends about equally in all directions, and ⟨C, M⟩ is the *size* of M.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import linalg

from similearn._utils.progress import Report
from similearn._utils.typing import Array

from .lbfgs import LBFGS, Iterate, Objective
from .proximal import accelerated_steps

_PROJECTED_STEPS = 5


class Descent(ABC):
    """`least_size` keeps a point near zero from passing as optimal just because it is small."""

    least_size: float

    def run(
        self, objective: Objective, point: Array, n_steps: int, report: Report
    ) -> tuple[Array, int]:
        """A better point and the steps taken, which are fewer if rounding stops the descent."""

        def whitened(variable: Array) -> tuple[float, Array]:
            value, gradient = objective(self._to_point(variable))
            return value, self._to_variable_gradient(gradient)

        steps = self._steps(whitened, self._to_variable(point))
        last, taken = next(steps), 0
        for last in islice(steps, n_steps):
            taken += 1
            report("objective", last.value)
        return self._to_point(last.point), taken

    def revive(self, objective: Objective, point: Array, slope: Array) -> Array:
        """The point, with a direction restored that has vanished and is wanted again."""
        return point

    @abstractmethod
    def linear_gain(self, point: Array, slope: Array) -> float:
        """The largest -⟨slope, M'⟩ among M' of up to twice the point's size."""

    @abstractmethod
    def first_order_gain(self, point: Array, gradient: Array) -> float:
        """To first order, the most that a step as long as the point itself could gain."""

    @abstractmethod
    def parts(self, point: Array) -> tuple[Array, Array]:
        """The same M as rows or weights that can be dropped one by one, and the size of each."""

    @abstractmethod
    def _steps(self, objective: Objective, start: Array) -> Iterator[Iterate]: ...
    @abstractmethod
    def _to_variable(self, point: Array) -> Array: ...
    @abstractmethod
    def _to_point(self, variable: Array) -> Array: ...
    @abstractmethod
    def _to_variable_gradient(self, gradient: Array) -> Array: ...


class FactorDescent(Descent):
    """L-BFGS on L. A `curvature` of None is the identity, of any width.

    It keeps its memory from one run to the next, while L keeps its shape.
    """

    def __init__(self, curvature: Array | None, least_size: float = 0.0) -> None:
        self.least_size = least_size
        self._whitener: Array | None = None
        self._inverse: Array | None = None
        if curvature is not None:
            self._whitener, self._inverse = whitening(curvature)
        self.forget()

    def forget(self) -> None:
        self._optimizer = LBFGS()

    def revive(self, objective: Objective, point: Array, slope: Array) -> Array:
        # The gradient in L is 2 L · slope, which is zero along whatever L maps to zero.
        variable, size = self._to_variable(point), self._size(point)
        rows, lengths, axes = linalg.svd(variable, full_matrices=False)
        if not (is_lost := lengths**2 < 1e-4 * size / len(lengths)).any():
            return point
        slopes, turns = linalg.eigh(axes[is_lost] @ self._whitened(slope) @ axes[is_lost].T)
        if slopes[0] >= 0:
            return point
        row = self._to_point(np.outer(rows[:, is_lost] @ turns[:, 0], turns[:, 0] @ axes[is_lost]))
        value = objective(point)[0]
        for length in np.sqrt(size) * 0.1 ** np.arange(1, 6):
            if objective(point + length * row)[0] < value:
                return point + length * row
        return point

    def linear_gain(self, point: Array, slope: Array) -> float:
        return float(
            2 * self._size(point) * max(0, -np.linalg.eigvalsh(self._whitened(slope)).min())
        )

    def first_order_gain(self, point: Array, gradient: Array) -> float:
        return Iterate(self._to_variable(point), 0, self._to_variable_gradient(gradient)).residual

    def parts(self, point: Array) -> tuple[Array, Array]:
        rotation, lengths, _ = linalg.svd(self._to_variable(point), full_matrices=False)
        return rotation.T @ point, lengths**2

    def _size(self, point: Array) -> float:
        return max(float(np.sum(self._to_variable(point) ** 2)), self.least_size)

    def _whitened(self, slope: Array) -> Array:
        return self._to_variable_gradient(self._to_variable_gradient(slope).mT)

    def _steps(self, objective: Objective, start: Array) -> Iterator[Iterate]:
        return self._optimizer.steps(objective, start)

    def _to_variable(self, point: Array) -> Array:
        return point if self._inverse is None else point @ self._inverse

    def _to_point(self, variable: Array) -> Array:
        return variable if self._whitener is None else variable @ self._whitener

    def _to_variable_gradient(self, gradient: Array) -> Array:
        return gradient if self._whitener is None else gradient @ self._whitener.mT


class StackDescent(FactorDescent):
    """The same on a stack of square factors, each with its own curvature. It cannot prune."""

    def __init__(self, curvatures: Array, least_size: float) -> None:
        super().__init__(None, least_size)
        self._whitener, self._inverse = whitenings(curvatures)

    def revive(self, objective: Objective, point: Array, slope: Array) -> Array:
        variable, size = self._to_variable(point), self._size(point)
        rows, lengths, axes = np.linalg.svd(variable)
        is_lost = lengths**2 < 1e-4 * size / lengths.size
        lost = axes * is_lost[..., None]
        slopes, turns = np.linalg.eigh(lost @ self._whitened(slope) @ lost.mT)
        if not (falls := np.maximum(-slopes, 0)).any():
            return point
        step = rows @ (turns * np.sqrt(falls / falls.sum())[:, None]) @ turns.mT @ lost
        value, step = objective(point)[0], self._to_point(step)
        for length in np.sqrt(size) * 0.1 ** np.arange(1, 6):
            if objective(point + length * step)[0] < value:
                return point + length * step
        return point


class WeightDescent(Descent):
    """On weights that stay non-negative: accelerated projected gradient, then L-BFGS on the roots.

    The first lets weights reach zero and leave it. Alone it crawls on correlated features, and near
    the wall of a divergence.
    """

    def __init__(self, curvature: Array, least_size: float = 0.0) -> None:
        self.least_size = least_size
        self._curvature = np.maximum(curvature, 1e-30 * curvature.max())
        self._optimizer = LBFGS()

    def linear_gain(self, point: Array, slope: Array) -> float:
        size = max(self._curvature @ point, self.least_size)
        return float(2 * size * max(0, -(slope / self._curvature).min()))

    def first_order_gain(self, point: Array, gradient: Array) -> float:
        return float(gradient @ point) + self.linear_gain(point, gradient)

    def parts(self, point: Array) -> tuple[Array, Array]:
        return point, self._to_variable(point)

    def _steps(self, objective: Objective, start: Array) -> Iterator[Iterate]:
        def of_roots(roots: Array) -> tuple[float, Array]:
            value, gradient = objective(roots**2)
            return value, 2 * roots * gradient

        steps = accelerated_steps(objective, lambda point, _: np.maximum(point, 0), start)
        for last in islice(steps, _PROJECTED_STEPS + 1):
            yield last
        for step in islice(self._optimizer.steps(of_roots, np.sqrt(last.point)), 1, None):
            yield step._replace(point=step.point**2)

    def _to_variable(self, point: Array) -> Array:
        return point * self._curvature

    def _to_point(self, variable: Array) -> Array:
        return variable / self._curvature

    def _to_variable_gradient(self, gradient: Array) -> Array:
        return gradient / self._curvature


def whitening(scatter: Array) -> tuple[Array, Array]:
    """P with P `scatter` Pᵀ = I, and its inverse. A singular scatter is lifted slightly."""
    # On a unit diagonal, a direction that dwarfs the others does not swamp them in rounding.
    units = np.sqrt(np.maximum(np.diag(scatter), 1e-30 * np.diag(scatter).max()))
    variances, axes = linalg.eigh(scatter / np.outer(units, units), driver="evd")
    deviations = np.sqrt(np.maximum(variances, 1e-14 * variances[-1]))
    return (axes / deviations).T / units, axes * deviations * units[:, None]


def whitenings(scatters: Array) -> tuple[Array, Array]:
    """`whitening` for a stack."""
    whiteners, inverses = zip(*map(whitening, scatters), strict=True)
    return np.array(whiteners), np.array(inverses)
