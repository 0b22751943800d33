"""Forms for bags of vectors. `FactorForm` documents the methods."""

import numpy as np

from similearn._kernels.bags import closest_members
from similearn._utils.memory import cut_by_work
from similearn._utils.typing import Array

from .forms import FactorForm


class ClosestPairForm:
    """The least squared distance between the vectors of two bags, as a function of L.

    Bag k is the rows `starts[k] : starts[k + 1]` of `members`. A gradient passes through the
    vectors that were the closest in the last call of `values`, which must be of the same pairs.
    """

    def __init__(self, members: FactorForm, starts: Array) -> None:
        self._members, self._starts = members, np.array(starts, np.intp)

    def embed(self, factor: Array) -> None:
        self._members.embed(factor)

    def values(self, left: Array, right: Array) -> Array:
        points, sizes = self._members.embedding, np.diff(self._starts)
        ours, theirs = self.closest = np.empty((2, len(left)), np.int32)
        squares, work = np.empty(len(left)), sizes[left] * sizes[right] * points.shape[1]

        def search(part: slice) -> None:
            found = ours[part], theirs[part], squares[part]
            closest_members(points, self._starts, left[part], right[part], *found)

        self._members.workers.run(search, cut_by_work(work), work.sum())
        return squares

    def gradient(self, left: Array, right: Array, weights: Array) -> Array:
        return self._members.gradient(self.closest[0], self.closest[1], weights)

    def scatter(self, left: Array, right: Array, weights: Array) -> Array:
        return self._members.scatter(self.closest[0], self.closest[1], weights)


class ScatterForm:
    """⟨S_ci, M_c⟩ for an item i and a class c, as a function of the stack of the classes' L.

    `scatters[c, i]` is the upper triangle of S_ci. A pair is (i, n + c), for n items.
    """

    def __init__(self, scatters: Array, width: int) -> None:
        self._scatters, self._width, self._n_items = scatters, width, scatters.shape[1]
        self._upper = np.triu_indices(width)

    def embed(self, factors: Array) -> None:
        self._factors, (rows, columns) = factors, self._upper
        entries = (factors.mT @ factors)[:, rows, columns] * np.where(rows == columns, 1, 2)
        self._values = (self._scatters @ entries[:, :, None])[:, :, 0]

    def values(self, left: Array, right: Array) -> Array:
        return self._values[right - self._n_items, left]

    def gradient(self, left: Array, right: Array, weights: Array) -> Array:
        return 2 * self._factors @ self.scatter(left, right, weights)

    def scatter(self, left: Array, right: Array, weights: Array) -> Array:
        table = np.zeros(self._scatters.shape[:2])
        np.add.at(table, (right - self._n_items, left), weights)
        sums, (rows, columns) = np.empty((len(table), self._width, self._width)), self._upper
        sums[:, rows, columns] = sums[:, columns, rows] = (table[:, None] @ self._scatters)[:, 0]
        return sums
