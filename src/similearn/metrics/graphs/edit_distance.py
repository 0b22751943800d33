"""The graph edit distance, with tables of costs."""

from typing import Any

import numpy as np

from similearn._utils.ragged import Ragged
from similearn._utils.validation import check_real
from similearn.metrics.mapping import codes_of, feature_rows
from similearn.metrics.strings.operations import as_cost_table
from similearn.structures import Graph

from .base import GraphMetric
from .encoding import element_table


class GraphEditDistance(GraphMetric):
    """The cheapest way to delete, insert and substitute nodes and edges.

    A substitution costs that of the two labels, plus a weight times the Euclidean distance between
    the two vectors of features. An item is a `Graph`, or a NetworkX graph.

    The problem is NP-hard. Small graphs get the exact value, by branch and bound. Larger ones get
    an upper bound, the true cost of a good mapping. That is the best of several assignments of the
    nodes: one in which each has half the cost of its edges (Riesen and Bunke), and those met by
    Frank-Wolfe steps on the quadratic problem (Bougleux et al.); on regular graphs, where those
    cannot start, one grown greedily. It is symmetric if the costs are, and zero between equal
    graphs, but it depends on how the nodes are numbered.

    Parameters
    ----------
    node_costs, edge_costs : data frame or mapping, optional
        The cost of turning the label u into v, in row u and column v or under the key `(u, v)`.
        "" is the gap, so `(u, "")` deletes u. Without labels, u is None.
    node_gap, edge_gap : float, default=1.0
        For the deletions and insertions that the tables leave out. A node's edges cost extra.
    node_substitution, edge_substitution : float, default=1.0
        For the changes of label that they leave out. A match that they leave out is free.
    feature_weight, edge_feature_weight : float, default=1.0
    method : {"auto", "exact", "assignment"}, default="auto"
        "auto" is exact if both graphs have at most `max_exact_nodes`, and otherwise the bound.
        "exact" refuses larger graphs, and "assignment" always gives the bound.
    max_exact_nodes : int, default=9
        At most 14. Each further node takes about three times as long.
    n_refinements : int, default=10
        The most Frank-Wolfe steps. With 0, the mapping is Riesen and Bunke's.
    n_jobs : int, default=-1
        Threads for `pairwise` and `paired`; -1 is every core. A search has its own.

    References
    ----------
    Riesen and Bunke, "Approximate graph edit distance computation by means of bipartite graph
    matching", Image and Vision Computing 27, 2009.
    Bougleux, Brun, Carletti, Foggia, Gaüzère and Vento, "Graph edit distance as a quadratic
    assignment problem", Pattern Recognition Letters 87, 2017.

    Examples
    --------
    >>> path, triangle = Graph([[0, 1], [1, 2]]), Graph([[0, 1], [1, 2], [2, 0]])
    >>> GraphEditDistance()(path, triangle)
    1.0
    """

    def __init__(
        self,
        node_costs: Any = None,
        edge_costs: Any = None,
        *,
        node_gap: float = 1.0,
        edge_gap: float = 1.0,
        node_substitution: float = 1.0,
        edge_substitution: float = 1.0,
        feature_weight: float = 1.0,
        edge_feature_weight: float = 1.0,
        method: str = "auto",
        max_exact_nodes: int = 9,
        n_refinements: int = 10,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(method, max_exact_nodes, n_refinements, n_jobs)
        self.node_costs, self.edge_costs = (
            as_cost_table(
                given,
                f"{kind}_costs",
                check_real(substitution, f"{kind}_substitution"),
                *[check_real(gap, f"{kind}_gap")] * 2,
            )
            for kind, given, substitution, gap in (
                ("node", node_costs, node_substitution, node_gap),
                ("edge", edge_costs, edge_substitution, edge_gap),
            )
        )
        self._tables = self.node_costs, self.edge_costs
        self.feature_weight = check_real(feature_weight, "feature_weight")
        self.edge_feature_weight = check_real(edge_feature_weight, "edge_feature_weight")
        nodes, edges = ((t.operations.lookup, t.values, np.empty(0)) for t in self._tables)
        self._costs = nodes, edges
        symmetric = all(table.operations.is_symmetric(table.values) for table in self._tables)
        is_uniform = not any(table.operations.symbols for table in self._tables)
        self._declare(
            symmetric=symmetric, triangle_inequality=symmetric and is_uniform and method == "exact"
        )

    def _arguments(self) -> dict[str, Any]:
        names = "node_costs edge_costs feature_weight edge_feature_weight method max_exact_nodes"
        return {name: getattr(self, name) for name in (*names.split(), "n_refinements", "n_jobs")}

    def _elements(self, graphs: list[Graph], kind: int, *, query: bool) -> Ragged:
        table, weight = self._tables[kind], (self.feature_weight, self.edge_feature_weight)[kind]
        codes = codes_of(graphs, kind, table.operations.alphabet)
        sides = (codes.entries, 0 * codes.entries)[:: 1 if query else -1]
        gaps = table.values[table.operations.slots(*sides)]
        return element_table(codes, gaps, 0.0, weight * feature_rows(graphs, kind).entries)


def plain_graph_distance(graphs: list[Graph], n_jobs: int | None = -1) -> GraphEditDistance:
    """Unit costs, with the features in units of their spread among these graphs."""
    weights = []
    for kind in range(2):
        features = feature_rows(graphs, kind).entries
        spread = np.sqrt(np.var(features - features[0], axis=0).sum()) if features.size else 0
        weights.append(1 / spread if spread else 1.0)
    return GraphEditDistance(
        feature_weight=weights[0], edge_feature_weight=weights[1], n_jobs=n_jobs
    )
