"""LMNN's loops: finding impostors, and the hinge over (target, impostor) combinations."""

from similearn._utils.typing import Array

from .compiler import kernel
from .simd import (
    blend,
    fill,
    first_lane,
    lanes_below,
    lanes_of,
    load,
    maximum,
    minimum,
    multiply_add,
    store,
    total,
)
from .tiles import TILE, next_tile, pack_anchors


@kernel
def scan_impostors(
    points: Array,
    codes: Array,
    candidates: Array,
    candidate_rows: Array,
    candidate_codes: Array,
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
    """For the anchors `first:stop`, list the candidates of other classes that are within reach.

    `candidates` are numbered by `candidate_rows`, and sorted by class as `class_starts` says.
    `reaches` are squared distances. Anchor i's rows go to `found[offsets[i]:offsets[i + 1]]`, and
    their number is added to `counts[i]`. If there are more than fit, a uniform sample is kept.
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
            j, end = (skip_to - TILE, len(candidates)) if side else (-TILE, skip_from)
            while j < end:
                j = next_tile(panel, candidates, j + TILE, end, bounds, tile)
                for t in range(min(TILE, end - j)):
                    row = candidate_rows[j + t]
                    inside = lanes_below(load(tile, t * lanes), load(bounds, 0))
                    while inside:
                        i = start + first_lane(inside)
                        inside &= inside - 1
                        if codes[i] == candidate_codes[j + t]:
                            continue
                        slot, room = counts[i], offsets[i + 1] - offsets[i]
                        counts[i] += 1
                        if slot >= room:  # Reservoir sampling, with a hash for the random draw.
                            draw = (i * 0x9E3779B1 + row * 0x85EBCA6B) & 0x7FFFFFFF
                            draw = ((draw ^ (draw >> 15)) * 0x2C1B3C6D) & 0x7FFFFFFF
                            draw = ((draw ^ (draw >> 13)) * 0x297A2D39) & 0x7FFFFFFF
                            slot = (draw * counts[i]) >> 31
                        if slot < room:
                            found[offsets[i] + slot] = row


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
    spare: Array,
) -> None:
    """Sum the hinge of 1 + value(target) - value(impostor) over each anchor's combinations.

    Anchor i's targets and impostors are the ranges of `values` that the offsets give, and each
    impostor counts `multiplicities[i]` times. The hinge's corner is rounded over ±`width`.
    `losses[i]` gets the rounded and the exact sum, and `slopes` the rounded sum's derivatives.
    `spare` is scratch space of one vector.
    """
    lanes, limit = lanes_of(values), impostor_offsets[stop]
    zero, one, half = fill(values, 0), fill(values, 1), fill(values, 0.5)
    corner, steepness = fill(values, width), fill(values, 0.5 / width)
    for i in range(first, stop):
        for target in range(target_offsets[i], target_offsets[i + 1]):
            slopes[target] = 0
        rounded = exact = zero
        for start in range(impostor_offsets[i], impostor_offsets[i + 1], lanes):
            # Whole vectors spill into the next anchor's range, which is written afterwards. Only
            # at the end of this call's range could that overrun the arrays or another thread's.
            count, at_end = min(lanes, impostor_offsets[i + 1] - start), start + lanes > limit
            if at_end:
                for lane in range(count):
                    spare[0, lane] = values[start + lane]
            impostors = load(spare, 0) if at_end else load(values, start)
            impostors, pushes = blend(count, impostors, fill(values, 1e30)), zero
            for target in range(target_offsets[i], target_offsets[i + 1]):
                excess = one + (fill(values, values[target]) - impostors)
                slope = minimum(maximum(multiply_add(excess, steepness, half), zero), one)
                rounded = multiply_add(slope, multiply_add(corner, one - slope, excess), rounded)
                exact, pushes = exact + maximum(excess, zero), pushes + slope
                slopes[target] += multiplicities[i] * total(slope)
            pushes = pushes * fill(values, -multiplicities[i])
            if at_end:
                store(spare, 0, pushes)
                for lane in range(count):
                    slopes[start + lane] = spare[0, lane]
            else:
                store(slopes, start, pushes)
        losses[i, 0] = multiplicities[i] * total(rounded)
        losses[i, 1] = multiplicities[i] * total(exact)
