"""The estimator side of a learner that is a classifier too."""

from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import plain_settings
from similearn._utils.items import count, take
from similearn._utils.labels import Labels
from similearn._utils.memory import row_blocks
from similearn._utils.one_vs_rest import OneVsRestMixin, as_decisions, warn_of_one_class
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_features, warn
from similearn.learners.base import MetricLearner, check_warm_width
from similearn.metrics import Mapped
from similearn.optim.convex import Optimum

from ._frame import Frame

UNITS = (
    "with scale=None, the margin is in the units of X, and a declared ball lies round the origin"
)


class SimilarityLearner(OneVsRestMixin, MetricLearner):
    """Learns a similarity for each class against the rest, and a linear classifier on it."""

    metric_: Mapped
    metrics_: list[Mapped]
    coef_: Array
    landmarks_: Items
    n_features_in_: int
    warm_start: bool
    max_iter: int
    radius: float | None
    scale: str | None

    def decision_function(self, X: Items) -> Array:
        """A column for each class; for two classes one value, positive for `classes_[1]`."""
        check_is_fitted(self)
        X = check_features(self, X, reset=False) if self._takes_vectors else X
        return self._decisions(X)

    def _decisions(self, X: Items) -> Array:
        values = np.empty((count(X), len(self.metrics_)))
        for rows in row_blocks(len(values), 1024):
            values[rows] = self._decide(take(X, rows))
        return as_decisions(values)

    def _decide(self, X: Items) -> Array:
        """A column for each problem: Σⱼ coefⱼ S(x, landmark j), unless there is a shorter way."""
        values = np.zeros((count(X), len(self.coef_)))
        for c, (metric, coef) in enumerate(zip(self.metrics_, self.coef_, strict=True)):
            if len(used := np.flatnonzero(coef)):
                values[:, c] = metric.pairwise(X, self.landmarks_[used]) @ coef[used]
        return values

    @property
    def _takes_vectors(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = "sparse" not in self.description.exemptions
        return tags

    def _check_fit_input(self, X: Items, y: Any) -> Items:
        self._check_shared_parameters()
        last_width = getattr(self, "n_features_in_", None)
        X = self._record_columns(X, is_vectors=self._takes_vectors)
        if self.warm_start and last_width and self._takes_vectors:
            check_warm_width(last_width, X.shape[1])
        self._check_supervision(X, y)
        return X

    def _labelled(self, y: Any) -> tuple[Array, Labels]:
        """The rows that have a label, in their own order, and those labels."""
        labels = self._encode_labels(y)
        self._warn_of_small_classes(labels, 2)
        rows = np.flatnonzero(labels.codes >= 0)
        return rows, Labels(labels.classes, labels.codes[rows])

    def _frame(self, X: Items) -> Frame:
        """Standardised where that applies, and not yet enclosed."""
        frame = Frame(X, self.scale, self.radius)
        if self._takes_vectors:
            frame.standardise()
        return frame

    def _record_classes(self, labels: Labels, frame: Frame) -> None:
        self.classes_, self.read_off_sample_ = labels.classes, tuple(frame.read_off_sample)
        self.settings_ = plain_settings(self)

    def _warn_if_useless(self, X: Items) -> None:
        """X is the labelled training items."""
        warn_of_one_class(
            self, self._decisions(X), "Lower alpha or margin, try a nonlinear similarity"
        )

    def _record_optima(self, optima: list[Optimum]) -> None:
        """Keep what the solver reports of each problem, and warn if it fell short."""
        self.objective_ = float(np.mean([optimum.objective for optimum in optima]))
        self.duality_gap_ = float(np.mean([optimum.duality_gap for optimum in optima]))
        self.n_iter_ = max(optimum.n_iter for optimum in optima)
        converged = all(optimum.converged for optimum in optima)
        self._warn_if_short(converged, self.n_iter_, self.max_iter)

    def _warn_of_small_classes(self, labels: Labels, needed: int) -> None:
        if n_small := np.count_nonzero(labels.sizes < needed):
            warn(f"Fewer than {needed} members in {n_small} of the classes: little to go on.")
