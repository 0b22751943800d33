"""Values and gradients over a list of pairs. Rows are padded as by `aligned_zeros`."""

from similearn._utils.typing import Array

from .compiler import kernel
from .simd import fill, lanes_of, load, multiply_add, store, total


@kernel
def squared_distances(points: Array, left: Array, right: Array, out: Array) -> None:
    """out[p] = ‖points[left[p]] - points[right[p]]‖²."""
    width = points.shape[1]
    for pair in range(len(out)):
        i, j = left[pair] * width, right[pair] * width
        sums = fill(points, 0)
        for k in range(0, width, lanes_of(points)):
            z = load(points, i + k) - load(points, j + k)
            sums = multiply_add(z, z, sums)
        out[pair] = total(sums)


@kernel
def nonzero_positions(weights: Array, out: Array) -> int:
    """List the positions of the non-zero weights, without a branch to mispredict."""
    count = 0
    for position in range(len(weights)):
        out[count] = position
        count += weights[position] != 0
    return count


@kernel
def laplacian_product(
    points: Array,
    left: Array,
    right: Array,
    weights: Array,
    active: Array,
    first: int,
    stop: int,
    out: Array,
) -> None:
    """Rows `first:stop` of (the Laplacian of the weighted `active` pairs) @ points.

    Threads own rows, not pairs, so each row is summed in the same order however many there are.
    """
    width, lanes = points.shape[1], lanes_of(points)
    for k in range(first * width, stop * width, lanes):
        store(out, k, fill(out, 0))
    for pair in active:
        i, j = left[pair], right[pair]
        owns_i, owns_j = first <= i < stop, first <= j < stop
        if owns_i or owns_j:
            weight, a, b = fill(points, weights[pair]), i * width, j * width
            for k in range(0, width, lanes):
                pull = weight * (load(points, a + k) - load(points, b + k))
                if owns_i:
                    store(out, a + k, load(out, a + k) + pull)
                if owns_j:
                    store(out, b + k, load(out, b + k) - pull)
