"""A Mahalanobis distance whose matrix varies from place to place (the book's 5.2)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.frozen import read_only_copy
from similearn._utils.items import count
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_option, check_vectors

from ._names import check_names, named_parts
from .base import Metric, VectorMetric
from .mapped import apply_maps
from .maps import FeatureMap
from .matrices import check_factors, to_dense


class NearestMap(FeatureMap):
    """An item becomes the row of `values` that belongs to its nearest prototype.

    Parameters
    ----------
    metric : metric object on vectors
    prototypes : array of shape (n_prototypes, n_features)
    values : array or sparse matrix of shape (n_prototypes, n_outputs)

    Examples
    --------
    >>> from similearn.metrics import Euclidean
    >>> NearestMap(Euclidean(), [[0.0], [10.0]], [[1.0], [2.0]]).transform([[7.0]])
    array([[2.]])
    """

    def __init__(self, metric: Metric, prototypes: Any, values: Any) -> None:
        self.metric = metric
        self.prototypes = read_only_copy(check_vectors(prototypes, "prototypes"))
        self.values = read_only_copy(check_vectors(values, "values").astype(np.float64))
        if count(self.values) != count(self.prototypes):
            raise ValueError("values needs a row for each prototype.")
        self._encoded = metric._encode(self.prototypes, None, query=False)

    def transform(self, items: Items) -> Array:
        queries = self.metric._encode(items, None, query=True)
        return to_dense(self.values[self.metric._closest(queries, self._encoded, 1)[:, 0]])


class LocalMahalanobis(VectorMetric):
    """√(Σ_b w_b ‖L_b P (x - x')‖²), where the weights w are those of the query or the reference.

    Parameters
    ----------
    factors : array of shape (m, r, k)
        The L_b.
    weights : sequence of maps
        In turn, they take an item to its m weights, which must not be negative.
    side : {"query", "reference"}, default="query"
        Whose weights count.
    projection : array of shape (k, d), optional
        P, which the metrics share; by default the identity.
    centre : array of shape (d,), optional
        Any point among the items. It only keeps rounding errors small.
    names : sequence of length m, optional
        With these, that side's `query_info` or `reference_info` may name an item's L_b, which then
        has all the weight. For an entry of None or NaN, the maps decide.

    Examples
    --------
    >>> from similearn.metrics import Euclidean
    >>> halves = NearestMap(Euclidean(), [[0.0], [10.0]], np.eye(2))
    >>> metric = LocalMahalanobis([[[1.0]], [[3.0]]], [halves])
    >>> metric([1.0], [9.0]), metric([9.0], [1.0])
    (8.0, 24.0)
    """

    non_negative = _info_is_optional = True

    def __init__(
        self,
        factors: Any,
        weights: Sequence[Any],
        *,
        side: str = "query",
        projection: Any = None,
        centre: Any = None,
        names: Any = None,
    ) -> None:
        check_option(side, "side", ("query", "reference"))
        self.factors = check_factors(factors)
        n_metrics, _, width = self.factors.shape
        if projection is not None:
            projection = read_only_copy(to_dense(check_vectors(projection, "projection")))
            if len(projection) != width:
                raise ValueError(f"projection needs {width} rows, to fit the factors.")
            width = projection.shape[1]
        self.projection = projection
        self.weights, self.side = tuple(weights), side
        self.centre = read_only_copy(np.full(width, 0 if centre is None else centre, np.float64))
        self.names = check_names(names, n_metrics)

    def local_weights(self, X: Items) -> Array:
        """The weights w of each item, of shape (n_items, m)."""
        weights = to_dense(apply_maps(self.weights, self._check_whole(X, "X")))
        if weights.shape[1] != len(self.factors) or (weights < 0).any():
            raise ValueError(f"weights must give {len(self.factors)} numbers, none negative.")
        return weights

    def matrices(self, X: Items) -> Array:
        """The matrix Σ_b w_b PᵀL_bᵀL_b P at each item, of shape (n_items, d, d)."""
        weights, width = self.local_weights(X), len(self.centre)
        n_matrices = len(weights) + len(self.factors)
        check_memory(8 * n_matrices * width**2, f"{len(weights)} matrices", "Pass fewer items")
        factors = self.factors if self.projection is None else self.factors @ self.projection
        return np.tensordot(weights, factors.mT @ factors, 1)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        """Rows whose inner products across the sides are the squared distances.

        With x the item that has the weights and M its matrix, they are (w, -2Mx, xᵀMx) and
        (each ‖L_b x'‖², x', 1). Both are followed by the item itself.
        """
        vectors = super()._encode(items, None, query=query)
        self._check_width(vectors, len(self.centre))
        n_items, n_metrics, width = count(vectors), len(self.factors), len(self.centre)
        check_memory(
            24 * n_items * (n_metrics + 2 * width),
            f"Encoding {n_items} items for {n_metrics} metrics",
            "Pass fewer at a time",
        )
        points = to_dense(vectors) - self.centre
        points = points if self.projection is None else points @ self.projection.T
        if query != (self.side == "query"):
            return np.c_[self._squared_lengths(points), points, np.ones(n_items), points]
        weights = self._weights_of(vectors, info)
        pulls, squares = self._apply(points, weights)
        return np.c_[weights, -2 * pulls, squares, points]

    def _weights_of(self, vectors: Array, info: Items) -> Array:
        if info is None or self.names is None:
            return self.local_weights(vectors)
        named = named_parts(self.names, info, count(vectors), self.side)
        weights = 1.0 * (named[:, None] == np.arange(len(self.names)))
        weights[named < 0] = self.local_weights(vectors[named < 0])
        return weights

    def _squared_lengths(self, points: Array) -> Array:
        n_metrics, rank, width = self.factors.shape
        lengths = np.empty((len(points), n_metrics))
        for rows in row_blocks(len(points), n_metrics * rank):
            images = points[rows] @ self.factors.reshape(-1, width).T
            lengths[rows] = np.square(images).reshape(-1, n_metrics, rank).sum(axis=2)
        return lengths

    def _apply(self, points: Array, weights: Array) -> tuple[Array, Array]:
        """Mx and xᵀMx for each point x, under its own M."""
        if self.factors.shape[1] == 1:
            images = points @ self.factors[:, 0].T
            return (weights * images) @ self.factors[:, 0], np.sum(weights * images**2, axis=1)
        pulls, squares = np.zeros_like(points), np.zeros(len(points))
        by_metric = sparse.csc_array(weights)
        for metric in np.flatnonzero(np.diff(by_metric.indptr)):
            entries = slice(*by_metric.indptr[metric : metric + 2])
            rows, shares = by_metric.indices[entries], by_metric.data[entries]
            images = points[rows] @ self.factors[metric].T
            pulls[rows] += shares[:, None] * images @ self.factors[metric]
            squares[rows] += shares * np.einsum("ij,ij->i", images, images)
        return pulls, squares

    def _paired(self, queries: Array, references: Array) -> Array:
        return np.sqrt(self._paired_squares(queries, references))

    def _paired_squares(self, queries: Array, references: Array) -> Array:
        width, owners = self.factors.shape[2], queries if self.side == "query" else references
        differences = queries[:, -width:] - references[:, -width:]
        return self._apply(differences, owners[:, : len(self.factors)])[1]

    def _pairwise(self, queries: Array, references: Array) -> Array:
        """One matrix product, redoing the values that cancellation has spoilt."""
        width = self.factors.shape[2]
        squares = queries[:, :-width] @ references[:, :-width].T
        sizes = queries[:, -width - 1, None] if self.side == "query" else references[:, -width - 1]
        rows, columns = np.nonzero(squares <= 1e-5 * sizes)
        for part in row_blocks(len(rows), queries.shape[1]):
            i, j = rows[part], columns[part]
            squares[i, j] = self._paired_squares(queries[i], references[j])
        return np.sqrt(squares, out=squares)
