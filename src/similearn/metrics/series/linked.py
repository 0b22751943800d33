"""A distance along weighted links between the steps of two series."""

from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.ragged import Ragged
from similearn._utils.typing import Array, Items
from similearn.metrics.mahalanobis import Euclidean, check_local
from similearn.structures.series import resample

from .base import SeriesMetric


class LinkedDistance(SeriesMetric):
    """The root of Σ mᵢⱼ d²(x'ᵢ, xⱼ) / Σ mᵢⱼ, for a query x and a reference x' with links m.

    Both are first stretched to the prototypes' length. A reference has the links of its nearest
    prototype, which are its own if it is one. A series need not be at distance zero from itself.
    `DiscriminativeMatching` makes one.

    Parameters
    ----------
    prototypes : array of shape (n, length, n_channels)
    links : array of shape (n, length, 2 r + 1)
        `links[p, i, k]` is m between step i of prototype p and step i + k - r of a query.
    local : Mahalanobis, or a matrix M or its diagonal, optional
        d. By default it is Euclidean.
    """

    def __init__(self, prototypes: Any, links: Any, *, local: Any = None) -> None:
        self.prototypes, self.links = (
            read_only_copy(np.asarray(given, np.float64)) for given in (prototypes, links)
        )
        self.local, shape = check_local(local), self.links.shape
        is_shaped = self.prototypes.ndim == len(shape) == 3 and self.prototypes.size
        if not (is_shaped and shape[:2] == self.prototypes.shape[:2] and shape[2] % 2):
            raise ValueError(
                "prototypes and links need shapes (n, length, d), (n, length, 2r + 1)."
            )
        if not (self.links.min() >= 0 and (self.links.sum(axis=(1, 2)) > 0).all()):
            raise ValueError("links cannot be negative, and each prototype needs some.")
        steps = self._stretched(self._steps(self.prototypes, query=False))
        self._centre = steps.mean(axis=(0, 1))
        self._flat = (steps - self._centre).reshape(len(steps), -1)

    def matrix(self, prototype: int) -> Array:
        """Its m, with a row for each of its own steps and a column for each of a query's."""
        _, length, width = self.links.shape
        check_memory(8 * length * (length + width), f"The matrix of {length} steps", "Read links")
        padded, rows = np.zeros((length, length + width - 1)), np.arange(length)[:, None]
        padded[rows, rows + np.arange(width)] = self.links[prototype]
        return padded[:, width // 2 : width // 2 + length]

    def _stretched(self, steps: Ragged) -> Array:
        series = np.split(steps.entries, steps.starts[1:-1])
        return np.array([resample(one, self.links.shape[1]) for one in series])

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        """The square of the distance is the inner product of the two sides' rows."""
        steps, n_channels = self._steps(items, query=query), len(self._centre)
        if not len(steps):
            return np.empty((0, self.links.shape[1] * (n_channels + 1) + 1))
        if steps.entries.shape[1] != n_channels:
            raise ValueError(
                f"The series have {steps.entries.shape[1]} channels, and this metric is for "
                f"{n_channels}. A series has the shape (time, channel)."
            )
        series = self._stretched(steps) - self._centre
        flat, squares = series.reshape(len(series), -1), np.sum(series**2, axis=2)
        if query:
            return np.c_[squares, flat, np.ones(len(flat))]
        blocks = row_blocks(len(flat), len(self._flat))
        nearest = [Euclidean()._pairwise(flat[b], self._flat).argmin(axis=1) for b in blocks]
        rows, (length, width) = [], self.links.shape[1:]
        targets = np.arange(length)[:, None] + np.arange(width) - width // 2
        inside = (targets >= 0) & (targets < length)
        sources, targets = np.nonzero(inside)[0], targets[inside]
        for own, own_squares, prototype in zip(series, squares, np.hstack(nearest), strict=True):
            links = self.links[prototype][inside]
            sums = [np.bincount(targets, links * channel[sources], length) for channel in own.T]
            totals, constant = np.bincount(targets, links, length), links @ own_squares[sources]
            rows.append(np.r_[totals, -2 * np.ravel(sums, "F"), constant] / links.sum())
        return np.array(rows)

    def _paired(self, queries: Array, references: Array) -> Array:
        return np.sqrt(np.maximum(np.einsum("ij,ij->i", queries, references), 0))

    def _pairwise(self, queries: Array, references: Array) -> Array:
        return np.sqrt(np.maximum(queries @ references.T, 0))
