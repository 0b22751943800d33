"""What metrics on strings share."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from similearn._utils.typing import Array, Items
from similearn.metrics.base import Metric

from .alphabet import Alphabet, String, Strings, check_strings

#: Cells of a dynamic programme between two returns to Python, where Ctrl-C is noticed.
CELLS_PER_CALL = 20_000_000


class StringMetric(Metric):
    """A metric on text or on sequences of tokens, which it encodes by its alphabet."""

    input_kind = "string"
    _query_block = 16

    @property
    @abstractmethod
    def _alphabet(self) -> Alphabet: ...

    def _check_whole(self, items: Items, name: str) -> list[String]:
        return check_strings(items, name)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Any:
        return self._alphabet.encode(check_strings(items, "queries" if query else "references"))

    def _encode_two(self, query: Any, reference: Any) -> tuple[list[String], Strings]:
        both = check_strings([query], "the query") + check_strings([reference], "the reference")
        return both, self._alphabet.encode(both)


def cut_by_work(work: Array, most: float = CELLS_PER_CALL) -> Iterator[slice]:
    """Consecutive slices, each with about `most` of the work, and at least one entry."""
    if 0 < work.sum() <= most:
        return iter([slice(0, len(work))])
    firsts = np.unique((np.cumsum(work) - work) // most, return_index=True)[1].tolist()
    return map(slice, firsts, [*firsts[1:], len(work)])
