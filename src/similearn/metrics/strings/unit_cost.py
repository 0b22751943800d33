"""Distances that count edits, on RapidFuzz."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from rapidfuzz import distance, process

from similearn._utils.typing import Array, Items

from .alignment import BOTH, QUERY_ONLY, REFERENCE_ONLY, Alignment
from .alphabet import Alphabet, String, check_strings
from .base import StringMetric

_STEPS = {"equal": BOTH, "replace": BOTH, "delete": QUERY_ONLY, "insert": REFERENCE_ONLY}


class _CountsEdits(StringMetric):
    symmetric = non_negative = triangle_inequality = True
    _scorer: ClassVar[Callable[..., int]]
    _query_block = 64  # RapidFuzz puts short queries in SIMD lanes.

    def __init__(self) -> None:
        self._tokens = Alphabet()

    @property
    def _alphabet(self) -> Alphabet:
        return self._tokens

    def _encode(self, items: Items, info: Items, *, query: bool) -> list[String]:
        """RapidFuzz compares tokens by their hashes, so each becomes a number of its own."""
        code = self._alphabet.code
        return [
            item if isinstance(item, str) else [code(token) - 1 for token in item]
            for item in check_strings(items, "queries" if query else "references")
        ]

    def _paired(self, queries: Items, references: Items) -> Array:
        return process.cpdist(queries, references, scorer=type(self)._scorer, dtype=np.int32)

    def _pairwise(self, queries: Items, references: Items) -> Array:
        return process.cdist(queries, references, scorer=type(self)._scorer, dtype=np.int32)


class Hamming(_CountsEdits):
    """The number of positions at which two strings of one length differ.

    Examples
    --------
    >>> Hamming()("karolin", "kathrin")
    3.0
    """

    _scorer = distance.Hamming.distance

    def _paired(self, queries: Items, references: Items) -> Array:
        for query, reference in zip(queries, references, strict=True):
            _check_lengths({len(query), len(reference)})
        return super()._paired(queries, references)

    def _pairwise(self, queries: Items, references: Items) -> Array:
        _check_lengths({*map(len, queries), *map(len, references)})
        return super()._pairwise(queries, references)


def _check_lengths(lengths: set[int]) -> None:
    if len(lengths) > 1:
        raise ValueError(
            f"Hamming compares strings of one length; got {min(lengths)} and {max(lengths)}. "
            "Use Levenshtein."
        )


class Levenshtein(_CountsEdits):
    """The fewest insertions, deletions and substitutions that turn one string into another.

    Examples
    --------
    >>> Levenshtein()("abb", "aa")
    2.0
    """

    _scorer = distance.Levenshtein.distance

    def align(self, query: Any, reference: Any) -> Alignment:
        """One of the shortest edit scripts."""
        both = self._encode_two(query, reference)[0]
        edits = [
            (_STEPS[run.tag], run.tag != "equal")
            for run in distance.Levenshtein.opcodes(*self._encode(both, None, query=True))
            for _ in range(max(run.src_end - run.src_start, run.dest_end - run.dest_start))
        ]
        steps, costs = [step for step, _ in edits], [cost for _, cost in edits]
        return Alignment._of_path(both[0], both[1], steps, costs, sum(costs))
