"""Sparse compositional metric learning."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_option, check_real, collecting_warnings, warn
from similearn.constraints import Triplets
from similearn.learners.local import scml

from ._tuples import TripletLearner
from ._util import check_targets, unstacked
from .base_metric import MahalanobisMixin, PointLearner
from .constraints import Constraints

#: The gap that is proved. The true one is usually under 1 %, and proving that can take twice as
#: long without a gain in accuracy.
_TOL = 0.05


class _SCML(MahalanobisMixin):
    beta: float
    basis: Any
    n_basis: int | None
    max_iter: int
    verbose: bool
    random_state: Seed

    def _fit(self, X: Array, y: Any, n_triplets: int, **settings: Any) -> Self:
        for name in ("n_basis", "max_iter", "output_iter", "batch_size"):
            value = getattr(self, name)
            if not (isinstance(value, Integral) or (name == "n_basis" and value is None)):
                raise ValueError(f"{name} must be a whole number; got {value!r}.")
        learner = scml.SCML(
            basis=None if isinstance(self.basis, str) else self.basis,
            alpha=check_real(self.beta, "beta") * n_triplets,
            scale="auto" if isinstance(self.basis, str) else None,
            max_iter=self.max_iter or 1,
            tol=_TOL,
            random_state=self.random_state,
            verbose=bool(self.verbose),
            **settings,
        )
        learner.set_params(**{} if self.n_basis is None else {"n_basis": self.n_basis})
        with collecting_warnings() as warned:
            learner.fit(X, y)
        # At a tiny beta, rounding ends a fit to separable triplets, and there is no tol to raise.
        for message, category in warned:
            if category is not ConvergenceWarning or learner.n_iter_ >= self.max_iter:
                warn(message, category)
        return self._adopt(learner)

    def _check_basis(self, *names: str) -> None:
        if not isinstance(self.basis, np.ndarray):
            check_option(self.basis, "basis", names)


@dataclass(eq=False, repr=False)
class SCML(_SCML, TripletLearner):
    """`similearn.SCML`, with `alpha` = `beta` times the number of triplets, and `tol` = 0.05.

    `n_basis` is 400 by default. A basis is made for the standardised columns, and of a given one
    only the directions count. `gamma`, `output_iter` and `batch_size` are ignored.
    """

    beta: float = 1e-5
    basis: Any = "triplet_diffs"
    n_basis: int | None = None
    gamma: float = 5e-3
    max_iter: int = 10000
    output_iter: int = 500
    batch_size: int = 10
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None

    @all_or_nothing
    def fit(self, triplets: Any, y: Any = None) -> Self:
        """Learn from triplets whose first point is nearer the second. y is ignored."""
        self._check_basis("triplet_diffs")
        X, rows = unstacked(self._tuples_to_fit(triplets, 3))
        return self._fit(X, Triplets(rows, n_samples=len(X)), len(rows))


@dataclass(eq=False, repr=False)
class SCML_Supervised(_SCML, PointLearner):
    """`SCML` on each row's `k_genuine` closest rows of its class and `k_impostor` of others."""

    k_genuine: int = 3
    k_impostor: int = 10
    beta: float = 1e-5
    basis: Any = "lda"
    n_basis: int | None = None
    gamma: float = 5e-3
    max_iter: int = 10000
    output_iter: int = 500
    batch_size: int = 10
    verbose: bool = False
    preprocessor: Any = None
    random_state: Seed = None

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from points and their classes, of which a negative one is unknown."""
        self._check_basis("lda", "triplet_diffs")
        X = self._points_to_fit(X)
        constraints = Constraints(check_targets(y, X))
        if isinstance(self.basis, str) and self.basis == "triplet_diffs":
            rows = constraints.generate_knntriplets(X, self.k_genuine, self.k_impostor)
            return self._fit(X, Triplets(rows, n_samples=len(X)), len(rows))
        known = constraints.partial_labels >= 0
        return self._fit(
            X[known], constraints.partial_labels[known],
            int(known.sum()) * self.k_genuine * self.k_impostor,
            n_neighbors=self.k_genuine, n_impostors=self.k_impostor,
        )  # fmt: skip
