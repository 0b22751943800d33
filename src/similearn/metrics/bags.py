"""Distances between bags of vectors."""

from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.items import count
from similearn._utils.memory import cut_by_work
from similearn._utils.ragged import Bundle, Ragged
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_weights
from similearn.structures.bags import check_bags, packed

from ._names import check_names, named_parts
from ._vectors import squared_distances
from .base import Metric
from .mahalanobis import Euclidean, Mahalanobis, check_local
from .matrices import check_factors

#: The vectors on each side of a block of distances.
_BLOCK = 1024


class _BagMetric(Metric):
    input_kind = "bag"
    non_negative = True

    def _check_whole(self, items: Items, name: str) -> list[Array]:
        return check_bags(items, name)

    def _bags(self, items: Items, *, query: bool) -> Ragged:
        return packed(check_bags(items, "queries" if query else "references"))


class ClosestPair(_BagMetric):
    """The distance between the closest two vectors of two bags.

    A bag is an array of shape (n_vectors, n_features), and a lone vector is a bag of one.

    Parameters
    ----------
    local : Mahalanobis or its matrix, optional
        The distance between vectors; Euclidean by default.

    Examples
    --------
    >>> ClosestPair()([[0, 0], [10, 0]], [[10, 2], [50, 50]])
    2.0
    """

    symmetric = True

    def __init__(self, local: Any = None) -> None:
        self.local: Mahalanobis | None = check_local(local)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Ragged:
        bags = self._bags(items, query=query)
        if self.local is None or not len(bags):
            return bags
        return Ragged(self.local.transform(bags.entries), bags.starts)

    def _check_compatible(self, queries: Ragged, references: Ragged) -> None:
        if len(queries) and len(references):
            Euclidean()._check_compatible(queries.entries, references.entries)

    def _paired(self, queries: Ragged, references: Ragged) -> Array:
        pairs = zip(queries.split(), references.split(), strict=True)
        return np.sqrt([squared_distances(ours, theirs).min() for ours, theirs in pairs])

    def _pairwise(self, queries: Ragged, references: Ragged) -> Array:
        squares = np.empty((len(queries), len(references)))
        for columns in cut_by_work(references.lengths, _BLOCK):
            theirs = references[columns]
            for rows in cut_by_work(queries.lengths, _BLOCK):
                ours = queries[rows]
                block = squared_distances(ours.entries, theirs.entries)
                block = np.minimum.reduceat(block, ours.starts[:-1], axis=0)
                squares[rows, columns] = np.minimum.reduceat(block, theirs.starts[:-1], axis=1)
        return np.sqrt(squares)


class NearestDescriptors(_BagMetric):
    """√(mean of ‖L (x - x')‖²) over the query's vectors x, with x' the nearest in the reference.

    "Nearest" is by the Euclidean distance, whatever L is. When the reference is the pool of a
    class's descriptors, this is the image-to-class distance, (9.1) and (9.2) of the book.

    Parameters
    ----------
    factors : array of shape (m, r, d), optional
        An L for each class; by default the identity.
    names : sequence of length m, optional
        `reference_info` may give one for each reference, to choose its L. A reference that has
        none gets the mean of the matrices LᵀL.
    scales : array of shape (d,), optional
        Every vector is multiplied by these first.

    Examples
    --------
    >>> NearestDescriptors()([[0.0], [10.0]], [[1.0], [3.0], [17.0]])
    5.0
    """

    _info_is_optional = True

    def __init__(self, factors: Any = None, *, names: Any = None, scales: Any = None) -> None:
        self.factors = None if factors is None else check_factors(factors)
        self.names = check_names(names, 0 if self.factors is None else len(self.factors))
        self._width = None if self.factors is None else self.factors.shape[2]
        if scales is not None:
            scales = read_only_copy(check_weights(scales, self._width or len(scales), "scales"))
        self.scales = scales
        if self.factors is not None:
            stacked = np.vstack(list(self.factors)) / np.sqrt(len(self.factors))
            self._by_number = (*self.factors, np.asarray(np.linalg.qr(stacked, mode="r")))

    def _encode(self, items: Items, info: Items, *, query: bool) -> Bundle:
        bags, width = self._bags(items, query=query), self._width or np.size(self.scales)
        if len(bags) and (self._width or self.scales is not None):
            self._check_width(bags.entries, width)
            bags = Ragged(bags.entries * (1 if self.scales is None else self.scales), bags.starts)
        info = None if query else info
        return Bundle(bags, named_parts(self.names, info, count(bags), "reference"))

    def _check_compatible(self, queries: Bundle, references: Bundle) -> None:
        ClosestPair()._check_compatible(queries.parts[0], references.parts[0])

    def _paired(self, queries: Bundle, references: Bundle) -> Array:
        triples = zip(queries.parts[0].split(), *self._pools(references), strict=True)
        return np.sqrt([self._squares(*triple).mean() for triple in triples])

    def _pairwise(self, queries: Bundle, references: Bundle) -> Array:
        bags = queries.parts[0]
        sums = [
            np.add.reduceat(self._squares(bags.entries, pool, number), bags.starts[:-1])
            for pool, number in zip(*self._pools(references), strict=True)
        ]
        return np.sqrt(np.transpose(sums) / bags.lengths[:, None])

    def _pools(self, references: Bundle) -> tuple[list[Array], Array]:
        return references.parts[0].split(), references.parts[1]

    def _squares(self, vectors: Array, pool: Array, number: int) -> Array:
        offsets = vectors - pool[Euclidean()._closest(vectors, pool, 1)[:, 0]]
        offsets = offsets if self.factors is None else offsets @ self._by_number[number].T
        return np.einsum("ij,ij->i", offsets, offsets)
