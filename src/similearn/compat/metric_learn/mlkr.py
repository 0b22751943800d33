"""Metric learning for kernel regression."""

from dataclasses import dataclass
from typing import Any, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Seed
from similearn.learners.mahalanobis import mlkr

from ._arguments import check_start, tolerance
from ._util import check_targets
from .base_metric import PointLearner


@dataclass(eq=False, repr=False)
class MLKR(PointLearner):
    """`similearn.MLKR`, with its standardising and its penalty."""

    n_components: int | None = None
    init: Any = "auto"
    tol: float | None = None
    max_iter: int = 1000
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points and their real targets."""
        X, names = self._points_to_fit(X), ("auto", "pca", "identity", "random")
        n_rows = check_start(self.init, self.n_components, X, names)
        learner = mlkr.MLKR(
            n_components=self.n_components,
            init=self.init,
            max_iter=self.max_iter or 1,
            random_state=self.random_state,
            verbose=bool(self.verbose),
            **tolerance(self.tol),
        )
        return self._adopt(learner.fit(X, check_targets(y, X)), n_rows)
