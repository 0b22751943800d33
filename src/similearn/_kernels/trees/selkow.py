"""Selkow's distance, and its mapping.

Only nodes of equal depth can match. Each such pair aligns its two lists of children as strings are
aligned, the deepest pairs first.
"""

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.strings.slots import GAP, Lookup, known, slot_of
from similearn._utils.typing import Array

from .layout import CODE, NUMBER, STOP, Trees, find_levels, first_child, place_of

#: Rows of values for the nodes; a value for each pair of one depth; a table; the levels; partners.
Scratch = tuple[Array, Array, Array, Array, Array]


@helper
def _price_subtrees(
    tree: Array, side: int, lookup: Lookup, costs: Array, inner: Array, nodes: Array
) -> None:
    """Row `side` gets what each subtree costs against the gap. Row 2 is for that inside another."""
    for v in range(len(tree) - 1, -1, -1):
        below, code = 0.0, tree[v, CODE]
        for child in range(first_child(tree, v), tree[v, STOP]):
            below += nodes[2, child]
        slot = slot_of(lookup, GAP, code) if side else slot_of(lookup, code, GAP)
        nodes[side, v], nodes[2, v] = below + costs[slot], below + inner[side, known(lookup, code)]


@helper
def _align_children(x: Array, v: int, y: Array, w: int, depth: int, scratch: Scratch) -> float:
    gaps, matched, table, levels, _ = scratch
    a, b = first_child(x, v), first_child(y, w)
    p, q = x[v, STOP] - a, y[w, STOP] - b
    table[0] = 0.0
    for j in range(q):
        table[j + 1] = table[j] + gaps[1, b + j]
    for i in range(p):
        above, row, deletion = i * (q + 1), (i + 1) * (q + 1), gaps[0, a + i]
        table[row] = last = table[above] + deletion
        pairs = place_of(levels, depth + 1, a + i, b)
        for j in range(q):
            best = min(table[above + j] + matched[pairs + j], table[above + j + 1] + deletion)
            table[row + j + 1] = last = min(best, last + gaps[1, b + j])
    return table[p * (q + 1) + q]


@helper
def _trace(x: Array, y: Array, n_levels: int, scratch: Scratch, partners: Array) -> None:
    """Ties go to a match, then to a deletion."""
    gaps, matched, table, levels, rows = scratch
    rows[: len(x)] = -1
    rows[0] = 0
    for depth in range(n_levels):
        for v in range(levels[depth, 0], levels[depth + 1, 0]):
            w = rows[v]
            if w < 0:
                continue
            _align_children(x, v, y, w, depth, scratch)
            a, b = first_child(x, v), first_child(y, w)
            i, j = x[v, STOP] - a, y[w, STOP] - b
            width = j + 1
            while i and j:
                here, c, d = i * width + j, a + i - 1, b + j - 1
                both = table[here - width - 1] + matched[place_of(levels, depth + 1, c, d)]
                if table[here] == both:
                    rows[c], partners[x[c, NUMBER]] = d, y[d, NUMBER]
                    i, j = i - 1, j - 1
                elif table[here] == table[here - width] + gaps[0, c]:
                    i -= 1
                else:
                    j -= 1


@kernel
def distances(
    queries: Trees, references: Trees, left: Array, right: Array, lookup: Lookup, costs: Array,
    inner: Array, scratch: Scratch, out: Array, partners: Array,
) -> None:  # fmt: skip
    """`inner[side, code]` is the cost of a node whose parent is unmatched too.

    Unless `partners` is empty, it gets each query node's match, pair after pair.
    """
    nodes, matched, _, levels, _ = scratch
    done = 0
    for pair in range(len(left)):
        x = queries[0][queries[1][left[pair]] : queries[1][left[pair] + 1]]
        y = references[0][references[1][right[pair]] : references[1][right[pair] + 1]]
        _price_subtrees(x, 0, lookup, costs, inner, nodes)
        _price_subtrees(y, 1, lookup, costs, inner, nodes)
        n_levels = find_levels(x, y, levels)
        for depth in range(n_levels - 1, -1, -1):
            place = levels[depth, 2]
            for v in range(levels[depth, 0], levels[depth + 1, 0]):
                for w in range(levels[depth, 1], levels[depth + 1, 1]):
                    own = costs[slot_of(lookup, x[v, CODE], y[w, CODE])]
                    matched[place] = own + _align_children(x, v, y, w, depth, scratch)
                    place += 1
        out[pair] = matched[0]
        if len(partners):
            _trace(x, y, n_levels, scratch, partners[done : done + len(x) - 1])
            done += len(x) - 1
