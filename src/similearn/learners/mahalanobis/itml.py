"""Information-theoretic metric learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_option, warn
from similearn.learners._alpha import resolve_alpha
from similearn.learners._supervision import (
    check_bounds,
    random_pairs,
    rows_used,
    squared_lengths,
    usable,
)
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis

from ._base import MahalanobisLearner
from ._itml_solver import BoundedPairsProblem, solve
from ._prior import PriorSpace
from ._space import check_solver_memory


class ITML(MahalanobisLearner):
    """Information-theoretic metric learning: the distance nearest a prior that fits the pairs.

    Similar pairs should have d² ≤ u, and dissimilar pairs d² ≥ v. With b the pair's bound, u or
    v, and w its weight, ITML minimises

        Σ w loss(d², b)  +  α D_ld(M, M₀)

    summed over the pairs that break their bound; D_ld is the LogDet divergence (4.7). The
    published loss is t - log t - 1 at t = d²/b, with α = 1/γ. The book's (4.8) has |d² - b|
    instead, which has a different optimum; `loss` chooses.

    The paper cycles through Bregman projections, (4.9). This solves the same problem by L-BFGS
    on a factor of M, which needs far fewer passes over the pairs, and stops on the duality gap.

    Parameters
    ----------
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum.
    alpha : float or "auto", default="auto"
        α, above zero. "auto" is (Σw / 10d) / √(1 + n / 100d), times v for the hinge.
    prior : {"identity", "covariance"}, array or Mahalanobis, default="identity"
        M₀. "covariance" is the inverse of the Ledoit-Wolf covariance, shrunk by 1 % at least. A
        positive definite matrix, its diagonal or a metric refers to X as it is, and `scale` then
        has no effect.
    bounds : "auto" or (float, float), default="auto"
        (u, v), which are *squared* distances. "auto" takes the 5th and 95th percentiles of the
        pairs' d² under M₀.
    loss : {"logdet", "hinge"}, default="logdet"
        The paper's loss, or the book's. The hinge takes many more iterations.
    n_constraints : int or "auto", default="auto"
        How many pairs to draw when y is labels, half of them similar.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=1000
        The most L-BFGS iterations.
    tol : float, default=1e-3
        The fit ends when the duality gap is below this share of the objective.
    warm_start : bool, default=False
        Start from the last fit instead of the prior.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the pairs when y is labels.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
        With over 1000 features and fewer rows, its factor is diagonal plus low rank.
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    bounds_ : array of shape (2,)
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Davis, Kulis, Jain, Sra and Dhillon, "Information-theoretic metric learning", ICML 2007.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.2.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m pairs",
        reference="Davis, Kulis, Jain, Sra and Dhillon (2007)",
        exemptions={"sparse": "it whitens the data, which makes every row dense"},
        priority=2,
        settings=({"alpha": 100.0},),
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        prior: Any = "identity",
        bounds: Any = "auto",
        loss: str = "logdet",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.prior = prior
        self.bounds = bounds
        self.loss = loss
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or `Pairs` of them, y."""
        check_option(self.loss, "loss", ("logdet", "hinge"))
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, labels = self._labelled_rows(X, y)
            y = random_pairs(labels, self.n_constraints, self.random_state)

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("ITML", self.max_iter, show=self.verbose) as report,
        ):
            space = PriorSpace(X, self.prior, standardise=self.scale == "auto")
            rank = space.points.shape[1]
            check_solver_memory(rank, rank)
            pairs = usable(y, space.points)
            squares = squared_lengths(space.points, pairs.indices)
            u, v = bounds = self._resolve_bounds(squares)
            hinge_unit = v if self.loss == "hinge" else 1.0
            strength = hinge_unit * pairs.weights.sum() / (10 * rank)
            alpha = resolve_alpha(self.alpha, strength, rows_used(pairs), rank, positive=True)

            # In units of v, float32 holds the distances whatever the units of X.
            problem = BoundedPairsProblem(
                space.points / np.sqrt(v), pairs, np.where(pairs.similar, u / v, 1),
                alpha / hinge_unit, self.loss, self.tol, workers,
            )  # fmt: skip
            start = space.from_metric(self.metric_) if self._resumes else np.eye(rank)
            solution = solve(problem, start, self.max_iter, self.tol, report)
            self.metric_ = Mahalanobis(factor=space.to_features(solution.factor, self.n_components))

        self._warn_if_short(solution.converged, solution.n_iter, self.max_iter)
        if np.all(np.where(pairs.similar, squares / u, v / squares) < 1 + 1e-9):
            warn("ITML kept its prior, which already meets the bounds of every pair.")
        self.objective_ = hinge_unit * solution.objective
        self.duality_gap_ = hinge_unit * solution.duality_gap
        self.bounds_, self.alpha_, self.n_iter_ = bounds, alpha, solution.n_iter
        return self

    def _resolve_bounds(self, squares: Array) -> Array:
        bounds = check_bounds(self.bounds)
        return np.percentile(squares, [5, 95]) if bounds is None else bounds
