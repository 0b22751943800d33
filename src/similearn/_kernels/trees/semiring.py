"""Sums and products of positive numbers, held as they are or, if `logs`, as logarithms."""

import math

from similearn._kernels.compiler import helper

#: A plain total above this may have overflowed on the way, and is computed again in logarithms.
LARGEST = 1e250


@helper
def zero(logs: bool) -> float:
    return -math.inf if logs else 0.0


@helper
def one(logs: bool) -> float:
    return 0.0 if logs else 1.0


@helper
def times(a: float, b: float, logs: bool) -> float:
    return a + b if logs else a * b


@helper
def over(a: float, b: float, logs: bool) -> float:
    return a - b if logs else a / b


@helper
def plus(a: float, b: float, logs: bool) -> float:
    if not logs:
        return a + b
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low > high - 40 else high


@helper
def plain(a: float, logs: bool) -> float:
    return math.exp(a) if logs else a
