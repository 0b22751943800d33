"""Limited-memory BFGS that can be paused.

SciPy's L-BFGS-B forgets its curvature between calls, which a working-set method makes after
every refresh, and its bookkeeping outweighs a small problem's objective (see docs/benchmarks.md).
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy, ddot

from similearn._utils.progress import Report
from similearn._utils.typing import Array

#: From a point to the value there and its gradient, of the same shape as the point.
Objective = Callable[[Array], tuple[float, Array]]
MEMORY = 12
_SUFFICIENT_DECREASE, _CURVATURE, _MAX_TRIALS = 1e-4, 0.9, 20


class Iterate(NamedTuple):
    point: Array
    value: float
    gradient: Array

    @property
    def residual(self) -> float:
        """To first order, the most that a step as long as the point itself could gain."""
        return float(np.linalg.norm(self.gradient) * np.linalg.norm(self.point))


class LBFGS:
    """Remembers curvature from one call of `steps` to the next, even if the objective changes."""

    def __init__(self) -> None:
        self._history: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)

    def steps(self, objective: Objective, start: Array) -> Iterator[Iterate]:
        """Yield the start, then each better point, until rounding allows no more progress."""
        current = Iterate(start, *objective(start))
        yield current
        while current.gradient.any():
            better = line_search(objective, current, self._direction(current))
            if better is None:
                if not self._history:
                    return
                self._history.clear()
                continue
            step = (better.point - current.point).ravel()
            change = (better.gradient - current.gradient).ravel()
            if (curvature := ddot(step, change)) > 0 and ddot(change, change) > 0:
                self._history.append((step, change, curvature))
            current = better
            yield current

    def _direction(self, current: Iterate) -> Array:
        direction = -current.gradient.ravel()
        if not self._history:
            direction = direction / abs(direction).max()
            length = 0.1 * (np.linalg.norm(current.point) or 1.0)
            return (direction * length / np.linalg.norm(direction)).reshape(current.point.shape)
        shares = []
        for step, change, curvature in reversed(self._history):
            shares.append(ddot(step, direction) / curvature)
            direction = daxpy(change, direction, a=-shares[-1])
        _, change, curvature = self._history[-1]
        direction *= curvature / ddot(change, change)
        for (step, change, curvature), share in zip(self._history, shares[::-1], strict=True):
            direction = daxpy(step, direction, a=share - ddot(change, direction) / curvature)
        return direction.reshape(current.point.shape)


def line_search(objective: Objective, start: Iterate, direction: Array) -> Iterate | None:
    """A point that meets the weak Wolfe conditions, or at least the first of them."""
    slope = float(np.vdot(start.gradient, direction))
    if not slope < 0:
        return None
    best, low, high, length = None, 0.0, np.inf, 1.0
    for _ in range(_MAX_TRIALS):
        point = start.point + length * direction
        trial = Iterate(point, *objective(point))
        rise = trial.value - start.value
        if rise <= _SUFFICIENT_DECREASE * length * slope:
            best, low = trial, length
            if high < np.inf or np.vdot(trial.gradient, direction) >= _CURVATURE * slope:
                break
            length *= 3
        elif low > 0 or -slope * length <= 1e-13 * abs(start.value):
            break
        else:
            high = length
            # The minimum of the parabola through what is known, kept away from both ends.
            shrink = -slope * length / (2 * (rise - slope * length)) if np.isfinite(rise) else 0
            length *= min(max(shrink, 0.1), 0.5)
    return best


def minimize(
    objective: Objective, start: Array, max_iter: int, tol: float, size: float, report: Report
) -> tuple[Iterate, int, bool]:
    """The last point, the number of iterations, and whether they converged.

    With `size` the scale of the objective, that is when five iterations together gain less than
    `tol` of it, on a slope that is gentle too: gains are also small in a narrow valley.
    """
    values: deque[float] = deque(maxlen=6)
    for n_iter, current in enumerate(LBFGS().steps(objective, start)):
        values.append(current.value)
        report("loss", current.value)
        gentle = current.residual < 3 * np.sqrt(tol) * size
        slow = len(values) == values.maxlen and values[0] - values[-1] < tol * size
        converged = bool(gentle and slow) or current.residual < 1e-2 * tol * size
        if converged or n_iter == max_iter:
            return current, max(n_iter, 1), converged
    return current, n_iter + 1, bool(gentle)


def descend(
    objective: Objective, start: Array, max_iter: int, least_gain: float, report: Report
) -> tuple[Iterate, int, bool]:
    """The last point, the iterations, and whether five of them gained less than `least_gain`.

    For an objective whose gradient is no guide, since a fit may end at a corner or a pole.
    """
    values: deque[float] = deque(maxlen=6)
    for n_iter, current in enumerate(LBFGS().steps(objective, start)):
        values.append(current.value)
        report("loss", current.value)
        is_slow = len(values) == values.maxlen and values[0] - values[-1] < least_gain
        if is_slow or n_iter == max_iter:
            return current, n_iter, is_slow
    return current, max(n_iter, 1), True
