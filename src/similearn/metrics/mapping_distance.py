"""The cost of a fixed metric's mapping between two trees or graphs."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from similearn._utils.ragged import Bundle
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_flag, check_real

from .mapping import MappingMetric, Script, codes_of, feature_rows
from .strings.operations import as_cost_table


class MappingDistance(MappingMetric):
    """The cost, under any tables, of the mapping that another edit distance finds best.

    It is `ScriptDistance` for trees and graphs: the mapping does not depend on these costs, so the
    value is linear in them. Of equally good mappings, `base` always finds the same one.

    Parameters
    ----------
    base : ZhangShasha, Selkow or GraphEditDistance
    node_costs, edge_costs : data frame or mapping, optional
        Rows are the query's labels, and "" is the gap. A match that is not listed costs 0, and any
        other operation 1.
    feature_weight, edge_feature_weight : float, default=1.0
        In graphs, a substitution also costs this times the distance between the two features.
    symmetric : bool, default=False
        Take the mean over both directions. `base` must be symmetric.
    """

    def __init__(
        self,
        base: MappingMetric,
        node_costs: Any = None,
        edge_costs: Any = None,
        *,
        feature_weight: float = 1.0,
        edge_feature_weight: float = 1.0,
        symmetric: bool = False,
    ) -> None:
        if not isinstance(base, MappingMetric):
            raise TypeError(f"base must be an edit distance of trees or graphs; got {base!r:.60}.")
        if check_flag(symmetric, "symmetric") and not base.symmetric:
            raise ValueError("symmetric=True needs a base that is symmetric.")
        super().__init__(base.n_jobs)
        self.base, self._n_kinds = base, 1 + (base.input_kind == "graph")
        self.node_costs = as_cost_table(node_costs, "node_costs", 1, 1, 1)
        self.edge_costs = as_cost_table(edge_costs, "edge_costs", 1, 1, 1)
        self.feature_weight = check_real(feature_weight, "feature_weight")
        self.edge_feature_weight = check_real(edge_feature_weight, "edge_feature_weight")
        self._tables = self.node_costs, self.edge_costs
        self._declare(symmetric=symmetric, input_kind=base.input_kind)

    def cost_table(self, symbols: Iterable[Hashable] | None = None, *, edges: bool = False) -> Any:
        """Of the nodes' labels, or the edges'. Rows are the query's, and "" is the gap."""
        table = self._tables[bool(edges)]
        return table.operations.frame(table.values, symbols)

    def _check_whole(self, items: Items, name: str) -> Items:
        return self.base._check_whole(items, name)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Bundle:
        """The base's encoding; then, for each kind of element, its codes and its features."""
        items = self._check_whole(items, "queries" if query else "references")
        kinds = (
            Bundle(codes_of(items, kind, table.operations.alphabet), feature_rows(items, kind))
            for kind, table in enumerate(self._tables[: self._n_kinds])
        )
        return Bundle(self.base._encode(items, None, query=query), *kinds)

    def _check_compatible(self, queries: Bundle, references: Bundle) -> None:
        self.base._check_compatible(queries.parts[0], references.parts[0])

    def _work(self, queries: Bundle, references: Bundle, left: Array, right: Array) -> Array:
        return 2 * self.base._work(queries.parts[0], references.parts[0], left, right)

    def _listed(
        self, queries: Bundle, references: Bundle, left: Array, right: Array, limits: Array
    ) -> Array:
        values = self._mappings(queries, references, left, right)[0]
        if self.symmetric:
            return (values + self._mappings(references, queries, right, left)[0]) / 2
        return values

    def _mappings(
        self, queries: Bundle, references: Bundle, left: Array, right: Array
    ) -> tuple[Array, list[Array]]:
        partners = self.base._mappings(queries.parts[0], references.parts[0], left, right)[1]
        values, sides = np.zeros(len(left)), (queries, references)
        for kind, own in enumerate(partners):
            ours, theirs = (side.parts[1 + kind].parts[0] for side in sides)
            script = Script.of(own, ours, theirs, left, right)
            values += np.bincount(
                script.pairs, self._edit_costs([], sides, kind, script), len(left)
            )
        return values, partners

    def _edit_costs(self, items: list[Any], sides: Any, kind: int, script: Script) -> Array:
        codes, features = zip(*(side.parts[1 + kind].parts for side in sides), strict=True)
        table, weight = self._tables[kind], (self.feature_weight, self.edge_feature_weight)[kind]
        labels = table.values[table.operations.slots(*script.codes(*codes))]
        return labels + weight * script.lengths(*features)
