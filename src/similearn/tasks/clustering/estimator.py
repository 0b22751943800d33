"""Clustering under a metric, and under must-links and cannot-links."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

from similearn._utils.fitting import all_or_nothing
from similearn._utils.items import count
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_option, check_real, warn
from similearn.constraints import TwoSided
from similearn.constraints.checks import check_supervision
from similearn.metrics import Euclidean
from similearn.search import ReferenceIndex
from similearn.tasks._base import MetricTask

from .kmeans import has_embedding, kmeans
from .kmedoids import Medoids, kmedoids, linked_kmedoids_runs
from .links import Links, read_links
from .partition import Partition, best_of


class MetricClustering(ClusterMixin, MetricTask):
    """k-means or k-medoids under a metric, keeping any must-links and cannot-links in y.

    k-means minimises Σᵢ d(xᵢ, centre of i)² in the metric's embedding. k-medoids minimises
    Σᵢ d(xᵢ, medoid of i), where a medoid is one of the items and is the reference of the pair; for
    a similarity, d is its negative. Both find a local optimum.

    Parameters
    ----------
    metric : learner or metric object, default=Euclidean()
        A learner is cloned and fitted; a metric object is used as it is.
    n_clusters : int, default=8
    method : {"auto", "kmeans", "kmedoids"}, default="auto"
        "kmeans" needs a Euclidean or Mahalanobis metric. "auto" uses it for those, and
        "kmedoids" for all others.
    constrain : "auto" or bool, default="auto"
        Whether y binds the clusters, as well as training the learner. Similar pairs and equal
        labels are must-links; dissimilar pairs and different labels are cannot-links. "auto"
        enforces `Pairs`, and labels of which some are None or NaN. Other kinds of y, and labels
        on every row, it leaves to the learner.
    unlabeled_label : optional
        One more label that links nothing, such as -1. A learner needs to be told of it too.
    n_init : int, default=10
        The number of random starts; the best is kept.
    max_iter : int, default=300
        The most iterations, or passes over the candidate medoids, of one start.
    tol : float, default=1e-4
        k-means stops when the squared moves of its centres sum to at most this share of the
        embedding's mean variance. k-medoids stops when no medoid changes.
    max_samples : int, default=3000
        The most items whose values k-medoids holds all at once (at least 2 `n_clusters`). With
        more items it works from a sample, and memory grows as n × `n_clusters`.
    n_jobs : int, default=-1
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
    method_ : "kmeans" or "kmedoids"
    cluster_centers_ : array of shape (n_clusters, width of the embedding)
        For k-means. They lie in the embedding, not among the columns of X.
    medoid_indices_ : array of shape (n_clusters,)
        For k-medoids: rows of X.
    inertia_ : float
        The sum above.
    n_violated_ : int
        The cannot-linked pairs of rows that share a cluster; 0 if nothing was enforced.
    n_iter_ : int
    metric_ : metric object
    learner_ : the fitted learner, or None

    Notes
    -----
    Without links, k-means is scikit-learn's `KMeans`, and k-medoids is FasterPAM [1]_ from random
    starts. It sums each medoid's loss afresh for each candidate, where the paper corrects a stored
    loss, and so also serves one cluster. Past `max_samples` it runs on a sample, as CLARA does;
    but it draws one sample, not several, and then goes on swapping on all the items, with those
    near a medoid and those served worst as the candidates.

    With links, the problem is that of COP-k-means [2]_, which places one row at a time and fails
    when a row has no cluster left. Here must-linked rows move as one, so must-links always hold.
    Each iteration sends these groups to their closest centres and repairs the broken cannot-links
    by the breakout method, and failing that from a DSATUR colouring. It then lowers the cost by
    single moves and Kempe-chain exchanges. The objective is the weight of the violated
    cannot-links first and the inertia second, and it never rises. With two clusters, all links are
    kept whenever that is possible. With more the question is NP-hard, and the search may miss a
    solution. Violations give a `DataWarning`.

    k-medoids with links makes no swaps. It alternates that assignment with choosing each cluster's
    medoid among the 256 members closest to the last one; one start is FasterPAM's result.

    References
    ----------
    .. [1] Schubert and Rousseeuw (2021). Fast and eager k-medoids clustering.
    .. [2] Wagstaff, Cardie, Rogers and Schrödl (2001). Constrained k-means clustering with
       background knowledge.

    Examples
    --------
    >>> from similearn import Pairs
    >>> X = [[0.0], [1.0], [4.0], [10.0]]
    >>> model = MetricClustering(n_clusters=2, random_state=0)
    >>> sorted(model.fit(X, Pairs([[1, 2]], False, n_samples=4)).cluster_centers_.tolist())
    [[0.5], [7.0]]
    """

    def __init__(
        self,
        metric: Any = None,
        *,
        n_clusters: int = 8,
        method: str = "auto",
        constrain: bool | str = "auto",
        unlabeled_label: Any = None,
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        max_samples: int = 3000,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.metric = metric
        self.n_clusters = n_clusters
        self.method = method
        self.constrain = constrain
        self.unlabeled_label = unlabeled_label
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.max_samples = max_samples
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any = None, *, reference_info: Items = None, **params: Any) -> Self:
        """Fit the learner on X, y and `params`, and cluster X.

        `reference_info` has an entry for each row, and serves it as a query too.
        """
        self._check_parameters()
        links = self._check_input(X, y)
        self._fit_metric(X, y, params)
        self.method_ = self._choose_method()
        for stale in ("cluster_centers_", "medoid_indices_", "index_"):
            self.__dict__.pop(stale, None)
        items = self._index(X, np.arange(count(X)), reference_info)
        found = self._search(items, links)
        if self.method_ == "kmeans":
            self.cluster_centers_ = found.centres
        else:
            self.medoid_indices_ = found.centres
            self.index_ = self._index(X, found.centres, reference_info)
        # By the route of `predict`, so that the two break ties alike.
        self.labels_ = self._closest(items.items, items.info) if links is None else found.labels
        self.inertia_, self.n_iter_ = found.inertia, found.n_iter
        self.n_violated_ = 0 if links is None else links.count_violated(self.labels_)
        self._warn_of_shortfalls(found, links)
        return self

    def fit_predict(self, X: Items, y: Any = None, **params: Any) -> Array:
        """`fit`, then `labels_`."""
        return self.fit(X, y, **params).labels_

    def predict(self, X: Items, *, query_info: Items = None) -> Array:
        """The closest centre or medoid of each item. Links bind only the rows given to `fit`."""
        return self._closest(self._check_items(X, query=True), query_info)

    def _closest(self, items: Items, info: Items) -> Array:
        if self.method_ == "kmedoids":
            return self.index_.best(items, 1, info, self.n_jobs)[1][:, 0]
        points = self.metric_._encode_side(items, info, query=True)
        centres = ReferenceIndex(Euclidean(), self.cluster_centers_)
        return centres.best(points, 1, n_jobs=self.n_jobs)[1][:, 0]

    def _check_parameters(self) -> None:
        for name in ("n_clusters", "n_init", "max_iter", "max_samples"):
            check_count(getattr(self, name), name)
        check_real(self.tol, "tol")
        check_option(self.method, "method", ("auto", "kmeans", "kmedoids"))
        if not isinstance(self.constrain, bool | np.bool_) and self.constrain != "auto":
            raise ValueError(f"constrain must be 'auto', True or False; got {self.constrain!r}.")

    def _check_input(self, X: Items, y: Any) -> Links | None:
        """Check what can be checked before the learner runs, and return the links to enforce."""
        if isinstance(X, TwoSided):
            raise TypeError(
                "Clusters need one collection of items, not a TwoSided. Pass X.stacked(), or fit "
                "the learner first and cluster one side with its metric_."
            )
        if count(X) < self.n_clusters:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than n_samples={count(X)}. Ask for fewer."
            )
        if y is not None:
            check_supervision(X, y)
        constrain = "auto" if isinstance(self.constrain, str) else bool(self.constrain)
        learns = self._has_learner() and not isinstance(self.metric, FrozenEstimator)
        return read_links(y, constrain, self.unlabeled_label, learns=learns)

    def _choose_method(self) -> str:
        if has_embedding(self.metric_):
            return "kmeans" if self.method == "auto" else self.method
        if self.method == "kmeans":
            raise ValueError(
                "method='kmeans' needs a Euclidean or Mahalanobis metric, in whose embedding it "
                f"takes means; got {self.metric_!r}. Use method='kmedoids'."
            )
        return "kmedoids"

    def _search(self, items: ReferenceIndex, links: Links | None) -> Partition:
        n_clusters = self.n_clusters if links is None else min(self.n_clusters, links.n_groups)
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_init)
        n_runs = self.n_init * (2 if links is not None and self.method_ == "kmedoids" else 1)
        with (
            Workers(self.n_jobs) as workers,
            progress_bar(type(self).__name__, n_runs, show=self.verbose) as report,
        ):
            if self.method_ == "kmeans":
                points = items._encoded
                return kmeans(
                    points, n_clusters, links, seeds, self.max_iter, self.tol, workers, report
                )
            model = Medoids(items, self.max_samples, workers)
            found = kmedoids(
                model, n_clusters, seeds, self.max_iter, self.max_samples, workers, report
            )
            if links is None:
                return found
            runs = linked_kmedoids_runs(model, found.centres, links, seeds, self.max_iter)
            return best_of(runs, report)

    def _warn_of_shortfalls(self, found: Partition, links: Links | None) -> None:
        if (n_used := len(np.unique(self.labels_))) < self.n_clusters:
            cause = (
                "the metric tells too few items apart"
                if links is None
                else "the must-links leave no more groups than that"
            )
            warn(
                f"Only {n_used} of {self.n_clusters} clusters have members: {cause}. "
                "Lower n_clusters."
            )
        if not found.converged:
            warn(
                f"{type(self).__name__} stopped after {found.n_iter} iterations without "
                "settling. Raise max_iter.",
                ConvergenceWarning,
            )
