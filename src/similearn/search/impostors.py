"""Impostors: rows of other classes that come within an anchor's reach."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from similearn._kernels.impostors import scan_impostors
from similearn._kernels.tiles import tile_scratch
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .targets import Neighborhoods

#: All the class-sorted points under one metric, and the rising rows that are measured by it.
View = tuple[Array, Array]
_CACHED_BYTES = 2**22
#: Multiply-adds between two returns to Python, where Ctrl-C is noticed.
_TASK_WORK = 10**10


def find_impostors(
    views: Iterable[View], class_starts: Array, reaches: Array, room: Array, workers: Workers,
    device: Any = None,
) -> tuple[Neighborhoods, Array]:  # fmt: skip
    """Scan all pairs for squared distances below `reaches[anchor]`.

    Anchor i keeps at most `room[i]` impostors, a uniform sample if it has more. Also returns how
    many each anchor has in all. A `device` takes one view.
    """
    codes = np.repeat(np.arange(len(class_starts) - 1), np.diff(class_starts))
    anchors, counts = np.flatnonzero(reaches > 0), np.zeros(len(codes), np.intp)
    limits = reaches[anchors].astype(np.float64), room[anchors]
    if device is None:
        found, counts[anchors] = _scan(views, class_starts, codes, anchors, *limits, workers)
    else:
        from similearn._device import impostors

        [(points, rows)] = views
        found, counts[anchors] = impostors.scan(points, codes, anchors, rows, *limits, device)
    return Neighborhoods.from_counts(found, np.minimum(counts, room)), counts


def _scan(
    views: Iterable[View], class_starts: Array, codes: Array, anchors: Array, reaches: Array,
    room: Array, workers: Workers,
) -> tuple[Array, Array]:  # fmt: skip
    offsets, own_codes = np.r_[0, np.cumsum(room)], codes[anchors]
    found, counts = np.full(offsets[-1], -1, np.int32), np.zeros(len(anchors), np.intp)

    def scan(points: Array, parts: list[tuple[Array, Array, Array, Array]], block: slice) -> None:
        scratch = tile_scratch(points.shape[1], points.dtype)
        for part in parts:
            scan_impostors(
                points, own_codes, *part, block.start, block.stop, reaches, offsets, found, counts,
                *scratch,
            )  # fmt: skip

    for points, rows in views:
        # Many classes make a part's list of starts longer than its rows.
        step = max(_CACHED_BYTES // points[0].nbytes, len(class_starts), 256)
        parts = [
            (points[own], own, codes[own], np.searchsorted(own, class_starts))
            for own in (rows[part] for part in slices(len(rows), step))
        ]
        size = 16 * max(1, min(_TASK_WORK // (len(rows) * points.shape[1]), 4096) // 16)
        tasks = slices(len(anchors), min(size, 256 * max(1, len(points) // len(rows))))
        work = len(anchors) * len(rows) * points.shape[1] / 4
        workers.run(partial(scan, points[anchors], parts), tasks, work)
    return found[found >= 0], counts


def share_room(wanted: Array, budget: int) -> Array:
    """Each anchor's wish, cut to the highest common cap that keeps the sum within the budget."""
    if wanted.sum() <= budget:
        return wanted
    ascending = np.sort(wanted)
    granted_before = np.cumsum(ascending) - ascending
    caps = (budget - granted_before) // np.arange(len(wanted), 0, -1)
    return np.minimum(wanted, max(1, caps[np.argmax(caps < ascending)]))
