"""ITML's problem with the slacks eliminated, solved until the duality gap is small."""

from functools import partial

import numpy as np
from scipy import linalg

from similearn._utils.parallel import Workers
from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn.constraints import Pairs
from similearn.optim.duality import lower_bound
from similearn.optim.forms import FactorForm
from similearn.optim.lbfgs import LBFGS
from similearn.optim.losses import burg_divergence, rounded_hinge
from similearn.optim.penalties import logdet_divergence
from similearn.optim.solution import Solution

from ._space import working_dtype

# Iterations between two computations of the duality gap, which costs about two of them.
_CHECK_EVERY = 10


class BoundedPairsProblem:
    """Σ weight · loss(d², bound) + α D_ld(M, I), for points whitened by the prior.

    The variable A is L in coordinates where the curvature is about the same in all directions.
    """

    def __init__(
        self,
        points: Array,
        pairs: Pairs,
        bounds: Array,
        alpha: float,
        loss: str,
        tol: float,
        workers: Workers,
    ) -> None:
        self.alpha, self.loss, self.bounds, self.weights = alpha, loss, bounds, pairs.weights
        self.left, self.right = np.ascontiguousarray(pairs.indices.T, dtype=np.int32)
        self.signs = np.where(pairs.similar, 1.0, -1.0)
        width = points.shape[1]
        spread = np.sqrt(points.var(axis=0).sum() / bounds.min())
        dtype = np.float64 if loss == "hinge" else working_dtype(tol / 10, spread)
        pull = pairs.weights * pairs.similar / (bounds if loss == "logdet" else 1)
        scatter = FactorForm(points.astype(dtype), 1, workers).scatter(self.left, self.right, pull)
        curvatures, self._axes = linalg.eigh(scatter, driver="evd")
        self._gains = 1 / np.sqrt(1 + np.maximum(curvatures, 0) / (3 * alpha))
        self._points = points @ self._axes * self._gains
        self.form = FactorForm(self._points.astype(dtype), width, workers)

    def raise_precision(self) -> bool:
        """Go on in float64; false if that is already so."""
        if self.form.X.dtype == np.float64:
            return False
        self.form = FactorForm(self._points, self.form.n_components, self.form.workers)
        return True

    def to_variable(self, factor: Array) -> Array:
        return factor @ self._axes / self._gains

    def to_factor(self, A: Array) -> Array:
        return (A * self._gains) @ self._axes.T

    def _losses(self, A: Array, width: float) -> tuple[Array, Array, Array, Array]:
        """Each pair's value, its loss as minimised, the loss's slope, and the exact loss."""
        self.form.embed(A)
        values = self.form.values(self.left, self.right).astype(np.float64)
        excess = self.signs * (values - self.bounds)
        if self.loss == "hinge":
            losses, slopes = rounded_hinge(excess, width)
            return values, losses, slopes * self.signs, np.maximum(excess, 0)
        # The best slack for a violated pair is its own d², and for any other its bound.
        ratios = np.where(excess > 0, np.maximum(values / self.bounds, 1e-100), 1)
        losses, slopes = burg_divergence(ratios)
        return values, losses, slopes / self.bounds, losses

    def evaluate(self, A: Array, width: float) -> tuple[float, Array]:
        _, losses, slopes, _ = self._losses(A, width)
        divergence, slope = logdet_divergence(A * self._gains)
        gradient = self.form.gradient(self.left, self.right, self.weights * slopes)
        value = self.weights @ losses + self.alpha * divergence
        return float(value), gradient + self.alpha * slope * self._gains

    def certify(self, A: Array, width: float) -> tuple[float, float, float]:
        """The exact objective, its duality gap, and the part of the gap due to rounding."""
        values, losses, slopes, exact = self._losses(A, width)
        tangents = losses
        if self.loss == "hinge":
            tangents = slopes * (values - self.bounds)
        slope = self.form.scatter(self.left, self.right, self.weights * slopes)
        slope /= np.outer(self._gains, self._gains)
        offset = float(self.weights @ (tangents - slopes * values))
        objective = self.weights @ exact + self.alpha * logdet_divergence(A * self._gains)[0]
        bound = lower_bound(offset, slope, np.zeros_like(slope), self.alpha)
        return float(objective), max(0.0, objective - bound), self.weights @ (exact - tangents)


def solve(
    problem: BoundedPairsProblem, start: Array, max_iter: int, tol: float, report: Report
) -> Solution:
    A, n_iter, optimizer = problem.to_variable(start), 0, LBFGS()
    width = 0.1 * float(problem.bounds.mean())
    steps = None
    while True:
        if steps is None:
            steps = optimizer.steps(partial(problem.evaluate, width=width), A)
            next(steps)
        stalled = False
        for _ in range(min(_CHECK_EVERY, max_iter - n_iter)):
            n_iter += 1
            if stalled := (better := next(steps, None)) is None:
                break
            A = better.point
            report("objective", better.value)
        objective, gap, rounding = problem.certify(A, width)
        converged = gap <= tol * objective + 1e-10 * problem.alpha
        if rounding > gap / 3:
            width, steps, stalled = width / 4, None, False
        elif stalled and problem.raise_precision():
            steps, stalled = None, False
        if converged or stalled or n_iter >= max_iter:
            return Solution(problem.to_factor(A), objective, gap, n_iter, converged)
