"""References arranged for the kernels `scan` and `tree_search`."""

from functools import cached_property

import numpy as np

from similearn._kernels.strings.lane_rows import LANES
from similearn._kernels.strings.tree_search import N_BITS
from similearn._utils.typing import Array

from .references import References

Tree = tuple[Array, Array, Array]


class Candidates:
    """References by length, with their symbols numbered from 1 so that a profile is small."""

    def __init__(self, references: References) -> None:
        self.references, codes = references, references.strings.codes
        table = np.zeros(codes.max(initial=0) + 1, np.int32)
        table[codes] = table[0] = 1
        self.symbols = np.flatnonzero(table)
        table[self.symbols] = np.arange(len(self.symbols))
        self.numbers, self.lengths = table[codes], references.strings.lengths
        order = np.argsort(self.lengths, kind="stable")
        self._groups = np.split(order, np.flatnonzero(np.diff(self.lengths[order])) + 1)

    @cached_property
    def blocks(self) -> Array:
        """Rows of one length for each lane; the last block of a length repeats some."""
        filled = [np.resize(rows, -(-len(rows) // LANES) * LANES) for rows in self._groups]
        return np.concatenate(filled).reshape(-1, LANES)

    def tree(self, n_states: int) -> Tree:
        """A prefix tree for each length, as groups, nodes and members.

        A group is (length, first root, stop). A node is (symbol, extra, first child, stop), where
        a leaf's children are places in the members, which are rows. With several states the extra
        is the place of the context's moves; with one, it has a bit for each symbol further down.
        """
        groups, nodes, members, n_nodes, n_members = [], [], [], 0, 0
        for rows in self._groups:
            own, order, n_roots = self._tree_of(rows, n_states, n_nodes, n_members)
            groups.append((self.lengths[rows[0]], n_nodes, n_nodes + n_roots))
            nodes.append(own)
            members.append(rows[order])
            n_nodes, n_members = n_nodes + len(own), n_members + len(rows)
        return np.array(groups, np.intp), np.concatenate(nodes), np.concatenate(members)

    def _tree_of(
        self, rows: Array, n_states: int, first_node: int, first_member: int
    ) -> tuple[Array, Array, int]:
        strings, contexts = self.references.strings, self.references.contexts
        depths = np.arange(self.lengths[rows[0]] + 1)[:, None]
        # A label is a symbol, with the context after it. The roots have a context alone.
        labels = contexts.codes[contexts.starts[rows] + depths].astype(np.int64) * (n_states > 1)
        labels[1:] += self.numbers[strings.starts[rows] + depths[:-1]].astype(np.int64) << 32
        order = np.lexsort(labels[::-1])
        labels, opens = labels[:, order], np.ones(labels.shape, bool)
        opens[:, 1:] = np.logical_or.accumulate(labels[:, 1:] != labels[:, :-1])
        numbers = first_node + np.cumsum(opens).reshape(opens.shape) - 1
        below = np.vstack([numbers[1:], first_member + np.arange(len(rows))])
        if n_states > 1:
            extras = (labels[opens] & (2**32 - 1)) * n_states**2
        else:
            bits = np.zeros_like(labels)
            bits[:-1] = np.bitwise_or.accumulate(1 << (labels[:0:-1] >> 32) % N_BITS)[::-1]
            extras = np.bitwise_or.reduceat(bits.ravel(), np.flatnonzero(opens))
        fields = labels[opens] >> 32, extras, below[opens], below[np.roll(opens, -1, axis=1)] + 1
        return np.column_stack(fields), order, int(opens[0].sum())
