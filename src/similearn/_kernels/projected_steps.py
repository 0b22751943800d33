"""Updates on pairs that end with a projection on the cone: POLA's, RDML's and GCosLA's.

Each step takes one matrix of rank one from a positive semi-definite M, so one eigenvalue at most
turns negative, and Lanczos' method finds it in a few products. Each kernel writes every pair's
loss, and returns the number of updates. Rows are padded.
"""

import math

import numpy as np

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .rows import add_outer, add_scaled, clear, combine, dot, set_scaled, subtract
from .simd import aligned_zeros

# Beside the size of M, an eigenvalue or a residual below this counts as zero.
_NEGLIGIBLE = 1e-11
# The rows of `work` that hold the tridiagonal matrix, its pivots and its eigenvector.
_DIAGONAL, _BESIDE, _PIVOTS, _VECTOR = 4, 5, 6, 7


def lanczos_scratch(width: int) -> tuple[Array, Array]:
    """`work` and `basis`, for a matrix of this padded width."""
    return aligned_zeros(8, width, np.float64), aligned_zeros(width + 1, width, np.float64)


@helper
def _lowest_root(work: Array, count: int, below: float, size: float) -> float:
    """The least eigenvalue of the tridiagonal matrix, by Laguerre's iteration from `below` it."""
    for _ in range(100):
        pivot, slope, bend, first, second = 1.0, 0.0, 0.0, 0.0, 0.0
        for j in range(count):
            # `slope` and `bend` are the pivot's two derivatives, each over the pivot.
            coupling = work[_BESIDE, j - 1] ** 2 / pivot if j else 0.0
            pivot = work[_DIAGONAL, j] - below - coupling
            if pivot <= 0:
                return below
            bend = coupling * (bend - 2 * slope * slope) / pivot
            slope = (coupling * slope - 1) / pivot
            first, second = first - slope, second + slope * slope - bend
        step = count / (first + math.sqrt(max((count - 1) * (count * second - first**2), 0.0)))
        below += step
        if step < 1e-15 * size:
            break
    return below


@helper
def _lowest_vector(work: Array, count: int, below: float) -> None:
    """Its eigenvector, by inverse iteration at a shift just `below` the eigenvalue."""
    clear(work, _VECTOR)
    work[_VECTOR, 0], work[_PIVOTS, 0] = 1, work[_DIAGONAL, 0] - below
    for j in range(1, count):
        coupling = work[_BESIDE, j - 1] ** 2 / work[_PIVOTS, j - 1]
        work[_PIVOTS, j] = work[_DIAGONAL, j] - below - coupling
    for _ in range(3):
        for j in range(1, count):
            work[_VECTOR, j] -= work[_BESIDE, j - 1] / work[_PIVOTS, j - 1] * work[_VECTOR, j - 1]
        after = 0.0
        for j in range(count - 1, -1, -1):
            after = (work[_VECTOR, j] - work[_BESIDE, j] * after) / work[_PIVOTS, j]
            work[_VECTOR, j] = after
        set_scaled(work, _VECTOR, 1 / math.sqrt(dot(work, _VECTOR, work, _VECTOR)), work, _VECTOR)


@kernel
def _project(matrix: Array, drop: float, work: Array, basis: Array) -> None:
    """Remove the negative eigenvalue of a matrix from which `drop` · uuᵀ was taken; u is work[0].

    An eigenvector of eigenvalue λ < 0 holds at least |λ| / (drop ‖u‖²) of u. While the Ritz values
    are positive, the share of u below zero is at most 1 / p(0)², with p the latest Lanczos
    polynomial. So the search can stop with a proof that there is nothing to remove.
    """
    length = dot(work, 0, work, 0)
    if not length > 0:
        return
    set_scaled(basis, 0, 1 / math.sqrt(length), work, 0)
    size = most = drop * length
    pivot, is_negative = 1.0, False
    for j in range(len(matrix)):
        combine(basis, j + 1, basis, j, matrix)
        work[_DIAGONAL, j] = dot(basis, j + 1, basis, j)
        add_scaled(basis, j + 1, -work[_DIAGONAL, j], basis, j)
        for i in range(j - 1, -1, -1):
            add_scaled(basis, j + 1, -dot(basis, j + 1, basis, i), basis, i)
        add_scaled(basis, j + 1, -dot(basis, j + 1, basis, j), basis, j)
        work[_BESIDE, j] = beside = math.sqrt(dot(basis, j + 1, basis, j + 1))
        size = max(size, abs(work[_DIAGONAL, j]) + beside)
        is_last = j + 1 == len(matrix) or not beside > _NEGLIGIBLE * size
        if not is_negative:
            pivot = work[_DIAGONAL, j] - (work[_BESIDE, j - 1] ** 2 / pivot if j else 0.0)
            is_negative = pivot <= 0
        if not is_negative:
            most *= (beside / pivot) ** 2
            if is_last or most < _NEGLIGIBLE * size:
                return
        elif is_last or j % 8 == 7:
            value = _lowest_root(work, j + 1, -drop * length - 1e-6 * size, size)
            _lowest_vector(work, j + 1, value - 1e-13 * size)
            if is_last or beside * abs(work[_VECTOR, j]) < _NEGLIGIBLE * size:
                clear(work, 0)
                for i in range(j + 1):
                    add_scaled(work, 0, work[_VECTOR, i], basis, i)
                add_outer(matrix, -value, work, 0, work, 0)
                return
        set_scaled(basis, j + 1, 1 / beside, basis, j + 1)


