"""`RegularizedMahalanobis` on shards. The client runs its solver, on exact sums over them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.learners._supervision import AllSkippedError, mined, usable
from similearn.learners.mahalanobis._space import WorkingSpace
from similearn.learners.mahalanobis.regularized import RegularizedMahalanobis
from similearn.metrics import Mahalanobis

from .evidence import ClusterEvidence, Compared
from .shuffle import Shard
from .training import Training, has_contrast, require_weights, weights_by_sign


class _Mining(NamedTuple):
    n_neighbors: int
    n_impostors: int
    #: Of the last pass.
    metric: Mahalanobis | None


def fit_batch(learner: RegularizedMahalanobis, training: Training) -> None:
    recipe, kind = learner._recipe(), training.kind
    dtype = learner._check_vectors(training.head).dtype
    learner._check_threshold(recipe, kind)
    if {"laplacian", "mmd"} & set(recipe.penalties) or learner.unlabeled_label is not None:
        raise ValueError(
            "On a cluster, RegularizedMahalanobis has no 'laplacian' or 'mmd' penalty, and no "
            "unlabeled_label. Mark unlabelled rows with None or NaN."
        )
    with training.shards() as shards:
        if kind == "labels":
            factors = shards.gather(_factor_of_shard)
        else:
            factors = training.items.gather(_factor)
        rows = _rows_like(factors, np.finfo(dtype).eps)
        space = WorkingSpace(rows, standardise=learner.scale == "auto", rotate=recipe.rotates)
        mining = _Mining(learner.n_neighbors, learner.n_impostors, None)
        for _ in range(learner.n_passes if kind == "labels" else 1):
            compared = shards.map(_compared, space, mining).warned()
            if kind != "labels":
                del shards.futures[:]  # The workers need not keep the rows twice.
            weights = np.array(compared.gather(_weights))
            signs = (True, False) if recipe.threshold is None else ()
            require_weights(weights.sum(axis=0), kind, "RegularizedMahalanobis", signs)
            evidence = ClusterEvidence(compared.where(weights.any(axis=1)), kind, weights.sum())
            del compared
            threshold = learner._minimise(space, evidence, recipe, {})
            if not learner.feature_weights_.any():
                break
            mining = mining._replace(metric=learner.metric_)
    learner.threshold_ = threshold if kind == "pairs" else None


class _Factor(NamedTuple):
    """Some rows: their count, their mean, and R, for which RᵀR is their scatter."""

    n_rows: int
    mean: Array
    root: Array


def _factor(X: Array) -> _Factor:
    offsets = np.subtract(X, X[0], dtype=np.float64)  # So a constant column is exactly zero.
    mean = offsets.mean(axis=0)
    return _Factor(len(X), X[0] + mean, _root(offsets - mean))


def _root(rows: Array) -> Array:
    return linalg.qr(rows, mode="r")[0][: rows.shape[1]].copy()


def _factor_of_shard(shard: Shard, workers: Workers) -> _Factor | None:
    return _factor(shard.items) if len(shard.items) else None


def _rows_like(factors: list[Any], rounding: float) -> Array:
    """A few rows with the mean and the covariance of all, which is what a `WorkingSpace` reads."""
    counts, means, roots = zip(*filter(None, factors), strict=True)
    offsets = np.array(means) - means[0]
    shift = np.average(offsets, axis=0, weights=counts)
    between = np.sqrt(counts)[:, None] * (offsets - shift)
    root = _root(np.vstack([*roots, between])) / np.sqrt(sum(counts))
    mean = means[0] + shift
    # A column that varies only in its last digits is a constant that was computed.
    root *= np.sqrt(len(root)) * (linalg.norm(root, axis=0) > 2 * rounding * abs(mean))
    return mean + np.vstack([root, -root])


def _compared(
    shard: Shard, workers: Workers, space: WorkingSpace, mining: _Mining
) -> Compared | None:
    y, points = shard.y, space.coordinates(shard.items)
    if isinstance(y, Labels):
        if not has_contrast(y):
            return None
        seen = points if mining.metric is None else mining.metric.transform(shard.items)
        y = mined("triplets", seen, y, mining.n_neighbors, mining.n_impostors, n_jobs=1)
    try:
        return Compared(points, shard.rows, usable(y, points, keep=(True, False)))
    except AllSkippedError:
        return None


def _weights(shard: Compared | None, workers: Workers) -> Array:
    return weights_by_sign(shard and shard.constraints)
