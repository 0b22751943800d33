"""The tree edit distances, with a table of costs."""

from abc import abstractmethod
from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.ragged import Bundle
from similearn._utils.typing import Array
from similearn.metrics.strings.operations import as_cost_table

from .base import ByNode, BySubtree, TreeMetric
from .programmes import TreePairs


class _TreeEditDistance(TreeMetric):
    def __init__(
        self,
        costs: Any = None,
        *,
        insertion: float = 1.0,
        deletion: float = 1.0,
        substitution: float = 1.0,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(n_jobs)
        self.costs = as_cost_table(costs, "costs", substitution, insertion, deletion)
        self.operations, self._costs = self.costs.operations, self.costs.values
        symmetric = self.operations.is_symmetric(self._costs)
        self._declare(
            symmetric=symmetric, triangle_inequality=symmetric and not self.operations.symbols
        )
        codes = np.arange(self.operations.alphabet.unseen + 1)
        slots = self.operations.slots(codes, 0 * codes), self.operations.slots(0 * codes, codes)
        self._inner_costs = read_only_copy(self._costs[np.array(slots)])

    @abstractmethod
    def _cheapest(self, pairs: TreePairs, *, trace: bool) -> tuple[Array, Array]: ...

    def _arguments(self) -> dict[str, Any]:
        return {"costs": self.costs, "n_jobs": self.n_jobs}

    def _listed(
        self, queries: Bundle, references: Bundle, left: Array, right: Array, limits: Array
    ) -> Array:
        """The larger tree's surplus of nodes has to go."""
        surplus = np.subtract(*TreePairs(queries, references, left, right).sizes)
        deletion, insertion = (1 - 1e-9) * self._inner_costs[:, 1:].min(axis=1)
        is_open = np.maximum(surplus * deletion, -surplus * insertion) <= limits
        values = np.full(len(left), np.inf)
        if is_open.any():
            pairs = TreePairs(queries, references, left[is_open], right[is_open])
            values[is_open] = self._cheapest(pairs, trace=False)[0]
        return values


class ZhangShasha(ByNode, _TreeEditDistance):
    """The tree edit distance: the cheapest way to delete, insert and relabel single nodes.

    A deleted node's children go to its parent. Trees of n and m nodes take 16 n m bytes, and
    n m steps times a factor for each tree: the lesser of its depth and its leaves, at worst.

    Parameters
    ----------
    costs : data frame or mapping, optional
        The cost of turning the label u into v, in row u and column v or under the key `(u, v)`.
        "" is the gap, so `(u, "")` deletes u.
    insertion, deletion, substitution : float, default=1.0
        For the operations that `costs` leaves out. A match that it leaves out is free.
    n_jobs : int, default=-1
        Threads for `pairwise` and `paired`; -1 is every core. A search has its own.

    References
    ----------
    Zhang and Shasha, "Simple fast algorithms for the editing distance between trees and related
    problems", SIAM Journal on Computing 18, 1989.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 2.2.2.

    Examples
    --------
    >>> ZhangShasha()("a(b(c))", "a(c)"), ZhangShasha().align("a(b(c))", "a(c)").pairs
    (1.0, ((0, 0), (2, 1)))
    """


class Selkow(BySubtree, _TreeEditDistance):
    """The top-down tree edit distance, in which only whole subtrees are deleted or inserted.

    A subtree costs the sum of its nodes. Two nodes can match only if their parents do, so this is
    never below `ZhangShasha`. It takes one step for each two nodes of equal depth.

    Parameters
    ----------
    costs, insertion, deletion, substitution, n_jobs
        As for `ZhangShasha`.

    References
    ----------
    Selkow, "The tree-to-tree editing problem", Information Processing Letters 6, 1977.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 2.2.2.

    Examples
    --------
    >>> Selkow()("a(b(c))", "a(c)")
    2.0
    """
