"""Information-theoretic metric learning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_real
from similearn.constraints import Pairs
from similearn.learners.mahalanobis import itml

from ._arguments import DEPRECATED, given_matrix, tolerance
from ._bounds import default_bounds
from ._tuples import PairLearner
from .base_metric import MahalanobisMixin, PointLearner
from .constraints import drawn_pairs

#: gamma=inf, for constraints without slack, counts as this.
_LARGEST_GAMMA = 1e4


class _ITML(MahalanobisMixin):
    gamma: float
    max_iter: int
    tol: float
    prior: Any
    verbose: bool
    random_state: Seed

    def _fit(self, X: Array, pairs: Pairs, bounds: Any, percentiles: Sequence[int]) -> Self:
        """`percentiles` are the candidates for the default bound on dissimilar pairs."""
        gamma = check_real(self.gamma, "gamma", closed="right")
        learner = itml.ITML(
            alpha=1 / (_LARGEST_GAMMA if np.isinf(gamma) else gamma),
            prior=given_matrix(self.prior, "prior", X, self.random_state, definite=True),
            scale=None,
            max_iter=self.max_iter or 1,
            **tolerance(self.tol),
        )
        if bounds is not None:
            bounds = np.array(bounds, np.float64).ravel()
            learner.set_params(bounds=np.where(bounds == 0, 1e-9, bounds))
        elif isinstance(self.prior, str) and self.prior == "identity":
            learner.set_params(bounds=default_bounds(learner, X, pairs, percentiles))
        self.bounds_ = learner.set_params(verbose=bool(self.verbose)).fit(X, pairs).bounds_
        return self._adopt(learner)


@dataclass(eq=False, repr=False)
class ITML(_ITML, PairLearner):
    """`similearn.ITML`, with `alpha` = 1 / `gamma`. `bounds` are squared distances.

    Under the identity prior, the default bounds count no column as wider than the median one, and
    held-out pairs choose the upper bound between the 95th and the 25th percentile.
    """

    _renamed: ClassVar = {"convergence_threshold": "tol"}

    gamma: float = 1.0
    max_iter: int = 1000
    tol: float = 1e-3
    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None
    convergence_threshold: Any = DEPRECATED

    @all_or_nothing
    def fit(self, pairs: Any, y: Any, bounds: Any = None, calibration_params: Any = None) -> Self:
        """Learn from pairs and their ±1 labels, then `calibrate_threshold` on them."""
        X, listed = self._pairs_to_fit(pairs, y, calibration_params)
        return self._fit(X, listed, bounds, (95, 25))._calibrate(X, listed, calibration_params)


@dataclass(eq=False, repr=False)
class ITML_Supervised(_ITML, PointLearner):
    """`ITML` on pairs drawn from labels: `n_constraints` of each sign, by default 20 classes².

    Under the identity prior, the default upper bound is the 25th percentile: for neighbours, it is
    enough that dissimilar pairs are not close.
    """

    _renamed: ClassVar = {"num_constraints": "n_constraints", "convergence_threshold": "tol"}

    gamma: float = 1.0
    max_iter: int = 1000
    tol: float = 1e-3
    n_constraints: int | None = None
    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None
    num_constraints: Any = DEPRECATED
    convergence_threshold: Any = DEPRECATED

    @all_or_nothing
    def fit(self, X: Any, y: Any, bounds: Any = None) -> Self:
        """Learn from points and their classes, of which a negative one is unknown."""
        X = self._points_to_fit(X)
        pairs = drawn_pairs(X, y, self.n_constraints, self.random_state)
        return self._fit(X, pairs, bounds, (25,))
