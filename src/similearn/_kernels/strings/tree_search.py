"""The best references for a query, by branch and bound in prefix trees. See `lane_rows`.

A node's row, times a bound on the weight of what can follow, bounds every reference below it. The
first bound knows only how many symbols follow. The second also knows which symbols occur below the
node: a query's symbol whose favourite partner does not occur there pays a fine.
"""

import math
from typing import Any

import numpy as np

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.heaps import replace_worst
from similearn._kernels.simd import fill, gather, lane_offsets, load, minimum, store, where_any
from similearn._utils.typing import Array

from .lane_rows import (
    LANES,
    SMALLEST,
    START,
    Model,
    advance_states,
    cost_of,
    ending,
    extend,
    fill_profile,
    first_row,
    times,
)
from .slots import Lookup

#: Nodes that are expanded together.
CHUNK = 64
#: Symbols whose numbers differ by a multiple of this share a bit.
N_BITS = 64
_SLACK = 1e-9
#: The lengths in which a first, greedy pass looks for k good references.
_SCOUTED = 4
_NO_ROW = 2**62
# A bound may be raised, but must not underflow.
_LEAST_BOUND = 1e-300

#: The two bounds, by symbols left and place in the row; each query position's fine, and its bit.
Bounds = tuple[Array, Array, Array, Array]
#: By depth: the kept nodes' (first child, stop, row), their bounds, and (next, count) among them.
Stack = tuple[Array, Array, Array]


@helper
def _plus(summing: bool, a: float, b: float) -> float:
    return a + b if summing else max(a, b)


@kernel
def _fill_ahead(
    summing: bool, profile: Array, best: Array, m: int, n_states: int, cap: float, ahead: Array
) -> None:
    """`ahead[r, j, state]` bounds the weight of leaving a row, whatever r symbols follow.

    It is the backward recursion with the weights `best` for any symbol of a reference, and moves
    by the best state. After those weights, `best` gets the bounds for arriving in a cell.
    """
    size = (m + 1) * n_states
    nothing = _LEAST_BOUND if summing else -np.inf
    for r in range(len(ahead)):
        here, below = size + r * (m + 1), size + (r - 1) * (m + 1)
        for j in range(m, -1, -1):
            best[here + j] = nothing
            for state in range(n_states):
                place = j * n_states + state
                if r:
                    rest = times(summing, best[state], best[below + j])
                    if j < m:
                        both = times(summing, best[place + n_states], best[below + j + 1])
                        rest = _plus(summing, rest, both)
                else:
                    rest = profile[state] if j == m else nothing
                ahead[r, place] = max(rest, nothing)
                if j < m:
                    extra = times(summing, profile[place + n_states], best[here + j + 1])
                    rest = _plus(summing, rest, extra)
                best[here + j] = max(best[here + j], min(rest, cap))


@kernel
def _fill_bounds(
    summing: bool,
    profile: Array,
    n_symbols: int,
    m: int,
    n_states: int,
    bounds: Bounds,
    best: Array,
) -> None:
    """A fine is taken whichever way the symbol is used, so its deletion is raised by as much."""
    (ahead, fined, fines, bits), size = bounds, (m + 1) * n_states
    raised = len(best) - size
    for place in range(size):
        best[place], favourite = 0.0 if summing else -np.inf, 0
        for symbol in range(1, n_symbols):
            if profile[symbol * size + place] > best[place]:
                best[place], favourite = profile[symbol * size + place], symbol
        if n_states == 1:
            second = profile[place]
            for symbol in range(1, n_symbols):
                if symbol % N_BITS != favourite % N_BITS:
                    second = max(second, profile[symbol * size + place])
            fine = 1.0 if summing else 0.0
            if place and second < best[place]:
                fine = max(second / best[place], 1e-30) if summing else second - best[place]
            fines[place], bits[place] = fine, 1 << (favourite % N_BITS)
            best[raised + place] = profile[place] / fine if summing else profile[place] - fine
    if n_states == 1:
        _fill_ahead(summing, best[raised:], best, m, 1, np.inf, fined)
    _fill_ahead(summing, profile, best, m, n_states, 1.0, ahead)


