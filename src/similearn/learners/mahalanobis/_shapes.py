"""The shapes that M may be held to: for each, its form, its start and its metric."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import linalg, sparse

from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_vectors
from similearn.learners._reduction import count_components
from similearn.metrics import Mahalanobis
from similearn.metrics.matrices import squared_column_norms, to_dense
from similearn.optim.admm import EntryNorm, RowNorm
from similearn.optim.descent import (
    Descent,
    FactorDescent,
    WeightDescent,
)
from similearn.optim.forms import FactorForm, PairForm
from similearn.optim.penalties import Frobenius, LogDet, Penalty, Quadratic, Trace, VonNeumann
from similearn.optim.projections import psd_factor
from similearn.optim.weight_forms import DiagonalForm, DominantForm

from ._space import WorkingSpace, check_solver_memory
from ._start import near_identity, resized, resumed_factor

_SPECTRAL: dict[str, type[Penalty]] = {
    "squared_frobenius": Frobenius,
    "logdet": LogDet,
    "von_neumann": VonNeumann,
}


class Shape(ABC):
    form: PairForm
    convex = True

    def __init__(self, space: WorkingSpace) -> None:
        self.space = space

    def near_identity(self, mean_scatter: Array) -> Array:
        """The identity, but shrunk along any direction in which the pairs are far too long."""
        return near_identity(mean_scatter)

    def start(self, identity: Array, slope: Array) -> Array:
        """Given the result of `near_identity`, and the loss's slope at zero."""
        return identity

    def steepest(self, slope: Array) -> Array:
        """The rank-one point along which a function of this slope falls fastest."""
        return 1.0 * (np.arange(len(slope)) == slope.argmin())

    def descent(self, scatter: Array, ridge: float, least_size: float) -> Descent:
        return WeightDescent(scatter + ridge, least_size)

    def penalty(self, name: str, alpha: float) -> Penalty:
        """On a diagonal, the L1 and L2,1 norms are the trace."""
        return _SPECTRAL.get(name, Trace)(alpha)

    @abstractmethod
    def resume(self, last: Mahalanobis) -> Array:
        """The point of an earlier fit."""

    @abstractmethod
    def factor(self, point: Array, n_components: float | None) -> Matrix:
        """L, for the features of X."""


class Full(Shape):
    def __init__(self, space: WorkingSpace, workers: Workers, n_rows: int | None = None) -> None:
        self.space, self._n_rows = space, min(n_rows or space.rank, space.rank)
        self.convex = self._n_rows == space.rank
        check_solver_memory(space.rank, space.rank, "Use a diagonal form")
        self.form = FactorForm(space.points, self._n_rows, workers)

    def start(self, identity: Array, slope: Array) -> Array:
        if self.convex:
            return identity
        return linalg.eigh(identity @ slope @ identity.T)[1].T[: self._n_rows] @ identity

    def steepest(self, slope: Array) -> Array:
        return linalg.eigh(slope, subset_by_index=[0, 0])[1].T

    def descent(self, scatter: Array, ridge: float, least_size: float) -> Descent:
        return FactorDescent(scatter + ridge * np.eye(len(scatter)), least_size)

    def penalty(self, name: str, alpha: float) -> Penalty:
        if name in ("l1", "l21"):
            return (EntryNorm if name == "l1" else RowNorm)(alpha, self.space.rank)
        return super().penalty(name, alpha)

    def resume(self, last: Mahalanobis) -> Array:
        return resumed_factor(self.space, to_dense(last.factor), self._n_rows)

    def factor(self, point: Array, n_components: float | None) -> Matrix:
        return self.space.components(without_zero_rows(point), n_components)


class Diagonal(Shape):
    def __init__(self, space: WorkingSpace, workers: Workers) -> None:
        self.space, self.form = space, DiagonalForm(space.points, workers)

    def resume(self, last: Mahalanobis) -> Array:
        weights = self.space.from_features(np.sqrt(squared_column_norms(last.factor))) ** 2
        return np.maximum(weights, 1e-6 * (weights.max() or 1))

    def factor(self, point: Array, n_components: float | None) -> Matrix:
        """The diagonal itself, or with `n_components` a row for each of the leading features."""
        diagonal = self.space.to_features(np.sqrt(point))
        if n_components is None:
            return diagonal
        kept = _leading(self.space.points, point, n_components)
        shape = len(kept), len(point)
        return sparse.csr_array((diagonal[kept], (np.arange(len(kept)), kept)), shape=shape)


