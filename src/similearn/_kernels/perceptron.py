"""SiLA's update: a perceptron on each row's targets against its present impostors."""

import numpy as np

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .rows import add_scaled, clear

#: The arrays data, indices and offsets of a compressed sparse matrix.
Compressed = tuple[Array, Array, Array]
FORMS = ("full", "symmetric", "diagonal")
_FULL, _SYMMETRIC, _DIAGONAL = range(3)


@helper
def _add_column(scores: Array, factor: float, j: int, dense: Array, columns: Compressed) -> None:
    if len(dense):
        add_scaled(scores, 0, factor, dense, j)
        return
    data, rows, offsets = columns
    for a in range(offsets[j], offsets[j + 1]):
        scores[0, rows[a]] += factor * data[a]


@helper
def _find_impostors(scores: Array, codes: Array, own: int, best: Array, count: int) -> int:
    """List up to `count` rows of other classes, the highest score first, then the lowest row."""
    found, least = 0, -np.inf
    for row in range(len(codes)):
        if scores[0, row] > least and codes[row] != own:
            found = min(found + 1, count)
            place = found - 1
            while place > 0 and scores[0, best[place - 1]] < scores[0, row]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = row
            least = scores[0, best[found - 1]] if found == count else least
    return found


@helper
def _add_product(
    matrix: Array, factor: float, points: Compressed, i: int, j: int, form: int
) -> None:
    """matrix += factor · f(xᵢ, xⱼ)."""
    data, indices, offsets = points
    if form == _DIAGONAL:
        b = offsets[j]
        for a in range(offsets[i], offsets[i + 1]):
            while b < offsets[j + 1] and indices[b] < indices[a]:
                b += 1
            if b < offsets[j + 1] and indices[b] == indices[a]:
                matrix[0, indices[a]] += factor * data[a] * data[b]
        return
    for a in range(offsets[i], offsets[i + 1]):
        for b in range(offsets[j], offsets[j + 1]):
            product = factor * (data[a] * data[b])
            if form == _SYMMETRIC:
                product /= 2
                matrix[indices[b], indices[a]] += product
            matrix[indices[a], indices[b]] += product


@kernel
def sila(
    rows: Array,
    weights: Array,
    losses: Array,
    form: int,
    codes: Array,
    points: Compressed,
    columns: Compressed,
    dense_columns: Array,
    image: Array,
    scores: Array,
    best: Array,
    matrix: Array,
    lagged: Array,
    n_seen: Array,
) -> int:
    """`rows` lists an anchor, then its targets, then -1 for each that it lacks.

    The columns of the points come padded if they are dense, and otherwise compressed. A diagonal
    is one row. `lagged` sums each update times the steps before it, which gives the mean of M.
    """
    n_updates, (data, indices, offsets) = 0, points
    for t in range(len(rows)):
        anchor = rows[t, 0]
        clear(scores, 0)
        if form == _DIAGONAL:
            for a in range(offsets[anchor], offsets[anchor + 1]):
                factor = data[a] * matrix[0, indices[a]]
                _add_column(scores, factor, indices[a], dense_columns, columns)
        else:
            for j in range(len(image)):
                image[j] = 0
            for a in range(offsets[anchor], offsets[anchor + 1]):
                factor, row = data[a], indices[a]
                for j in range(len(image)):
                    image[j] += factor * matrix[row, j]
            for j in range(len(image)):
                _add_column(scores, image[j], j, dense_columns, columns)

        count, excess = 1, 0.0
        while count + 1 < rows.shape[1] and rows[t, count + 1] >= 0:
            count += 1
        count = _find_impostors(scores, codes, codes[anchor], best, count)
        for k in range(count):
            excess += scores[0, best[k]] - scores[0, rows[t, k + 1]]
        losses[t] = max(excess, 0.0)
        if not weights[t] > 0:
            continue
        if excess >= 0 and offsets[anchor] < offsets[anchor + 1]:
            for k in range(2 * count):
                other, sign = (rows[t, k + 1], 1.0) if k < count else (best[k - count], -1.0)
                _add_product(matrix, sign, points, anchor, other, form)
                _add_product(lagged, sign * n_seen[0], points, anchor, other, form)
            n_updates += 1
        n_seen[0] += 1
    return n_updates
