"""What edit distances between graphs share: the search for a mapping."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from similearn._kernels.graphs import problem
from similearn._kernels.graphs.distances import distances
from similearn._utils.memory import check_memory
from similearn._utils.ragged import Bundle, Ragged
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_option
from similearn.metrics.mapping import KINDS, MappingMetric, Script
from similearn.metrics.strings.operations import EditTable
from similearn.structures.graph import Graph, check_graphs

from .encoding import structure_of

#: Past this, one pair of unlike graphs can take hours.
MOST_EXACT_NODES = 14


class GraphMetric(MappingMetric):
    """An encoded collection has the four tables that kernels take, and `structure_of`'s facts."""

    input_kind = "graph"
    #: For nodes and for edges.
    _costs: tuple[problem.Costs, problem.Costs]
    _tables: tuple[EditTable, EditTable]

    def __init__(
        self, method: str, max_exact_nodes: int, n_refinements: int, n_jobs: int | None
    ) -> None:
        super().__init__(n_jobs)
        check_option(method, "method", ("auto", "exact", "assignment"))
        self.method, self.n_refinements = method, check_count(n_refinements, "n_refinements", 0)
        self.max_exact_nodes = check_count(max_exact_nodes, "max_exact_nodes", 0)
        if max_exact_nodes > MOST_EXACT_NODES:
            raise ValueError(
                f"max_exact_nodes can be {MOST_EXACT_NODES} at most, since the time grows "
                f"exponentially; got {max_exact_nodes}."
            )

    def cost_table(self, symbols: Iterable[Hashable] | None = None, *, edges: bool = False) -> Any:
        """The costs of the nodes' labels, or the edges', without what their features add.

        A data frame with the query's labels as rows and the reference's as columns. "" is the gap.
        """
        table = self._tables[bool(edges)]
        return table.operations.frame(table.values, symbols)

    @abstractmethod
    def _elements(self, graphs: list[Graph], kind: int, *, query: bool) -> Ragged: ...

    def _check_whole(self, items: Items, name: str) -> list[Graph]:
        return check_graphs(items, name)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Bundle:
        graphs = check_graphs(items, "queries" if query else "references")
        elements = (self._elements(graphs, kind, query=query) for kind in range(2))
        return Bundle(*elements, *structure_of(graphs).parts)

    def _check_compatible(self, queries: Bundle, references: Bundle) -> None:
        for name, ours, theirs in zip(KINDS, queries.parts, references.parts, strict=False):
            widths = {side.entries.shape[1] for side in (ours, theirs) if len(side.entries)}
            if len(widths) > 1:
                raise ValueError(f"The queries' {name} and the references' differ in features.")
        if len({*queries.parts[-1][:, 1], *references.parts[-1][:, 1]}) > 1:
            raise ValueError("Directed graphs cannot be compared with undirected ones.")

    def _work(self, queries: Bundle, references: Bundle, left: Array, right: Array) -> Array:
        ours, theirs = _sizes(queries, left), _sizes(references, right)
        larger = np.maximum(ours[0], theirs[0])
        if self.method == "exact" and larger.max(initial=0) > self.max_exact_nodes:
            raise ValueError(
                f"A graph has {larger.max()} nodes, and the exact distance is limited to "
                f"max_exact_nodes={self.max_exact_nodes}. Use method='auto' or 'assignment' for an "
                f"upper bound, or raise the limit, to {MOST_EXACT_NODES} at most."
            )
        searched = np.where(self._is_exact(larger), 3.0 ** np.minimum(larger, MOST_EXACT_NODES), 0)
        return 50 + ours[2] * theirs[2] + larger * ours[0] * theirs[0] + searched

    def _is_exact(self, larger: Array) -> Array:
        return (larger <= self.max_exact_nodes) & (self.method != "assignment")

    def _listed(
        self, queries: Bundle, references: Bundle, left: Array, right: Array, limits: Array
    ) -> Array:
        return self._search(queries, references, left, right, limits, trace=False)[0]

    def _mappings(
        self, queries: Bundle, references: Bundle, left: Array, right: Array
    ) -> tuple[Array, list[Array]]:
        return self._search(queries, references, left, right, np.inf + left, trace=True)

    def _search(
        self, queries: Bundle, references: Bundle, left: Array, right: Array, limits: Array,
        *, trace: bool,
    ) -> tuple[Array, list[Array]]:  # fmt: skip
        ours, theirs = _sizes(queries, left), _sizes(references, right)
        # The upper bound depends on which graph comes first, so their contents settle that.
        swapped = (queries.parts[-1][left, 0] > references.parts[-1][right, 0]) & self.symmetric
        pairs = np.c_[left, right, swapped, self._is_exact(np.maximum(ours[0], theirs[0]))]
        first, second = np.where(swapped, theirs, ours), np.where(swapped, ours, theirs)
        values = np.empty(len(left))
        matches = np.empty(trace * ours[0].sum(), np.intp), np.empty(trace * ours[1].sum(), np.intp)
        distances(
            arrays_of(queries), arrays_of(references), pairs, np.array(limits), self._costs[0],
            self._costs[1], self.n_refinements, *make_scratch(first, second), values, matches,
        )  # fmt: skip
        return values, list(matches)

    def _edit_costs(self, items: list[Any], sides: Any, kind: int, script: Script) -> Array:
        ours, theirs = (side.parts[kind].entries for side in sides)
        costs, both = np.empty(len(script.pairs)), (script.query >= 0) & (script.reference >= 0)
        for table, places in ((ours, script.query), (theirs, script.reference)):
            costs[places >= 0] = table[places[places >= 0], problem.GAP_COST]
        own = np.empty(both.sum())
        rows = ours[script.query[both]], theirs[script.reference[both]]
        problem.substitutions(*rows, self._costs[kind], own)
        costs[both] = own
        return costs


def arrays_of(graphs: Bundle) -> problem.Graphs:
    return tuple(part.arrays for part in graphs.parts[:4])


def _sizes(graphs: Bundle, rows: Array) -> Array:
    """Of nodes, edges and halves."""
    return np.array([graphs.parts[part].lengths[rows] for part in (0, 1, 3)])


def scratch_for(
    queries: Bundle, references: Bundle, left: Array, right: Array
) -> tuple[Any, Any, Any, Array]:
    return make_scratch(_sizes(queries, left), _sizes(references, right))


def make_scratch(ours: Array, theirs: Array) -> tuple[Any, Any, Any, Array]:
    """The kernels' `Tables`, `Scratch` and `Stack`, and four rows for partners."""
    (n, e, h), (m, f, k) = ours.max(axis=1).tolist(), theirs.max(axis=1).tolist()
    check_memory(
        8 * (5 * n * m + e * f + h * k),
        f"Comparing graphs of {n} and {m} nodes, with {e} and {f} edges,",
        "Use smaller graphs",
    )
    longest, small = max(n, m) + 1, MOST_EXACT_NODES + 1
    tables = tuple(map(np.empty, ((n, m), (e, f), (n, m), (h, k))))
    work = np.empty((3, longest)), np.empty((4, longest), np.intp)
    scratch = np.empty((3, n, m)), np.empty(longest, np.intp), work
    stack = np.empty((small, small, small)), np.empty(small), np.empty((6, small), np.intp)
    return tables, scratch, stack, np.empty((4, max(longest, e, f)), np.intp)
