"""The estimator side of a learner whose metric is a linear map."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from similearn._utils.labels import Labels
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import (
    check_features,
    warn,
)
from similearn.constraints import TwoSided
from similearn.learners.base import MetricLearner, check_warm_width
from similearn.metrics import Mahalanobis
from similearn.optim.convex import Optimum

from ._embedding import Embedding
from ._reduction import check_n_components


class MahalanobisLearner(Embedding, MetricLearner):
    """Learns L, and with it the distance ‖Lx - Lx'‖."""

    metric_: Mahalanobis
    n_components: float | None
    scale: str | None
    max_iter: int
    tol: float
    warm_start: bool

    @property
    def _resumes(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "metric_")

    @property
    def _takes_sparse(self) -> bool:
        return "sparse" not in self.description.exemptions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def _labelled_rows(
        self, X: Matrix, y: Any, needed: int = 2, unlabeled_label: Any = None
    ) -> tuple[Matrix, Labels]:
        """`_labels_by_class`, with the rows taken from X."""
        rows, labels = self._labels_by_class(y, needed, unlabeled_label)
        return X[rows], labels

    def _record(self, optimum: Optimum) -> None:
        """Keep what the solver reports, and warn if it fell short or found nothing to learn."""
        self._warn_if_short(optimum.converged, optimum.n_iter, self.max_iter)
        if not optimum.point.any():
            warn(
                f"{type(self).__name__}'s metric has collapsed to zero: no direction meets the "
                "constraints well enough. Lower any alpha above 0, or use other features."
            )
        self.objective_, self.residual_ = optimum.objective, optimum.residual
        self.n_iter_ = optimum.n_iter

    def _check_fit_input(self, X: Items, y: Any) -> tuple[Matrix, str]:
        """X as vectors, and the kind of supervision that y is."""
        self._check_shared_parameters()
        X = check_features(self, X.stacked() if isinstance(X, TwoSided) else X, reset=True)
        check_n_components(self.n_components, X.shape[1])
        if self._resumes:
            check_warm_width(self.metric_.factor.shape[1], X.shape[1])
        if not self._takes_sparse:
            self._refuse_sparse(X, "Use NCA")
        return X, self._check_supervision(X, y)


def fix_signs(factor: Array) -> Array:
    """Make the largest entry of each row positive, which leaves the metric as it is."""
    largest = factor[np.arange(len(factor)), abs(factor).argmax(axis=1)]
    return factor * np.where(largest < 0, -1.0, 1.0)[:, None]
