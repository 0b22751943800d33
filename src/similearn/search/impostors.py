"""Impostors: rows of other classes that come within an anchor's reach."""

import numpy as np

from similearn._kernels.impostors import scan_impostors
from similearn._kernels.tiles import tile_scratch
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .targets import Neighborhoods


def find_impostors(
    points: Array, class_starts: Array, reaches: Array, room: Array, workers: Workers
) -> tuple[Neighborhoods, Array]:
    """Scan all pairs of the class-sorted `points` for squared distances below `reaches[anchor]`.

    Anchor i keeps at most `room[i]` impostors, a uniform sample if it has more. Also returns how
    many each anchor has in all.
    """
    n_rows, width = points.shape
    codes = np.repeat(np.arange(len(class_starts) - 1), np.diff(class_starts))
    offsets = np.r_[0, np.cumsum(room)]
    found, counts = np.full(offsets[-1], -1, np.int32), np.zeros(n_rows, np.intp)
    points, reaches = np.ascontiguousarray(points), reaches.astype(np.float64)

    def scan(rows: slice) -> None:
        scratch = tile_scratch(width, points.dtype)
        scan_impostors(
            points, codes, class_starts, rows.start, rows.stop, reaches, offsets, found, counts,
            *scratch,
        )  # fmt: skip

    workers.run(scan, slices(n_rows, 256), n_rows * n_rows * width / 4)
    return Neighborhoods.from_counts(found[found >= 0], np.minimum(counts, room)), counts


def share_room(wanted: Array, budget: int) -> Array:
    """Each anchor's wish, cut to the highest common cap that keeps the sum within the budget."""
    if wanted.sum() <= budget:
        return wanted
    ascending = np.sort(wanted)
    granted_before = np.cumsum(ascending) - ascending
    caps = (budget - granted_before) // np.arange(len(wanted), 0, -1)
    return np.minimum(wanted, max(1, caps[np.argmax(caps < ascending)]))
