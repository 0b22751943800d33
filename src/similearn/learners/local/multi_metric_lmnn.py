"""LMNN with a metric for each class or cluster."""

from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels, class_means
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count
from similearn.learners._reduction import is_share
from similearn.learners.base import Description
from similearn.learners.mahalanobis._impostors import ImpostorSet
from similearn.learners.mahalanobis._lmnn_passes import LargeMarginPasses
from similearn.learners.mahalanobis._lmnn_solver import solve
from similearn.learners.mahalanobis._space import (
    WorkingSpace,
    along_principal_axes,
    check_solver_memory,
)
from similearn.learners.mahalanobis._start import fitted_rows
from similearn.metrics import LocalMahalanobis, Mahalanobis, NearestMap
from similearn.search import top_k

from ._multi_metric_problem import MultiMetricProblem
from ._regions import kmeans_regions


class MultiMetricLMNN(LargeMarginPasses):
    """LMNN with a metric for each class, or for each cluster of k-means.

    The distance to a reference x' is measured by the metric of its cluster, d² = (x - x')ᵀ M_c(x')
    (x - x'), so a query needs no cluster. With that d, it minimises `LMNN`'s pull and push terms
    over all C metrics at once, plus

        α Σ_c [D_ld(M_c, M₀) / C  +  D_ld(M_c, M)]

    where M is the single metric that `LMNN` learns, which is also the start, and M₀ is LMNN's
    prior. The published method has no penalty, which is `alpha=0, scale=None`, and stops early
    instead. The problem is convex, and with one cluster it has LMNN's solution.

    A reference's cluster is that of its nearest training row, or of its nearest centre, under M.
    By class, the references' labels as `reference_info` say so directly, and the tasks pass those
    when they fit this learner.

    Parameters
    ----------
    n_clusters : int, optional
        A metric for each of this many clusters in LMNN's embedding; by default, for each class.
    n_neighbors : int, default=3
        The number of targets of each row.
    n_components : int or float, optional
        The local metrics work within an LMNN embedding of this dimension.
    n_passes : int, default=1
        LMNN's passes. The local metrics keep the targets of the last.
    push_weight : float in (0, 1], default=0.5
    alpha : float or "auto", default="auto"
        α, for LMNN too. "auto" is LMNN's.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=1000
        The most L-BFGS iterations, for each pass and for the local metrics.
    tol : float, default=1e-3
        As in `LMNN`.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        For k-means.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : LocalMahalanobis
        `metric_.matrices(X)` is the M_c of each row. By class, it holds the training rows.
    global_metric_ : Mahalanobis
        LMNN's.
    reference_info_ : array of shape (n_samples,), or None
        By class, each training row's label, or None if it has none.
    objective_, duality_gap_ : float
        As in `LMNN`.
    alpha_ : float
    n_iter_ : int
        The iterations on the local metrics.

    References
    ----------
    Weinberger and Saul, "Distance metric learning for large margin nearest neighbor
    classification", JMLR 10, 2009. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 5.2.
    """

    description = Description(
        family="local",
        input_kind="vector",
        supervision=("labels",),
        form="local",
        global_optimum=True,
        cost="O(c n d² + c d³) for c metrics, and O(n² d) for each of a few scans",
        reference="Weinberger and Saul (2009)",
        exemptions={"sparse": "it whitens the data, which makes every row dense"},
        priority=2,
    )

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        n_neighbors: int = 3,
        n_components: float | None = None,
        n_passes: int = 1,
        push_weight: float = 0.5,
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.n_passes = n_passes
        self.push_weight = push_weight
        self.alpha = alpha
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels y."""
        if self.n_clusters is not None:
            check_count(self.n_clusters, "n_clusters")
        X, _ = self._check_fit_input(X, y)
        rows, labels = self._labels_by_class(y, self.n_neighbors + 1)
        info, X = np.full(len(X), None), X[rows]
        n_steps = (self.n_passes + 1) * self.max_iter

        with (
            Workers(self.n_jobs) as workers,
            progress_bar("MultiMetricLMNN", n_steps, show=self.verbose) as report,
        ):
            space = WorkingSpace(X, standardise=self.scale == "auto")
            rank = min(fitted_rows(self.n_components, "auto", X), space.rank)
            n_metrics = self.n_clusters or len(labels.classes)
            check_solver_memory(min(n_metrics, len(X)) * rank, space.rank)
            alpha = self._resolve_alpha(space, labels)
            single, start = self._solve_passes(space, labels, alpha, rank, None, workers, report)
            factor = start.factor
            if is_share(self.n_components):
                factor = along_principal_axes(space.points, factor, self.n_components)[0]
            self.global_metric_ = Mahalanobis(factor=space.components(factor, None))
            clusters, lookup = self._partition(X, space.points @ factor.T, labels)

            frame, weight, offset = _merged_prior(factor, single.unit, alpha, clusters.max() + 1)
            pairs = ImpostorSet(labels.starts, single.targets, self.push_weight, workers)
            problem = MultiMetricProblem(space.points @ frame.T, clusters, pairs, weight, self.tol)
            in_frame = linalg.lstsq(frame.T, factor.T, cond=0)[0].T
            found = solve(problem, in_frame, self.max_iter, self.tol, report)

        self._warn_if_degenerate(space, single, start)
        if start.converged:
            self._warn_if_short(found.converged, found.n_iter, self.max_iter)
        names = labels.classes if self.n_clusters is None else None
        projection, centre = space.to_features(frame), np.median(X, axis=0)
        self.metric_ = LocalMahalanobis(
            found.factor,
            [lookup],
            side="reference",
            projection=projection,
            centre=centre,
            names=names,
        )
        info[rows] = labels.classes[labels.codes].tolist()
        self.reference_info_ = None if names is None else info
        self.objective_, self.duality_gap_ = found.objective + offset, found.duality_gap
        self.alpha_, self.n_iter_ = alpha, found.n_iter
        return self

    def _partition(self, X: Array, embedding: Array, labels: Labels) -> tuple[Array, NearestMap]:
        """Each row's cluster, and the map from any item to its cluster."""
        if self.n_clusters is None:
            return labels.codes, NearestMap(self.global_metric_, X, labels.indicator())
        centres = class_means(X, kmeans_regions(embedding, self.n_clusters, self.random_state))
        # k-means may stop with a few rows nearer to another centre than their own.
        nearest = top_k(self.global_metric_, X, centres, k=1, n_jobs=1)[1][:, 0]
        used, clusters = np.unique(nearest, return_inverse=True)
        return clusters, NearestMap(self.global_metric_, centres[used], sparse.eye_array(len(used)))


def _merged_prior(
    factor: Array, unit: float, alpha: float, n_metrics: int
) -> tuple[Array, float, float]:
    """The two divergences as one: a map F, a weight and an offset.

    The penalty is weight · Σ_c D_ld(M_c, FᵀF) + offset, within the span of the rows of `factor`.
    """
    _, lengths, axes = linalg.svd(factor, full_matrices=False)
    if not alpha:
        return axes / unit, 0.0, 0.0
    weights = alpha * np.array([1 / n_metrics, 1])
    priors = np.array([np.full(len(lengths), 1 / unit), lengths]) ** 2
    merged = weights.sum() / (weights @ (1 / priors))
    offset = n_metrics * np.sum(weights @ np.log(priors / merged))
    return np.sqrt(merged)[:, None] * axes, float(weights.sum()), float(offset)
