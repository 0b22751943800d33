"""The values of listed pairs under a matrix that need not be positive semi-definite."""

from similearn._utils.typing import Array

from .compiler import kernel


@kernel
def quadratic_values(points: Array, images: Array, left: Array, right: Array, out: Array) -> None:
    """zᵀSz for each pair's difference z, where `images` is `points` @ S."""
    width = points.shape[1]
    for p in range(len(left)):
        i, j = left[p], right[p]
        even = odd = 0.0  # Two sums, so that one addition need not wait for the last.
        for c in range(0, width - 1, 2):
            even += (points[i, c] - points[j, c]) * (images[i, c] - images[j, c])
            odd += (points[i, c + 1] - points[j, c + 1]) * (images[i, c + 1] - images[j, c + 1])
        if width % 2:
            c = width - 1
            even += (points[i, c] - points[j, c]) * (images[i, c] - images[j, c])
        out[p] = even + odd
