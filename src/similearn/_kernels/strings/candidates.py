"""One query against many references, with a reference in each SIMD lane.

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
from similearn._kernels.heaps import replace_worst
from similearn._kernels.simd import fill, gather, lane_offsets, load, maximum, multiply_add, store
from similearn._utils.typing import Array

from .slots import GAP, Lookup, slot_of

LANES = 8
#: Nodes of a prefix tree that are expanded together.
CHUNK = 32
# Sums start near the largest float, which doubles the length at which they underflow. No weight
# exceeds 1, so what underflows on the way cannot matter to a total above `_SMALLEST`.
_START, _SMALLEST = 2.0**1000, 1e-280
#: Costs above this are left to `forward_backward`.
LARGEST_COST = math.log(_START) - math.log(_SMALLEST)
_SLACK = 1e-9


@helper
def _times(summing: bool, a: Any, b: Any) -> Any:
    return a * b if summing else a + b


@helper
def _extend(summing: bool, a: Any, b: Any, others: Any) -> Any:
    return multiply_add(a, b, others) if summing else maximum(a + b, others)


@helper
def _cost(summing: bool, total: float, divisor: float) -> float:
    if not summing:
        return 0.0 - total
    if total < _SMALLEST:
        return np.inf
    return (-np.log(total / _START) if total > 1 else math.log(_START) - np.log(total)) / divisor


@kernel
def _fill_profile(
    lookup: Lookup, weights: Array, symbols: Array, codes: Array, at: int, m: int, profile: Array
) -> None:
    n_states, place = weights.shape[1], 0
    for symbol in symbols:
        for j in range(m + 1):
            slot = slot_of(lookup, codes[at + j - 1] if j else GAP, symbol)
            for state in range(n_states):
                profile[place + state] = weights[slot, state]
            place += n_states


@helper
def _advance(
    summing: bool,
    gathers: bool,
    profile: Array,
    symbols: Any,
    rows: Array,
    parents: Any,
    to: int,
    m: int,
    ahead: Array,
    at: int,
) -> Any:
    """The next row of a lattice with one state; and its product with `ahead`, from `at` on.

    Without `gathers`, the last row is in the same place, and `parents` is not read.
    """
    skip = gather(profile, symbols, 0)
    diagonal = gather(rows, parents, 0) if gathers else load(rows, to)
    left = _times(summing, diagonal, skip)
    store(rows, to, left)
    bound = _times(summing, left, fill(rows, ahead[at])) if gathers else left
    for j in range(1, m + 1):
        above = gather(rows, parents, j * LANES) if gathers else load(rows, to + j * LANES)
        both = _times(summing, diagonal, gather(profile, symbols, j))
        left = _extend(summing, left, fill(rows, profile[j]), _extend(summing, above, skip, both))
        store(rows, to + j * LANES, left)
        if gathers:
            bound = _extend(summing, left, fill(rows, ahead[at + j]), bound)
        diagonal = above
    return bound


@kernel
def _advance_states(
    profile: Array,
    moves: Array,
    lanes: Array,
    lane: int,
    rows: Array,
    to: int,
    m: int,
    ahead: Array,
    at: int,
    scratch: Array,
) -> None:
    """`_advance` with several states. `lanes` has rows of symbols, parents and contexts.

    The product with `ahead` is left at the start of `scratch`.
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
            bound = multiply_add(alpha, fill(rows, ahead[at + j * n_states + following]), bound)
    store(scratch, 0, bound)


