"""A forest's votes on pairs. Several pairs descend a tree together, to hide the loads' latency.

A node is a row of four words, seen both as `links` and as `reals`: the child up to the threshold,
the child above it, the feature, and the threshold. A leaf has -1 for its children, and its vote for
the threshold. Features below d are |x - x'|, and the next d are (x + x') / 2.
"""

from numpy import float32, uintp

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .heaps import replace_worst

#: The roots, `links` and `reals`.
Forest = tuple[Array, Array, Array]


@helper
def _add_votes(
    forest: Forest,
    queries: Array,
    query: int,
    stride: int,
    references: Array,
    first: int,
    count: int,
    bound: float,
    sums: Array,
    scratch: Array,
) -> int:
    """Sum the votes on (`query` + `stride` · j, `first` + j) into `sums[j]`, for j below `count`.

    A pair is dropped once its sum reaches `bound`. The rest are listed in `scratch[0]`, and their
    number is returned.
    """
    roots, links, reals = forest
    width = queries.shape[1]
    for j in range(count):
        scratch[0, j], sums[j] = j, 0
    for root in roots:
        for place in range(count):
            scratch[1, place], scratch[2, place] = scratch[0, place], root
        n_moving = count
        while n_moving:
            kept = 0
            for place in range(n_moving):
                j, node = scratch[1, place], uintp(scratch[2, place])
                is_position = links[node, 2] >= width
                column = uintp(links[node, 2] - width * is_position)
                a = queries[uintp(query + stride * j), column]
                b = references[uintp(first + j), column]
                value = float32((a + b) * 0.5 if is_position else abs(a - b))
                child = links[node, uintp(value > reals[node, 3])]
                sums[uintp(j)] += reals[node, 3] * (child < 0)
                scratch[1, uintp(kept)], scratch[2, uintp(kept)] = j, child
                kept += child >= 0
            n_moving = kept
        kept = 0
        for place in range(count):
            j = scratch[0, place]
            scratch[0, uintp(kept)] = j
            kept += sums[uintp(j)] < bound
        if not (count := kept):
            break
    return count


@kernel
def sum_votes(
    forest: Forest, queries: Array, stride: int, references: Array, out: Array, scratch: Array
) -> None:
    """out[i, j] is for reference j, and query i if `stride` is 0 or query j if it is 1."""
    step = scratch.shape[1]
    for query in range(len(out)):
        for first in range(0, len(references), step):
            count, sums = min(step, len(references) - first), out[query, first:]
            start = query + stride * first
            _add_votes(
                forest, queries, start, stride, references, first, count, 1e300, sums, scratch
            )


@kernel
def push_votes(
    forest: Forest,
    queries: Array,
    references: Array,
    first_row: int,
    keys: Array,
    rows: Array,
    sums: Array,
    scratch: Array,
) -> None:
    """Merge the sums of votes on `references`, numbered from `first_row`, into the heaps."""
    for query in range(len(queries)):
        # Short runs come first, until the heap is full and its bound is worth having.
        first, step = 0, 16
        while first < len(references) and keys[query, 0] > 0:
            count, bound = min(step, len(references) - first), keys[query, 0]
            count = _add_votes(
                forest, queries, query, 0, references, first, count, bound, sums, scratch
            )
            for j in scratch[0, :count]:
                if sums[j] < keys[query, 0]:
                    replace_worst(keys, rows, query, sums[j], first_row + first + j)
            first, step = first + step, min(2 * step, len(sums))
