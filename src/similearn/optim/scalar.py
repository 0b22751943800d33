"""Minimising a convex function of one number, through its derivative."""

import weakref
from collections.abc import Callable
from functools import cache

from scipy.optimize import brentq

_MAX_WIDENINGS = 200


def root_of_rising(slope: Callable[[float], float], guess: float, step: float) -> float:
    """Where a non-decreasing function is zero, sought outwards from `guess` in growing steps."""
    slope = cache(slope)
    sign = -1.0 if slope(guess) > 0 else 1.0
    for _ in range(_MAX_WIDENINGS):
        if slope(guess) == 0:
            break
        further = guess + sign * step
        if sign * slope(further) > 0:
            # brentq leaves its function in a reference cycle, which would hold on to large arrays.
            weak = weakref.proxy(slope)
            return float(brentq(weak, guess, further, xtol=1e-10 * step, rtol=1e-13, disp=False))
        guess, step = further, 4 * step
    return guess


class MovingRoot:
    """The root of a function that changes little from one search to the next."""

    def __init__(self) -> None:
        self._last, self._step = 0.0, 1.0

    def find(self, slope: Callable[[float], float]) -> float:
        root = root_of_rising(slope, self._last, self._step)
        self._last, self._step = root, max(2 * abs(root - self._last), 1e-9 * (1 + abs(root)))
        return root