@kernel
def _first_row(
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
        rows[to + state * LANES] = start[state] * _START if summing else 0.0
    for j in range(1, m + 1):
        for following in range(n_states):
            alpha = 0.0
            for state in range(n_states):
                left = rows[to + ((j - 1) * n_states + state) * LANES]
                u = _times(summing, left, profile[j * n_states + state])
                alpha += u * moves[context, state, following]
            rows[to + (j * n_states + following) * LANES] = alpha


@helper
def _ending(summing: bool, profile: Array, n_states: int, rows: Array, at: int, m: int) -> float:
    if not summing:
        return rows[at + m * LANES]
    total = 0.0
    for state in range(n_states):
        total += rows[at + (m * n_states + state) * LANES] * profile[state]
    return total


@kernel
def scan(
    summing: bool,
    per_symbol: bool,
    lookup: Lookup,
    model: tuple[Array, Array, Array],
    queries: tuple[Array, Array],
    chosen: Array,
    references: tuple[Array, Array, Array, Array],
    blocks: Array,
    buffers: tuple[Array, Array, Array, Array],
    out: Array,
) -> None:
    """The costs of the `chosen` queries; each of `blocks` lists references of one length."""
    (weights, start, moves), (codes, starts) = model, queries
    (symbols, numbers, origins, contexts), (profile, rows, scratch, lanes) = references, buffers
    n_states, stride = len(start), lanes.shape[1]
    for query in chosen:
        m = starts[query + 1] - starts[query]
        size, opening = (m + 1) * n_states, -1
        _fill_profile(lookup, weights, symbols, codes, starts[query], m, profile)
        for block in range(len(blocks)):
            n = origins[blocks[block, 0] + 1] - origins[blocks[block, 0]]
            for lane in range(LANES):
                reference = blocks[block, lane]
                lanes[1, lane], lanes[3, lane] = lane, origins[reference]
                context = contexts[origins[reference] + reference] if n_states > 1 else 0
                if n_states > 1 or opening < 0:
                    to = lane if n_states > 1 else size * LANES
                    _first_row(summing, profile, start, moves, context, rows, to, m)
                    opening = to
            if n_states == 1:
                for j in range(m + 1):
                    store(rows, j * LANES, fill(rows, rows[opening + j * LANES]))
            firsts = lane_offsets(lanes, 3 * stride)
            for i in range(n):
                for lane in range(LANES):
                    lanes[0, lane] = numbers[firsts[lane] + i] * size
                if n_states > 1:
                    for lane in range(LANES):
                        context = contexts[firsts[lane] + blocks[block, lane] + i + 1]
                        lanes[2, lane] = context * n_states * n_states
                    _advance_states(profile, moves, lanes, 0, rows, 0, m, profile, 0, scratch)
                elif summing:
                    _advance(
                        True, False, profile, lane_offsets(lanes, 0), rows, firsts, 0, m, profile, 0
                    )
                else:
                    _advance(
                        False,
                        False,
                        profile,
                        lane_offsets(lanes, 0),
                        rows,
                        firsts,
                        0,
                        m,
                        profile,
                        0,
                    )
            divisor = max(1, n + m) if per_symbol else 1
            for lane in range(LANES):
                total = _ending(summing, profile, n_states, rows, lane, m)
                out[query, blocks[block, lane]] = _cost(summing, total, divisor)


@kernel
def _fill_ahead(
    summing: bool,
    profile: Array,
    n_symbols: int,
    n_states: int,
    m: int,
    longest: int,
    ahead: Array,
    best: Array,
) -> None:
    """`ahead[r, j, state]` bounds the weight of leaving a row, whatever r symbols follow.

    It is the backward recursion with each weight replaced by its largest over the symbols, and a
    move by the best state. `best` holds those weights, and then the bounds for arriving in a cell.
    """
    size, nothing = (m + 1) * n_states, 0.0 if summing else -np.inf
    for place in range(size):
        best[place], ahead[place] = nothing, nothing
    for symbol in range(1, n_symbols):
        for place in range(size):
            best[place] = max(best[place], profile[symbol * size + place])
    for state in range(n_states):
        ahead[m * n_states + state] = profile[state]
    for r in range(longest + 1):
        here, below = size + r * (m + 1), size + (r - 1) * (m + 1)
        for j in range(m, -1, -1):
            best[here + j] = nothing
            for state in range(n_states):
                place = j * n_states + state
                if r:
                    leaving = _times(summing, best[state], best[below + j])
                    if j < m:
                        both = _times(summing, best[place + n_states], best[below + j + 1])
                        leaving = leaving + both if summing else max(leaving, both)
                    ahead[r * size + place] = leaving
                rest = ahead[r * size + place]
                if j < m:
                    extra = _times(summing, profile[place + n_states], best[here + j + 1])
                    rest = rest + extra if summing else max(rest, extra)
                best[here + j] = max(best[here + j], min(rest, 1.0))


@helper
def _least_total(summing: bool, worst: float, divisor: float) -> float:
    """A total below this cannot cost `worst` or less, even after rounding."""
    if not summing:
        return -worst * (1 + _SLACK)
    return max(np.exp(math.log(_START) - worst * divisor - _SLACK), _SMALLEST / 2)


@kernel
def search(
    summing: bool,
    per_symbol: bool,
    lookup: Lookup,
    model: tuple[Array, Array, Array],
    queries: tuple[Array, Array],
    chosen: Array,
    symbols: Array,
    tree: tuple[Array, Array, Array],
    buffers: tuple[Array, Array, Array, Array],
    stack: tuple[Array, Array, Array, Array, Array, Array],
    keys: Array,
    found: Array,
) -> None:
    """Fill the heaps of the `chosen` queries, depth first through a prefix tree for each length.

    A node is (symbol, context, first child, stop), and a leaf's children are places in `members`.
    A group is (length, first root, stop). References that cost over `LARGEST_COST` are left out.
    """
    (weights, start, moves), (codes, starts), (groups, nodes, members) = model, queries, tree
    (profile, rows, scratch, lanes), n_states = buffers, len(start)
    ahead, best, promise, bounds, pending, cursors = stack
    for query in chosen:
        m = starts[query + 1] - starts[query]
        size = (m + 1) * n_states
        _fill_profile(lookup, weights, symbols, codes, starts[query], m, profile)
        _fill_ahead(summing, profile, len(symbols), n_states, m, groups[-1, 0], ahead, best)
        for group in range(len(groups)):
            n = groups[group, 0]
            total = best[size + n * (m + 1)] * (_START if summing else 1.0)
            promise[group] = _cost(summing, total, max(1, n + m) if per_symbol else 1)
        for _ in range(len(groups)):
            group = 0
            for other in range(len(groups)):
                group = other if promise[other] < promise[group] else group
            if promise[group] == np.inf or promise[group] > keys[query, 0] * (1 + _SLACK) + _SLACK:
                break
            promise[group], n = np.inf, groups[group, 0]
            divisor = max(1, n + m) if per_symbol else 1
            least = _least_total(summing, keys[query, 0], divisor)
            # Level d holds the nodes whose children, at depth d, are yet to be expanded.
            pending[0, 0, 0], pending[0, 0, 1] = groups[group, 1], groups[group, 2]
            bounds[0, 0], cursors[0, 0], cursors[0, 1], depth = np.inf, 0, 1, 0
            while depth >= 0:
                count, turn = 0, cursors[depth, 0]
                while count < CHUNK and turn < cursors[depth, 1]:
                    node, stop = pending[depth, turn, 0], pending[depth, turn, 1]
                    if bounds[depth, turn] < least:
                        node = stop
                    while count < CHUNK and node < stop:
                        lanes[0, count], lanes[1, count] = (
                            nodes[node, 0] * size,
                            pending[depth, turn, 2],
                        )
                        lanes[2, count], lanes[3, count] = (
                            nodes[node, 1] * n_states * n_states,
                            node,
                        )
                        count, node = count + 1, node + 1
                    pending[depth, turn, 0] = node
                    turn += node == stop
                cursors[depth, 0] = turn
                if count == 0:
                    depth -= 1
                    continue
                for lane in range(count, -(-count // LANES) * LANES):
                    lanes[0, lane], lanes[1, lane], lanes[2, lane] = (
                        lanes[0, 0],
                        lanes[1, 0],
                        lanes[2, 0],
                    )
                level, at, reached = depth * CHUNK * size, (n - depth) * size, len(scratch) - CHUNK
                for lane in range(0, count if depth else 0, LANES):
                    to = level + lane * size
                    own, parents = lane_offsets(lanes, lane), lane_offsets(lanes, CHUNK + lane)
                    if n_states > 1:
                        _advance_states(
                            profile, moves, lanes, lane, rows, to, m, ahead, at, scratch
                        )
                        bound = load(scratch, 0)
                    elif summing:
                        bound = _advance(True, True, profile, own, rows, parents, to, m, ahead, at)
                    else:
                        bound = _advance(False, True, profile, own, rows, parents, to, m, ahead, at)
                    store(scratch, reached + lane, bound)
                kept = 0
                for lane in range(count):
                    node, to = lanes[3, lane], level + (lane & -LANES) * size + (lane & (LANES - 1))
                    if depth == 0:
                        _first_row(summing, profile, start, moves, nodes[node, 1], rows, to, m)
                    value = scratch[reached + lane] if depth else np.inf
                    # Written before it is known to stay, since that branch is hard to predict.
                    pending[depth + 1, kept, 0], pending[depth + 1, kept, 1] = (
                        nodes[node, 2],
                        nodes[node, 3],
                    )
                    pending[depth + 1, kept, 2], bounds[depth + 1, kept] = to, value
                    kept += value >= least
                if depth < n:
                    depth += 1
                    cursors[depth, 0], cursors[depth, 1] = 0, kept
                    if depth <= 3:
                        _best_first(pending, bounds, depth, kept)
                    continue
                for turn in range(kept):
                    total = _ending(summing, profile, n_states, rows, pending[n + 1, turn, 2], m)
                    cost = _cost(summing, total, divisor)
                    for member in range(pending[n + 1, turn, 0], pending[n + 1, turn, 1]):
                        row = members[member]
                        if cost > keys[query, 0] or (
                            cost == keys[query, 0] and row > found[query, 0]
                        ):
                            break
                        replace_worst(keys, found, query, cost, row)
                if kept:
                    least = _least_total(summing, keys[query, 0], divisor)


@helper
def _best_first(pending: Array, bounds: Array, depth: int, count: int) -> None:
    """Near the root, the order decides how soon good references are found."""
    for last in range(1, count):
        turn = last
        while turn and bounds[depth, turn] > bounds[depth, turn - 1]:
            bounds[depth, turn], bounds[depth, turn - 1] = (
                bounds[depth, turn - 1],
                bounds[depth, turn],
            )
            for field in range(3):
                earlier = pending[depth, turn - 1, field]
                pending[depth, turn - 1, field] = pending[depth, turn, field]
                pending[depth, turn, field] = earlier
            turn -= 1
