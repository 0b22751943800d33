"""Euclidean distance, before or after a linear map."""

from typing import Any

import numpy as np
from scipy import sparse

from similearn._kernels.nearest import push_block, push_euclidean
from similearn._kernels.tiles import tile_scratch
from similearn._utils.frozen import read_only_view
from similearn._utils.typing import Array, Items, Matrix

from ._factored import FactoredRows, map_rows_lazily
from ._vectors import paired_squared_distances, squared_distances
from .base import Metric, VectorMetric
from .matrices import (
    DiagonalPlusLowRank,
    check_matrix,
    gram,
    map_rows,
    to_dense,
)


class Euclidean(VectorMetric):
    """‖x - x'‖₂."""

    symmetric = non_negative = triangle_inequality = True
    _dense_rule = "distance"

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        return np.sqrt(paired_squared_distances(queries, references))

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        return np.sqrt(squared_distances(queries, references))

    def _push_best(
        self, queries: Matrix, references: Matrix, first_row: int, keys: Array, rows: Array
    ) -> None:
        if sparse.issparse(queries) or sparse.issparse(references):
            push_block(self._checked(squared_distances(queries, references)), first_row, keys, rows)
        else:
            scratch = tile_scratch(queries.shape[1], np.float64)
            push_euclidean(
                read_only_view(queries), read_only_view(references), first_row, keys, rows, *scratch
            )

    def _values_of_keys(self, keys: Array) -> Array:
        return np.sqrt(keys)


class Mahalanobis(Euclidean):
    """√((x - x')ᵀ M (x - x')) = ‖Lx - Lx'‖₂, where M = LᵀL.

    Give either M or L. The metric stores L.

    Parameters
    ----------
    matrix : array of shape (d, d) or (d,), optional
        A symmetric positive semi-definite M, or its diagonal. For the distance of Mahalanobis
        (1936), pass the inverse of the covariance.
    factor : array, sparse matrix or DiagonalPlusLowRank of shape (r, d), optional
        L. Its structure is kept, and under a diagonal plus low rank only `transform` makes sparse
        rows dense.

    Examples
    --------
    >>> Mahalanobis([9, 16])([0, 0], [1, 1])
    5.0
    """

    def __init__(self, matrix: Any = None, *, factor: Any = None) -> None:
        if (matrix is None) == (factor is None):
            raise ValueError("Give either the matrix M or factor=L.")
        if matrix is not None:
            factor = _square_root(check_matrix(matrix, "matrix"))
        self.factor = check_matrix(factor, "factor")

    def _arguments(self) -> dict[str, Any]:
        return {"factor": self.factor}

    def matrix(self) -> Array:
        """M, as a dense array."""
        return gram(self.factor)

    def transform(self, X: Items) -> Matrix:
        """X Lᵀ in float64: the space in which this metric is the Euclidean distance."""
        return map_rows(self._vectors(X, query=True), self.factor)

    def _vectors(self, items: Items, *, query: bool) -> Matrix:
        vectors = super()._encode(items, None, query=query)
        self._check_width(vectors, self.factor.shape[1])
        return vectors

    def _encode(self, items: Items, info: Items, *, query: bool) -> Matrix:
        return map_rows_lazily(self._vectors(items, query=query), self.factor)

    def _factored(self, *sides: Matrix) -> list[FactoredRows]:
        """Both sides as `FactoredRows` if either is so, or else nothing."""
        if any(isinstance(side, FactoredRows) for side in sides):
            return [FactoredRows.wrap(side, self.factor) for side in sides]
        return []

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        if sides := self._factored(queries, references):
            return np.sqrt(FactoredRows.paired_squares(*sides))
        return super()._paired(queries, references)

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        if sides := self._factored(queries, references):
            return np.sqrt(FactoredRows.squares(*sides))
        return super()._pairwise(queries, references)

    def _push_best(
        self, queries: Matrix, references: Matrix, first_row: int, keys: Array, rows: Array
    ) -> None:
        if sides := self._factored(queries, references):
            block = np.ascontiguousarray(self._checked(FactoredRows.squares(*sides)))
            push_block(block, first_row, keys, rows)
        else:
            super()._push_best(queries, references, first_row, keys, rows)


def check_local(local: Any) -> Mahalanobis | None:
    if local is None or isinstance(local, Mahalanobis):
        return local
    if isinstance(local, Metric) or hasattr(local, "fit"):
        raise TypeError(f"local must be a Mahalanobis metric, or its matrix; got {local!r}.")
    return Mahalanobis(local)


def _square_root(matrix: Matrix) -> Matrix:
    if isinstance(matrix, DiagonalPlusLowRank) and matrix.left is None:
        eigenvalues, vectors, slack = matrix.diagonal, None, 0.0
    else:
        dense = to_dense(matrix)
        if dense.shape[0] != dense.shape[1] or abs(dense - dense.T).max() > 1e-6 * abs(dense).max():
            raise ValueError("M must be square and symmetric. To give L, use factor=L.")
        # On a unit diagonal, features in small units are not lost in the others' rounding.
        units = np.sqrt(
            abs(np.diag(dense)) + 1e-12 * (np.diag(dense) <= 0) * (abs(dense).max() or 1)
        )
        eigenvalues, vectors = np.linalg.eigh(dense / np.outer(units, units))
        vectors, slack = vectors * units[:, None], 1e-6 * abs(eigenvalues).max()
    if eigenvalues.min() < -slack:
        raise ValueError(
            "M must be positive semi-definite, but it has a negative eigenvalue. "
            "For an indefinite matrix, use Bilinear."
        )
    roots = np.sqrt(np.maximum(eigenvalues, 0))
    return roots if vectors is None else (vectors * roots).T[::-1]
