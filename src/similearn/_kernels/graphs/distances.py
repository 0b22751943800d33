"""Edit distances of listed pairs of graphs."""

import math

from similearn._kernels.compiler import kernel
from similearn._utils.typing import Array

from .bound import Scratch, assign_nodes, refine
from .exact import Stack, search
from .problem import Costs, Graphs, Tables, edit_cost, graph_at, set_up

#: The columns of the list of pairs.
LEFT, RIGHT, SWAPPED, EXACT = range(4)


@kernel
def distances(
    queries: Graphs, references: Graphs, pairs: Array, limits: Array, node_costs: Costs,
    edge_costs: Costs, n_steps: int, tables: Tables, scratch: Scratch, stack: Stack,
    partners: Array, out: Array, matches: tuple[Array, Array],
) -> None:  # fmt: skip
    """A distance above its limit may come out larger still.

    Unless they are empty, `matches` get the partner of each query's nodes, and of its edges.
    """
    n_nodes, n_edges = 0, 0
    for pair in range(len(pairs)):
        query, y = graph_at(queries, pairs[pair, LEFT]), graph_at(references, pairs[pair, RIGHT])
        x, y = (y, query) if pairs[pair, SWAPPED] else (query, y)
        unmatched, best = set_up(x, y, node_costs, edge_costs, tables, False), partners[0]
        floor = assign_nodes(x, y, tables, scratch, best)
        enough = limits[pair] - unmatched + 1e-9 * (abs(unmatched) + abs(floor))
        if floor > enough:
            out[pair] = math.inf
            continue
        least = refine(x, y, tables, 0 if pairs[pair, EXACT] else n_steps, scratch, best, floor)
        if pairs[pair, EXACT] and least > floor + 1e-12 * abs(floor):
            search(x, y, tables, scratch, stack, best, min(least, enough))
        out[pair] = edit_cost(x, y, tables, partners)
        if len(matches[0]):
            row = 2 * pairs[pair, SWAPPED]
            for v in range(len(query[0])):
                matches[0][n_nodes + v] = partners[row, v]
            for e in range(len(query[1])):
                matches[1][n_edges + e] = partners[row + 1, e]
            n_nodes, n_edges = n_nodes + len(query[0]), n_edges + len(query[1])
