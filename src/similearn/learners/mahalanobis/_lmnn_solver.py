"""LMNN's working-set method: rounds of L-BFGS between scans of all pairs."""

from collections import deque
from functools import partial

import numpy as np

from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn.optim.lbfgs import LBFGS
from similearn.optim.projections import triangular_factor
from similearn.optim.solution import Solution

from ._lmnn_problem import MarginProblem

# Progress is judged over this many iterations.
_WINDOW = 6
_LONGEST_ROUND = 100
# Rounding the hinge raises the objective by several times what it costs in the exact objective.
_ROUNDING_ALLOWANCE = 3
# An objective below this counts as zero; one violated margin costs about 1.
_NEGLIGIBLE = 1e-4


def solve(
    problem: MarginProblem, start: Array | None, max_iter: int, tol: float, report: Report
) -> Solution:
    """Minimise from the factor `start`, or from the problem's own choice."""
    A = problem.whitened(start)
    if not 1e-3 < (typical := problem.target_values(A).mean()) < 100 and typical > 0:
        A = A / np.sqrt(typical)
    descent = _Descent(problem, max_iter, tol, report)
    # Early rounds are short and their working sets small, since A still moves far.
    n_steps, guards, budget = 5, 6, 64 * problem.pairs.n_anchors
    last_A, last_objective, expected, settled = A, np.inf, np.inf, False

    while True:
        problem.refresh(A, descent.width, guards, budget)
        descent.evaluate(A)
        objective, slack = problem.exact, descent.slack()
        budget *= 2
        complete = not problem.pairs.is_sampled or problem.pairs.noise > 0
        converged = settled and complete and objective - expected <= slack
        if converged and (better := _raise_rank(descent, A)) is not None:
            A, converged = better, False
            descent.restart()
        if converged or descent.n_iter >= max_iter:
            descent.evaluate(A)
            objective = problem.exact
            gap = max(0.0, objective - max(descent.bound, problem.lower_bound()))
            doubtful = gap > _expected_gap(objective, A, tol) and A.shape[-2] == A.shape[-1]
            if not (converged and doubtful and descent.tighten(tol / 100)):
                return Solution(problem.unwhitened(A), objective, gap, descent.n_iter, converged)

        if objective - expected > max(slack, (last_objective - expected) / 2):
            guards *= 2  # Violators outside the working set undid most of the round's gain.
            if objective > 2 * last_objective:
                A, n_steps, settled = (3 * last_A + A) / 4, max(2, n_steps // 2), False
                descent.n_iter += 1
                continue
        elif complete and abs(objective - expected) <= 10 * slack:
            n_steps = _LONGEST_ROUND  # The working set has stopped changing.
        last_A, last_objective = A, objective
        A, settled = descent.run(A, n_steps)
        expected, n_steps = problem.exact, min(2 * n_steps, _LONGEST_ROUND)


def _expected_gap(objective: float, A: Array, tol: float) -> float:
    """The duality gap beyond which slow progress is more likely a narrow valley than the end.

    With many violated margins the objective is smooth, and the gap falls only as the root of the
    true excess. With fewer than M has entries, the gap is close to the excess itself.
    """
    n_violated, n_entries = 2 * objective, A.size / A.shape[-1] * (A.shape[-2] + 1) / 2
    return objective * (3 * np.sqrt(tol) if n_violated > n_entries else 5 * tol)


class _Descent:
    """L-BFGS on the working set, narrowing the hinge's rounded corner as it goes."""

    def __init__(self, problem: MarginProblem, max_iter: int, tol: float, report: Report) -> None:
        self.problem, self.max_iter, self.tol, self.report = problem, max_iter, tol, report
        self.width, self.n_iter = 0.5, 0
        #: The best lower bound on the optimum so far.
        self.bound = 0.0
        self.restart()

    def restart(self) -> None:
        self._optimizer = LBFGS()
        self._gains: deque[float] = deque(maxlen=_WINDOW)

    def tighten(self, limit: float) -> bool:
        """Ask for a tenth of the tolerance, unless that passes `limit` or cannot be had."""
        if self.tol < 5 * limit or self.n_iter >= self.max_iter or self.problem.pairs.noise:
            return False
        self.tol /= 10
        return True

    def evaluate(self, A: Array) -> float:
        return self.problem.evaluate(A, self.width)[0]

    def slack(self) -> float:
        """The change in the objective that does not matter. The optimum can be zero."""
        return (self.tol + self.problem.pairs.noise) * max(self.problem.exact, _NEGLIGIBLE)

    def run(self, A: Array, n_steps: int) -> tuple[Array, bool]:
        """Take up to `n_steps`; also say whether the working set has nothing more to give."""
        stop = min(self.n_iter + n_steps, self.max_iter)
        while True:
            A, rounded, stalled = self._descend(A, stop)
            excess = (rounded - self.problem.exact) / (_ROUNDING_ALLOWANCE * self.slack())
            if excess > 1:
                self.width *= np.clip(0.8 / np.sqrt(excess), 0.3 if stalled else 0.5, 0.7)
                if stalled:
                    # A wider corner's slopes are better settled, so its bound can be the best.
                    self.bound = max(self.bound, self.problem.lower_bound())
                    self._gains.clear()
            if excess <= 1 or self.n_iter >= stop:
                return A, stalled and excess <= 1

    def _descend(self, A: Array, stop: int) -> tuple[Array, float, bool]:
        steps = self._optimizer.steps(partial(self.problem.evaluate, width=self.width), A)
        current = next(steps)
        while self.n_iter < stop:
            self.n_iter += 1
            if (better := next(steps, None)) is None:
                return current.point, self.evaluate(current.point), True
            self._gains.append(current.value - better.value)
            current = better
            self.report("objective", self.problem.exact)
            if len(self._gains) == _WINDOW and sum(self._gains) <= self.slack():
                return current.point, self.evaluate(current.point), True
        return current.point, self.evaluate(current.point), False


def _raise_rank(descent: _Descent, A: Array) -> Array | None:
    """A clearly better A, if L-BFGS has stopped at a saddle.

    The gradient in A vanishes along a direction that A has shrunk to nothing, even if the
    objective would fall with it. The gradient in M = AᵀA shows such directions as negative
    eigenvalues. The LogDet penalty never lets a direction vanish.
    """
    problem = descent.problem
    if problem.alpha or A.shape[-2] < A.shape[-1]:
        return None
    value, slack = descent.evaluate(A), descent.slack()
    if (gradient := problem.gradient_in_matrix()) is None:
        return None
    slopes, axes = np.linalg.eigh(gradient)
    falls = np.maximum(-slopes, 0)
    if not falls.any():
        return None
    # Go as far as would gain twice the slack if the objective were linear.
    additions = axes.mT * np.sqrt(2 * slack * falls / np.vdot(falls, falls))[..., None]
    wider = triangular_factor(np.concatenate([A, additions], axis=-2))
    return wider if descent.evaluate(wider) < value - slack else None
