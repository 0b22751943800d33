"""Parametric local metric learning."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import class_means
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_real
from similearn.constraints import Triplets
from similearn.learners._supervision import curvature_weights, typical_square
from similearn.learners._triplets import TripletLearner
from similearn.learners.base import Description
from similearn.learners.mahalanobis._penalties import Load, auto_alpha, given_alpha
from similearn.learners.mahalanobis._space import (
    WorkingSpace,
    check_solver_memory,
    principal_axes,
    working_dtype,
)
from similearn.learners.mahalanobis._start import near_identity
from similearn.metrics import LocalMahalanobis, Mahalanobis, NearestMap
from similearn.optim.comparisons import Comparisons, TripletHinge
from similearn.optim.convex import Optimum, solve
from similearn.optim.descent import StackDescent
from similearn.optim.local_forms import MixtureForm
from similearn.optim.penalties import Linear, StackedFrobenius
from similearn.optim.problem import Problem

from ._anchor_weights import anchor_weights, neighbour_laplacian
from ._regions import kmeans_regions


class PLML(TripletLearner):
    """Parametric local metric learning: each query has its own mixture of a few basis metrics.

    The distance from a query x is that of Mₓ = Σ_b Wₓ_b M_b, where the weights are those of x's
    nearest training row. There are two convex steps. With U the centres that k-means finds, G the
    squared distances to them and 𝓛 the Laplacian of the 6-nearest-neighbour graph, the rows of W
    lie on the simplex and minimise the book's (5.3),

        ‖X - WU‖²  +  λ₁ tr(WG)  +  λ₂ tr(Wᵀ𝓛W)

    with X scaled to a mean squared length of 1. Then the bases minimise

        Σ [1 + d²(xᵢ, xⱼ) - d²(xᵢ, xₖ)]₊  +  α₁ Σ d²(xᵢ, xⱼ)  +  α Σ_b ‖M_b‖²

    over the triplets (i, j, k), and their distinct near pairs (i, j), which have the triplets' mean
    weight. Unlike the paper, it does not scale each row to length 1, and it solves the second step
    by L-BFGS on factors of the bases.

    Parameters
    ----------
    n_anchors : int, default=20
        The number of anchors, and of basis metrics.
    locality : float, default=1.0
        λ₁.
    smoothness : float, default=10.0
        λ₂. The paper's 100 leaves a few hundred rows with almost one metric.
    pull_weight : float, default=0.3
        α₁. The paper's is 1.
    alpha : float or "auto", default="auto"
        α, above zero. "auto" is that of `SchultzJoachims`.
    n_neighbors : int, default=3
        From labels, each row's triplets take this many closest rows of its class,
    n_impostors : int, default=3
        and this many of other classes, with one more that may be far.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=2000
        The most iterations of each step.
    tol : float, default=1e-2
        The share of its objective that each step may leave.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        For k-means.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : LocalMahalanobis
        It holds the training rows. `metric_.local_weights(X)` is W, and `metric_.matrices(X)` the
        Mₓ.
    anchors_ : array of shape (n_anchors, n_features)
        U, in the units of X. There are fewer if X has fewer distinct rows.
    weight_objective_ : float
        The value of the first step.
    objective_, duality_gap_, residual_ : float
        Of the second step.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Wang, Kalousis and Woznica, "Parametric local metric learning for nearest neighbor
    classification", NIPS 2012. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 5.2.
    """

    description = Description(
        family="local",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="local",
        global_optimum=False,
        cost="O(b (n d² + m d + d³)) for b bases and m triplets",
        reference="Wang, Kalousis and Woznica (2012)",
        exemptions={
            "sparse": "its bases are dense matrices, fitted to centred rows",
            "one sign": "a triplet is made of a similar and a dissimilar pair",
        },
        priority=2,
    )

    def __init__(
        self,
        *,
        n_anchors: int = 20,
        locality: float = 1.0,
        smoothness: float = 10.0,
        pull_weight: float = 0.3,
        alpha: float | str = "auto",
        n_neighbors: int = 3,
        n_impostors: int = 3,
        scale: str | None = "auto",
        max_iter: int = 2000,
        tol: float = 1e-2,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_anchors = n_anchors
        self.locality = locality
        self.smoothness = smoothness
        self.pull_weight = pull_weight
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.n_impostors = n_impostors
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X, and class labels, `Pairs` or `Triplets`."""
        check_count(self.n_anchors, "n_anchors")
        for name in ("locality", "smoothness", "pull_weight"):
            check_real(getattr(self, name), name)
        X, y, *_ = self._rows_and_supervision(X, y)
        with (
            Workers(self.n_jobs) as workers,
            progress_bar("PLML", 2 * self.max_iter, show=self.verbose) as report,
        ):
            space = WorkingSpace(X, standardise=self.scale == "auto")
            check_solver_memory(min(self.n_anchors, len(X)) * space.rank, space.rank)
            triplets = self._triplets(space.points, y)
            weights, settled = self._fit_weights(X, space.points, report)
            optimum = self._fit_bases(space, triplets, weights, workers, report)

        self._warn_if_short(settled, self.max_iter, self.max_iter)
        if settled:
            self._warn_if_short(optimum.converged, optimum.n_iter, self.max_iter)
        plain = Mahalanobis(factor=space.to_features(principal_axes(space.points).T))
        lookup = NearestMap(plain, X, weights)
        projection, centre = space.to_features(np.eye(space.rank)), np.median(X, axis=0)
        self.metric_ = LocalMahalanobis(
            optimum.point, [lookup], projection=projection, centre=centre
        )
        self.objective_, self.duality_gap_ = optimum.objective, optimum.duality_gap
        self.residual_, self.n_iter_ = optimum.residual, optimum.n_iter
        return self

    def _fit_weights(self, X: Array, points: Array, report: Report) -> tuple[Array, bool]:
        points = points / np.sqrt(np.vdot(points, points) / len(points))
        regions = kmeans_regions(points, self.n_anchors, self.random_state)
        self.anchors_, graph = class_means(X, regions), neighbour_laplacian(points, self.n_jobs)
        weights, self.weight_objective_, settled = anchor_weights(
            points, class_means(points, regions), graph, self.locality, self.smoothness,
            self.max_iter, self.tol, report,
        )  # fmt: skip
        return weights, settled

    def _fit_bases(
        self,
        space: WorkingSpace,
        triplets: Triplets,
        weights: Array,
        workers: Workers,
        report: Report,
    ) -> Optimum:
        pairs = Comparisons(triplets, ordered=True)
        ends = pairs.left, pairs.right
        space.magnify(1 / np.sqrt(typical_square(space.points, *ends)))
        automatic = auto_alpha("squared_frobenius", Load.of(triplets), space.rank)
        alpha, self.alpha_ = given_alpha(self.alpha, automatic, space.unit_conversion(2))
        check_real(alpha, "alpha", closed="neither")

        dtype = working_dtype(self.tol, np.sqrt(space.points.var(axis=0).sum()))
        mixture = sparse.csr_array(weights)[pairs.left]
        form = MixtureForm(space.points.astype(dtype), *ends, mixture, workers)
        loss, penalty = TripletHinge(form, pairs), StackedFrobenius(alpha)
        near = pairs.weights.mean() * (pairs.pair_weights(+1) > 0)
        pull = Linear(self.pull_weight, form.scatter(*ends, near))

        bends = curvature_weights(space.points, pairs, 1.0)
        scatters, identity = form.scatter(*ends, bends), np.eye(space.rank)
        start = np.array([near_identity(scatters.sum(axis=0) / bends.sum())] * len(scatters))
        ridge = penalty.stiffness * alpha + 1e-6 * bends.sum()
        descent = StackDescent(scatters + ridge * identity, bends.sum() / 10)
        problem = Problem(
            [loss, pull, penalty], loss.exact(0 * start)[0], floor=pairs.weights.mean() / 10
        )
        return solve(problem, descent, start, self.max_iter, self.tol, report, prune=False)
