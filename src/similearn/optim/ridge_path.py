"""L-BFGS for loss + α · penalty, which keeps what it has learned when α or the rows change."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from similearn._utils.progress import Report
from similearn._utils.typing import Array

from .lbfgs import Iterate, Objective, line_search

_MEMORY = 8


class RidgeForm(ABC):
    """How a flat array of variables stands for a matrix W, whose penalty is ‖W‖²."""

    @abstractmethod
    def penalty(self, point: Array) -> tuple[float, Array]:
        """‖W‖², and its gradient."""

    @abstractmethod
    def curvatures(self, point: Array) -> tuple[Array, Array | float]:
        """Guesses at the diagonal of two Hessians: the loss's, up to a factor; the penalty's."""


class Outcome(NamedTuple):
    objective: float
    #: The gain that the quadratic model expects of further steps.
    residual: float
    n_iter: int
    converged: bool


class RidgePath:
    """A point, and the curvature of the loss and the penalty along the last steps to it.

    `stiffness` is a first guess at the factor that the form's curvature of the loss lacks.
    """

    def __init__(self, form: RidgeForm, point: Array, stiffness: float) -> None:
        self.form, self.point, self._stiffness = form, point, stiffness
        self._history: list[tuple[Array, Array, Array]] = []
        self._known: tuple[float, Array] | None = None

    def branch(self, growth: float | None = None) -> Self:
        """A copy. Give `growth` if it will see another loss, about that many times this one."""
        other = copy.copy(self)
        if growth is not None:
            other._known, other._stiffness = None, growth * self._stiffness
            other._history = [(step, growth * loss, own) for step, loss, own in self._history]
        return other

    def descend(
        self, loss: Objective, alpha: float, tol: float, max_iter: int, report: Report
    ) -> Outcome:
        """Until the last step's gain and the gain expected are below about `tol` of the value."""
        seen: dict[int, tuple[Array, tuple[float, Array], Array]] = {}

        def objective(
            point: Array, known: tuple[float, Array] | None = None
        ) -> tuple[float, Array]:
            fit, (size, growth) = known or loss(point), self.form.penalty(point)
            seen[id(point)] = point, fit, growth
            return fit[0] + alpha * size, fit[1] + alpha * growth

        current = Iterate(self.point, *objective(self.point, self._known))
        _, self._known, growth = seen.pop(id(self.point))
        n_iter, gain = 0, np.inf
        while True:
            direction = self._direction(current, alpha)
            residual = max(-float(current.gradient @ direction) / 2, 0.0)
            # Where the penalty is small beside the loss, so is what W can gain: be stricter there.
            size = np.clip(10 * (current.value - self._known[0]), current.value / 30, current.value)
            converged = bool(max(residual, gain / 2) <= tol * size)
            if converged or n_iter >= max_iter:
                break
            if (better := line_search(objective, current, direction)) is None:
                # Rounding hides any gain, which is harmless if the loss has all but vanished.
                converged = residual <= max(tol * current.value, 1e-9 * self._stiffness)
                if converged or not self._history:
                    break
                self._history = []
                continue
            _, fit, new_growth = seen[id(better.point)]
            seen.clear()
            self._remember(better.point, fit[1] - self._known[1], new_growth - growth)
            self.point, self._known, growth = better.point, fit, new_growth
            n_iter, gain, current = n_iter + 1, current.value - better.value, better
            report(f"alpha {alpha:.3g}, objective", current.value)
        return Outcome(current.value, residual, n_iter, converged)

    def _remember(self, point: Array, of_loss: Array, of_penalty: Array) -> None:
        step = point - self.point
        self._history = [*self._history, (step, of_loss, of_penalty)][-_MEMORY:]
        guessed, found = (
            float(step @ (self.form.curvatures(point)[0] * step)),
            float(step @ of_loss),
        )
        if guessed > 0 and found > 0:
            self._stiffness = found / guessed

    def _direction(self, current: Iterate, alpha: float) -> Array:
        of_loss, of_penalty = self.form.curvatures(current.point)
        diagonal = self._stiffness * of_loss + alpha * of_penalty + 1e-30
        secants = [(step, loss + alpha * own) for step, loss, own in self._history]
        return _two_loops(-current.gradient, secants, lambda vector: vector / diagonal)


def _two_loops(
    direction: Array, secants: list[tuple[Array, Array]], solve: Callable[[Array], Array]
) -> Array:
    """The L-BFGS product, which corrects `solve`, a guess at the inverse Hessian."""
    usable = [(s, y, bend) for s, y in secants if (bend := float(s @ y)) > 0]
    shares = []
    for step, change, bend in reversed(usable):
        shares.append(float(step @ direction) / bend)
        direction -= shares[-1] * change
    direction = solve(direction)
    if usable and (size := float(usable[-1][1] @ solve(usable[-1][1]))) > 0:
        direction *= usable[-1][2] / size
    for (step, change, bend), share in zip(usable, reversed(shares), strict=True):
        direction += (share - float(change @ direction) / bend) * step
    return direction
