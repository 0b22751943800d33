"""Large margin nearest neighbours."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Seed
from similearn._utils.validation import check_real
from similearn.learners.mahalanobis import lmnn

from ._arguments import DEPRECATED, check_start, tolerance
from ._util import check_classes
from .base_metric import PointLearner

#: With no push at all, the optimum is M = 0.
_LEAST_PUSH = 1e-3


@dataclass(eq=False, repr=False)
class LMNN(PointLearner):
    """`similearn.LMNN`. `regularization` is the weight of the pull, 1 - `push_weight`.

    `convergence_tol` is its `tol`. `min_iter` and `learn_rate` are ignored.
    """

    _renamed: ClassVar = {"k": "n_neighbors"}

    init: Any = "auto"
    n_neighbors: int = 3
    min_iter: int = 50
    max_iter: int = 1000
    learn_rate: float = 1e-7
    regularization: float = 0.5
    convergence_tol: float = 1e-3
    verbose: bool = False
    preprocessor: Any = None
    n_components: int | None = None
    random_state: Seed = None
    k: Any = DEPRECATED

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points and their classes."""
        X = self._points_to_fit(X)
        classes = check_classes(y, X)
        names = "auto", "pca", "lda", "identity", "random"
        n_rows = check_start(self.init, self.n_components, X, names)
        if self.n_neighbors > (smallest := np.bincount(classes).min()):
            raise ValueError(
                f"n_neighbors={self.n_neighbors} needs that many rows in each class, and one "
                f"has {smallest}. similearn.LMNN takes small classes."
            )
        pull = check_real(self.regularization, "regularization", 0, 1, closed="both")
        learner = lmnn.LMNN(
            n_neighbors=self.n_neighbors,
            n_components=self.n_components,
            push_weight=max(1 - pull, _LEAST_PUSH),
            alpha=0,
            scale=None,
            init=self.init,
            max_iter=self.max_iter or 1,
            random_state=self.random_state,
            verbose=bool(self.verbose),
            **tolerance(self.convergence_tol),
        )
        self.labels_ = np.unique(classes)
        return self._adopt(learner.fit(X, classes), n_rows)