class DiagonalInBasis(Shape):
    """M = Aᵀ diag(w) A, where the rows of A are directions among the features of X."""

    def __init__(self, space: WorkingSpace, workers: Workers, basis: Any) -> None:
        self.space = space
        self._directions = directions = unit_directions(space, basis)
        check_solver_memory(len(directions) // 16, len(directions), "Use a smaller basis")
        self._kernel = (self._directions @ self._directions.T) ** 2
        self._coordinates = space.points @ self._directions.T
        self.form = DiagonalForm(self._coordinates, workers)

    def penalty(self, name: str, alpha: float) -> Penalty:
        """Only the Frobenius norm, which is not that of w unless the basis is orthonormal."""
        return Quadratic(alpha, self._kernel)

    def resume(self, last: Mahalanobis) -> Array:
        images = self.space.from_features(to_dense(last.factor)) @ self._directions.T
        return np.maximum(linalg.lstsq(self._kernel, np.sum(images**2, axis=0))[0], 0)

    def factor(self, point: Array, n_components: float | None) -> Matrix:
        rows = np.sqrt(point)[:, None] * self._directions
        if n_components is not None:
            rows = rows[_leading(self._coordinates, point, n_components)]
            rows = resized(rows, max(len(rows), int(n_components)))
        return self.space.to_features(rows)


class Dominant(Shape):
    form: DominantForm

    def __init__(self, space: WorkingSpace, workers: Workers) -> None:
        check_solver_memory(space.rank, space.rank, "Use SchultzJoachims(form='diagonal')")
        self.space, self.form = space, DominantForm(space.points, workers)
        self._traces = self.form.along_atoms(np.eye(space.rank))

    def near_identity(self, mean_scatter: Array) -> Array:
        return super().near_identity(mean_scatter) * (self._traces == 1)

    def descent(self, scatter: Array, ridge: float, least_size: float) -> Descent:
        return WeightDescent(np.maximum(scatter, 0) + ridge * self._traces, least_size)

    def penalty(self, name: str, alpha: float) -> Penalty:
        """Only the trace, which here stands for the L1 norm."""
        return Trace(alpha, self._traces)

    def resume(self, last: Mahalanobis) -> Array:
        factor = self.space.from_features(to_dense(last.factor))
        return self.form.weights(factor.T @ factor)

    def factor(self, point: Array, n_components: float | None) -> Matrix:
        factor = psd_factor(self.form.matrix(point))
        lengths = np.linalg.norm(factor, axis=1, keepdims=True)
        factor = without_zero_rows(factor * (lengths > 1e-7 * lengths.max()))
        return self.space.components(factor, n_components)


def unit_directions(space: WorkingSpace, basis: Any) -> Array:
    """A user's directions among the features of X, as rows of length 1 in the coordinates."""
    basis = to_dense(check_vectors(basis, "basis")).astype(np.float64)
    if basis.shape[1] != space.n_features:
        raise ValueError(
            f"basis must have a row for each direction and {space.n_features} columns, one "
            f"for each feature; got shape {basis.shape}."
        )
    directions = without_zero_rows(space.from_features(basis))
    if not directions.any():
        raise ValueError("basis maps every row of X to the same point.")
    directions /= abs(directions).max(axis=1, keepdims=True)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def without_zero_rows(factor: Array) -> Array:
    """But with one row at least."""
    return factor[factor.any(axis=1)] if factor.any() else factor[:1]


def _leading(coordinates: Matrix, weights: Array, n_components: float) -> Array:
    """The coordinates that vary most once they are weighted."""
    means = coordinates.mean(axis=0)
    spectrum = weights * ((coordinates * coordinates).mean(axis=0) - means**2)
    order = np.argsort(-spectrum, kind="stable")
    return order[: count_components(n_components, spectrum[order])]
