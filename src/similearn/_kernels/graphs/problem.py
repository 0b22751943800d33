"""From two graphs and their costs to a quadratic assignment problem, and back.

A mapping costs what deleting one graph and inserting the other does, plus `gains[v, w]` for each
match, plus `links[h, k]` for each two matches whose nodes are neighbours in both graphs. h and k
are *halves*: two neighbours, seen from one of them. Costs may be negative; no link is above 0.
"""

import math

from similearn._kernels.compiler import helper, kernel, view_helper
from similearn._kernels.strings.slots import Lookup, slot_of
from similearn._utils.typing import Array

#: Of a node or an edge: its label's code, its cost against the gap, what it adds to any
#: substitution, and from `POINT` on its features as the costs see them.
CODE, GAP_COST, SHIFT, POINT = range(4)
#: Of a node: the row after its last half, and its loop's edge or -1.
STOP, LOOP = range(2)
#: Of a half: its two nodes, and the edge each way or -1. An undirected edge is `FORWARD` in both.
SOURCE, TARGET, FORWARD, BACKWARD = range(4)

#: The tables of the nodes, the edges, the nodes' halves and loops, and the halves.
Graph = tuple[Array, Array, Array, Array]
Graphs = tuple[tuple[Array, Array], ...]
#: The slots, their costs, and each Gaussian's log weight. Without any, points are Euclidean.
Costs = tuple[Lookup, Array, Array]
#: The costs of substituting nodes, and edges; the gains; the links.
Tables = tuple[Array, Array, Array, Array]


@view_helper
def _item(part: tuple[Array, Array], row: int) -> Array:
    return part[0][part[1][row] : part[1][row + 1]]


@view_helper
def graph_at(graphs: Graphs, row: int) -> Graph:
    return (
        _item(graphs[0], row),
        _item(graphs[1], row),
        _item(graphs[2], row),
        _item(graphs[3], row),
    )


@helper
def first_half(graph: Graph, node: int) -> int:
    return graph[2][node - 1, STOP] if node else 0


@helper
def half_between(graph: Graph, source: int, target: int) -> int:
    """-1 if there is none, or if either node is -1."""
    if source >= 0:
        for half in range(first_half(graph, source), graph[2][source, STOP]):
            if graph[3][half, TARGET] == target:
                return half
    return -1


@helper
def _square(ours: Array, a: int, theirs: Array, b: int, start: int, stop: int) -> float:
    total = 0.0
    for k in range(start, stop):
        total += (ours[a, k] - theirs[b, k]) ** 2
    return total


@helper
def substitution(ours: Array, a: int, theirs: Array, b: int, costs: Costs) -> float:
    lookup, values, offsets = costs
    cost = values[slot_of(lookup, int(ours[a, CODE]), int(theirs[b, CODE]))] + theirs[b, SHIFT]
    if ours.shape[1] == POINT:
        return cost
    if not len(offsets):
        return cost + math.sqrt(_square(ours, a, theirs, b, POINT, ours.shape[1]))
    width, top, total = (ours.shape[1] - POINT) // len(offsets), -math.inf, 0.0
    for k in range(len(offsets)):
        term = offsets[k] - _square(ours, a, theirs, b, POINT + k * width, POINT + (k + 1) * width)
        total = total * math.exp(top - term) + 1 if term > top else total + math.exp(term - top)
        top = max(top, term)
    return cost - top - math.log(total)


@kernel
def substitutions(ours: Array, theirs: Array, costs: Costs, out: Array) -> None:
    """Of aligned rows."""
    for row in range(len(out)):
        out[row] = substitution(ours, row, theirs, row, costs)


@helper
def edge_excess(x: Graph, e: int, y: Graph, f: int, tables: Tables) -> float:
    """Of substituting two edges, over deleting one and inserting the other."""
    return tables[1][e, f] - x[1][e, GAP_COST] - y[1][f, GAP_COST]


