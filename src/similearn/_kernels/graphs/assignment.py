"""The assignment problem, by shortest augmenting paths.

SciPy's solver cannot be called from a kernel, and a call from Python takes longer than this does
on the hundreds of tiny problems in one pair of graphs.
"""

import math

import numpy as np

from similearn._kernels.compiler import kernel
from similearn._utils.typing import Array

#: Three rows of floats and four of integers, as long as the longer side.
Work = tuple[Array, Array]


@kernel
def assign(gains: Array, top: int, n: int, side: int, m: int, work: Work, partners: Array) -> float:
    """The least sum of entries of `gains[top : top + n, side : side + m]`, one at most to a line.

    `partners[row]` gets the column within that block, or -1.
    """
    floats, integers = work
    row_prices, prices, lengths = floats[0], floats[1], floats[2]
    chosen, owners, sources, waiting = integers[0], integers[1], integers[2], integers[3]
    flipped = n > m
    n_rows, n_columns = (m, n) if flipped else (n, m)
    for j in range(n_columns):
        row_prices[j], prices[j], chosen[j], owners[j] = 0.0, 0.0, -1, -1
    for start in range(n_rows):
        for j in range(n_columns):
            lengths[j], waiting[j] = math.inf, j
        i, j, reached, n_waiting = start, 0, 0.0, n_columns
        while i >= 0:
            least, place, base = math.inf, 0, reached - row_prices[i]
            line = gains[top:, side + i] if flipped else gains[top + i, side:]
            for k in range(n_waiting):  # Without branches, which would be hard to predict.
                column = np.uintp(waiting[k])
                # An entry above zero is as good as leaving its row and column out.
                length, known = base + min(line[column], 0.0) - prices[column], lengths[column]
                sources[column] = i if length < known else sources[column]
                lengths[column] = length = min(length, known)
                is_better = (length < least) | ((length == least) & (owners[column] < 0))
                least, place = min(length, least), k if is_better else place
            reached, j, n_waiting = least, waiting[place], n_waiting - 1
            waiting[place], waiting[n_waiting], i = waiting[n_waiting], j, owners[j]
        row_prices[start] += reached
        for k in range(n_waiting + 1, n_columns):
            passed = waiting[k]
            row_prices[owners[passed]] += reached - lengths[passed]
            prices[passed] -= reached - lengths[passed]
        while j >= 0:
            i = owners[j] = sources[j]
            chosen[i], j = j, chosen[i]
    total = 0.0
    for v in range(n):
        w = owners[v] if flipped else chosen[v]
        partners[v] = w if w >= 0 and gains[top + v, side + w] <= 0 else -1
        total += gains[top + v, side + w] if partners[v] >= 0 else 0.0
    return total
