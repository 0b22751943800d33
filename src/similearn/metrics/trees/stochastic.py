"""Minus the log of the total weight of all the ways to edit one tree into another."""

from abc import abstractmethod
from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.parallel import Workers
from similearn._utils.ragged import Bundle
from similearn._utils.typing import Array
from similearn._utils.validation import check_flag, check_real
from similearn.metrics.strings.operations import EditTable

from . import programmes
from .base import ByNode, BySubtree, TreeMetric
from .programmes import TreePairs

# Keeps every pair possible, and the product of a few weights in range.
_LEAST_WEIGHT = 1e-100


class StochasticTreeMetric(TreeMetric):
    non_negative = False  # Weights that are not those of a model can sum to more than 1.

    def __init__(self, weights: EditTable, per_symbol: bool, n_jobs: int | None) -> None:
        super().__init__(n_jobs)
        if not isinstance(weights, EditTable):
            raise TypeError(f"weights must be the table of a fitted model; got {weights!r:.40}.")
        self.weights, self.operations = weights, weights.operations
        self.per_symbol = check_flag(per_symbol, "per_symbol")
        self._costs = read_only_copy(-_with_logs(weights.values, "weights")[1])

    def expected_uses(
        self, items: Bundle, pairs: Array, pair_weights: Array, workers: Workers
    ) -> tuple[Array, Array]:
        """The log of each pair's sum, and the weighted sum of their uses of each weight."""

        def compute(part: slice) -> tuple[Array, Array]:
            return self._sums(TreePairs(items, items, *pairs[part].T), pair_weights[part])

        logs, total = [], np.zeros(1)
        for own, uses in self._in_parts(compute, (items, items, pairs[:, 0], pairs[:, 1]), workers):
            logs.append(own)
            total = total + uses
        return np.concatenate(logs), total

    @abstractmethod
    def _sums(self, pairs: TreePairs, counted: Array) -> tuple[Array, Array]: ...

    def _listed(
        self, queries: Bundle, references: Bundle, left: Array, right: Array, limits: Array
    ) -> Array:
        pairs = TreePairs(queries, references, left, right)
        values = -self._sums(pairs, np.empty(0))[0]
        return values / (np.add(*pairs.sizes) - 2) if self.per_symbol else values


class StochasticSelkow(BySubtree, StochasticTreeMetric):
    """-log of the sum, over Selkow's scripts, of the product of their weights.

    `BernardTreeEdit` makes one. Matched nodes align their lists of children as strings are aligned,
    and every order of the deletions and insertions between two matches is a script of its own.

    Parameters
    ----------
    weights : table of probabilities
        For a match, or the top node of an unmatched subtree; and for the gap with the gap, once.
    inner_weights : array of shape (2, n_symbols + 2)
        For the nodes further down an unmatched subtree of the query, and of the reference, by code.
    per_symbol : bool, default=False
        Divide by the number of nodes in both trees.
    n_jobs : int, default=-1
    """

    def __init__(
        self, weights: Any, inner_weights: Any, *, per_symbol: bool = False, n_jobs: int | None = -1
    ) -> None:
        super().__init__(weights, per_symbol, n_jobs)
        self.inner_weights = read_only_copy(np.asarray(inner_weights, np.float64))
        if self.inner_weights.shape != (shape := (2, self.operations.alphabet.unseen + 1)):
            raise ValueError(f"inner_weights must have the shape {shape}.")
        self._weights = _with_logs(weights.values, "weights")
        self._log_inner = _with_logs(self.inner_weights, "inner_weights")[1]
        self._inner_costs = read_only_copy(-self._log_inner)

    def _sums(self, pairs: TreePairs, counted: Array) -> tuple[Array, Array]:
        lookup = self.operations.lookup
        return programmes.sum_by_subtree(pairs, lookup, self._weights, self._log_inner, counted)


class StochasticZhangShasha(ByNode, StochasticTreeMetric):
    """-log of the sum, over the mappings of `ZhangShasha`, of the product of their weights.

    `BoyerTreeEdit` and `DalviTreeEdit` make one. Each mapping counts once.

    Parameters
    ----------
    weights : table of probabilities
        For each operation; and for the gap with the gap, once.
    closing : float, optional
        ρ of `DalviTreeEdit`. An unmatched node of the query then also weighs ρ if a matched one
        lies to its right under the same matched ancestor, and a matched node 1 - ρ if its parent is
        unmatched. `align` and `cost_table` leave these out.
    per_symbol : bool, default=False
        Divide by the number of nodes in both trees.
    n_jobs : int, default=-1
    """

    def __init__(
        self,
        weights: Any,
        closing: float | None = None,
        *,
        per_symbol: bool = False,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(weights, per_symbol, n_jobs)
        self.closing = None if closing is None else check_real(closing, "closing", 0, 1, "both")
        extra = (1, 1) if self.closing is None else (self.closing, 1 - self.closing)
        self._weights = _with_logs(np.r_[weights.values, extra], "weights")
        self._n_states = 1 if closing is None else 4

    def _work(self, queries: Bundle, references: Bundle, left: Array, right: Array) -> Array:
        pairs = TreePairs(queries, references, left, right)
        return self._n_states * programmes.node_work(pairs, may_mirror=self._n_states == 1)

    def _sums(self, pairs: TreePairs, counted: Array) -> tuple[Array, Array]:
        lookup = self.operations.lookup
        return programmes.sum_by_node(pairs, lookup, self._weights, self._n_states, counted)


def _with_logs(weights: Array, name: str) -> tuple[Array, Array]:
    if not ((weights >= 0) & (weights <= 1 + 1e-9)).all():
        raise ValueError(f"{name} must lie between 0 and 1.")
    floored = np.clip(weights, _LEAST_WEIGHT, 1)
    return floored, np.log(floored)
