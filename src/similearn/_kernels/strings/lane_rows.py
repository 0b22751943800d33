"""Rows of the lattices of one query, with a reference in each SIMD lane.

The lattice is that of `forward_backward`. With `summing`, weights multiply along a script and add
across scripts; without it, they are negated costs, which add along a script, and the best script
counts. Either way, greater is closer.

A row of a lattice is stored as [query position][state][lane]. A query's profile is
[symbol][query position][state], where position 0 is the gap, and so is symbol 0.
"""

import math
from typing import Any

import numpy as np

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.simd import fill, gather, lane_offsets, load, maximum, multiply_add, store
from similearn._utils.typing import Array

from .slots import GAP, Lookup, slot_of

LANES = 8
#: The weights by slot and state, the start, and the moves.
Model = tuple[Array, Array, Array]
# Sums start near the largest float, which doubles the length at which they underflow. No weight
# exceeds 1, so what underflows on the way cannot matter to a total above `SMALLEST`.
START, SMALLEST = 2.0**1000, 1e-280
#: Costs above this are left to `forward_backward`.
LARGEST_COST = math.log(START) - math.log(SMALLEST)


@helper
def times(summing: bool, a: Any, b: Any) -> Any:
    return a * b if summing else a + b


@helper
def extend(summing: bool, a: Any, b: Any, others: Any) -> Any:
    return multiply_add(a, b, others) if summing else maximum(a + b, others)


@helper
def cost_of(summing: bool, total: float, divisor: float) -> float:
    if not summing:
        return 0.0 - total
    if total < SMALLEST:
        return np.inf
    return (-np.log(total / START) if total > 1 else math.log(START) - np.log(total)) / divisor


@kernel
def fill_profile(
    lookup: Lookup, weights: Array, symbols: Array, codes: Array, at: int, m: int, profile: Array
) -> None:
    n_states, place = weights.shape[1], 0
    for symbol in symbols:
        for j in range(m + 1):
            slot = slot_of(lookup, codes[at + j - 1] if j else GAP, symbol)
            for state in range(n_states):
                profile[place + state] = weights[slot, state]
            place += n_states


@kernel
def advance_states(
    profile: Array,
    moves: Array,
    lanes: Array,
    lane: int,
    rows: Array,
    to: int,
    m: int,
    ahead: Array,
    scratch: Array,
) -> None:
    """The next row of a lattice with several states.

    `lanes` has rows of symbols, parents and contexts. The row's product with `ahead` is
    left at the start of `scratch`.
    """
    n_states, stride = moves.shape[1], lanes.shape[1]
    symbols, parents = lane_offsets(lanes, lane), lane_offsets(lanes, stride + lane)
    contexts = lane_offsets(lanes, 2 * stride + lane)
    cell = n_states * LANES
    skip, diagonal, operated, matrix = cell, 2 * cell, 3 * cell, 4 * cell
    bound = zero = fill(rows, 0.0)
    for state in range(n_states):
        store(scratch, skip + state * LANES, gather(profile, symbols, state))
        store(scratch, diagonal + state * LANES, zero)
    for entry in range(n_states * n_states):
        store(scratch, matrix + entry * LANES, gather(moves, contexts, entry))
    for j in range(m + 1):
        for state in range(n_states):
            place, own = j * n_states + state, state * LANES
            above = gather(rows, parents, place * LANES)
            u = load(scratch, diagonal + own) * gather(profile, symbols, place)
            u = multiply_add(above, load(scratch, skip + own), u)
            if j:
                left = load(rows, to + (place - n_states) * LANES)
                u = multiply_add(left, fill(rows, profile[place]), u)
            store(scratch, diagonal + own, above)
            store(scratch, operated + own, u)
        for following in range(n_states):
            alpha = zero
            for state in range(n_states):
                move = load(scratch, matrix + (state * n_states + following) * LANES)
                alpha = multiply_add(load(scratch, operated + state * LANES), move, alpha)
            store(rows, to + (j * n_states + following) * LANES, alpha)
            bound = multiply_add(alpha, fill(rows, ahead[j * n_states + following]), bound)
    store(scratch, 0, bound)


@kernel
def first_row(
    summing: bool,
    profile: Array,
    start: Array,
    moves: Array,
    context: int,
    rows: Array,
    to: int,
    m: int,
) -> None:
    """In the one lane that begins at `to`."""
    n_states = len(start)
    for state in range(n_states):
        rows[to + state * LANES] = start[state] * START if summing else 0.0
    for j in range(1, m + 1):
        for following in range(n_states):
            alpha = 0.0
            for state in range(n_states):
                left = rows[to + ((j - 1) * n_states + state) * LANES]
                u = times(summing, left, profile[j * n_states + state])
                alpha += u * moves[context, state, following]
            rows[to + (j * n_states + following) * LANES] = alpha


@helper
def ending(summing: bool, profile: Array, n_states: int, rows: Array, at: int, m: int) -> float:
    if not summing:
        return rows[at + m * LANES]
    total = 0.0
    for state in range(n_states):
        total += rows[at + (m * n_states + state) * LANES] * profile[state]
    return total
