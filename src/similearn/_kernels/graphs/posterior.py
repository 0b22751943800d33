"""The sum of exp(-cost) over all the mappings of two small graphs, and the chance of each match."""

import math

from similearn._kernels.compiler import helper, kernel
from similearn._utils.typing import Array

from .bound import Scratch, assign_nodes, refine
from .exact import Stack, search
from .problem import (
    BACKWARD,
    FORWARD,
    LOOP,
    STOP,
    TARGET,
    Costs,
    Graph,
    Graphs,
    Tables,
    edge_excess,
    first_half,
    graph_at,
    half_between,
    set_up,
    total_gain,
)


@helper
def _credit(x: Graph, e: int, y: Graph, f: int, chance: float, edges: Array) -> None:
    if e >= 0 and f >= 0:
        edges[e * len(y[1]) + f] += chance


@kernel
def _enumerate(
    x: Graph, y: Graph, tables: Tables, stack: Stack, least: float, sums: Array, nodes: Array,
    edges: Array,
) -> float:  # fmt: skip
    """In units of the best mapping. Each branch credits its total to the match that it made."""
    totals, chosen, taken = stack[1], stack[2][0], stack[2][1]
    n, m, depth = len(x[0]), len(y[0]), 0
    taken[:m], chosen[0], totals[0], sums[0] = 0, -2, -least, 0.0
    while True:
        w = chosen[depth] + 1  # From -1, which is no match.
        while 0 <= w < m and taken[w]:
            w += 1
        if depth < n and w < m:
            chosen[depth], gain = w, 0.0
            if w >= 0:
                taken[w], gain = 1, tables[2][depth, w]
                for h in range(first_half(x, depth), x[2][depth, STOP]):
                    earlier = x[3][h, TARGET]
                    k = half_between(y, w, chosen[earlier]) if earlier < depth else -1
                    if k >= 0:
                        gain += tables[3][h, k]
            depth += 1
            chosen[depth], totals[depth], sums[depth] = -2, totals[depth - 1] + gain, 0.0
            continue
        branch = math.exp(-totals[n]) if depth == n else sums[depth]
        if not depth:
            return branch
        depth -= 1
        sums[depth] += branch
        w = chosen[depth]
        if w >= 0:
            taken[w] = 0
            nodes[depth * m + w] += branch
            _credit(x, x[2][depth, LOOP], y, y[2][w, LOOP], branch, edges)
            for h in range(first_half(x, depth), x[2][depth, STOP]):
                earlier = x[3][h, TARGET]
                k = half_between(y, w, chosen[earlier]) if earlier < depth else -1
                if k >= 0:
                    _credit(x, x[3][h, FORWARD], y, y[3][k, FORWARD], branch, edges)
                    _credit(x, x[3][h, BACKWARD], y, y[3][k, BACKWARD], branch, edges)


@kernel
def posteriors(
    queries: Graphs, references: Graphs, pairs: Array, node_costs: Costs, edge_costs: Costs,
    tables: Tables, scratch: Scratch, stack: Stack, best: Array, out: Array,
    chances: tuple[Array, Array],
) -> None:  # fmt: skip
    """`out` gets minus the log of each sum. `chances`, which start at zero, get a row-major block
    for each pair: of its nodes' substitutions, and of its edges'.
    """
    n_nodes, n_edges = 0, 0
    for pair in range(len(pairs)):
        x, y = graph_at(queries, pairs[pair, 0]), graph_at(references, pairs[pair, 1])
        unmatched = set_up(x, y, node_costs, edge_costs, tables, True)
        least = refine(x, y, tables, 0, scratch, best, assign_nodes(x, y, tables, scratch, best))
        search(x, y, tables, scratch, stack, best, least)
        least, nodes, edges = (
            total_gain(x, y, tables, best),
            chances[0][n_nodes:],
            chances[1][n_edges:],
        )
        total = _enumerate(x, y, tables, stack, least, scratch[2][0][0], nodes, edges)
        out[pair] = unmatched + least - math.log(total)
        for place in range(len(x[0]) * len(y[0])):
            nodes[place] /= total
        for e in range(len(x[1])):
            for f in range(len(y[1])):
                edges[e * len(y[1]) + f] /= total * (1 + math.exp(edge_excess(x, e, y, f, tables)))
        n_nodes, n_edges = n_nodes + len(x[0]) * len(y[0]), n_edges + len(x[1]) * len(y[1])
