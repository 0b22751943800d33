"""Exact search in a growing collection."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import plain
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_count, check_option, check_real

from ._base import MetricTask, reference_rows


class NeighborSearch(MetricTask):
    """Find the closest references under any metric. References are encoded once.

    In every search, `X=None` queries with the references themselves, and none finds itself.

    Parameters
    ----------
    metric : learner or metric object, default=Euclidean()
        A learner is cloned and fitted; a metric object is used as it is.
    n_neighbors : int, default=5
    n_jobs : int, default=-1

    Attributes
    ----------
    metric_ : metric object
    learner_ : the fitted learner, or None
    n_references_ : int

    Examples
    --------
    >>> search = NeighborSearch(n_neighbors=1).fit([[0.0], [10.0]]).add([[4.0]])
    >>> search.kneighbors([[5.0]])
    (array([[1.]]), array([[2]]))
    """

    def __init__(
        self, metric: Any = None, *, n_neighbors: int = 5, n_jobs: int | None = -1
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Items, y: Any = None, *, reference_info: Items = None, **params: Any) -> Self:
        """Fit the learner on X, y and `params`, and index X (of a `TwoSided`, its references)."""
        check_count(self.n_neighbors, "n_neighbors")
        self._fit_metric(X, y, params)
        self.index_ = self._index(X, reference_rows(X), reference_info)
        return self

    @property
    def n_references_(self) -> int:
        return len(self.index_)

    def add(self, X: Items, *, reference_info: Items = None) -> Self:
        """Index more references, numbered after the present ones. The metric is not refitted.

        Each call copies the index, so add in batches.
        """
        items = self._keep(self._check_items(X, query=False))
        self.index_ = self.index_.extended(items, plain(reference_info))
        return self

    def kneighbors(
        self, X: Items = None, n_neighbors: int | None = None, *, query_info: Items = None
    ) -> tuple[Array, Array]:
        """The values and rows of each query's closest references, best first, as `top_k`."""
        queries = self._optional_queries(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        return self.index_.best(queries, k, query_info, self.n_jobs)

    def radius_neighbors(
        self, X: Items = None, *, radius: float, query_info: Items = None
    ) -> tuple[list[Array], list[Array]]:
        """For each query, the values and rows of all references within `radius`, best first.

        That is a distance of at most `radius`, or a similarity of at least `radius`.
        """
        queries = self._optional_queries(X)
        sign = -1 if self.metric_.greater_is_closer else 1
        limit = sign * check_real(radius, "radius", -np.inf, np.inf, closed="both")
        limit *= 1 + 1e-10 * np.sign(limit)  # So that a value from kneighbors is within itself.
        found_values, found_rows, n_found = [], [], 0
        for block, values in self.index_.blocks(queries, query_info):
            within = sign * values <= limit
            if X is None:
                np.fill_diagonal(within[:, block], False)
            n_found += int(np.count_nonzero(within))
            check_memory(32 * n_found, f"A result of over {n_found} pairs", "Tighten the radius")
            for row_values, mask in zip(values, within, strict=True):
                rows = np.flatnonzero(mask)
                rows = rows[np.argsort(sign * row_values[rows], kind="stable")]
                found_values.append(row_values[rows])
                found_rows.append(rows)
        return found_values, found_rows

    def kneighbors_graph(
        self,
        X: Items = None,
        n_neighbors: int | None = None,
        *,
        mode: str = "connectivity",
        query_info: Items = None,
    ) -> Matrix:
        """`kneighbors` as a CSR array of shape (n_queries, n_references).

        Its entries are ones, or with `mode="value"` the metric's values, zeros included.
        """
        return self._graph(*self.kneighbors(X, n_neighbors, query_info=query_info), mode)

    def radius_neighbors_graph(
        self,
        X: Items = None,
        *,
        radius: float,
        mode: str = "connectivity",
        query_info: Items = None,
    ) -> Matrix:
        """`radius_neighbors` as a CSR array; see `kneighbors_graph`."""
        return self._graph(*self.radius_neighbors(X, radius=radius, query_info=query_info), mode)

    def _optional_queries(self, X: Items) -> Items:
        check_is_fitted(self, "index_")
        return None if X is None else self._check_items(X, query=True)

    def _graph(self, values: Any, rows: Any, mode: str) -> Matrix:
        check_option(mode, "mode", ("connectivity", "value"))
        offsets = np.cumsum([0, *map(len, rows)])
        entries = np.concatenate([[], *values]) if mode == "value" else np.ones(offsets[-1])
        shape = len(rows), self.n_references_
        # Much of scikit-learn and SciPy's graph code takes only 32-bit indices.
        dtype = np.int32 if max(offsets[-1], *shape) < 2**31 else np.int64
        structure = np.concatenate([[], *rows]).astype(dtype), offsets.astype(dtype)
        return sparse.csr_array((entries, *structure), shape=shape)
