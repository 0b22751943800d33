"""The cheapest warping path, from whose cost a loss against a true path can be taken."""

import math

from similearn._kernels.compiler import kernel
from similearn._utils.typing import Array

from .lanes import Shape, reach, width_at

NO_LOSS, HAMMING, AREA = range(3)
_BOTH, _QUERY, _REFERENCE = range(3)


@kernel
def best_path(
    x: Array, columns: Array, shape: Shape, loss: int, truth: Array, rows: Array, moves: Array,
    path: Array,
) -> int:  # fmt: skip
    """Fills `path` from its end, and returns where it starts; or -1 if the costs overflow.

    `columns` is the reference, transposed. `truth` has the true path's first and last row in each
    column. The Hamming loss counts a cell on that path as -1, and any other as 1. The area is
    charged on each step to a new column, which settles a last row and a first one.
    """
    (widths, share, weights), n, m = shape, len(x), columns.shape[1]
    (back, ahead), costs = reach(n, m, share), rows[2]
    rows[:2] = math.inf
    for i in range(n):
        width, above, here = width_at(widths, i, n), rows[(i + 1) % 2], rows[i % 2]
        start, stop = max(0, i - width - back), min(m, i + width + ahead + 1)
        own = costs[start:stop]
        own[:], here[:] = 0.0, math.inf
        for channel in range(len(columns)):
            value, theirs = x[i, channel], columns[channel, start:stop]
            for k in range(len(own)):
                own[k] += (value - theirs[k]) ** 2
        left = math.inf
        for j in range(start, stop):
            cost, both = costs[j], above[j - 1] if j else (math.inf if i else 0.0)
            if len(weights):
                cost *= weights[min(abs(i - j), len(weights) - 1)]
            if loss == HAMMING:
                cost += 1.0 if truth[0, j] <= i <= truth[1, j] else -1.0
            elif loss == AREA and j:
                entering = abs(i - truth[0, j])
                both -= (entering + abs(i - 1 - truth[1, j - 1])) / 2
                left -= (entering + abs(i - truth[1, j - 1])) / 2
            upper = min(both, above[j])
            moves[i, j] = _REFERENCE if left < upper else (_QUERY if upper < both else _BOTH)
            here[j] = left = min(upper, left) + cost
    if not rows[(n - 1) % 2, m - 1] < math.inf:
        return -1
    i, j, place = n - 1, m - 1, len(path)
    while i >= 0:
        place -= 1
        move, path[place, 0], path[place, 1] = moves[i, j], i, j
        i, j = i - (move != _REFERENCE), j - (move != _QUERY)
    return place
