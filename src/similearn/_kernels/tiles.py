"""Squared Euclidean distances, a register tile at a time.

A tile is one vector of anchors against four references. It sums squared differences, not inner
products: nothing cancels, equal rows tie exactly, and a partial sum that is already too large
ends the tile early. That pays most when the first columns carry the most variance.
"""

from typing import Any

from numpy import uintp  # Unsigned indices spare Numba its test for negative ones.

from similearn._utils.typing import Array

from .compiler import helper
from .simd import (
    aligned_zeros,
    fill,
    keep_order,
    lanes_below,
    lanes_of,
    load,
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


def tile_scratch(width: int, dtype: Any) -> tuple[Array, Array, Array]:
    """The `panel`, `bounds` and `tile` arrays that one thread needs for `width` columns."""
    scratch = aligned_zeros(width + 1 + TILE, 1, dtype)
    return scratch[:width], scratch[width : width + 1], scratch[width + 1 :]
