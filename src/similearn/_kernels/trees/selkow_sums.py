"""The total weight of Selkow's scripts, and how often they use each weight.

Every node is first divided by its weight against the gap. Then a gap weighs 1, so no sum is below
1 and nothing can underflow; a sum that overflows is computed again in logarithms.
"""

import math

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.strings.slots import GAP, Lookup, known, slot_of
from similearn._utils.typing import Array

from .layout import CODE, STOP, Trees, find_levels, first_child, place_of
from .semiring import LARGEST, one, over, plain, plus, times

#: Rows of values for the nodes; the ratio and the chance of each pair of one depth; a forward and
#: a backward table; the levels.
Scratch = tuple[Array, Array, Array, Array]
_LARGEST_LIFT = 200.0


@helper
def _gap_slot(lookup: Lookup, code: int, side: int) -> int:
    return slot_of(lookup, GAP, code) if side else slot_of(lookup, code, GAP)


@helper
def _lift(tree: Array, side: int, lookup: Lookup, logs: Array, inner: Array, nodes: Array) -> float:
    """Row `side` gets the log of each node's children against the gap, less that of its subtree.

    The root keeps the first alone. Returns the largest of the others, in size.
    """
    largest = 0.0
    for v in range(len(tree) - 1, -1, -1):
        below, children, code = 0.0, 0.0, tree[v, CODE]
        for child in range(first_child(tree, v), tree[v, STOP]):
            below += nodes[2, child]
            children += nodes[3, child]
        nodes[2, v] = below + inner[side, known(lookup, code)]
        nodes[3, v] = below + logs[_gap_slot(lookup, code, side)] if v else 0.0
        nodes[side, v] = children - nodes[3, v]
        largest = max(largest, abs(nodes[side, v])) if v else largest
    return largest


@helper
def _sum_lists(
    ratios: Array, first: int, stride: int, p: int, q: int, step: int, table: Array, logs: bool
) -> float:
    """Over the alignments of p children with q. With a `step` of -1, from the lists' ends."""
    table[: q + 1] = one(logs)
    for i in range(p):
        above, row = i * (q + 1), (i + 1) * (q + 1)
        table[row] = last = one(logs)
        for j in range(q):
            both = times(table[above + j], ratios[first + step * (i * stride + j)], logs)
            table[row + j + 1] = last = plus(plus(both, table[above + j + 1], logs), last, logs)
    return table[p * (q + 1) + q]


@kernel
def _forward(
    x: Array, y: Array, lookup: Lookup, weights: Array, n_levels: int, scratch: Scratch, logs: bool
) -> float:
    """The sum for the two lists at the top."""
    nodes, pairs, tables, levels = scratch
    for side in range(2):
        for v in range(1, len(y) if side else len(x)):
            nodes[2 + side, v] = nodes[side, v] if logs else math.exp(nodes[side, v])
    ratios, table, lists = pairs[0], tables[0], 0.0
    for depth in range(n_levels - 1, -1, -1):
        place, stride = levels[depth, 2], levels[depth + 2, 1] - levels[depth + 1, 1]
        for v in range(levels[depth, 0], levels[depth + 1, 0]):
            for w in range(levels[depth, 1], levels[depth + 1, 1]):
                a, b = first_child(x, v), first_child(y, w)
                first, p, q = place_of(levels, depth + 1, a, b), x[v, STOP] - a, y[w, STOP] - b
                lists = _sum_lists(ratios, first, stride, p, q, 1, table, logs)
                own = weights[slot_of(lookup, x[v, CODE], y[w, CODE])]
                own = times(own, times(nodes[2, v], nodes[3, w], logs), logs)
                ratios[place] = times(own, lists, logs)
                place += 1
    return lists


@kernel
def _count(
    x: Array, y: Array, lookup: Lookup, n_levels: int, scratch: Scratch, logs: bool, weight: float,
    uses: Array, inner_uses: Array,
) -> None:  # fmt: skip
    """The chance of each match, from the top down. What is not matched is set against the gap."""
    nodes, pairs, tables, levels = scratch
    ratios, chances, forward, backward = pairs[0], pairs[1], tables[0], tables[1]
    nodes[0, : len(x)], nodes[1, : len(y)], chances[0] = 0.0, 0.0, weight
    for depth in range(n_levels):
        stride = levels[depth + 2, 1] - levels[depth + 1, 1]
        for v in range(levels[depth, 0], levels[depth + 1, 0]):
            for w in range(levels[depth, 1], levels[depth + 1, 1]):
                chance = chances[place_of(levels, depth, v, w)]
                uses[slot_of(lookup, x[v, CODE], y[w, CODE])] += chance
                nodes[0, v] += chance
                nodes[1, w] += chance
                a, b = first_child(x, v), first_child(y, w)
                first, p, q = place_of(levels, depth + 1, a, b), x[v, STOP] - a, y[w, STOP] - b
                last = first + (p - 1) * stride + q - 1
                total = _sum_lists(ratios, first, stride, p, q, 1, forward, logs)
                _sum_lists(ratios, last, stride, p, q, -1, backward, logs)
                for i in range(p):
                    for j in range(q):
                        place = first + i * stride + j
                        rest = backward[(p - 1 - i) * (q + 1) + q - 1 - j]
                        ways = times(
                            times(forward[i * (q + 1) + j], ratios[place], logs), rest, logs
                        )
                        chances[place] = chance * plain(over(ways, total, logs), logs)
    for side in range(2):
        tree = y if side else x
        for v in range(len(tree)):
            for child in range(first_child(tree, v), tree[v, STOP]):
                code, above = tree[child, CODE], nodes[side, v]
                uses[_gap_slot(lookup, code, side)] += max(above - nodes[side, child], 0.0)
                inner_uses[side, known(lookup, code)] += max(weight - above, 0.0)


@kernel
def log_sums(
    queries: Trees, references: Trees, left: Array, right: Array, lookup: Lookup, weights: Array,
    log_weights: Array, log_inner: Array, scratch: Scratch, out: Array, pair_weights: Array,
    uses: Array, inner_uses: Array,
) -> None:  # fmt: skip
    """Unless `pair_weights` is empty, the pairs' expected uses of the weights are added up."""
    nodes, levels = scratch[0], scratch[3]
    for pair in range(len(left)):
        x = queries[0][queries[1][left[pair]] : queries[1][left[pair] + 1]]
        y = references[0][references[1][right[pair]] : references[1][right[pair] + 1]]
        lift = _lift(x, 0, lookup, log_weights, log_inner, nodes)
        logs = max(lift, _lift(y, 1, lookup, log_weights, log_inner, nodes)) > _LARGEST_LIFT
        n_levels = find_levels(x, y, levels)
        total = _forward(x, y, lookup, log_weights if logs else weights, n_levels, scratch, logs)
        if not (logs or total < LARGEST):
            logs = True
            total = _forward(x, y, lookup, log_weights, n_levels, scratch, logs)
        gaps = log_weights[0] + nodes[0, 0] + nodes[1, 0]
        out[pair] = gaps + (total if logs else math.log(total))
        if len(pair_weights):
            _count(x, y, lookup, n_levels, scratch, logs, pair_weights[pair], uses, inner_uses)
