"""Kernels that count what two strings share. Pair p is (`left[p]`, `right[p]`)."""

from similearn._kernels.compiler import kernel
from similearn._utils.typing import Array

Two = tuple[Array, Array]


@kernel
def shared_subsequences(
    queries: Two, references: Two, left: Array, right: Array, decay: float, rows: Array, out: Array
) -> None:
    """Lodhi's recurrence. `rows[l, j]` is K'_l(i, j), for each l below the length."""
    length = len(rows)
    for pair in range(len(out)):
        x = queries[0][queries[1][left[pair]] : queries[1][left[pair] + 1]]
        y = references[0][references[1][right[pair]] : references[1][right[pair] + 1]]
        for level in range(length):
            for j in range(len(y) + 1):
                rows[level, j] = level == 0
        value = 0.0
        for symbol in x:
            for j in range(len(y)):
                value += (y[j] == symbol) * rows[length - 1, j]
            for level in range(length - 1, 0, -1):
                inner = 0.0  # K''
                for j in range(len(y)):
                    inner = decay * inner + (y[j] == symbol) * decay * decay * rows[level - 1, j]
                    rows[level, j + 1] = decay * rows[level, j + 1] + inner
        out[pair] = decay * decay * value


@kernel
def shared_neighbours(
    queries: Two, references: Two, left: Array, right: Array, shared: Array, out: Array
) -> None:
    """Sum `shared[d]` over all pairs of windows, at Hamming distance d, a diagonal at a time."""
    length = len(shared) - 1
    for pair in range(len(out)):
        x = queries[0][queries[1][left[pair]] : queries[1][left[pair] + 1]]
        y = references[0][references[1][right[pair]] : references[1][right[pair] + 1]]
        value = 0.0
        for shift in range(length - len(x), len(y) - length + 1):
            a, b = x[max(0, -shift) :], y[max(0, shift) :]
            size, distance = min(len(a), len(b)), 0
            for i in range(min(size, length - 1)):
                distance += a[i] != b[i]
            for i in range(size - length + 1):
                distance += a[i + length - 1] != b[i + length - 1]
                value += shared[distance]
                distance -= a[i] != b[i]
        out[pair] = value