@helper
def _edge_gain(x: Graph, e: int, y: Graph, f: int, tables: Tables, summed: bool) -> float:
    if e < 0 or f < 0:
        return 0.0
    excess = edge_excess(x, e, y, f, tables)
    return min(excess, 0.0) - (math.log1p(math.exp(-abs(excess))) if summed else 0.0)


@kernel
def set_up(
    x: Graph, y: Graph, node_costs: Costs, edge_costs: Costs, tables: Tables, summed: bool
) -> float:
    """Returns the cost of matching nothing.

    Two edges between matched nodes can still be deleted and inserted. That way and the
    substitution compete or, if `summed`, add up as probabilities do.
    """
    gains, links, unmatched = tables[2], tables[3], 0.0
    for kind in range(2):
        ours, theirs, costs = x[:2][kind], y[:2][kind], edge_costs if kind else node_costs
        for a in range(len(ours)):
            unmatched += ours[a, GAP_COST]
            for b in range(len(theirs)):
                tables[kind][a, b] = substitution(ours, a, theirs, b, costs)
        for b in range(len(theirs)):
            unmatched += theirs[b, GAP_COST]
    for v in range(len(x[0])):
        for w in range(len(y[0])):
            loops = _edge_gain(x, x[2][v, LOOP], y, y[2][w, LOOP], tables, summed)
            gains[v, w] = tables[0][v, w] - x[0][v, GAP_COST] - y[0][w, GAP_COST] + loops
    ours, theirs = x[3], y[3]
    for h in range(len(ours)):
        e, back, row = ours[h, FORWARD], ours[h, BACKWARD], links[h]
        for k in range(len(theirs)):
            row[k] = _edge_gain(x, e, y, theirs[k, FORWARD], tables, summed)
        for k in range(len(theirs) if back >= 0 else 0):
            row[k] += _edge_gain(x, back, y, theirs[k, BACKWARD], tables, summed)
    return unmatched


@kernel
def total_gain(x: Graph, y: Graph, tables: Tables, partners: Array) -> float:
    total = 0.0
    for v in range(len(x[0])):
        total += tables[2][v, partners[v]] if partners[v] >= 0 else 0.0
    for h in range(len(x[3])):
        a, b = x[3][h, SOURCE], x[3][h, TARGET]
        k = half_between(y, partners[a], partners[b]) if a > b else -1
        if k >= 0:
            total += tables[3][h, k]
    return total


@helper
def _pair_edges(x: Graph, e: int, y: Graph, f: int, tables: Tables, partners: Array) -> None:
    if e >= 0 and f >= 0 and edge_excess(x, e, y, f, tables) <= 0:
        partners[e] = f


@kernel
def edit_cost(x: Graph, y: Graph, tables: Tables, partners: Array) -> float:
    """The sum of the edits themselves, so that equal graphs give exactly zero.

    Row 0 of `partners` is the mapping. Row 1 gets the edges', and rows 2 and 3 their inverses.
    """
    nodes, edges, total = partners[0], partners[1], 0.0
    edges[: len(x[1])] = -1
    for v in range(len(x[0])):
        if nodes[v] >= 0:
            _pair_edges(x, x[2][v, LOOP], y, y[2][nodes[v], LOOP], tables, edges)
    for h in range(len(x[3])):
        k = half_between(y, nodes[x[3][h, SOURCE]], nodes[x[3][h, TARGET]])
        if k >= 0:
            _pair_edges(x, x[3][h, FORWARD], y, y[3][k, FORWARD], tables, edges)
    for kind in range(2):
        ours, theirs, inverse = x[:2][kind], y[:2][kind], partners[2 + kind]
        inverse[: len(theirs)] = -1
        for a in range(len(ours)):
            b = partners[kind, a]
            if b >= 0:
                inverse[b] = a
            total += tables[kind][a, b] if b >= 0 else ours[a, GAP_COST]
        for b in range(len(theirs)):
            total += theirs[b, GAP_COST] if inverse[b] < 0 else 0.0
    return total
