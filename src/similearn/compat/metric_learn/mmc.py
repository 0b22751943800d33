"""Xing and others' distance for clustering."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_real
from similearn.constraints import Pairs
from similearn.constraints.checks import require_signs
from similearn.learners.mahalanobis import covariance, mmc

from ._arguments import DEPRECATED, given_matrix, tolerance
from ._tuples import PairLearner
from .base_metric import MahalanobisMixin, PointLearner
from .constraints import drawn_pairs

#: alpha, over the similar pairs' scatter along a direction. Without it, M has a rank of 1 or 2.
_RIDGE = 0.3


class _MMC(MahalanobisMixin):
    max_iter: int
    tol: float
    init: Any
    diagonal: bool
    diagonal_c: float
    verbose: bool
    random_state: Seed

    def _fit(self, X: Array, pairs: Pairs) -> Self:
        start = given_matrix(self.init, "init", X, self.random_state, definite=False)
        gaps = np.subtract(*X[pairs.indices[pairs.similar].T])
        learner = mmc.MMC(
            max_iter=self.max_iter or 1, verbose=bool(self.verbose), **tolerance(self.tol)
        )
        if self.diagonal:
            size = check_real(self.diagonal_c, "diagonal_c", closed="neither")
            self._adopt(learner.set_params(form="diagonal", alpha=0).fit(X, pairs))
            self.components_ = np.diag(np.sqrt(size * learner.feature_weights_))
        else:
            require_signs(pairs, "MMC")
            whitener = covariance.Covariance().fit(np.r_[gaps, -gaps]).components_
            alpha = _RIDGE * np.sum((gaps @ whitener.T) ** 2) / len(whitener)
            learner.set_params(alpha=alpha, scale=None).fit((X - X[0]) @ whitener.T, pairs)
            self._adopt(learner, before=whitener)
            budget = np.vdot(gaps @ start, gaps) / 100 or 1.0
            self.components_ *= np.sqrt(budget) / np.linalg.norm(gaps @ self.components_.T)
        self.A_ = self.get_mahalanobis_matrix()
        self.converged_ = bool(learner.residual_ <= learner.tol)
        return self


@dataclass(eq=False, repr=False)
class MMC(_MMC, PairLearner):
    """`similearn.MMC`. `max_proj` is ignored.

    metric-learn stops short of the published optimum, which generalises poorly. So a full M is
    regularised here, towards the metric that whitens the similar pairs' differences.

    The problem is convex, so `init` only sets the size of a full M: the similar pairs' Σ d² is a
    hundredth of that under `init`. A diagonal M is proportional to `diagonal_c`.
    """

    _renamed: ClassVar = {"convergence_threshold": "tol"}

    max_iter: int = 100
    max_proj: int = 10000
    tol: float = 1e-3
    init: Any = "identity"
    diagonal: bool = False
    diagonal_c: float = 1.0
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None
    convergence_threshold: Any = DEPRECATED

    @all_or_nothing
    def fit(self, pairs: Any, y: Any, calibration_params: Any = None) -> Self:
        """Learn from pairs and their ±1 labels, then `calibrate_threshold` on them."""
        X, listed = self._pairs_to_fit(pairs, y, calibration_params)
        return self._fit(X, listed)._calibrate(X, listed, calibration_params)


@dataclass(eq=False, repr=False)
class MMC_Supervised(_MMC, PointLearner):
    """`MMC` on pairs drawn from labels: `n_constraints` of each sign, by default 20 classes²."""

    _renamed: ClassVar = {"num_constraints": "n_constraints", "convergence_threshold": "tol"}

    max_iter: int = 100
    max_proj: int = 10000
    tol: float = 1e-6
    n_constraints: int | None = None
    init: Any = "identity"
    diagonal: bool = False
    diagonal_c: float = 1.0
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None
    num_constraints: Any = DEPRECATED
    convergence_threshold: Any = DEPRECATED

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points and their classes, of which a negative one is unknown."""
        X = self._points_to_fit(X)
        return self._fit(X, drawn_pairs(X, y, self.n_constraints, self.random_state))
