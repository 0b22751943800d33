"""MCML's loop: a softmax in which no row is negligible, for one vector of anchors at a time."""

import numpy as np
from numpy import uintp

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .simd import exp_negative, fill, lanes_of, load, minimum, multiply_add, store, total
from .tiles import TILE, next_tile, pack_anchors


@helper
def _weighted_sums(points: Array, column: int, shares: Array, tile: Array) -> None:
    """tile[t, lane] = Σⱼ shares[j, lane] points[j, column + t], for the `TILE` columns."""
    lanes = lanes_of(tile)
    s0 = s1 = s2 = s3 = fill(tile, 0)
    for j in range(len(points)):
        share, row = load(shares, j * lanes), uintp(j)
        s0 = multiply_add(share, fill(tile, points[row, uintp(column)]), s0)
        s1 = multiply_add(share, fill(tile, points[row, uintp(column + 1)]), s1)
        s2 = multiply_add(share, fill(tile, points[row, uintp(column + 2)]), s2)
        s3 = multiply_add(share, fill(tile, points[row, uintp(column + 3)]), s3)
    store(tile, 0, s0)
    store(tile, lanes, s1)
    store(tile, 2 * lanes, s2)
    store(tile, 3 * lanes, s3)


@kernel
def log_partitions(
    embedding: Array,
    points: Array,
    first: int,
    stop: int,
    cutoff: float,
    log_sums: Array,
    expected: Array,
    visits: Array,
    shares: Array,
    panel: Array,
    bounds: Array,
    tile: Array,
) -> None:
    """For anchors i in `first:stop`, with pᵢⱼ the softmax over j ≠ i of minus the embedded d².

    log_sums[i] is the log of its normaliser, expected[i] = Σⱼ pᵢⱼ points[j], and visits[j] gains
    Σᵢ pᵢⱼ. `points` and `expected` have a multiple of `TILE` columns; `shares` has a vector for
    each point.
    """
    lanes, n_rows, limit = lanes_of(panel), len(embedding), fill(panel, cutoff)
    for start in range(first, stop, lanes):
        count = min(lanes, stop - start)
        pack_anchors(embedding, start, count, panel)
        nearest = fill(panel, np.inf)
        store(bounds, 0, nearest)
        for j in range(0, n_rows, TILE):
            next_tile(panel, embedding, j, min(j + TILE, n_rows), bounds, tile)
            for t in range(min(TILE, n_rows - j)):
                if start <= j + t < start + count:
                    tile[t, j + t - start] = np.inf
                nearest = minimum(nearest, load(tile, t * lanes))
                store(shares, (j + t) * lanes, load(tile, t * lanes))

        sums = fill(panel, 0)
        for j in range(n_rows):
            share = exp_negative(load(shares, j * lanes) - nearest, limit)
            store(shares, j * lanes, share)
            sums = sums + share
        store(tile, 0, sums)
        store(tile, lanes, nearest)
        for lane in range(lanes):
            bounds[0, lane] = 1 / tile[0, lane] if lane < count else 0
        for lane in range(count):
            log_sums[start + lane] = np.log(tile[0, lane]) - tile[1, lane]

        inverse = load(bounds, 0)
        for j in range(n_rows):
            visits[j] += total(load(shares, j * lanes) * inverse)
        for column in range(0, points.shape[1], TILE):
            _weighted_sums(points, column, shares, tile)
            for t in range(TILE):
                for lane in range(count):
                    expected[start + lane, column + t] = tile[t, lane] * bounds[0, lane]
