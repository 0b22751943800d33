"""`sample_task`: which of several tasks each row belongs to."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from similearn._utils.items import take
from similearn._utils.labels import Labels, encode_labels
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_features
from similearn.constraints import Constraints, TwoSided
from similearn.constraints.checks import check_supervision
from similearn.evaluation import comparison_accuracy
from similearn.metrics import Metric


def _encoded(sample_task: Any, n_rows: int) -> Labels:
    try:
        tasks = encode_labels(sample_task)
    except ValueError as error:
        raise ValueError(f"sample_task must name tasks as labels name classes. {error}") from None
    if len(tasks.codes) != n_rows:
        raise ValueError(f"sample_task has {len(tasks.codes)} entries for {n_rows} rows.")
    if (tasks.codes < 0).any():
        raise ValueError(f"sample_task names no task for row {tasks.codes.argmin()}.")
    return tasks


def encode_tasks(sample_task: Any, n_rows: int, kept: Array) -> Labels:
    """The tasks of the `kept` rows; without `sample_task`, one task."""
    tasks = _encoded(np.zeros(n_rows, int) if sample_task is None else sample_task, n_rows)
    return Labels(tasks.classes, tasks.codes[kept])


def split_by_task(y: Any, tasks: Labels) -> Iterator[tuple[Array, Any]]:
    """Each task's rows, and its own `Labels` or constraints over them."""
    if len(tasks.classes) == 1:
        yield tasks.order, y
        return
    if not isinstance(y, Labels) and np.ptp(tasks.codes[y.indices], axis=1).any():
        raise ValueError(f"Some {y.kind} join rows of different tasks. Keep each within one.")
    parts = np.split(tasks.order, tasks.starts[1:-1])
    for name, rows in zip(tasks.classes.tolist(), parts, strict=True):
        if isinstance(y, Labels):
            own = encode_labels(y.codes[rows])
            is_usable = len(own.classes) > 1 and own.sizes.max() > 1
        else:
            own = y[rows]
            is_usable = own.n_constraints > 0
        if not is_usable:
            raise ValueError(
                f"Task {name!r} has nothing to compare: it needs constraints, or two rows of one "
                "class and a row of another. Drop its rows, or merge it with another task."
            )
        yield rows, own


def task_numbers(sample_task: Any, names: list[Any], n_rows: int) -> Array:
    """For new rows, the place of each one's task among the `names` that were fitted."""
    if sample_task is None:
        raise ValueError(
            "This model was fitted on several tasks, so it needs sample_task. A Pipeline or a "
            "search passes it on only with metadata routing. For the shared metric, use metric_."
        )
    tasks = _encoded(sample_task, n_rows)
    if unknown := [name for name in tasks.classes.tolist() if name not in names]:
        raise ValueError(f"sample_task names {unknown[0]!r}, and the fitted tasks are {names}.")
    return np.array([names.index(name) for name in tasks.classes.tolist()])[tasks.codes]


def score_by_task(
    metrics: dict[Any, Metric], X: Matrix, y: Any, sample_weight: Any, sample_task: Any
) -> float:
    """The mean of the tasks' scores, weighted by their numbers of rows."""
    check_supervision(X, y)
    numbers, scores = task_numbers(sample_task, list(metrics), X.shape[0]), []
    for number, metric in enumerate(metrics.values()):
        if len(rows := np.flatnonzero(numbers == number)):
            own = y[rows] if isinstance(y, Constraints) else take(y, rows)
            score = comparison_accuracy(
                metric, X[rows], own, sample_weight=take(sample_weight, rows)
            )
            scores.append(score * len(rows))
    return sum(scores) / len(numbers)


class TaskEmbedding:
    """`transform` and `score` by task. It must precede `Embedding`; see `OnlyForDistances`."""

    metrics_: dict[Any, Any]

    def _is_distance(self) -> bool:
        return True

    @available_if(lambda self: self._is_distance())
    def transform(self, X: Items, *, sample_task: Any = None) -> Array:
        """X Lᵀ. After a fit on several tasks, each row has the L of its `sample_task`."""
        check_is_fitted(self)
        if not hasattr(self, "metrics_"):
            _refuse_tasks(sample_task)
            return super().transform(X)  # type: ignore[misc]
        vectors = check_features(self, X, reset=False)
        numbers = task_numbers(sample_task, list(self.metrics_), vectors.shape[0])
        images = super().transform(X)  # type: ignore[misc]
        values = np.empty(images.shape, vectors.dtype)
        for number, metric in enumerate(self.metrics_.values()):
            values[numbers == number] = metric.transform(vectors[numbers == number])
        if isinstance(images, np.ndarray):
            return values
        images[list(images.columns)] = values  # The container that `set_output` asked for.
        return images

    @available_if(lambda self: self._is_distance())
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`."""
        return super().get_feature_names_out(input_features)  # type: ignore[misc]

    @available_if(lambda self: self._is_distance())
    def fit_transform(self, X: Items, y: Any = None, *, sample_task: Any = None) -> Array:
        """`fit`, then `transform`."""
        return self.fit(X, y, sample_task=sample_task).transform(X, sample_task=sample_task)  # type: ignore[attr-defined]

    def score(
        self, X: Items, y: Any, sample_weight: Any = None, *, sample_task: Any = None
    ) -> float:
        """The share of comparisons in order; with tasks, within each one under its own metric."""
        if not hasattr(self, "metrics_"):
            _refuse_tasks(sample_task)
            return super().score(X, y, sample_weight)  # type: ignore[misc]
        X = check_features(self, X.stacked() if isinstance(X, TwoSided) else X, reset=False)
        return score_by_task(self.metrics_, X, y, sample_weight, sample_task)


def _refuse_tasks(sample_task: Any) -> None:
    if sample_task is not None:
        raise ValueError("sample_task needs a model that was fitted with sample_task.")
