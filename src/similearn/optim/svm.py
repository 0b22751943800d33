"""The linear SVM without intercept, to a duality gap.

LIBLINEAR keeps its duals to itself, and a stability bound needs the gap that they prove.
"""

from itertools import islice

import numpy as np
from scipy import linalg, sparse

from similearn._utils.progress import Report
from similearn._utils.typing import Array, Matrix

from .box_dual import DualHinge
from .convex import Optimum
from .lbfgs import LBFGS

_CHECK_EVERY = 20


class LinearSVM:
    """Minimises mean [1 - sign · xᵀv]₊ + ridge ‖v‖² over the rows x, for any signs and ridge."""

    def __init__(self, points: Matrix) -> None:
        # Along the principal axes, a diagonal is all the preconditioner that is needed.
        self._axes = None
        if not sparse.issparse(points):
            tall = len(points) > points.shape[1]
            self._axes = linalg.svd(np.linalg.qr(points, "r") if tall else points, False)[2]
            points = points @ self._axes.T
        self._points, self._squares = points, (points * points).mean(axis=0)

    def solve(
        self, signs: Array, ridge: float, start: Array, max_iter: int, tol: float, report: Report
    ) -> Optimum:
        if ridge == np.inf:
            return Optimum(0 * start, 1.0, 0.0, 0.0, 1, True)
        points, n_rows = self._points, len(signs)
        hinge, optimizer = DualHinge(n_rows, 1.0), LBFGS()
        units = 1 / np.sqrt(self._squares + 2 * ridge)

        def excess_at(variable: Array) -> Array:
            return 1 - signs * (points @ (units * variable))

        def penalty(variable: Array) -> float:
            return ridge * float(np.sum((units * variable) ** 2))

        def smoothed(variable: Array) -> tuple[float, Array]:
            losses, duals = hinge(excess_at(variable))
            gradient = 2 * ridge * units * variable - (duals * signs) @ points / n_rows
            return losses.mean() + penalty(variable), units * gradient

        def exact(variable: Array) -> float:
            return float(np.maximum(excess_at(variable), 0).mean()) + penalty(variable)

        start = (start if self._axes is None else self._axes @ start) / units
        variable = best = min(start, 0 * start, key=exact)
        n_iter, floor = 0, 0.0
        while True:
            budget = min(_CHECK_EVERY, max_iter - n_iter)
            steps = list(islice(optimizer.steps(smoothed, variable), budget + 1))
            for step in steps[1:]:
                report("objective", step.value)
            variable, n_iter = steps[-1].point, n_iter + max(1, len(steps) - 1)
            best, excess = min(best, variable, key=exact), excess_at(variable)
            duals = hinge(excess)[1]
            dual = duals.mean() - np.sum(((duals * signs) @ points / n_rows) ** 2) / (4 * ridge)
            objective, floor = exact(best), max(floor, float(dual))
            gap = max(0.0, objective - floor)
            if (converged := gap <= tol * objective) or n_iter >= max_iter:
                point = units * best if self._axes is None else units * best @ self._axes
                return Optimum(point, objective, gap, gap / objective, n_iter, converged)
            # The gap is the smoothing's part, which only a dual step lowers, plus the descent's.
            slack = np.mean(np.maximum(excess, 0) - duals * excess)
            if len(steps) <= budget or slack > (exact(variable) - dual) / 10:
                hinge.ascend(excess)
