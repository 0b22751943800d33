"""Finding an edit operation's place in a table. See `metrics.strings.operations`."""

from similearn._kernels.compiler import helper
from similearn._utils.typing import Array

#: A full grid of slots, or an empty one; then the listed operations by rows, as in a CSR matrix.
Lookup = tuple[Array, Array, Array]
GAP = 0


@helper
def known(lookup: Lookup, code: int) -> int:
    """The tables have one row and one column for all the symbols outside the alphabet."""
    return min(code, len(lookup[1]) - 2)


@helper
def slot_of(lookup: Lookup, query: int, reference: int) -> int:
    """The slot for the codes of a query's symbol and a reference's; either may be the gap."""
    grid, starts, columns = lookup
    unseen = len(starts) - 2
    u, v = min(query, unseen), min(reference, unseen)
    if u == v and query != reference:
        return len(columns) + unseen
    if len(grid):
        return grid[u, v]
    low, high = starts[u], starts[u + 1]
    while high - low > 1:  # Every row lists the gap, so its first column is never past v.
        middle = (low + high) // 2
        low, high = (middle, high) if columns[middle] <= v else (low, middle)
    return low if columns[low] == v else len(columns) + v
