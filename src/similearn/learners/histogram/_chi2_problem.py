"""χ²-LMNN's objective, as a function of the logits of its map."""

import numpy as np
from scipy.special import softmax

from similearn._kernels.chi_squared import (
    add_chi_squared_gradient,
    chi_squared_block,
    chi_squared_pairs,
)
from similearn._utils.labels import Labels
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.metrics import ChiSquared
from similearn.metrics.histogram import padded
from similearn.search.mining import closest_of_own_class

_BLOCK = 128


class ChiSquaredProblem:
    """`shares` are in class order, and their dtype is that of the arithmetic.

    The margin is `margin` times the median distance of a target under `start`.
    """

    def __init__(
        self,
        shares: Array,
        labels: Labels,
        start: Array,
        n_neighbors: int,
        n_impostors: int,
        push_weight: float,
        margin: float,
        workers: Workers,
    ) -> None:
        self._shares, self._codes, self._workers = shares, labels.codes, workers
        self._push_weight = push_weight
        k = int(min(n_neighbors, labels.sizes.max() - 1))
        self._n_impostors = int(min(n_impostors, len(shares) - labels.sizes.min()))
        lengths, self._targets = closest_of_own_class(
            ChiSquared(), shares, labels, k, workers.n_threads
        )
        self.share_of_copies = float(np.mean(lengths[self._targets >= 0] == 0))
        self.move_to(start)
        self.find_impostors()
        near, far = self._values(self._targets), self._values(self._impostors)
        # Where every target is a copy of its row, only the impostors have a scale.
        typical = near[near > 0] if near.any() else far[far > 0]
        self.margin = margin * float(np.median(typical)) if len(typical) else margin

    def move_to(self, logits: Array) -> None:
        self.map = softmax(logits, axis=0)
        self._images = padded(self._times(self._shares, self.map.T))

    def find_impostors(self) -> None:
        """Each row's closest rows of other classes under the present map; -1 is a gap."""
        images, m = self._images, self._n_impostors

        def closest(rows: slice) -> Array:
            values = np.empty((rows.stop - rows.start, len(images)), images.dtype)
            chi_squared_block(images[rows], images, values)
            values[self._codes[rows, None] == self._codes] = np.inf
            found = np.argpartition(values, m - 1, axis=1)[:, :m]
            return np.where(np.take_along_axis(values, found, 1) < np.inf, found, -1)

        blocks = self._workers.map(closest, slices(len(images), _BLOCK), len(images) * images.size)
        self._impostors = np.vstack(list(blocks))

    def evaluate(self) -> tuple[float, Array]:
        """The objective over the impostors last found, and its gradient in the logits."""
        mu, is_target = self._push_weight, self._targets >= 0
        near, far = self._values(self._targets), self._values(self._impostors)
        excess = self.margin + near[:, :, None] - far[:, None]
        violated = (excess > 0) & is_target[:, :, None] & (self._impostors >= 0)[:, None]
        value = (1 - mu) * near.sum(dtype=float) + mu * excess.sum(where=violated, dtype=float)

        slopes = np.zeros_like(self._images)
        for others, weights in (
            (self._targets, (1 - mu) * is_target + mu * violated.sum(axis=2)),
            (self._impostors, -mu * violated.sum(axis=1)),
        ):
            add_chi_squared_gradient(self._images, *_listed(others), weights.ravel(), slopes)
        in_map = self.map * self._times(slopes[:, : len(self.map)].T, self._shares)
        return float(value), in_map - self.map * in_map.sum(axis=0)

    def _values(self, others: Array) -> Array:
        (left, right), out = _listed(others), np.empty(others.size, self._images.dtype)
        work = 4 * others.size * self._images.shape[1]
        self._workers.run(
            lambda part: chi_squared_pairs(self._images, left[part], right[part], out[part]),
            self._workers.share(len(out), work),
            work,
        )
        return out.reshape(others.shape)

    def _times(self, left: Array, right: Array) -> Array:
        work = left.size * right.shape[1] / 8
        blocks = self._workers.map(lambda rows: left[rows] @ right, slices(len(left), _BLOCK), work)
        return np.vstack(list(blocks))


def _listed(others: Array) -> tuple[Array, Array]:
    """Each row with each of its `others`; with itself for a gap."""
    left = np.repeat(np.arange(len(others)), others.shape[1])
    return left, np.where(others.ravel() >= 0, others.ravel(), left)
