"""Similarities built on an inner product."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_count, check_real

from ._vectors import paired_products
from .base import VectorMetric
from .matrices import DiagonalPlusLowRank, check_matrix, gram, map_rows, scale_columns, to_dense

#: An image this much shorter than the terms that sum to it has the direction of their rounding.
_ROUNDING = 1e-12


class _InnerProduct(VectorMetric):
    """The inner product of the encoded items."""

    greater_is_closer = True
    _dense_rule: str | None = "product"

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        return paired_products(queries, references)

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        return safe_sparse_dot(queries, references.T, dense_output=True)


class LinearKernel(_InnerProduct):
    """xᵀx'."""

    symmetric = True


class Cosine(_InnerProduct):
    """xᵀx' / (‖x‖ ‖x'‖), a similarity in [-1, 1]. A zero vector has similarity 0 to all.

    Parameters
    ----------
    factor : array, sparse matrix or DiagonalPlusLowRank of shape (r, d), optional
        L, or its diagonal, for the cosine of Lx and Lx': xᵀMx' / √(xᵀMx x'ᵀMx'), with M = LᵀL.
        Under a dense L, an image that is zero but for rounding counts as zero.
    """

    symmetric = True

    def __init__(self, *, factor: Any = None) -> None:
        self.factor = None if factor is None else check_matrix(factor, "factor")
        dense = self.factor if isinstance(self.factor, np.ndarray) else None
        self._column_noise = None if dense is None else _ROUNDING * np.linalg.norm(dense, axis=0)

    def matrix(self) -> Array:
        """M, as a dense array."""
        if self.factor is None:
            raise ValueError("The plain cosine has no matrix: M is the identity, of any size.")
        return gram(self.factor)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Matrix:
        vectors = super()._encode(items, info, query=query)
        noise: Array | float = 0.0
        if self.factor is not None:
            self._check_width(vectors, self.factor.shape[1])
            if self._column_noise is not None:
                noise = abs(vectors) @ self._column_noise
            vectors = map_rows(vectors, self.factor)
        norms = self._checked(np.sqrt(paired_products(vectors, vectors)))
        inverse = 1 / np.where(norms > noise, norms, np.inf)
        return sparse.diags_array(inverse) @ vectors

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        return np.clip(super()._paired(queries, references), -1, 1)

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        return np.clip(super()._pairwise(queries, references), -1, 1)


class PolynomialKernel(_InnerProduct):
    """(xᵀx' + `offset`)^`degree`."""

    symmetric = True
    _dense_rule = None

    def __init__(self, degree: int = 2, *, offset: float = 1.0) -> None:
        self.degree = check_count(degree, "degree")
        self.offset = check_real(offset, "offset")

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        return (super()._paired(queries, references) + self.offset) ** self.degree

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        return (super()._pairwise(queries, references) + self.offset) ** self.degree


class Bilinear(_InnerProduct):
    """xᵀMx', for a query x and a reference x'.

    Parameters
    ----------
    matrix : array, sparse matrix or DiagonalPlusLowRank of shape (d, d'), or array of shape (d,)
        M, or its diagonal. It need not be symmetric, definite or square. Its structure is kept.
    """

    def __init__(self, matrix: Any) -> None:
        self._matrix = M = check_matrix(matrix, "matrix")
        if isinstance(M, DiagonalPlusLowRank):
            symmetric = M.left is None or np.array_equal(M.left, M.right)
        else:
            symmetric = M.shape[0] == M.shape[1] and not (M != M.T).sum()
        self._declare(symmetric=bool(symmetric), _is_two_sided=M.shape[0] != M.shape[1])

    def _arguments(self) -> dict[str, Any]:
        return {"matrix": self._matrix}

    def matrix(self) -> Array:
        """M, as a dense array."""
        return to_dense(self._matrix)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Matrix:
        X, M = super()._encode(items, info, query=query), self._matrix
        self._check_width(X, M.shape[0 if query else 1])
        if not isinstance(M, DiagonalPlusLowRank):
            return X @ M if query else X
        # xᵀ(D + UVᵀ)x' is the inner product of (Dx, Uᵀx) and (x', Vᵀx').
        parts = []
        if M.diagonal is not None:
            parts.append(scale_columns(X, M.diagonal) if query else X)
        if M.left is not None:
            parts.append(X @ (M.left if query else M.right))
        if sparse.issparse(parts[0]):
            return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
        return np.hstack(parts)
