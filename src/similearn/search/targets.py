"""Target neighbours: each row's closest rows of its own class."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from similearn._kernels.nearest import push_euclidean
from similearn._kernels.tiles import tile_scratch
from similearn._utils.memory import BLOCK_ENTRIES, slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.metrics import Euclidean

# Candidates beyond k among which ties are settled.
_SPARE = 4
# Anchors in a task, and the rows that they are compared with while those are in the cache.
_TASK, _CACHED = 4096, 2048


@dataclass(frozen=True)
class Neighborhoods:
    """Pairs (anchors[p], others[p]); anchor i's are `offsets[i]:offsets[i + 1]`."""

    anchors: Array
    others: Array
    offsets: Array

    @classmethod
    def from_counts(cls, others: Array, counts: Array) -> "Neighborhoods":
        anchors = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        return cls(anchors, others.astype(np.int32, copy=False), np.r_[0, np.cumsum(counts)])


def find_targets(points: Array, class_starts: Array, k: int, workers: Workers) -> Neighborhoods:
    """Up to k targets for each of the centred, class-sorted `points`; none is its own.

    Of candidates at the same distance, to rounding, the one nearer the centre wins, so that the
    choice seldom depends on the order of the rows or on the units of the data.
    """
    n_rows = len(points)
    keys = np.full((n_rows, k + 1 + _SPARE), np.inf)
    rows = np.full(keys.shape, -1, np.intp)

    def search(task: tuple[int, int, slice]) -> None:
        start, stop, part = task
        block = slice(start + part.start, start + part.stop)
        Euclidean()._push_best(points[block], points[start:stop], start, keys[block], rows[block])

    tasks = [
        (a, b, part) for a, b in pairwise(class_starts.tolist()) for part in slices(b - a, 512)
    ]
    workers.run(search, tasks, np.sum(np.diff(class_starts) ** 2) * points.shape[1] / 2)

    keys[rows == np.arange(n_rows)[:, None]] = np.inf
    order = np.argsort(keys, axis=1)
    keys, rows = np.take_along_axis(keys, order, 1), np.take_along_axis(rows, order, 1)
    tie_groups = np.cumsum(keys > np.roll(keys, 1, axis=1) * (1 + 1e-6), axis=1)
    order = np.lexsort((np.einsum("ij,ij->i", points, points)[rows], tie_groups))[:, :k]
    present = np.isfinite(keys[:, :k])
    return Neighborhoods.from_counts(np.take_along_axis(rows, order, 1)[present], present.sum(1))


def find_targets_of(
    anchors: Array, embed: Callable[[Any], Array], class_starts: Array, k: int, workers: Workers
) -> Array:
    """The k targets of some of the class-sorted rows, or -1, without holding all the points.

    `anchors` are rising row numbers, and `embed` gives the points of a slice or a list of rows.
    """
    points = embed(anchors)
    keys, rows = np.full((len(anchors), k + 1), np.inf), np.full((len(anchors), k + 1), -1, np.intp)
    firsts, sizes = np.searchsorted(anchors, class_starts), np.diff(class_starts)

    def search(task: tuple[slice, slice]) -> None:
        ours, theirs = task
        # About one of their own rows, the differences within a class survive in float32.
        queries, references = (
            (side - points[ours.start]).astype(np.float32) for side in (points[ours], embed(theirs))
        )
        scratch = tile_scratch(points.shape[1], np.float32)
        for part in slices(len(references), _CACHED):
            first = theirs.start + part.start
            push_euclidean(queries, references[part], first, keys[ours], rows[ours], *scratch)

    # A round takes one stretch of each class, so that no two tasks share a heap and none is long.
    stretch = max(_CACHED, BLOCK_ENTRIES // points.shape[1])
    for begin in range(0, sizes.max(), stretch):
        tasks = [
            (
                slice(firsts[c] + part.start, firsts[c] + part.stop),
                slice(class_starts[c] + begin, class_starts[c] + min(begin + stretch, sizes[c])),
            )
            for c in np.flatnonzero((sizes > begin) & (np.diff(firsts) > 0))
            for part in slices(firsts[c + 1] - firsts[c], _TASK)
        ]
        workers.run(search, tasks, np.diff(firsts) @ np.minimum(sizes, stretch) * points.shape[1])

    keys[rows == anchors[:, None]] = np.inf
    order = np.lexsort((rows, keys))[:, :k]
    found = np.isfinite(np.take_along_axis(keys, order, 1))
    return np.where(found, np.take_along_axis(rows, order, 1), -1)
