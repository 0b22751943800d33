"""One minus a weighted squared distance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_vectors

from ._vectors import paired_squared_distances, squared_distances
from .base import VectorMetric
from .matrices import scale_columns


class QuadraticSimilarity(VectorMetric):
    """1 - Σₖ `weights`[k] (xₖ - x'ₖ)². A weight may be negative.

    Examples
    --------
    >>> QuadraticSimilarity([1, -0.25])([0, 0], [1, 1])
    0.25
    """

    greater_is_closer = symmetric = True

    def __init__(self, weights: Any) -> None:
        self.weights = read_only_copy(check_vectors([weights], "weights")[0].astype(np.float64))

    def _encode(self, items: Items, info: Items, *, query: bool) -> Matrix:
        vectors = super()._encode(items, info, query=query)
        self._check_width(vectors, len(self.weights))
        return scale_columns(vectors, np.sqrt(abs(self.weights)))

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        return self._combine(paired_squared_distances, queries, references)

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        return self._combine(squared_distances, queries, references)

    def _combine(self, squares: Callable[..., Array], A: Matrix, B: Matrix) -> Array:
        values, negative = 1 - squares(A, B), self.weights < 0
        return values + 2 * squares(A[:, negative], B[:, negative]) if negative.any() else values
