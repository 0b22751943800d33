"""The model of the edits of nodes, or of edges."""

from collections.abc import Sequence

import numpy as np

from similearn._utils.typing import Array, Seed
from similearn.learners._scaling import standardise_dense
from similearn.metrics.graphs.mixture import EditDensity
from similearn.metrics.strings.operations import EditTable, Operations

from . import _mixtures


class Kind:
    """The operations on the elements' labels, and the mixtures of their features."""

    def __init__(self, features: Array, operations: Operations, n_parts: int, seed: Seed) -> None:
        self.operations = operations
        self.centre, self.spread = np.zeros(features.shape[1]), np.ones(features.shape[1])
        if features.size:
            deviations = standardise_dense(features)[1]
            self.centre = features.mean(axis=0)
            self.spread = np.where(deviations, deviations, np.inf)
        self.priors = self.mixtures = _mixtures.starts(self.standardised(features), n_parts, seed)

    def standardised(self, features: Array) -> Array:
        if not len(features):  # Graphs without edges do not say how wide the others' are.
            return np.empty((0, len(self.centre)))
        if features.shape[1] != len(self.centre):
            raise ValueError("The graphs differ in their number of features.")
        return (features - self.centre) / self.spread

    def model(self, weights: Array) -> EditDensity:
        costs = EditTable(self.operations, np.r_[0, -np.log(np.maximum(weights[1:], 1e-100))])
        return EditDensity(costs, self.centre, self.spread, *self.mixtures)

    def divergence(self) -> float:
        return sum(map(_mixtures.divergence, self.mixtures, self.priors))

    def update(self, statistics: Sequence[Array], strength: float) -> Array:
        """The mixtures' M-step, from the uses of each slot, which it returns, and their moments."""
        uses, *moments = statistics
        self.mixtures = [
            _mixtures.updated(mixture, moments[3 * place : 3 * place + 3], prior, strength)
            for place, (mixture, prior) in enumerate(zip(self.mixtures, self.priors, strict=True))
        ]
        return uses
