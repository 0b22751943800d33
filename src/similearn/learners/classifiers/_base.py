"""The estimator side of a learner that is a classifier too."""

from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.items import count, take
from similearn._utils.labels import Labels
from similearn._utils.memory import row_blocks
from similearn._utils.one_vs_rest import OneVsRestMixin, as_decisions
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_features, check_real, warn
from similearn.learners.base import MetricLearner
from similearn.metrics import Mapped

from ._frame import Frame


class SimilarityLearner(OneVsRestMixin, MetricLearner):
    """Learns a similarity for each class against the rest, and a linear classifier on it."""

    metric_: Mapped
    metrics_: list[Mapped]
    margin: Any
    radius: float | None
    scale: str | None

    def decision_function(self, X: Items) -> Array:
        """A column for each class; for two classes one value, positive for `classes_[1]`."""
        check_is_fitted(self)
        X = check_features(self, X, reset=False) if self._takes_vectors else X
        values = np.empty((count(X), len(self.metrics_)))
        for rows in row_blocks(*values.shape[:1], 1024):
            values[rows] = self._decide(take(X, rows))
        return as_decisions(values)

    def _decide(self, X: Items) -> Array:
        """A column for each problem: Σⱼ coefⱼ S(x, landmark j), unless there is a shorter way."""
        raise NotImplementedError

    @property
    def _takes_vectors(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = "sparse" not in self.description.exemptions
        return tags

    def _check_fit_input(self, X: Items, y: Any) -> Items:
        self._check_shared_parameters()
        check_real(self.margin, "margin", closed="neither")
        if self._takes_vectors:
            X = check_features(self, X, reset=True)
        self._check_supervision(X, y)
        return X

    def _frame(self, X: Items) -> Frame:
        """Standardised where that applies, and not yet enclosed."""
        frame = Frame(X, self.scale, self.radius)
        if self._takes_vectors:
            frame.standardise()
        return frame

    def _record_classes(self, labels: Labels, frame: Frame) -> None:
        self.classes_, self.read_off_sample_ = labels.classes, tuple(frame.read_off_sample)

    def _warn_of_small_classes(self, labels: Labels, needed: int) -> None:
        if n_small := np.count_nonzero(labels.sizes < needed):
            warn(
                f"Fewer than {needed} members in {n_small} of the classes, which is little to go on."
            )
