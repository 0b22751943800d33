"""A linear map, corrected by regression trees."""

from typing import Any

import numpy as np

from similearn._kernels.boosting import add_trees
from similearn._utils.frozen import read_only_copy, read_only_view
from similearn._utils.memory import slices
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors

from .mahalanobis import Mahalanobis
from .maps import FeatureMap
from .matrices import to_dense


class TreeMap(FeatureMap):
    """Lx + Σₜ hₜ(x), where each hₜ is a complete binary tree with a vector in each leaf.

    Parameters
    ----------
    factor : array of shape (r, d)
        L.
    features, thresholds : arrays of shape (n_trees, n_leaves - 1)
        From node n, x goes to 2n + 2 if its feature exceeds the threshold, and else to 2n + 1.
    leaves : array of shape (n_trees, n_leaves, r)
        Kept in float32.

    Examples
    --------
    >>> TreeMap([[1.0]], [[0]], [[5.0]], [[[0.0], [100.0]]]).transform([[4.0], [6.0]])
    array([[  4.],
           [106.]])
    """

    def __init__(self, factor: Any, features: Any, thresholds: Any, leaves: Any) -> None:
        self.factor = read_only_copy(to_dense(check_vectors(factor, "factor")))
        self.features = read_only_copy(np.asarray(features, np.int32))
        self.thresholds = read_only_copy(np.asarray(thresholds, np.float64))
        self.leaves = read_only_copy(np.asarray(leaves, np.float32))
        self.n_outputs, width = self.factor.shape
        shape = self.features.shape
        if (
            len(shape) != 2
            or self.thresholds.shape != shape
            or self.leaves.shape != (shape[0], shape[1] + 1, self.n_outputs)
            or not np.all((self.features >= 0) & (self.features < width))
        ):
            raise ValueError("features, thresholds and leaves do not make trees for this factor.")
        self._linear = Mahalanobis(factor=self.factor)

    def transform(self, items: Items) -> Array:
        X = check_vectors(items, allow_empty=True)
        images = np.ascontiguousarray(self._linear.transform(X))
        # A block and its images stay in the cache while the trees go by.
        for rows in slices(len(images), max(64, 2**15 // sum(self.factor.shape))):
            block = read_only_view(to_dense(X[rows]), np.float64)
            add_trees(block, self.features, self.thresholds, self.leaves, images[rows])
        return images
