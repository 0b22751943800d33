"""The Minkowski distances."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_real

from ._vectors import pairwise_by_rows, same_format
from .base import VectorMetric


class Minkowski(VectorMetric):
    """(Σ |xᵢ - x'ᵢ|ᵖ)^(1/p), the book's (2.1).

    Parameters
    ----------
    p : float, default=2
        1 is the Manhattan distance and `np.inf` the Chebyshev distance. Below 1 the triangle
        inequality fails. For 2, `Euclidean` searches faster.
    """

    symmetric = non_negative = True

    def __init__(self, p: float = 2) -> None:
        self.p = check_real(p, "p", closed="right")
        self._declare(triangle_inequality=self.p >= 1)

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        queries, references = same_format(queries, references)
        gaps = abs(queries - references)
        largest = gaps.max(axis=1).toarray().ravel() if sparse.issparse(gaps) else gaps.max(axis=1)
        if self.p == np.inf:
            return largest
        # In units of the largest gap, a high power neither overflows nor underflows.
        gaps = sparse.diags_array(1 / np.where(largest > 0, largest, 1)) @ gaps
        return largest * (gaps**self.p).sum(axis=1) ** (1 / self.p)

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        queries, references = same_format(queries, references)
        if sparse.issparse(queries) or 8 < self.p < np.inf:
            return pairwise_by_rows(self._paired, queries, references)
        return cdist(queries, references, "minkowski", p=self.p)
