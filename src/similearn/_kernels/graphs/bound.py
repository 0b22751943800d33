"""A good mapping of two graphs, from assignment problems."""

import math

from similearn._kernels.compiler import helper, kernel
from similearn._utils.typing import Array

from .assignment import Work, assign
from .problem import STOP, TARGET, Graph, Tables, first_half, total_gain

#: Three matrices with an entry for each two nodes; a mapping; the work of `assign`.
Scratch = tuple[Array, Array, Work]


@helper
def _row_of_three(links: Array, h: int, exists: bool, b: int, q: int) -> tuple[float, float, float]:
    return (
        links[h, b] if exists and q > 0 else 0.0,
        links[h, b + 1] if exists and q > 1 else 0.0,
        links[h, b + 2] if exists and q > 2 else 0.0,
    )


@helper
def _assign_three(links: Array, a: int, p: int, b: int, q: int) -> float:
    """The commonest degrees, padded with zeros, by trying all six assignments."""
    r = _row_of_three(links, a, p > 0, b, q)
    s = _row_of_three(links, a + 1, p > 1, b, q)
    t = _row_of_three(links, a + 2, p > 2, b, q)
    return min(
        r[0] + min(s[1] + t[2], s[2] + t[1]),
        r[1] + min(s[0] + t[2], s[2] + t[0]),
        r[2] + min(s[0] + t[1], s[1] + t[0]),
    )


@kernel
def assign_nodes(x: Graph, y: Graph, tables: Tables, scratch: Scratch, best: Array) -> float:
    """Riesen and Bunke's mapping: each match also gains half of the best assignment of its edges.

    Returns the assignment's own value, which no mapping's gain is below.
    """
    (matrices, trial, work), links = scratch, tables[3]
    hopes = matrices[0]
    for v in range(len(x[0])):
        a = first_half(x, v)
        p = x[2][v, STOP] - a
        for w in range(len(y[0])):
            b = first_half(y, w)
            q = y[2][w, STOP] - b
            if max(p, q) > 3:
                local = assign(links, a, p, b, q, work, trial)
            else:
                local = _assign_three(links, a, p, b, q)
            hopes[v, w] = tables[2][v, w] + local / 2
    return assign(hopes, 0, len(x[0]), 0, len(y[0]), work, best)


@helper
def add_links(x: Graph, v: int, y: Graph, w: int, links: Array, out: Array) -> None:
    """What a match of v and w adds to the gain of each match of their neighbours."""
    for h in range(first_half(x, v), x[2][v, STOP]):
        for k in range(first_half(y, w), y[2][w, STOP]):
            out[x[3][h, TARGET], y[3][k, TARGET]] += links[h, k]


@helper
def _keep_if_better(
    x: Graph, y: Graph, tables: Tables, trial: Array, best: Array, least: float
) -> float:
    gain = total_gain(x, y, tables, trial)
    if gain >= least - 1e-12 * abs(least):
        return least
    for v in range(len(x[0])):
        best[v] = trial[v]
    return gain


@kernel
def _grow(x: Graph, y: Graph, tables: Tables, hopes: Array, partners: Array) -> None:
    """A mapping made one match at a time, each the best beside those before it."""
    n, m = len(x[0]), len(y[0])
    for v in range(n):
        partners[v] = -1
        for w in range(m):
            hopes[v, w] = tables[2][v, w]
    while True:
        least, a, b = math.inf, 0, 0
        for v in range(n):
            for w in range(m if partners[v] < 0 else 0):
                if hopes[v, w] < least:
                    least, a, b = hopes[v, w], v, w
        if least > 0:
            return
        partners[a], hopes[:n, b] = b, math.inf
        add_links(x, a, y, b, tables[3], hopes)


@kernel
def _descend(
    x: Graph, y: Graph, tables: Tables, n_steps: int, scratch: Scratch, best: Array, least: float
) -> float:
    """Frank-Wolfe steps from sharing each node out evenly. Keeps the best corner."""
    (matrices, corner, work), n, m = scratch, len(x[0]), len(y[0])
    shares, slopes, corner_slopes = matrices[0], matrices[1], matrices[2]
    gains, links, even = tables[2], tables[3], 1 / max(n, m)
    for v in range(n):
        for w in range(m):
            shares[v, w], slopes[v, w] = even, gains[v, w]
    for h in range(len(x[3])):
        row, theirs = slopes[x[3][h, TARGET]], y[3]
        for k in range(len(theirs)):
            row[theirs[k, TARGET]] += even * links[h, k]
    for n_done in range(n_steps):
        slope = assign(slopes, 0, n, 0, m, work, corner)
        least = _keep_if_better(x, y, tables, corner, best, least)
        for v in range(n):
            for w in range(m):
                corner_slopes[v, w] = gains[v, w]
        for v in range(n):
            if corner[v] >= 0:
                add_links(x, v, y, corner[v], links, corner_slopes)
        curvature = 0.0
        for v in range(n):
            for w in range(m):
                slope -= slopes[v, w] * shares[v, w]
                change = (corner[v] == w) - shares[v, w]
                curvature += change * (corner_slopes[v, w] - slopes[v, w])
        if slope >= -1e-3 * abs(least) / n:
            if n_done < 2:  # The graphs are so regular that no match stands out. Commit to one.
                _grow(x, y, tables, corner_slopes, corner)
                least = _keep_if_better(x, y, tables, corner, best, least)
            break
        step = -slope / curvature if curvature > -slope else 1.0
        for v in range(n):
            for w in range(m):
                shares[v, w] += step * ((corner[v] == w) - shares[v, w])
                slopes[v, w] += step * (corner_slopes[v, w] - slopes[v, w])
    return least


@kernel
def refine(
    x: Graph, y: Graph, tables: Tables, n_steps: int, scratch: Scratch, best: Array, floor: float
) -> float:
    """Improve the mapping `best`, unless it is at the `floor` already. Returns its gain."""
    n, m, trial = len(x[0]), len(y[0]), scratch[1]
    least = total_gain(x, y, tables, best)
    if n == m:  # So that a graph is at distance zero from itself.
        for v in range(n):
            trial[v] = v
        gain = total_gain(x, y, tables, trial)
        if gain <= least + 1e-12 * abs(least):
            least = gain
            for v in range(n):
                best[v] = v
    if n_steps and least > floor + 1e-12 * abs(floor):
        return _descend(x, y, tables, n_steps, scratch, best, least)
    return least
