"""How kernels see a tree: a row of integers for each node, and one for a root above the real one.

That extra root has the gap's code. `metrics.trees.encoding` builds the tables.
"""

from similearn._kernels.compiler import helper
from similearn._utils.typing import Array

#: The rows of all the trees, and where each tree starts.
Trees = tuple[Array, Array]

#: The label's code, and the node's number in its `Tree`.
CODE, NUMBER = 0, 1
#: In postorder: the row at which the node's subtree starts, and that of its parent's.
FIRST, PARENT_FIRST = 2, 3
#: In order of depth: the row after the node's last child.
STOP = 2


@helper
def is_key_root(tree: Array, node: int) -> bool:
    """Whether it tops a path of first children."""
    return tree[node, FIRST] != tree[node, PARENT_FIRST]


@helper
def first_child(tree: Array, node: int) -> int:
    return tree[node - 1, STOP] if node else 1


@helper
def find_levels(x: Array, y: Array, levels: Array) -> int:
    """The number of depths that both trees reach.

    Row k of `levels` gets where depth k starts in x and in y, and where its pairs of nodes start
    in a flat table.
    """
    a, b, c, d, offset, depth = 0, 1, 0, 1, 0, 0
    while True:
        levels[depth, 0], levels[depth, 1], levels[depth, 2] = a, c, offset
        if a == b or c == d:
            levels[depth + 1, 0], levels[depth + 1, 1] = b, d
            return depth
        offset += (b - a) * (d - c)
        a, b, c, d, depth = b, x[b - 1, STOP], d, y[d - 1, STOP], depth + 1


@helper
def place_of(levels: Array, depth: int, v: int, w: int) -> int:
    width = levels[depth + 1, 1] - levels[depth, 1]
    return levels[depth, 2] + (v - levels[depth, 0]) * width + w - levels[depth, 1]
