"""Expectation-maximisation, for a model whose likelihood sums products of its weights."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from similearn._utils.progress import Report
from similearn._utils.typing import Array

#: From weights to the log-likelihood and the expected uses of each weight.
Expectation = Callable[[Array], tuple[float, Array]]


class Factor(Protocol):
    """Part of a model, whose weights are the product of its factors'.

    `state` is all that the factor has learned.
    """

    state: Array

    def current(self) -> tuple[Array, float]:
        """The weights for the E-step, and the prior's term of the objective."""

    def update(self, uses: Array) -> None:
        """The M-step. It need only not lower `uses @ log(weights)` less the prior's term."""

    def final(self) -> Array:
        """The weights to predict with."""


class Estimate(NamedTuple):
    """The weights and their expected uses; the objective at the start and after each pass."""

    weights: Array
    uses: Array
    objectives: Array
    converged: bool


def expectation_maximisation(
    factors: Sequence[Factor], expect: Expectation, max_iter: int, tol: float, report: Report
) -> Estimate:
    """Lower the priors' terms minus the log-likelihood, until a pass gains under `tol` of that."""
    objectives: list[float] = []
    while True:
        weights, penalties = zip(*(factor.current() for factor in factors), strict=True)
        likelihood, uses = expect(np.prod(weights, axis=0))
        objectives.append(sum(penalties) - likelihood)
        report("loss", objectives[-1])
        converged = len(objectives) > 1 and objectives[-2] - objectives[-1] <= tol * objectives[-1]
        if converged or len(objectives) > max_iter:
            final = np.prod([factor.final() for factor in factors], axis=0)
            return Estimate(final, uses, np.array(objectives), converged)
        for factor in factors:
            factor.update(uses)
