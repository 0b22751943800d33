"""LMNN's scan for impostors, by matrix products."""

from typing import Any

import numpy as np
import torch

from similearn._utils.typing import Array

from .tensors import blocks, precise_enough, to_device, to_host


def scan(
    points: Array, codes: Array, anchors: Array, rows: Array, reaches: Array, room: Array,
    device: Any,
) -> tuple[Array, Array]:  # fmt: skip
    """Each anchor's impostors among `rows` in turn, and how many it has in all.

    `reaches` and `room` have an entry for each anchor. One with more impostors than room keeps an
    evenly spaced sample.
    """
    dtype = precise_enough(points, device, 1e-2)  # A reach goes beyond the margin by more.
    ours, theirs = (to_device(points[side], device, dtype) for side in (anchors, rows))
    our_codes, their_codes = (to_device(codes[side], device) for side in (anchors, rows))
    norms, limits = theirs.square().sum(dim=1), to_device(reaches, device, dtype)
    limits -= ours.square().sum(dim=1)
    rooms, numbers = to_device(room, device, np.int64), to_device(anchors, device, np.int64)
    found, counts = [], []
    for block in blocks(len(anchors), len(rows), device):
        inside = torch.addmm(norms, ours[block], theirs.T, alpha=-2) < limits[block, None]
        inside &= our_codes[block, None] != their_codes
        owners, columns = inside.nonzero(as_tuple=True)
        count = inside.sum(dim=1)
        ranks = torch.arange(len(owners), device=device) - (count.cumsum(0) - count)[owners]
        # Each anchor starts its count elsewhere, or all would keep the same impostors.
        places = ranks * rooms[block][owners] + numbers[block][owners] * 0x9E3779B1
        found.append(to_host(columns[places % count[owners] < rooms[block][owners]]))
        counts.append(to_host(count))
    return rows[np.concatenate(found)], np.concatenate(counts)
