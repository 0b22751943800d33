"""The loops of NCA and MLKR: a softmax over all rows, for one vector of anchors at a time."""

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


@helper
def _expect(
    n_close: int, cutoff: float, bounds: Array, values: Array, outcomes: Array, tile: Array
) -> None:
    """Turn the squared distances in `values` into weights.

    Row 0 of `tile` gets the inverse of each anchor's total, and row 1 its expected outcome.
    """
    lanes, limit, zero = lanes_of(tile), fill(tile, cutoff), fill(tile, 0)
    # A spare lane's bound is -∞, which gives all its rows weight zero and keeps it idle.
    nearest, total, weighted = load(bounds, 0), zero, zero
    for slot in range(n_close):
        nearest = minimum(nearest, load(values, slot * lanes))
    for slot in range(n_close):
        weight = exp_negative(load(values, slot * lanes) - nearest, limit)
        store(values, slot * lanes, weight)
        total = total + weight
        weighted = multiply_add(weight, load(outcomes, slot * lanes), weighted)
    store(tile, 0, total)
    store(tile, lanes, weighted)
    for lane in range(lanes):
        tile[0, lane] = 1 / tile[0, lane] if tile[0, lane] > 0 else 0
        tile[1, lane] *= tile[0, lane]


@helper
def _pull(
    padded: Array,
    start: int,
    close: Array,
    n_close: int,
    weights: Array,
    outcomes: Array,
    tile: Array,
    pulls: Array,
) -> None:
    """Add half the gradient of the expectations, from the `tile` that `_expect` leaves.

    The derivative of one in the squared distance to j is pᵢⱼ (itself - the outcome of j).
    """
    lanes = lanes_of(tile)
    factor, expected, zero = load(tile, 0), load(tile, lanes), fill(tile, 0)
    for slot in range(n_close):
        weight = load(weights, slot * lanes)
        store(tile, 0, weight * factor * (expected - load(outcomes, slot * lanes)))
        add_pulls(padded, start, close[slot], lanes_below(zero, weight), tile, pulls)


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

        _expect(n_close, cutoff, bounds, values, agreement, tile)
        for lane in range(count):
            scores[start + lane] = tile[1, lane]
        _pull(padded, start, close, n_close, values, agreement, tile, pulls)


@kernel
def regression_scores(
    points: Array,
    padded: Array,
    first: int,
    stop: int,
    targets: Array,
    cutoff: float,
    scores: Array,
    pulls: Array,
    close: Array,
    values: Array,
    outcomes: Array,
    panel: Array,
    bounds: Array,
    tile: Array,
) -> None:
    """As `expected_agreement`, for scores[i] = -(Σⱼ pᵢⱼ targets[j] - targets[i])²."""
    lanes = lanes_of(panel)
    for start in range(first, stop, lanes):
        count = min(lanes, stop - start)
        pack_anchors(points, start, count, panel)
        middle = max(0, start - 8 * lanes)
        n_close = gather_close(
            points, start, count, middle, 1, cutoff, panel, bounds, tile, bounds[:0], close, values
        )
        for slot in range(n_close):
            store(outcomes, slot * lanes, fill(tile, targets[close[slot]]))
        _expect(n_close, cutoff, bounds, values, outcomes, tile)
        for lane in range(count):
            error = tile[1, lane] - targets[start + lane]
            scores[start + lane] = -error * error
            tile[0, lane] *= -2 * error
        _pull(padded, start, close, n_close, values, outcomes, tile, pulls)
