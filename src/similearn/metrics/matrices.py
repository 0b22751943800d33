"""Matrices that keep their structure: dense, sparse, or diagonal plus low rank."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from similearn._utils.frozen import Frozen, read_only_copy
from similearn._utils.items import concatenate
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_vectors

from ._vectors import _row_size, paired_products, same_format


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


class FactoredRows(NDArrayOperatorsMixin):
    """The rows Lx of sparse x, for L = D + ABᵀ, held without making them dense.

    Lx = u + Ab, with u = Dx in `direct` and b = Bᵀx in `codes`. With c = 2Aᵀu + AᵀAb in
    `partners`, ‖Lx‖² = ‖u‖² + bᵀc. All three are linear in x, so that holds of differences too.

    To NumPy this is the dense array of the rows, which is built under the memory guard. Code that
    needs coordinates, as k-means does, therefore gets the true ones.
    """

    def __init__(
        self, factor: DiagonalPlusLowRank, direct: Matrix, codes: Array, partners: Array
    ) -> None:
        self.factor, self.direct, self.codes, self.partners = factor, direct, codes, partners
        self.shape: tuple[int, int] = direct.shape

    @classmethod
    def of(cls, X: Matrix, factor: DiagonalPlusLowRank) -> Self:
        direct, codes = scale_columns(X, factor.diagonal), X @ factor.right
        return cls(factor, direct, codes, 2 * (direct @ factor.left) + codes @ factor._left_gram)

    @classmethod
    def wrap(cls, rows: Any, factor: DiagonalPlusLowRank) -> Self:
        """Rows that have been mapped already, in this form."""
        if isinstance(rows, cls):
            return rows
        partners = 2 * (rows @ factor.left)
        return cls(factor, rows, np.zeros_like(partners), partners)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.factor, self.direct[rows], self.codes[rows], self.partners[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(to_dense(self.direct) + self.codes @ self.factor.left.T, dtype)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """Stacking rows keeps the form."""
        if function is not np.concatenate or len(args) > 1 or kwargs:
            return function._implementation(*args, **kwargs)
        parts = [self.wrap(part, self.factor) for part in args[0]]
        fields = zip(*((part.direct, part.codes, part.partners) for part in parts), strict=True)
        return type(self)(self.factor, *map(concatenate, fields))

    def mean(self, axis: int) -> Array:
        return np.asarray(self).mean(axis=axis)

    def paired_squares(self, other: Self) -> Array:
        """Squared distances of aligned rows. Where the terms cancel, from the dense difference."""
        ours, theirs = same_format(self.direct, other.direct)
        direct, codes = ours - theirs, self.codes - other.codes
        plain, terms = paired_products(direct, direct), codes * (self.partners - other.partners)
        squares = plain + terms.sum(axis=1)
        # Against a row that came dense, u and b need not be close though the rows are.
        spoilt = np.flatnonzero(squares < 1e-5 * (plain + abs(terms).sum(axis=1)))
        for part in row_blocks(len(spoilt), self.shape[1]):
            rows = spoilt[part]
            exact = row_norms(codes[rows] @ self.factor.left.T + direct[rows], squared=True)
            squares[rows] = exact * (exact > 1e-28 * plain[rows])
        return squares

    def squares(self, other: Self) -> Array:
        """All squared distances by matrix products, redoing those that cancellation has spoilt."""
        (norms, sizes), (other_norms, other_sizes) = self._norms(), other._norms()
        squares = safe_sparse_dot(-2 * self.direct, other.direct.T, dense_output=True)
        squares -= np.c_[self.codes, self.partners] @ np.c_[other.partners, other.codes].T
        squares += norms[:, None]
        squares += other_norms
        rows, columns = np.nonzero(squares <= 1e-5 * (sizes[:, None] + other_sizes))
        for part in row_blocks(len(rows), self._row_size() + other._row_size()):
            i, j = rows[part], columns[part]
            squares[i, j] = self[i].paired_squares(other[j])
        return squares

    def _norms(self) -> tuple[Array, Array]:
        """Each row's squared length, and the size of the terms that make it up."""
        plain, terms = row_norms(self.direct, squared=True), self.codes * self.partners
        return plain + terms.sum(axis=1), plain + abs(terms).sum(axis=1)

    def _row_size(self) -> int:
        return _row_size(self.direct) + 2 * self.codes.shape[1]


def map_rows_lazily(X: Matrix, factor: Matrix) -> Matrix:
    """`map_rows`, except that sparse rows are left factored where that is smaller."""
    if (
        sparse.issparse(X)
        and isinstance(factor, DiagonalPlusLowRank)
        and factor.diagonal is not None
        and isinstance(factor.left, np.ndarray)
        and isinstance(factor.right, np.ndarray)
        and 2 * factor.left.shape[1] < X.shape[1]
    ):
        return FactoredRows.of(X, factor)
    return map_rows(X, factor)
