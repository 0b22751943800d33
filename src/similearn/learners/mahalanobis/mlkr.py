"""Metric learning for kernel regression."""

from functools import partial
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import encode_labels, real_values
from similearn._utils.typing import Items, Seed
from similearn.evaluation.ordering import triplets_of_values
from similearn.learners._scaling import standardise_dense
from similearn.learners.base import Description
from similearn.optim.softmax import softmax_regression

from ._stochastic import StochasticNeighbourLearner

#: The ranges of y that stand for classes under init="lda".
_SLICES = 10


class MLKR(StochasticNeighbourLearner):
    """Metric learning for kernel regression: a distance for predicting a real value.

    Row i is predicted from the others, as ŷᵢ = Σⱼ pᵢⱼ yⱼ with pᵢⱼ ∝ exp(-‖Lxᵢ - Lxⱼ‖²). MLKR
    minimises

        Σᵢ (ŷᵢ - yᵢ)²  +  α var(y) ‖L - L₀‖² / s²

    The penalty is that of `NCA`, and is not in the published method, which is
    `alpha=0, scale=None`. The problem is not convex; L-BFGS finds a local optimum, in memory
    linear in the number of rows.

    Parameters
    ----------
    n_components : int or float, optional
        The dimension of the embedding, or a share of its spectrum, as in `NCA`.
    alpha : float or "auto", default="auto"
        α. "auto" is (2 + 2 (d / n)²) / √(1 + n / 100d), with d / n at most 50.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    init : {"auto", "identity", "pca", "lda", "random"} or array, default="auto"
        The starting L, as in `NCA`. For "lda", the classes are the deciles of y.
    max_iter : int, default=500
        The most L-BFGS iterations.
    tol : float, default=1e-4
        The fit ends when five iterations together gain less than this share of n var(y), and
        `residual_` is below 3√tol.
    warm_start : bool, default=False
        Continue from the last fit.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        For `init="random"`.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
    residual_ : float
        ‖gradient‖ ‖L‖ / n var(y), which is zero at a local optimum.
    alpha_ : float
    n_iter_ : int

    See Also
    --------
    NeighborsRegressor : Predicts under the learned metric.

    References
    ----------
    Weinberger and Tesauro, "Metric learning for kernel regression", AISTATS 2007.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("values",),
        form="mahalanobis",
        global_optimum=False,
        cost="O(n² d + n d²)",
        reference="Weinberger and Tesauro (2007)",
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        init: Any = "auto",
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.scale = scale
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their real targets y. A row whose y is NaN is skipped."""
        X, _ = self._check_fit_input(X, y)
        values = real_values(y)
        # In the order of their targets, rows that come to be neighbours are scanned together.
        rows = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
        if not len(rows):
            raise ValueError("y has no labelled row (all are NaN).")
        targets, (deviation,) = standardise_dense(values[rows, None])
        if not deviation:
            raise ValueError("y has only one value (or 1 sample), so there is nothing to predict.")
        self._warn_of_unlabelled(len(values) - len(rows))
        deciles = np.searchsorted(targets[:, 0], targets[:, 0]) * _SLICES // len(rows)
        scores = partial(softmax_regression, targets=targets[:, 0])
        strength = 2 + 2 * min(X.shape[1] / len(rows), 50) ** 2
        self._maximise(X, rows, encode_labels(deciles).indicator(), scores, k=1, strength=strength)
        self.objective_ = float(-self.objective_ * deviation**2)
        return self

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """How often the row whose target is closer to an anchor's is the closer row."""
        return super().score(X, triplets_of_values(y), sample_weight)
