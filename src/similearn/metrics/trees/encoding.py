"""Trees as the tables of `_kernels.trees.layout`."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from similearn._utils.ragged import Bundle, Ragged, starts_of
from similearn._utils.typing import Array
from similearn.metrics.strings.alphabet import Alphabet
from similearn.structures import Tree


class Nodes(NamedTuple):
    """The nodes of several trees in postorder, each tree with its extra root last."""

    codes: Array
    numbers: Array
    sizes: Array
    depths: Array
    starts: Array

    @classmethod
    def of(cls, trees: list[Tree], alphabet: Alphabet) -> "Nodes":
        lengths = np.fromiter(map(len, trees), np.intp, len(trees))

        def column(name: str, of_roots: Array | int) -> Array:
            own = np.fromiter(chain.from_iterable(getattr(tree, name) for tree in trees), np.intp)
            return np.insert(own, lengths.cumsum(), of_roots)

        codes = alphabet.encode([tree._symbols for tree in trees]).codes.astype(np.intp)
        return cls(
            np.insert(codes, lengths.cumsum(), 0),
            column("_postorder", -1),
            column("_sizes", lengths + 1),
            column("_depths", -1) + 1,
            starts_of(lengths + 1),
        )

    @property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def parents(self) -> Array:
        """A parent is the next node that is one level up. An extra root is its own."""
        keys = self.depths * len(self.codes) + np.arange(len(self.codes))
        order = np.argsort(keys)
        found = order[np.searchsorted(keys[order], keys - len(self.codes))]
        return np.where(self.depths > 0, found, np.arange(len(keys)))

    def mirrored(self) -> "Nodes":
        """With all children in the opposite order. Its postorder is the preorder, backwards."""
        owners, rows = self.owners, np.arange(len(self.codes))
        preorder = rows - self.sizes + 1 + self.depths
        order = np.empty_like(rows)
        order[self.starts[owners] + self.starts[owners + 1] - 1 - preorder] = rows
        codes, numbers, sizes, depths = (column[order] for column in self[:4])
        return Nodes(codes, numbers, sizes, depths, self.starts)


def in_postorder(nodes: Nodes) -> Bundle:
    """The trees, their mirror images, and for both the total length of the key roots' subtrees."""
    tables, spans = [], []
    for own in (nodes, nodes.mirrored()):
        owners = own.owners
        first = np.arange(len(owners)) - own.sizes + 1 - own.starts[owners]
        parent_first = np.where(own.depths > 0, first[own.parents()], -1)
        tables.append(Ragged(np.c_[own.codes, own.numbers, first, parent_first], own.starts))
        spans.append(np.bincount(owners, own.sizes * (first != parent_first), len(tables[0])))
    return Bundle(*tables, np.column_stack(spans))


def by_depth(nodes: Nodes) -> Bundle:
    """The trees; and for each, the most nodes at one depth, and the most children of a node."""
    owners, n_trees = nodes.owners, len(nodes.starts) - 1
    order = np.lexsort((nodes.depths, owners))
    degrees = np.bincount(nodes.parents(), nodes.depths > 0, len(owners)).astype(np.intp)[order]
    # Each tree has one child fewer than it has rows.
    stops = 1 + degrees.cumsum() - (nodes.starts[owners] - owners)
    widths = np.bincount(nodes.starts[owners] + nodes.depths, minlength=len(owners))
    extremes = np.zeros((n_trees, 2), np.intp)
    np.maximum.at(extremes, owners, np.c_[widths, degrees])
    table = np.c_[nodes.codes[order], nodes.numbers[order], stops]
    return Bundle(Ragged(table, nodes.starts), extremes)
