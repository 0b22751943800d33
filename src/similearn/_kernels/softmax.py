"""NCA's loop: a softmax over all rows, for one vector of anchors at a time."""

import numpy as np

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .simd import (
    exp_negative,
    fill,
    first_lane,
    lanes_below,
    lanes_of,
    load,
    minimum,
    multiply_add,
    store,
)
from .tiles import TILE, next_tile, pack_anchors


@helper
def _gather_close(
    points: Array,
    start: int,
    count: int,
    cutoff: float,
    panel: Array,
    bounds: Array,
    tile: Array,
    close: Array,
    values: Array,
) -> int:
    """List the rows within `cutoff` of some anchor's nearest, with their squared distances."""
    lanes, n_close = lanes_of(panel), 0
    # The factor keeps the bound above a distance so large that adding `cutoff` is lost.
    above_one, margin = fill(panel, 1 + 1e-6), fill(panel, cutoff)
    for lane in range(lanes):
        bounds[0, lane] = np.inf if lane < count else -np.inf
    # Rows next to the anchors share their class, so starting there tightens the bounds soonest.
    middle = max(0, start - 8 * lanes)
    for side in range(2):
        j, end = (-TILE, middle) if side else (middle - TILE, len(points))
        while j < end:
            j = next_tile(panel, points, j + TILE, end, bounds, tile)
            for t in range(min(TILE, end - j)):
                if start <= j + t < start + count:
                    tile[t, j + t - start] = np.inf
                squares, bound = load(tile, t * lanes), load(bounds, 0)
                store(values, n_close * lanes, squares)
                close[n_close] = j + t
                n_close += lanes_below(squares, bound) != 0
                store(bounds, 0, minimum(bound, multiply_add(squares, above_one, margin)))
    return n_close


@helper
def _fill_agreement(
    anchor: int,
    lane: int,
    label_offsets: Array,
    labels: Array,
    close: Array,
    n_close: int,
    marks: Array,
    agreement: Array,
) -> None:
    """The Jaccard index of the anchor's labels with those of each close row."""
    first, stop = label_offsets[anchor], label_offsets[anchor + 1]
    for place in range(first, stop):
        marks[labels[place]] = 1
    for slot in range(n_close):
        row, shared = close[slot], 0
        for place in range(label_offsets[row], label_offsets[row + 1]):
            shared += marks[labels[place]]
        either = stop - first + label_offsets[row + 1] - label_offsets[row] - shared
        agreement[slot, lane] = shared / either
    for place in range(first, stop):
        marks[labels[place]] = 0


@kernel
def expected_agreement(
    points: Array,
    padded: Array,
    first: int,
    stop: int,
    label_offsets: Array,
    labels: Array,
    cutoff: float,
    scores: Array,
    pulls: Array,
    close: Array,
    values: Array,
    agreement: Array,
    marks: Array,
    panel: Array,
    bounds: Array,
    tile: Array,
) -> None:
    """For anchors `first:stop`, scores[i] = Σⱼ pᵢⱼ aᵢⱼ; adds half its gradient to `pulls`.

    pᵢⱼ is the softmax of minus the squared distance, over j ≠ i, and aᵢⱼ the Jaccard index of
    the rows' labels, given in CSR form; every row has one at least. A row more than `cutoff`
    beyond an anchor's nearest counts as having probability zero. `padded` is `points` with
    rows of whole vectors.
    """
    lanes, width = lanes_of(panel), padded.shape[1]
    single_label = len(labels) == len(points)
    for start in range(first, stop, lanes):
        count = min(lanes, stop - start)
        pack_anchors(points, start, count, panel)
        n_close = _gather_close(points, start, count, cutoff, panel, bounds, tile, close, values)

        if single_label:
            for lane in range(count):
                tile[0, lane] = labels[start + lane]
            for slot in range(n_close):
                gap, one = load(tile, 0) - fill(tile, labels[close[slot]]), fill(tile, 1)
                store(agreement, slot * lanes, one - minimum(gap * gap, one))
        else:
            for lane in range(count):
                _fill_agreement(
                    start + lane, lane, label_offsets, labels, close, n_close, marks, agreement
                )

        limit, zero = fill(tile, cutoff), fill(tile, 0)
        # A spare lane's bound is -∞, which gives all its rows weight zero and keeps it idle below.
        nearest, total, agreeing = load(bounds, 0), zero, zero
        for slot in range(n_close):
            nearest = minimum(nearest, load(values, slot * lanes))
        for slot in range(n_close):
            weight = exp_negative(load(values, slot * lanes) - nearest, limit)
            store(values, slot * lanes, weight)
            total = total + weight
            agreeing = multiply_add(weight, load(agreement, slot * lanes), agreeing)
        store(tile, 0, total)
        store(tile, lanes, agreeing)
        for lane in range(count):
            tile[0, lane] = 1 / tile[0, lane]
            tile[1, lane] *= tile[0, lane]
            scores[start + lane] = tile[1, lane]

        # The derivative of scores[i] in the squared distance to j is pᵢⱼ (scores[i] - aᵢⱼ).
        inverse_total, score = load(tile, 0), load(tile, lanes)
        for slot in range(n_close):
            weight = load(values, slot * lanes)
            store(tile, 0, weight * inverse_total * (score - load(agreement, slot * lanes)))
            live, b = lanes_below(zero, weight), close[slot] * width
            for k in range(0, width, lanes):
                reference, pull, rest = load(padded, b + k), zero, live
                while rest:
                    lane = first_lane(rest)
                    rest &= rest - 1
                    a = (start + lane) * width + k
                    step = fill(tile, tile[0, np.uintp(lane)]) * (load(padded, a) - reference)
                    store(pulls, a, load(pulls, a) + step)
                    pull = pull + step
                store(pulls, b + k, load(pulls, b + k) - pull)
