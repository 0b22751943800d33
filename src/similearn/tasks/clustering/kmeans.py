"""k-means in a metric's embedding, with or without links."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.utils.extmath import row_norms

from similearn._utils.labels import averaging, class_means
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers, openmp
from similearn._utils.progress import Report
from similearn._utils.silence import ignoring_warnings
from similearn._utils.typing import Array, Matrix
from similearn.metrics import Euclidean, Mapped, Metric
from similearn.metrics._vectors import squared_distances

from .alternation import Alternation
from .links import Links
from .partition import Partition, best_of


def has_embedding(metric: Metric) -> bool:
    """Whether the metric is the Euclidean distance between the items as it encodes them."""
    if isinstance(metric, Mapped):
        return has_embedding(metric.metric)
    return isinstance(metric, Euclidean)


class Means:
    """Centres that are the means of their clusters."""

    def __init__(self, points: Matrix, tol: float) -> None:
        self.points = points
        squares = row_norms(points, squared=True).mean() - (points.mean(axis=0) ** 2).sum()
        self._least_shift = tol * max(squares, 0) / points.shape[1]  # As in KMeans.

    def costs(self, centres: Array) -> Array:
        return squared_distances(self.points, centres)

    def moved(self, labels: Array, costs: Array) -> Array:
        return class_means(self.points, labels)

    def settled(self, old: Array, new: Array) -> bool:
        return bool(((new - old) ** 2).sum() <= self._least_shift)


def kmeans(
    points: Matrix,
    n_clusters: int,
    links: Links | None,
    seeds: Array,
    max_iter: int,
    tol: float,
    workers: Workers,
    report: Report,
) -> Partition:
    """The best of the runs from a k-means++ start for each seed."""
    n_rows, width = points.shape
    check_memory(
        24 * n_clusters * (width + n_rows * (links is not None)) * workers.n_threads,
        f"k-means with {n_clusters} clusters of {n_rows} x {width} points",
        "Lower n_clusters or n_jobs",
    )
    if abs(points).max() > 1e140:
        raise ValueError("The items are too large for their squares to be summed. Rescale them.")
    origin = 0.0 if sparse.issparse(points) else points.mean(axis=0)
    means = Means(_narrow_indices(points) if sparse.issparse(points) else points - origin, tol)

    if links is None:

        def run(seed: int) -> Partition:
            # Its rounding depends on the number of threads, so they go to the starts instead.
            with openmp().limit(limits=1):
                return _unconstrained(means, n_clusters, seed, max_iter, tol)
    else:
        alternation = Alternation(means, links, max_iter)
        groups, sizes = averaging(links.groups) @ means.points, np.bincount(links.groups)

        def run(seed: int) -> Partition:
            start = kmeans_plusplus(groups, n_clusters, sample_weight=sizes, random_state=seed)[0]
            return alternation.run(start)

    work = 10 * len(seeds) * n_rows * width * n_clusters
    best = best_of(workers.map(run, seeds, work), report)
    return replace(best, centres=best.centres + origin)


def _unconstrained(
    means: Means, n_clusters: int, seed: int, max_iter: int, tol: float
) -> Partition:
    model = KMeans(n_clusters, n_init=1, max_iter=max_iter, tol=tol, random_state=seed)
    with ignoring_warnings("Number of distinct clusters"):  # The task reports that itself.
        model.fit(means.points)
    converged = model.n_iter_ < max_iter
    if not converged:  # KMeans does not say whether its last iteration was enough.
        used, labels = np.unique(model.labels_, return_inverse=True)
        following = class_means(means.points, labels)
        converged = means.settled(model.cluster_centers_[used], following)
    return Partition(
        model.cluster_centers_, model.labels_, float(model.inertia_), model.n_iter_, converged
    )


def _narrow_indices(points: Matrix) -> Matrix:
    """KMeans takes only 32-bit indices. SciPy's matrices narrow them, and its arrays do not."""
    parts = points.data, points.indices, points.indptr
    return sparse.csr_array(sparse.csr_matrix(parts, shape=points.shape))
