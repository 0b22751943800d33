"""Expectation-maximisation for models that are products of categorical choices.

A model's weights are products of the probabilities of choices. So the expected counts of the weights,
which a dynamic programme gives, add up to those of the choices, and one M-step serves every model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln

from similearn._utils.progress import Report
from similearn._utils.typing import Array, Matrix

#: From weights to the log-likelihood and the expected count of each weight.
Expectation = Callable[[Array], tuple[float, Array]]
# Zero is absorbing, and would make some pairs impossible.
_FLOOR = 1e-30


@dataclass(frozen=True)
class Choices:
    """Categorical distributions, and the weights that are made of them.

    Attributes
    ----------
    groups : array of shape (n_choices,)
        The distribution that each choice belongs to.
    prior : array of shape (n_choices,)
        The probabilities that smoothing draws towards.
    mass : array of shape (n_choices,)
        How many pseudo-counts the choice's distribution gets for each unit of strength.
    uses : sparse matrix of shape (n_weights, n_choices)
        A weight is the product of the choices in its row, times its entry of `factors`.
    factors : array of shape (n_weights,)
        1/k where k outcomes share a choice, and 0 for what the model never does.
    """

    groups: Array
    prior: Array
    mass: Array
    uses: Matrix
    factors: Array

    def weights(self, probabilities: Array) -> Array:
        return self.factors * np.exp(self.uses @ np.log(np.maximum(probabilities, _FLOOR)))

    def totals(self, counts: Array) -> Array:
        """For each choice, the sum over its distribution."""
        return np.bincount(self.groups, counts)[self.groups]

    def normalise(self, counts: Array) -> Array:
        """A distribution that was never used keeps its prior."""
        totals = self.totals(counts)
        return np.divide(counts, totals, out=self.prior.copy(), where=totals > 0)


class ChoicesBuilder:
    """Collects distributions, and says which weights are made of them."""

    def __init__(self, n_weights: int) -> None:
        self._factors = np.zeros(n_weights)
        self._groups: list[Array] = []
        self._priors: list[Array] = []
        self._masses: list[Array] = []
        self._links: list[Array] = []
        self._n_choices = self._n_groups = 0

    def add(self, prior: Any, groups: Any = 0, mass: float = 1.0) -> Array:
        """New choices, numbered in the shape of `prior`, which need not be normalised."""
        prior = np.asarray(prior, np.float64)
        own = np.unique(np.broadcast_to(groups, prior.shape).ravel(), return_inverse=True)[1]
        self._groups.append(self._n_groups + own)
        self._priors.append(prior.ravel() / np.bincount(own, prior.ravel())[own])
        self._masses.append(np.full(prior.size, mass))
        self._n_choices += prior.size
        self._n_groups += own.max() + 1
        return np.arange(self._n_choices - prior.size, self._n_choices).reshape(prior.shape)

    def link(self, weights: Any, *choices: Any, shared_by: Any = 1) -> None:
        """Each of these weights is the product of its choices, divided by `shared_by`."""
        self._factors[weights] = 1 / np.asarray(shared_by)
        self._links += [np.reshape(np.broadcast_arrays(weights, c), (2, -1)) for c in choices]

    def build(self) -> Choices:
        rows, columns = np.hstack(self._links)
        shape = len(self._factors), self._n_choices
        uses = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
        groups, prior, mass = map(np.concatenate, (self._groups, self._priors, self._masses))
        return Choices(groups, prior, mass, uses, self._factors)


class Estimate(NamedTuple):
    """The weights, their expected uses, and the counts of the choices that they come from.

    `objectives` has the start's, and then one for each pass.
    """

    weights: Array
    uses: Array
    counts: Array
    objectives: Array
    converged: bool


def expectation_maximisation(
    choices: Choices,
    expect: Expectation,
    counts: Array,
    *,
    strength: float,
    variational: bool,
    max_iter: int,
    tol: float,
    report: Report,
) -> Estimate:
    """Start from the model that `counts` give.

    With a = strength × mass × prior, the probabilities are (N + a) / Σ(N + a). The objective, which never
    rises, is minus the log posterior under Dirichlet(1 + a), up to a constant. If `variational`, the
    prior is Dirichlet(a), that formula is the posterior mean, and the objective is minus the
    evidence bound. It stops when a pass gains less than `tol` of the objective.
    """
    pseudo, objectives = strength * choices.mass * choices.prior, []
    while True:
        probabilities, penalty = (_variational if variational else _mode)(choices, counts, pseudo)
        likelihood, uses = expect(choices.weights(probabilities))
        objectives.append(penalty - likelihood)
        report(f"loss {objectives[-1]:.6g}")
        converged = len(objectives) > 1 and objectives[-2] - objectives[-1] <= tol * objectives[-1]
        if converged or len(objectives) > max_iter:
            weights = choices.weights(choices.normalise(counts + pseudo))
            return Estimate(weights, uses, counts, np.array(objectives), converged)
        counts = choices.uses.T @ uses


def _mode(choices: Choices, counts: Array, pseudo: Array) -> tuple[Array, float]:
    probabilities = np.maximum(choices.normalise(counts + pseudo), _FLOOR)
    return probabilities, float(pseudo @ np.log(choices.prior / probabilities))


def _variational(choices: Choices, counts: Array, pseudo: Array) -> tuple[Array, float]:
    """exp E[log p], which is not normalised, and the posterior's divergence from the prior."""
    posterior = counts + pseudo
    logs = digamma(posterior) - digamma(choices.totals(posterior))

    def log_beta(parameters: Array) -> float:
        return gammaln(parameters).sum() - gammaln(np.bincount(choices.groups, parameters)).sum()

    return np.exp(logs), float(log_beta(pseudo) - log_beta(posterior) + counts @ logs)
