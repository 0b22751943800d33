"""Lloyd's algorithm under a distance for which the mean is a good centre, if not the best."""

import numpy as np

from similearn._utils.labels import class_means
from similearn._utils.typing import Array
from similearn.metrics import Metric

_MAX_ROUNDS = 300


def cluster_by_means(
    metric: Metric, X: Array, n_clusters: int, n_init: int, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """The centres, the labels and the sum of squared distances of the best run."""
    items = metric._encode(X, None, query=True)

    def squares_to(centres: Array) -> Array:
        return metric._pairwise(items, metric._encode(centres, None, query=False)) ** 2

    def seeded() -> Array:
        """As k-means++ does, but it stops when every row coincides with a centre."""
        rows = [int(rng.integers(len(X)))]
        nearest = squares_to(X[rows])[:, 0]
        while len(rows) < n_clusters and nearest.any():
            rows.append(rng.choice(len(X), p=nearest / nearest.sum()))
            nearest = np.minimum(nearest, squares_to(X[rows[-1:]])[:, 0])
        return X[rows].astype(np.float64)

    def run(centres: Array) -> tuple[Array, Array, float]:
        best = centres, np.zeros(len(X), np.intp), np.inf
        for _ in range(_MAX_ROUNDS):
            squares = squares_to(centres)
            labels, inertia = squares.argmin(axis=1), float(squares.min(axis=1).sum())
            if inertia >= best[2]:
                break
            best, centres = (centres, labels, inertia), centres.copy()
            used, codes = np.unique(labels, return_inverse=True)
            centres[used] = class_means(X, codes)
        return best

    def from_means(seeds: Array) -> tuple[Array, Array, float]:
        return run(class_means(X, np.unique(squares_to(seeds).argmin(1), return_inverse=True)[1]))

    return min((from_means(seeded()) for _ in range(n_init)), key=lambda result: result[2])
