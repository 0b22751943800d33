"""A Mahalanobis distance for each region of the space, and one for pairs that straddle two."""

from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors

from ._vectors import paired_squared_distances, squared_distances
from .base import VectorMetric
from .mahalanobis import Euclidean, Mahalanobis
from .matrices import check_factors, to_dense


class RegionalMahalanobis(VectorMetric):
    """‖L_k P (x - x')‖ if x and x' both lie in region k, and otherwise with the last L.

    Parameters
    ----------
    factors : array of shape (m + 1, r, k)
        An L for each region, and then the one for pairs that straddle two.
    centres : array of shape (m, d)
        An item's region is that of the centre c with the least ‖P (x - c)‖.
    projection : array of shape (k, d), optional
        P; by default the identity.

    Examples
    --------
    >>> metric = RegionalMahalanobis([[[1.0]], [[5.0]], [[2.0]]], [[0.0], [10.0]])
    >>> metric([0.0], [1.0]), metric([9.0], [10.0]), metric([1.0], [9.0])
    (1.0, 5.0, 16.0)
    """

    symmetric = non_negative = True

    def __init__(self, factors: Any, centres: Any, *, projection: Any = None) -> None:
        self.factors = check_factors(factors)
        self.centres = read_only_copy(to_dense(check_vectors(centres, "centres")).astype(float))
        n_regions, width = self.centres.shape
        self._frame = Mahalanobis(factor=np.ones(width) if projection is None else projection)
        self.projection = None if projection is None else self._frame.factor
        if len(self.factors) != n_regions + 1:
            raise ValueError(f"{n_regions} centres need {n_regions + 1} factors.")
        if self._frame.factor.shape != (self.factors.shape[2], width):
            raise ValueError("The factors, the projection and the centres differ in width.")

    def regions(self, X: Items) -> Array:
        """The number of each item's region."""
        return self._encode(X, None, query=True)[:, 0].astype(np.intp)

    def matrices(self) -> Array:
        """The matrix of each of the factors on the features of X, of shape (m + 1, d, d)."""
        factors = self.factors @ to_dense(self._frame.factor)
        return factors.mT @ factors

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        """The region, then the item under that region's L, then under the last."""
        vectors = to_dense(super()._encode(items, None, query=query))
        self._check_width(vectors, self.centres.shape[1])
        points, centres = (
            self._frame.transform(X - self.centres[0]) for X in (vectors, self.centres)
        )
        regions = Euclidean()._closest(points, centres, 1)[:, 0]
        own = np.empty((len(points), self.factors.shape[1]))
        for region in np.unique(regions):
            own[regions == region] = points[regions == region] @ self.factors[region].T
        return np.c_[regions, own, points @ self.factors[-1].T]

    def _paired(self, queries: Array, references: Array) -> Array:
        squares = self._under_both(paired_squared_distances, queries, references)
        return np.sqrt(np.where(queries[:, 0] == references[:, 0], *squares))

    def _pairwise(self, queries: Array, references: Array) -> Array:
        squares = self._under_both(squared_distances, queries, references)
        return np.sqrt(np.where(queries[:, :1] == references[:, 0], *squares))

    def _under_both(self, squares: Any, queries: Array, references: Array) -> list[Array]:
        parts = slice(1, 1 + self.factors.shape[1]), slice(1 + self.factors.shape[1], None)
        return [squares(queries[:, part], references[:, part]) for part in parts]
