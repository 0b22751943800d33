"""Each query against every reference. See `lane_rows`."""

from typing import Any

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.simd import fill, gather, lane_offsets, load, store
from similearn._utils.typing import Array

from .lane_rows import (
    LANES,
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


@helper
def _advance(summing: bool, profile: Array, symbols: Any, rows: Array, m: int) -> None:
    """The next row of a lattice with one state, in the place of the last."""
    skip, diagonal = gather(profile, symbols, 0), load(rows, 0)
    left = times(summing, diagonal, skip)
    store(rows, 0, left)
    for j in range(1, m + 1):
        above, both = load(rows, j * LANES), times(summing, diagonal, gather(profile, symbols, j))
        left = extend(summing, left, fill(rows, profile[j]), extend(summing, above, skip, both))
        store(rows, j * LANES, left)
        diagonal = above


@kernel
def scan(
    summing: bool,
    per_symbol: bool,
    lookup: Lookup,
    model: Model,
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
        size = (m + 1) * n_states
        fill_profile(lookup, weights, symbols, codes, starts[query], m, profile)
        first_row(summing, profile, start, moves, 0, rows, size * LANES, m)
        for block in range(len(blocks)):
            n = origins[blocks[block, 0] + 1] - origins[blocks[block, 0]]
            for lane in range(LANES):
                reference = blocks[block, lane]
                lanes[1, lane], lanes[3, lane] = lane, origins[reference]
                if n_states > 1:
                    context = contexts[origins[reference] + reference]
                    first_row(summing, profile, start, moves, context, rows, lane, m)
            for j in range(m + 1 if n_states == 1 else 0):
                store(rows, j * LANES, fill(rows, rows[(size + j) * LANES]))
            firsts = lane_offsets(lanes, 3 * stride)
            for i in range(n):
                for lane in range(LANES):
                    lanes[0, lane] = numbers[firsts[lane] + i] * size
                if n_states > 1:
                    for lane in range(LANES):
                        context = contexts[firsts[lane] + blocks[block, lane] + i + 1]
                        lanes[2, lane] = context * n_states * n_states
                    advance_states(profile, moves, lanes, 0, rows, 0, m, profile, scratch)
                elif summing:  # A constant argument gives each case a loop of its own.
                    _advance(True, profile, lane_offsets(lanes, 0), rows, m)
                else:
                    _advance(False, profile, lane_offsets(lanes, 0), rows, m)
            divisor = max(1, n + m) if per_symbol else 1
            for lane in range(LANES):
                total = ending(summing, profile, n_states, rows, lane, m)
                out[query, blocks[block, lane]] = cost_of(summing, total, divisor)
