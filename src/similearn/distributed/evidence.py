"""Constraints in shards, as the regularised fit uses them."""

from typing import NamedTuple

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.constraints import Constraints
from similearn.learners._supervision import squared_lengths
from similearn.learners.mahalanobis._penalties import Load
from similearn.learners.mahalanobis._recipe import Recipe
from similearn.learners.mahalanobis._shapes import Shape
from similearn.learners.mahalanobis._space import WorkingSpace
from similearn.optim.comparisons import Comparisons
from similearn.optim.terms import Term

from .cluster import ClusterShards
from .loss import ClusterLoss, Posed

#: A round of the search for the median cuts its range into this many.
_PROBES = 4096


class Compared(NamedTuple):
    """`rows` are those of the points in X."""

    points: Array
    rows: Array
    constraints: Constraints


class ClusterEvidence:
    """The `Evidence` of shards that are `Compared`.

    A row or a pair may be in several shards. To count it once, it is sent to one by its number.
    """

    def __init__(self, shards: ClusterShards, kind: str, weight: float) -> None:
        self._shards, self.kind = shards, kind
        self._distinct = shards.exchanged(_by_row, _distinct)
        n_rows, self._n_pairs = self._distinct.total(_counts)
        self.load = Load(float(weight), n_rows)

    def typical_square(self, space: WorkingSpace) -> float:
        self._scale = space.column_scales.max()
        middle = [self._ranked(rank) for rank in {(self._n_pairs - 1) // 2, self._n_pairs // 2}]
        del self._distinct
        return float(np.mean(middle))

    def pose(self, shape: Shape, recipe: Recipe, unit: float) -> tuple[Term, Array, float]:
        gain = shape.space.column_scales.max() / self._scale
        n_components = getattr(shape.form, "n_components", None)
        posed = self._shards.map(_posed, gain, recipe, n_components)
        del self._shards
        self._loss = ClusterLoss(posed, recipe, has_threshold=self.kind == "pairs")
        return self._loss, *self._loss.curvature(unit)

    def verdict(self, point: Array, cut: Array | None) -> tuple[float, float]:
        worst = self._loss.largest_excess(point)
        if cut is not None:
            self._loss.move_threshold(cut)
        return worst, self._loss.threshold

    def _ranked(self, rank: int) -> float:
        """The square with so many below it. Positive floats are in the order of their bits."""
        low, high = 0, int(np.array(np.inf).view(np.int64))
        while high - low > 1:
            probes = np.array([low + (high - low) * i // _PROBES for i in range(_PROBES + 1)])
            (counts,) = self._distinct.total(_count_up_to, probes)
            place = np.searchsorted(counts, rank, side="right")
            low, high = int(probes[place - 1]), int(probes[place])
        return float(np.array(high).view(np.float64))


def _by_row(shard: Compared, workers: Workers, n_shards: int) -> list[tuple[Array, ...]]:
    pairs = Comparisons(shard.constraints)
    places = np.column_stack([pairs.left, pairs.right])
    rows, squares = shard.rows[np.unique(places)], squared_lengths(shard.points, places)
    ends, squares = shard.rows[places[squares > 0]], squares[squares > 0]
    homes, row_homes = ends.sum(axis=1) % n_shards, rows % n_shards
    return [
        (rows[row_homes == home], ends[homes == home], squares[homes == home])
        for home in range(n_shards)
    ]


def _distinct(pieces: tuple[tuple[Array, ...], ...]) -> tuple[int, Array]:
    """How many rows there are, and the pairs' squares in order."""
    rows, ends, squares = map(np.concatenate, zip(*pieces, strict=True))
    order = np.lexsort(ends.T)
    is_first = np.diff(ends[order], axis=0, prepend=-1).any(axis=1)
    return len(np.unique(rows)), np.sort(squares[order[is_first]])


def _counts(shard: tuple[int, Array], workers: Workers) -> tuple[int, int]:
    return shard[0], len(shard[1])


def _count_up_to(shard: tuple[int, Array], workers: Workers, bits: Array) -> tuple[Array]:
    return (np.searchsorted(shard[1].view(np.int64), bits, side="right"),)


def _posed(
    shard: Compared, workers: Workers, gain: float, recipe: Recipe, n_components: int | None
) -> Posed:
    return Posed(gain * shard.points, Comparisons(shard.constraints), recipe, n_components)
