"""The input checks of a learner whose items are the rows of a matrix."""

from typing import Any, ClassVar

from sklearn.utils import Tags

from similearn._utils.labels import Labels
from similearn._utils.typing import Items, Matrix
from similearn._utils.validation import check_features, warn
from similearn.constraints import TwoSided
from similearn.optim.convex import Optimum

from ._reduction import check_n_components
from .base import MetricLearner, check_warm_width


class VectorLearner(MetricLearner):
    """Learns from vectors, whose queries and references have the same columns."""

    #: What to do with sparse input, if the description exempts it.
    _sparse_alternative: ClassVar[str] = "Use NCA"

    n_features_in_: int
    scale: str | None
    max_iter: int
    warm_start: bool

    @property
    def _resumes(self) -> bool:
        return bool(getattr(self, "warm_start", False)) and hasattr(self, "metric_")

    @property
    def _takes_sparse(self) -> bool:
        return "sparse" not in self.description.exemptions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def _record(self, optimum: Optimum) -> None:
        """Keep what the solver reports, and warn if it fell short or found nothing to learn."""
        self._warn_if_short(optimum.converged, optimum.n_iter, self.max_iter)
        if not optimum.point.any():
            self._warn_of_collapse()
        self.objective_, self.residual_ = optimum.objective, optimum.residual
        self.n_iter_ = optimum.n_iter

    def _warn_of_collapse(self) -> None:
        warn(
            f"{type(self).__name__}'s metric has collapsed to zero: no direction meets the "
            "constraints well enough. Lower any alpha above 0, or use other features."
        )

    def _labelled_rows(
        self, X: Matrix, y: Any, needed: int = 2, unlabeled_label: Any = None
    ) -> tuple[Matrix, Labels]:
        """`_labels_by_class`, with the rows taken from X."""
        rows, labels = self._labels_by_class(y, needed, unlabeled_label)
        return X[rows], labels

    def _check_fit_input(self, X: Items, y: Any, *, reset: bool = True) -> tuple[Matrix, str]:
        """X as vectors, and the kind of supervision that y is."""
        X = self._check_vectors(X, reset=reset)
        return X, self._check_supervision(X, y)

    def _check_vectors(self, X: Items, *, reset: bool = True) -> Matrix:
        """Also checks the shared parameters."""
        self._check_shared_parameters()
        last_width = self.n_features_in_ if self._resumes else None
        X = check_features(self, X.stacked() if isinstance(X, TwoSided) else X, reset=reset)
        check_n_components(getattr(self, "n_components", None), X.shape[1])
        if last_width is not None:
            check_warm_width(last_width, X.shape[1])
        if not self._takes_sparse:
            self._refuse_sparse(X, self._sparse_alternative)
        return X
