"""Sparse determinant metric learning."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_real, warn
from similearn.constraints import Pairs
from similearn.learners.mahalanobis import sdml
from similearn.optim.sparse_inverse import UnboundedError

from ._arguments import DEPRECATED, given_matrix
from ._tuples import PairLearner
from .base_metric import MahalanobisMixin, PointLearner
from .constraints import drawn_pairs


class _SDML(MahalanobisMixin):
    balance_param: float
    sparsity_param: float
    prior: Any
    verbose: bool
    random_state: Seed

    def _fit(self, X: Array, pairs: Pairs) -> Self:
        learner = sdml.SDML(
            sparsity=check_real(self.sparsity_param, "sparsity_param"),
            alpha=1 / max(check_real(self.balance_param, "balance_param"), 1e-100),
            dissimilar_weight=1.0,
            prior=given_matrix(self.prior, "prior", X, self.random_state, definite=True),
            scale=None,
            verbose=bool(self.verbose),
        )
        try:
            learner.fit(X, pairs)
        except UnboundedError:
            learner.set_params(dissimilar_weight="auto").fit(X, pairs)
            warn(
                f"At balance_param={self.balance_param:g}, SDML's objective has no minimum. So the "
                f"dissimilar pairs were given the weight {learner.dissimilar_weight_:.3g}."
            )
        return self._adopt(learner)


@dataclass(eq=False, repr=False)
class SDML(_SDML, PairLearner):
    """`similearn.SDML`, with `alpha` = 1 / `balance_param` and `sparsity` = `sparsity_param`.

    If the objective has no minimum, it warns, and weighs the dissimilar pairs less.
    """

    balance_param: float = 0.5
    sparsity_param: float = 0.01
    prior: Any = "identity"
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None

    @all_or_nothing
    def fit(self, pairs: Any, y: Any, calibration_params: Any = None) -> Self:
        """Learn from pairs and their ±1 labels, then `calibrate_threshold` on them."""
        X, listed = self._pairs_to_fit(pairs, y, calibration_params)
        return self._fit(X, listed)._calibrate(X, listed, calibration_params)


@dataclass(eq=False, repr=False)
class SDML_Supervised(_SDML, PointLearner):
    """`SDML` on pairs drawn from labels: `n_constraints` of each sign, by default 20 classes²."""

    _renamed: ClassVar = {"num_constraints": "n_constraints"}

    balance_param: float = 0.5
    sparsity_param: float = 0.01
    prior: Any = "identity"
    n_constraints: int | None = None
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None
    num_constraints: Any = DEPRECATED

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points and their classes, of which a negative one is unknown."""
        X = self._points_to_fit(X)
        return self._fit(X, drawn_pairs(X, y, self.n_constraints, self.random_state))
