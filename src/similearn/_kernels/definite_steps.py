"""Updates on pairs that keep M positive semi-definite with no projection: LEGO's and RDML's.

Each kernel writes every pair's loss, and returns the number of updates. Rows are padded.
"""

import math

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .rows import add_outer, add_scaled, clear, combine, dot, set_scaled, subtract
from .simd import fill, lanes_of, load, multiply_add, store

# A step to the very edge of the cone stops this share short, so that the factor stays invertible.
_EDGE = 1e-12
# zᵀM⁻¹z zᵀMz / ‖z‖⁴ is 1 for an eigenvector. Past this, z has left the range of M.
_OUT_OF_RANGE = 1e9


@kernel
def lego(
    pairs: Array,
    signs: Array,
    weights: Array,
    targets: Array,
    losses: Array,
    one_sided: bool,
    alpha: float,
    points: Array,
    work: Array,
    matrix: Array,
) -> int:
    n_updates = 0
    for t in range(len(pairs)):
        subtract(work, 0, points, pairs[t, 0], pairs[t, 1])
        combine(work, 1, work, 0, matrix)
        square, rate = dot(work, 0, work, 1), weights[t] / alpha
        excess = square - targets[t]
        losses[t] = 0.0 if one_sided and signs[t] * excess <= 0 else excess**2 / 2
        if losses[t] > 0 and square > 0 and rate > 0:
            # The new d² solves a quadratic. Of the root's two forms, this takes the stable one.
            b = rate * targets[t] * square - 1
            root = math.sqrt(b * b + 4 * rate * square * square)
            new = (b + root) / (2 * rate * square) if b > 0 else 2 * square / (root - b)
            add_outer(matrix, (new / square - 1) / square, work, 1, work, 1)
            n_updates += 1
    return n_updates


@helper
def _rotate(factor: Array, r: int, work: Array, o: int, cosine: float, sine: float) -> None:
    """Turn the rows factor[r] and work[o], which are zero before column r."""
    width, lanes = factor.shape[1], lanes_of(factor)
    cosines, sines = fill(work, cosine), fill(work, sine)
    for k in range(r - r % lanes, width, lanes):
        a, b = load(factor, r * width + k), load(work, o * width + k)
        store(factor, r * width + k, multiply_add(cosines, a, sines * b))
        store(work, o * width + k, cosines * b - sines * a)


@kernel
def rdml_shortened(
    pairs: Array,
    signs: Array,
    weights: Array,
    losses: Array,
    threshold: float,
    margin: float,
    alpha: float,
    points: Array,
    work: Array,
    factor: Array,
) -> int:
    """On the triangular R of M = RᵀR, which gives zᵀM⁻¹z by one substitution."""
    n_updates, rank = 0, len(factor)
    for t in range(len(pairs)):
        subtract(work, 0, points, pairs[t, 0], pairs[t, 1])
        square, length, step = 0.0, dot(work, 0, work, 0), weights[t] / alpha
        for r in range(rank):
            square += dot(factor, r, work, 0) ** 2
        losses[t] = max(margin + signs[t] * (square - threshold), 0.0)
        if not (losses[t] > 0 and length > 0 and step > 0):
            continue
        if signs[t] < 0:
            set_scaled(work, 0, math.sqrt(step), work, 0)
            for r in range(rank):
                diagonal = math.sqrt(factor[r, r] ** 2 + work[0, r] ** 2)
                _rotate(factor, r, work, 0, factor[r, r] / diagonal, work[0, r] / diagonal)
                work[0, r] = 0
        else:
            clear(work, 1)
            for r in range(rank):
                work[1, r] = work[0, r] / factor[r, r]
                add_scaled(work, 0, -work[1, r], factor, r)
            leverage = dot(work, 1, work, 1)
            if not leverage * square < _OUT_OF_RANGE * length**2:
                continue
            step = min(step, (1 - _EDGE) / leverage)
            clear(work, 0)
            rest, root = math.sqrt(1 - step * leverage), math.sqrt(step)
            for r in range(rank - 1, -1, -1):
                longer = math.sqrt(rest**2 + step * work[1, r] ** 2)
                _rotate(factor, r, work, 0, rest / longer, -root * work[1, r] / longer)
                rest = longer
        n_updates += 1
    return n_updates
