"""The mean hinge over all the pairs, or all the triplets, of labelled rows, in linear memory."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from similearn._kernels.all_tuples import pair_hinges, triplet_hinges
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array

from .terms import Tangent, Term, inner

_TILE = 256
_SORTED_ENTRIES = 2**17


class Distances:
    """The values d²(xᵢ, xⱼ), as a function of a factor of M."""

    symmetric = True

    def __init__(self, points: Array) -> None:
        self.points = points

    def sides(self, point: Array) -> tuple[Array, Array]:
        """The value of (i, j) is the inner product of row i of one and row j of the other."""
        embedding = self.points @ point.T
        squares, ones = np.sum(embedding**2, axis=1), np.ones(len(embedding))
        return np.c_[-2 * embedding, squares, ones], np.c_[embedding, ones, squares]

    def slope(self, pulled: Array, degrees: Array) -> Array:
        """Of Σ Wᵢⱼ · value, from W X and the sums of W's rows plus those of its columns."""
        half = self.points.T @ (degrees[:, None] / 2 * self.points - pulled)
        return half + half.T

    def gradient(self, point: Array, slope: Array) -> Array:
        return 2 * point @ slope


class Similarities:
    """The values -xᵢᵀMxⱼ, as a function of the entries of M; see `Distances`."""

    symmetric = False

    def __init__(self, points: Array) -> None:
        self.points = points

    def sides(self, point: Array) -> tuple[Array, Array]:
        return -self.points @ point.reshape(self.points.shape[1], -1), self.points

    def slope(self, pulled: Array, degrees: Array) -> Array:
        return -(self.points.T @ pulled).ravel()

    def gradient(self, point: Array, slope: Array) -> Array:
        return slope


class _Pass(NamedTuple):
    point: Array
    rounded: float
    tangent: Tangent


class AllTuples(Term):
    """A hinge whose corner is rounded over ±`width`, since a dual for each tuple would not fit.

    The corner narrows while it hides more than a part of `tol`. The tangent is that of the exact
    hinge at the rounded one's duals, so it is a true bound at any width.
    """

    def __init__(
        self,
        form: Distances | Similarities,
        codes: Array,
        margin: float,
        width: float,
        tol: float,
        workers: Workers,
    ) -> None:
        self.form, self.width = form, width
        self._codes, self._margin, self._tol, self._workers = codes, margin, tol, workers
        self._narrowest = 1e-9 * width
        # The product with the last column gives the sums of W's rows.
        self._padded = np.c_[form.points, np.ones(len(codes))]
        self._last: _Pass | None = None

    def __call__(self, point: Array) -> tuple[float, Array]:
        found = self._pass(point)
        return found.rounded, self.form.gradient(point, found.tangent.slope)

    def tangent(self, point: Array) -> Tangent:
        return self._pass(point).tangent

    def exact(self, point: Array) -> tuple[float, float]:
        value, _, slack = self.tangent(point)
        return value, slack

    def advance(self, point: Array) -> None:
        value, slope, slack = self.tangent(point)
        # Near the optimum, -⟨slope, M⟩ is about the penalty, so this is a share of the objective.
        if slack > self._tol / 4 * (value + abs(inner(slope, point))):
            self.sharpen()

    def sharpen(self) -> None:
        self.width, self._last = max(self.width / 2, self._narrowest), None

    def _pass(self, point: Array) -> _Pass:
        # A solver asks again at the point where it paused, and an answer costs O(n²).
        if self._last is not None and np.array_equal(point, self._last.point):
            return self._last
        (left, right), n_rows = self.form.sides(point), len(self._codes)
        pulled, degrees, sums = np.zeros_like(self._padded), np.zeros(n_rows), np.zeros(3)
        for block_sums, column_sums in self._workers.map(
            lambda rows: self._visit(rows, left[rows], right, pulled[rows]),
            slices(n_rows, self._block_rows),
            n_rows**2 * (pulled.shape[1] + 10),
        ):
            sums += block_sums
            degrees += column_sums
        exact, linear, rounded = (sums / self._n_tuples).tolist()
        slope = self.form.slope(pulled[:, :-1], degrees + pulled[:, -1]) / self._n_tuples
        self._last = _Pass(point.copy(), rounded, Tangent(exact, slope, exact - linear))
        return self._last

    @property
    @abstractmethod
    def _n_tuples(self) -> float: ...
    @property
    @abstractmethod
    def _block_rows(self) -> int: ...

    @abstractmethod
    def _visit(self, rows: slice, left: Array, right: Array, pulled: Array) -> tuple[Array, Array]:
        """The kernel's three sums and the sums of W's columns. Adds W [X, 1] to `pulled`."""


class AllPairs(AllTuples):
    """The mean over all n² ordered pairs of [margin ± (value - threshold)]₊, + within a class."""

    _block_rows = _TILE

    def __init__(
        self,
        form: Distances | Similarities,
        codes: Array,
        margin: float,
        width: float,
        tol: float,
        workers: Workers,
        *,
        threshold: float,
    ) -> None:
        super().__init__(form, codes, margin, width, tol, workers)
        self._threshold = threshold

    @property
    def _n_tuples(self) -> float:
        return float(len(self._codes)) ** 2

    def _visit(self, rows: slice, left: Array, right: Array, pulled: Array) -> tuple[Array, Array]:
        codes, halved = self._codes, self.form.symmetric
        sums, column_sums = np.zeros((3, _TILE)), np.zeros(len(codes))
        scratch, ones = np.empty(len(left) * _TILE), np.ones(len(left))
        for start in range(rows.start if halved else 0, len(codes), _TILE):
            columns = slice(start, start + _TILE)
            tile = scratch[: len(left) * len(codes[columns])].reshape(len(left), -1)
            np.matmul(left, right[columns].T, out=tile)
            copies = 2.0 if halved and start > rows.start else 1.0
            pair_hinges(
                tile, codes[rows], codes[columns], self._margin, self._threshold, self.width,
                copies, *sums,
            )  # fmt: skip
            pulled += tile @ self._padded[columns]
            column_sums[columns] = ones @ tile
        return sums.sum(axis=1), column_sums


class AllTriplets(AllTuples):
    """The mean of [margin + value(i, j) - value(i, k)]₊, for j ≠ i of i's class and k of another.

    Sorting each anchor's values brings the cost of the n³ terms down to O(n² log n).
    """

    @property
    def _n_tuples(self) -> float:
        sizes = np.bincount(self._codes).astype(np.float64)
        return float(np.sum(sizes * (sizes - 1) * (len(self._codes) - sizes)))

    @property
    def _block_rows(self) -> int:
        return max(16, _SORTED_ENTRIES // len(self._codes))

    def _visit(self, rows: slice, left: Array, right: Array, pulled: Array) -> tuple[Array, Array]:
        values, n_rows = left @ right.T, len(right)
        sums = triplet_hinges(
            values, np.argsort(values, axis=1), rows.start, self._codes, self._margin, self.width,
            np.empty((2, n_rows)), np.empty((2, n_rows), np.intp), np.empty(n_rows),
        )  # fmt: skip
        pulled += values @ self._padded
        return np.array(sums), values.sum(axis=0)
