"""Yang and Jin's local distance metric."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Items
from similearn.constraints import Pairs
from similearn.learners._alpha import resolve_alpha
from similearn.learners._embedding import fix_signs
from similearn.learners._supervision import (
    curvature_weights,
    mined,
    rows_used,
    typical_square,
    usable_of_both_signs,
)
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.optim.comparisons import Comparisons
from similearn.optim.convex import solve
from similearn.optim.descent import WeightDescent
from similearn.optim.listed_softmax import ListedSoftmaxLoss
from similearn.optim.penalties import logdet_terms
from similearn.optim.problem import Problem
from similearn.optim.weight_forms import DiagonalForm

from ._base import MahalanobisLearner
from ._space import WorkingSpace, along_principal_axes, check_solver_memory
from ._start import near_identity


class LDM(MahalanobisLearner):
    """Local distance metric: weights on the principal directions that make near pairs similar.

    M is Σ γₖ vₖvₖᵀ over the leading principal directions vₖ of X, with γ ≥ 0. Let S(i) and D(i)
    be the rows that are similar and dissimilar to row i, by pairs of weight w. LDM maximises

        Σᵢ log( Σ_S(i) w exp(-d²) / Σ_S(i)∪D(i) w exp(-d²) )  -  α Σₖ (γₖ/γ₀ - log γₖ/γ₀ - 1)

    over the rows that have both. Only a row's nearest partners count for much, so a class may keep
    several modes. The metric itself is one for the whole space. The problem is not convex.

    The book gives only the idea, so the first term is a reconstruction. The second is not in the
    paper: it holds γ near γ₀, at which the pairs have a median d² of 3. Projected gradient and
    L-BFGS stand in for the paper's bound optimisation.

    Parameters
    ----------
    n_components : int or float, optional
        How many principal directions, or the share of the variance of X that they are to hold.
        By default, all.
    alpha : float or "auto", default="auto"
        α. "auto" is 1 / √(1 + n / 100d).
    n_neighbors : int, default=10
        From labels, how many of its closest rows of the same class each row is compared with.
    n_impostors : int, default=30
        And how many of its closest rows of other classes, beside one more that may be far away.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=2000
        The most iterations.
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
        The rows √γₖ vₖ.
    objective_ : float
        The maximised objective.
    residual_ : float
        To first order, the share of the objective that any γ of up to twice the size could gain.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Yang, Jin, Sukthankar and Liu, "An efficient algorithm for local distance metric learning",
    AAAI 2006. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(n d + m d) for m pairs",
        reference="Yang, Jin, Sukthankar and Liu (2006)",
        exemptions={
            "sparse": "the principal directions make every row dense",
            "one sign": "each row's similar partners compete with its dissimilar ones",
        },
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        n_neighbors: int = 10,
        n_impostors: int = 30,
        scale: str | None = "auto",
        max_iter: int = 2000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or `Pairs` of them, y."""
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, labels = self._labelled_rows(X, y)
        space = WorkingSpace(X, standardise=self.scale == "auto")
        check_solver_memory(space.rank, space.rank, "Use fewer rows")
        axes, n_rows = along_principal_axes(space.points, np.eye(space.rank), self.n_components)
        if kind == "labels":
            y = mined(
                "pairs", space.points, labels, self.n_neighbors, self.n_impostors, self.n_jobs
            )
        # A mined copy of a row would win its softmax under any metric, and so teach nothing.
        keep = (True,) if kind == "pairs" else ()
        pairs = usable_of_both_signs(y, space.points, "LDM", keep=keep)
        pairs = _contrasted(pairs if kind == "labels" else _from_both_ends(pairs))
        left, right = np.ascontiguousarray(pairs.indices.T, np.int32)
        space.magnify(np.sqrt(3 / typical_square(space.points, left, right)))
        alpha = resolve_alpha(self.alpha, 1, rows_used(pairs), len(axes))

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("LDM", self.max_iter, show=self.verbose) as report,
        ):
            form = DiagonalForm(space.points @ axes.T, workers)
            loss = ListedSoftmaxLoss(form, left, right, pairs.similar, pairs.weights)
            n_anchors = len(np.unique(left))
            distinct = Comparisons(pairs)
            weights = curvature_weights(space.points, distinct, unit=3)
            variances = form.scatter(distinct.left, distinct.right, weights / weights.sum()).clip(0)
            start = near_identity(variances)
            if self._resumes:
                start = np.sum((space.from_features(self.components_) @ axes.T) ** 2, axis=0)
                start = np.maximum(start, 1e-6 * start.max())
            problem = Problem([loss, *logdet_terms(alpha)], n_anchors, convex=False)
            curvature = n_anchors * variances + 3 * alpha
            descent = WeightDescent(curvature, n_anchors / 10)
            optimum = solve(problem, descent, start, self.max_iter, self.tol, report)
            factor = fix_signs(space.to_features(np.sqrt(optimum.point)[:, None] * axes))
            self.metric_ = Mahalanobis(factor=np.pad(factor, [(0, n_rows - len(axes)), (0, 0)]))

        self._record(optimum._replace(objective=-optimum.objective))
        self.alpha_ = alpha
        return self


def _from_both_ends(pairs: Pairs) -> Pairs:
    """Each pair also reversed, so that it counts for both its items."""
    indices = np.vstack([pairs.indices, pairs.indices[:, ::-1]])
    similar, weights = np.tile(pairs.similar, 2), np.tile(pairs.weights, 2)
    return Pairs(indices, similar, n_samples=len(pairs), weights=weights)


def _contrasted(pairs: Pairs) -> Pairs:
    """The pairs of the queries that have both signs, by query and then similar first."""
    queries = pairs.indices[:, 0]
    has_both = np.isin(queries, queries[pairs.similar]) & np.isin(queries, queries[~pairs.similar])
    if not has_both.any():
        raise ValueError(
            "LDM needs an item with both a similar and a dissimilar pair, and these pairs have "
            "none. Add such pairs, or use ITML or LDML."
        )
    order = np.lexsort((~pairs.similar, queries))
    return pairs.select(order[has_both[order]])
