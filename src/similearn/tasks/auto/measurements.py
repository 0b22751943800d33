"""Exams for supervision that was measured: real targets, distances and alignments."""

from typing import Any

import numpy as np

from similearn._utils.items import take
from similearn._utils.labels import real_values
from similearn._utils.typing import Array, Items
from similearn.constraints import Pairs
from similearn.evaluation.alignment import as_path, path_error, true_paths
from similearn.evaluation.distances import measured_distances
from similearn.search.listed import closeness
from similearn.search.resolve import resolve_metric
from similearn.search.top import top_k
from similearn.structures.series import check_series

from .exams import Exam, Fold, OrderExam
from .scores import Marks


class ValueExam(Exam):
    """The share of the targets' variance that the mean of the k closest training rows explains."""

    def __init__(self, X: Items, y: Any, n_neighbors: int, n_folds: int, seed: int) -> None:
        y = real_values(y)
        rows = np.flatnonzero(~np.isnan(y))
        if not len(rows) or not np.ptp(y[rows]):
            raise ValueError("y has only one value, so no metric predicts it better than another.")
        self.n_neighbors, self.measure = n_neighbors, f"{n_neighbors}-NN R²"
        self._standard = (y - y[rows].mean()) / y[rows].std()
        super().__init__(X, y, rows, n_folds, seed)

    def training(self, held: Array, size: int | None, rng: Any) -> tuple[Array, Any]:
        rows = np.sort(rng.permutation(np.setdiff1d(self.items, held))[:size])
        return rows, self.y[rows]

    def marks(self, model: Any, fold: Fold) -> Marks:
        k = min(self.n_neighbors, len(fold.rows))
        nearest = top_k(model, take(self.X, fold.held), take(self.X, fold.rows), k)[1]
        predicted = self._standard[fold.rows[nearest]].mean(axis=1)
        errors = predicted - self._standard[fold.held]
        # Against another row's target, the expected squared error is 1 + predicted².
        return Marks(fold.held, 1 - errors**2, np.ones(len(errors)), -(predicted**2))


class DistanceExam(OrderExam):
    """How nearly proportional the metric is to the distances measured between held-out items."""

    def __init__(self, X: Items, y: Pairs, n_folds: int, seed: int) -> None:
        measured_distances(y)
        super().__init__(X, y, n_folds, seed)
        self.measure = "1 - STRESS²"

    def marks(self, model: Any, fold: Fold) -> Marks:
        y: Any = self.tested(fold.held)
        if y.n_constraints < 2 or not y.values.any():
            return Marks.none()
        metric, X = resolve_metric(model, self.X)
        if metric.greater_is_closer:
            raise ValueError("It learns a similarity, which is no match for measured distances.")
        measured = y.values / np.sqrt(np.average(y.values**2, weights=y.weights))

        def marks_of(distances: Array) -> Array:
            weighted = y.weights * distances
            factor = (weighted @ measured) / (weighted @ distances or 1.0)
            return 1 - (factor * distances - measured) ** 2

        distances = -closeness(metric, X, y.indices)
        blind = marks_of(np.random.default_rng(0).permutation(distances))
        return Marks(y.indices[:, 0], marks_of(distances), y.weights, blind)


class AlignmentExam(OrderExam):
    """How far the warping paths between held-out series are from the true ones.

    The error is a share of the query's length. A blind guess is the straight path.
    """

    def __init__(self, X: Items, y: Pairs, n_folds: int, seed: int) -> None:
        super().__init__(X, true_paths(check_series(X), y)[0], n_folds, seed)
        self.measure = "1 - alignment error"

    def marks(self, model: Any, fold: Fold) -> Marks:
        if not (y := self.tested(fold.held)).n_constraints:
            return Marks.none()
        metric, X = resolve_metric(model, self.X)
        series, errors = check_series(X), []
        for (a, b), truth in zip(y.indices, true_paths(series, y)[1], strict=True):
            found = metric.align(series[a], series[b])
            straight = as_path([[0, 0]], len(series[a]), len(series[b]))
            errors.append([path_error(path, truth) / len(series[a]) for path in (found, straight)])
        own, blind = 1 - np.transpose(errors)
        return Marks(y.indices[:, 0], own, y.weights, blind)
