"""Keeping the k smallest values of each row."""

import numpy as np

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .simd import first_lane, lanes_below, lanes_of, load
from .tiles import TILE, next_tile, pack_anchors


@helper
def _replace_worst(values: Array, rows: Array, query: int, value: float, row: int) -> None:
    """`values[query]` is a max-heap; among equal values the higher row counts as worse."""
    slot, size = 0, values.shape[1]
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size:
            left, right = values[query, child], values[query, child + 1]
            if right > left or (right == left and rows[query, child + 1] > rows[query, child]):
                child += 1
        if values[query, child] < value or (
            values[query, child] == value and rows[query, child] < row
        ):
            break
        values[query, slot], rows[query, slot] = values[query, child], rows[query, child]
        slot = child
    values[query, slot], rows[query, slot] = value, row


@kernel
def push_block(block: Array, first_row: int, values: Array, rows: Array) -> None:
    """Merge a block of values, whose columns are the rows from `first_row` on, into the heaps."""
    for query in range(block.shape[0]):
        for column in range(block.shape[1]):
            if block[query, column] < values[query, 0]:
                _replace_worst(values, rows, query, block[query, column], first_row + column)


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
                    _replace_worst(values, rows, first + lane, tile[t, lane], first_row + j + t)
                    bounds[0, lane] = values[first + lane, 0]
