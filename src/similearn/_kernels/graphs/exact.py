"""The best mapping of two small graphs, by depth-first branch and bound."""

from similearn._kernels.compiler import helper, kernel
from similearn._utils.typing import Array

from .assignment import assign
from .bound import Scratch, add_links
from .problem import STOP, TARGET, Graph, Tables, first_half

#: For each depth: the gains, with the links to the matches so far; the gain so far. Then six rows
#: of integers.
Stack = tuple[Array, Array, Array]
_UNDECIDED = -2


@helper
def _order_nodes(x: Graph, order: Array, scores: Array) -> None:
    """Each next node has the most neighbours before it, so that links count early."""
    n = len(x[0])
    for v in range(n):
        scores[v] = x[2][v, STOP] - first_half(x, v)
    for depth in range(n):
        top = 0
        for v in range(n):
            top = v if scores[v] > scores[top] else top
        order[depth], scores[top] = top, -(n + 1) * n
        for h in range(first_half(x, top), x[2][top, STOP]):
            scores[x[3][h, TARGET]] += n


@helper
def _open_links(
    x: Graph, v: int, y: Graph, w: int, links: Array, chosen: Array, taken: Array
) -> float:
    """A floor for the links between the open neighbours of v and of w."""
    total, n_ours, n_theirs, least = 0.0, 0, 0, 0.0
    for h in range(first_half(x, v), x[2][v, STOP]):
        if chosen[x[3][h, TARGET]] == _UNDECIDED:
            own, n_theirs = 0.0, 0
            for k in range(first_half(y, w), y[2][w, STOP]):
                if not taken[y[3][k, TARGET]]:
                    own, n_theirs = min(own, links[h, k]), n_theirs + 1
            total, n_ours, least = total + own, n_ours + 1, min(least, own)
    return max(total, n_theirs * least)


@kernel
def search(
    x: Graph, y: Graph, tables: Tables, scratch: Scratch, stack: Stack, best: Array, least: float
) -> None:
    """Put the best mapping in `best`, if its gain is below `least`."""
    (matrices, trial, work), (gains, totals, integers) = scratch, stack
    order, chosen, taken = integers[0], integers[1], integers[2]
    favourites, tried, columns = integers[3], integers[4], integers[5]
    n, m, links, hopes = len(x[0]), len(y[0]), tables[3], matrices[0]
    _order_nodes(x, order, chosen)
    chosen[:n], taken[:m], totals[0] = _UNDECIDED, 0, 0.0
    for v in range(n):
        for w in range(m):
            gains[0, v, w] = tables[2][v, w]
    depth, tried[0] = 0, -1
    while depth >= 0:
        if tried[depth] < 0:  # A new branch. It is entered only if its floor is low enough.
            n_open = 0
            for w in range(m):
                if not taken[w]:
                    for row in range(n - depth):
                        v = order[depth + row]
                        local = _open_links(x, v, y, w, links, chosen, taken)
                        hopes[row, n_open] = gains[depth, v, w] + local / 2
                    columns[n_open], n_open = w, n_open + 1
            floor = totals[depth] + assign(hopes, 0, n - depth, 0, n_open, work, trial)
            is_lower = floor < least - 1e-12 * abs(least)
            if is_lower and depth == n:
                least = floor
                for v in range(n):
                    best[v] = chosen[v]
            if depth == n or not is_lower:
                depth -= 1
                continue
            favourites[depth] = columns[trial[0]] if trial[0] >= 0 else m
        v = order[depth]
        if chosen[v] >= 0:
            taken[chosen[v]] = 0
        # The choices, of which m is no match, go round from the assignment's favourite.
        w = m
        while True:
            tried[depth] += 1
            w = (favourites[depth] + tried[depth]) % (m + 1)
            if w == m or not taken[w]:
                break
        if tried[depth] > m:
            chosen[v], depth = _UNDECIDED, depth - 1
            continue
        for a in range(n):
            for b in range(m):
                gains[depth + 1, a, b] = gains[depth, a, b]
        chosen[v], totals[depth + 1] = -1, totals[depth]
        if w < m:
            chosen[v], taken[w] = w, 1
            totals[depth + 1] += gains[depth, v, w]
            add_links(x, v, y, w, links, gains[depth + 1])
        depth += 1
        tried[depth] = -1
