"""Target neighbours: each row's closest rows of its own class."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.metrics import Euclidean

# Candidates beyond k among which ties are settled.
_SPARE = 4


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
