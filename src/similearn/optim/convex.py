"""Minimising a `Problem`, until its certificate shows that little is left to gain."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from similearn._utils.progress import Report
from similearn._utils.typing import Array

from .admm import SplitNorm
from .descent import Descent
from .problem import Certificate, Problem

# Rounds that rounding cuts short and that improve nothing, after which there is no hope.
_MAX_IDLE_ROUNDS = 8


class Optimum(NamedTuple):
    point: Array
    objective: float
    duality_gap: float
    #: The certificate's residual, as the share of the objective that `tol` bounds.
    residual: float
    n_iter: int
    converged: bool


def solve(
    problem: Problem,
    descent: Descent,
    start: Array,
    max_iter: int,
    tol: float,
    report: Report,
    *,
    check_every: int = 20,
    prune: bool = True,
) -> Optimum:
    """Descend on the terms' stand-ins, and advance them whenever they hold the descent back.

    With `prune`, the rows or weights that the optimum can do without end as exact zeros.
    """
    point, n_iter, n_idle, least_residual, last_slack = start, 0, 0, np.inf, np.inf
    while True:
        budget = min(check_every + n_iter // 20, max_iter - n_iter)
        point, n_steps = descent.run(problem, point, budget, report)
        n_iter += max(n_steps, 1)
        found = problem.certify(point, descent)
        stalled = n_steps < budget
        n_idle = n_idle + 1 if stalled and found.residual > 0.9 * least_residual else 0
        least_residual = min(least_residual, found.residual)
        is_last = n_iter >= max_iter or n_idle == _MAX_IDLE_ROUNDS
        unit = max(found.objective, problem.negligible)
        if is_last or found.residual <= tol * unit:
            final = pruned(problem, descent, point, found, 0.01 * tol * unit) if prune else point
            rise = problem.objective(final) - found.objective if prune else 0.0
            gap, residual = max(0.0, found.duality_gap + rise), max(0.0, found.residual + rise)
            if (converged := residual <= tol * unit) or is_last:
                objective = found.objective + rise
                return Optimum(final, objective, gap, residual / unit, n_iter, converged)
        if found.slope is not None and found.slack < found.residual / 2:
            point = descent.revive(problem, point, found.slope)
        if stalled or found.slack > found.residual / 10:
            lags, last_slack = found.slack > last_slack / 3, found.slack
            for term in problem.terms:
                holds_back = lags and term.exact(point)[1] > 0.7 * found.residual
                term.advance(point)
                if holds_back:
                    term.sharpen()


def pruned(
    problem: Problem, descent: Descent, point: Array, found: Certificate, allowance: float
) -> Array:
    """The point without as many of its smallest parts as cost less than `allowance`."""

    def affordable(candidate: Array) -> bool:
        return problem.objective(candidate) <= found.objective + allowance

    parts, sizes = descent.parts(point)
    kept = _fewest_columns(parts.T, sizes, lambda columns: affordable(columns.T)).T
    for term in problem.terms:
        kept = term.sparsify(kept)
    if any(isinstance(term, SplitNorm) for term in problem.terms):
        kept = _fewest_columns(kept, np.sum(kept**2, axis=0), affordable)
    return kept


def _fewest_columns(matrix: Array, sizes: Array, suffices: Callable[[Array], bool]) -> Array:
    """With all but the fewest of the largest columns that suffice set to zero."""
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    count = bisect_left(range(len(sizes)), True, key=lambda k: suffices(matrix * (ranks < k)))
    return matrix * (ranks < count)
