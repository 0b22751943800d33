"""LMNN's loops: finding impostors, and the hinge over (target, impostor) combinations."""

from similearn._utils.typing import Array

from .compiler import kernel
from .simd import first_lane, lanes_below, lanes_of, load
from .tiles import TILE, next_tile, pack_anchors


@kernel
def scan_impostors(
    points: Array,
    codes: Array,
    class_starts: Array,
    first: int,
    stop: int,
    reaches: Array,
    offsets: Array,
    found: Array,
    counts: Array,
    panel: Array,
    bounds: Array,
    tile: Array,
) -> None:
    """For the anchors `first:stop`, list the rows of other classes that are within reach.

    Rows are sorted by class, and `reaches` are squared distances. Anchor i's rows go to
    `found[offsets[i]:offsets[i + 1]]` and their number to `counts[i]`. If there are more than
    fit, a uniform sample is kept.
    """
    lanes = lanes_of(panel)
    for start in range(first, stop, lanes):
        count = min(lanes, stop - start)
        pack_anchors(points, start, count, panel)
        for lane in range(lanes):
            bounds[0, lane] = reaches[start + lane] if lane < count else -1
        skip_from = skip_to = 0
        if codes[start] == codes[start + count - 1]:
            skip_from, skip_to = class_starts[codes[start]], class_starts[codes[start] + 1]
        for side in range(2):
            j, end = (skip_to - TILE, len(points)) if side else (-TILE, skip_from)
            while j < end:
                j = next_tile(panel, points, j + TILE, end, bounds, tile)
                for t in range(min(TILE, end - j)):
                    inside = lanes_below(load(tile, t * lanes), load(bounds, 0))
                    while inside:
                        i = start + first_lane(inside)
                        inside &= inside - 1
                        if codes[i] == codes[j + t]:
                            continue
                        slot, room = counts[i], offsets[i + 1] - offsets[i]
                        counts[i] += 1
                        if slot >= room:  # Reservoir sampling, with a hash for the random draw.
                            draw = (i * 0x9E3779B1 + (j + t) * 0x85EBCA6B) & 0x7FFFFFFF
                            draw = ((draw ^ (draw >> 15)) * 0x2C1B3C6D) & 0x7FFFFFFF
                            draw = ((draw ^ (draw >> 13)) * 0x297A2D39) & 0x7FFFFFFF
                            slot = (draw * counts[i]) >> 31
                        if slot < room:
                            found[offsets[i] + slot] = j + t


@kernel
def hinge_triplets(
    values: Array,
    target_offsets: Array,
    impostor_offsets: Array,
    multiplicities: Array,
    width: float,
    first: int,
    stop: int,
    slopes: Array,
    losses: Array,
) -> None:
    """Sum the hinge of 1 + value(target) - value(impostor) over each anchor's combinations.

    Anchor i's targets and impostors are the ranges of `values` that the offsets give, and each
    impostor counts `multiplicities[i]` times. The hinge's corner is rounded over ±`width`.
    `losses[i]` gets the rounded and the exact sum, and `slopes` the rounded sum's derivatives.
    """
    for i in range(first, stop):
        reach = -1.0
        for target in range(target_offsets[i], target_offsets[i + 1]):
            reach = max(reach, 1 + values[target] + width)
            slopes[target] = 0
        rounded = exact = 0.0
        for impostor in range(impostor_offsets[i], impostor_offsets[i + 1]):
            push = 0.0
            if values[impostor] < reach:
                for target in range(target_offsets[i], target_offsets[i + 1]):
                    excess = 1.0 + values[target] - values[impostor]
                    slope = min(max(0.5 + excess * (0.5 / width), 0.0), 1.0)
                    rounded += slope * (excess + width * (1 - slope))
                    exact += max(excess, 0.0)
                    slopes[target] += multiplicities[i] * slope
                    push += slope
            slopes[impostor] = -multiplicities[i] * push
        losses[i, 0], losses[i, 1] = multiplicities[i] * rounded, multiplicities[i] * exact
