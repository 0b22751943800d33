"""Maximally collapsing metric learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, inner_step, progress_bar
from similearn._utils.typing import Array, Items
from similearn.learners._alpha import resolve_alpha
from similearn.learners._scaling import within_class_unit
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.optim.class_softmax import CollapsingLoss
from similearn.optim.convex import Optimum, solve
from similearn.optim.descent import FactorDescent
from similearn.optim.penalties import logdet_terms
from similearn.optim.problem import Problem

from ._base import MahalanobisLearner
from ._shapes import without_zero_rows
from ._space import WorkingSpace, check_solver_memory
from ._start import near_identity, resumed_factor

# With more rows than this, a fit to a third of them gives the start.
_ROWS_FOR_A_PILOT = 3000


class MCML(MahalanobisLearner):
    """Maximally collapsing metric learning: the convex relative of `NCA`.

    Row i picks row j ≠ i with probability pᵢⱼ ∝ exp(-d²(xᵢ, xⱼ)). Ideally it would pick uniformly
    within its class, as if each class were one point. MCML minimises the cross-entropy from that,

        Σᵢ [ meanⱼ d²(xᵢ, xⱼ)  +  log Σₖ exp(-d²(xᵢ, xₖ)) ]  +  α D_ld(M, M₀)

    with j over the other rows of i's class and k over all other rows. A row that is alone in its
    class serves only as a k. The last term is not in the paper: D_ld is the LogDet divergence
    (4.7), and M₀ the Euclidean metric at the scale where the median d² from a class's mean is 1.

    L-BFGS on a factor of M stands in for the paper's projected gradient.

    Parameters
    ----------
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum.
    alpha : float or "auto", default="auto"
        α. "auto" is 3 / √(1 + n / 100d).
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=1000
        The most L-BFGS iterations.
    tol : float, default=1e-3
        The fit ends when `residual_` is below this.
    warm_start : bool, default=False
        Start from the last fit.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        Before any cut to `n_components`.
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    residual_ : float
        No M of up to twice the size lowers the objective by more than this share of it.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Globerson and Roweis, "Metric learning by collapsing classes", NIPS 2005.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n² d + n d² + d³)",
        reference="Globerson and Roweis (2005)",
        exemptions={"sparse": "it whitens the data, which makes every row dense"},
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels y."""
        X, _ = self._check_fit_input(X, y)
        X, labels = self._labelled_rows(X, y)
        with (
            Workers(self.n_jobs) as workers,
            progress_bar("MCML", self.max_iter, show=self.verbose) as report,
        ):
            space = WorkingSpace(X, standardise=self.scale == "auto")
            check_solver_memory(space.rank, space.rank, "Use NCA with a small n_components")
            space.magnify(1 / within_class_unit(space.points, labels))
            alpha = resolve_alpha(self.alpha, 3, *space.points.shape)
            start = resumed_factor(space, self.components_, space.rank) if self._resumes else None
            optimum = self._solve(space.points, labels.codes, alpha, start, workers, report)
            factor = without_zero_rows(optimum.point)
            self.metric_ = Mahalanobis(factor=space.components(factor, self.n_components))

        self._record(optimum)
        self.duality_gap_, self.alpha_ = optimum.duality_gap, alpha
        return self

    def _solve(
        self,
        points: Array,
        codes: Array,
        alpha: float,
        start: Array | None,
        workers: Workers,
        report: Report,
    ) -> Optimum:
        n_rows, identity = len(points), np.eye(points.shape[1])
        loss = CollapsingLoss(points, codes, self.tol, workers)
        if start is None and n_rows > _ROWS_FOR_A_PILOT and np.bincount(codes[::3]).max() > 1:
            pilot = self._solve(points[::3], codes[::3], alpha / 3, None, workers, inner_step)
            start = pilot.point
        elif start is None:
            start = near_identity(loss.pull / n_rows)
        descent = FactorDescent(loss.pull + (3 * alpha + 1e-9 * n_rows) * identity, n_rows / 10)
        problem = Problem([loss, *logdet_terms(alpha)], n_rows)
        return solve(
            problem, descent, start, self.max_iter, self.tol, report, check_every=1, prune=False
        )
