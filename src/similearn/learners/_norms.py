"""Minimising a loss on raw vectors plus α times a norm of M."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
from scipy import linalg

from similearn._utils.memory import check_memory
from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn._utils.validation import check_option
from similearn.metrics.maps import row_lengths
from similearn.optim import norms
from similearn.optim.admm import EntryNorm, RowNorm, SplitNorm
from similearn.optim.convex import Optimum, solve
from similearn.optim.descent import Descent, FactorDescent
from similearn.optim.penalties import Frobenius, FrobeniusNorm, Penalty, Trace
from similearn.optim.problem import Problem
from similearn.optim.terms import Term
from similearn.optim.unconstrained import EntryDescent, SplitEntries, SquaredEntries

from ._scaling import require_variation
from .mahalanobis._space import check_solver_memory

# A bilinear M must cancel the square of this ratio, and a float has only 16 digits.
_LEAST_SPREAD = 1e-6
_NORMS = {
    "squared_frobenius": norms.FROBENIUS,
    "frobenius": norms.FROBENIUS,
    "l1": norms.L1,
    "l21": norms.L21,
    "trace": norms.TRACE,
}


def check_norm(norm: Any, name: str = "norm") -> None:
    check_option(norm, name, tuple(_NORMS))


def is_basis_free(norm: str) -> bool:
    return norm not in ("l1", "l21")


def degree(norm: str) -> int:
    """Of the penalty in M."""
    return 2 if norm == "squared_frobenius" else 1


class Coordinates:
    """X in one `unit`, the median length of a row.

    Under a basis-free norm the rows are also expressed along the principal `axes` of their span,
    where the optimum lies. With `shift`, the origin moves to a central row. None of this changes
    the problem; standardising the columns would.
    """

    def __init__(self, X: Array, norm: str, *, shift: bool) -> None:
        check_memory(
            56 * X.size,
            f"Fitting on {X.shape[0]} x {X.shape[1]} values",
            "Use fewer rows, or reduce the features with PCA",
        )
        width = min(X.shape) if is_basis_free(norm) else X.shape[1]
        check_solver_memory(
            width, width, "Use fewer rows" if is_basis_free(norm) else "Use a Frobenius norm"
        )
        points = np.array(X, np.float64, order="C")
        require_variation((points != points[0]).any())
        if shift:  # One far row would drag the mean away from all the others.
            points -= points[row_lengths(points - np.median(points, axis=0)).argmin()].copy()
        lengths = row_lengths(points)
        self.unit = float(np.median(lengths[lengths > 0]))
        points /= self.unit
        if not shift and row_lengths(points - points[0]).max() < _LEAST_SPREAD:
            raise ValueError(
                "The rows of X differ by under a millionth of their distance from the origin, so "
                "rounding would decide their bilinear similarities. Centre X."
            )

        self.axes = np.eye(width)
        if is_basis_free(norm):
            _, spread, axes = linalg.svd(points, full_matrices=False)
            self.axes = axes[spread > 1e-14 * spread[0]]
            points = points @ self.axes.T
        self.points = points


@dataclass(frozen=True)
class NormProblem:
    """`level` times a loss, plus α times a norm of M.

    The loss is given M / `gain`. It should be about 1 at zero, and want entries of about 1.
    """

    loss: Term
    norm: str
    alpha: float
    gain: float
    level: float = 1.0
    #: Iterations between certificates; few, where the loss costs far more than they do.
    check_every: int = 20

    def __post_init__(self) -> None:
        exponent = np.log10(self.alpha) + degree(self.norm) * np.log10(self.gain or 1e-300)
        if not abs(exponent) < 100:
            raise ValueError(
                f"The rows of X are too {'short' if exponent > 0 else 'long'} for "
                f"alpha={self.alpha:g}, which is in their units. Rescale X, or change alpha."
            )

    @property
    def weight(self) -> float:
        """α, for the matrix that the loss is given."""
        return float(
            np.exp(np.log(self.alpha / self.level) + degree(self.norm) * np.log(self.gain))
        )

    def norm_at(self, point: Array) -> float:
        """‖M‖, never squared."""
        matrix = point.T @ point if point.ndim == 2 else point.reshape(isqrt(len(point)), -1)
        return self.gain * _NORMS[self.norm].of(matrix)

    @property
    def ridge(self) -> float:
        """What the penalty adds to the scatter, in the curvature of a factor; found by trial."""
        if degree(self.norm) == 2:
            return 10 * self.weight + float(np.sqrt(self.weight))
        return (10 if is_basis_free(self.norm) else SplitNorm.stiffness) * self.weight

    def over_factors(
        self, scatter: Array, starts: Sequence[Array], max_iter: int, tol: float, report: Report
    ) -> Optimum:
        """The optimum over M ⪰ 0, from the best of `starts`. The loss bends as `scatter` does."""
        width, weight = len(scatter), self.weight
        penalty: Penalty
        if is_basis_free(self.norm):
            kinds = {"squared_frobenius": Frobenius, "frobenius": FrobeniusNorm, "trace": Trace}
            penalty = kinds[self.norm](weight)
        else:
            penalty = (EntryNorm if self.norm == "l1" else RowNorm)(weight, width)
        descent = FactorDescent(scatter + self.ridge * np.eye(width), least_size=0.1)
        return self._solve(penalty, descent, starts, max_iter, tol, report)

    def over_entries(
        self,
        scatters: tuple[Array, Array],
        starts: Sequence[Array],
        max_iter: int,
        tol: float,
        report: Report,
    ) -> Optimum:
        """The optimum over all M. `scatters` are those of the vectors on its left and right."""
        penalty: Penalty
        if degree(self.norm) == 2:
            penalty = SquaredEntries(self.weight)
        else:
            penalty = SplitEntries(self.weight, _NORMS[self.norm], len(scatters[0]))
        descent = EntryDescent(*scatters, 3 * self.weight, least_size=0.1)
        return self._solve(penalty, descent, starts, max_iter, tol, report)

    def _solve(
        self,
        penalty: Penalty,
        descent: Descent,
        starts: Sequence[Array],
        max_iter: int,
        tol: float,
        report: Report,
    ) -> Optimum:
        zero = np.zeros_like(starts[0])
        problem = Problem([self.loss, penalty], self.loss.exact(zero)[0])
        # A squared norm is flat at zero, so there even a minute M is worth keeping.
        is_squared = degree(self.norm) == 2
        found = problem.certify(zero, descent)
        if not is_squared and found.duality_gap <= 1e-12 * found.objective:
            optimum = Optimum(zero, found.objective, found.duality_gap, 0.0, 1, True)
        else:
            start = min(starts, key=problem.objective)
            optimum = solve(
                problem,
                descent,
                start,
                max_iter,
                tol,
                report,
                check_every=self.check_every,
                prune=not is_squared,
            )
        return optimum._replace(
            objective=self.level * optimum.objective, duality_gap=self.level * optimum.duality_gap
        )
