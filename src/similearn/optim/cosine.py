"""The cosines of listed pairs under a linear map, and their gradient."""

import numpy as np

from similearn._utils.typing import Array

from .forms import FactorForm


class CosineForm(FactorForm):
    """cos(Lxᵢ, Lxⱼ) between rows of X, as a function of L. It is 0 where either image is zero.

    For images u and v of length 1 it is 1 - ‖u - v‖²/2, so the kernels of a distance serve.
    """

    def embed(self, factor: Array) -> None:
        super().embed(factor)
        lengths = np.sqrt(np.einsum("ij,ij->i", self.embedding, self.embedding))
        self._half_squares = 0.5 * (lengths > 0)
        self._inverses = 1 / np.where(lengths > 0, lengths, np.inf)[:, None]
        self.embedding *= self._inverses

    def values(self, left: Array, right: Array) -> Array:
        halves = self._half_squares
        return halves[left] + halves[right] - super().values(left, right) / 2

    def gradient(self, left: Array, right: Array, weights: Array) -> Array:
        """Of Σ weight · cosine. With a = Lx and b = Lx', ∂cos/∂a = (b/‖b‖ - cos · a/‖a‖) / ‖a‖."""
        units = self.embedding
        pulls = self._laplacian(units, left, right, -weights)
        pulls -= np.einsum("ij,ij->i", pulls, units)[:, None] * units
        pulls *= self._inverses
        return self._times_X(pulls)[: self.n_components]
