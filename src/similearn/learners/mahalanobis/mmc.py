"""Xing and others' distance for clustering."""

from itertools import islice
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_option
from similearn.learners._supervision import random_pairs
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.optim.comparisons import Comparisons
from similearn.optim.convex import Optimum
from similearn.optim.joint_losses import Summed
from similearn.optim.losses import minus_distance
from similearn.optim.projections import onto_simplex
from similearn.optim.proximal import accelerated_steps

from ._budget import BudgetLearner
from ._shapes import Diagonal
from ._space import WorkingSpace


class MMC(BudgetLearner):
    """Mahalanobis metric for clustering: spread dissimilar pairs while similar ones stay close.

    Over similar pairs S and dissimilar pairs D of weight w, it maximises

        Σ_D w d   subject to   Σ_S w d²  +  α tr M  ≤  1   and   M ⪰ cI

    which with `alpha=0, scale=None` is the book's (4.1). The paper's diagonal form minimises
    the constrained sum less log Σ_D w d, whose optimum is half that of the problem above, and
    `form="diagonal"` returns that half. The paper has α = c = 0. Above its floor the optimum has a
    very low rank, which suits k-means on a few classes better than it does k-NN.

    The paper's alternating projections do not give the projection that its gradient steps need.
    Here the constraint is whitened into tr M = 1. The full form is then solved by Frank-Wolfe with
    corrections, and the diagonal one by accelerated projected gradient.

    Parameters
    ----------
    form : {"full", "diagonal"}, default="full"
        Any M ⪰ 0, or a weight for each feature. Only the diagonal form takes a sparse X.
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum.
    alpha : float or "auto", default="auto"
        α. It holds M nearer the Euclidean metric, through c = αd / (αd + Σ_S w ‖xᵢ - xⱼ‖²)² too.
        "auto" is (5d / n)² times the similar pairs' scatter along a typical direction, with
        d / n at most 2. With 0, a direction in which no similar pair varies gets a tiny cost.
    n_constraints : int or "auto", default="auto"
        How many pairs to draw when y is labels, half of them similar.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=1000
        The most Frank-Wolfe rounds, or gradient steps for the diagonal form.
    tol : float, default=1e-3
        The fit ends when `residual_` is below this.
    warm_start : bool, default=False
        Start from the last fit.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the pairs when y is labels.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        Before any cut to `n_components`.
        It is maximised: for the diagonal form, it is log Σ_D w d less the constrained sum.
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        That gap, as a share of the bound on the objective.
    alpha_ : float
    n_iter_ : int

    See Also
    --------
    MetricClustering : Clusters under the learned metric, and can enforce the pairs too.

    References
    ----------
    Xing, Ng, Jordan and Russell, "Distance metric learning with application to clustering with
    side-information", NIPS 2002. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m pairs, for each of up to 100 corrective steps",
        reference="Xing, Ng, Jordan and Russell (2002)",
        exemptions={
            "sparse": "a full matrix is learned on whitened data, unlike form='diagonal'",
            "one sign": "one sign sets the objective and the other the constraint",
            "far rows": "it sums the distances, so a far row or class takes all the spare budget",
        },
    )

    def __init__(
        self,
        *,
        form: str = "full",
        n_components: float | None = None,
        alpha: float | str = "auto",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.form = form
        self.n_components = n_components
        self.alpha = alpha
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def _takes_sparse(self) -> bool:
        return self.form == "diagonal"

    @staticmethod
    def _auto_ridge(features_per_row: float) -> float:
        return (5 * features_per_row) ** 2

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or `Pairs` of them, y."""
        check_option(self.form, "form", ("full", "diagonal"))
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, labels = self._labelled_rows(X, y)
            y = random_pairs(labels, self.n_constraints, self.random_state)
        space = WorkingSpace(X, standardise=self.scale == "auto", rotate=self.form == "full")
        similar, dissimilar = self._split(y, space)
        with (
            Workers(self.n_jobs) as workers,
            progress_bar("MMC", self.max_iter, show=self.verbose) as report,
        ):
            if self.form == "full":
                optimum = self._spread(
                    space, similar, workers, report,
                    lambda points: Summed(points, dissimilar, workers, minus_distance),
                )  # fmt: skip
            else:
                optimum = self._fit_diagonal(Diagonal(space, workers), similar, dissimilar, report)
        self._record(optimum)
        self.duality_gap_ = optimum.duality_gap
        return self

    def _fit_diagonal(
        self, shape: Diagonal, similar: Comparisons, dissimilar: Comparisons, report: Report
    ) -> Optimum:
        """The variables are the features' shares of the spare budget, on the simplex."""
        form, left, right = shape.form, dissimilar.left, dissimilar.right
        costs = form.scatter(similar.left, similar.right, similar.pair_weights(+1)).clip(0)
        alpha, floor, spare = self._regularisers(shape.space, similar, costs.sum())
        costs = (costs + alpha) / spare

        def minus_spread(shares: Array) -> tuple[float, Array]:
            form.embed(floor + shares / costs)
            losses, slopes = minus_distance(dissimilar.of(form.values(left, right)))
            pulls = dissimilar.to_pairs(dissimilar.weights * slopes)
            return float(dissimilar.weights @ losses), form.gradient(left, right, pulls) / costs

        start = np.ones(len(costs))
        if self._resumes:
            start = np.maximum((2 * shape.resume(self.metric_) - floor) * costs, 1e-12)
        steps = accelerated_steps(minus_spread, lambda v, _: onto_simplex(v), start / start.sum())
        for n_iter, (shares, value, gradient) in enumerate(islice(steps, self.max_iter + 1)):  # noqa: B007
            report("spread", -value)
            gap = max(0.0, gradient @ shares - gradient.min())
            if (residual := gap / (gap - value)) <= self.tol:
                break
        weights = (floor + shares / costs) / 2
        self.metric_ = Mahalanobis(factor=shape.factor(weights, self.n_components))
        objective, gap = np.log(-value / np.sqrt(2)) - 0.5, np.log1p(gap / -value)
        return Optimum(weights, objective, gap, residual, max(n_iter, 1), residual <= self.tol)
