"""What metrics on strings share."""

from abc import abstractmethod
from typing import Any

from similearn._utils.typing import Items
from similearn.metrics.base import Metric

from .alphabet import Alphabet, String, Strings, check_strings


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
