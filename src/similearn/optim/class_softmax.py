"""Convex softmax losses on class labels: over all the other rows, and over the class means."""

import numpy as np
from scipy.spatial.distance import cdist

from similearn._kernels.partition import log_partitions
from similearn._kernels.simd import aligned_zeros
from similearn._kernels.tiles import TILE, tile_scratch
from similearn._utils.labels import class_means
from similearn._utils.memory import row_blocks, slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix

from .descent import whitening
from .terms import Tangent, Term, inner


class CollapsingLoss(Term):
    """Σᵢ [mean d² to the other rows of i's class + log Σₖ exp(-d² to row k ≠ i)].

    The sum is over the rows that are not alone in their class. `pull` is the gradient in M of its
    first part.
    """

    def __init__(self, points: Array, codes: Array, tol: float, workers: Workers) -> None:
        sizes = np.bincount(codes)[codes]
        offsets = points - class_means(points, codes)[codes]
        self.pull = offsets.T @ (offsets * (2 * sizes / np.maximum(sizes - 1, 1))[:, None])
        self._points = points[np.argsort(sizes == 1, kind="stable")]
        self._n_anchors, self._workers = int(np.sum(sizes > 1)), workers
        # The gradient is a difference of moments, which cancel where the classes lie far apart.
        ridge = 1e-9 * np.trace(self.pull) / len(self.pull) + 1e-9 * len(points)
        whitener = whitening(self.pull + ridge * np.eye(len(self.pull)))[0]
        spread = np.sum((points @ whitener.T) ** 2, axis=0).max()
        self._dtype = np.float32 if tol >= 1e-4 and spread * 1e-5 < tol else np.float64
        self._padded = np.pad(self._points, [(0, 0), (0, -points.shape[1] % TILE)]).astype(
            self._dtype
        )
        self._last: tuple[Array, Tangent] | None = None

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, slope, _ = self.tangent(point)
        return value, 2 * point @ slope

    def tangent(self, point: Array) -> Tangent:
        # A solver asks again at the point where it paused, and an answer costs O(n²).
        if self._last is None or not np.allclose(point, self._last[0], rtol=1e-11, atol=0):
            log_sum, push = self._partitions(point)
            self._last = point, Tangent(inner(self.pull, point) + log_sum, self.pull - push)
        return self._last[1]

    def _partitions(self, factor: Array) -> tuple[float, Array]:
        """The sum of the logarithms, and Σᵢₖ pᵢₖ (xᵢ - xₖ)(xᵢ - xₖ)ᵀ."""
        points, dtype, n_anchors = self._points, self._dtype, self._n_anchors
        (n_rows, width), embedding = points.shape, (points @ factor.T).astype(dtype)
        log_sums, expected = np.zeros(n_rows), np.zeros((n_rows, self._padded.shape[1]))
        cutoff = float(np.log(n_rows) - np.log(np.finfo(dtype).eps))

        def visit(rows: slice) -> Array:
            visits, shares = np.zeros(n_rows), aligned_zeros(n_rows, 1, dtype)
            log_partitions(
                embedding, self._padded, rows.start, rows.stop, cutoff, log_sums, expected, visits,
                shares, *tile_scratch(len(factor), dtype),
            )  # fmt: skip
            return visits

        blocks = slices(n_anchors, 16 * min(64, max(8, -(-n_rows // 128))))
        counts = sum(self._workers.map(visit, blocks, n_rows * n_rows * width / 2))
        counts += np.arange(n_rows) < n_anchors
        cross = points.T @ expected[:, :width]
        return float(log_sums.sum()), (points.T * counts) @ points - cross - cross.T


class ClassMeanLoss(Term):
    """-Σᵢ log softmax(-d² from row i to each class's mean)[its own class]."""

    def __init__(self, points: Matrix, codes: Array, workers: Workers) -> None:
        self._points, self._codes, self._workers = points, codes, workers
        self._means = class_means(points, codes)
        width = max(len(self._means), 512)
        self._blocks = [(points[rows], codes[rows]) for rows in row_blocks(len(codes), width)]

    def within_class_scatter(self) -> Array:
        """Of dense points."""
        offsets = self._points - self._means[self._codes]
        return offsets.T @ offsets

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, product = self._evaluate(point, point)
        return value, 2 * product

    def tangent(self, point: Array) -> Tangent:
        return Tangent(*self._evaluate(point, np.eye(point.shape[1])))

    def _evaluate(self, factor: Array, left: Array) -> tuple[float, Array]:
        """The loss, and `left` times its gradient in M, which is Σ ([y = c] - p)(μ - x)(μ - x)ᵀ."""
        means, centres = self._means, self._means @ factor.T

        def visit(block: tuple[Matrix, Array]) -> tuple[float, Array]:
            points, codes = block
            own = np.arange(len(codes)), codes
            squares = cdist(points @ factor.T, centres, "sqeuclidean")
            squares -= squares.min(axis=1, keepdims=True)
            pulls = -np.exp(-np.minimum(squares, 600))
            sums = -pulls.sum(axis=1)
            pulls /= sums[:, None]
            # As the sum of the others, it keeps its digits when the row is surely of its class.
            pulls[own] = 0
            pulls[own] = -pulls.sum(axis=1)
            moments = (points.T @ pulls).T - pulls.sum(axis=0)[:, None] * means / 2
            return float(np.sum(squares[own] + np.log(sums))), moments

        work = self._points.shape[0] * len(means) * (len(factor) + 20)
        value, moments = 0.0, np.zeros_like(means)
        for part, more in self._workers.map(visit, self._blocks, work):
            value, moments = value + part, moments + more
        # A row's pulls sum to zero, so the terms in xᵢxᵢᵀ cancel.
        return value, -(left @ means.T) @ moments - (left @ moments.T) @ means
