"""Linear algebra on the rows of arrays that `aligned_zeros` has padded.

A row is named by its array and its number, since a view would cost a reference count. The arrays
in one call have the same width.
"""

import numpy as np

from similearn._utils.typing import Array

from .compiler import helper
from .simd import aligned_zeros, fill, lane_count, lanes_of, load, multiply_add, store, total


def padded(table: Array) -> Array:
    """A float64 copy with padded rows."""
    copy = aligned_zeros(len(table), table.shape[1], np.float64)
    copy[:, : table.shape[1]] = table
    return copy


def padded_square(matrix: Array) -> Array:
    """A float64 copy with zeros added on both axes, as `combine` needs."""
    width = len(matrix) + -len(matrix) % lane_count(np.float64)
    copy = aligned_zeros(width, width, np.float64)
    copy[: len(matrix), : len(matrix)] = matrix
    return copy


@helper
def dot(a: Array, i: int, b: Array, j: int) -> float:
    width, sums = a.shape[1], fill(a, 0)
    for k in range(0, width, lanes_of(a)):
        sums = multiply_add(load(a, i * width + k), load(b, j * width + k), sums)
    return total(sums)


@helper
def clear(out: Array, o: int) -> None:
    width = out.shape[1]
    for k in range(o * width, (o + 1) * width, lanes_of(out)):
        store(out, k, fill(out, 0))


@helper
def set_scaled(out: Array, o: int, factor: float, a: Array, i: int) -> None:
    """out[o] = factor · a[i]."""
    width, factors = out.shape[1], fill(out, factor)
    for k in range(0, width, lanes_of(out)):
        store(out, o * width + k, factors * load(a, i * width + k))


@helper
def add_scaled(out: Array, o: int, factor: float, a: Array, i: int) -> None:
    """out[o] += factor · a[i]."""
    width, factors = out.shape[1], fill(out, factor)
    for k in range(0, width, lanes_of(out)):
        place = o * width + k
        store(out, place, multiply_add(factors, load(a, i * width + k), load(out, place)))


@helper
def subtract(out: Array, o: int, a: Array, i: int, j: int) -> None:
    """out[o] = a[i] - a[j]."""
    width = out.shape[1]
    for k in range(0, width, lanes_of(out)):
        store(out, o * width + k, load(a, i * width + k) - load(a, j * width + k))


@helper
def combine(out: Array, o: int, a: Array, i: int, matrix: Array) -> None:
    """out[o] = a[i] @ matrix, four rows of it at a time."""
    width = out.shape[1]
    clear(out, o)
    for r in range(0, len(matrix), 4):
        w0, w1 = fill(out, a[i, r]), fill(out, a[i, r + 1])
        w2, w3 = fill(out, a[i, r + 2]), fill(out, a[i, r + 3])
        for k in range(0, width, lanes_of(out)):
            place = r * width + k
            sums = multiply_add(w1, load(matrix, place + width), w0 * load(matrix, place))
            sums = multiply_add(w2, load(matrix, place + 2 * width), sums)
            sums = multiply_add(w3, load(matrix, place + 3 * width), sums)
            store(out, o * width + k, load(out, o * width + k) + sums)


@helper
def add_outer(matrix: Array, factor: float, a: Array, i: int, b: Array, j: int) -> None:
    """matrix += factor · a[i] b[j]ᵀ."""
    for r in range(len(matrix)):
        add_scaled(matrix, r, factor * a[i, r], b, j)
