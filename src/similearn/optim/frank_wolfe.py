"""Frank-Wolfe: M grows by one rank-one matrix a round, along an eigenvector of the gradient.

Those steps alone need thousands of rounds to turn the directions that are already in M. So each
can be followed by a correction: L-BFGS on all the rows of the factor so far.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import count

import numpy as np
from scipy import linalg

from similearn._utils.progress import Report, inner_step
from similearn._utils.typing import Array

from .convex import Optimum
from .descent import FactorDescent
from .joint_losses import JointLoss
from .scalar import root_of_rising
from .terms import Tangent, inner

# One step moves no comparison further than this, which on separable triplets it would for ever.
_LONGEST_STEP = 1e3
# A logarithm of a mean that falls below this has no minimum, and a correction need not chase it.
_BOTTOMLESS = -700.0


class Domain(ABC):
    """Where M lies, and what it costs there beside the loss."""

    def __init__(self, loss: JointLoss) -> None:
        self.loss = loss

    @abstractmethod
    def __call__(self, factor: Array) -> tuple[float, Array]:
        """The objective of the correction, and its gradient."""

    @abstractmethod
    def assess(self, factor: Array, tangent: Tangent, lowest: float) -> tuple[float, float, float]:
        """The objective, its duality gap, and the residual that `tol` bounds.

        `lowest` is the lowest eigenvalue of the loss's gradient.
        """

    @abstractmethod
    def step(self, factor: Array, atom: Array) -> Array:
        """The best point on the way to the unit row `atom`."""

    def settle(self, factor: Array) -> Array:
        """The point that a corrected factor stands for."""
        return factor

    def _best_length(self, levels: Array, change: Array, cost: float, longest: float) -> float:
        def slope(length: float) -> float:
            if not 0 <= length <= longest:
                return float(np.sign(length))
            return cost + float(self.loss.of_levels(levels + length * change)[1] @ change)

        if slope(0) >= 0 or slope(longest) <= 0:
            return longest * (slope(0) < 0)
        return min(max(root_of_rising(slope, 0, longest / _LONGEST_STEP), 0), longest)


class UnitTrace(Domain):
    """tr M = 1."""

    def __call__(self, factor: Array) -> tuple[float, Array]:
        length = np.linalg.norm(factor)
        value, gradient = self.loss(unit := factor / length)
        return value, (gradient - np.vdot(gradient, unit) * unit) / length

    def assess(self, factor: Array, tangent: Tangent, lowest: float) -> tuple[float, float, float]:
        gap = max(0.0, tangent.slack + inner(tangent.slope, factor) - lowest)
        return tangent.value, gap, gap / (abs(tangent.value) + gap)

    def step(self, factor: Array, atom: Array) -> Array:
        levels = self.loss.levels(factor)
        share = self._best_length(levels, self.loss.levels(atom) - levels, 0, 1)
        return np.vstack([np.sqrt(1 - share) * factor, np.sqrt(share) * atom])

    def settle(self, factor: Array) -> Array:
        return factor / np.linalg.norm(factor)


class TracePenalty(Domain):
    """Any M ⪰ 0, at a cost of α tr M.

    The residual is a share of the objective, or of `negligible` if that is larger. For a loss that
    is a logarithm already, `negligible` is None and the residual is absolute.
    """

    def __init__(
        self,
        loss: JointLoss,
        alpha: float,
        descent: FactorDescent,
        negligible: float | None,
    ) -> None:
        self.loss, self.alpha, self._descent, self._negligible = loss, alpha, descent, negligible

    def __call__(self, factor: Array) -> tuple[float, Array]:
        value, gradient = self.loss(factor)
        value += self.alpha * float(np.vdot(factor, factor))
        if value < _BOTTOMLESS:
            return _BOTTOMLESS, 0 * factor
        return value, gradient + 2 * self.alpha * factor

    def assess(self, factor: Array, tangent: Tangent, lowest: float) -> tuple[float, float, float]:
        objective = tangent.value + self.alpha * float(np.vdot(factor, factor))
        slope = tangent.slope + self.alpha * np.eye(factor.shape[1])
        residual = max(0.0, inner(slope, factor) + self._descent.linear_gain(factor, slope))
        unit = 1 if self._negligible is None else max(objective, self._negligible)
        return objective, np.inf, residual / unit

    def step(self, factor: Array, atom: Array) -> Array:
        change = self.loss.levels(atom)
        longest = _LONGEST_STEP / (np.median(abs(change)) or abs(change).max() or 1)
        weight = self._best_length(self.loss.levels(factor), change, self.alpha, longest)
        return np.vstack([factor, np.sqrt(weight) * atom])


def frank_wolfe(
    domain: Domain,
    start: Array,
    correction: FactorDescent | None,
    max_iter: int,
    tol: float,
    report: Report,
    hopeless: Callable[[Array], bool] = lambda factor: False,
) -> Optimum:
    """At most `max_iter` rounds, which also end at a `hopeless` factor.

    Without a `correction` no weight ever falls, so they end when no new direction helps.
    """
    factor, loss, before, n_steps = start, domain.loss, np.inf, 4
    for n_rounds in count():
        tangent = loss.tangent(factor)
        lowest, atom = linalg.eigh(tangent.slope, subset_by_index=[0, 0])
        objective, gap, residual = domain.assess(factor, tangent, lowest[0])
        if tangent.slack > gap / 3:
            loss.advance(factor)
        elif objective >= before and not tangent.slack:
            break
        if residual <= tol or n_rounds == max_iter or hopeless(factor):
            break
        report("objective", objective)
        # While M still gains directions, a long correction would be undone by the next one.
        is_new = np.linalg.norm(atom.T @ linalg.orth(factor.T, 1e-3)) < 0.7
        n_steps = 4 if is_new and residual > 30 * tol else min(2 * n_steps + 4, 100)
        factor, before = _compressed(domain.step(factor, atom.T)), objective
        if correction is not None and factor.any():
            correction.forget()
            factor = domain.settle(correction.run(domain, factor, n_steps, inner_step)[0])
    return Optimum(factor, objective, gap, residual, max(n_rounds, 1), residual <= tol)


def _compressed(factor: Array) -> Array:
    """The same M from no more rows than it has rank, or one row of zeros."""
    rotation, lengths, _ = linalg.svd(factor, full_matrices=False)
    return (rotation.T @ factor)[: max(1, np.count_nonzero(lengths > 1e-14 * lengths[0]))]
