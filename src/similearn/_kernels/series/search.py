"""An exact search under dynamic time warping, which skips what a lower bound rules out.

Every step of a reference is matched with some step of the query within the band. So it costs at
least its distance from the box around those (Keogh's bound), and its ends meet the query's ends.
"""

import math

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.heaps import replace_worst
from similearn._kernels.simd import fill, load, maximum, minimum, store
from similearn._utils.typing import Array

from .lanes import BARRED, LANES, LENGTH, RESULT, Series, Shape, length_range, pack, reach, warp

#: References in groups of eight: their panels end to end, where each starts, their lengths, and
#: their rows, of which a spare lane has -1.
Groups = tuple[Array, Array, Array, Array]
#: The boxes' corners; the range of lengths that they are for, and its grain; a queue.
Boxes = tuple[Array, Array, Array]
# Sums in another order round differently.
_SLACK = 1 + 1e-9


@helper
def _slide(
    x: Array, channel: int, sign: float, before: int, after: int, m: int, queue: Array, out: Array
) -> None:
    """`out[j]` gets the largest of `sign * x` from step j - before to j + after, times `sign`."""
    head, tail, seen = 0, 0, 0
    for j in range(m):
        while seen <= min(j + after, len(x) - 1):
            while tail > head and sign * x[queue[tail - 1], channel] <= sign * x[seen, channel]:
                tail -= 1
            queue[tail], tail, seen = seen, tail + 1, seen + 1
        while tail - head > 1 and queue[head] < j - before:
            head += 1
        out[j, channel] = x[queue[head], channel]


@kernel
def _floors(
    x: Array, panel: Array, lanes: Array, shape: Shape, widest: int, lightest: float, boxes: Boxes,
    tails: Array,
) -> None:  # fmt: skip
    """Each lane's lower bound as its result, and that of the columns after each in `tails`."""
    (corners, made_for, queue), (n, n_channels) = boxes, x.shape
    shortest, longest = length_range(lanes)
    grain = made_for[2]
    least, most = shortest // grain * grain, -(-longest // grain) * grain
    if made_for[0] != least or made_for[1] != most:
        made_for[0], made_for[1] = least, most
        back, ahead = reach(n, most, shape[1])
        back, ahead = widest + back + max(min(n, most) - least, 0), widest + ahead
        for channel in range(n_channels):
            for side in range(2):
                _slide(x, channel, 2.0 * side - 1, ahead, back, most, queue, corners[side])
                corners[side, 0, channel] = x[0, channel]
                if grain == 1:  # Every reference ends here.
                    corners[side, most - 1, channel] = x[n - 1, channel]
    zero, one = fill(tails, 0.0), fill(tails, 1.0)
    total = zero
    for j in range(longest - 1, -1, -1):
        floor = zero
        for channel in range(n_channels):
            value = load(panel, (j * n_channels + channel) * LANES)
            low, high = fill(tails, corners[0, j, channel]), fill(tails, corners[1, j, channel])
            gap = value - minimum(maximum(value, low), high)
            floor = floor + gap * gap
        inside = minimum(maximum(load(lanes, LENGTH * LANES) - fill(tails, j), zero), one)
        store(tails, j * LANES, total + (one - inside) * fill(tails, BARRED))
        total = total + inside * floor * fill(tails, lightest)
    store(lanes, RESULT * LANES, total)


@helper
def _limit(keys: Array, query: int) -> float:
    return keys[query, 0] ** 2 * _SLACK + 1e-300


@kernel
def search(
    x: Array, references: Series, groups: Groups, shape: Shape, keys: Array, rows: Array,
    query: int, scratch: tuple[Array, Array, Array, Array], boxes: Boxes, floors: Array,
    seeds: tuple[Array, Array], chosen: Array,
) -> int:  # fmt: skip
    """Merge the groups into one query's heap. Returns how many references were warped.

    Those of the lowest bounds, the `seeds`, go first, and set a limit for the others.
    """
    (panels, starts, lengths, members), (panel, lanes, tails, row) = groups, scratch
    widest, lightest = 0, shape[2][0] if len(shape[2]) else 1.0
    for width in shape[0]:
        widest = max(widest, width)
    for weight in shape[2]:
        lightest = min(lightest, weight)
    boxes[1][0], seeds[0][0, :], seeds[1][0, :] = -1, math.inf, -1
    for group in range(len(lengths)):
        store(lanes, LENGTH * LANES, load(lengths, group * LANES))
        _floors(x, panels[starts[group] :], lanes, shape, widest, lightest, boxes, tails)
        for lane in range(LANES):
            place = group * LANES + lane
            floors[place] = lanes[RESULT, lane] if members[place] >= 0 else math.inf
            if floors[place] < seeds[0][0, 0]:
                replace_worst(seeds[0], seeds[1], 0, floors[place], place)

    n_seeds, count, n_warped = seeds[1].shape[1], 0, 0
    for turn in range(n_seeds + len(members)):
        # A heap has its worst first.
        place = seeds[1][0, n_seeds - 1 - turn] if turn < n_seeds else turn - n_seeds
        if place >= 0 and floors[place] < _limit(keys, query):
            chosen[count], floors[place], count = members[place], math.inf, count + 1
        if count == LANES or (count and turn in (n_seeds - 1, n_seeds + len(members) - 1)):
            pack(references, chosen, count, panel, lanes)
            _floors(x, panel, lanes, shape, widest, lightest, boxes, tails)
            warp(x, panel, lanes, shape, tails, _limit(keys, query), row)
            for lane in range(count):
                value, worst = math.sqrt(lanes[RESULT, lane]), keys[query, 0]
                if value < worst or (value == worst and chosen[lane] < rows[query, 0]):
                    replace_worst(keys, rows, query, value, chosen[lane])
            n_warped, count = n_warped + count, 0
    return n_warped
