"""Dynamic time warping of one query against eight references, one in each SIMD lane.

A cell waits for the one to its left, so a single row cannot be vectorised; eight rows can.
"""

import math

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.simd import fill, lanes_below, load, maximum, minimum, store
from similearn._utils.typing import Array

LANES = 8
#: What a step outside a lane's band costs. A sum that reaches it has overflowed.
BARRED = 1e300

#: The steps of all the series, and where each series starts.
Series = tuple[Array, Array]
#: The band's width along the query; a share of the longer length to add; the weights of |i - j|.
Shape = tuple[Array, float, Array]
#: The rows of `lanes`: each reference's length, how much further its band reaches back and ahead,
#: and the result.
LENGTH, BACK, AHEAD, RESULT = range(4)


@helper
def width_at(widths: Array, i: int, n: int) -> int:
    """The widths are stretched over the query's n steps."""
    return widths[(2 * i * (len(widths) - 1) + n - 1) // (2 * n - 2) if n > 1 else 0]


@helper
def reach(n: int, m: int, share: float) -> tuple[int, int]:
    """Back and ahead, beyond the width. It lets the band join the corners of any two lengths."""
    extra = int(share * max(n, m) + 1e-9)
    return extra + max(n - m, 0), extra + max(m - n, 0)


@kernel
def pack(references: Series, chosen: Array, count: int, panel: Array, lanes: Array) -> None:
    """Interleave the first `count` chosen references. Spare lanes repeat the last one."""
    steps, starts = references
    longest, n_channels = 0, steps.shape[1]
    for lane in range(count):
        longest = max(longest, starts[chosen[lane] + 1] - starts[chosen[lane]])
    for lane in range(LANES):
        row = chosen[min(lane, count - 1)]
        start, m = starts[row], starts[row + 1] - starts[row]
        lanes[LENGTH, lane] = m
        for j in range(longest):
            for channel in range(n_channels):
                value = steps[start + min(j, m - 1), channel]
                panel[(j * n_channels + channel) * LANES + lane] = value


@helper
def length_range(lanes: Array) -> tuple[int, int]:
    shortest = longest = lanes[LENGTH, 0]
    for lane in range(1, LANES):
        shortest, longest = min(shortest, lanes[LENGTH, lane]), max(longest, lanes[LENGTH, lane])
    return int(shortest), int(longest)


@helper
def _is_alive(row: Array, tails: Array, j: int, limit: float) -> bool:
    return lanes_below(load(row, j * LANES) + load(tails, j * LANES), fill(row, limit)) != 0


@kernel
def warp(
    x: Array, panel: Array, lanes: Array, shape: Shape, tails: Array, limit: float, row: Array
) -> None:
    """The least sums of squares. One that is not below `limit` may come out larger.

    `tails` has, for each column, a floor for the columns after it. Each row of the table keeps only
    the columns between the first and last in which some lane can still end below the limit.
    """
    (widths, share, weights), (n, n_channels) = shape, x.shape
    shortest, longest = length_range(lanes)
    most_back, most_ahead, least_back, least_ahead = 0, 0, n + longest, n + longest
    for lane in range(LANES):
        back, ahead = reach(n, int(lanes[LENGTH, lane]), share)
        lanes[BACK, lane], lanes[AHEAD, lane], lanes[RESULT, lane] = back, ahead, math.inf
        most_back, most_ahead = max(most_back, back), max(most_ahead, ahead)
        least_back, least_ahead = min(least_back, back), min(least_ahead, ahead)
    zero, never = fill(row, 0.0), fill(row, math.inf)
    row[: longest * LANES] = math.inf
    first, last = 0, -1
    for i in range(n):
        width = width_at(widths, i, n)
        start, stop = max(first, i - width - most_back), min(longest, i + width + most_ahead + 1)
        diagonal = load(row, (start - 1) * LANES) if start else (never if i else zero)
        left, j, point = never, start, x[i]
        while j < stop:
            gap = fill(row, point[0]) - load(panel, j * n_channels * LANES)
            cost = gap * gap
            for channel in range(1, n_channels):
                gap = fill(row, point[channel]) - load(panel, (j * n_channels + channel) * LANES)
                cost = cost + gap * gap
            if len(weights):
                cost = cost * fill(row, weights[min(abs(i - j), len(weights) - 1)])
            if shortest != longest and not -least_back - width <= j - i <= least_ahead + width:
                behind = fill(row, i - j - width) - load(lanes, BACK * LANES)
                beyond = fill(row, j - i - width) - load(lanes, AHEAD * LANES)
                cost = cost + maximum(maximum(behind, beyond), zero) * fill(row, BARRED)
            above = load(row, j * LANES)
            left, diagonal = minimum(minimum(above, diagonal), left) + cost, above
            store(row, j * LANES, left)
            j += 1
            if j > last + 1 and not _is_alive(row, tails, j - 1, limit):
                break
        row[first * LANES : start * LANES] = math.inf
        row[j * LANES : (last + 1) * LANES] = math.inf
        first, last = start, j - 1
        while first <= last and not _is_alive(row, tails, first, limit):
            store(row, first * LANES, never)
            first += 1
        while first <= last and not _is_alive(row, tails, last, limit):
            store(row, last * LANES, never)
            last -= 1
        if first > last:
            return
    for lane in range(LANES):
        value = row[(int(lanes[LENGTH, lane]) - 1) * LANES + lane]
        lanes[RESULT, lane] = value if value < BARRED else math.inf
