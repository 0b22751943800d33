"""The closest vectors of two bags."""

import numpy as np

from similearn._utils.typing import Array

from .compiler import kernel
from .simd import fill, lanes_of, load, multiply_add, total


@kernel
def closest_members(
    points: Array,
    starts: Array,
    left: Array,
    right: Array,
    ours: Array,
    theirs: Array,
    squares: Array,
) -> None:
    """For each pair of bags, the rows of its closest two points, and their squared distance.

    Bag k is `points[starts[k] : starts[k + 1]]`, whose rows are padded as by `aligned_zeros`.
    """
    width = points.shape[1]
    for pair in range(len(squares)):
        squares[pair], ours[pair], theirs[pair] = np.inf, starts[left[pair]], starts[right[pair]]
        for i in range(starts[left[pair]], starts[left[pair] + 1]):
            for j in range(starts[right[pair]], starts[right[pair] + 1]):
                sums = fill(points, 0)
                for k in range(0, width, lanes_of(points)):
                    z = load(points, i * width + k) - load(points, j * width + k)
                    sums = multiply_add(z, z, sums)
                square = total(sums)
                if square < squares[pair]:
                    squares[pair], ours[pair], theirs[pair] = square, i, j
