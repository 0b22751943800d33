"""Steps on the positive semi-definite matrices of at most a given rank."""

from typing import NamedTuple, Self

import numpy as np

from similearn._utils.typing import Array


class FixedRank(NamedTuple):
    """M = `axes` diag(`spectrum`) `axes`ᵀ. An axis of weight zero is kept, and can grow again."""

    axes: Array
    spectrum: Array

    @property
    def factor(self) -> Array:
        return (self.axes * np.sqrt(self.spectrum)).T

    def moved(self, vectors: Array, amounts: Array) -> Self:
        """The nearest such matrix to M + the tangent part of Σ amount · vvᵀ.

        The tangent part is all that the step does to M's own axes, so it has at most twice their
        number of dimensions. Where that is no fewer than all, the whole step is taken.
        """
        width, rank = self.axes.shape
        if 2 * rank >= width:
            matrix = (self.axes * self.spectrum) @ self.axes.T + (vectors.T * amounts) @ vectors
            spectrum, axes = np.linalg.eigh(matrix)
            return type(self)(axes[:, -rank:], np.maximum(spectrum[-rank:], 0))
        images = (vectors.T * amounts) @ (vectors @ self.axes)
        basis = np.c_[self.axes, np.linalg.qr(np.c_[self.axes, images])[0][:, rank:]]
        matrix = np.zeros((2 * rank, 2 * rank))
        matrix[:, :rank] = basis.T @ images + np.eye(2 * rank, rank) * self.spectrum
        spectrum, turns = np.linalg.eigh(matrix, UPLO="L")
        return type(self)(basis @ turns[:, -rank:], np.maximum(spectrum[-rank:], 0))
