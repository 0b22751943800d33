"""Forms with a stack of metrics, of which each pair is measured by its own mixture."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from similearn._kernels.simd import aligned_zeros
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix

from .forms import EmbeddingForm
from .projections import triangular_factor


class MixtureForm:
    """Σ_b `mixture`[p, b] ‖L_b (xᵢ - xⱼ)‖² for the pairs p = (i, j), as a function of the L_b.

    The pairs are fixed, and the methods take them only to be a `PairForm`. A row is embedded under
    just those metrics that one of its pairs uses.
    """

    def __init__(
        self, X: Array, left: Array, right: Array, mixture: Matrix, workers: Workers
    ) -> None:
        n_rows, width = X.shape
        by_metric = sparse.csc_array(mixture)
        self._pairs, self._n_pairs, self._workers = by_metric.indices, len(left), workers
        self._is_plain = by_metric.shape[1] == 1 and np.all(by_metric.toarray() == 1)
        self._shares = by_metric.data.astype(X.dtype)
        self._left, self._right = np.empty((2, len(self._pairs)), np.int32)
        used, self._parts, first = [], [], 0
        for start, stop in pairwise(by_metric.indptr):
            ends = left[self._pairs[start:stop]], right[self._pairs[start:stop]]
            is_used = np.zeros(n_rows, bool)
            is_used[ends[0]] = is_used[ends[1]] = True
            places = first + np.cumsum(is_used) - 1
            self._left[start:stop], self._right[start:stop] = places[ends[0]], places[ends[1]]
            used.append(np.flatnonzero(is_used))
            self._parts.append(slice(first, first := first + len(used[-1])))
        check_memory(
            4 * X.itemsize * first * (width + 16),
            f"Embedding {n_rows} rows under {len(used)} metrics",
            "Use fewer metrics, or reduce the features with PCA",
        )
        self._X = aligned_zeros(first, width, X.dtype)
        self._X[:, :width] = X[np.concatenate(used)]
        self._width, self._work = width, self._X.size * width / 8
        self._copies = EmbeddingForm(first, width, X.dtype, workers)

    def embed(self, factors: Array) -> None:
        padded = np.zeros((len(factors), *[self._X.shape[1]] * 2), self._X.dtype)
        padded[:, : self._width, : self._width] = factors.mT

        def project(metric: int) -> None:
            part = self._parts[metric]
            np.matmul(self._X[part], padded[metric], out=self._copies.embedding[part])

        self._workers.run(project, range(len(factors)), self._work)

    def values(self, left: Array, right: Array) -> Array:
        terms = self._copies.values(self._left, self._right)
        if self._is_plain:
            return terms
        return np.bincount(self._pairs, self._shares * terms, self._n_pairs).astype(terms.dtype)

    def gradient(self, left: Array, right: Array, weights: Array) -> Array:
        pulls = self._copies.pulls(self._left, self._right, self._spread(weights))
        return 2 * self._times_X(pulls)

    def scatter(self, left: Array, right: Array, weights: Array) -> Array:
        shares = self._spread(weights)
        products = self._times_X(self._copies._laplacian(self._X, self._left, self._right, shares))
        return (products + products.mT) / 2

    def _spread(self, weights: Array) -> Array:
        return weights if self._is_plain else self._shares * weights[self._pairs]

    def _times_X(self, pulls: Array) -> Array:
        products = self._workers.map(lambda at: pulls[at].T @ self._X[at], self._parts, self._work)
        return np.array(list(products), np.float64)[:, : self._width, : self._width]


class RankOneForm:
    """The mixture's metrics are Mₜ = Σₖ wₜₖ bₖbₖᵀ, for the rows of `basis`; a point is w, flat."""

    def __init__(self, mixture: MixtureForm, basis: Array) -> None:
        self._mixture, self._basis = mixture, basis

    def embed(self, weights: Array) -> None:
        (n_basis, width), roots = self._basis.shape, np.sqrt(weights)
        roots = roots.reshape(-1, n_basis)
        used = np.flatnonzero(roots.any(axis=0))
        factors = np.zeros((len(roots), max(width, len(used)), width))
        factors[:, : len(used)] = roots[:, used, None] * self._basis[used]
        self._mixture.embed(triangular_factor(factors) if len(used) > width else factors)

    def values(self, left: Array, right: Array) -> Array:
        return self._mixture.values(left, right)

    def gradient(self, left: Array, right: Array, weights: Array) -> Array:
        scatters = self._mixture.scatter(left, right, weights)
        return np.sum(self._basis @ scatters * self._basis, axis=2).ravel()

    scatter = gradient
