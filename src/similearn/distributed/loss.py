"""A `MarginLoss` that is the sum of one on each shard."""

import copy
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.learners._supervision import curvature_weights, squared_lengths
from similearn.learners.mahalanobis._recipe import Recipe
from similearn.optim.comparisons import Comparisons, MarginLoss
from similearn.optim.forms import FactorForm
from similearn.optim.losses import MARGIN_LOSSES
from similearn.optim.scalar import MovingRoot
from similearn.optim.terms import Tangent, Term
from similearn.optim.weight_forms import DiagonalForm

from .cluster import ClusterShards


class Posed(NamedTuple):
    points: Array
    pairs: Comparisons
    recipe: Recipe
    #: The rows of L; None for a diagonal.
    n_components: int | None
    #: The loss as it is minimised, once that has moved. The hinge's holds the shard's duals.
    stand_in: Any = None
    #: At a threshold of zero, while one is sought.
    excess: Any = None

    def loss(self, workers: Workers, threshold: float) -> MarginLoss:
        """A new one for each job, since it writes to its form and its stand-in."""
        points, recipe = self.points, self.recipe
        form: Any = (
            DiagonalForm(points, workers)
            if self.n_components is None
            else FactorForm(points, self.n_components, workers)
        )
        loss = MarginLoss(form, self.pairs, MARGIN_LOSSES[recipe.loss], recipe.margin, threshold)
        loss.stand_in = copy.copy(self.stand_in or loss.stand_in)
        return loss


class ClusterLoss(Term):
    """The shards are `Posed`. They all have one threshold, which the client finds."""

    def __init__(self, shards: ClusterShards, recipe: Recipe, *, has_threshold: bool) -> None:
        self._shards, self._has_duals = shards, recipe.loss == "hinge"
        self._root = MovingRoot() if has_threshold and recipe.threshold is None else None
        self.threshold = recipe.threshold or 0.0

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, gradient = self._shards.total(_value_and_gradient, point, self._threshold_at(point))
        return value, gradient

    def exact(self, point: Array) -> tuple[float, float]:
        value, slack = self._shards.total(_exact, point, self._threshold_at(point))
        return value, slack

    def tangent(self, point: Array) -> Tangent:
        return Tangent(*self._shards.total(_tangent, point, self._threshold_at(point)))

    def advance(self, point: Array) -> None:
        if self._has_duals:
            self._shards = self._shards.map(_advanced, point, self._threshold_at(point))

    def sharpen(self) -> None:
        if self._has_duals:
            self._shards = self._shards.map(_sharpened)

    def curvature(self, unit: float) -> tuple[Array, float]:
        scatter, weight = self._shards.total(_curvature, unit)
        return scatter, weight

    def largest_excess(self, point: Array) -> float:
        return float(max(self._shards.gather(_largest_excess, point, self._threshold_at(point))))

    def move_threshold(self, factor: Array) -> None:
        """To the best for another map of the points."""
        self._balance(_with_excess_under, factor)

    def _threshold_at(self, point: Array) -> float:
        self._balance(_with_excess, point)
        return self.threshold

    def _balance(self, job: Any, point: Array) -> None:
        if self._root is not None:
            shards = self._shards.map(job, point)
            self.threshold = self._root.find(lambda b: shards.total(_threshold_slope, b)[0])


def _value_and_gradient(shard: Posed, workers: Workers, point: Array, threshold: float) -> Any:
    return shard.loss(workers, threshold)(point)


def _exact(shard: Posed, workers: Workers, point: Array, threshold: float) -> Any:
    return shard.loss(workers, threshold).exact(point)


def _tangent(shard: Posed, workers: Workers, point: Array, threshold: float) -> Any:
    return tuple(shard.loss(workers, threshold).tangent(point))


def _largest_excess(shard: Posed, workers: Workers, point: Array, threshold: float) -> Any:
    return shard.loss(workers, threshold).excess(point).max()


def _advanced(shard: Posed, workers: Workers, point: Array, threshold: float) -> Posed:
    (loss := shard.loss(workers, threshold)).advance(point)
    return shard._replace(stand_in=loss.stand_in)


def _sharpened(shard: Posed, workers: Workers) -> Posed:
    (loss := shard.loss(workers, 0.0)).sharpen()
    return shard._replace(stand_in=loss.stand_in)


def _curvature(shard: Posed, workers: Workers, unit: float) -> tuple[Array, float]:
    pairs, weights = shard.pairs, curvature_weights(shard.points, shard.pairs, unit)
    return shard.loss(workers, 0.0).form.scatter(pairs.left, pairs.right, weights), weights.sum()


def _with_excess(shard: Posed, workers: Workers, point: Array) -> Posed:
    return shard._replace(excess=shard.loss(workers, 0.0).excess(point))


def _with_excess_under(shard: Posed, workers: Workers, factor: Array) -> Posed:
    squares = squared_lengths(shard.points @ factor.T, np.c_[shard.pairs.left, shard.pairs.right])
    return shard._replace(excess=shard.loss(workers, 0.0).excess_at(squares))


def _threshold_slope(shard: Posed, workers: Workers, threshold: float) -> tuple[float]:
    return (shard.loss(workers, 0.0).threshold_slope(shard.excess, threshold),)
