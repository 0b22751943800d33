"""Forward-backward with a pair in each SIMD lane, where only the last kind of step is remembered.

Steps are of kind 0 (both strings advance), 1 (the query alone) or 2 (the reference alone). A script
weighs the product of `emits[slot]` over its operations, and of `follows[last, next]` over their
kinds, in which 3 stands for the start and for the end.

`sum_scripts` rescales nothing. Its sums begin near the largest float, and a pair whose total leaves
the safe range is left for `wide_sums` or `forward_backward`. A row is [query position][kind][lane].
"""

import math
from typing import Any

import numpy as np

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.simd import (
    exponent_of,
    fill,
    load,
    maximum,
    multiply_add,
    power_of_two,
    store,
    total,
)
from similearn._utils.typing import Array

from .slots import GAP, Lookup, slot_of

LANES = 8
# The backward sums are of the size 1 / `_START`, which must leave room below it.
_START, _SMALLEST, _LARGEST = 2.0**900, 1e-280, 1e300

#: The codes and starts of the queries, then of the references.
Texts = tuple[Array, Array, Array, Array]
#: By cell: the forward weights, and the substitution's slot and weight. Then rows, and lane data.
Buffers = tuple[Array, Array, Array, Array, Array]
#: Rows of `lanes`: where each lane's query starts, its length, and the same of its reference.
_AT, _M, _ORIGIN, _N = range(4)


