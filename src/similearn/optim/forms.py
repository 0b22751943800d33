"""Forms: parameters give the values of listed pairs, and pair weights give the gradient."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from similearn._kernels.pairs import laplacian_product, nonzero_positions, squared_distances
from similearn._kernels.simd import aligned_zeros
from similearn._utils.memory import slices
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix


class PairForm(Protocol):
    """Squared distances as a function of a point; `FactorForm` documents the methods."""

    def embed(self, point: Array, /) -> None: ...
    def values(self, left: Array, right: Array) -> Array: ...
    def gradient(self, left: Array, right: Array, weights: Array) -> Array: ...
    def scatter(self, left: Array, right: Array, weights: Array) -> Array: ...


class EmbeddingForm:
    """The squared distances between the rows of an embedding, as a function of those rows."""

    def __init__(self, n_rows: int, n_components: int, dtype: Any, workers: Workers) -> None:
        self.n_components, self.workers = n_components, workers
        #: Padded with zero columns.
        self.embedding = aligned_zeros(n_rows, n_components, dtype)
        self._pulls = aligned_zeros(n_rows, n_components, dtype)

    def values(self, left: Array, right: Array) -> Array:
        """The squared distance of each pair of int32 row numbers."""
        out = np.empty(len(left), self.embedding.dtype)
        work = len(left) * self.embedding.shape[1]
        self.workers.run(
            lambda part: squared_distances(self.embedding, left[part], right[part], out[part]),
            self.workers.share(len(left), work),
            work,
        )
        return out

    def pulls(self, left: Array, right: Array, weights: Array) -> Array:
        """Half the gradient of Σ weight · value in the embedding; the next call overwrites it."""
        return self._laplacian(self.embedding, left, right, weights)

    def _laplacian(self, points: Array, left: Array, right: Array, weights: Array) -> Array:
        out = self._pulls if points is self.embedding else np.empty_like(points)
        weights = weights.astype(points.dtype, copy=False)
        active = np.empty(len(weights), np.int32)
        active = active[: nonzero_positions(weights, active)]
        work = 4 * len(active) * points.shape[1]
        self.workers.run(
            lambda rows: laplacian_product(
                points, left, right, weights, active, rows.start, rows.stop, out
            ),
            self.workers.share(len(points), work),
            work,
        )
        return out


class FactorForm(EmbeddingForm):
    """The squared distances ‖L(xᵢ - xⱼ)‖² between rows of X, as a function of L.

    Call `embed` with L, then `values` and `gradient`. Products run in the dtype of X, which
    should be centred, and are summed over blocks in float64. The blocks do not depend on the
    number of threads, so neither does the result.
    """

    def __init__(self, X: Matrix, n_components: int, workers: Workers) -> None:
        self.X, self.workers, n_rows = X, workers, X.shape[0]
        # A sparse block would return a whole dense gradient for its few entries.
        step = n_rows if sparse.issparse(X) else max(2048, -(-n_rows // 16))
        self._blocks = [(rows, X[rows]) for rows in slices(n_rows, step)]
        self._resize(n_components)

    def _resize(self, n_components: int) -> None:
        super().__init__(self.X.shape[0], n_components, self.X.dtype, self.workers)
        self._product_work = self.X.size * n_components / 8

    def embed(self, factor: Array) -> None:
        if len(factor) != self.n_components:
            self._resize(len(factor))
        transposed = np.zeros((self.X.shape[1], self.embedding.shape[1]), self.X.dtype)
        transposed[:, : self.n_components] = factor.T

        def project(block: tuple[slice, Matrix]) -> None:
            rows, points = block
            if isinstance(points, np.ndarray):
                np.matmul(points, transposed, out=self.embedding[rows])
            else:
                self.embedding[rows] = points @ transposed

        self.workers.run(project, self._blocks, self._product_work)

    def gradient(self, left: Array, right: Array, weights: Array) -> Array:
        """The gradient in L of Σ weight · value, which is 2 L Xᵀ (Laplacian of the weights) X."""
        return self.gradient_from_embedding(self.pulls(left, right, weights))

    def gradient_from_embedding(self, pulls: Array) -> Array:
        """The gradient in L, from half the gradient in the embedding."""
        return 2 * self._times_X(pulls)[: self.n_components]

    def scatter(self, left: Array, right: Array, weights: Array) -> Array:
        """Σ weight · (xᵢ - xⱼ)(xᵢ - xⱼ)ᵀ: the gradient in M of the same sum. X must be dense."""
        product = self._times_X(self.laplacian_times_X(left, right, weights))
        return (product + product.T) / 2

    def laplacian_times_X(self, left: Array, right: Array, weights: Array) -> Array:
        """For each row of a dense X, Σ weight · (itself - its partner)."""
        return self._laplacian(self._padded_X, left, right, weights)[:, : self.X.shape[1]]

    @cached_property
    def _padded_X(self) -> Array:
        points = aligned_zeros(self.X.shape[0], self.X.shape[1], self.X.dtype)
        points[:, : self.X.shape[1]] = self.X
        return points

    def _times_X(self, pulls: Array) -> Array:
        product = np.zeros((pulls.shape[1], self.X.shape[1]))
        for part in self.workers.map(
            lambda block: pulls[block[0]].T @ block[1], self._blocks, self._product_work
        ):
            product += part
        return product
