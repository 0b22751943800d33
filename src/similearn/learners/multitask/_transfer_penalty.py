"""TML's third term, at the best covariance between the tasks."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from similearn._utils.typing import Array
from similearn.optim.penalties import Penalty
from similearn.optim.terms import Tangent


class Relation(NamedTuple):
    """M's regression on the sources, the variance that it leaves, and the part that it leaves."""

    coefficients: Array
    variance: float
    remainder: Array
    #: Σ‖Mₛ‖² / a, with a the variance of a source.
    of_sources: float


class TransferPenalty(Penalty):
    """α tr(M̃ Ω⁻¹ M̃ᵀ), at the best Ω of trace 1 in which the sources are independent and alike.

    With c the coefficients and s the variance of a `Relation`, and S sources, the trace is

        Σ‖Mₛ‖² (S + ‖c‖²) / (1 - s)  +  ‖M - Σ cₛMₛ‖² / s.

    It has a corner where s = 0, so it is minimised through a copy of M, as in `optim.admm`. The
    step of the copy only adds a constant to the second s.
    """

    stiffness = 100.0

    def __init__(self, alpha: float, sources: Array) -> None:
        self.alpha, self._sources = alpha, sources.reshape(len(sources), -1)
        gram = self._sources @ self._sources.T
        self._size = float(gram.trace())
        spectrum, self._axes = np.linalg.eigh(gram)
        self._spectrum = np.maximum(spectrum, 0)
        self._floor, self._duals = 0.05, np.zeros(sources.shape[1:])

    def relation(self, matrix: Array, floor: float = 0.0) -> Relation:
        """At the least of the trace, with `floor` added to the s of the second term."""
        products, n_sources = self._axes.T @ (self._sources @ matrix.ravel()), len(self._sources)
        square, floor = float(np.vdot(matrix, matrix)), max(floor, 1e-14)

        def turned_coefficients(s: float) -> Array:
            return products / (self._spectrum + self._size * (s + floor) / (1 - s))

        def slope(s: float) -> float:
            """It has the sign of the derivative in s, at the best c."""
            c = turned_coefficients(s)
            left = np.sqrt(max(square - 2 * c @ products + c**2 @ self._spectrum, 0))
            return float(np.sqrt(self._size * (n_sources + c @ c)) * (s + floor) - left * (1 - s))

        s = 0.0 if slope(0) >= 0 else brentq(slope, 0, 1 - 1e-15, xtol=1e-16, disp=False)
        c = self._axes @ turned_coefficients(s)
        remainder = matrix - (c @ self._sources).reshape(matrix.shape)
        return Relation(c, s, remainder, self._size * (n_sources + c @ c) / (1 - s))

    def _envelope(self, matrix: Array) -> tuple[float, Array]:
        """The value through the copy, and the duals that would follow."""
        found = self.relation(matrix + self._duals, self._floor)
        duals = found.remainder * (self._floor / (found.variance + self._floor))
        return found.of_sources + float(np.vdot(found.remainder, duals)) / self._floor, duals

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, duals = self._envelope(point.T @ point)
        return self.alpha * (value - self.least), 4 * self.alpha / self._floor * point @ duals

    @property
    def least(self) -> float:
        """The trace at M = 0. The values leave it out, so that `tol` is not a share of it."""
        return self._size * len(self._sources)

    def tangent(self, point: Array) -> Tangent:
        matrix = point.T @ point
        smooth, duals = self._envelope(matrix)
        # The plane that touches the exact term at the copy, which is M + the old duals - the new.
        plane = smooth + float(np.vdot(duals, duals - 2 * self._duals)) / self._floor
        found = self.relation(matrix)
        value = (np.sqrt(found.of_sources * (1 - found.variance)) + _norm(found.remainder)) ** 2
        slope = 2 * self.alpha / self._floor * duals
        return Tangent(self.alpha * (value - self.least), slope, self.alpha * max(value - plane, 0))

    def exact(self, point: Array) -> tuple[float, float]:
        value, _, slack = self.tangent(point)
        return value, slack

    def advance(self, point: Array) -> None:
        self._duals = self._envelope(point.T @ point)[1]

    def sharpen(self) -> None:
        self._floor, self._duals = self._floor / 2, self._duals / 2


def _norm(matrix: Array) -> float:
    return float(np.linalg.norm(matrix))
