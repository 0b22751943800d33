"""JSL's three similarities, as functions of the diagonal a of A."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from similearn._utils.typing import Array, Matrix
from similearn.metrics import Bilinear, ColumnMap, Mapped, Metric, QuadraticSimilarity, RBFKernel
from similearn.metrics.matrices import scale_columns


@dataclass(frozen=True)
class Similarity(ABC):
    """K between the labelled `points` x and the `landmarks` u. f(x) is Σⱼ coefⱼ K(x, uⱼ)."""

    points: Matrix
    landmarks: Matrix

    @abstractmethod
    def metric(self, weights: Array) -> Metric: ...

    @abstractmethod
    def slopes(self, values: Array, coef: Array) -> Matrix:
        """∂f/∂a, a row for each point, where K has these `values`."""

    def boxes(self, weights: Array) -> list[tuple[Array, Array]]:
        """The limits on a within which to trust `slopes`, widest first."""
        return [(-np.ones(len(weights)), np.ones(len(weights)))]

    def values(self, weights: Array) -> Array:
        return self.metric(weights).pairwise(self.points, self.landmarks)

    def _weighted_squares(self, shares: Array) -> Array:
        """Σⱼ sharesᵢⱼ (xᵢₖ - uⱼₖ)², for each point i and feature k."""
        X, U = self.points - self.landmarks[0], self.landmarks - self.landmarks[0]
        return shares.sum(axis=1, keepdims=True) * X**2 - 2 * X * (shares @ U) + shares @ U**2


class InnerProduct(Similarity):
    """xᵀAu."""

    def metric(self, weights: Array) -> Metric:
        return Bilinear(weights)

    def slopes(self, values: Array, coef: Array) -> Matrix:
        return scale_columns(self.points, coef @ self.landmarks)


class Quadratic(Similarity):
    """1 - (x - u)ᵀA(x - u)."""

    def metric(self, weights: Array) -> Metric:
        return QuadraticSimilarity(weights)

    def slopes(self, values: Array, coef: Array) -> Matrix:
        return -self._weighted_squares(coef[None])


@dataclass(frozen=True)
class Gaussian(Similarity):
    """exp(-(x - u)ᵀA(x - u) / (2 `sigma`²)), in which f is not linear in a."""

    sigma: float

    def metric(self, weights: Array) -> Metric:
        return Mapped([ColumnMap(np.sqrt(weights))], RBFKernel(self.sigma))

    def slopes(self, values: Array, coef: Array) -> Matrix:
        return -self._weighted_squares(values * coef) / (2 * self.sigma**2)

    def boxes(self, weights: Array) -> list[tuple[Array, Array]]:
        steps = (0.5, 0.1, 0.02, 0.004)
        return [(np.maximum(weights - step, 0), np.minimum(weights + step, 1)) for step in steps]