@helper
def _advance(
    summing: bool,
    profile: Array,
    lanes: Array,
    lane: int,
    rows: Array,
    to: int,
    m: int,
    bounds: Bounds,
    r: int,
) -> Any:
    """The next row of a lattice with one state, and the lesser of its two bounds."""
    symbols, parents = lane_offsets(lanes, lane), lane_offsets(lanes, CHUNK + lane)
    (ahead, fined, fines, bits), below = bounds, load(lanes, 2 * CHUNK + lane)
    skip, diagonal = gather(profile, symbols, 0), gather(rows, parents, 0)
    left = times(summing, diagonal, skip)
    store(rows, to, left)
    first = times(summing, left, fill(rows, ahead[r, 0]))
    second = times(summing, left, fill(rows, fined[r, 0]))
    for j in range(1, m + 1):
        above = gather(rows, parents, j * LANES)
        both = times(summing, diagonal, gather(profile, symbols, j))
        left = extend(summing, left, fill(rows, profile[j]), extend(summing, above, skip, both))
        store(rows, to + j * LANES, left)
        first = extend(summing, left, fill(rows, ahead[r, j]), first)
        paid = times(summing, second, fill(rows, fines[j]))
        second = where_any(below, fill(lanes, bits[j]), second, paid)
        second = extend(summing, left, fill(rows, fined[r, j]), second)
        diagonal = above
    return minimum(second, first)  # If the second overflowed to NaN, this is the first.


@helper
def _least_total(summing: bool, worst: float, divisor: float) -> float:
    """A total below this cannot cost `worst` or less, even after rounding."""
    if not summing:
        return -worst * (1 + _SLACK)
    return max(np.exp(math.log(START) - worst * divisor - _SLACK), SMALLEST / 2)


