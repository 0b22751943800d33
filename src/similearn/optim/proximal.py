"""Accelerated proximal gradient, with backtracking and restarts."""

from collections.abc import Callable, Iterator

import numpy as np

from similearn._utils.typing import Array

from .lbfgs import Iterate, Objective

#: From a point and a step length to the proximal point. A projection ignores the length.
Proximal = Callable[[Array, float], Array]
_MAX_BACKTRACKS = 60


def accelerated_steps(objective: Objective, proximal: Proximal, start: Array) -> Iterator[Iterate]:
    """Yield the start, then each new point, until rounding allows no more progress.

    Unlike FISTA it never extrapolates, since outside the feasible set a squared distance could be
    negative. It takes the gradient between the current point and a leader that makes longer steps,
    and both are proximal points. The momentum restarts whenever the value rises.
    """
    current = Iterate(start, *objective(start))
    yield current
    length = 0.1 * float(np.linalg.norm(start) / (np.linalg.norm(current.gradient) or 1.0)) or 1.0
    leader, share = start, 1.0
    while True:
        probe = current
        if share < 1:
            between = (1 - share) * current.point + share * leader
            probe = Iterate(between, *objective(between))
        for _ in range(_MAX_BACKTRACKS):
            point = proximal(probe.point - length * probe.gradient, length)
            trial, step = Iterate(point, *objective(point)), point - probe.point
            bend = trial.value - probe.value - np.vdot(probe.gradient, step)
            if bend <= np.vdot(step, step) / (2 * length) + 1e-15 * abs(probe.value):
                break
            length /= 2
        else:
            return
        if trial.value < current.value:
            leader = proximal(leader - length / share * probe.gradient, length / share)
            current, length = trial, 1.2 * length
            share = share * (np.sqrt(share**2 + 4) - share) / 2
            yield current
        elif share == 1:
            return
        else:
            leader, share = current.point, 1.0
