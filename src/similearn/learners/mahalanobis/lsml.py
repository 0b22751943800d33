"""Least squares metric learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import warn
from similearn.learners._alpha import resolve_alpha
from similearn.learners._supervision import curvature_weights, typical_square
from similearn.learners._triplets import TripletLearner
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.optim.comparisons import Comparisons
from similearn.optim.convex import solve
from similearn.optim.descent import FactorDescent
from similearn.optim.forms import FactorForm
from similearn.optim.penalties import LogDet
from similearn.optim.problem import Problem
from similearn.optim.terms import Tangent, Term

from ._base import MahalanobisLearner
from ._penalties import Load
from ._prior import PriorSpace
from ._space import check_solver_memory


class LSML(TripletLearner, MahalanobisLearner):
    """Least squares metric learning: the distance nearest a prior that puts comparisons in order.

    For comparisons of weight w, each of which wants one pair nearer than another, it minimises

        Σ w [d(near) - d(far)]₊²  +  α D_ld(M, M₀)

    where D_ld is the LogDet divergence (4.7). The distances are not squared, and there is no
    margin: a comparison that is in order costs nothing. The problem is convex. The paper has
    α = 1 and takes projected gradient steps; this runs L-BFGS on a factor of M.

    Parameters
    ----------
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum.
    alpha : float or "auto", default="auto"
        α, above zero. "auto" is 0.1 t (Σw / n) / √(1 + n / 100d), where t is the pairs' median d²
        under M₀, over d.
    prior : {"identity", "covariance"}, array or Mahalanobis, default="identity"
        M₀, as in `ITML`.
    n_neighbors : int, default=3
        From labels, each row's triplets take this many closest rows of its class,
    n_impostors : int, default=10
        and this many of other classes, with one more that may be far.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=1000
        The most L-BFGS iterations.
    tol : float, default=1e-3
        The fit ends when `residual_` is below this.
    warm_start : bool, default=False
        Start from the last fit instead of the prior.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Samples the triplets, if pairs make over 500,000.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        The share of the objective that any M of up to twice the size could gain.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Liu, Guo, Zhang, Jojic and Wang, "Metric learning from relative comparisons by minimizing
    squared residual", ICDM 2012.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets", "quadruplets"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m comparisons",
        reference="Liu, Guo, Zhang, Jojic and Wang (2012)",
        exemptions={
            "sparse": "it whitens the data, which makes every row dense",
            "one sign": "a comparison is made of a similar and a dissimilar pair",
            "rounding noise": "at a small alpha its optimum is near zero in the span of X, and "
            "outside it M keeps the prior",
        },
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        prior: Any = "identity",
        n_neighbors: int = 3,
        n_impostors: int = 10,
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
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or any constraints on them, y."""
        X, y, _, _ = self._rows_and_supervision(X, y)
        space = PriorSpace(X, self.prior, standardise=self.scale == "auto")
        rank = space.points.shape[1]
        check_solver_memory(rank, rank)
        comparisons = self._triplets(space.points / abs(space.points).max(), y)
        pairs, load = Comparisons(comparisons), Load.of(comparisons)
        # The solver sees the objective in units of a typical d².
        unit = typical_square(space.points, pairs.left, pairs.right)
        strength = 0.1 * unit / rank * load.weight / load.n_rows
        alpha = resolve_alpha(self.alpha, strength, load.n_rows, rank, positive=True)
        points, identity = space.points / np.sqrt(unit), np.eye(rank)
        with (
            Workers(self.n_jobs) as workers,
            progress_bar("LSML", self.max_iter, show=self.verbose) as report,
        ):
            loss = SquaredResiduals(FactorForm(points, rank, workers), pairs)
            at_prior = loss.tangent(identity)
            problem = Problem([loss, LogDet(alpha / unit)], load.weight)
            bends = curvature_weights(points, pairs, 1.0)
            scatter = loss.form.scatter(pairs.left, pairs.right, bends)
            descent = FactorDescent(scatter + 100 * alpha / unit * identity)
            # The loss is proportional to M, which gives the best multiple of the prior.
            start = identity / np.sqrt(1 + at_prior.value * unit / (alpha * rank))
            if self._resumes:
                start = min(space.from_metric(self.metric_), start, key=problem.objective)
            optimum = solve(
                problem,
                descent,
                start,
                self.max_iter,
                self.tol,
                report,
                check_every=10,
                prune=False,
            )
            self.metric_ = Mahalanobis(factor=space.to_features(optimum.point, self.n_components))

        self._record(optimum)
        if at_prior.value == 0:
            warn("LSML kept its prior, which already has every comparison in order.")
        self.objective_, self.duality_gap_ = unit * optimum.objective, unit * optimum.duality_gap
        self.alpha_ = alpha
        return self


class SquaredResiduals(Term):
    """Σ weight · [d(near) - d(far)]₊²."""

    def __init__(self, form: FactorForm, pairs: Comparisons) -> None:
        self.form, self._pairs = form, pairs

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, slopes = self._value_and_slopes(point)
        return value, self.form.gradient(self._pairs.left, self._pairs.right, slopes)

    def tangent(self, point: Array) -> Tangent:
        value, slopes = self._value_and_slopes(point)
        return Tangent(value, self.form.scatter(self._pairs.left, self._pairs.right, slopes))

    def _value_and_slopes(self, point: Array) -> tuple[float, Array]:
        """The slopes are in the pairs' d²."""
        pairs = self._pairs
        self.form.embed(point)
        lengths = np.sqrt(self.form.values(pairs.left, pairs.right))
        near, far = pairs.ends[::2], pairs.ends[1::2]
        residuals = np.maximum(lengths[near] - lengths[far], 0)
        forces = pairs.weights * residuals
        return float(forces @ residuals), pairs.to_pairs(forces) / np.maximum(lengths, 1e-100)
