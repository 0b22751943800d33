"""The χ² distance and its gradient. Rows are padded as by `aligned_zeros`."""

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .simd import fill, lanes_of, load, maximum, multiply_add, store, total

# In place of a sum of zero, whose difference is zero too.
_TINY = 1e-37


@helper
def _distance(ours: Array, i: int, theirs: Array, j: int) -> float:
    width = ours.shape[1]
    sums, tiny = fill(ours, 0), fill(ours, _TINY)
    for k in range(0, width, lanes_of(ours)):
        p, q = load(ours, i * width + k), load(theirs, j * width + k)
        sums = multiply_add((p - q) / maximum(p + q, tiny), p - q, sums)
    return total(sums) / 2


@kernel
def chi_squared_block(queries: Array, references: Array, out: Array) -> None:
    """out[i, j] is the distance from query i to reference j."""
    for first in range(0, len(queries), 8):  # These queries stay in the cache.
        for j in range(len(references)):
            for i in range(first, min(first + 8, len(queries))):
                out[i, j] = _distance(queries, i, references, j)


@kernel
def chi_squared_pairs(points: Array, left: Array, right: Array, out: Array) -> None:
    """out[p] is the distance between the rows left[p] and right[p]."""
    for pair in range(len(out)):
        out[pair] = _distance(points, left[pair], points, right[pair])


@kernel
def add_chi_squared_gradient(
    points: Array, left: Array, right: Array, weights: Array, out: Array
) -> None:
    """Add the gradient in the points of Σ weight · distance."""
    width, half, tiny = points.shape[1], fill(points, 0.5), fill(points, _TINY)
    for pair in range(len(weights)):
        if weights[pair] != 0:
            weight, i, j = fill(points, weights[pair]), left[pair] * width, right[pair] * width
            for k in range(0, width, lanes_of(points)):
                p, q = load(points, i + k), load(points, j + k)
                t = (p - q) / maximum(p + q, tiny)
                bend = half * t * t
                store(out, i + k, load(out, i + k) + weight * (t - bend))
                store(out, j + k, load(out, j + k) - weight * (t + bend))
