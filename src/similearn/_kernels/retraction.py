"""LORETA's update of M = ABᵀ, in a time that does not depend on the number of features.

A factor is held as A = F T. A step multiplies A by a k x k matrix, which goes into T, and adds to
the rows at which x is not zero, which goes into F.
"""

import numpy as np

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .rows import add_outer, add_scaled, clear, combine, dot, padded, padded_square, set_scaled
from .simd import aligned_zeros

Side = tuple[Array, Array, Array, Array, Array]
#: Why the kernel returned.
FINISHED, NEEDS_REFRESH, STEP_TOO_LONG = range(3)
# Rows of a side's scratch. With p its half of the step: Fᵀp, Aᵀp, and a = A⁺p.
_STALE, _IMAGE, _COORDINATES, _SPARE = range(4)


def held(factor: Array) -> list[Array]:
    """F, T, T⁻¹ and (AᵀA)⁻¹."""
    identity = np.eye(factor.shape[1])
    return [factor, identity, identity, np.linalg.inv(factor.T @ factor)]


def as_side(parts: list[Array]) -> Side:
    """Padded copies of what `held` gives, and scratch."""
    turn, unturn, inverse = map(padded_square, parts[1:])
    return padded(parts[0]), turn, unturn, inverse, aligned_zeros(4, len(turn), np.float64)


def as_parts(side: Side, rank: int) -> list[Array]:
    return [side[0][:, :rank], *(square[:rank, :rank] for square in side[1:4])]


@helper
def _add_row(
    side: Side, data: Array, indices: Array, offsets: Array, row: int, sign: float
) -> None:
    for a in range(offsets[row], offsets[row + 1]):
        add_scaled(side[4], _STALE, sign * data[a], side[0], indices[a])


@helper
def _move_rows(
    side: Side, data: Array, indices: Array, offsets: Array, row: int, factor: float
) -> None:
    for a in range(offsets[row], offsets[row + 1]):
        add_scaled(side[0], indices[a], factor * data[a], side[4], _SPARE)


@helper
def _squared_gap(data: Array, indices: Array, offsets: Array, near: int, far: int) -> float:
    """‖near - far‖², for rows with sorted indices."""
    square, b = 0.0, offsets[far]
    for a in range(offsets[near], offsets[near + 1]):
        while b < offsets[far + 1] and indices[b] < indices[a]:
            square, b = square + data[b] ** 2, b + 1
        shared = b < offsets[far + 1] and indices[b] == indices[a]
        square, b = square + (data[a] - (data[b] if shared else 0.0)) ** 2, b + shared
    for rest in range(b, offsets[far + 1]):
        square += data[rest] ** 2
    return square


@kernel
def _retract(side: Side, other: Array, s: float, length: float) -> float:
    """Take A += (c Aa + e p) bᵀ into the small matrices, where `length` is ‖p‖².

    It leaves in the spare row the vector u for F += e p uᵀ, and returns ‖T‖² + ‖T⁻¹‖².
    """
    _, turn, unturn, inverse, own = side
    c, e = 3 * s / 8 - 0.5, 1 - s / 2

    # AᵀA gains [h b] C [h b]ᵀ, with h = Aᵀp. Woodbury's identity updates its inverse.
    combine(own, _SPARE, other, _COORDINATES, inverse)
    ha, bw = dot(own, _IMAGE, own, _COORDINATES), dot(own, _SPARE, other, _COORDINATES)
    mixed, pure = c + e, c * (c + 2 * e) * ha + e * e * length
    determinant = (1 + mixed * s) ** 2 + bw * (pure - mixed**2 * ha)
    cross = mixed * (1 + mixed * s) / determinant
    set_scaled(own, _STALE, mixed**2 * bw / determinant, own, _COORDINATES)
    add_scaled(own, _STALE, -cross, own, _SPARE)
    add_outer(inverse, 1.0, own, _COORDINATES, own, _STALE)
    set_scaled(own, _STALE, (mixed**2 * ha - pure) / determinant, own, _SPARE)
    add_scaled(own, _STALE, -cross, own, _COORDINATES)
    add_outer(inverse, 1.0, own, _SPARE, own, _STALE)

    combine(own, _SPARE, other, _COORDINATES, unturn)
    set_scaled(own, _SPARE, 1 / (1 + c * s), own, _SPARE)
    size = 0.0
    for r in range(len(turn)):
        add_scaled(turn, r, c * dot(turn, r, own, _COORDINATES), other, _COORDINATES)
        add_scaled(unturn, r, -c * own[_COORDINATES, r], own, _SPARE)
        size += dot(turn, r, turn, r) + dot(unturn, r, unturn, r)
    return size


@kernel
def loreta(
    triplets: Array,
    weights: Array,
    losses: Array,
    margin: float,
    alpha: float,
    data: Array,
    indices: Array,
    offsets: Array,
    left: Side,
    right: Side,
    budget: int,
) -> tuple[int, int, int, float]:
    """How many triplets it took, the updates among them, why it stopped, and the last ‖pqᵀ‖.

    It makes `budget` updates at most, and stops before a step at which |s| > 1.
    """
    n_updates, ours, theirs = 0, left[4], right[4]
    for t in range(len(triplets)):
        anchor, near, far = triplets[t, 0], triplets[t, 1], triplets[t, 2]
        clear(ours, _STALE)
        clear(theirs, _STALE)
        _add_row(left, data, indices, offsets, anchor, 1.0)
        _add_row(right, data, indices, offsets, near, 1.0)
        _add_row(right, data, indices, offsets, far, -1.0)
        combine(ours, _IMAGE, ours, _STALE, left[1])
        combine(theirs, _IMAGE, theirs, _STALE, right[1])
        losses[t] = max(margin - dot(ours, _IMAGE, theirs, _IMAGE), 0.0)
        if not (losses[t] > 0 and weights[t] > 0):
            continue
        rate, length = weights[t] / alpha, 0.0
        for a in range(offsets[anchor], offsets[anchor + 1]):
            length += (rate * data[a]) ** 2
        gap = _squared_gap(data, indices, offsets, near, far)
        if length * gap == 0:
            continue
        set_scaled(ours, _IMAGE, rate, ours, _IMAGE)
        combine(ours, _COORDINATES, ours, _IMAGE, left[3])
        combine(theirs, _COORDINATES, theirs, _IMAGE, right[3])
        s = dot(ours, _COORDINATES, theirs, _COORDINATES)
        if abs(s) > 1:
            return t, n_updates, STEP_TOO_LONG, (length * gap) ** 0.5
        size = _retract(left, theirs, s, length) + _retract(right, ours, s, gap)
        _move_rows(left, data, indices, offsets, anchor, (1 - s / 2) * rate)
        _move_rows(right, data, indices, offsets, near, 1 - s / 2)
        _move_rows(right, data, indices, offsets, far, s / 2 - 1)
        n_updates += 1
        if n_updates == budget or size > 100 * len(left[1]):
            return t + 1, n_updates, NEEDS_REFRESH, 0.0
    return len(triplets), n_updates, FINISHED, 0.0
