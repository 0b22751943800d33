"""The Gaussian kernel."""

import numpy as np

from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_real

from ._vectors import paired_squared_distances, squared_distances
from .base import VectorMetric
from .mahalanobis import Euclidean


class RBFKernel(VectorMetric):
    """exp(-‖x - x'‖² / (2 `sigma`²)). scikit-learn's `gamma` is 1 / (2 `sigma`²)."""

    greater_is_closer = symmetric = non_negative = True

    def __init__(self, sigma: float = 1.0) -> None:
        self.sigma = check_real(sigma, "sigma", closed="neither")

    def _paired(self, queries: Matrix, references: Matrix) -> Array:
        return self._values_of_keys(paired_squared_distances(queries, references))

    def _pairwise(self, queries: Matrix, references: Matrix) -> Array:
        return self._values_of_keys(squared_distances(queries, references))

    def _push_best(
        self, queries: Matrix, references: Matrix, first_row: int, keys: Array, rows: Array
    ) -> None:
        # Distances still order the references where the kernel has underflowed to zero.
        Euclidean()._push_best(queries, references, first_row, keys, rows)

    def _values_of_keys(self, keys: Array) -> Array:
        return np.exp(-keys / (2 * self.sigma**2))
