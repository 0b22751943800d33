"""Alignments with affine gaps, of one query against a reference in each SIMD lane.

M, X and Y are the alignments that end in two symbols, in a symbol of the query against a gap,
and in a symbol of the reference against a gap. H is all of them, and the start.

`tasks` is (members, queries, groups): task t compares query `queries[t]` with the references
`members[groups[t]]`, where -1 is an idle lane. `cache` is (profile, held): row r of the profile has
the values of the symbol `held[r]` against every symbol of the present group.
"""

from typing import Any

import numpy as np

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.simd import fill, lanes_of, load, maximum, multiply_add, store
from similearn._kernels.strings.slots import Lookup, slot_of
from similearn._utils.typing import Array

Two = tuple[Array, Array]
Three = tuple[Array, Array, Array]
#: How to find a slot, each slot's value, and the value past the end of a reference.
Table = tuple[Lookup, Array, float]
#: The gradient recomputes this many rows at a time. Whole tables fall out of the processor's cache.
STRIP = 8


@helper
def _begin_task(tasks: Three, task: int, starts: Array, held: Array) -> int:
    """The length of the task's longest reference. A new group empties the cache."""
    members, _, groups = tasks
    if task == 0 or groups[task] != groups[task - 1]:
        for row in range(len(held)):
            held[row] = -1
    longest = 0
    for lane in range(members.shape[1]):
        member = members[groups[task], lane]
        if member >= 0:
            longest = max(longest, starts[member + 1] - starts[member])
    return longest


@helper
def _fill_profile(
    symbol: int, cache: Two, references: Two, members: Array, width: int, table: Table
) -> None:
    """Callers look in `held` themselves: passing arrays costs as much as a short row."""
    (profile, held), (codes, starts), (lookup, values, padding) = cache, references, table
    lanes, row = lanes_of(profile), symbol & (len(held) - 1)
    held[row] = symbol
    for j in range(width):
        store(profile, row * profile.shape[1] + j * lanes, fill(profile, padding))
    for lane in range(lanes):
        if members[lane] >= 0:
            first = starts[members[lane]]
            for j in range(starts[members[lane] + 1] - first):
                profile[row, j * lanes + lane] = values[slot_of(lookup, symbol, codes[first + j])]


@kernel
def best_scores(
    queries: Two,
    references: Two,
    tasks: Three,
    lookup: Lookup,
    scores: Array,
    gap_open: float,
    gap_extend: float,
    local: bool,
    cache: Two,
    rows: Array,
    out: Array,
) -> None:
    """Gotoh's recurrence. `rows` holds H of the last row, and X of the next."""
    (codes, starts), (members, query_of, groups), (profile, held) = queries, tasks, cache
    lanes, below, table = lanes_of(rows), rows.shape[1], (lookup, scores, -np.inf)
    opening, extension = fill(rows, gap_open), fill(rows, gap_extend)
    floor = fill(rows, 0.0 if local else -np.inf)
    border_open, border_extend = (0.0, 0.0) if local else (gap_open, gap_extend)
    mask = len(held) - 1
    for task in range(len(groups)):
        group, width = groups[task], _begin_task(tasks, task, references[1], held)
        first, stop = starts[query_of[task]], starts[query_of[task] + 1]
        for j in range(width):
            H = fill(rows, -border_open - j * border_extend)
            store(rows, j * lanes, H)
            store(rows, below + j * lanes, H - opening)
        best, border, lane_rows = floor, 0.0, members[group]
        for i in range(stop - first):
            if held[codes[first + i] & mask] != codes[first + i]:
                _fill_profile(codes[first + i], cache, references, lane_rows, width, table)
            place = (codes[first + i] & mask) * below
            diagonal, border = fill(rows, border), -border_open - i * border_extend
            Y = fill(rows, border) - opening
            for j in range(width):
                at = j * lanes
                M, X = diagonal + load(profile, place + at), load(rows, below + at)
                diagonal, not_X, not_Y = load(rows, at), maximum(M, Y), maximum(M, X)
                store(rows, at, maximum(maximum(not_Y, floor), Y))
                store(rows, below + at, maximum(not_X - opening, X - extension))
                Y, best = maximum(not_Y - opening, Y - extension), maximum(best, M)
        store(out, task * lanes, best)
        for lane in range(0 if local else lanes):
            member = members[group, lane]
            if member >= 0:
                length = references[1][member + 1] - references[1][member]
                out[task, lane] = rows[0, (length - 1) * lanes + lane] if length else border


@helper
def _sum_row(
    profile: Array, place: int, width: int, d: Any, e: Any, rows: Array, cells: Array, cell: int
) -> Any:
    """Advance `rows` and return the sum of M. M, X and Y go in `cells`, unless `cell` is -1."""
    lanes, below, one = lanes_of(rows), rows.shape[1], fill(rows, 1)
    diagonal, Y, total = one, fill(rows, 0), fill(rows, 0)
    for j in range(width):
        at = j * lanes
        M, X = diagonal * load(profile, place + at), load(rows, below + at)
        if cell >= 0:
            store(cells, cell + 3 * at, M)
            store(cells, cell + 3 * at + lanes, X)
            store(cells, cell + 3 * at + 2 * lanes, Y)
        diagonal, not_Y = load(rows, at), M + X
        store(rows, at, one + not_Y + Y)
        store(rows, below + at, multiply_add(e, X, d * M))
        Y, total = multiply_add(e, Y, d * not_Y), total + M
    return total


@helper
def _set_rows(rows: Array, width: int, first: float) -> None:
    for j in range(width):
        store(rows, j * lanes_of(rows), fill(rows, first))
        store(rows, rows.shape[1] + j * lanes_of(rows), fill(rows, 0))


