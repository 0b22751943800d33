"""Local Mahalanobis distances fitted to measured distances."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import class_means
from similearn._utils.parallel import Workers
from similearn._utils.progress import inner_step, progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_option, is_auto
from similearn.evaluation.distances import measured_distances, quadruplets_of_distances
from similearn.learners._supervision import AllSkippedError, squared_lengths
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description
from similearn.learners.mahalanobis._penalties import given_alpha
from similearn.learners.mahalanobis._space import WorkingSpace, check_solver_memory
from similearn.learners.mahalanobis._start import lifted, near_identity
from similearn.metrics import RegionalMahalanobis
from similearn.optim.absolute_error import AbsoluteError
from similearn.optim.convex import Optimum, solve
from similearn.optim.descent import FactorDescent
from similearn.optim.penalties import FrobeniusTo
from similearn.optim.problem import Problem
from similearn.optim.terms import Term

from ._regions import kmeans_regions

_PAIRS_PER_ENTRY, _MAX_REGIONS = 10, 200


class LocalMetricRegression(VectorLearner):
    """A distance that reproduces measured ones, such as the colour differences that people see.

    k-means cuts the space into regions. For each, over the pairs that lie inside it and with Δ the
    measured distance, it minimises

        mean |d²_M(x, x') - Δ²|  +  α ‖M - M₀‖²

    over M ⪰ 0, which is convex. One more matrix, the global one, serves the pairs that straddle two
    regions. The paper fits it to those alone; here it is fitted to all, since they can be few.

    y is `Pairs(..., values=distances)`. Their weights count, and their signs do not. `score` is how
    often the metric puts two pairs in the measured order; see also `evaluation.stress`.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of regions. "auto" leaves each about 10 pairs for each entry of its M.
    prior : {"global", "zero"}, default="global"
        M₀. "zero" is the paper's. "global" draws each region towards the global matrix, and that
        towards the Euclidean distance in the measurements' units.
    alpha : float or "auto", default="auto"
        α. "auto" is 0.1 over the mean number of pairs in a region, once X and Δ are scaled so that
        a typical pair has length 1.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=2000
        The most iterations for one matrix.
    tol : float, default=1e-3
        A matrix is done when no other of up to twice its size is better by this share.
    random_state : int, RandomState or None
        Seeds k-means.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : RegionalMahalanobis
        In the units of the measurements.
    objective_ : float
        The sum over the regions and the global matrix.
    duality_gap_ : float
        For these regions and M₀, the objective is proven to be within this of the optimum.
    residual_ : float
        The largest share that a matrix may still gain, which `tol` bounds.
    alpha_ : float
    n_iter_ : int
        The most that one matrix took.

    References
    ----------
    Perrot, Habrard, Muselet and Sebban, "Modeling perceptual color differences by local metric
    learning", ECCV 2014. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.

    Examples
    --------
    >>> from similearn import Pairs
    >>> X = np.random.default_rng(0).normal(size=(40, 2))
    >>> rows = np.arange(40).reshape(20, 2)
    >>> seen = np.linalg.norm((X[rows[:, 0]] - X[rows[:, 1]]) * [3, 1], axis=1)
    >>> model = LocalMetricRegression().fit(X, Pairs(rows, n_samples=40, values=seen))
    >>> round(model.metric_([0, 0], [1, 0]), 1)
    3.0
    """

    description = Description(
        family="local",
        input_kind="vector",
        supervision=("distances",),
        form="local",
        global_optimum=True,
        cost="O(m d² + c d³) for m pairs and c regions",
        reference="Perrot, Habrard, Muselet and Sebban (2014)",
        priority=1,
        exemptions={"sparse": "it centres the data, which makes every row dense"},
    )
    _sparse_alternative = "Select fewer features"

    def __init__(
        self,
        *,
        n_clusters: int | str = "auto",
        prior: str = "global",
        alpha: float | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 2000,
        tol: float = 1e-3,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.prior = prior
        self.alpha = alpha
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X, and `Pairs` of them whose values are their distances."""
        check_option(self.prior, "prior", ("global", "zero"))
        X, _ = self._check_fit_input(X, y)
        targets, weights = measured_distances(y)[y.weights > 0], y.weights[y.weights > 0]
        used, ends = np.unique(y.indices[y.weights > 0], return_inverse=True)
        X, ends = X[used].astype(np.float64), ends.reshape(-1, 2)
        space = WorkingSpace(X, standardise=self.scale == "auto")
        squares = squared_lengths(space.points, ends)
        if not (tells := (squares > 0) & (targets > 0)).any():
            raise AllSkippedError("Every pair with a distance above zero joins two equal items.")
        unit = np.median(targets[tells])
        targets = (targets / unit) ** 2
        space.magnify(np.sqrt(np.median(targets[tells] / squares[tells])))

        rank, n_regions = space.rank, self._count_regions(len(ends), space.rank)
        check_solver_memory(max(rank, n_regions * rank // 16), rank, "Lower n_clusters")
        conversion = unit**2 * space.unit_conversion(2)
        alpha, self.alpha_ = given_alpha(self.alpha, 0.1 * n_regions / len(ends), conversion)
        centres = class_means(X, kmeans_regions(space.points, n_regions, self.random_state))
        projection, identity = space.to_features(np.eye(rank)), np.eye(rank)
        layout = RegionalMahalanobis(
            [identity] * (len(centres) + 1), centres, projection=projection
        )
        ours, theirs = layout.regions(X)[ends.T]
        offsets = space.points[ends[:, 0]] - space.points[ends[:, 1]]

        with (
            Workers(1),
            progress_bar("LocalMetricRegression", len(centres) + 1, show=self.verbose) as report,
        ):
            start = near_identity(offsets.T @ offsets / len(offsets))
            whole = self._regress(offsets, targets, weights, alpha, identity, start)
            report("error", whole.objective)
            optima = []
            for region in range(len(centres)):
                own = (ours == region) & (theirs == region)
                data = offsets[own], targets[own], weights[own]
                optima.append(self._regress(*data, alpha, whole.point, lifted(whole.point)))
                report("error", optima[-1].objective)

        points, objectives, gaps, residuals, n_iters, converged = zip(*optima, whole, strict=True)
        self.metric_ = RegionalMahalanobis(unit * np.array(points), centres, projection=projection)
        self.objective_, self.duality_gap_ = unit**2 * sum(objectives), unit**2 * sum(gaps)
        self.residual_, self.n_iter_ = max(residuals), max(n_iters)
        self._warn_if_short(all(converged), self.n_iter_, self.max_iter)
        return self

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """How often, of two pairs, the one that was measured as closer is the closer."""
        return super().score(X, quadruplets_of_distances(y), sample_weight)

    def _count_regions(self, n_pairs: int, rank: int) -> int:
        if not is_auto(self.n_clusters, "n_clusters"):
            return check_count(self.n_clusters, "n_clusters")
        return int(np.clip(2 * n_pairs // (_PAIRS_PER_ENTRY * rank * (rank + 1)), 1, _MAX_REGIONS))

    def _regress(
        self,
        offsets: Array,
        targets: Array,
        weights: Array,
        alpha: float,
        prior: Array,
        start: Array,
    ) -> Optimum:
        """`prior` is a factor of M₀. A region without pairs keeps it, whatever `self.prior` is."""
        if not len(offsets):
            return Optimum(prior, 0.0, 0.0, 0.0, 1, True)
        weights = weights / weights.sum()
        terms: list[Term] = [AbsoluteError(offsets, targets, weights)]
        terms += [FrobeniusTo(alpha, prior.T @ prior * (self.prior == "global"))] if alpha else []
        curvature = (offsets.T * weights) @ offsets + (alpha + 1e-6) * np.eye(len(prior))
        problem, descent = Problem(terms, 1.0, floor=0.01), FactorDescent(curvature, least_size=0.1)
        return solve(problem, descent, start, self.max_iter, self.tol, inner_step, prune=False)
