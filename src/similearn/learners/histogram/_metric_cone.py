"""The nearest ground metric to a matrix."""

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, floyd_warshall

from similearn._kernels.transport import fix_triangles
from similearn._utils.memory import check_memory
from similearn._utils.progress import inner_step
from similearn._utils.typing import Array

from ._base import FEWER_BINS


class MetricProjection:
    """On the symmetric matrices that sum to 1, are zero on the diagonal, and meet every triangle
    inequality, which also keeps them non-negative.

    It is Dykstra's method, and each call starts from the corrections of the last.
    """

    def __init__(self, n_bins: int) -> None:
        n_triangles = n_bins * (n_bins - 1) * (n_bins - 2) // 6
        check_memory(24 * n_triangles, f"Keeping a ground metric on {n_bins} bins", FEWER_BINS)
        self._duals, self._upper = np.zeros((n_triangles, 3)), np.triu_indices(n_bins, 1)
        self._corrections = np.zeros((n_bins, n_bins))

    def __call__(self, matrix: Array, tol: float = 1e-3, max_sweeps: int = 200) -> Array:
        """`tol` is a share of the mean entry. The result is a metric however early it stops."""
        upper, mean = self._upper, 0.5 / len(self._upper[0])
        target = np.triu(matrix + matrix.T, 1) / 2
        sides = target + self._corrections
        for _ in range(max_sweeps):
            inner_step()
            shift = mean - sides[upper].mean()
            sides[upper] += shift
            if max(fix_triangles(sides, self._duals), abs(shift)) <= tol * mean:
                break
        self._corrections = sides - target
        # Shortest paths are no projection, but they remove what is left of the violations.
        graph = csgraph_from_dense(np.maximum(sides + sides.T, 0), null_value=np.inf)
        ground = floyd_warshall(graph, directed=False)
        return ground / ground.sum()
