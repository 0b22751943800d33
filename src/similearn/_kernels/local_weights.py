"""Pairs under weights that belong to the left row. Rows are padded as by `aligned_zeros`."""

from similearn._utils.typing import Array

from .compiler import kernel
from .simd import fill, lanes_of, load, multiply_add, store, total


@kernel
def weighted_squares(points: Array, weights: Array, left: Array, right: Array, out: Array) -> None:
    """out[p] = Σₖ weights[i, k] (points[i, k] - points[j, k])², for the pair p = (i, j)."""
    width = points.shape[1]
    for pair in range(len(out)):
        i, j = left[pair] * width, right[pair] * width
        sums = fill(points, 0)
        for k in range(0, width, lanes_of(points)):
            z = load(points, i + k) - load(points, j + k)
            sums = multiply_add(load(weights, i + k) * z, z, sums)
        out[pair] = total(sums)


@kernel
def add_squares(points: Array, left: Array, right: Array, slopes: Array, out: Array) -> None:
    """Add the gradient of Σ slopes[p] · `weighted_squares`[p] in the weights to `out`."""
    width = points.shape[1]
    for pair in range(len(slopes)):
        if slopes[pair]:
            i, j, slope = left[pair] * width, right[pair] * width, fill(points, slopes[pair])
            for k in range(0, width, lanes_of(points)):
                z = load(points, i + k) - load(points, j + k)
                store(out, i + k, multiply_add(slope * z, z, load(out, i + k)))
