"""The two ways to edit a tree, each with its encoding, its cost and its kernels."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from similearn._kernels.strings.slots import Lookup
from similearn._kernels.trees import mapping_sums, selkow, selkow_sums, zhang_shasha
from similearn._utils.memory import check_memory
from similearn._utils.ragged import Bundle, Ragged
from similearn._utils.typing import Array

_NOTHING = np.empty(0, np.intp)
#: Several minutes of one core.
_MOST_CELLS = 1e11


class TreePairs(NamedTuple):
    """(`queries[left[k]]`, `references[right[k]]`)."""

    queries: Bundle
    references: Bundle
    left: Array
    right: Array

    @property
    def sizes(self) -> tuple[Array, Array]:
        """With the extra root."""
        return self.queries.parts[0].lengths[self.left], self.references.parts[0].lengths[
            self.right
        ]

    @property
    def summaries(self) -> tuple[Array, Array]:
        return self.queries.parts[-1][self.left], self.references.parts[-1][self.right]

    def arguments(self, table: int = 0, chosen: Any = slice(None)) -> tuple[Any, Any, Array, Array]:
        sides = self.queries.parts[table].arrays, self.references.parts[table].arrays
        return *sides, np.array(self.left[chosen]), np.array(self.right[chosen])

    def check_memory(self, n_bytes: Array, cure: str) -> int:
        """For the pair that needs most."""
        n, m = (sizes[n_bytes.argmax()] - 1 for sizes in self.sizes)
        check_memory(n_bytes.max(), f"Comparing trees of {n} and {m} nodes", cure)
        return int(n_bytes.max())


def node_work(pairs: TreePairs, *, may_mirror: bool = True) -> Array:
    """The cells of Zhang and Shasha's recursion."""
    cells = np.multiply(*pairs.summaries)
    cells = np.minimum(cells[:, 0], cells[:, 1]) if may_mirror else cells[:, 0]
    if cells.max(initial=0) > _MOST_CELLS:
        n, m = (sizes[cells.argmax()] - 1 for sizes in pairs.sizes)
        raise ValueError(
            f"Trees of {n} and {m} nodes, of these shapes, take {cells.max():.0e} steps to compare "
            f"node by node, and the limit is {_MOST_CELLS:.0e}. Use Selkow's distance."
        )
    return cells


def cheapest_by_node(
    pairs: TreePairs, lookup: Lookup, costs: Array, *, trace: bool
) -> tuple[Array, Array]:
    """The distances and, if `trace`, the partners."""
    (n, m), values = pairs.sizes, np.empty(len(pairs.left))
    cells = pairs.check_memory(16 * n * m, "Use Selkow's distance") // 16
    longest = max(n.max(), m.max())
    scratch = (
        np.empty((2, longest)),
        np.empty(cells),
        np.empty(cells),
        np.empty((longest, 2), np.intp),
    )
    partners = Ragged.of_lengths(_NOTHING, n - 1)
    found = np.full(partners.starts[-1], -1) if trace else _NOTHING
    for table, chosen in _by_direction(pairs, may_mirror=True):
        places = partners.places(chosen)[0] if trace else _NOTHING
        out, own = np.empty(len(chosen)), found[places]
        zhang_shasha.distances(*pairs.arguments(table, chosen), lookup, costs, scratch, out, own)
        values[chosen], found[places] = out, own
    return values, found


def sum_by_node(
    pairs: TreePairs, lookup: Lookup, weights: tuple[Array, Array], n_states: int, counted: Array
) -> tuple[Array, Array]:
    """The logs of the sums. Unless the pairs' weights `counted` are empty, the weights' uses."""
    (n, m), values, n_copies = pairs.sizes, np.empty(len(pairs.left)), 1 + bool(len(counted))
    size = 8 * n_copies * (1 + n_states)
    cells = pairs.check_memory(size * n * m, "Use BernardTreeEdit") // size
    longest, uses = max(n.max(), m.max()), np.zeros(len(weights[0]) * (n_copies - 1))
    shapes = (2, longest), (n_copies, cells), (n_copies, cells * n_states), (2, longest * n_states)
    scratch: Any = tuple(map(np.empty, shapes))
    for table, chosen in _by_direction(pairs, may_mirror=n_states == 1):
        out, own = np.empty(len(chosen)), counted[chosen] if len(counted) else np.empty(0)
        mapping_sums.log_sums(
            *pairs.arguments(table, chosen), lookup, *weights, n_states, scratch, out, own, uses
        )
        values[chosen] = out
    return values, uses


def _by_direction(pairs: TreePairs, *, may_mirror: bool) -> Iterator[tuple[int, Array]]:
    """The recursion is slow on trees that lean right, and mirroring both changes no value."""
    cells = np.multiply(*pairs.summaries)
    is_mirrored = (cells[:, 1] < cells[:, 0]) & may_mirror
    yield 0, np.flatnonzero(~is_mirrored)
    yield 1, np.flatnonzero(is_mirrored)


def subtree_work(pairs: TreePairs) -> Array:
    """A bound on the pairs of nodes of equal depth."""
    (n, m), (ours, theirs) = pairs.sizes, pairs.summaries
    return np.minimum(n * theirs[:, 0], m * ours[:, 0])


def cheapest_by_subtree(
    pairs: TreePairs, lookup: Lookup, costs: Array, inner: Array, *, trace: bool
) -> tuple[Array, Array]:
    longest, n_pairs, cells = _subtree_sizes(pairs, 1)
    floats = np.empty((3, longest)), np.empty(n_pairs), np.empty(cells)
    scratch = *floats, np.empty((longest + 2, 3), np.intp), np.empty(longest, np.intp)
    values, found = np.empty(len(pairs.left)), np.full(trace * np.sum(pairs.sizes[0] - 1), -1)
    selkow.distances(*pairs.arguments(), lookup, costs, inner, scratch, values, found)
    return values, found


def sum_by_subtree(
    pairs: TreePairs, lookup: Lookup, weights: tuple[Array, Array], log_inner: Array, counted: Array
) -> tuple[Array, Array]:
    """As `sum_by_node`. The uses are the slots', and then the inner nodes'."""
    longest, n_pairs, cells = _subtree_sizes(pairs, 2)
    floats = np.empty((4, longest)), np.empty((2, n_pairs)), np.empty((2, cells))
    scratch, values = (*floats, np.empty((longest + 2, 3), np.intp)), np.empty(len(pairs.left))
    uses, inner_uses = np.zeros(len(weights[0])), np.zeros(log_inner.shape)
    selkow_sums.log_sums(
        *pairs.arguments(), lookup, *weights, log_inner, scratch, values, np.array(counted), uses,
        inner_uses,
    )  # fmt: skip
    return values, np.r_[uses, inner_uses.ravel()]


def _subtree_sizes(pairs: TreePairs, n_copies: int) -> tuple[int, int, int]:
    (ours, theirs), n_pairs = pairs.summaries, subtree_work(pairs)
    cells = (ours[:, 1] + 1) * (theirs[:, 1] + 1)
    pairs.check_memory(8 * n_copies * (n_pairs + cells), "Split the trees")
    return np.max(pairs.sizes), n_pairs.max(), cells.max()
