"""Items of unequal lengths, end to end in one array."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .frozen import read_only_view
from .items import concatenate
from .typing import Array


class Ragged:
    """Item k is `entries[starts[k] : starts[k + 1]]`. Indexing takes whole items."""

    def __init__(self, entries: Array, starts: Array) -> None:
        self.entries, self.starts = read_only_view(entries), read_only_view(starts, np.intp)

    @classmethod
    def of_lengths(cls, entries: Array, lengths: Any) -> Self:
        return cls(entries, starts_of(lengths))

    @property
    def lengths(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def arrays(self) -> tuple[Array, Array]:
        """As kernels take them."""
        return self.entries, self.starts

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: Array | slice) -> Self:
        places, starts = self.places(rows)
        return type(self)(self.entries[places], starts)

    def split(self) -> list[Array]:
        """A view of each item."""
        return [self.entries[start:stop] for start, stop in pairwise(self.starts)]

    def places(self, rows: Array | slice) -> tuple[Array, Array]:
        """Where the entries of these items are, and where each item starts among those."""
        first = self.starts[:-1][rows]
        lengths = self.starts[1:][rows] - first
        starts = starts_of(lengths)
        return np.arange(starts[-1]) + np.repeat(first - starts[:-1], lengths), starts

    def _stack_with(self, parts: Sequence[Self]) -> Self:
        # A part without entries may not know their width.
        entries = [part.entries for part in parts if len(part.entries)] or [self.entries]
        if len({own.shape[1:] for own in entries}) > 1:
            raise ValueError("The new items must have as many channels or features as the others.")
        return self.of_lengths(np.concatenate(entries), np.concatenate([p.lengths for p in parts]))


class Bundle:
    """Several collections with a row for each of the same items."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return len(self.parts[0])

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(*(part[rows] for part in self.parts))

    def _stack_with(self, bundles: Sequence[Self]) -> Self:
        return type(self)(*map(concatenate, zip(*(one.parts for one in bundles), strict=True)))


def starts_of(lengths: Any) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.intp)])
