"""NCA's loop: a softmax over all rows, for one vector of anchors at a time."""

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .simd import exp_negative, fill, lanes_below, lanes_of, load, minimum, multiply_add, store
from .tiles import add_pulls, gather_close, pack_anchors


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
    lanes = lanes_of(panel)
    single_label = len(labels) == len(points)
    for start in range(first, stop, lanes):
        count = min(lanes, stop - start)
        pack_anchors(points, start, count, panel)
        # Rows next to the anchors share their class, so starting there tightens the bounds soonest.
        middle = max(0, start - 8 * lanes)
        n_close = gather_close(
            points, start, count, middle, 1, cutoff, panel, bounds, tile, bounds[:0], close, values
        )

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
            add_pulls(padded, start, close[slot], lanes_below(zero, weight), tile, pulls)
