"""Inner products and Euclidean distances of dense or sparse rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from similearn._utils.memory import row_blocks
from similearn._utils.typing import Array, Matrix


def same_format(A: Matrix, B: Matrix) -> tuple[Matrix, Matrix]:
    """Both sparse if either is."""
    if sparse.issparse(A) or sparse.issparse(B):
        return sparse.csr_array(A), sparse.csr_array(B)
    return A, B


def paired_products(A: Matrix, B: Matrix) -> Array:
    A, B = same_format(A, B)
    return A.multiply(B).sum(axis=1) if sparse.issparse(A) else np.einsum("ij,ij->i", A, B)


def paired_squared_distances(A: Matrix, B: Matrix) -> Array:
    A, B = same_format(A, B)
    difference = A - B
    return paired_products(difference, difference)


def squared_distances(A: Matrix, B: Matrix) -> Array:
    """All squared distances by one matrix product, redoing those that cancellation has spoilt."""
    near_A, near_B = A, B
    dense = not (sparse.issparse(A) or sparse.issparse(B))
    if dense and B[0] @ B[0] > 1000 * row_norms(A - B[0], squared=True).mean():
        # Far from the origin. Centring on a row, not the mean, keeps integer data's ties exact.
        near_A, near_B = A - B[0], B - B[0]
    norms = row_norms(near_A, squared=True)[:, None]
    squares = safe_sparse_dot(-2 * near_A, near_B.T, dense_output=True)
    squares += norms
    squares += row_norms(near_B, squared=True)
    rows, columns = np.nonzero(squares <= 1e-5 * norms)
    for part in row_blocks(len(rows), _row_size(A) + _row_size(B)):
        i, j = rows[part], columns[part]
        squares[i, j] = paired_squared_distances(A[i], B[j])
    return squares


def pairwise_by_rows(paired: Callable[[Matrix, Matrix], Array], A: Matrix, B: Matrix) -> Array:
    """All values from a paired function, for what no library routine takes."""
    values = np.empty((A.shape[0], B.shape[0]))
    for part in row_blocks(B.shape[0], _row_size(A) + _row_size(B)):
        references = B[part]
        for row in range(A.shape[0]):
            values[row, part] = paired(A[np.full(references.shape[0], row)], references)
    return values


def _row_size(X: Matrix) -> int:
    """The most entries that a row stores."""
    return int(np.diff(X.indptr).max() if sparse.issparse(X) else X.shape[1])
