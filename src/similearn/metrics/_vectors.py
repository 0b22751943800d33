"""Inner products and Euclidean distances of dense or sparse rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.extmath import row_norms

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
    if not (sparse.issparse(A) or sparse.issparse(B)):
        # A row rather than the mean, so that integer data stay integers and tie exactly.
        near_A, near_B = A - B[0], B - B[0]
    squares = euclidean_distances(near_A, near_B, squared=True)
    rows, columns = np.nonzero(squares < 1e-5 * row_norms(near_A, squared=True)[:, None])
    width = A.shape[1] if near_A is not A else (A.size + B.size) // min(A.shape[0], B.shape[0])
    for part in row_blocks(len(rows), width):
        i, j = rows[part], columns[part]
        squares[i, j] = paired_squared_distances(A[i], B[j])
    return squares


def pairwise_by_rows(paired: Callable[[Matrix, Matrix], Array], A: Matrix, B: Matrix) -> Array:
    """All values from a paired function, for sparse rows that no library routine takes."""
    n_references = B.shape[0]
    return np.array([paired(A[np.full(n_references, row)], B) for row in range(A.shape[0])])
