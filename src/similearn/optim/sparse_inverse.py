"""The graphical lasso, for a matrix that need not be positive definite.

    minimise  ⟨P, M⟩ - log det M + Σ Λᵢⱼ |Mᵢⱼ|

Its dual maximises log det(P + U) over the box |U| ≤ Λ, and then M = (P + U)⁻¹. So there is a
minimum only if some such P + U is positive definite. scikit-learn's `graphical_lasso` needs P to be
so itself, and gives up on an ill-conditioned one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import dpotrf, dpotri

from similearn._utils.progress import Report
from similearn._utils.typing import Array

from .solution import Solution

_MOST_HALVINGS, _MOST_SHIFTS, _STEPS_TO_A_SHIFT = 40, 200, 30


class UnboundedError(ValueError):
    """The objective falls without end."""


class _Dual(NamedTuple):
    duals: Array
    log_det: float
    inverse: Array


def sparse_inverse(
    matrix: Array, weights: Array, max_iter: int, tol: float, report: Report
) -> Solution:
    """A factor of M, whose duality gap is below `tol` · d. `weights` is Λ, with a zero diagonal."""
    if matrix.diagonal().min() <= 0:
        raise UnboundedError
    # On a unit diagonal the problem is the same, whatever the units of the features.
    units = np.sqrt(matrix.diagonal())
    matrix, weights = matrix / np.outer(units, units), weights / np.outer(units, units)
    for n_iter, dual in enumerate(_ascent(matrix, weights, _feasible(matrix, weights))):
        # An entry of M is zero wherever its dual is inside the box.
        sparse = np.where(abs(dual.duals) < weights, 0, dual.inverse)
        root, value = _primal(matrix, weights, sparse)
        gap = value - dual.log_det - len(matrix)
        report("duality gap", gap)
        if gap <= tol * len(matrix) or n_iter == max_iter:
            break
    converged = gap <= tol * len(matrix)
    if not np.isfinite(gap):
        root, value = _primal(matrix, weights, dual.inverse)
        gap = value - dual.log_det - len(matrix)
    value += 2 * np.log(units).sum()
    return Solution(root / units, value, max(gap, 0.0), max(n_iter, 1), converged)


def _primal(matrix: Array, weights: Array, candidate: Array) -> tuple[Array, float]:
    root, is_indefinite = dpotrf(candidate)
    if is_indefinite:
        return root, np.inf
    return root, _linear_part(matrix, weights, candidate) - 2 * np.log(root.diagonal()).sum()


def _linear_part(matrix: Array, weights: Array, candidate: Array) -> float:
    return float(np.vdot(matrix, candidate) + np.vdot(weights, abs(candidate)))


def _dual_at(matrix: Array, duals: Array) -> _Dual | None:
    root, is_indefinite = dpotrf(matrix + duals)
    if is_indefinite:
        return None
    upper = dpotri(root)[0]
    return _Dual(duals, 2 * np.log(root.diagonal()).sum(), upper + np.triu(upper, 1).T)


def _feasible(matrix: Array, weights: Array) -> _Dual:
    """A start. Failing the obvious ones, it follows the optimum of P + tI as t falls to zero."""
    identity, is_off = np.eye(len(matrix)), (weights > 0) & (matrix != 0)
    share = (weights[is_off] / abs(matrix[is_off])).min(initial=1)
    guesses = np.clip(-matrix, -weights, weights), np.clip(-share * matrix, -weights, weights)
    if found := [dual for duals in guesses if (dual := _dual_at(matrix, duals))]:
        return max(found, key=lambda dual: dual.log_det)
    duals = guesses[0]
    shift = 0.1 - 2 * linalg.eigvalsh(matrix + duals)[0]
    for _ in range(_MOST_SHIFTS):
        shifted = matrix + shift * identity
        if (start := _dual_at(shifted, duals)) is None:
            break
        steps = zip(range(_STEPS_TO_A_SHIFT), _ascent(shifted, weights, start), strict=False)
        *_, (_, (duals, _, inverse)) = steps
        if dual := _dual_at(matrix, duals):
            return dual
        if _linear_part(matrix, weights, inverse) <= 0:  # Its multiples fall without end.
            break
        shift -= linalg.eigvalsh(shifted + duals)[0] / 2
    raise UnboundedError


def _ascent(matrix: Array, weights: Array, dual: _Dual) -> Iterator[_Dual]:
    """Projected gradient on the dual, scaled by the Hessian's diagonal, with spectral steps."""
    length = 1.0
    while True:
        yield dual
        slope = dual.inverse
        bends = np.outer(slope.diagonal(), slope.diagonal()) + slope**2
        for _ in range(_MOST_HALVINGS):
            duals = np.clip(dual.duals + length * slope / bends, -weights, weights)
            step, better = duals - dual.duals, _dual_at(matrix, duals)
            if better and better.log_det > dual.log_det + 1e-4 * np.vdot(slope, step):
                break
            length /= 2
        else:
            return
        curvature = np.vdot(step, slope - better.inverse)
        length = np.vdot(step, bends * step) / curvature if curvature > 0 else 2 * length
        dual = better