@kernel
def pola(
    pairs: Array,
    signs: Array,
    weights: Array,
    losses: Array,
    alpha: float,
    points: Array,
    work: Array,
    basis: Array,
    matrix: Array,
    threshold: Array,
) -> int:
    n_updates = 0
    for t in range(len(pairs)):
        subtract(work, 0, points, pairs[t, 0], pairs[t, 1])
        combine(work, 1, work, 0, matrix)
        losses[t] = max(signs[t] * (dot(work, 0, work, 1) - threshold[0]) + 1, 0.0)
        if losses[t] > 0 and weights[t] > 0:
            step = losses[t] / (1 + dot(work, 0, work, 0) ** 2 + alpha / weights[t])
            add_outer(matrix, -signs[t] * step, work, 0, work, 0)
            threshold[0] = max(threshold[0] + signs[t] * step, 1.0)
            if signs[t] > 0:
                _project(matrix, step, work, basis)
            n_updates += 1
    return n_updates


@kernel
def rdml_projected(
    pairs: Array,
    signs: Array,
    weights: Array,
    losses: Array,
    threshold: float,
    margin: float,
    alpha: float,
    points: Array,
    work: Array,
    basis: Array,
    matrix: Array,
) -> int:
    n_updates = 0
    for t in range(len(pairs)):
        subtract(work, 0, points, pairs[t, 0], pairs[t, 1])
        combine(work, 1, work, 0, matrix)
        losses[t] = max(margin + signs[t] * (dot(work, 0, work, 1) - threshold), 0.0)
        if losses[t] > 0 and weights[t] > 0 and dot(work, 0, work, 0) > 0:
            add_outer(matrix, -signs[t] * weights[t] / alpha, work, 0, work, 0)
            if signs[t] > 0:
                _project(matrix, weights[t] / alpha, work, basis)
            n_updates += 1
    return n_updates


@helper
def _load_unit_row(
    data: Array, indices: Array, offsets: Array, row: int, matrix: Array, work: Array, o: int
) -> None:
    """A CSR row, at length 1, into work[o], and its product with the matrix into work[o + 1]."""
    length = 0.0
    for a in range(offsets[row], offsets[row + 1]):
        length += data[a] ** 2
    clear(work, o)
    clear(work, o + 1)
    for a in range(offsets[row], offsets[row + 1]):
        work[o, indices[a]] = data[a] / math.sqrt(length) if length > 0 else 0.0
        add_scaled(work, o + 1, work[o, indices[a]], matrix, indices[a])


@kernel
def gcosla(
    pairs: Array,
    signs: Array,
    weights: Array,
    losses: Array,
    threshold: float,
    margin: float,
    alpha: float,
    data: Array,
    indices: Array,
    offsets: Array,
    work: Array,
    basis: Array,
    matrix: Array,
) -> int:
    n_updates = 0
    for t in range(len(pairs)):
        left, right, sign = pairs[t, 0], pairs[t, 1], signs[t]
        _load_unit_row(data, indices, offsets, left, matrix, work, 0)
        _load_unit_row(data, indices, offsets, right, matrix, work, 2)
        norms = math.sqrt(max(dot(work, 0, work, 1), 0.0) * max(dot(work, 2, work, 3), 0.0))
        cosine = dot(work, 1, work, 2) / norms if norms > 0 else 0.0
        losses[t] = max(margin - sign * (cosine - threshold), 0.0)
        if losses[t] > 0 and norms > 0 and weights[t] > 0:
            size = (1 + dot(work, 0, work, 2) ** 2) / (2 * norms**2)
            step = losses[t] / (size + alpha / weights[t]) / norms
            for a in range(offsets[left], offsets[left + 1]):
                add_scaled(matrix, indices[a], sign * step / 2 * work[0, indices[a]], work, 2)
            for a in range(offsets[right], offsets[right + 1]):
                add_scaled(matrix, indices[a], sign * step / 2 * work[2, indices[a]], work, 0)
            # y sym(xx'ᵀ) = ((x + yx')(x + yx')ᵀ - (x - yx')(x - yx')ᵀ) / 4.
            add_scaled(work, 0, -sign, work, 2)
            _project(matrix, step / 4, work, basis)
            n_updates += 1
    return n_updates
