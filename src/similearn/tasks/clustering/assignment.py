"""The assignment step of clustering under cannot-links."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from similearn._kernels.cannot_links import break_out, descend, place_tightest_first
from similearn._utils.typing import Array

from .links import Links

_REPAIR_SWEEPS = 200


class Assigner:
    """Gives each group a cluster: first the least weight of broken links, then the least cost.

    That is graph colouring, so it is NP-hard, and this is a local search. With two clusters and
    links that can all be kept it is exact. Only groups with a cannot-link are nodes of the graph.
    """

    def __init__(self, links: Links) -> None:
        avoidable = links.apart[:, 0] != links.apart[:, 1]
        self._nodes, ends = np.unique(links.apart[avoidable], return_inverse=True)
        shape = (len(self._nodes),) * 2
        graph = sparse.csr_array((links.weights[avoidable], ends.reshape(-1, 2).T), shape=shape)
        graph = graph + graph.T
        graph.sum_duplicates()
        self._starts, self._others = graph.indptr.astype(np.intp), graph.indices.astype(np.intp)
        self._weights = graph.data
        self._owners = np.repeat(np.arange(shape[0]), np.diff(self._starts))
        self._mirrors = np.lexsort((self._owners, self._others))
        self._parts = connected_components(graph, directed=False)[1]

    def assign(self, costs: Array, previous: Array | None) -> Array:
        """Labels for (groups, clusters) costs that are no worse than the previous ones."""
        labels = costs.argmin(axis=1)
        if not len(self._nodes) or costs.shape[1] == 1:
            return labels
        costs = np.ascontiguousarray(costs[self._nodes])
        cheapest = np.partition(costs, 1, axis=1)
        # The nodes with least to lose by their second choice give way first.
        order = np.argsort(cheapest[:, 1] - cheapest[:, 0], kind="stable")
        best = self._descend(costs, self._repair(costs, labels[self._nodes], order))
        if previous is not None:
            best = self._better(costs, self._descend(costs, previous[self._nodes]), best)
        if self._broken(best).any():
            placed = self._repair(costs, self._place(costs, order[::-1].copy()), order)
            best = self._better(costs, best, self._descend(costs, placed))
        labels[self._nodes] = best
        return labels

    def _broken(self, labels: Array) -> Array:
        return self._weights * (labels[self._owners] == labels[self._others])

    def _better(self, costs: Array, kept: Array, rival: Array) -> Array:
        """The better of two labellings in each connected part, as the parts are independent."""
        nodes = np.arange(len(costs))
        heavier = np.bincount(self._parts[self._owners], self._broken(rival) - self._broken(kept))
        dearer = np.bincount(self._parts, costs[nodes, rival] - costs[nodes, kept])
        wins = (heavier < 0) | ((heavier == 0) & (dearer < 0))
        return np.where(wins[self._parts], rival, kept)

    def _problem(
        self, weights: Array, costs: Array, labels: Array
    ) -> tuple[Array, Array, Array, Array, Array, Array]:
        """The arguments with which every kernel begins."""
        clashes = np.empty(costs.shape[1], np.int64)
        return self._starts, self._others, weights, costs, labels, clashes

    def _place(self, costs: Array, order: Array) -> Array:
        labels = np.full(len(costs), -1)
        barred, n_barred = np.zeros(costs.shape, bool), np.zeros(len(costs), np.intp)
        tops, entries = np.full(costs.shape[1] + 1, -1), np.empty((len(self._others), 2), np.intp)
        problem = self._problem(self._weights, costs, labels)
        place_tightest_first(*problem, order, barred, n_barred, tops, entries)
        return labels

    def _repair(self, costs: Array, labels: Array, order: Array) -> Array:
        """Labels that break no link; or, if none turn up, labels no worse than those given."""
        trial, suspect = labels.copy(), np.ones(len(costs), bool)
        problem = self._problem(np.ones_like(self._weights), costs, trial)
        for _ in range(_REPAIR_SWEEPS):
            if not break_out(*problem, order, self._mirrors, suspect):
                return trial
        return self._better(costs, labels, trial)

    def _descend(self, costs: Array, labels: Array) -> Array:
        problem = self._problem(self._weights, costs, labels)
        chained, chain = np.zeros(len(costs), bool), np.empty(len(costs), np.intp)
        while descend(*problem, np.zeros(costs.shape, bool), chained, chain):
            pass
        return labels