@helper
def _spread(follows: Array, a: int, b: int, c: int) -> tuple[Any, Any, Any]:
    """Three entries, by their flat places, each in every lane."""
    return (
        fill(follows, follows[a // 4, a % 4]),
        fill(follows, follows[b // 4, b % 4]),
        fill(follows, follows[c // 4, c % 4]),
    )


@helper
def _dot(a: tuple[Any, Any, Any], first: Any, second: Any, third: Any) -> Any:
    """The second term comes last, since along a row it waits for the cell before."""
    return multiply_add(a[1], second, multiply_add(a[0], first, a[2] * third))


@helper
def _added(sums: tuple[Any, Any, Any], factor: Any, a: Any, b: Any, c: Any) -> tuple[Any, Any, Any]:
    return (
        multiply_add(factor, a, sums[0]),
        multiply_add(factor, b, sums[1]),
        multiply_add(factor, c, sums[2]),
    )


@helper
def _take_pairs(texts: Texts, pairs: Array, chosen: Array, lanes: Array) -> tuple[int, int, int]:
    """Put the first pairs of `chosen` in the lanes, and return their count and greatest lengths.

    Lanes are left idle if the next pair is of so different a shape that padding would cost more.
    """
    starts, origins, count, n, m, largest = texts[1], texts[3], 0, 0, 0, 0
    for lane in range(LANES):
        pair = chosen[min(lane, len(chosen) - 1)]
        query, reference = pairs[pair, 0], pairs[pair, 1]
        own_m = starts[query + 1] - starts[query]
        own_n = origins[reference + 1] - origins[reference]
        largest = max(largest, (own_m + 1) * (own_n + 1))
        if count == lane < len(chosen) and max(n, own_n) * max(m, own_m) <= 4 * largest:
            count, n, m = count + 1, max(n, own_n), max(m, own_m)
        else:
            own_m = own_n = 0
        lanes[_AT, lane], lanes[_M, lane] = starts[query], own_m
        lanes[_ORIGIN, lane], lanes[_N, lane] = origins[reference], own_n
    return count, n, m


@helper
def _fill_row(
    lookup: Lookup,
    emits: Array,
    texts: Texts,
    lanes: Array,
    i: int,
    m: int,
    slots: Array,
    weights: Array,
    here: int,
) -> None:
    """The operations of each reference's symbol i, with the gap and with its query's symbols."""
    (codes, _, reference_codes, _), grid, unseen = texts, lookup[0], len(lookup[1]) - 2
    for j in range(m + 1):
        store(weights, here + j * LANES, fill(weights, 0.0))
    for lane in range(LANES):
        if i > lanes[_N, lane]:
            continue
        symbol = reference_codes[lanes[_ORIGIN, lane] + i - 1] if i else GAP
        at, place, is_direct = lanes[_AT, lane], here + lane, len(grid) > 0 and symbol < unseen
        slots[place] = slot_of(lookup, GAP, symbol)
        weights[place] = emits[slots[place]]
        for j in range(lanes[_M, lane]):  # Unsigned indices spare the tests for negative ones.
            code, to = codes[np.uintp(at + j)], np.uintp(place + (j + 1) * LANES)
            if is_direct:
                slot = grid[np.uintp(min(code, unseen)), np.uintp(symbol)]
            else:
                slot = slot_of(lookup, code, symbol)
            slots[to], weights[to] = slot, emits[np.uintp(slot)]


@kernel
def _forward(
    lookup: Lookup,
    emits: Array,
    follows: Array,
    texts: Texts,
    n: int,
    m: int,
    stride: int,
    buffers: Buffers,
    totals: Array,
) -> None:
    """A row of the tables is `stride` cells after the last. Row 0 holds the query's own steps."""
    cells, slots, weights, rows, lanes = buffers
    into_both, into_query = _spread(follows, 0, 4, 8), _spread(follows, 1, 5, 9)
    into_reference, zero = _spread(follows, 2, 6, 10), fill(rows, 0.0)
    for place in range(2 * (m + 1)):
        store(rows, place * LANES, zero)
    for i in range(n + 1):
        here = (i * stride if stride else min(i, 1) * (m + 1)) * LANES
        _fill_row(lookup, emits, texts, lanes, i, m, slots, weights, here)
        skip, diagonal, left = load(weights, here), zero, zero
        for j in range(m + 1):
            both = diagonal * load(weights, here + j * LANES)
            query = left * load(weights, j * LANES)
            reference = skip * load(rows, (2 * j + 1) * LANES)
            diagonal, cell = load(rows, 2 * j * LANES), 3 * (here + j * LANES)
            store(cells, cell, both)
            store(cells, cell + LANES, query)
            store(cells, cell + 2 * LANES, reference)
            across, left = (
                _dot(into_both, both, query, reference),
                _dot(into_query, both, query, reference),
            )
            down = _dot(into_reference, both, query, reference)
            if i == 0 and j == 0:
                across = fill(rows, _START * follows[3, 0])
                left, down = fill(rows, _START * follows[3, 1]), fill(rows, _START * follows[3, 2])
            store(rows, 2 * j * LANES, across)
            store(rows, (2 * j + 1) * LANES, down)
        for lane in range(LANES):
            if i == lanes[_N, lane]:
                corner, totals[lane] = 3 * (here + lanes[_M, lane] * LANES) + lane, 0.0
                for kind in range(3):
                    totals[lane] += cells[corner + kind * LANES] * follows[kind, 3]


@kernel
def _backward(
    follows: Array, n: int, m: int, buffers: Buffers, seeds: Array, uses: Array, turns: Array
) -> None:
    """`seeds` are the lanes' shares over their totals. `turns` is yet to be times `follows`."""
    cells, slots, weights, rows, lanes = buffers
    after_both, after_query = _spread(follows, 0, 1, 2), _spread(follows, 4, 5, 6)
    after_reference, ending = _spread(follows, 8, 9, 10), _spread(follows, 3, 7, 11)
    zero, width = fill(rows, 0.0), (m + 1) * LANES
    # After the two onward rows: the seeds, the uses of this row's operations, and of the query's.
    seeded, posterior, own = 2 * width, 3 * width, 4 * width
    for place in range(0, 5 * width, LANES):
        store(rows, place, zero)
    from_both = from_query = from_reference = zero, zero, zero
    across = right = down = zero
    for i in range(n, -1, -1):
        here = i * width
        for lane in range(LANES):
            at, is_last = lanes[_M, lane] * LANES, i == lanes[_N, lane]
            rows[seeded + at + lane] = seeds[lane] if is_last else 0.0
            for kind in range(3 if is_last else 0):
                turns[kind, 3] += cells[3 * (here + at) + kind * LANES + lane] * seeds[lane]
        skip, diagonal, onward, skipped = load(weights, here), zero, zero, zero
        for j in range(m, -1, -1):
            at, cell = j * LANES, 3 * (here + j * LANES)
            across, right, down = diagonal, onward, load(rows, width + at)
            diagonal, seed = load(rows, at), load(rows, seeded + at)
            both, query = load(cells, cell), load(cells, cell + LANES)
            reference = load(cells, cell + 2 * LANES)
            from_both = _added(from_both, both, across, right, down)
            from_query = _added(from_query, query, across, right, down)
            from_reference = _added(from_reference, reference, across, right, down)
            rest = multiply_add(ending[0], seed, _dot(after_both, across, right, down))
            store(rows, at, rest * load(weights, here + at))
            store(rows, posterior + at, rest * both)
            rest = multiply_add(ending[1], seed, _dot(after_query, across, right, down))
            onward = rest * load(weights, at)
            store(rows, own + at, multiply_add(rest, query, load(rows, own + at)))
            rest = multiply_add(ending[2], seed, _dot(after_reference, across, right, down))
            store(rows, width + at, rest * skip)
            skipped = multiply_add(rest, reference, skipped)
        store(rows, posterior, skipped)
        source = posterior if i else own
        for lane in range(LANES):
            for j in range(lanes[_M, lane] + 1 if i <= lanes[_N, lane] else 0):
                at = j * LANES + lane
                uses[np.uintp(slots[np.uintp(here + at)])] += rows[np.uintp(source + at)]
    for kind in range(3):
        turns[0, kind] += total(from_both[kind])
        turns[1, kind] += total(from_query[kind])
        turns[2, kind] += total(from_reference[kind])
        turns[3, kind] += _START * total((across, right, down)[kind])


@kernel
def sum_scripts(
    lookup: Lookup,
    emits: Array,
    follows: Array,
    texts: Texts,
    pairs: Array,
    chosen: Array,
    shares: Array,
    buffers: Buffers,
    totals: Array,
    counts: tuple[Array, Array],
    out: Array,
) -> None:
    """The log totals of the `chosen` pairs; and unless `shares` is empty, their expected counts."""
    counting, stop = len(shares) > 0, 0
    while stop < len(chosen):
        count, n, m = _take_pairs(texts, pairs, chosen[stop:], buffers[4])
        first, stop = stop, stop + count
        _forward(lookup, emits, follows, texts, n, m, (m + 1) * counting, buffers, totals)
        if not total(load(totals, 0)) < _LARGEST:  # Infinity times a seed of zero would be NaN.
            continue
        for lane in range(LANES):
            size, totals[lane] = totals[lane], 0.0
            if lane < count and size > _SMALLEST:
                pair = chosen[first + lane]
                out[pair] = np.log(size / _START) if size > 1 else np.log(size) - math.log(_START)
                totals[lane] = shares[pair] / size if counting else 0.0
        if counting:
            _backward(follows, n, m, buffers, totals, counts[0], counts[1])


@helper
def _relative(own: Any, largest: Any) -> Any:
    return power_of_two(maximum(own - largest, fill(own, -1023.0)))


@kernel
def wide_sums(
    lookup: Lookup,
    emits: Array,
    follows: Array,
    texts: Texts,
    pairs: Array,
    chosen: Array,
    buffers: Buffers,
    out: Array,
) -> None:
    """The log totals of pairs of any length: each cell has an exponent, as a third onward row."""
    (cells, slots, weights, rows, lanes), stop = buffers, 0
    into_both, into_query = _spread(follows, 0, 4, 8), _spread(follows, 1, 5, 9)
    into_reference, zero, lowest = _spread(follows, 2, 6, 10), fill(rows, 0.0), fill(rows, -1e15)
    while stop < len(chosen):
        count, n, m = _take_pairs(texts, pairs, chosen[stop:], lanes)
        first, stop = stop, stop + count
        for place in range(3 * (m + 1)):
            store(rows, place * LANES, lowest if place % 3 == 2 else zero)
        for i in range(n + 1):
            here = min(i, 1) * (m + 1) * LANES
            _fill_row(lookup, emits, texts, lanes, i, m, slots, weights, here)
            skip, diagonal, left = load(weights, here), zero, zero
            diagonal_scale = scale = lowest
            for j in range(m + 1):
                at = 3 * j * LANES
                above, above_scale = load(rows, at + LANES), load(rows, at + 2 * LANES)
                top = maximum(maximum(diagonal_scale, above_scale), scale)
                both = diagonal * load(weights, here + j * LANES) * _relative(diagonal_scale, top)
                query = left * load(weights, j * LANES) * _relative(scale, top)
                reference = above * skip * _relative(above_scale, top)
                shift = exponent_of(both + reference + query)
                factor, scale = power_of_two(zero - shift), top + shift
                both, query, reference = both * factor, query * factor, reference * factor
                store(cells, j * LANES, _dot(_spread(follows, 3, 7, 11), both, query, reference))
                across = _dot(into_both, both, query, reference)
                left = _dot(into_query, both, query, reference)
                down = _dot(into_reference, both, query, reference)
                if i == 0 and j == 0:
                    (across, left, down), scale = _spread(follows, 12, 13, 14), zero
                diagonal, diagonal_scale = load(rows, at), above_scale
                store(rows, at, across)
                store(rows, at + LANES, down)
                store(rows, at + 2 * LANES, scale)
            for lane in range(count):
                at = lanes[_M, lane] * LANES
                if i == lanes[_N, lane] and 0 < cells[at + lane] < np.inf:
                    exponent = rows[3 * at + 2 * LANES + lane]
                    out[chosen[first + lane]] = np.log(cells[at + lane]) + exponent * math.log(2)
