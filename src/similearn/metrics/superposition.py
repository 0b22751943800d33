"""The deviation between two rigid structures, once one is laid on the other."""

from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.memory import row_blocks
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_weights
from similearn.structures.bags import check_sites

from .base import Metric


class WeightedRMSD(Metric):
    """√(Σᵢ wᵢ ‖xᵢ - (R x'ᵢ + v)‖²) between two sites, such as the atoms of two active sites.

    A site is an array of shape (n_points, n_dimensions), and point i of one corresponds to point i
    of the other. The rotation R and the shift v minimise the sum without the weights, and R is
    never a reflection.

    Parameters
    ----------
    weights : array of shape (n_points,), optional
        By default each is 1 / n_points, which gives the root mean square deviation.

    Examples
    --------
    >>> round(WeightedRMSD()([[0, 0], [2, 0]], [[5, 5], [5, 9]]), 9)
    1.0
    """

    input_kind = "site"
    symmetric = non_negative = True

    def __init__(self, weights: Any = None) -> None:
        if weights is not None:
            weights = read_only_copy(check_weights(weights, max(1, np.size(weights)), "weights"))
        self.weights = weights

    def _check_whole(self, items: Items, name: str) -> Array:
        return check_sites(items, name)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        sites = check_sites(items, "queries" if query else "references")
        if self.weights is not None and len(sites) and sites.shape[1] != len(self.weights):
            raise ValueError(
                f"The sites have {sites.shape[1]} points, but {self!r} expects {len(self.weights)}."
            )
        return centred(sites)

    def _check_compatible(self, queries: Array, references: Array) -> None:
        if len(queries) and len(references) and queries.shape[1:] != references.shape[1:]:
            raise ValueError(
                f"The queries have shape {queries.shape[1:]} and the references "
                f"{references.shape[1:]}. Sites need the same points, in the same order."
            )

    def _paired(self, queries: Array, references: Array) -> Array:
        if not len(queries):
            return np.empty(0)
        return self._root_mean(squared_deviations(queries, references))

    def _pairwise(self, queries: Array, references: Array) -> Array:
        values = np.empty((len(queries), len(references)))
        for rows in row_blocks(len(queries), references.size):
            values[rows] = self._root_mean(squared_deviations(queries[rows, None], references))
        return values

    def _root_mean(self, squares: Array) -> Array:
        return np.sqrt(squares.mean(axis=-1) if self.weights is None else squares @ self.weights)


def centred(sites: Array) -> Array:
    return sites - sites.mean(axis=1, keepdims=True)


def squared_deviations(ours: Array, theirs: Array) -> Array:
    """Of each point of centred sites, after Kabsch's rotation of `theirs` onto `ours`."""
    left, _, right = np.linalg.svd(theirs.mT @ ours)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return np.sum((ours - theirs @ (left @ right)) ** 2, axis=-1)
