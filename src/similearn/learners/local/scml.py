"""Sparse compositional metric learning."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_option
from similearn.constraints import Triplets
from similearn.learners._embedding import Embedding
from similearn.learners._kernel import draw_landmarks, resolve_kernel
from similearn.learners._supervision import typical_square
from similearn.learners._tasks import TaskEmbedding, encode_tasks, split_by_task
from similearn.learners._triplets import TripletLearner
from similearn.learners.base import Description
from similearn.learners.mahalanobis._penalties import Load, auto_alpha, given_alpha
from similearn.learners.mahalanobis._shapes import unit_directions, without_zero_rows
from similearn.learners.mahalanobis._space import WorkingSpace, check_solver_memory, working_dtype
from similearn.metrics import ColumnMap, KernelPCAMap, LocalMahalanobis, Mahalanobis, NetworkMap
from similearn.optim.comparisons import Comparisons
from similearn.optim.lbfgs import minimize
from similearn.optim.projections import triangular_factor

from ._discriminant_basis import discriminant_basis
from ._global_composition import GlobalComposition, balanced_comparisons
from ._local_composition import NORM_WIDTH, LocalComposition

_LANDMARKS = 500


class SCML(TaskEmbedding, Embedding, TripletLearner):
    """Sparse compositional metric learning: a few rank-one metrics, chosen from a large basis.

    The metric is M = Σₖ wₖ bₖbₖᵀ, with w ≥ 0. The bₖ have length 1 and are Fisher's discriminants,
    regularised, among each class's nearest rows to the centres of k-means; a class that is far from
    a centre is left out there. With the loss Σ [1 + d²(near) - d²(far)]₊ over the triplets, there
    are three problems.

    - Global: loss + α Σₖ wₖ, a linear program.
    - Multi-task, when `fit` is given `sample_task`: each task t has its own row of weights, and the
      penalty is α Σₖ √(Σₜ wₜₖ²), so that the tasks use the same few bₖ. Each task's triplets are
      weighted to the same total. It is convex.
    - Local, the book's (5.4): the weights are the query's, wₖ(x) = (aₖᵀP(x) + cₖ)², and the penalty
      is α Σₖ ‖(aₖ, cₖ)‖. P(x) holds the leading coordinates of kernel PCA, under a Gaussian kernel
      as wide as the median distance. It is not convex, and starts from the global solution.

    The paper averages the loss, so its β is α over the number of triplets. It also differs in that
    it uses stochastic solvers, scales each row to length 1, and does not whiten P(x). The local
    problem is solved here with its corners slightly rounded. Without labels, the bₖ contrast the
    far and the near differences of a region's triplets.

    Parameters
    ----------
    form : {"global", "local"}, default="global"
    n_basis : int, default=400
        The most bₖ to make. The tasks share this number, and have at least one each.
    basis : array of shape (n_directions, n_features), optional
        The bₖ, instead. Their lengths do not matter.
    alpha : float or "auto", default="auto"
        α. "auto" is that of the trace penalty in `RegularizedMahalanobis`.
    n_components : int or float, optional
        Cuts a global metric down to its leading principal axes.
    n_axes : int, default=40
        The length of P(x).
    n_neighbors : int, default=3
        From labels, each row's triplets take this many closest rows of its class,
    n_impostors : int, default=10
        and this many of other classes, with one more that may be far; all within its task.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=2000
        The most iterations of each problem.
    tol : float, default=1e-2
        The share of the objective that may be left to gain.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        For k-means, and the kernel's landmarks.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mahalanobis, or LocalMahalanobis
        With tasks, that of their mean weights. A local one holds up to 500 training rows.
    metrics_ : dict of Mahalanobis
        With tasks, the metric of each.
    basis_ : array of shape (n_directions, n_features)
        The bₖ, for the features of X.
    weights_ : array of shape (n_directions,), or (n_tasks, n_directions)
        So that M = `basis_`ᵀ diag(`weights_`) `basis_`. If local, their mean over the rows.
    objective_, residual_ : float
    duality_gap_ : float
        For the convex problems.
    alpha_ : float
    n_iter_ : int
        Of the last problem.

    References
    ----------
    Shi, Bellet and Sha, "Sparse compositional metric learning", AAAI 2014. Bellet, Habrard and
    Sebban, *Metric Learning*, 2015, 5.2.
    """

    description = Description(
        family="local",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="mahalanobis",
        global_optimum=True,
        cost="O((n + k) d² + m d) for m triplets and a basis of k; local, O((n + m) k)",
        reference="Shi, Bellet and Sha (2014)",
        exemptions={
            "sparse": "its basis is of dense directions, fitted to centred rows",
            "one sign": "a triplet is made of a similar and a dissimilar pair",
            "same digits": "nearly parallel directions leave its linear program almost flat",
        },
        priority=1,
        settings=({"form": "local"},),
    )

    def __init__(
        self,
        *,
        form: str = "global",
        n_basis: int = 400,
        basis: Any = None,
        alpha: float | str = "auto",
        n_components: float | None = None,
        n_axes: int = 40,
        n_neighbors: int = 3,
        n_impostors: int = 10,
        scale: str | None = "auto",
        max_iter: int = 2000,
        tol: float = 1e-2,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.form = form
        self.n_basis = n_basis
        self.basis = basis
        self.alpha = alpha
        self.n_components = n_components
        self.n_axes = n_axes
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, sample_task: Any = None) -> Self:
        """Learn from the rows of X, and class labels, `Pairs` or `Triplets`.

        `sample_task` names the task of each row. Labels are compared only within a task.
        """
        self._check_form(sample_task)
        X, y, rows, n_given = self._rows_and_supervision(X, y)
        tasks = encode_tasks(sample_task, n_given, rows)
        for stale in ("metrics_", "duality_gap_"):
            self.__dict__.pop(stale, None)
        n_steps = self.max_iter * (2 if self.form == "local" else 1)
        with (
            Workers(self.n_jobs) as workers,
            progress_bar("SCML", n_steps, show=self.verbose) as report,
        ):
            space = WorkingSpace(X, standardise=self.scale == "auto")
            check_solver_memory(len(tasks.classes) * space.rank, space.rank, "Use fewer tasks")
            triplets, basis = self._triplets_and_basis(space, y, tasks)
            pairs = balanced_comparisons(triplets, tasks.codes, ordered=self.form == "local")
            space.magnify(1 / np.sqrt(typical_square(space.points, pairs.left, pairs.right)))
            dtype = working_dtype(self.tol, np.sqrt(space.points.var(axis=0).sum()))
            problem = GlobalComposition(
                space.points.astype(dtype), basis, pairs, tasks.codes, workers
            )
            automatic = auto_alpha("trace", Load.of(triplets), space.rank, problem.collapse_limit())
            # The local penalty is on the roots of the weights. Its start takes the same α.
            conversion = space.unit_conversion(0.5 if self.form == "local" else 1)
            alpha, self.alpha_ = given_alpha(self.alpha, automatic, conversion)
            optimum = problem.solve(alpha, self.max_iter, self.tol, report)
            self.basis_ = space.to_features(basis)
            if self.form == "local":
                self._fit_local(X, space, basis, pairs, optimum.point[0], alpha, workers, report)
            else:
                names = None if sample_task is None else tasks.classes.tolist()
                self._record_global(space, basis, optimum.point, names)
                self._record(optimum)
                self.duality_gap_ = optimum.duality_gap
        return self

    def _is_distance(self) -> bool:
        return self.form != "local"

    def _check_form(self, sample_task: Any) -> None:
        check_option(self.form, "form", ("global", "local"))
        check_count(self.n_basis, "n_basis")
        check_count(self.n_axes, "n_axes")
        if self.form == "local" and not (sample_task is None and self.n_components is None):
            raise ValueError("sample_task and n_components need form='global'.")

    def _triplets_and_basis(
        self, space: WorkingSpace, y: Any, tasks: Labels
    ) -> tuple[Triplets, Array]:
        """Of every task, pooled."""
        indices, weights, bases = [], [], []
        generator, n_basis = check_random_state(self.random_state), self.n_basis
        for rows, own in split_by_task(y, tasks):
            points = space.points[rows]
            triplets = self._triplets(points, own)
            indices.append(rows[triplets.indices])
            weights.append(triplets.weights)
            if self.basis is None:
                contrasts = own if isinstance(own, Labels) else triplets
                share = max(1, n_basis // len(tasks.classes))
                bases.append(discriminant_basis(points, contrasts, share, generator))
        pooled = Triplets(np.vstack(indices), n_samples=space.n_rows, weights=np.hstack(weights))
        return pooled, np.vstack(bases) if bases else unit_directions(space, self.basis)

    def _record_global(
        self, space: WorkingSpace, basis: Array, weights: Array, task_names: list[Any] | None
    ) -> None:
        def metric(row: Array, n_components: float | None) -> Mahalanobis:
            factor = without_zero_rows(np.sqrt(row)[:, None] * basis)
            return Mahalanobis(factor=space.components(triangular_factor(factor), n_components))

        self.metric_ = shared = metric(weights.mean(axis=0), self.n_components)
        self.weights_ = weights[0] if task_names is None else weights
        if task_names is not None:
            metrics = [metric(row, shared.factor.shape[0]) for row in weights]
            self.metrics_ = dict(zip(task_names, metrics, strict=True))

    def _fit_local(
        self,
        X: Array,
        space: WorkingSpace,
        basis: Array,
        pairs: Comparisons,
        weights: Array,
        alpha: float,
        workers: Workers,
        report: Report,
    ) -> None:
        columns = ColumnMap(space.column_scales, centre=np.median(X, axis=0))
        landmarks = columns.transform(draw_landmarks(X, _LANDMARKS, self.random_state))
        kernel = resolve_kernel("rbf", landmarks)
        axes = KernelPCAMap.spanning(kernel, landmarks, n_components=self.n_axes)
        coordinates = axes.transform(columns.transform(X))
        # Each of the same variance, and together as long as the constant.
        gains = 1 / np.sqrt(np.mean(coordinates**2, axis=0) * axes.n_outputs)
        features = np.c_[coordinates * gains, np.ones(len(X))]
        dtype = working_dtype(self.tol, np.sqrt(space.points.var(axis=0).sum()))
        problem = LocalComposition(space.points @ basis.T, features, pairs, alpha, dtype, workers)

        start = np.r_[np.zeros((axes.n_outputs, len(basis))), [np.sqrt(weights) + NORM_WIDTH]]
        size = max(problem(start)[0], pairs.weights.mean())
        found, self.n_iter_, converged = minimize(
            problem, start, self.max_iter, self.tol / 2, size, report
        )
        self._warn_if_short(converged, self.n_iter_, self.max_iter)
        norms = np.linalg.norm(found.point, axis=0)
        if norms.max() < 5 * NORM_WIDTH:
            self._warn_of_collapse()
        is_used = norms >= min(5 * NORM_WIDTH, norms.max() / 100)
        A = found.point * is_used
        problem(A)
        self.objective_, self.residual_ = problem.exact, found.residual / size
        self.weights_ = np.mean((features @ A) ** 2, axis=0)
        layers = ("linear", gains[:, None] * A[:-1, is_used], A[-1, is_used]), ("square",)
        maps = columns, axes, NetworkMap(axes.n_outputs, layers)
        self.metric_ = LocalMahalanobis(self.basis_[is_used, None], maps, centre=columns.centre)
