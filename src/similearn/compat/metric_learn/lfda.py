"""Local Fisher discriminant analysis."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.validation import check_option
from similearn.learners.mahalanobis import lfda
from similearn.metrics import Mahalanobis

from ._arguments import check_rank
from ._util import check_classes
from .base_metric import PointLearner


@dataclass(eq=False, repr=False)
class LFDA(PointLearner):
    """`similearn.LFDA`. `k` is its `n_neighbors`; by default d - 1, but from 1 to 7.

    The affinities are those of the standardised columns.
    """

    n_components: int | None = None
    k: int | None = None
    embedding_type: str = "weighted"
    preprocessor: Any = None

    def __post_init__(self) -> None:
        check_option(
            self.embedding_type, "embedding_type", ("weighted", "orthonormalized", "plain")
        )

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points and their classes."""
        X = self._points_to_fit(X)
        n_rows = check_rank(self.n_components, X.shape[1])
        learner = lfda.LFDA(
            n_components=self.n_components,
            n_neighbors=int(np.clip(X.shape[1] - 1, 1, 7) if self.k is None else self.k),
            embedding="weighted" if self.embedding_type == "weighted" else "plain",
            alpha=0,
        ).fit(X, check_classes(y, X))
        if self.embedding_type == "orthonormalized":  # In the units of X, not the standardised.
            learner.metric_ = Mahalanobis(factor=np.linalg.qr(learner.components_.T)[0].T)
        return self._adopt(learner, n_rows)
