"""What metrics on trees share."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from similearn._utils.ragged import Bundle
from similearn._utils.typing import Array, Items
from similearn.metrics.mapping import MappingMetric, Script
from similearn.metrics.strings.operations import Operations
from similearn.structures.tree import Tree, check_trees

from . import programmes
from .encoding import Nodes, by_depth, in_postorder
from .programmes import TreePairs


class TreeMetric(MappingMetric):
    """An item is a `Tree`, or nested tuples or bracket notation that `Tree` can read."""

    input_kind = "tree"
    operations: Operations
    #: For each slot.
    _costs: Array

    def cost_table(self, symbols: Iterable[Hashable] | None = None) -> Any:
        """A data frame with the query's labels as rows and the reference's as columns.

        "" is the gap. `symbols` picks some labels, or adds others.
        """
        return self.operations.frame(self._costs, symbols)

    def _check_whole(self, items: Items, name: str) -> list[Tree]:
        return check_trees(items, name)

    def _nodes(self, items: Items, *, query: bool) -> Nodes:
        trees = check_trees(items, "queries" if query else "references")
        return Nodes.of(trees, self.operations.alphabet)

    def _codes(self, trees: list[Tree], script: Script) -> tuple[Array, Array]:
        return script.codes(*(self.operations.alphabet.encode([tree.labels]) for tree in trees))

    def _edit_costs(self, items: list[Any], sides: Any, kind: int, script: Script) -> Array:
        return self._costs[self.operations.slots(*self._codes(items, script))]


class ByNode(TreeMetric):
    """A node is deleted or inserted alone, and its children then belong to its parent."""

    def _encode(self, items: Items, info: Items, *, query: bool) -> Bundle:
        return in_postorder(self._nodes(items, query=query))

    def _work(self, queries: Bundle, references: Bundle, left: Array, right: Array) -> Array:
        return programmes.node_work(TreePairs(queries, references, left, right))

    def _cheapest(self, pairs: TreePairs, *, trace: bool) -> tuple[Array, Array]:
        return programmes.cheapest_by_node(pairs, self.operations.lookup, self._costs, trace=trace)

    def _mappings(
        self, queries: Bundle, references: Bundle, left: Array, right: Array
    ) -> tuple[Array, list[Array]]:
        values, partners = self._cheapest(TreePairs(queries, references, left, right), trace=True)
        return values + self._costs[0], [partners]


class BySubtree(TreeMetric):
    """A node is deleted or inserted with all that is below it."""

    #: For the query's side and the reference's, the cost of each code below an unmatched node.
    _inner_costs: Array

    def _encode(self, items: Items, info: Items, *, query: bool) -> Bundle:
        return by_depth(self._nodes(items, query=query))

    def _work(self, queries: Bundle, references: Bundle, left: Array, right: Array) -> Array:
        return 4 * programmes.subtree_work(TreePairs(queries, references, left, right))

    def _cheapest(self, pairs: TreePairs, *, trace: bool) -> tuple[Array, Array]:
        lookup, costs = self.operations.lookup, self._costs
        return programmes.cheapest_by_subtree(pairs, lookup, costs, self._inner_costs, trace=trace)

    def _mappings(
        self, queries: Bundle, references: Bundle, left: Array, right: Array
    ) -> tuple[Array, list[Array]]:
        values, partners = self._cheapest(TreePairs(queries, references, left, right), trace=True)
        return values, [partners]

    def _edit_costs(self, items: list[Any], sides: Any, kind: int, script: Script) -> Array:
        costs, codes = super()._edit_costs(items, sides, kind, script), self._codes(items, script)
        for side, (ours, theirs) in enumerate((script[1:], script[:0:-1])):
            below = [child for node in ours[theirs < 0] for child in items[side].children[node]]
            is_inner = np.isin(ours, below)
            known = np.minimum(codes[side][is_inner], self.operations.alphabet.unseen)
            costs[is_inner] = self._inner_costs[side, known]
        return costs
