"""An item as the classes of its neighbours."""

from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.frozen import read_only_copy
from similearn._utils.items import count
from similearn._utils.typing import Items, Matrix
from similearn._utils.validation import check_count, check_vectors

from ._vectors import paired_squared_distances
from .base import Metric
from .maps import FeatureMap

_DENSE_CLASSES = 256


class VoteMap(FeatureMap):
    """An item becomes each class's share of its k nearest references.

    An item that equals its nearest reference is taken to be that reference, which then has no
    vote. Past 256 classes the rows are sparse.

    Parameters
    ----------
    metric : metric object on vectors
    references : array or sparse matrix of shape (n_references, n_features)
    codes : array of shape (n_references,)
        Their classes, numbered from 0.
    n_neighbors : int
        k, which is less than the number of references.

    Examples
    --------
    >>> from similearn.metrics import Euclidean
    >>> VoteMap(Euclidean(), [[0.0], [1.0], [3.0]], [0, 0, 1], 2).transform([[0.2], [0.0]])
    array([[1. , 0. ],
           [0.5, 0.5]])
    """

    def __init__(self, metric: Metric, references: Any, codes: Any, n_neighbors: int) -> None:
        self.metric, self.n_neighbors = metric, check_count(n_neighbors, "n_neighbors")
        self.references = read_only_copy(check_vectors(references, "references"))
        self.codes = read_only_copy(np.asarray(codes))
        n_references = count(self.references)
        is_listed = self.codes.shape == (n_references,) and self.codes.dtype.kind in "iu"
        if not is_listed or self.codes.min() < 0:
            raise ValueError("codes needs a whole number from 0 up for each reference.")
        if self.n_neighbors >= n_references:
            raise ValueError(
                f"n_neighbors={n_neighbors} must be less than the {n_references} labelled rows."
            )
        self._encoded = metric._encode(self.references, None, query=False)

    def transform(self, items: Items) -> Matrix:
        vectors, k = check_vectors(items, allow_empty=True), self.n_neighbors
        queries = self.metric._encode(vectors, None, query=True)
        rows = self.metric._closest(queries, self._encoded, k + 1)
        is_known = paired_squared_distances(vectors, self.references[rows[:, 0]]) == 0
        voters = self.codes[np.where(is_known[:, None], rows[:, 1:], rows[:, :k])]
        places = np.repeat(np.arange(len(rows)), k), voters.ravel()
        shape = len(rows), self.codes.max() + 1
        shares = sparse.csr_array((np.ones(voters.size), places), shape=shape) / k
        return shares.toarray() if shape[1] <= _DENSE_CLASSES else shares
