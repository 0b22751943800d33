"""Graphs whose nodes and edges have labels or features."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from similearn._utils.frozen import Frozen, read_only_copy
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_flag

from ._checks import check_labels, each_item


class Graph(Frozen):
    """A graph on the nodes 0 to n - 1. It may have loops, but no edge twice.

    A node or an edge can have a *label*, which is equal to another or not, and a vector of
    *features*, which is near another or far. A graph is immutable, and equals another only if
    both list the same nodes and edges in the same order.

    Parameters
    ----------
    edges : array of shape (n_edges, 2)
    n_nodes : int, optional
        By default, as many as `labels` or `features` have, or else as the edges name.
    labels, edge_labels : sequences of hashable values, optional
        By default each is None.
    features, edge_features : arrays with a number or a row for each node or edge, optional
    directed : bool, default=False

    Examples
    --------
    >>> water = Graph([[0, 1], [0, 2]], labels=["O", "H", "H"])
    >>> len(water), len(water.edges)
    (3, 2)
    """

    def __init__(
        self,
        edges: Any = (),
        *,
        n_nodes: int | None = None,
        labels: Iterable[Hashable] | None = None,
        features: Any = None,
        edge_labels: Iterable[Hashable] | None = None,
        edge_features: Any = None,
        directed: bool = False,
    ) -> None:
        self.directed = check_flag(directed, "directed")
        n_nodes = None if n_nodes is None else check_count(n_nodes, "n_nodes", minimum=0)
        ends = _check_ends(edges)
        named = int(ends.max(initial=-1)) + 1
        self.labels, self.features = _attributes(labels, features, "node", n_nodes, named)
        self.n_nodes = len(self.labels)
        self.edges: Array = read_only_copy(_check_edges(ends, self.n_nodes, self.directed))
        self.edge_labels, self.edge_features = _attributes(
            edge_labels, edge_features, "edge", len(ends), len(ends)
        )

    @classmethod
    def from_adjacency(cls, matrix: Any, *, weighted: bool = False, **options: Any) -> Self:
        """From a square matrix, dense or sparse, whose non-zeros are the edges.

        With `weighted`, they are also the edges' features. `options` are those of the constructor;
        unless the graph is `directed`, the matrix must be symmetric.
        """
        shape = np.shape(matrix)
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(f"An adjacency matrix is square; got the shape {shape}.")
        table = sparse.csr_array(matrix if sparse.issparse(matrix) else np.asarray(matrix, float))
        rows, columns, values = sparse.find(table)
        if not np.isfinite(values).all():
            place = np.isfinite(values).argmin()
            raise ValueError(
                f"The matrix has {values[place]} at ({rows[place]}, {columns[place]})."
            )
        kept = np.lexsort((columns, rows))
        if not options.get("directed"):
            if len(differing := np.transpose((table != table.T).nonzero())):
                i, j = differing[0]
                raise ValueError(
                    f"The matrix differs at ({i}, {j}) and ({j}, {i}). Make it symmetric, or set "
                    "directed=True."
                )
            kept = kept[rows[kept] <= columns[kept]]
        weights = {"edge_features": values[kept]} if weighted else {}
        return cls(np.c_[rows[kept], columns[kept]], n_nodes=shape[0], **weights, **options)

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        labels: Hashable = "auto",
        features: Any = None,
        edge_labels: Hashable = "auto",
        edge_features: Any = None,
    ) -> Self:
        """From a NetworkX graph, whose nodes are numbered in the order of `list(graph)`.

        Each keyword names an attribute, or for features a list of them too. "auto" is the
        attribute "label", where there is one.
        """
        if not is_networkx(graph):
            raise TypeError(f"{graph!r:.40} is not a NetworkX graph.")
        if graph.is_multigraph() and len(set(graph.edges())) < len(graph.edges):
            raise ValueError("The graph has an edge twice. Merge them, as nx.Graph(graph) does.")
        numbers = {node: number for number, node in enumerate(graph)}
        nodes = dict(graph.nodes(data=True)).items()
        edges = [((a, b), data) for a, b, data in graph.edges(data=True)]
        return cls(
            [[numbers[end] for end in ends] for ends, _ in edges],
            n_nodes=len(numbers),
            labels=_labels_named(nodes, labels, "Node"),
            features=_features_named(nodes, features, "Node"),
            edge_labels=_labels_named(edges, edge_labels, "Edge"),
            edge_features=_features_named(edges, edge_features, "Edge"),
            directed=graph.is_directed(),
        )

    def __len__(self) -> int:
        return self.n_nodes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    def __repr__(self) -> str:
        kind = "directed edges" if self.directed else "edges"
        return f"<Graph of {len(self)} nodes and {len(self.edges)} {kind}>"

    @cached_property
    def _content(self) -> tuple[Any, ...]:
        ends = self.edges if self.directed else np.sort(self.edges)
        arrays = ends.astype("<i8"), self.features + 0.0, self.edge_features + 0.0
        return self.directed, self.labels, self.edge_labels, *(a.tobytes() for a in arrays)

    @cached_property
    def _rank(self) -> float:
        """Orders any two graphs, the smaller first, in the same way in every process."""
        digest = hashlib.blake2b(ascii(self._content).encode(), digest_size=4).digest()
        return len(self) + int.from_bytes(digest) / 2**32


def is_networkx(item: Any) -> bool:
    return hasattr(item, "is_multigraph")


def as_graph(item: Any) -> Graph:
    if isinstance(item, Graph):
        return item
    if is_networkx(item):
        return Graph.from_networkx(item)
    raise TypeError(
        f"{item!r:.40} is not a Graph or a NetworkX graph. For a matrix, use Graph.from_adjacency."
    )


def check_graphs(items: Items, name: str = "X") -> list[Graph]:
    if isinstance(items, Graph) or is_networkx(items):
        raise TypeError(f"{name} must be a list of graphs; got one graph. Put it in a list.")
    return each_item(items, name, "graphs", as_graph)


def _check_ends(edges: Any) -> Array:
    try:
        ends = np.asarray(edges if hasattr(edges, "shape") else list(edges))
    except (TypeError, ValueError):
        ends = np.array([None])
    if not ends.size:
        return np.empty((0, 2), np.intp)
    if ends.ndim != 2 or ends.shape[1] != 2 or ends.dtype.kind not in "iuf":
        raise ValueError(
            "edges must be pairs of node numbers, of shape (n_edges, 2). For a matrix, use "
            "Graph.from_adjacency, and for nodes with names, Graph.from_networkx."
        )
    if len(bad := np.argwhere(~((ends >= 0) & (ends < 2**31) & (ends == np.floor(ends))))):
        raise ValueError(f"Edge {bad[0, 0]} has the end {ends[*bad[0]]}, which is no node number.")
    return ends.astype(np.intp)


def _check_edges(ends: Array, n_nodes: int, directed: bool) -> Array:
    if len(bad := np.argwhere(ends >= n_nodes)):
        raise ValueError(
            f"Edge {bad[0, 0]} has the end {ends[*bad[0]]}, and there are {n_nodes} nodes, "
            "numbered from 0."
        )
    keys = (ends if directed else np.sort(ends)) @ [n_nodes, 1]
    order = np.argsort(keys, kind="stable")
    if len(repeats := np.flatnonzero(np.diff(keys[order]) == 0)):
        first, second = order[repeats[0] : repeats[0] + 2]
        raise ValueError(
            f"Edges {first} and {second} both join nodes {ends[first, 0]} and {ends[first, 1]}. "
            "List each edge once" + ("." if directed else ", or set directed=True.")
        )
    return ends


def _attributes(
    labels: Any, features: Any, owner: str, count: int | None, default: int
) -> tuple[tuple[Hashable, ...], Array]:
    labels = None if labels is None else check_labels(labels, owner)
    features = None if features is None else _check_features(features, owner)
    for name, given in (("labels", labels), ("rows of features", features)):
        if given is not None:
            count = len(given) if count is None else count
            if len(given) != count:
                raise ValueError(f"There are {count} {owner}s, and {len(given)} {name} for them.")
    count = default if count is None else count
    features = np.empty((count, 0)) if features is None else features
    return (None,) * count if labels is None else labels, read_only_copy(features)


def _check_features(features: Any, owner: str) -> Array:
    try:
        table = np.asarray(features).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        table = np.empty(())
    if table.ndim not in (1, 2):
        raise ValueError(
            f"The features must be a number, or a row of equally many numbers, for each {owner}. "
            "Give anything else as labels."
        )
    if len(bad := np.argwhere(~np.isfinite(table))):
        raise ValueError(f"The features of {owner} {bad[0, 0]} contain {table[*bad[0]]}.")
    return table[:, None] if table.ndim == 1 else table


def _labels_named(elements: Iterable[Any], name: Hashable, owner: str) -> list[Any] | None:
    if name == "auto":
        return [data.get("label") for _, data in elements]
    return None if name is None else [_attribute(element, name, owner) for element in elements]


def _features_named(elements: Iterable[Any], names: Any, owner: str) -> list[Any] | None:
    if names is None:
        return None
    several: Sequence[Hashable] = names if isinstance(names, list | tuple) else [names]
    return [np.hstack([_attribute(one, name, owner) for name in several]) for one in elements]


def _attribute(entry: tuple[Any, dict[Hashable, Any]], name: Hashable, owner: str) -> Any:
    element, data = entry
    if name not in data:
        raise ValueError(f"{owner} {element!r} has no attribute {name!r}; it has {list(data)}.")
    return data[name]
