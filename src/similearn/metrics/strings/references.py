"""Encoded references, and pairs of a query and a reference."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from similearn._utils.frozen import read_only_view
from similearn._utils.typing import Array

from .alphabet import Strings

#: Longer strings would underflow in the lanes, and their tables would be large.
_LONGEST_IN_LANES = 400


class References:
    """Encoded references, with a context for each position from 0 to the length."""

    def __init__(self, strings: Strings, contexts: Strings | None = None) -> None:
        if contexts is None:
            size = len(strings.codes) + len(strings)
            contexts = Strings(
                np.zeros(size, np.int32), strings.starts + np.arange(len(strings) + 1)
            )
        self.strings, self.contexts, self.shape = strings, contexts, strings.shape

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(self.strings[rows], self.contexts[rows])

    def _stack_with(self, parts: Sequence[Self]) -> Self:
        strings = self.strings._stack_with([part.strings for part in parts])
        return type(self)(strings, strings._stack_with([part.contexts for part in parts]))


class PairBatch:
    """(query row, reference row) pairs, measured and sorted once for any number of passes.

    `m` and `n` are the lengths of each pair's query and reference.
    """

    def __init__(self, queries: Strings, references: References, pairs: Array) -> None:
        self.queries, self.references = queries, references
        self.pairs = read_only_view(pairs, np.intp)
        self.m = queries.lengths[self.pairs[:, 0]]
        self.n = references.strings.lengths[self.pairs[:, 1]]

    @classmethod
    def aligned(cls, queries: Strings, references: References) -> Self:
        return cls(queries, references, np.arange(len(queries)).repeat(2).reshape(-1, 2))

    @classmethod
    def crossed(cls, queries: Strings, references: References) -> Self:
        """Every pair, query by query."""
        shape = len(queries), len(references.strings)
        return cls(queries, references, np.indices(shape).reshape(2, -1).T)

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(self.queries, self.references, self.pairs[chosen])

    @property
    def texts(self) -> tuple[Array, Array, Array, Array]:
        return *self.queries.arrays, *self.references.strings.arrays

    @property
    def cells(self) -> Array:
        return (self.m + 1) * (self.n + 1)

    @cached_property
    def in_lanes(self) -> Array:
        """The short pairs, by shape."""
        return self.by_shape(np.flatnonzero(np.maximum(self.m, self.n) <= _LONGEST_IN_LANES))

    def by_shape(self, chosen: Array) -> Array:
        """In an order that puts pairs of like lengths side by side."""
        keys = np.zeros(len(chosen), np.uint16)  # Which NumPy sorts in linear time.
        for lengths, per_log, step in (self.n[chosen], 10, 350), (self.m[chosen], 25, 1):
            bands = per_log * np.log1p(np.arange(lengths.max(initial=0) + 1))
            keys += (step * bands.astype(np.uint16))[lengths]
        return chosen[np.argsort(keys, kind="stable")]
