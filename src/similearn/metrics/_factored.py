"""Sparse rows under a map that would make them dense."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from similearn._utils.items import concatenate
from similearn._utils.memory import row_blocks
from similearn._utils.typing import Array, Matrix

from ._vectors import _row_size, paired_products, same_format
from .matrices import DiagonalPlusLowRank, map_rows, scale_columns, to_dense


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

    def _stack_with(self, collections: Sequence[Any]) -> Self:
        """For `concatenate`: all these rows in this form."""
        parts = [self.wrap(rows, self.factor) for rows in collections]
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
