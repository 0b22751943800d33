"""Penalties tr(CM) whose C comes from the rows of X: the graph Laplacian, and the MMD."""

from typing import Any

import numpy as np

from similearn._utils.typing import Array
from similearn.learners._domains import check_domains
from similearn.metrics import Euclidean
from similearn.search import top_k

from ._shapes import Diagonal, Shape


def graph_cost(shape: Shape, n_neighbors: int, n_jobs: int | None) -> Array:
    """XᵀΛX, with Λ the Laplacian of the edges from each row to its nearest rows."""
    k = min(n_neighbors, shape.space.n_rows - 1)
    others = top_k(Euclidean(), shape.space.points, k=k, n_jobs=n_jobs)[1].astype(np.int32).ravel()
    rows = np.repeat(np.arange(shape.space.n_rows, dtype=np.int32), k)
    return shape.form.scatter(rows, others, np.ones(len(rows)))


def mean_gap_cost(shape: Shape, is_target: Array) -> Array:
    """δδᵀ, with δ the source rows' mean less the target rows'."""
    gap = np.where(is_target, -1 / is_target.sum(), 1 / (~is_target).sum()) @ shape.space.points
    return gap**2 if isinstance(shape, Diagonal) else np.outer(gap, gap)


def domains_for_penalty(sample_domain: Any, n_rows: int, *, needed: bool) -> Array:
    """Which rows are of the target domain."""
    if not needed:
        if sample_domain is not None:
            raise ValueError("sample_domain is used only by the 'mmd' penalty; add it to penalty.")
        return np.zeros(n_rows, bool)
    if sample_domain is None:
        raise ValueError(
            "The 'mmd' penalty needs fit(X, y, sample_domain=...): an integer for each row, "
            "negative for the target domain."
        )
    return check_domains(sample_domain, n_rows)
