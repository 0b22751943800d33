"""What the learners on time series share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.progress import Report
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count
from similearn.learners._scaling import standardise_dense
from similearn.learners.base import MetricLearner
from similearn.metrics import Mahalanobis
from similearn.structures.series import check_series

Setting = TypeVar("Setting")


class SeriesLearner(MetricLearner):
    """X is a list of arrays of shape (time,) or (time, channel), or an array of them."""

    metric_: Any
    scale: str | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _check_fit_input(self, X: Items, y: Any) -> list[Array]:
        self._check_shared_parameters()
        series = check_series(X)
        self._check_supervision(series, y)
        return series

    def _channel_scales(self, series: list[Array]) -> Array:
        """What to multiply each channel by."""
        deviations = standardise_dense(np.concatenate(series))[1]
        if not deviations.any():
            raise ValueError(
                "Every step of every series is the same, so there is nothing to learn."
            )
        if self.scale is None:
            return np.ones(len(deviations))
        return 1 / np.where(deviations > 0, deviations, np.inf)


class WarpingLearner(SeriesLearner):
    def align(self, query: Any, reference: Any, **options: Any) -> Array:
        """The cheapest path, of shape (length, 2): steps of the query, and of the reference."""
        check_is_fitted(self)
        return self.metric_.align(query, reference, **options)


class Sample(NamedTuple):
    """Labelled series in class order, and the local cost between their steps."""

    series: list[Array]
    labels: Labels
    local: Mahalanobis | None

    @classmethod
    def of(cls, learner: SeriesLearner, series: list[Array], y: Any, most: int | None) -> "Sample":
        """Past `most` series, each class keeps an evenly spaced share, but two if it can."""
        rows, labels = learner._labels_by_class(y)
        scales = learner._channel_scales([series[row] for row in rows])
        if most is not None and len(rows) > check_count(most, "max_samples", minimum=2):
            counts = np.maximum(labels.sizes * most // len(rows), np.minimum(labels.sizes, 2))
            kept = np.concatenate([
                start + np.arange(count) * size // count
                for start, size, count in zip(labels.starts, labels.sizes, counts, strict=False)
            ])  # fmt: skip
            rows, labels = rows[kept], Labels(labels.classes, labels.codes[kept])
        check_memory(40 * len(rows) ** 2, f"Comparing {len(rows)} series", "Lower max_samples")
        local = None if learner.scale is None else Mahalanobis(factor=scales)
        return cls([series[row] for row in rows], labels, local)

    @property
    def length(self) -> int:
        return int(np.median([len(one) for one in self.series]))

    def judge(self, distances: Array) -> "Verdict":
        """From the distances of each series, as a query, to all of them."""
        nearest = np.minimum.reduceat(
            np.where(np.eye(len(distances), dtype=bool), np.inf, distances),
            self.labels.starts[:-1],
            axis=1,
        )
        own = np.arange(len(distances)), self.labels.codes
        same, nearest[own] = nearest[own], np.inf
        same, other = same[np.isfinite(same)], nearest.min(axis=1)[np.isfinite(same)]
        margins = (other - same) / np.where(other + same > 0, other + same, 1)
        return Verdict(float(np.mean(margins <= 0)), float(-margins.mean()))

    def best_of(
        self, settings: Sequence[Setting], distances: Callable[[Setting], Array], report: Report
    ) -> tuple[Setting, list["Verdict"]]:
        verdicts = []
        for setting in settings:
            verdicts.append(self.judge(distances(setting)))
            report("error", verdicts[-1].error)
        return settings[verdicts.index(min(verdicts))], verdicts


class Verdict(NamedTuple):
    """Of leave-one-out 1-NN; the smaller is the better.

    Errors are few, and often tie. `crowding` is minus the mean of (b - a) / (b + a), where a is the
    distance to the nearest of the same class, and b to the nearest of another.
    """

    error: float
    crowding: float
