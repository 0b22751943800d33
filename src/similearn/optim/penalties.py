"""Smooth penalties: as functions of a factor L, and as terms of an objective in M = LᵀL."""

from abc import abstractmethod

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import dpotrf, dpotrs
from scipy.special import xlogy

from similearn._utils.typing import Array

from .losses import burg_divergence
from .projections import psd_factor
from .terms import Tangent, Term, inner

_TINY = 1e-300


def logdet_divergence(factor: Array) -> tuple[float, Array]:
    """tr M - log det M - d, the LogDet divergence (4.7) from the identity.

    For a rectangular L it is taken within the range of M. For another prior, whiten by it first.
    """
    gram = factor @ factor.T
    cholesky, singular = dpotrf(gram, lower=True)
    if singular:
        return np.inf, factor
    value = np.trace(gram) - 2 * np.log(np.diag(cholesky)).sum() - len(factor)
    return float(value), 2 * (factor - dpotrs(cholesky, factor, lower=True)[0])


def squared_frobenius(factor: Array, centre: Array) -> tuple[float, Array]:
    """‖L - centre‖²."""
    offset = factor - centre
    return float(np.vdot(offset, offset)), 2 * offset


class Penalty(Term):
    """α R(M), where R is never negative."""

    #: Whether R(M) ≥ tr M, as for the norms that make M sparse.
    covers_trace = False
    #: The weight of the identity in the preconditioner, as a multiple of α; found by trial.
    stiffness = 100.0

    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def largest_trace(self, budget: float) -> float:
        """A bound on tr M, or on the sum of the weights, where this penalty is within `budget`."""
        return budget / self.alpha if self.covers_trace else np.inf


class Conjugate(Penalty):
    """A penalty whose dual is known, so that a bound can use it in place of its tangent."""

    @abstractmethod
    def least_with(self, slope: Array, budget: float) -> float:
        """At most the minimum of ⟨slope, M⟩ plus this penalty, where that is within `budget`."""


class FrobeniusNorm(Conjugate):
    """α ‖M‖, not squared, for a factor."""

    def __call__(self, point: Array) -> tuple[float, Array]:
        gram = point @ point.T
        norm = float(np.linalg.norm(gram))
        return self.alpha * norm, 2 * self.alpha * (gram / (norm or 1.0)) @ point

    def tangent(self, point: Array) -> Tangent:
        matrix = point.T @ point
        norm = float(np.linalg.norm(matrix))
        return Tangent(self.alpha * norm, self.alpha * (matrix / (norm or 1.0)))

    def least_with(self, slope: Array, budget: float) -> float:
        steepest = float(np.linalg.norm(np.minimum(linalg.eigvalsh(slope), 0)))
        return budget * min(0.0, 1 - steepest / self.alpha)


class FrobeniusTo(Conjugate):
    """α ‖M - `centre`‖², for a factor."""

    def __init__(self, alpha: float, centre: Array) -> None:
        self.alpha, self.centre = alpha, centre

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, slope, _ = self.tangent(point)
        return value, 2 * point @ slope

    def tangent(self, point: Array) -> Tangent:
        offset = point.T @ point - self.centre
        return Tangent(self.alpha * float(np.vdot(offset, offset)), 2 * self.alpha * offset)

    def least_with(self, slope: Array, budget: float) -> float:
        best = psd_factor(self.centre - slope / (2 * self.alpha))
        return inner(slope, best) + self.tangent(best).value


class Trace(Penalty):
    """α tr M. For a vector of weights, `traces` are those of their matrices."""

    covers_trace = True

    def __init__(self, alpha: float, traces: Array | float = 1.0) -> None:
        self.alpha, self.traces = alpha, traces

    def __call__(self, point: Array) -> tuple[float, Array]:
        if point.ndim == 1:
            return self.tangent(point)[:2]
        return self.alpha * float(np.vdot(point, point)), 2 * self.alpha * point

    def tangent(self, point: Array) -> Tangent:
        unit = self.traces * np.ones(len(point)) if point.ndim == 1 else np.eye(point.shape[1])
        return Tangent(self.alpha * inner(unit, point), self.alpha * unit)


class Linear(Penalty):
    """α tr(CM) for a positive semi-definite C; or α cᵀw for a vector of weights."""

    stiffness = 0.0

    def __init__(self, alpha: float, cost: Array) -> None:
        self.alpha, self.slope = alpha, alpha * cost

    def __call__(self, point: Array) -> tuple[float, Array]:
        return inner(self.slope, point), self.slope if point.ndim == 1 else 2 * point @ self.slope

    def tangent(self, point: Array) -> Tangent:
        return Tangent(inner(self.slope, point), self.slope)


