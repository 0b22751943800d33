"""Edit distances between trees or graphs, each of which rests on a mapping of the nodes."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.ragged import Ragged
from similearn._utils.typing import Array, Items
from similearn.structures import Graph

from ._listed import ListedMetric
from .strings.alignment import Edit
from .strings.alphabet import Alphabet

KINDS = ("nodes", "edges")


@dataclass(frozen=True)
class NodeMapping:
    """How a tree or graph is turned into another. `pd.DataFrame(mapping.edits)` is a table of it.

    Attributes
    ----------
    pairs : tuple of (int, int)
        The nodes that are matched: the query's number, and the reference's.
    edits, edge_edits : tuples of Edit
        What becomes of each node and, in graphs, of each edge. Their `query` and `reference` are
        numbers of nodes, or of edges, with None for the gap.
    value : float
        The cost of this one mapping. In a stochastic model it includes that of ending, which is in
        no edit. A metric that sums over all mappings differs.
    """

    pairs: tuple[tuple[int, int], ...]
    edits: tuple[Edit, ...]
    edge_edits: tuple[Edit, ...]
    value: float


class Script(NamedTuple):
    """The edits of one kind of element, nodes or edges, in listed pairs of items.

    Each has its pair, and the places of its elements among all those of their side; -1 is the gap.
    """

    pairs: Array
    query: Array
    reference: Array

    @classmethod
    def of(
        cls, partners: Array, queries: Ragged, references: Ragged, left: Array, right: Array
    ) -> "Script":
        """`partners` has, pair after pair, the number of each query element's match, or -1."""
        (ours, our_starts), (theirs, their_starts) = queries.places(left), references.places(right)
        our_pairs, their_pairs = (
            np.repeat(np.arange(len(left)), np.diff(starts))
            for starts in (our_starts, their_starts)
        )
        is_matched, is_new = partners >= 0, np.ones(len(theirs), bool)
        taken = (their_starts[our_pairs] + partners)[is_matched]
        matches = np.full(len(ours), -1)
        matches[is_matched], is_new[taken] = theirs[taken], False
        return cls(
            np.r_[our_pairs, their_pairs[is_new]],
            np.r_[ours, np.full(is_new.sum(), -1)],
            np.r_[matches, theirs[is_new]],
        )

    def codes(self, queries: Ragged, references: Ragged) -> tuple[Array, Array]:
        """Of each edit's two labels, from the codes of all the elements. The gap's is 0."""
        return _at(queries.entries, self.query), _at(references.entries, self.reference)

    def lengths(self, queries: Ragged, references: Ragged) -> Array:
        """The distance between each edit's two rows of features; zero against the gap."""
        both, lengths = (self.query >= 0) & (self.reference >= 0), np.zeros(len(self.pairs))
        if both.any():
            gaps = queries.entries[self.query[both]] - references.entries[self.reference[both]]
            lengths[both] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
        return lengths


def _at(codes: Array, places: Array) -> Array:
    found = np.zeros(len(places), np.intp)
    found[places >= 0] = codes[places[places >= 0]]
    return found


def labels_of(item: Any) -> tuple[tuple[Any, ...], ...]:
    """For each kind of element: the nodes, and in a graph the edges."""
    return (item.labels, item.edge_labels) if isinstance(item, Graph) else (item.labels,)


def features_of(item: Any) -> tuple[Array, ...]:
    is_graph = isinstance(item, Graph)
    return (item.features, item.edge_features) if is_graph else (np.empty((len(item), 0)),)


def codes_of(items: list[Any], kind: int, alphabet: Alphabet) -> Ragged:
    """Of the labels of all the nodes (kind 0), or edges."""
    return alphabet.encode([labels_of(item)[kind] for item in items])


def feature_rows(items: list[Any], kind: int) -> Ragged:
    tables = [features_of(item)[kind] for item in items]
    filled = [(row, table) for row, table in enumerate(tables) if len(table)]
    for row, table in filled:
        if table.shape[1] != filled[0][1].shape[1]:
            raise ValueError(
                f"The {KINDS[kind]} of graph {row} have {table.shape[1]} features, and those of "
                f"graph {filled[0][0]} have {filled[0][1].shape[1]}. All need the same."
            )
    entries = np.concatenate([table for _, table in filled] or [np.empty((0, 0))])
    return Ragged.of_lengths(entries, [len(table) for table in tables])


class MappingMetric(ListedMetric):
    """A distance that can show the best mapping between two items."""

    def align(self, query: Any, reference: Any) -> NodeMapping:
        """The best mapping from the query to the reference, with the cost of each edit."""
        items = self._check_whole([query, reference], "[query, reference]")
        sides = self._encode_both(items[:1], items[1:], None, None)
        first = np.zeros(1, np.intp)
        self._work(*sides, first, first)
        value, partners = self._mappings(*sides, first, first)
        edits: list[tuple[Edit, ...]] = [(), ()]
        for kind, own in enumerate(partners):
            ours, theirs = (
                Ragged.of_lengths(np.empty(0), [len(labels_of(i)[kind])]) for i in items
            )
            script = Script.of(own, ours, theirs, first, first)
            costs = self._edit_costs(items, sides, kind, script)
            edits[kind] = tuple(
                _edit(items, kind, *edit) for edit in zip(*script[1:], costs, strict=True)
            )
        pairs = tuple((v, w) for v, w in enumerate(partners[0].tolist()) if w >= 0)
        return NodeMapping(pairs, edits[0], edits[1], float(value[0]))

    def _all_mappings(
        self, queries: Items, references: Items, left: Array, right: Array, workers: Workers
    ) -> tuple[Array, list[Array]]:
        """`_mappings`, on all the threads."""

        def compute(part: slice) -> tuple[Array, list[Array]]:
            return self._mappings(queries, references, left[part], right[part])

        parts = self._in_parts(compute, (queries, references, left, right), workers)
        values, partners = zip(*parts, strict=True)
        return np.concatenate(values), [*map(np.concatenate, zip(*partners, strict=True))]

    @abstractmethod
    def _mappings(
        self, queries: Items, references: Items, left: Array, right: Array
    ) -> tuple[Array, list[Array]]:
        """The cost of each pair's best mapping; for each kind of element, `Script`'s partners."""

    @abstractmethod
    def _edit_costs(self, items: list[Any], sides: Any, kind: int, script: Script) -> Array:
        """For a query and a reference, which `sides` holds encoded."""


def _edit(items: list[Any], kind: int, ours: int, theirs: int, cost: float) -> Edit:
    if ours < 0:
        return Edit("insertion", None, int(theirs), float(cost))
    if theirs < 0:
        return Edit("deletion", int(ours), None, float(cost))
    query, reference = (
        (labels_of(item)[kind][place], features_of(item)[kind][place].tolist())
        for item, place in zip(items, (ours, theirs), strict=True)
    )
    name = "match" if query == reference else "substitution"
    return Edit(name, int(ours), int(theirs), float(cost))