@helper
def _copy_rows(source: Array, start: int, target: Array, place: int, width: int) -> None:
    for row in range(2):
        for j in range(width):
            vector = load(source, (start + row) * source.shape[1] + j * lanes_of(source))
            store(target, (place + row) * target.shape[1] + j * lanes_of(source), vector)


@helper
def _last_place(x: Array, symbol: int) -> int:
    last = len(x) - 1
    while x[last] != symbol:
        last -= 1
    return last


@kernel
def alignment_sums(
    queries: Two, references: Two, tasks: Three, table: Table, cache: Two, rows: Array, out: Array
) -> None:
    """The sum k of the weights of all local alignments, which may overflow.

    The last two weights open and extend a gap. Underflow is harmless, since every H is at least 1.
    """
    (codes, starts), (members, query_of, groups), (profile, held) = queries, tasks, cache
    d, e, below = fill(rows, table[1][-2]), fill(rows, table[1][-1]), rows.shape[1]
    mask = len(held) - 1
    for task in range(len(groups)):
        lane_rows, width = members[groups[task]], _begin_task(tasks, task, references[1], held)
        _set_rows(rows, width, 1.0)
        k = fill(rows, 1)
        for i in range(starts[query_of[task]], starts[query_of[task] + 1]):
            if held[codes[i] & mask] != codes[i]:
                _fill_profile(codes[i], cache, references, lane_rows, width, table)
            place = (codes[i] & mask) * below
            k = k + _sum_row(profile, place, width, d, e, rows, rows, -1)
        store(out, task * lanes_of(rows), k)


@kernel
def add_expected_counts(
    queries: Two,
    references: Two,
    tasks: Three,
    table: Table,
    cache: Two,
    rows: Array,
    scratch: tuple[Array, Array, Array, Array],
    shares: Array,
    counts: Array,
) -> None:
    """Add `shares` times k times the expected count of each weight.

    This is the backward pass: dM is the derivative of share · k in M, and so on. A lane whose share
    is zero is left out, and may overflow. `marks` keeps `rows` as they are before each strip. A
    symbol of the query collects its counts in the row of `credit` for its last place.
    """
    (codes, starts), (members, query_of, groups), (profile, held) = queries, tasks, cache
    (back, marks, cells, credit), lanes, below = scratch, lanes_of(rows), rows.shape[1]
    d, e, zero = fill(rows, table[1][-2]), fill(rows, table[1][-1]), fill(rows, 0)
    mask = len(held) - 1
    for task in range(len(groups)):
        lane_rows, width = members[groups[task]], _begin_task(tasks, task, references[1], held)
        x = codes[starts[query_of[task]] : starts[query_of[task] + 1]]
        _set_rows(rows, width, 1.0)
        _set_rows(back, width, 0.0)
        for i in range(len(x)):
            if i % STRIP == 0:
                _copy_rows(rows, 0, marks, i // STRIP * 2, width)
            if held[x[i] & mask] != x[i]:
                _fill_profile(x[i], cache, references, lane_rows, width, table)
            place = (x[i] & mask) * below
            _sum_row(profile, place, width, d, e, rows, rows, -1)
        share, opened, extended = load(shares, task * lanes), zero, zero
        for i in range(len(x) - 1, -1, -1):
            if i == len(x) - 1 or i % STRIP == STRIP - 1:
                _copy_rows(marks, i // STRIP * 2, rows, 0, width)
                for row in range(i - i % STRIP, i + 1):
                    if held[x[row] & mask] != x[row]:
                        _fill_profile(x[row], cache, references, lane_rows, width, table)
                    place = (x[row] & mask) * below
                    _sum_row(profile, place, width, d, e, rows, cells, row % STRIP * 3 * below)
            if held[x[i] & mask] != x[i]:
                _fill_profile(x[i], cache, references, lane_rows, width, table)
            place = (x[i] & mask) * below
            last, dH, dY = _last_place(x, x[i]), zero, zero
            for j in range(width if last == i else 0):
                store(credit, last * below + j * lanes, zero)
            for j in range(width - 1, -1, -1):
                at = j * lanes
                cell, credited = 3 * (i % STRIP * below + at), last * below + at
                M, X, dX = load(cells, cell), load(cells, cell + lanes), load(back, below + at)
                opened = opened + multiply_add(M, dX, (M + X) * dY)
                extended = extended + multiply_add(X, dX, load(cells, cell + 2 * lanes) * dY)
                rightwards = multiply_add(d, dY, dH)
                dM = share + multiply_add(d, dX, rightwards)
                store(credit, credited, multiply_add(M, dM, load(credit, credited)))
                store(back, below + at, multiply_add(e, dX, rightwards))
                dY, dH = multiply_add(e, dY, dH), load(back, at)
                store(back, at, dM * load(profile, place + at))
        store(back, 0, d * opened)
        store(back, below, e * extended)
        for lane in range(lanes):
            if shares[task, lane] != 0:
                counts[-2] += back[0, lane]
                counts[-1] += back[1, lane]
        _collect(x, references, lane_rows, table[0], shares[task], credit, counts)


@helper
def _collect(
    x: Array,
    references: Two,
    members: Array,
    lookup: Lookup,
    shares: Array,
    credit: Array,
    counts: Array,
) -> None:
    (codes, starts), lanes = references, lanes_of(credit)
    for i in range(len(x)):
        symbol = x[i]
        for lane in range(lanes if _last_place(x, symbol) == i else 0):
            if shares[lane] != 0:
                first = starts[members[lane]]
                for j in range(starts[members[lane] + 1] - first):
                    counts[slot_of(lookup, symbol, codes[first + j])] += credit[i, j * lanes + lane]
