"""Exact transport between histograms, by the network simplex from a greedy plan.

The n sources are nodes 0 to n - 1, and the sinks follow. A basis is a tree, in which each node
holds the flow on the arc to its parent. Arcs without flow always point towards the root, which
keeps the method from cycling (Cunningham, 1976).
"""

import numpy as np
from numpy import uintp

from similearn._utils.typing import Array

from .compiler import helper, kernel

#: The costs; rows of numbers for the nodes; and rows of indices for them.
Scratch = tuple[Array, Array, Array]
_MASS, _FLOW, _POTENTIAL = range(3)
_BIN, _PARENT, _CHILD, _NEXT, _PREVIOUS, _MARK = range(6)
#: What each arc on the way to the root may add to a potential's error, if costs are at most 1.
_ROUNDING = 1e-15
#: The sources whose arcs compete for a pivot.
_ROWS = 3


def make_scratch(n_bins: int) -> Scratch:
    return np.empty((n_bins, n_bins)), np.empty((3, 2 * n_bins)), np.empty((6, 2 * n_bins), np.intp)


@helper
def _set_up(a: Array, b: Array, ground: Array, cancels: bool, scratch: Scratch) -> tuple[int, int]:
    """List the bins that have mass to move, with their costs. How many sources and sinks?"""
    costs, numbers, links = scratch
    n = m = 0
    for k in range(len(a)):
        if a[k] > cancels * b[k]:
            links[_BIN, n], numbers[_MASS, n] = k, a[k] - cancels * b[k]
            n += 1
    for k in range(len(b)):
        if b[k] > cancels * a[k]:
            links[_BIN, n + m], numbers[_MASS, n + m] = k, b[k] - cancels * a[k]
            m += 1
    for i in range(n):
        row, sinks = ground[links[_BIN, i]], links[_BIN, n:]
        for j in range(m):
            costs[i, j] = row[uintp(sinks[j])]
    return (n, m) if n and m else (0, 0)


@helper
def _attach(node: int, parent: int, links: Array) -> None:
    first = links[_CHILD, parent]
    links[_PARENT, node], links[_NEXT, node], links[_PREVIOUS, node] = parent, first, -1
    links[_CHILD, parent] = node
    if first >= 0:
        links[_PREVIOUS, first] = node


@helper
def _detach(node: int, links: Array) -> None:
    before, after = links[_PREVIOUS, node], links[_NEXT, node]
    if before >= 0:
        links[_NEXT, before] = after
    else:
        links[_CHILD, links[_PARENT, node]] = after
    if after >= 0:
        links[_PREVIOUS, after] = before


@helper
def _reprice(top: int, n: int, scratch: Scratch) -> None:
    """From `top` down, make each arc's cost the sum of its two potentials."""
    costs, numbers, links = scratch
    node = top
    while True:
        parent = links[_PARENT, uintp(node)]
        cost = costs[uintp(min(node, parent)), uintp(max(node, parent) - n)]
        numbers[_POTENTIAL, uintp(node)] = cost - numbers[_POTENTIAL, uintp(parent)]
        if links[_CHILD, uintp(node)] >= 0:
            node = links[_CHILD, uintp(node)]
            continue
        while node != top and links[_NEXT, uintp(node)] < 0:
            node = links[_PARENT, uintp(node)]
        if node == top:
            return
        node = links[_NEXT, uintp(node)]


@helper
def _start(n: int, m: int, scratch: Scratch) -> None:
    """Each source in turn fills its cheapest sinks. Whichever runs out hangs from the other."""
    costs, numbers, links = scratch
    mass, closed = numbers[_MASS], numbers[_POTENTIAL, n:]
    for node in range(n + m):
        links[_PARENT, node] = links[_CHILD, node] = links[_MARK, node] = -1
        numbers[_POTENTIAL, node] = 0.0
    n_open, sink = m, n
    for i in range(n):
        while links[_PARENT, i] < 0:
            least = np.inf
            for j in range(m):
                if costs[i, j] + closed[j] < least:
                    least, sink = costs[i, j] + closed[j], n + j
            if n_open > 1 and (mass[sink] <= mass[i] or i == n - 1):
                node, parent, n_open, closed[sink - n] = sink, i, n_open - 1, np.inf
            else:
                node, parent = i, sink
            numbers[_FLOW, node], mass[parent] = mass[node], max(mass[parent] - mass[node], 0.0)
            _attach(node, parent, links)
    node = links[_CHILD, sink]
    while node >= 0:
        _reprice(node, n, scratch)
        node = links[_NEXT, node]


