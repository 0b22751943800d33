"""Distances between histograms."""

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import additive_chi2_kernel

from similearn._utils.typing import Array, Items, Matrix

from ._vectors import pairwise_by_rows, same_format
from .base import VectorMetric


class ChiSquared(VectorMetric):
    """½ Σ (xᵢ - x'ᵢ)² / (xᵢ + x'ᵢ), the book's (2.2), with 0/0 = 0.

    Each row is divided by its sum first, so counts will do, and values lie in [0, 1]. The book
    calls this a pseudo-distance, but it breaks the triangle inequality: from (1, 0) to (0, 1) is
    1, and by way of (½, ½) it is ⅓ + ⅓.

    Parameters
    ----------
    root : bool, default=False
        Return the square root, which does obey the triangle inequality.
    """

    symmetric = non_negative = True

    def __init__(self, *, root: bool = False) -> None:
        self.root = bool(root)
        self._declare(triangle_inequality=self.root)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Matrix:
        counts = super()._encode(items, info, query=query)
        rows, columns = (counts < 0).nonzero()
        if len(rows):
            raise ValueError(
                f"Histograms cannot be negative, but row {rows[0]}, column {columns[0]} is."
            )
        totals = counts.sum(axis=1)
        if len(empty := np.flatnonzero(totals == 0)):
            raise ValueError(f"Row {empty[0]} is an empty histogram. Drop it, or add a count.")
        return sparse.diags_array(1 / totals) @ counts

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        queries, references = same_format(queries, references)
        gaps, sums = queries - references, queries + references
        if sparse.issparse(sums):
            sums.data = 1 / sums.data
            terms = gaps * gaps * sums
        else:
            terms = gaps * gaps / np.where(sums > 0, sums, 1)
        return self._finish(terms.sum(axis=1))

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        queries, references = same_format(queries, references)
        if sparse.issparse(queries):
            return pairwise_by_rows(self._paired, queries, references)
        return self._finish(abs(additive_chi2_kernel(queries, references)))

    def _finish(self, sums: Array) -> Array:
        return np.sqrt(sums / 2) if self.root else sums / 2
