"""Clustering under links, by turns of assigning groups and moving centres."""

from typing import Protocol

import numpy as np

from similearn._utils.typing import Array

from .assignment import Assigner
from .links import Links
from .partition import Partition


class Centres(Protocol):
    """What means and medoids have in common."""

    def costs(self, centres: Array) -> Array:
        """The (rows, clusters) costs."""

    def moved(self, labels: Array, costs: Array) -> Array:
        """The centres of the clusters, none empty, given the costs at the old centres."""

    def settled(self, old: Array, new: Array) -> bool:
        """Whether a move is too small to go on."""


class Alternation:
    """Runs from any number of starts under the same links. The objective never rises."""

    def __init__(self, model: Centres, links: Links, max_iter: int) -> None:
        self._model, self._links, self._max_iter = model, links, max_iter
        self._assigner, self._membership = Assigner(links), links.membership()

    def run(self, centres: Array) -> Partition:
        model, links = self._model, self._links
        costs, rows = model.costs(centres), np.arange(len(links.groups))
        labels, objective = np.empty(0, np.intp), (np.inf, np.inf)
        n_iter, converged = 0, False
        while n_iter < self._max_iter and not converged:
            group_costs = self._membership @ costs
            new_labels = self._assigner.assign(group_costs, labels if n_iter else None)
            _fill_empty_clusters(new_labels, group_costs)
            new_centres = model.moved(new_labels[links.groups], costs)
            costs = model.costs(new_centres)
            new_objective = (
                int(links.weights[links.broken(new_labels)].sum()),
                float(costs[rows, new_labels[links.groups]].sum()),
            )
            n_iter += 1
            # A medoid that was assigned away from its own cluster may leave a worse one behind.
            converged = new_objective >= objective
            if not converged:
                converged = model.settled(centres, new_centres)
                labels, centres, objective = new_labels, new_centres, new_objective
        broken, inertia = objective
        return Partition(centres, labels[links.groups], inertia, n_iter, converged, int(broken))


def _fill_empty_clusters(labels: Array, costs: Array) -> None:
    """Give each empty cluster the costliest group that is not alone, which breaks no link."""
    n_clusters = costs.shape[1]
    for empty in np.flatnonzero(np.bincount(labels, minlength=n_clusters) == 0):
        shared = np.flatnonzero(np.bincount(labels)[labels] > 1)
        labels[shared[costs[shared, labels[shared]].argmax()]] = empty
