"""Clustering with pairwise constraints and metric learning."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.base import ClusterMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import class_means
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import (
    check_count,
    check_features,
    check_flag,
    check_option,
    check_real,
    is_auto,
    warn,
)
from similearn.constraints import Pairs
from similearn.learners._alpha import resolve_alpha
from similearn.learners._embedding import fix_signs
from similearn.learners._scatter import scatter_of_pairs
from similearn.learners._supervision import random_pairs, squared_lengths, usable
from similearn.learners.base import Description
from similearn.learners.mahalanobis._base import MahalanobisLearner
from similearn.learners.mahalanobis._space import WorkingSpace, check_solver_memory
from similearn.metrics import Mahalanobis
from similearn.optim.descent import whitening
from similearn.optim.projections import triangular_factor
from similearn.search.sampling import make_generator

from ._mpck import Clustering, State

_DEFAULT_CLUSTERS = 8


class MPCKMeans(ClusterMixin, MahalanobisLearner):
    """MPCK-means: k-means that learns its metric, and pays for each link that it breaks.

    With h the cluster of row i, μₕ its centre and dₕ the distance of its matrix Mₕ, it lowers

        Σᵢ (dₕ²(xᵢ, μₕ) - log det Mₕ)  +  α Σₕ D_ld(Mₕ, I)

    plus w (dₕ² + dₕ'²) / 2 for each similar pair that is split between h and h', and
    w (dₕ²(the farthest two rows) - dₕ²) for each dissimilar pair inside h. Rows move one at a time
    in random order, then the centres, then the matrices. It ends at a local minimum.

    The paper has no α, and repairs a matrix that comes out indefinite. Here a matrix also moves
    only as far as lowers the objective, which therefore never rises. The farthest rows are sought
    among the 2,000 outermost. The first start is from the largest groups that similar pairs join,
    and every start is from a metric that shortens those pairs. I is the Euclidean metric at the
    scale where they, or else the rows, vary by about 1 in each direction.

    Parameters
    ----------
    n_clusters : int, optional
        By default the number of classes in y, or else 8.
    form : {"full", "diagonal"}, default="full"
    per_cluster : bool, default=False
        Whether each cluster has a matrix of its own.
    link_weight : float, default=1.0
        w, which also multiplies the weights of the pairs.
    alpha : float or "auto", default="auto"
        α. "auto" is 2d / √(1 + n / 100d), as if so many more rows had the prior's spread.
    n_components : int or float, optional
        Cut `metric_` down to this many principal axes of its embedding, or to this share of its
        spectrum. The clusters do not depend on it.
    n_init : int, default=5
        The number of starts; the best is kept.
    n_constraints : int or "auto", default="auto"
        How many pairs to draw from labels. "auto" is ten for each labelled row, between 2,000 and
        200,000.
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1, beside None and NaN.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=300
        The most rounds of one start.
    tol : float, default=1e-5
        A start ends when a round gains less than this for each entry of X.
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
    cluster_centers_ : array of shape (n_clusters, n_features)
    metric_ : Mahalanobis
        With `per_cluster`, that of the matrices' mean over the rows.
    cluster_metrics_ : list of Mahalanobis
        Each cluster's.
    log_determinants_ : array of shape (n_clusters,)
        log det Mₕ, which `predict` takes off the squared distance.
    components_ : array of shape (n_components, n_features)
        The factor of `metric_`.
    n_violated_ : int
        The pairs that the clusters break.
    objective_ : float
    alpha_ : float
    n_iter_ : int
        Of the best start.

    See Also
    --------
    MetricClustering : Keeps the links outright, under any learner's metric.

    References
    ----------
    Bilenko, Basu and Mooney, "Integrating constraints and metric learning in semi-supervised
    clustering", ICML 2004. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.3.1.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.metrics import adjusted_rand_score
    >>> from similearn import sample_pairs
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MPCKMeans(n_clusters=3, random_state=0)
    >>> adjusted_rand_score(y, model.fit_predict(X, sample_pairs(y, 50, random_state=0))) > 0.85
    True
    """

    description = Description(
        family="semisupervised",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=False,
        cost="O((n + m) (c + d) d + d³) for c clusters and m pairs; per cluster, c times that",
        reference="Bilenko, Basu and Mooney (2004)",
        exemptions={
            "sparse": "it centres and whitens the data, which makes every row dense",
            "row order": "rows move in random order, to a local minimum",
        },
    )

    def __init__(
        self,
        *,
        n_clusters: int | None = None,
        form: str = "full",
        per_cluster: bool = False,
        link_weight: float = 1.0,
        alpha: float | str = "auto",
        n_components: float | None = None,
        n_init: int = 5,
        n_constraints: int | str = "auto",
        unlabeled_label: Any = None,
        scale: str | None = "auto",
        max_iter: int = 300,
        tol: float = 1e-5,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.form = form
        self.per_cluster = per_cluster
        self.link_weight = link_weight
        self.alpha = alpha
        self.n_components = n_components
        self.n_init = n_init
        self.n_constraints = n_constraints
        self.unlabeled_label = unlabeled_label
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    @all_or_nothing
    def fit(self, X: Items, y: Any = None) -> Self:
        """Cluster the rows of X, guided by any `Pairs`, or labels of some of them."""
        check_option(self.form, "form", ("full", "diagonal"))
        check_flag(self.per_cluster, "per_cluster")
        check_count(self.n_init, "n_init")
        weight = check_real(self.link_weight, "link_weight")
        X, pairs, n_clusters = self._links(X, y)
        space = WorkingSpace(X, standardise=self.scale == "auto", rotate=self.form == "full")
        n_matrices = n_clusters if self.per_cluster else 1
        check_solver_memory(space.rank, space.rank, "Use MetricClustering")
        check_memory(
            24 * n_matrices * (space.points.size + space.rank**2 + 2 * pairs.n_constraints),
            f"Keeping {n_matrices} metrics",
            "Set per_cluster=False, or reduce the features with PCA",
        )
        pairs = usable(pairs, space.points) if pairs.n_constraints else pairs
        pairs = pairs._replace(weights=weight * pairs.weights)
        self.alpha_ = resolve_alpha(self.alpha, 2 * space.rank, *space.points.shape, positive=True)
        factor, rng = self._start(space, pairs), make_generator(self.random_state)

        with (
            Workers(1),
            progress_bar("MPCKMeans", self.n_init * self.max_iter, show=self.verbose) as report,
        ):
            problem = Clustering(space.points, pairs, self.alpha_, diagonal=self.form == "diagonal")
            start, groups, best = problem.geometry(factor), _groups(pairs), None
            for number in range(self.n_init):
                centres = _centres(space.points, factor, groups, n_clusters, number == 0, rng)
                state = State(np.full(len(X), -1), centres, (start,) * n_matrices)
                run = self._run(problem, state, rng, report)
                best = run if best is None or run[0] < best[0] else best
            self.objective_, state, self.n_iter_, converged = best or run
            self._record_clusters(X, space, state)

        self.n_violated_ = int(problem.broken(state.labels).sum())
        self._warn_if_short(converged, self.n_iter_, self.max_iter)
        if len(self.cluster_centers_) < n_clusters and self.n_clusters is not None:
            warn(
                f"Only {len(self.cluster_centers_)} of {n_clusters} clusters have members. "
                "Lower n_clusters."
            )
        return self

    def fit_predict(self, X: Items, y: Any = None) -> Array:
        """`fit`, then `labels_`."""
        return self.fit(X, y).labels_

    def predict(self, X: Items) -> Array:
        """The cheapest cluster of each row. Links bind only the rows given to `fit`."""
        check_is_fitted(self)
        X = check_features(self, X, reset=False)
        squares = [
            metric.pairwise(X, centre[None]) ** 2
            for metric, centre in zip(self.cluster_metrics_, self.cluster_centers_, strict=True)
        ]
        return (np.hstack(squares) - self.log_determinants_).argmin(axis=1)

    def _links(self, X: Items, y: Any) -> tuple[Array, Pairs, int]:
        """X as vectors, the pairs that y gives, and the number of clusters."""
        X, kind = (self._check_vectors(X), None) if y is None else self._check_fit_input(X, y)
        n_clusters = min(_DEFAULT_CLUSTERS, len(X))
        if kind is None:
            y = Pairs([], n_samples=len(X))
        elif kind == "labels":
            labels = self._partial_labels(y, self.unlabeled_label)
            self._warn_of_small_classes(labels, 2)
            y = random_pairs(labels, self.n_constraints, self.random_state)
            n_clusters = len(labels.classes)
        if self.n_clusters is not None:
            n_clusters = check_count(self.n_clusters, "n_clusters")
        if n_clusters > len(X):
            raise ValueError(f"n_clusters={n_clusters} is more than n_samples={len(X)}.")
        return X, y, n_clusters

    def _start(self, space: WorkingSpace, pairs: Pairs) -> Array:
        """Set the units of the space, and return the first factor."""
        together = pairs.indices[pairs.similar]
        squares = squared_lengths(space.points, together) / 2
        if not squares.any():
            squares = np.sum(space.points**2, axis=1)
        if self.scale is None and not is_auto(self.alpha, "alpha"):
            space.restore_units()
        else:
            space.magnify(np.sqrt(space.rank / np.median(squares[squares > 0])))
        n_pairs = min(len(together), space.n_rows)
        scatter = scatter_of_pairs(space.points, together) * n_pairs / (2 * len(together) or 1)
        scatter = (scatter + self.alpha_ * np.eye(space.rank)) / (n_pairs + self.alpha_)
        return (
            np.diag(scatter.diagonal() ** -0.5)
            if self.form == "diagonal"
            else whitening(scatter)[0]
        )

    def _run(
        self, problem: Clustering, state: State, rng: np.random.Generator, report: Report
    ) -> tuple[float, State, int, bool]:
        objective, n_iter, converged = np.inf, 0, False
        while n_iter < self.max_iter and not converged:
            last, (state, objective) = objective, problem.refitted(problem.assigned(state, rng))
            n_iter, converged = n_iter + 1, last - objective <= self.tol * problem.points.size
            report("objective", objective)
        return objective, state, n_iter, converged

    def _record_clusters(self, X: Array, space: WorkingSpace, state: State) -> None:
        """Without the clusters that ended empty."""
        used, self.labels_ = np.unique(state.labels, return_inverse=True)
        self.cluster_centers_ = class_means(X, self.labels_)
        factors = [g.factor for g in state.geometries]
        shares = np.bincount(state.owners, minlength=len(factors)) / len(X)
        mean = triangular_factor(
            np.vstack([s**0.5 * L for s, L in zip(shares, factors, strict=True)])
        )
        self.metric_ = Mahalanobis(factor=space.components(mean, self.n_components))
        metrics = [Mahalanobis(factor=fix_signs(space.to_features(L))) for L in factors]
        owners = used * (len(factors) > 1)
        self.cluster_metrics_ = [metrics[owner] for owner in owners]
        self.log_determinants_ = 2 * np.linalg.slogdet(np.array(factors))[1][owners]


def _groups(pairs: Pairs) -> Array:
    """A number for each row, which those that similar pairs join share."""
    together = pairs.indices[pairs.similar]
    graph = sparse.coo_array((np.ones(len(together)), together.T), shape=(len(pairs),) * 2)
    return connected_components(graph, directed=False)[1]


def _centres(
    points: Array,
    factor: Array,
    groups: Array,
    n_clusters: int,
    is_first: bool,
    rng: np.random.Generator,
) -> Array:
    """Means of groups: at first large and far apart, and then as k-means++ draws them."""
    if groups.max() + 1 < n_clusters:
        spare = points[rng.choice(len(points), n_clusters - groups.max() - 1, replace=False)]
        return np.r_[class_means(points, groups), spare]
    means, sizes = class_means(points, groups), np.bincount(groups)
    images = means @ factor.T
    if not is_first or np.count_nonzero(sizes > 1) < n_clusters:
        seed = int(rng.integers(2**31 - 1))
        return means[
            kmeans_plusplus(images, n_clusters, sample_weight=sizes**2, random_state=seed)[1]
        ]
    chosen, gaps = [sizes.argmax()], np.full(len(sizes), np.inf)
    while len(chosen) < n_clusters:
        gaps = np.minimum(gaps, np.linalg.norm(images - images[chosen[-1]], axis=1))
        chosen.append((gaps * (sizes - 1)).argmax())
    return means[chosen]
