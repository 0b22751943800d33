"""Keeping the k smallest values of each row."""

import numpy as np

from similearn._utils.typing import Array

from .compiler import kernel
from .heaps import replace_worst
from .simd import first_lane, lanes_below, lanes_of, load
from .tiles import TILE, next_tile, pack_anchors


@kernel
def push_block(block: Array, first_row: int, values: Array, rows: Array) -> None:
    """Merge a block of values, whose columns are the rows from `first_row` on, into the heaps."""
    for query in range(block.shape[0]):
        for column in range(block.shape[1]):
            if block[query, column] < values[query, 0]:
                replace_worst(values, rows, query, block[query, column], first_row + column)


@kernel
def push_euclidean(
    queries: Array,
    references: Array,
    first_row: int,
    values: Array,
    rows: Array,
    panel: Array,
    bounds: Array,
    tile: Array,
) -> None:
    """Merge the squared distances to `references`, numbered from `first_row`, into the heaps."""
    lanes, stop = lanes_of(panel), len(references)
    for first in range(0, len(queries), lanes):
        count = min(lanes, len(queries) - first)
        pack_anchors(queries, first, count, panel)
        for lane in range(lanes):
            bounds[0, lane] = values[first + lane, 0] if lane < count else -np.inf
        j = -TILE
        while j < stop:
            j = next_tile(panel, references, j + TILE, stop, bounds, tile)
            for t in range(min(TILE, stop - j)):
                closer = lanes_below(load(tile, t * lanes), load(bounds, 0))
                while closer:
                    lane = first_lane(closer)
                    closer &= closer - 1
                    replace_worst(values, rows, first + lane, tile[t, lane], first_row + j + t)
                    bounds[0, lane] = values[first + lane, 0]
