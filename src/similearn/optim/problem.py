"""A sum of terms over M ⪰ 0, and how far a point can be from its minimum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from similearn._utils.typing import Array

from .descent import Descent
from .penalties import Conjugate, Penalty, Spectral
from .terms import Tangent, Term, inner


class Certificate(NamedTuple):
    objective: float
    #: No M at all has an objective lower by more than this.
    duality_gap: float
    #: No M of up to twice the size has. If the problem is not convex, that holds to first order.
    residual: float
    #: The part of either that is due to the terms' smooth stand-ins.
    slack: float
    #: Of the objective as it is minimised; None if the problem is not convex.
    slope: Array | None = None


@dataclass(frozen=True)
class Problem:
    """The terms are never negative. `scale` is the loss of a metric that has learned nothing."""

    terms: Sequence[Term]
    scale: float
    convex: bool = True
    #: A least value for `negligible`.
    floor: float = 0.0

    @property
    def negligible(self) -> float:
        """An objective that is as good as zero, and of which no share need be reached."""
        alphas = [term.alpha for term in self.terms if isinstance(term, Penalty) and term.stiffness]
        return max(self.floor, 1e-6 * min([self.scale, *alphas]))

    def __call__(self, point: Array) -> tuple[float, Array]:
        values, gradients = zip(*(term(point) for term in self.terms), strict=True)
        return sum(values), np.sum(gradients, axis=0)

    def objective(self, point: Array) -> float:
        return sum(term.exact(point)[0] for term in self.terms)

    def certify(self, point: Array, descent: Descent) -> Certificate:
        if not self.convex:
            objective, slack = np.sum([term.exact(point) for term in self.terms], axis=0).tolist()
            residual = slack + descent.first_order_gain(point, self(point)[1])
            return Certificate(objective, objective, min(residual, objective), slack)

        tangents = [term.tangent(point) for term in self.terms]
        objective, slope, slack = _total(tangents)
        at_zero = objective - slack - inner(slope, point)
        bounds = [0.0]
        for term, own in zip(self.terms, tangents, strict=True):
            if isinstance(term, Spectral):
                value, rest, _ = _total([tangent for tangent in tangents if tangent is not own])
                bounds.append(value - slack - inner(rest, point) + term.least_with(rest))
            elif isinstance(term, Conjugate):
                value, rest, lost = _total([tangent for tangent in tangents if tangent is not own])
                bounds.append(value - lost - inner(rest, point) + term.least_with(rest, objective))
            elif isinstance(term, Penalty) and (reach := term.largest_trace(objective)) < np.inf:
                steepest = np.min(slope) if point.ndim == 1 else linalg.eigvalsh(slope)[0]
                bounds.append(at_zero + reach * min(steepest, 0))
        gap = max(0.0, objective - max(bounds))
        nearby = max(0.0, objective - at_zero + descent.linear_gain(point, slope))
        return Certificate(objective, float(gap), float(min(gap, nearby)), slack, slope)


def _total(tangents: list[Tangent]) -> Tangent:
    values, slopes, slacks = zip(*tangents, strict=True)
    return Tangent(sum(values), np.sum(slopes, axis=0), sum(slacks))
