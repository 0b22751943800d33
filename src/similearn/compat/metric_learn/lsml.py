"""Least squares metric learning."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_weights
from similearn.constraints import Quadruplets
from similearn.learners.mahalanobis import lsml

from ._arguments import DEPRECATED, given_matrix, tolerance
from ._tuples import QuadrupletLearner
from ._util import unstacked
from .base_metric import MahalanobisMixin, PointLearner
from .constraints import drawn


class _LSML(MahalanobisMixin):
    tol: float
    max_iter: int
    prior: Any
    verbose: bool
    random_state: Seed

    def _fit(self, X: Array, rows: Array, weights: Any) -> Self:
        weights = check_weights(weights, len(rows), "weights")
        learner = lsml.LSML(
            alpha=weights.sum(),
            prior=given_matrix(self.prior, "prior", X, self.random_state, definite=True),
            scale=None,
            max_iter=self.max_iter or 1,
            verbose=bool(self.verbose),
            **tolerance(self.tol),
        ).fit(X, Quadruplets(rows, n_samples=len(X), weights=weights))
        self.w_ = weights / weights.sum()
        return self._adopt(learner)


@dataclass(eq=False, repr=False)
class LSML(_LSML, QuadrupletLearner):
    """`similearn.LSML`, with `alpha=1` and weights that sum to 1."""

    tol: float = 1e-3
    max_iter: int = 1000
    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None

    @all_or_nothing
    def fit(self, quadruplets: Any, weights: Any = None) -> Self:
        """Learn from quadruplets whose first two points are the closer pair."""
        return self._fit(*unstacked(self._tuples_to_fit(quadruplets, 4)), weights)


@dataclass(eq=False, repr=False)
class LSML_Supervised(_LSML, PointLearner):
    """`LSML` on `n_constraints` quadruplets drawn from labels, by default 20 classes²."""

    _renamed: ClassVar = {"num_constraints": "n_constraints"}

    tol: float = 1e-3
    max_iter: int = 1000
    prior: Any = "identity"
    n_constraints: int | None = None
    weights: Any = None
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None
    num_constraints: Any = DEPRECATED

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points and their classes, of which a negative one is unknown."""
        X = self._points_to_fit(X)
        rows = drawn(X, y, self.n_constraints, self.random_state, same_length=True)
        return self._fit(X, np.column_stack(rows), self.weights)
