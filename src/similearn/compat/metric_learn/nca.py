"""Neighbourhood component analysis."""

from dataclasses import dataclass
from typing import Any, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Seed
from similearn.learners.mahalanobis import nca

from ._arguments import check_start, tolerance
from ._util import check_classes
from .base_metric import PointLearner


@dataclass(eq=False, repr=False)
class NCA(PointLearner):
    """`similearn.NCA`, with its standardising and its penalty."""

    init: Any = "auto"
    n_components: int | None = None
    max_iter: int = 100
    tol: float | None = None
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points and their classes."""
        X, names = self._points_to_fit(X), ("auto", "pca", "lda", "identity", "random")
        n_rows = check_start(self.init, self.n_components, X, names)
        learner = nca.NCA(
            n_components=self.n_components,
            init=self.init,
            max_iter=self.max_iter or 1,
            random_state=self.random_state,
            verbose=bool(self.verbose),
            **tolerance(self.tol),
        )
        return self._adopt(learner.fit(X, check_classes(y, X)), n_rows)
