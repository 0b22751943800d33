"""Squared Euclidean distances, a register tile at a time.

A tile is one vector of anchors against four references. It sums squared differences, not inner
products: nothing cancels, equal rows tie exactly, and a partial sum that is already too large
ends the tile early. That pays most when the first columns carry the most variance.
"""

from typing import Any

from numpy import inf, uintp  # Unsigned indices spare Numba its test for negative ones.

from similearn._utils.typing import Array

from .compiler import helper
from .simd import (
    aligned_zeros,
    fill,
    first_lane,
    keep_order,
    lanes_below,
    lanes_of,
    load,
    maximum,
    minimum,
    multiply_add,
    store,
)

#: References in a tile.
TILE = 4
# Columns between two checks for an early end.
_STRIDE = 8


@helper
def pack_anchors(points: Array, first: int, count: int, panel: Array) -> None:
    """Put `count` rows from `first` on into the lanes of `panel`; spare lanes repeat the last."""
    for lane in range(lanes_of(panel)):
        row = first + min(lane, count - 1)
        for column in range(panel.shape[0]):
            panel[column, lane] = points[row, column]


@helper
def _add_square(anchors: Any, reference: float, sums: Any) -> Any:
    z = anchors - fill(anchors, reference)
    keep_order()  # Loads hoisted above this would push the sums out of the registers.
    return multiply_add(z, z, sums)


@helper
def next_tile(
    panel: Array, references: Array, first: int, stop: int, bounds: Array, tile: Array
) -> int:
    """Find the next tile in which some anchor is closer to a reference than its bound.

    Returns the tile's first reference j, or `stop` if there is none before it. `tile[t, lane]`
    is then the squared distance to reference j + t; rows past `stop` repeat the last one.
    """
    lanes, width, last = lanes_of(panel), panel.shape[0], stop - 1
    bound = load(bounds, 0)
    for j0 in range(first, stop, TILE):
        j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)
        s0 = s1 = s2 = s3 = fill(panel, 0)
        column, close = 0, True
        while close and column < width:
            for k in range(column, min(column + _STRIDE, width)):
                anchors, c = load(panel, k * lanes), uintp(k)
                s0 = _add_square(anchors, references[uintp(j0), c], s0)
                s1 = _add_square(anchors, references[uintp(j1), c], s1)
                s2 = _add_square(anchors, references[uintp(j2), c], s2)
                s3 = _add_square(anchors, references[uintp(j3), c], s3)
            close = lanes_below(minimum(minimum(s0, s1), minimum(s2, s3)), bound) != 0
            column += _STRIDE
        if close:
            store(tile, 0, s0)
            store(tile, lanes, s1)
            store(tile, 2 * lanes, s2)
            store(tile, 3 * lanes, s3)
            return j0
    return stop


@helper
def keep_smallest(smallest: Array, n_kept: int, candidate: Any) -> Any:
    """Insert into `smallest[:n_kept]`, which rises in each lane, and return what drops out."""
    for place in range(0, n_kept * lanes_of(smallest), lanes_of(smallest)):
        kept = load(smallest, place)
        store(smallest, place, minimum(kept, candidate))
        candidate = maximum(kept, candidate)
    return candidate


@helper
def gather_close(
    points: Array,
    start: int,
    count: int,
    middle: int,
    k: int,
    cutoff: float,
    panel: Array,
    bounds: Array,
    tile: Array,
    smallest: Array,
    close: Array,
    values: Array,
) -> int:
    """List the other rows within `cutoff` of some anchor's k-th nearest, and return how many.

    The anchors are the `count` rows from `start` on, packed in `panel`. The rows go to `close`
    in order from `middle`, wrapping round, and their squared distances to `values`; both need a
    spare place. `smallest` is room for k - 1 vectors. A spare lane's bound is left at -∞.
    """
    lanes, n_close = lanes_of(panel), 0
    # The factor keeps the bound above a distance so large that adding `cutoff` is lost.
    above_one, margin = fill(panel, 1 + 1e-6), fill(panel, cutoff)
    for lane in range(lanes):
        bounds[0, lane] = inf if lane < count else -inf
    for rank in range(k - 1):
        store(smallest, rank * lanes, load(bounds, 0))
    for side in range(2):
        j, end = (-TILE, middle) if side else (middle - TILE, len(points))
        while j < end:
            j = next_tile(panel, points, j + TILE, end, bounds, tile)
            for t in range(min(TILE, end - j)):
                if start <= j + t < start + count:
                    tile[t, j + t - start] = inf
                squares, bound = load(tile, t * lanes), load(bounds, 0)
                store(values, n_close * lanes, squares)
                close[n_close] = j + t
                n_close += lanes_below(squares, bound) != 0
                reach = keep_smallest(smallest, k - 1, multiply_add(squares, above_one, margin))
                store(bounds, 0, minimum(bound, reach))
    return n_close


@helper
def add_pulls(padded: Array, start: int, row: int, live: int, slopes: Array, pulls: Array) -> None:
    """Add half the gradient of Σ slopes[0, lane] · d²(start + lane, row) to `pulls`.

    The sum is over the lanes whose bit is set in `live`. `padded` has rows of whole vectors.
    """
    width = padded.shape[1]
    b = row * width
    for k in range(0, width, lanes_of(padded)):
        reference, pull, rest = load(padded, b + k), fill(padded, 0), live
        while rest:
            lane = first_lane(rest)
            rest &= rest - 1
            a = (start + lane) * width + k
            step = fill(slopes, slopes[0, uintp(lane)]) * (load(padded, a) - reference)
            store(pulls, a, load(pulls, a) + step)
            pull = pull + step
        store(pulls, b + k, load(pulls, b + k) - pull)


def tile_scratch(width: int, dtype: Any) -> tuple[Array, Array, Array]:
    """The `panel`, `bounds` and `tile` arrays that one thread needs for `width` columns."""
    scratch = aligned_zeros(width + 1 + TILE, 1, dtype)
    return scratch[:width], scratch[width : width + 1], scratch[width + 1 :]
