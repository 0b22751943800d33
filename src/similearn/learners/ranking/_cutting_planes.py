"""Minimising a loss that is the maximum of very many linear functions of M, plus penalties."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from similearn._utils.progress import Report, inner_step
from similearn._utils.typing import Array
from similearn.optim import convex
from similearn.optim.cuts import Cuts
from similearn.optim.descent import FactorDescent
from similearn.optim.problem import Problem
from similearn.optim.projections import triangular_factor
from similearn.optim.solution import Solution
from similearn.optim.terms import Term, inner

_ROUND, _MAX_CUTS = 10, 100
#: Down to this `tol` the corners of the loss hardly matter. Below it, they stall L-BFGS.
SMOOTH_ENOUGH = 1e-4


def solve(
    loss: Term,
    penalties: Sequence[Term],
    descent: FactorDescent,
    start: Array,
    max_iter: int,
    tol: float,
    report: Report,
) -> Solution:
    """L-BFGS on the loss as it is, and for a small `tol` cutting planes from where that ends."""
    problem = Problem([loss, *penalties], scale=1.0, floor=1e-6)
    point, n_iter, recent = start, 0, deque([problem.objective(start)], maxlen=3)
    converged = False
    while n_iter < max_iter and not converged:
        point, n_steps = descent.run(problem, point, min(_ROUND, max_iter - n_iter), report)
        n_iter += max(n_steps, 1)
        found = problem.certify(point, descent)
        recent.append(found.objective)
        allowance = max(tol, SMOOTH_ENOUGH) * max(found.objective, problem.negligible)
        is_slow = len(recent) == recent.maxlen and max(recent) - min(recent) <= allowance
        converged = found.residual <= allowance or (is_slow and found.slack <= allowance)
        if not converged and found.slope is not None:
            point = descent.revive(problem, point, found.slope)
        for penalty in penalties:
            penalty.advance(point)
            if is_slow and not converged:
                penalty.sharpen()
    bound = found.objective - found.duality_gap

    if tol < SMOOTH_ENOUGH:
        cuts, probe, objective = (
            Cuts(len(point.T), np.ones(1), _MAX_CUTS),
            point,
            problem.objective(point),
        )
        master = Problem([cuts, *penalties], scale=1.0, floor=1e-6)
        while not (converged := objective - bound <= tol * objective) and n_iter < max_iter:
            value, slope, _ = loss.tangent(probe)
            cuts.add(np.array([value - inner(slope, probe)]), slope[None])
            share = max(tol / 2, (objective - bound) / objective / 10)
            optimum = convex.solve(master, descent, point, 200, share, inner_step, prune=False)
            bound, n_iter = max(bound, optimum.objective - optimum.duality_gap), n_iter + 1
            # The model's optimum is far off while it has few cuts, so the next is taken part way.
            probe = triangular_factor(np.vstack([0.7**0.5 * point, 0.3**0.5 * optimum.point]))
            if (value := problem.objective(probe)) < objective:
                point, objective = probe, value
            report("objective", objective)

    found = found._replace(objective=problem.objective(point))
    point = convex.pruned(problem, descent, point, found, 0.1 * tol * found.objective)
    objective = problem.objective(point)
    return Solution(point, objective, max(0.0, objective - bound), n_iter, converged)
