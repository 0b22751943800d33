"""The best alignment with affine gaps. The states are those of `affine.py`."""

import numpy as np

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.strings.slots import Lookup, slot_of
from similearn._utils.typing import Array

#: The first three are also the steps of a path.
_M, _X, _Y, _START = range(4)


@helper
def _best(M: float, X: float, Y: float) -> tuple[float, int]:
    if M >= X and M >= Y:
        return M, _M
    return (X, _X) if X >= Y else (Y, _Y)


@kernel
def best_path(
    query: Array,
    reference: Array,
    lookup: Lookup,
    scores: Array,
    gap_open: float,
    gap_extend: float,
    local: bool,
    row: Array,
    sources: Array,
    steps: Array,
) -> tuple[int, int, int]:
    """Write the steps from last to first. Returns their number, and where the path starts.

    `row` starts at minus infinity. `sources` has two bits for each state of a cell: the state that
    it was reached from.
    """
    best, end_i, end_j = 0.0, 0, 0
    for i in range(len(query) + 1):
        diagonal, from_diagonal = -np.inf, _START
        M, X, Y = -np.inf, -np.inf, -np.inf
        for j in range(len(reference) + 1):
            Y, from_left = _best(M - gap_open, X - gap_open, Y - gap_extend)
            X, from_above = _best(
                row[j, _M] - gap_open, row[j, _X] - gap_extend, row[j, _Y] - gap_open
            )
            if local and diagonal <= 0:
                diagonal, from_diagonal = 0.0, _START
            if i and j:
                M = diagonal + scores[slot_of(lookup, query[i - 1], reference[j - 1])]
            else:
                M = -np.inf if i or j or local else 0.0
            sources[i, j] = from_diagonal | from_above << 2 | from_left << 4
            diagonal, from_diagonal = _best(row[j, _M], row[j, _X], row[j, _Y])
            row[j, _M], row[j, _X], row[j, _Y] = M, X, Y
            if best < M:
                best, end_i, end_j = M, i, j
    i, j, state, n_steps = end_i, end_j, _M, 0
    if not local:
        i, j, state = len(query), len(reference), _best(row[-1, _M], row[-1, _X], row[-1, _Y])[1]
    while state != _START and (i or j):
        steps[n_steps], source = state, sources[i, j] >> 2 * state & 3
        i, j, state, n_steps = i - (state != _Y), j - (state != _X), source, n_steps + 1
    return n_steps, i, j
