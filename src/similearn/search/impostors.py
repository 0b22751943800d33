"""Impostors: rows of other classes that come within an anchor's reach."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from similearn._kernels.impostors import scan_impostors
from similearn._kernels.tiles import tile_scratch
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .targets import Neighborhoods

#: All the class-sorted points under one metric, and the rising rows that are measured by it.
View = tuple[Array, Array]


def find_impostors(
    views: Iterable[View], class_starts: Array, reaches: Array, room: Array, workers: Workers
) -> tuple[Neighborhoods, Array]:
    """Scan all pairs for squared distances below `reaches[anchor]`.

    Anchor i keeps at most `room[i]` impostors, a uniform sample if it has more. Also returns how
    many each anchor has in all.
    """
    codes = np.repeat(np.arange(len(class_starts) - 1), np.diff(class_starts))
    offsets = np.r_[0, np.cumsum(room)]
    found, counts = np.full(offsets[-1], -1, np.int32), np.zeros(len(codes), np.intp)
    reaches = reaches.astype(np.float64)

    def scan(points: Array, candidates: Array, rows: Array, anchors: slice) -> None:
        scan_impostors(
            points, codes, candidates, rows, np.searchsorted(rows, class_starts), anchors.start,
            anchors.stop, reaches, offsets, found, counts,
            *tile_scratch(points.shape[1], points.dtype),
        )  # fmt: skip

    for points, rows in views:
        points = np.ascontiguousarray(points)
        tasks = slices(len(points), 256 * max(1, len(points) // len(rows)))
        workers.run(partial(scan, points, points[rows], rows), tasks, points.size * len(rows) / 4)
    return Neighborhoods.from_counts(found[found >= 0], np.minimum(counts, room)), counts


def share_room(wanted: Array, budget: int) -> Array:
    """Each anchor's wish, cut to the highest common cap that keeps the sum within the budget."""
    if wanted.sum() <= budget:
        return wanted
    ascending = np.sort(wanted)
    granted_before = np.cumsum(ascending) - ascending
    caps = (budget - granted_before) // np.arange(len(wanted), 0, -1)
    return np.minimum(wanted, max(1, caps[np.argmax(caps < ascending)]))
