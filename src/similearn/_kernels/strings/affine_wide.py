"""The sums of `affine.py` for one pair, in numbers that cannot overflow.

A wide number (m, level) is m · 2^(256 level), with 1 <= m < 2^256. Scaling whole rows would lose
an alignment that starts behind and overtakes, and logarithms take an exp and a log for each sum.
"""

import numpy as np

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.strings.slots import Lookup, slot_of
from similearn._utils.typing import Array

Wide = tuple[float, float]
BASE = 2.0**256
_ONE, _ZERO = (1.0, 0.0), (1.0, -np.inf)


def wide_exp(logs: Array) -> Array:
    """exp(`logs`), with a row (m, level) for each."""
    levels, rest = np.divmod(logs, np.log(BASE))
    return np.column_stack([np.exp(rest), levels])


@helper
def _carry(m: float, level: float) -> Wide:
    return (m / BASE, level + 1) if m >= BASE else (m, level)


@helper
def _times(a: Wide, b: Wide) -> Wide:
    return _carry(a[0] * b[0], a[1] + b[1])


@helper
def _plus(a: Wide, b: Wide) -> Wide:
    if a[1] == b[1]:
        return _carry(a[0] + b[0], a[1])
    if a[1] < b[1]:
        a, b = b, a
    return _carry(a[0] + b[0] / BASE, a[1]) if a[1] == b[1] + 1 else a


@helper
def _ratio(a: Wide, k: Wide) -> float:
    """a / k, where a is not much larger than k."""
    if a[1] == k[1]:
        return a[0] / k[0]
    if a[1] > k[1]:
        return a[0] / k[0] * BASE
    return a[0] / k[0] / BASE if a[1] == k[1] - 1 else 0.0


@kernel
def wide_sum(
    query: Array, reference: Array, lookup: Lookup, weights: Array, rows: Array, cells: Array
) -> Wide:
    """k. The last two `weights` open and extend a gap. `cells`, unless empty, gets M, X and Y."""
    d, e = (weights[-2, 0], weights[-2, 1]), (weights[-1, 0], weights[-1, 1])
    for j in range(len(reference)):
        (rows[j, 0], rows[j, 1]), (rows[j, 2], rows[j, 3]) = _ONE, _ZERO
    k = _ONE
    for i in range(len(query)):
        diagonal, Y = _ONE, _ZERO
        for j in range(len(reference)):
            slot = slot_of(lookup, query[i], reference[j])
            M, X = _times(diagonal, (weights[slot, 0], weights[slot, 1])), (rows[j, 2], rows[j, 3])
            if cells.size:
                cells[i, j, 0], cells[i, j, 1] = M
                cells[i, j, 2], cells[i, j, 3] = X
                cells[i, j, 4], cells[i, j, 5] = Y
            diagonal, not_Y = (rows[j, 0], rows[j, 1]), _plus(M, X)
            rows[j, 0], rows[j, 1] = _plus(_plus(_ONE, not_Y), Y)
            rows[j, 2], rows[j, 3] = _plus(_times(d, M), _times(e, X))
            Y, k = _plus(_times(d, not_Y), _times(e, Y)), _plus(k, M)
    return k


@kernel
def add_wide_counts(
    query: Array,
    reference: Array,
    lookup: Lookup,
    weights: Array,
    rows: Array,
    cells: Array,
    k: Wide,
    share: float,
    counts: Array,
) -> None:
    """After `wide_sum`, add `share` times the expected count of each of the `weights`."""
    d, e = (weights[-2, 0], weights[-2, 1]), (weights[-1, 0], weights[-1, 1])
    for j in range(len(reference)):
        (rows[j, 0], rows[j, 1]), (rows[j, 2], rows[j, 3]) = _ZERO, _ZERO
    for i in range(len(query) - 1, -1, -1):
        dH, dY = _ZERO, _ZERO
        for j in range(len(reference) - 1, -1, -1):
            M, X = (cells[i, j, 0], cells[i, j, 1]), (cells[i, j, 2], cells[i, j, 3])
            Y, dX = (cells[i, j, 4], cells[i, j, 5]), (rows[j, 2], rows[j, 3])
            open_X, open_Y = _times(d, dX), _times(d, dY)
            extend_X, extend_Y = _times(e, dX), _times(e, dY)
            rightwards = _plus(dH, open_Y)
            dM = _plus(_plus(_ONE, open_X), rightwards)
            slot = slot_of(lookup, query[i], reference[j])
            counts[slot] += share * _ratio(_times(M, dM), k)
            counts[-2] += share * _ratio(_plus(_times(M, open_X), _times(_plus(M, X), open_Y)), k)
            counts[-1] += share * _ratio(_plus(_times(X, extend_X), _times(Y, extend_Y)), k)
            rows[j, 2], rows[j, 3] = _plus(rightwards, extend_X)
            dY, dH = _plus(dH, extend_Y), (rows[j, 0], rows[j, 1])
            rows[j, 0], rows[j, 1] = _times(dM, (weights[slot, 0], weights[slot, 1]))
