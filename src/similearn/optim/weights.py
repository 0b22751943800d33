"""Convex problems in non-negative weights: their solution, and a penalty across tasks."""

import numpy as np

from similearn._utils.progress import Report
from similearn._utils.typing import Array

from .comparisons import MarginLoss
from .convex import Optimum, solve
from .descent import WeightDescent
from .penalties import Conjugate, Penalty
from .problem import Problem
from .terms import Tangent


def solve_weights(
    loss: MarginLoss, penalty: Penalty, max_iter: int, tol: float, report: Report
) -> Optimum:
    """Minimise from weights that each add as much to the distances, whose mean is then 1."""
    pairs = loss.comparisons
    near, far, ends = pairs.pair_weights(+1), pairs.pair_weights(-1), (pairs.left, pairs.right)
    loss.form.embed(np.ones(len(loss.form.scatter(*ends, near))))
    values = loss.form.values(*ends)
    # A pair that is meant to be far, and is very far already, no longer counts for its length.
    shares = near + far / np.maximum(values / (10 * np.median(values[values > 0])), 1)
    scatter = np.maximum(loss.form.scatter(*ends, shares), 0)
    curvature = scatter + penalty.alpha + 1e-9 * scatter.mean()
    start = shares.sum() / (len(curvature) * curvature)
    # Once every margin is met, a tiny penalty would take for ever to settle.
    terms = [loss, penalty] if penalty.alpha else [loss]
    problem = Problem(terms, loss.exact(0 * start)[0], floor=pairs.weights.mean() / 10)
    return solve(problem, WeightDescent(curvature, shares.sum() / 10), start, max_iter, tol, report)


class ColumnNorms(Conjugate):
    """α Σₖ ‖column k‖, the L2,1 norm of a flattened (n_rows, n_columns) matrix of weights.

    A norm is the largest u·w over the unit ball, and is smoothed as `DualHinge` smooths the hinge.
    """

    def __init__(self, alpha: float, shape: tuple[int, int]) -> None:
        self.alpha, self._duals, self._width = alpha, np.zeros(shape), 0.01

    def _slopes(self, point: Array) -> Array:
        slopes = self._duals + point.reshape(self._duals.shape) / self._width
        return slopes / np.maximum(np.linalg.norm(slopes, axis=0), 1)

    def __call__(self, point: Array) -> tuple[float, Array]:
        slopes = self._slopes(point)
        value = slopes.ravel() @ point - self._width / 2 * np.sum((slopes - self._duals) ** 2)
        return self.alpha * float(value), self.alpha * slopes.ravel()

    def tangent(self, point: Array) -> Tangent:
        value = self.alpha * float(np.linalg.norm(point.reshape(self._duals.shape), axis=0).sum())
        slope = self(point)[1]
        return Tangent(value, slope, value - float(slope @ point))

    def exact(self, point: Array) -> tuple[float, float]:
        value, _, slack = self.tangent(point)
        return value, slack

    def advance(self, point: Array) -> None:
        self._duals = self._slopes(point)

    def sharpen(self) -> None:
        self._width /= 2

    def least_with(self, slope: Array, budget: float) -> float:
        steepest = np.linalg.norm(np.minimum(slope, 0).reshape(self._duals.shape), axis=0).max()
        return budget * min(0.0, 1 - float(steepest) / self.alpha)
