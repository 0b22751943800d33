"""The share of a forest's trees that call a pair dissimilar."""

from typing import Any

import numpy as np

from similearn._kernels.forest import push_votes, sum_votes
from similearn._utils.frozen import read_only_copy, read_only_view
from similearn._utils.memory import slices
from similearn._utils.typing import Array, Items

from .base import VectorMetric
from .matrices import to_dense

_RUN = 256


class ForestDistance(VectorMetric):
    """The mean vote of decision trees on the features (|x - x'|, (x + x') / 2) of a pair.

    The features are rounded to float32. An item's distance from itself need not be zero. A search
    gives up on a reference as soon as its votes rule it out, and stays exact.

    Parameters
    ----------
    n_features : int
        The length d of x.
    roots : array of shape (n_trees,)
        The first node of each tree.
    features, thresholds : arrays of shape (n_nodes,)
        Each node's test, on one of the 2d features.
    children : array of shape (n_nodes, 2)
        The later nodes that follow up to the threshold and above it; -1 at a leaf.
    votes : array of shape (n_nodes,)
        From 0 to 1 at a leaf, and 0 elsewhere.

    Examples
    --------
    >>> children = [[1, 2], [-1, -1], [-1, -1]]
    >>> stump = ForestDistance(1, [0], [0, 0, 0], [2.0, 0, 0], children, [0, 0, 1])
    >>> stump.pairwise([[0.0]], [[1.0], [3.0]])
    array([[0., 1.]])
    """

    symmetric = non_negative = True
    _query_block = 32

    def __init__(
        self, n_features: int, roots: Any, features: Any, thresholds: Any, children: Any, votes: Any
    ) -> None:
        self.n_features = int(n_features)
        self.roots, self.features, self.children = (
            read_only_copy(np.asarray(array, np.int32)) for array in (roots, features, children)
        )
        self.thresholds, self.votes = (
            read_only_copy(np.asarray(array, np.float32)) for array in (thresholds, votes)
        )
        if not self._is_sound():
            raise ValueError("The arrays do not make a forest; see help(ForestDistance).")
        # With a node in one cache line, a search is much faster.
        last = np.where(self.children[:, 0] < 0, self.votes, self.thresholds)
        nodes = np.c_[self.children, self.features, last.view(np.int32)]
        self._forest = self.roots, nodes, nodes.view(np.float32)

    def _is_sound(self) -> bool:
        """The kernels check nothing, and a model file may hold anything."""
        n_nodes = self.votes.size
        shapes = {self.features.shape, self.thresholds.shape, self.votes.shape}
        if shapes != {(n_nodes,)} or self.children.shape != (n_nodes, 2) or self.roots.ndim != 1:
            return False
        is_later = (self.children > np.arange(n_nodes)[:, None]) & (self.children < n_nodes)
        return bool(
            len(self.roots)
            and np.all((self.roots >= 0) & (self.roots < n_nodes))
            and np.all((self.features >= 0) & (self.features < 2 * self.n_features))
            and np.all((self.children == -1).all(axis=1) | is_later.all(axis=1) & (self.votes == 0))
            and np.all((self.votes >= 0) & (self.votes <= 1))
        )

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        points = to_dense(super()._encode(items, None, query=query))
        self._check_width(points, self.n_features)
        return points

    def _paired(self, queries: Array, references: Array) -> Array:
        sums = np.empty((1, len(queries)))
        for part in slices(len(queries), 2**14):
            self._sum(queries[part], 1, references[part], sums[:, part])
        return self._values_of_keys(sums[0])

    def _pairwise(self, queries: Array, references: Array) -> Array:
        sums = np.empty((len(queries), len(references)))
        for part in slices(len(queries), 2**14 // max(1, len(references))):
            self._sum(queries[part], 0, references, sums[part])
        return self._values_of_keys(sums)

    def _sum(self, queries: Array, stride: int, references: Array, out: Array) -> None:
        sides = read_only_view(queries), stride, read_only_view(references)
        sum_votes(self._forest, *sides, out, np.empty((3, _RUN), np.int32))

    def _push_best(
        self, queries: Array, references: Array, first_row: int, keys: Array, rows: Array
    ) -> None:
        sides = read_only_view(queries), read_only_view(references)
        scratch = np.empty(_RUN), np.empty((3, _RUN), np.int32)
        push_votes(self._forest, *sides, first_row, keys, rows, *scratch)

    def _values_of_keys(self, keys: Array) -> Array:
        return keys / len(self.roots)
