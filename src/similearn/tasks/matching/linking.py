"""From scored pairs to links that agree with each other."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from similearn._utils.typing import Array

from .blocking import pair_keys

#: In a larger group of linked records, not every pair is compared.
LARGEST_GROUP = 300


def one_to_one(pairs: Array, gains: Array) -> Array:
    """A mask of the pairs of greatest total gain that use no row twice. No gain is negative."""
    if not len(pairs):
        return np.zeros(0, bool)
    left, right = (np.unique(rows, return_inverse=True)[1] for rows in pairs.T)
    n_left, n_right = left.max() + 1, right.max() + 1
    # Each left row may take a column of its own instead. With whole numbers, the solver is exact.
    weights = np.r_[np.round(1000 * gains) + 2, np.ones(n_left)]
    places = np.r_[left, :n_left].astype(np.int32), np.r_[right, n_right : n_right + n_left]
    graph = sparse.csr_array((weights, (places[0], places[1].astype(np.int32))))
    return min_weight_full_bipartite_matching(graph, maximize=True)[1][left] == right


def components(links: Array, n_rows: int) -> Array:
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), shape=(n_rows, n_rows))
    return connected_components(graph, directed=False)[1]


def groups(labels: Array) -> Iterator[tuple[Array, Array]]:
    """The rows of each label that has from three to `LARGEST_GROUP`, and all their pairs."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    ends = np.cumsum(sizes)
    for label in np.flatnonzero((sizes > 2) & (sizes <= LARGEST_GROUP)):
        rows = order[ends[label] - sizes[label] : ends[label]]
        yield rows, rows[np.column_stack(np.triu_indices(len(rows), 1))]


def clusters(pairs: Array, probabilities: Array, threshold: float, n_rows: int) -> Array:
    """Average linkage, so that one wrong link does not join two entities. `pairs` are sorted."""
    labels, keys = components(pairs[probabilities >= threshold], n_rows), pair_keys(pairs)
    parts = np.zeros(n_rows, int)
    for rows, inside in groups(labels):
        places = np.minimum(keys.searchsorted(pair_keys(inside)), len(keys) - 1)
        gaps = 1 - np.where(keys[places] == pair_keys(inside), probabilities[places], 0)
        parts[rows] = fcluster(linkage(gaps, "average"), 1 - threshold, "distance")
    _, first, inverse = np.unique(pair_keys(np.c_[labels, parts]), True, True)
    return np.argsort(np.argsort(first))[inverse]
