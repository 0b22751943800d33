"""PLML's first step: each row as a mixture of anchors, varying smoothly between neighbours."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian

from similearn._utils.progress import Report
from similearn._utils.typing import Array, Matrix
from similearn.metrics import Euclidean
from similearn.metrics._vectors import squared_distances
from similearn.optim.projections import onto_simplex
from similearn.search import top_k

GRAPH_NEIGHBOURS = 6
_CHECK_EVERY = 10


def neighbour_laplacian(points: Array, n_jobs: int | None) -> Matrix:
    """Two rows are joined with weight 1 if each is among the other's nearest, and ½ if one is."""
    n_rows, k = len(points), min(GRAPH_NEIGHBOURS, len(points) - 1)
    # On a grid, equal distances tie in the same way whatever the units of X.
    rows = top_k(Euclidean(), points.round(12), k=k, n_jobs=n_jobs)[1]
    entries = np.full(rows.size, 0.5), rows.ravel(), k * np.arange(n_rows + 1)
    graph = sparse.csr_array(entries, shape=(n_rows, n_rows))
    return sparse.csr_array(laplacian(graph + graph.T))


def anchor_weights(
    points: Array,
    anchors: Array,
    graph: Matrix,
    locality: float,
    smoothness: float,
    max_iter: int,
    tol: float,
    report: Report,
) -> tuple[Array, float, bool]:
    """W, the value of (5.3) there, and whether it is proven to be within `tol` of the least.

    The method is FISTA with restarts. Each row has a step of its own, from Gershgorin's bound.
    """
    squares, gram = squared_distances(points, anchors), anchors @ anchors.T
    linear, constant = locality * squares - 2 * points @ anchors.T, np.vdot(points, points)
    steps = 1 / (2 * np.linalg.norm(gram, 2) + 4 * smoothness * graph.diagonal()[:, None] + 1e-12)
    graph = 2 * smoothness * graph

    def gradient(weights: Array) -> Array:
        return weights @ (2 * gram) + graph @ weights + linear

    weights = probe = np.eye(len(anchors))[squares.argmin(axis=1)]
    momentum = 1.0
    for n_iter in range(1, max_iter + 1):
        last, weights = weights, onto_simplex(probe - steps * gradient(probe))
        move = weights - last
        if np.vdot((probe - weights) / steps, move) > 0:
            momentum = 1.0
        following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        probe, momentum = weights + (momentum - 1) / following * move, following
        if n_iter % _CHECK_EVERY == 0 or n_iter == max_iter:
            slopes = gradient(weights)
            value = float(constant + np.vdot(slopes + linear, weights) / 2)
            # No point of the simplices is below the tangent plane's lowest vertex.
            gap = np.vdot(slopes, weights) - slopes.min(axis=1).sum()
            if gap <= tol * max(value, constant / 20):
                return weights, value, True
        report("weights")
    return weights, value, False
