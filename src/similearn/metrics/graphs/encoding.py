"""Graphs as the tables of `_kernels.graphs.problem`."""

from typing import Any

import numpy as np

from similearn._utils.ragged import Bundle, Ragged, starts_of
from similearn._utils.typing import Array
from similearn.structures import Graph


def structure_of(graphs: list[Graph]) -> Bundle:
    """The nodes' halves and loops; the halves; each graph's rank, and whether it is directed."""
    facts = np.array([(graph._rank, graph.directed) for graph in graphs]).reshape(-1, 2)
    if len(set(facts[:, 1])) > 1:
        raise ValueError(
            f"Graph {facts[:, 1].argmax()} is directed, and graph {facts[:, 1].argmin()} is not. "
            "They must be of one kind."
        )
    starts = starts_of([len(graph) for graph in graphs])
    n_edges, n_nodes = [len(graph.edges) for graph in graphs], starts[-1]
    owners = np.repeat(np.arange(len(graphs)), n_edges)
    ends = np.concatenate([np.empty((0, 2), np.intp), *(graph.edges for graph in graphs)])
    tails, heads = (ends + starts[owners, None]).T
    numbers, is_loop = np.arange(len(ends)) - starts_of(n_edges)[owners], tails == heads
    loops = np.full(n_nodes, -1)
    loops[tails[is_loop]] = numbers[is_loop]

    tails, heads, numbers = tails[~is_loop], heads[~is_loop], numbers[~is_loop]
    keys, places = np.unique(
        np.r_[tails * n_nodes + heads, heads * n_nodes + tails], return_inverse=True
    )
    edges = np.full((len(keys), 2), -1)
    edges[places[: len(numbers)], 0] = numbers
    edges[places[len(numbers) :], int(facts[:, 1].any())] = numbers
    sources, targets = np.divmod(keys, max(n_nodes, 1))
    half_starts = np.searchsorted(sources, starts)
    graph_of = np.repeat(np.arange(len(graphs)), np.diff(starts))
    stops = np.searchsorted(sources, np.arange(n_nodes), "right") - half_starts[graph_of]
    halves = np.c_[np.c_[sources, targets] - starts[graph_of[sources], None], edges]
    return Bundle(Ragged(np.c_[stops, loops], starts), Ragged(halves, half_starts), facts)


def element_table(codes: Ragged, gaps: Array, shifts: Any, points: Array) -> Ragged:
    table = np.column_stack([codes.entries, gaps, np.broadcast_to(shifts, len(gaps)), points])
    if not abs(table).max(initial=0) < 1e140:
        raise ValueError("The graphs' features or costs are too large to add up. Rescale them.")
    return Ragged(table.astype(np.float64), codes.starts)