@helper
def _pivot(source: int, sink: int, number: int, n: int, scratch: Scratch) -> None:
    """Bring in the arc from `source` to `sink`, and send all that its cycle allows."""
    _, numbers, links = scratch
    flow, parents, marks = numbers[_FLOW], links[_PARENT], links[_MARK]
    node, apex = source, sink
    while node >= 0:
        marks[uintp(node)], node = number, parents[uintp(node)]
    while marks[uintp(apex)] != number:
        apex = parents[uintp(apex)]
    # Of the arcs that block, the last to be met from the apex, by way of the source, leaves.
    amount, leaving = np.inf, -1
    for end in (source, sink):
        node = end
        while node != apex:
            own = flow[uintp(node)]
            if (node < n) == (end < n) and (own < amount or (own == amount and end == sink)):
                amount, leaving = own, node
            node = parents[uintp(node)]
    for end in (source, sink):
        node = end
        while node != apex:
            flow[uintp(node)] += -amount if (node < n) == (end < n) else amount
            node = parents[uintp(node)]
    top, parent = (source, sink) if leaving < n else (sink, source)
    node = top
    while parent != leaving:
        above = parents[node]
        _detach(node, links)
        _attach(node, parent, links)
        amount, flow[node] = flow[node], amount
        node, parent = above, node
    _reprice(top, n, scratch)


@kernel
def _solve(n: int, m: int, scratch: Scratch) -> float:
    """The least cost. The plan is left in the tree."""
    costs, numbers, links = scratch
    if n == 0:
        return 0.0
    _start(n, m, scratch)
    u, v = numbers[_POTENTIAL], numbers[_POTENTIAL, n:]
    i = n_pivots = 0
    while True:
        best, source, sink = -_ROUNDING * (n + m), -1, -1
        for n_seen in range(1, n + 1):
            row, least = costs[i], best + u[i]
            for j in range(m):
                if row[j] - v[j] < least:
                    least, source, sink = row[j] - v[j], i, n + j
            best = least - u[i] if source == i else best
            i = i + 1 if i + 1 < n else 0
            if source >= 0 and n_seen >= _ROWS:
                break
        if source < 0:
            break
        _pivot(source, sink, n_pivots, n, scratch)
        n_pivots += 1
    cost = 0.0
    for node in range(n + m):
        parent = links[_PARENT, node]
        if parent >= 0:
            cost += numbers[_FLOW, node] * costs[min(node, parent), max(node, parent) - n]
    return cost


@kernel
def flow_costs(
    queries: Array,
    references: Array,
    pairs: Array,
    ground: Array,
    cancels: bool,
    scratch: Scratch,
    out: Array,
) -> None:
    """With `cancels`, the mass that two histograms have in common stays where it is."""
    for p in range(len(pairs)):
        n, m = _set_up(queries[pairs[p, 0]], references[pairs[p, 1]], ground, cancels, scratch)
        out[p] = _solve(n, m, scratch)


@kernel
def flow_entries(
    queries: Array,
    references: Array,
    ground: Array,
    cancels: bool,
    scratch: Scratch,
    places: Array,
    amounts: Array,
) -> None:
    """A row for each pair, of its tree's arcs: their places in the flattened plan, and flows."""
    _, numbers, links = scratch
    for p in range(len(queries)):
        n, m = _set_up(queries[p], references[p], ground, cancels, scratch)
        _solve(n, m, scratch)
        for node in range(n + m):
            parent = links[_PARENT, node]
            if parent >= 0:
                source, sink = links[_BIN, min(node, parent)], links[_BIN, max(node, parent)]
                places[p, node], amounts[p, node] = (
                    source * len(ground) + sink,
                    numbers[_FLOW, node],
                )


@kernel
def closest_costs(
    query: Array,
    references: Array,
    bounds: Array,
    order: Array,
    best: Array,
    ground: Array,
    cancels: bool,
    scratch: Scratch,
    out: Array,
) -> bool:
    """Set `out` for the references in `order`, which sorts their lower `bounds`.

    `best` is kept as the sorted least costs so far. Returns whether later references may enter it.
    """
    for column in order:
        if bounds[column] > best[-1] * (1 + 1e-9):
            return False
        n, m = _set_up(query, references[column], ground, cancels, scratch)
        out[column] = cost = _solve(n, m, scratch)
        place = len(best) - 1
        if cost < best[place]:
            while place > 0 and best[place - 1] > cost:
                best[place] = best[place - 1]
                place -= 1
            best[place] = cost
    return True
