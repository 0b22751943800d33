"""Supervision as a stream of tuples, in the arrays that the kernels take."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from similearn._utils.items import take
from similearn._utils.labels import Labels
from similearn._utils.memory import slices
from similearn._utils.typing import Array
from similearn.constraints import Constraints, Pairs
from similearn.search.sampling import TripletSampler

_BLOCK = 2**16


class Tuples(NamedTuple):
    """`signs` is +1 for a similar pair and -1 for a dissimilar one; +1 for any other tuple."""

    rows: Array
    signs: Array
    weights: Array
    #: What was observed of each pair.
    values: Any = None
    #: The class of every row of the batch, for an update that searches them.
    codes: Array = np.zeros(0, np.intp)

    def part(self, which: slice | Array) -> "Tuples":
        return Tuples._make([*(take(column, which) for column in self[:4]), self.codes])


class Stream(Protocol):
    def one_pass(self, rng: np.random.Generator) -> Iterator[Tuples]:
        """Blocks of bounded size."""


class Listed:
    """The same tuples in every pass."""

    def __init__(self, tuples: Tuples, *, shuffle: bool) -> None:
        self._tuples, self._shuffle = tuples, shuffle

    def one_pass(self, rng: np.random.Generator) -> Iterator[Tuples]:
        count = len(self._tuples.rows)
        order = rng.permutation(count) if self._shuffle else None
        for block in slices(count, _BLOCK):
            yield self._tuples.part(block if order is None else order[block])


class Drawn:
    """Fresh pairs or triplets from labels in every pass. Half of the pairs are similar."""

    def __init__(self, labels: Labels, kind: str, count: int) -> None:
        self._sampler, self._kind, self._count = TripletSampler(labels), kind, count

    def one_pass(self, rng: np.random.Generator) -> Iterator[Tuples]:
        return self.draw(self._count, rng)

    def draw(self, n_tuples: int, rng: np.random.Generator) -> Iterator[Tuples]:
        for block in slices(n_tuples, _BLOCK):
            count = block.stop - block.start
            rows, signs = self._sampler.draw(count, rng), np.ones(count)
            if self._kind == "pairs":
                similar = rng.random(count) < 0.5
                rows = np.column_stack([rows[:, 0], np.where(similar, rows[:, 1], rows[:, 2])])
                signs[~similar] = -1
            yield Tuples(rows, signs, np.ones(count))


def count_per_pass(n_rows: int, n_constraints: Any) -> int:
    """The tuples that a pass of `fit` draws from so many labelled rows."""
    if n_constraints != "auto":
        return int(n_constraints)
    return max(n_rows, min(max(10 * n_rows, 2000), 200_000))


def as_tuples(constraints: Constraints) -> Tuples:
    """Writeable copies: Numba would compile afresh for read-only arrays."""
    rows, weights = constraints.indices.copy(), constraints.weights.copy()
    if isinstance(constraints, Pairs):
        return Tuples(rows, 2.0 * constraints.similar - 1, weights, constraints.values)
    return Tuples(rows, np.ones(len(rows)), weights)
