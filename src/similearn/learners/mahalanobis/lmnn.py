"""Large margin nearest neighbours."""

from typing import Any, Self

from similearn._device import accelerator
from similearn._utils.checkpoint import checkpoint_of
from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Folder, Items, Seed
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis

from ._base import MahalanobisLearner
from ._lmnn_passes import LargeMarginPasses
from ._lmnn_sample import AnchorSample, count_anchors
from ._space import EXACT_ROWS, WorkingSpace, check_solver_memory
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
    n_passes : int or "auto", default="auto"
        Each further pass picks the targets again under the learned metric, and refits. "auto" is
        one up to 20,000 rows, two up to 200,000 and three beyond: among more rows the first
        targets are close in the noisy directions too, so one pass learns less.
    push_weight : float in (0, 1], default=0.5
        μ.
    alpha : float or "auto", default="auto"
        α. "auto" is 4k / √(1 + n / 100d); with m sampled anchors, that for m rows, times n / m.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    init : {"auto", "identity", "pca", "lda", "random"} or array, default="auto"
        The starting L, of shape (n_components, n_features). "auto" whitens the differences
        between targets, and keeps the directions that then vary most.
    max_samples : int, "auto" or None, default="auto"
        The most rows i that the sums run over; None is all. "auto" takes all up to 20,000, and
        beyond that a sample of 20,000 (n / 20,000)^¼, at most 50,000. A sampled row still has its
        targets in all of X, and is compared with as many rows of other classes as it takes to find
        two violators on average. The sums are scaled up to all the rows.
    max_iter : int, default=1000
        The most L-BFGS iterations in one pass.
    tol : float, default=1e-3
        The fit ends when further iterations, the violators that a full scan finds outside the
        working set, and the rounding of the hinge each change the objective by less than this
        share of it. While the duality gap stays large, the test is made up to 100 times stricter.
    warm_start : bool, default=False
        Start from the last fit instead of `init`.
    checkpoint : path, optional
        A folder in which the fit keeps its progress. If it is stopped, the same fit goes on from
        there.
    device : str, default="cpu"
        "cuda" scans for impostors on a GPU, through PyTorch.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        For `init="random"`, and the sample of anchors, which without it is always the same.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
        The objective, with the exact hinge and the last pass's targets. If the fit stops short,
        samples its anchors or meets over 8 million impostors, it and the gap are estimates.
    duality_gap_ : float
        The objective is proven to be within this of the optimum over all M. It is a cautious
        bound, usually many times the true distance.
    alpha_ : float
    n_anchors_ : int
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
        cost="O(n d²), and O(n² d) for each of a few scans; past 20,000 rows, O(n d)",
        reference="Weinberger and Saul (2009)",
        exemptions={"sparse": "it whitens the data, which makes every row dense"},
        priority=3,
        settings=({"n_passes": 3}, {"alpha": 300.0}, {"alpha": 1.0, "n_neighbors": 10}),
    )
    _automatic_counts = ("n_passes",)

    def __init__(
        self,
        *,
        n_neighbors: int = 3,
        n_components: float | None = None,
        n_passes: int | str = "auto",
        push_weight: float = 0.5,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        init: Any = "auto",
        max_samples: int | str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        warm_start: bool = False,
        checkpoint: Folder = None,
        device: Any = "cpu",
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
        self.max_samples = max_samples
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _count_passes(self, n_rows: int) -> int:
        if self.n_passes == "auto":
            return 1 + (n_rows > EXACT_ROWS) + (n_rows > 10 * EXACT_ROWS)
        return super()._count_passes(n_rows)

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels y."""
        X, _ = self._check_fit_input(X, y)
        rows, labels = self._labels_by_class(y, needed=self.n_neighbors + 1)
        n_anchors = count_anchors(self.max_samples, len(rows))
        n_passes = self._count_passes(len(rows))
        device, standardise = accelerator(self.device), self.scale == "auto"
        n_components = fitted_rows(self.n_components, self.init, X[: len(rows)])
        init = resized(self.components_, n_components) if self._resumes else self.init

        with (
            Workers(self.n_jobs) as workers,
            checkpoint_of(self, X, rows, labels.codes) as checkpoint,
            progress_bar("LMNN", n_passes * self.max_iter, show=self.verbose) as report,
        ):
            if n_anchors == len(rows):
                sample, space, own = None, WorkingSpace(X[rows], standardise=standardise), labels
            else:
                sample = AnchorSample(
                    X, rows, labels, n_anchors, self.random_state, standardise=standardise
                )
                space, own = sample.space, Labels(labels.classes, labels.codes[sample.anchors])
            check_solver_memory(min(n_components, space.rank), space.rank)
            alpha = self._resolve_alpha(space, labels)
            factor = None
            if not (isinstance(init, str) and init == "auto"):
                start = starting_factor(
                    init, space, own.indicator(), n_components, self.random_state
                )
                (factor,) = checkpoint.recall("start", 0, lambda: (start,))

            problem, solution = self._solve_passes(
                space, labels, alpha, n_components, factor, workers, report,
                sample=sample, device=device, checkpoint=checkpoint,
            )  # fmt: skip
            kept = self.n_components or n_components
            self.metric_ = Mahalanobis(factor=space.components(solution.factor, kept))

        self._warn_if_degenerate(space, problem, solution)
        self.objective_, self.duality_gap_ = solution.objective, solution.duality_gap
        self.alpha_, self.n_iter_, self.n_anchors_ = alpha, solution.n_iter, n_anchors
        return self
