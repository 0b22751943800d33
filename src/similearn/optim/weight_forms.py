"""Forms in which M is a non-negative combination of fixed rank-one matrices.

The squared distances are linear in the weights, so `gradient` and `scatter` are the same.
"""

import numpy as np
from scipy import sparse

from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix

from .forms import FactorForm
from .projections import psd_factor


class DiagonalForm:
    """M = diag(weights). A sparse X stays sparse."""

    def __init__(self, X: Matrix, workers: Workers) -> None:
        self.X = X
        self._dense = None if sparse.issparse(X) else FactorForm(X, X.shape[1], workers)
        self._listed: tuple[Array, Matrix] | None = None

    def embed(self, weights: Array) -> None:
        self._weights = weights
        if self._dense is not None:
            np.multiply(self.X, np.sqrt(weights), out=self._dense.embedding[:, : len(weights)])

    def values(self, left: Array, right: Array) -> Array:
        if self._dense is None:
            return self._squared_differences(left, right) @ self._weights
        return self._dense.values(left, right)

    def gradient(self, left: Array, right: Array, weights: Array) -> Array:
        if self._dense is None:
            return weights @ self._squared_differences(left, right)
        return np.einsum("ij,ij->j", self.X, self._dense.laplacian_times_X(left, right, weights))

    scatter = gradient

    def _squared_differences(self, left: Array, right: Array) -> Matrix:
        if self._listed is None or self._listed[0] is not left:
            self._listed = left, (self.X[left] - self.X[right]).power(2)
        return self._listed[1]


class DominantForm:
    """M is diagonally dominant: Mᵢᵢ ≥ Σ |Mᵢⱼ| over j ≠ i.

    Those are the combinations of vvᵀ for v = eᵢ, eᵢ + eⱼ and eᵢ - eⱼ, whose weights are the
    diagonal, the upper and the lower triangle of a flattened square matrix.
    """

    def __init__(self, X: Array, workers: Workers) -> None:
        self._width = X.shape[1]
        self._form = FactorForm(X, self._width, workers)
        self._signs = np.sign(np.arange(self._width) - np.arange(self._width)[:, None])

    def matrix(self, weights: Array) -> Array:
        square = weights.reshape(self._signs.shape)
        signed = square * self._signs
        return signed + signed.T + np.diag(square.sum(0) + square.sum(1) - square.diagonal())

    def weights(self, matrix: Array) -> Array:
        """The inverse of `matrix`; a diagonal that does not dominate is raised until it does."""
        square = np.maximum(matrix * self._signs, 0)
        spare = matrix.diagonal() - square.sum(0) - square.sum(1)
        return (square + np.diag(np.maximum(spare, 0))).ravel()

    def along_atoms(self, slope: Array) -> Array:
        """vᵀ `slope` v for each v."""
        own = slope.diagonal()
        return (own + own[:, None] + 2 * self._signs * slope - np.diag(own)).ravel()

    def embed(self, weights: Array) -> None:
        self._form.embed(psd_factor(self.matrix(weights)))

    def values(self, left: Array, right: Array) -> Array:
        return self._form.values(left, right)

    def gradient(self, left: Array, right: Array, weights: Array) -> Array:
        return self.along_atoms(self._form.scatter(left, right, weights))

    scatter = gradient


class ListedForm:
    """Distances that are a non-negative combination of the columns of `table`, a row to a pair."""

    def __init__(self, table: Array) -> None:
        self._table = table

    def embed(self, weights: Array) -> None:
        self._weights = weights

    def values(self, left: Array, right: Array) -> Array:
        return self._table @ self._weights

    def gradient(self, left: Array, right: Array, weights: Array) -> Array:
        return weights @ self._table

    scatter = gradient
