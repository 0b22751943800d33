"""A shard's tuples as an endless sequence, of which any stretch can be had again."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.typing import Array
from similearn.learners.online._stream import Drawn, Tuples


class Cycle(Protocol):
    def between(self, span: slice, seed: list[int]) -> Iterator[Tuples]: ...


class DrawnCycle:
    """Fresh tuples from labels."""

    def __init__(self, labels: Labels, kind: str) -> None:
        self._stream = Drawn(labels, kind, 0)

    def between(self, span: slice, seed: list[int]) -> Iterator[Tuples]:
        return self._stream.draw(span.stop - span.start, np.random.default_rng([*seed, span.start]))


class ListedCycle:
    """The same tuples in every pass; with a `seed`, in a new order each time."""

    def __init__(self, tuples: Tuples, seed: list[int] | None) -> None:
        self._count, self._shuffles = len(tuples.rows), seed is not None
        order = (
            slice(None) if seed is None else np.random.default_rng(seed).permutation(self._count)
        )
        self._tuples = tuples.part(order)

    def between(self, span: slice, seed: list[int]) -> Iterator[Tuples]:
        count = self._count
        for number in range(span.start // count, -(-span.stop // count)):
            first, stop = span.start - number * count, span.stop - number * count
            places = np.arange(max(first, 0), min(stop, count))
            if self._shuffles:
                # A stride that is coprime to the count reorders a pass without listing it.
                stride, offset = np.random.default_rng([*seed, number]).integers(count, size=2)
                while math.gcd(stride, count) != 1:
                    stride += 1
                places = (places * stride + offset) % count
            yield self._tuples.part(places)


def taken_by(position: int, counts: Array) -> Array:
    """How many tuples each shard has given, after so many in all.

    In a pass, the shards take turns until each has given its count. That is the order in which the
    tuples were dealt, so the mini-batches are those of a single process.
    """
    n_passes, rest = divmod(position, int(counts.sum()))
    turns = range(int(counts.max()))
    n_turns = bisect_right(turns, rest, key=lambda turn: np.minimum(counts, turn).sum()) - 1
    taken = np.minimum(counts, n_turns)
    taken[np.flatnonzero(counts > n_turns)[: rest - taken.sum()]] += 1
    return n_passes * counts + taken
