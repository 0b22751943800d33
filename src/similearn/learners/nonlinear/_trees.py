"""Growing regression trees with vector leaves, from histograms of binned columns.

scikit-learn's trees sort at every node, and its histogram trees have one output.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from similearn._kernels.boosting import best_splits
from similearn._kernels.simd import aligned_zeros, lane_count
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

MAX_BINS = 64
#: Of more features than this, a tree sees a random choice.
MAX_FEATURES = 512
#: Splits are judged on at most this many outputs, which is one vector of float32.
SKETCH = lane_count(np.float32)


class Tree(NamedTuple):
    """As `TreeMap` takes it."""

    features: Array
    thresholds: Array
    leaves: Array


class TreeGrower:
    def __init__(self, X: Array, depth: int, min_leaf: int, workers: Workers) -> None:
        self._depth, self._min_leaf, self._workers = depth, min_leaf, workers
        self._edges = np.full((X.shape[1], MAX_BINS), np.inf)
        self._bins = np.empty(X.shape[::-1], np.uint8)
        for feature, column in enumerate(X.T.astype(np.float64)):
            edges = _bin_edges(column)
            self._edges[feature, : len(edges)] = edges
            self._bins[feature] = np.searchsorted(edges, column)
        self._n_bins = 1 + np.isfinite(self._edges).sum(axis=1)

    def grow(self, targets: Array, rng: np.random.Generator) -> tuple[Tree, Array]:
        """The greedy least-squares tree, and the leaf of each row."""
        n_rows, n_outputs = targets.shape
        sketch = aligned_zeros(n_rows, SKETCH, np.float32)
        if n_outputs <= SKETCH:
            sketch[:, :n_outputs] = targets
        else:  # A random projection keeps the squared errors, on average.
            sketch[:] = targets @ rng.standard_normal((n_outputs, SKETCH), np.float32)
        seen, bins = np.arange(len(self._bins)), self._bins
        if len(seen) > MAX_FEATURES:
            bins = bins[seen := np.sort(rng.choice(seen, MAX_FEATURES, replace=False))]
        rows, nodes, levels = np.arange(n_rows), np.zeros(n_rows, np.intp), []
        for level in range(self._depth):
            features, cuts = self._split(bins, self._n_bins[seen], nodes, 2**level, sketch)
            levels.append((seen[features], self._edges[seen[features], cuts]))
            nodes = 2 * nodes + (bins.take((features * n_rows)[nodes] + rows) > cuts[nodes])
        shares = 1 / np.bincount(nodes)[nodes].astype(targets.dtype)
        means = sparse.csc_array((shares, nodes, np.r_[rows, n_rows]), (2**self._depth, n_rows))
        features, thresholds = map(np.concatenate, zip(*levels, strict=True))
        return Tree(features, thresholds, means @ targets), nodes

    def _split(
        self, bins: Array, n_bins: Array, nodes: Array, n_nodes: int, targets: Array
    ) -> tuple[Array, Array]:
        """Each node's feature and cut. A node that gains nothing sends all its rows left."""
        width, n_cells = len(bins), n_nodes * int(n_bins.max())
        gains, cuts = np.empty((width, n_nodes)), np.empty((width, n_nodes), np.intp)
        work = 8 * width * (len(nodes) + n_cells)
        self._workers.run(
            lambda part: best_splits(
                bins, n_bins, nodes, targets, self._min_leaf, part.start, part.stop,
                gains, cuts, aligned_zeros(n_cells, SKETCH, np.float32), np.empty(n_cells, np.intp),
            ),
            self._workers.share(width, work),
            work,
        )  # fmt: skip
        # Features that make the same partition differ only by rounding: take the first.
        best = gains.max(axis=0)
        features = np.argmax(gains >= best * (1 - 1e-5), axis=0)
        return features, np.where(best > 0, cuts[features, np.arange(n_nodes)], MAX_BINS - 1)


def _bin_edges(column: Array) -> Array:
    """Midway between neighbouring values; with many values, at quantiles."""
    values, counts = np.unique(column, return_counts=True)
    below = np.arange(len(values) - 1)
    if len(values) > (n_bins := min(MAX_BINS, max(16, len(column) // 8))):
        quantiles = np.arange(1, n_bins) * len(column) / n_bins
        below = np.unique(np.minimum(np.searchsorted(np.cumsum(counts), quantiles), below[-1]))
    return values[below] + (values[below + 1] - values[below]) / 2
