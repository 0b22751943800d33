"""Weights that are products of the probabilities of categorical choices.

The expected uses of the weights, which a dynamic programme gives, add up to the counts of the
choices. So one M-step serves every model that is written in this way.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import digamma, gammaln

from similearn._utils.typing import Array, Matrix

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
        self.also_link(weights, *choices)

    def also_link(self, weights: Any, *choices: Any) -> None:
        """Multiply these weights by more choices, before or after `link`."""
        self._links += [np.reshape(np.broadcast_arrays(weights, c), (2, -1)) for c in choices]

    def build(self) -> Choices:
        rows, columns = np.hstack(self._links)
        shape = len(self._factors), self._n_choices
        uses = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
        groups, prior, mass = map(np.concatenate, (self._groups, self._priors, self._masses))
        return Choices(groups, prior, mass, uses, self._factors)


class DirichletChoices:
    """A factor for `em`, whose `state` is the choices' counts N.

    With a = strength × mass × prior, the probabilities are (N + a) / Σ(N + a): the mode under a
    Dirichlet(1 + a) prior. If `variational`, the prior is Dirichlet(a), they are the posterior
    mean, and EM lowers minus the evidence bound.
    """

    def __init__(self, choices: Choices, state: Array, strength: float, variational: bool) -> None:
        self.choices, self.state, self.variational = choices, state, variational
        self._pseudo = strength * choices.mass * choices.prior

    def current(self) -> tuple[Array, float]:
        choices, posterior = self.choices, self.state + self._pseudo
        if not self.variational:
            mode = np.maximum(choices.normalise(posterior), _FLOOR)
            return choices.weights(mode), float(self._pseudo @ np.log(choices.prior / mode))
        # exp E[log p], which is not normalised, and the posterior's divergence from the prior.
        logs = digamma(posterior) - digamma(choices.totals(posterior))
        divergence = self._log_beta(self._pseudo) - self._log_beta(posterior) + self.state @ logs
        return choices.weights(np.exp(logs)), float(divergence)

    def update(self, uses: Array) -> None:
        self.state = self.choices.uses.T @ uses

    def final(self) -> Array:
        return self.choices.weights(self.choices.normalise(self.state + self._pseudo))

    def _log_beta(self, parameters: Array) -> float:
        totals = np.bincount(self.choices.groups, parameters)
        return gammaln(parameters).sum() - gammaln(totals).sum()