@helper
def _take_children(
    stack: Stack, depth: int, least: float, nodes: Array, size: int, lanes: Array
) -> Any:
    """Fill `lanes` with the profile, parent row, context or bits, and number of some nodes."""
    pending, values, cursors = stack
    count, turn, n_turns = np.uintp(0), np.uintp(cursors[depth, 0]), np.uintp(cursors[depth, 1])
    # Four children are written whatever their number, since a loop over them is hard to predict.
    while count <= CHUNK - 4 and turn < n_turns:
        stop, row = pending[depth, turn, 1], pending[depth, turn, 2]
        node = pending[depth, turn, 0] if values[depth, turn] >= least else stop
        for child in range(4):
            lanes[1, count + np.uintp(child)] = row
            lanes[3, count + np.uintp(child)] = node + child
        taken = min(stop - node, 4)
        pending[depth, turn, 0] = node + taken
        count, turn = count + np.uintp(taken), turn + np.uintp(node + taken == stop)
    cursors[depth, 0] = turn
    for lane in range(np.intp(count), -(-np.intp(count) // LANES) * LANES):
        lanes[1, lane], lanes[3, lane] = lanes[1, 0], lanes[3, 0]
    for lane in range(-(-np.intp(count) // LANES) * LANES):
        own = np.uintp(lanes[3, lane])
        lanes[0, lane], lanes[2, lane] = nodes[own, 0] * size, nodes[own, 1]
    return np.intp(count)


@helper
def _best_first(stack: Stack, depth: int, count: Any) -> None:
    """Near the root, the order decides how soon good references are found."""
    pending, values, _ = stack
    for last in range(1, count):
        turn, value = last, values[depth, last]
        entry = pending[depth, last, 0], pending[depth, last, 1], pending[depth, last, 2]
        while turn and value > values[depth, turn - 1]:
            values[depth, turn] = values[depth, turn - 1]
            for field in range(3):
                pending[depth, turn, field] = pending[depth, turn - 1, field]
            turn -= 1
        values[depth, turn] = value
        for field in range(3):
            pending[depth, turn, field] = entry[field]


@kernel
def _search_length(
    summing: bool,
    model: Model,
    lengths: tuple[int, int, int],
    tree: tuple[Array, Array, Array],
    buffers: tuple[Array, Array, Array, Array],
    bounds: Bounds,
    stack: Stack,
    heaps: tuple[Array, Array, int],
    greedy: bool,
) -> None:
    """Depth first from the roots in level 0 of `stack`. Level d has the parents of depth d.

    If `greedy`, it follows the best nodes down once, and never goes back.
    """
    (_, start, moves), (_, nodes, members) = model, tree
    (m, n, divisor), (keys, found, query) = lengths, heaps
    (profile, rows, scratch, lanes), (pending, values, cursors) = buffers, stack
    n_states, reached, ahead = len(start), len(scratch) - CHUNK, bounds[0]
    size, depth, least = (m + 1) * n_states, 0, _least_total(summing, keys[query, 0], divisor)
    while depth >= 0:
        count = _take_children(stack, depth, least, nodes, size, lanes)
        if count == 0:
            depth = -1 if greedy else depth - 1
            continue
        level, r = depth * CHUNK * size, n - depth
        for lane in range(0, count if depth else 0, LANES):
            to = level + lane * size
            if n_states > 1:
                advance_states(profile, moves, lanes, lane, rows, to, m, ahead[r], scratch)
                bound = load(scratch, 0)
            elif summing:  # A constant argument gives each case a loop of its own.
                bound = _advance(True, profile, lanes, lane, rows, to, m, bounds, r)
            else:
                bound = _advance(False, profile, lanes, lane, rows, to, m, bounds, r)
            store(scratch, reached + lane, bound)
        kept = np.uintp(0)
        for lane in range(count):
            node = np.uintp(lanes[3, lane])
            to = level + (lane & -LANES) * size + (lane & (LANES - 1))
            if depth == 0:
                context = nodes[node, 1] // n_states**2 if n_states > 1 else 0
                first_row(summing, profile, start, moves, context, rows, to, m)
            value = scratch[reached + lane] if depth else np.inf
            # Written before it is known to stay, since that branch is hard to predict.
            pending[depth + 1, kept, 0] = nodes[node, 2]
            pending[depth + 1, kept, 1] = nodes[node, 3]
            pending[depth + 1, kept, 2], values[depth + 1, kept] = to, value
            kept += np.uintp(value >= least)
        if r:
            depth += 1
            cursors[depth, 0], cursors[depth, 1] = 0, kept
            if greedy or depth <= 2:
                _best_first(stack, depth, np.intp(kept))
            continue
        for turn in range(kept):
            total = ending(summing, profile, n_states, rows, pending[n + 1, turn, 2], m)
            cost = cost_of(summing, total, divisor)
            for member in range(pending[n + 1, turn, 0], pending[n + 1, turn, 1]):
                row, worst = members[member], keys[query, 0]
                if cost > worst or (cost == worst and row > found[query, 0]):
                    break
                replace_worst(keys, found, query, cost, row)
        if greedy:
            return
        if kept:
            least = _least_total(summing, keys[query, 0], divisor)


@kernel
def search(
    summing: bool,
    per_symbol: bool,
    lookup: Lookup,
    model: Model,
    queries: tuple[Array, Array],
    chosen: Array,
    symbols: Array,
    tree: tuple[Array, Array, Array],
    buffers: tuple[Array, Array, Array, Array],
    bounds: Bounds,
    stack: Stack,
    best: Array,
    promise: Array,
    keys: Array,
    found: Array,
) -> None:
    """Fill the heaps of the `chosen` queries, from the most promising length to the least.

    `tree` is described by `Candidates.tree`. References that cost over `LARGEST_COST` are left out.
    """
    (codes, starts), (pending, values, cursors) = queries, stack
    groups, profile, n_states = tree[0], buffers[0], len(model[1])
    for query in chosen:
        m = starts[query + 1] - starts[query]
        fill_profile(lookup, model[0], symbols, codes, starts[query], m, profile)
        _fill_bounds(summing, profile, len(symbols), m, n_states, bounds, best)
        for greedy in (True, False):
            for group in range(len(groups)):
                n = groups[group, 0]
                total = best[(m + 1) * (n_states + n)] * (START if summing else 1.0)
                promise[group] = cost_of(summing, total, max(1, n + m) if per_symbol else 1)
            for _ in range(_SCOUTED if greedy else len(groups)):
                group, worst = 0, keys[query, 0] * (1 + _SLACK) + _SLACK
                for other in range(len(groups)):
                    group = other if promise[other] < promise[group] else group
                if promise[group] == np.inf or promise[group] > worst:
                    break
                promise[group], n = np.inf, groups[group, 0]
                pending[0, 0, 0], pending[0, 0, 1] = groups[group, 1], groups[group, 2]
                values[0, 0], cursors[0, 0], cursors[0, 1] = np.inf, 0, 1
                lengths = m, n, max(1, n + m) if per_symbol else 1
                heaps = keys, found, query
                _search_length(summing, model, lengths, tree, buffers, bounds, stack, heaps, greedy)
            # The first pass leaves only its bar, since the second finds the same references again.
            for place in range(keys.shape[1] if greedy else 0):
                keys[query, place], found[query, place] = keys[query, 0], _NO_ROW
