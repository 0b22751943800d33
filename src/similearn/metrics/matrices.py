"""Matrices that keep their structure: dense, sparse, or diagonal plus low rank."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from similearn._utils.frozen import Frozen, read_only_copy
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_vectors


class DiagonalPlusLowRank(Frozen):
    """The matrix diag(`diagonal`) + `left` @ `right`.T, which is never formed.

    Parameters
    ----------
    diagonal : array of shape (d,), optional
    left, right : arrays of shapes (d, k) and (d', k), optional
        With a diagonal, d' = d.
    """

    def __init__(
        self,
        diagonal: ArrayLike | None = None,
        left: ArrayLike | None = None,
        right: ArrayLike | None = None,
    ) -> None:
        if (left is None) != (right is None) or (diagonal is None and left is None):
            raise ValueError("Give a diagonal, both left and right, or all three.")
        self.diagonal: Any = None if diagonal is None else _stored([diagonal], "diagonal")[0]
        self.left: Any = None if left is None else _stored(left, "left")
        self.right: Any = None if right is None else _stored(right, "right")
        shapes = set() if self.diagonal is None else {(len(self.diagonal), len(self.diagonal))}
        if self.left is not None and self.right is not None:
            if self.left.shape[1] != self.right.shape[1]:
                raise ValueError("left and right must have the same number of columns.")
            shapes.add((self.left.shape[0], self.right.shape[0]))
        if len(shapes) > 1:
            raise ValueError(f"The diagonal and low-rank parts have different shapes: {shapes}.")
        self.shape: tuple[int, int] = shapes.pop()

    def toarray(self) -> Array:
        dense = np.zeros(self.shape) if self.left is None else self.left @ self.right.T
        if self.diagonal is not None:
            dense[np.diag_indices_from(dense)] += self.diagonal
        return dense

    @cached_property
    def _left_gram(self) -> Array:
        return self.left.T @ self.left


def _stored(matrix: Any, name: str) -> Matrix:
    return read_only_copy(check_vectors(matrix, name).astype(np.float64, copy=False))


def check_matrix(matrix: Any, name: str) -> Matrix:
    """An immutable dense, sparse or structured matrix; a vector stands for a diagonal."""
    if isinstance(matrix, DiagonalPlusLowRank):
        return matrix
    if not sparse.issparse(matrix) and np.ndim(matrix) == 1:
        return DiagonalPlusLowRank(matrix)
    return _stored(matrix, name)


def check_factors(factors: Any) -> Array:
    """An immutable stack of matrices."""
    factors = read_only_copy(np.asarray(factors, np.float64))
    if factors.ndim != 3 or not factors.size or not np.isfinite(factors).all():
        raise ValueError("factors must be a finite array of shape (m, r, k).")
    return factors


def check_dense_size(shape: tuple[int, int]) -> None:
    check_memory(
        8 * shape[0] * shape[1],
        f"A dense {shape[0]} x {shape[1]} matrix",
        "Use the metric's own methods, which keep its structure",
    )


def to_dense(matrix: Matrix) -> Array:
    """A new dense array, under the memory guard."""
    check_dense_size(matrix.shape)
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix.copy()


def gram(factor: Matrix) -> Array:
    """LᵀL as a dense array, under the memory guard."""
    check_dense_size((factor.shape[1], factor.shape[1]))
    factor = to_dense(factor)
    return factor.T @ factor


def squared_column_norms(matrix: Matrix) -> Array:
    if not isinstance(matrix, DiagonalPlusLowRank):
        return (matrix * matrix).sum(axis=0)
    left, right, diagonal = matrix.left, matrix.right, matrix.diagonal
    if left is None:
        return diagonal**2
    norms = np.sum(right @ (left.T @ left) * right, axis=1)
    return norms if diagonal is None else norms + diagonal * (diagonal + 2 * (left * right).sum(1))


def scale_columns(X: Matrix, factors: Array) -> Matrix:
    return sparse.csr_array(X.multiply(factors)) if sparse.issparse(X) else X * factors


def map_rows(X: Matrix, factor: Matrix) -> Matrix:
    """X @ factor.T. Sparse rows stay sparse under a diagonal or sparse factor."""
    if not isinstance(factor, DiagonalPlusLowRank):
        return X @ factor.T
    if factor.left is None:
        return scale_columns(X, factor.diagonal)
    check_dense_size((X.shape[0], factor.shape[0]))
    mapped = (X @ factor.right) @ factor.left.T
    return mapped if factor.diagonal is None else mapped + scale_columns(X, factor.diagonal)
