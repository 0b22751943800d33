"""Large margin nearest neighbours."""

from typing import Any, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Items, Seed
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis

from ._base import MahalanobisLearner
from ._lmnn_passes import LargeMarginPasses
from ._space import WorkingSpace, check_solver_memory
from ._start import fitted_rows, resized, starting_factor


class LMNN(LargeMarginPasses, MahalanobisLearner):
    """Large margin nearest neighbours: a distance for k-NN classification.

    With d the distance ‖Lx - Lx'‖ and M = LᵀL, it minimises

        (1 - μ) Σᵢⱼ d²(xᵢ, xⱼ)  +  μ Σᵢⱼₗ [1 + d²(xᵢ, xⱼ) - d²(xᵢ, xₗ)]₊  +  α D_ld(M, M₀)

    where j runs over the k *targets* of i, its closest rows of the same class before learning,
    and l over all rows of other classes. The first two terms are the book's (4.4), which
    `alpha=0, scale=None` solves. The third is not in the published method: D_ld is the LogDet
    divergence (4.7), and M₀ the Euclidean metric at the scale where targets have a mean d² of 1.

    The solver is also not the published one: L-BFGS on L, with the hinge's corner rounded, over
    a working set of impostors that scans of all pairs refresh.

    Parameters
    ----------
    n_neighbors : int, default=3
        k, the number of targets of each row.
    n_components : int or float, optional
        The dimension of the embedding; by default the lesser of n_samples and n_features.
        Below the rank of X the problem is no longer convex. A float below 1 cuts a full fit
        down to that share of its spectrum.
    n_passes : int, default=1
        Each further pass picks the targets again under the learned metric, and refits.
    push_weight : float in (0, 1], default=0.5
        μ.
    alpha : float or "auto", default="auto"
        α. "auto" is 4k / √(1 + n / 100d).
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    init : {"auto", "identity", "pca", "lda", "random"} or array, default="auto"
        The starting L, of shape (n_components, n_features). "auto" whitens the differences
        between targets, and keeps the directions that then vary most.
    max_iter : int, default=1000
        The most L-BFGS iterations in one pass.
    tol : float, default=1e-3
        The fit ends when further iterations, the violators that a full scan finds outside the
        working set, and the rounding of the hinge each change the objective by less than this
        share of it. While the duality gap stays large, the test is made up to 100 times stricter.
    warm_start : bool, default=False
        Start from the last fit instead of `init`.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Used only by `init="random"`.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        The objective, with the exact hinge and the last pass's targets. If the fit stops short,
        or there are over 8 million impostors, it and the gap are estimates from a sample of them.
    duality_gap_ : float
        The objective is proven to be within this of the optimum over all M. It is a cautious
        bound, usually many times the true distance.
    alpha_ : float
    n_iter_ : int
        Iterations, summed over the passes.

    See Also
    --------
    NeighborsClassifier : With `rule="energy"`, classifies by this objective.

    References
    ----------
    Weinberger and Saul, "Distance metric learning for large margin nearest neighbor
    classification", JMLR 10, 2009. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.1.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels",),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d²), and O(n² d) for each of a few scans",
        reference="Weinberger and Saul (2009)",
        exemptions={"sparse": "it whitens the data, which makes every row dense"},
        priority=3,
        settings=({"n_passes": 3}, {"alpha": 300.0}, {"alpha": 1.0, "n_neighbors": 10}),
    )

    def __init__(
        self,
        *,
        n_neighbors: int = 3,
        n_components: float | None = None,
        n_passes: int = 1,
        push_weight: float = 0.5,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        init: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.n_passes = n_passes
        self.push_weight = push_weight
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
        """Learn from the rows of X and their class labels y."""
        X, _ = self._check_fit_input(X, y)
        X, labels = self._labelled_rows(X, y, needed=self.n_neighbors + 1)
        n_components = fitted_rows(self.n_components, self.init, X)
        init = resized(self.components_, n_components) if self._resumes else self.init

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("LMNN", self.n_passes * self.max_iter, show=self.verbose) as report,
        ):
            space = WorkingSpace(X, standardise=self.scale == "auto")
            check_solver_memory(min(n_components, space.rank), space.rank)
            alpha = self._resolve_alpha(space, labels)
            factor = None
            if not (isinstance(init, str) and init == "auto"):
                indicator = labels.indicator()
                factor = starting_factor(init, space, indicator, n_components, self.random_state)

            problem, solution = self._solve_passes(
                space, labels, alpha, n_components, factor, workers, report
            )
            kept = self.n_components or n_components
            self.metric_ = Mahalanobis(factor=space.components(solution.factor, kept))

        self._warn_if_degenerate(space, problem, solution)
        self.objective_, self.duality_gap_ = solution.objective, solution.duality_gap
        self.alpha_, self.n_iter_ = alpha, solution.n_iter
        return self
