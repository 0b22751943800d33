"""Histograms, the χ² distance between them, and linear maps that keep them histograms."""

from typing import Any

import numpy as np
from scipy import sparse

from similearn._kernels.chi_squared import chi_squared_block
from similearn._kernels.simd import aligned_zeros
from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_vectors

from ._vectors import pairwise_by_rows, same_format
from .base import VectorMetric
from .maps import FeatureMap, largest_entries
from .matrices import to_dense


def check_histograms(items: Items, name: str = "X") -> Matrix:
    """Rows of counts or shares: none negative, and not all zero."""
    counts = check_vectors(items, name, allow_empty=True)
    rows, columns = (counts < 0).nonzero()
    if len(rows):
        raise ValueError(
            f"Negative values in data: histograms cannot be negative, but row {rows[0]}, column "
            f"{columns[0]} of {name} is. Pass the counts as they are, without centring them."
        )
    if len(empty := np.flatnonzero(largest_entries(counts) == 0)):
        raise ValueError(
            f"Row {empty[0]} of {name} is an empty histogram. Drop it, or add a count."
        )
    return counts


def as_shares(counts: Matrix) -> Matrix:
    """Checked histograms in float64, each divided by its sum."""
    counts = counts.astype(np.float64, copy=False)
    if sparse.issparse(counts):
        return sparse.diags_array(1 / counts.sum(axis=1)) @ counts
    counts = np.ascontiguousarray(counts)
    return counts / counts.sum(axis=1, keepdims=True)


def padded(rows: Array) -> Array:
    """A copy that the χ² kernels can read."""
    copy = aligned_zeros(*rows.shape, rows.dtype)  # type: ignore[call-arg]
    copy[:, : rows.shape[1]] = rows
    return copy


class HistogramMetric(VectorMetric):
    """A metric on rows of counts, each of which is divided by its sum first."""

    non_negative = True

    def _check_whole(self, items: Items, name: str) -> Matrix:
        return check_histograms(items, name)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Matrix:
        return as_shares(super()._encode(items, info, query=query))


class ChiSquared(HistogramMetric):
    """½ Σ (xᵢ - x'ᵢ)² / (xᵢ + x'ᵢ), the book's (2.2), with 0/0 = 0.

    Each row is divided by its sum first, so counts will do, and values lie in [0, 1]. The book
    calls this a pseudo-distance, but it breaks the triangle inequality: from (1, 0) to (0, 1) is
    1, and by way of (½, ½) it is ⅓ + ⅓.

    Parameters
    ----------
    root : bool, default=False
        Return the square root, which does obey the triangle inequality.
    """

    symmetric = True

    def __init__(self, *, root: bool = False) -> None:
        self.root = bool(root)
        self._declare(triangle_inequality=self.root)

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        queries, references = same_format(queries, references)
        gaps, sums = queries - references, queries + references
        if sparse.issparse(sums):
            sums.data = 1 / sums.data
            terms = gaps * gaps * sums
        else:
            terms = gaps * gaps / np.where(sums > 0, sums, 1)
        return self._finish(terms.sum(axis=1) / 2)

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        queries, references = same_format(queries, references)
        if sparse.issparse(queries):
            return pairwise_by_rows(self._paired, queries, references)
        values = np.empty((len(queries), len(references)))
        chi_squared_block(padded(queries), padded(references), values)
        return self._finish(values)

    def _finish(self, values: Array) -> Array:
        return np.sqrt(values) if self.root else values


class SimplexMap(FeatureMap):
    """From histograms to histograms: each bin's share is spread over the new bins.

    Parameters
    ----------
    matrix : array of shape (n_new_bins, n_bins)
        Non-negative, with columns that sum to 1.

    Examples
    --------
    >>> SimplexMap([[1.0, 1.0, 0.0], [0.0, 0.0, 1.0]]).transform([[1, 2, 1]])
    array([[0.75, 0.25]])
    """

    def __init__(self, matrix: Any) -> None:
        self.matrix = read_only_copy(to_dense(check_vectors(matrix, "matrix")).astype(np.float64))
        if self.matrix.min() < 0 or abs(self.matrix.sum(axis=0) - 1).max() > 1e-5:
            raise ValueError("matrix must be non-negative, and each of its columns must sum to 1.")
        self.n_outputs = len(self.matrix)

    def _check_whole(self, items: Items, name: str) -> Matrix:
        return check_histograms(items, name)

    def transform(self, items: Items) -> Array:
        counts, n_bins = check_histograms(items), self.matrix.shape[1]
        if counts.shape[1] != n_bins:
            raise ValueError(
                f"The items have {counts.shape[1]} features, but {self!r} expects {n_bins}."
            )
        return as_shares(counts) @ self.matrix.T
