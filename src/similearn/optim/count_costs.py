"""Costs for counted operations, by a linear SVM whose weights cannot be negative.

A pair is a row f of counts, with sign s = +1 if it is similar and -1 if not. For weights w that sum
to one, and a threshold t between two limits:

    minimise  Σ w [half_margin + s (f·c - t)]₊  +  ridge ‖c‖²     over c ≥ 0 and t
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from similearn._utils.progress import Report
from similearn._utils.typing import Array, Matrix

from .box_dual import DualHinge
from .convex import Optimum

# Rounds in which the descent cannot move, after which rounding has the last word.
_MAX_IDLE_ROUNDS = 30
# Dual steps at a start that is near the optimum. With fresh duals the descent would leave it.
_WARM_STEPS = 10


@dataclass(frozen=True, kw_only=True)
class CountProblem:
    """A point is the costs c, and then t. `counts` is sparse, and `ridge` is above zero."""

    counts: Matrix
    signs: Array
    weights: Array
    half_margin: float
    thresholds: tuple[float, float]
    ridge: float

    def excess(self, point: Array) -> Array:
        return self.half_margin + self.signs * (self.counts @ point[:-1] - point[-1])

    def penalty(self, point: Array) -> float:
        return self.ridge * float(point[:-1] @ point[:-1])

    def slope(self, duals: Array) -> Array:
        """The gradient of Σ w u · excess, for duals u."""
        pulls = self.weights * duals * self.signs
        return np.r_[pulls @ self.counts, -pulls.sum()]

    def dual(self, duals: Array, slope: Array) -> float:
        """The least of Σ w u · excess + ridge ‖c‖², which no objective is below for 0 ≤ u ≤ 1."""
        falling = np.minimum(slope[:-1], 0)
        at_threshold = min(slope[-1] * limit for limit in self.thresholds)
        constant = self.half_margin * (self.weights @ duals)
        return float(constant + at_threshold - falling @ falling / (4 * self.ridge))


def fit_costs(
    problem: CountProblem,
    start: Array,
    max_iter: int,
    tol: float,
    report: Report,
    *,
    is_warm: bool = False,
) -> Optimum:
    """By the method of multipliers, until the duality gap is at most `tol` of the objective."""
    search = _Search(problem, tol)
    point, n_iter, n_idle = np.clip(start, *search.box), 0, 0
    for _ in range(_WARM_STEPS if is_warm else 0):
        search.hinge.ascend(problem.excess(point))

    def after_step(intermediate_result: optimize.OptimizeResult) -> None:
        report("objective", search.objective)
        if search.converged or search.smoothing_dominates:
            raise StopIteration

    while True:
        result = optimize.minimize(
            search.smoothed,
            point / search.units,
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(*(side / search.units for side in search.box)),
            callback=after_step,
            options={"maxiter": max_iter - n_iter, "maxcor": 20, "ftol": 0, "gtol": 0},
        )
        point, n_iter = result.x * search.units, n_iter + max(1, result.nit)
        n_idle = 0 if result.nit else n_idle + 1
        if search.converged or n_iter >= max_iter or n_idle > _MAX_IDLE_ROUNDS:
            gap, objective = max(0.0, search.objective - search.floor), search.objective
            return Optimum(search.best, objective, gap, gap / objective, n_iter, search.converged)
        search.hinge.ascend(problem.excess(point))


class _Search:
    """The smoothed problem. Every evaluation of it also bounds the optimum from both sides."""

    def __init__(self, problem: CountProblem, tol: float) -> None:
        self.problem, self.tol = problem, tol
        (low, high), n_costs = problem.thresholds, problem.counts.shape[1]
        self.box = np.r_[np.zeros(n_costs), low], np.r_[np.full(n_costs, np.inf), high]
        self.hinge = DualHinge(len(problem.signs), high)
        curvatures = problem.weights @ problem.counts.power(2) + 2 * problem.ridge
        self.units = np.r_[curvatures, 1.0] ** -0.5
        self.best, self.objective, self.floor = self.box[0], np.inf, 0.0
        self.smoothing_dominates = False

    @property
    def converged(self) -> bool:
        return self.objective - self.floor <= self.tol * self.objective

    def smoothed(self, variable: Array) -> tuple[float, Array]:
        problem, point = self.problem, np.clip(variable * self.units, *self.box)
        excess, penalty = problem.excess(point), problem.penalty(point)
        losses, duals = self.hinge(excess)
        slope, hinges = problem.slope(duals), np.maximum(excess, 0)
        objective, dual = float(problem.weights @ hinges) + penalty, problem.dual(duals, slope)
        if objective < self.objective:
            self.best, self.objective = point, objective
        self.floor = max(self.floor, dual)
        # The gap is the smoothing's part, which only a dual step lowers, plus the descent's.
        slack = problem.weights @ (hinges - duals * excess)
        self.smoothing_dominates = bool(slack > 0.9 * (objective - dual))
        slope[:-1] += 2 * problem.ridge * point[:-1]
        return float(problem.weights @ losses) + penalty, self.units * slope
