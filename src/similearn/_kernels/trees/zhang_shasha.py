"""Zhang and Shasha's distance, and its mapping.

A forest here is a run of rows in postorder. `matched[v * m + w]` is the cost of matching the nodes
v and w, with all that is below them.
"""

import numpy as np

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.strings.slots import GAP, Lookup, slot_of
from similearn._utils.typing import Array

from .layout import CODE, FIRST, NUMBER, Trees, is_key_root

#: Each node's cost against the gap, a row for each tree; `matched`; a table of forests; a stack.
Scratch = tuple[Array, Array, Array, Array]


@helper
def _fill(
    x: Array, a: int, p: int, y: Array, b: int, q: int, lookup: Lookup, costs: Array,
    scratch: Scratch,
) -> None:  # fmt: skip
    """The distances between the prefixes of x's p rows from a, and those of y's q rows from b."""
    gaps, matched, table, _ = scratch
    width, insertions, theirs = q + 1, gaps[1, b:], y[b:]
    table[0] = 0.0
    for j in range(q):
        table[j + 1] = table[j] + insertions[j]
    for i in range(p):  # Slices spare the inner loop its tests for negative indices.
        v, above, row = a + i, table[i * width :], table[(i + 1) * width :]
        deletion, before, own = gaps[0, v], (x[v, FIRST] - a) * width - b, matched[v * len(y) + b :]
        row[0] = last = above[0] + deletion
        for j in range(q):
            skipped = np.uintp(before + theirs[j, FIRST])
            if skipped == 0:  # Both prefixes are whole trees.
                own[j] = above[j] + costs[slot_of(lookup, x[v, CODE], theirs[j, CODE])]
            best = min(table[skipped] + own[j], above[j + 1] + deletion)
            row[j + 1] = last = min(best, last + insertions[j])


@helper
def _trace(
    x: Array, y: Array, lookup: Lookup, costs: Array, scratch: Scratch, partners: Array
) -> None:
    """From the last table. Ties go to a match, then to a deletion."""
    gaps, matched, table, stack = scratch
    a, p, b, q, n_waiting = 0, len(x) - 1, 0, len(y) - 1, 0
    while True:
        i, j, width = p, q, q + 1
        while i and j:
            v, w, here = a + i - 1, b + j - 1, table[i * width + j]
            rest_x, rest_y = x[v, FIRST] - a, y[w, FIRST] - b
            if here == table[rest_x * width + rest_y] + matched[v * len(y) + w]:
                partners[x[v, NUMBER]] = y[w, NUMBER]
                if rest_x or rest_y:
                    stack[n_waiting, 0], stack[n_waiting, 1] = v, w
                    i, j, n_waiting = rest_x, rest_y, n_waiting + 1
                else:  # Their children are prefixes in this same table.
                    i, j = i - 1, j - 1
            elif here == table[(i - 1) * width + j] + gaps[0, v]:
                i -= 1
            else:
                j -= 1
        if not n_waiting:
            return
        n_waiting -= 1
        v, w = stack[n_waiting, 0], stack[n_waiting, 1]
        a, b = x[v, FIRST], y[w, FIRST]
        p, q = v - a, w - b
        _fill(x, a, p, y, b, q, lookup, costs, scratch)


@kernel
def distances(
    queries: Trees, references: Trees, left: Array, right: Array, lookup: Lookup, costs: Array,
    scratch: Scratch, out: Array, partners: Array,
) -> None:  # fmt: skip
    """Unless `partners` is empty, it gets each query node's match, pair after pair."""
    gaps, done = scratch[0], 0
    for pair in range(len(left)):
        x = queries[0][queries[1][left[pair]] : queries[1][left[pair] + 1]]
        y = references[0][references[1][right[pair]] : references[1][right[pair] + 1]]
        n, m = len(x) - 1, len(y) - 1
        for v in range(n):
            gaps[0, v] = costs[slot_of(lookup, x[v, CODE], GAP)]
        for w in range(m):
            gaps[1, w] = costs[slot_of(lookup, GAP, y[w, CODE])]
        for v in range(n + 1):
            if is_key_root(x, v):
                a = x[v, FIRST]
                for w in range(m + 1):
                    if is_key_root(y, w):
                        b = y[w, FIRST]
                        p, q = min(v + 1, n) - a, min(w + 1, m) - b
                        _fill(x, a, p, y, b, q, lookup, costs, scratch)
        out[pair] = scratch[2][n * (m + 1) + m]
        if len(partners):
            _trace(x, y, lookup, costs, scratch, partners[done : done + n])
            done += n