class Quadratic(Penalty):
    """α wᵀKw for a vector of weights. K has a unit diagonal and no negative entry."""

    def __init__(self, alpha: float, kernel: Array) -> None:
        self.alpha, self.kernel = alpha, kernel

    def __call__(self, point: Array) -> tuple[float, Array]:
        half_slope = self.alpha * (self.kernel @ point)
        return float(half_slope @ point), 2 * half_slope

    def tangent(self, point: Array) -> Tangent:
        return Tangent(*self(point))

    def largest_trace(self, budget: float) -> float:
        return float(np.sqrt(len(self.kernel) * budget / self.alpha))


class Spectral(Penalty):
    """α Σ φ(λ) over the eigenvalues of M, which for a diagonal M are the weights."""

    @staticmethod
    @abstractmethod
    def _phi(eigenvalues: Array) -> tuple[Array, Array]:
        """φ and its derivative."""

    @staticmethod
    @abstractmethod
    def _least(slopes: Array) -> Array:
        """The minimum over λ ≥ 0 of slope · λ + φ(λ)."""

    def __call__(self, point: Array) -> tuple[float, Array]:
        if point.ndim == 1:
            return self.tangent(point)[:2]
        value, gradient = self._of_factor(point)
        return self.alpha * value, self.alpha * gradient

    def _of_factor(self, factor: Array) -> tuple[float, Array]:
        eigenvalues, axes = linalg.eigh(factor @ factor.T, driver="evd")
        values, slopes = self._phi(np.maximum(eigenvalues, 1e-16 * eigenvalues[-1]))
        missing = (factor.shape[1] - len(factor)) * self._phi(np.zeros(1))[0][0]
        return float(values.sum() + missing), 2 * (axes * slopes) @ (axes.T @ factor)

    def tangent(self, point: Array) -> Tangent:
        if point.ndim == 1:
            values, slopes = self._phi(point)
        else:
            _, lengths, axes = linalg.svd(point)
            values, slopes = self._phi(np.pad(lengths**2, (0, len(axes) - len(lengths))))
            slopes = (axes.T * slopes) @ axes
        return Tangent(self.alpha * float(values.sum()), self.alpha * slopes)

    def least_with(self, slope: Array) -> float:
        """The minimum over M ⪰ 0 of ⟨slope, M⟩ plus this penalty."""
        spectrum = slope if slope.ndim == 1 else np.linalg.eigvalsh(slope)
        return self.alpha * float(self._least(spectrum / self.alpha).sum())


class Frobenius(Spectral):
    """α ‖M‖²."""

    @staticmethod
    def _phi(eigenvalues: Array) -> tuple[Array, Array]:
        return eigenvalues**2, 2 * eigenvalues

    @staticmethod
    def _least(slopes: Array) -> Array:
        return -(np.minimum(slopes, 0) ** 2) / 4

    def _of_factor(self, factor: Array) -> tuple[float, Array]:
        gram = factor @ factor.mT
        return float(np.vdot(gram, gram)), 4 * gram @ factor


class StackedFrobenius(Frobenius):
    """α Σ ‖M_b‖², for a stack of factors."""

    def tangent(self, point: Array) -> Tangent:
        matrices = point.mT @ point
        return Tangent(self.alpha * float(np.vdot(matrices, matrices)), 2 * self.alpha * matrices)


class LogDet(Spectral):
    """α (tr M - log det M - d), (4.7) from the identity; for a low rank, within the range."""

    @staticmethod
    def _phi(eigenvalues: Array) -> tuple[Array, Array]:
        values, slopes = burg_divergence(np.maximum(eigenvalues, 1e-100))
        return np.where(eigenvalues > 0, values, np.inf), slopes

    @staticmethod
    def _least(slopes: Array) -> Array:
        return np.log1p(slopes) if slopes.min() > -1 else np.array(-np.inf)

    def _of_factor(self, factor: Array) -> tuple[float, Array]:
        return logdet_divergence(factor)


class StackedLogDet(LogDet):
    """The sum of those, for a stack of square factors."""

    def _of_factor(self, factor: Array) -> tuple[float, Array]:
        values, gradients = zip(*map(logdet_divergence, factor), strict=True)
        return sum(values), np.array(gradients)

    def tangent(self, point: Array) -> Tangent:
        values, slopes, _ = zip(*map(LogDet(self.alpha).tangent, point), strict=True)
        return Tangent(sum(values), np.array(slopes))


def logdet_terms(alpha: float) -> list[Term]:
    """The penalty, or none: at α = 0 a singular M must not cost 0 · ∞."""
    return [LogDet(alpha)] if alpha else []


class VonNeumann(Spectral):
    """α tr(M log M - M + I), the von Neumann divergence from the identity."""

    @staticmethod
    def _phi(eigenvalues: Array) -> tuple[Array, Array]:
        values = xlogy(eigenvalues, eigenvalues) - eigenvalues + 1
        return values, np.log(np.maximum(eigenvalues, _TINY))

    @staticmethod
    def _least(slopes: Array) -> Array:
        return -np.expm1(np.minimum(-slopes, 200))
