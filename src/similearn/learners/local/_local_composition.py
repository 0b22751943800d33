"""SCML's local problem (5.4): weights that are squares of linear functions of the query."""

import numpy as np

from similearn._kernels.local_weights import add_squares, weighted_squares
from similearn._kernels.simd import aligned_zeros
from similearn._utils.memory import check_memory, slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.optim.comparisons import Comparisons
from similearn.optim.losses import rounded_hinge

#: The hinge's corner is rounded over ± this, and the norm's over this.
WIDTH, NORM_WIDTH = 0.1, 1e-3
_BLOCK = 1024


class LocalComposition:
    """The objective in Ã, whose column k gives the weight (`features` @ Ã[:, k])² of basis k.

    `projections` are the rows along the bases, and `pairs` are ordered.
    """

    def __init__(
        self,
        projections: Array,
        features: Array,
        pairs: Comparisons,
        alpha: float,
        dtype: type,
        workers: Workers,
    ) -> None:
        n_rows, self._n_basis = projections.shape
        check_memory(
            32 * projections.size, f"{self._n_basis} weights of {n_rows} rows", "Lower n_basis"
        )
        self._pairs, self._alpha, self._workers = pairs, alpha, workers
        self._features: Array = features.astype(dtype)
        self._points, self._roots, self._scratch = (
            aligned_zeros(n_rows, self._n_basis, dtype) for _ in range(3)
        )
        self._points[:, : self._n_basis] = projections
        # The pairs come sorted by query, so a block of rows has its own range of them.
        self._blocks = [
            (rows, slice(*np.searchsorted(pairs.left, [rows.start, rows.stop])))
            for rows in slices(n_rows, _BLOCK)
        ]
        self._work = (len(pairs.left) + features.size) * self._n_basis

    def __call__(self, A: Array) -> tuple[float, Array]:
        """The smoothed objective and its gradient. It also sets `exact`."""
        pairs, dtype = self._pairs, self._points.dtype
        padded = np.zeros((len(A), self._points.shape[1]), dtype)
        padded[:, : self._n_basis] = A
        values = np.empty(len(pairs.left), dtype)

        def measure(block: tuple[slice, slice]) -> None:
            rows, at = block
            np.matmul(self._features[rows], padded, out=self._roots[rows])
            np.square(self._roots[rows], out=self._scratch[rows])
            ends = pairs.left[at], pairs.right[at]
            weighted_squares(self._points, self._scratch, *ends, values[at])

        self._workers.run(measure, self._blocks, self._work)
        excess = 1 + pairs.of(values)
        losses, slopes = rounded_hinge(excess, WIDTH)
        slopes = pairs.to_pairs(pairs.weights * slopes).astype(dtype)

        def pull(block: tuple[slice, slice]) -> Array:
            rows, at = block
            self._scratch[rows] = 0
            add_squares(self._points, pairs.left[at], pairs.right[at], slopes[at], self._scratch)
            return self._features[rows].T @ (self._scratch[rows] * self._roots[rows])

        gradient = np.zeros(padded.shape)
        for part in self._workers.map(pull, self._blocks, self._work):
            gradient += 2 * part
        norms = np.linalg.norm(A, axis=0)
        self.exact = float(pairs.weights @ np.maximum(excess, 0) + self._alpha * norms.sum())
        norms = np.hypot(norms, NORM_WIDTH)
        value = float(pairs.weights @ losses + self._alpha * norms.sum())
        return value, gradient[:, : self._n_basis] + self._alpha * A / norms
