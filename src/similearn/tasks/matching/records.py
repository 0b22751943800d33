"""Two tables, or one against itself, ready for their pairs to be compared."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from similearn._utils.typing import Array, Matrix
from similearn.metrics import Metric
from similearn.tables.names import find_column, optional_column

from .comparisons import COMPARISONS, Comparer, count_tokens
from .fields import Field
from .tokens import as_sets, rarities, squared_lengths, weighted


class Records:
    """`sides` holds the fields of each table. Pairs are (left row, right row)."""

    def __init__(
        self,
        left: pd.DataFrame,
        right: pd.DataFrame | None,
        fields: Mapping[Any, Any],
        kinds: Sequence[str],
        missing: Collection[str],
        notations: Sequence[Sequence[str | None]] | None = None,
    ) -> None:
        """`notations` has, for each field, those that its two sides had in training."""

        def read(frame: pd.DataFrame, side: int) -> list[Field]:
            columns = [_column(frame, names[side], names[1 - side]) for names in fields.items()]
            usual = [both[side] for both in notations or [(None, None)] * len(columns)]
            return [Field(*own, missing) for own in zip(columns, kinds, usual, strict=True)]

        self.is_one_table, ours = right is None, read(left, 0)
        self.sides = ours, ours if right is None else read(right, 1)
        self.shape = len(left), len(left if right is None else right)
        whole = _all_words(ours)
        self.words = whole, whole if right is None else _all_words(self.sides[1])

    def fields(self) -> list[tuple[Field, Field]]:
        return list(zip(*self.sides, strict=True))

    def describe(self) -> dict[str, Any]:
        """What is kept of the whole records: how common the words are, and a typical length."""
        tables = self.words[: 2 - self.is_one_table]
        counts = count_tokens(tables, [np.ones(table.shape[0]) for table in tables])
        squares = np.concatenate([squared_lengths(weighted(t, rarities(*counts))) for t in tables])
        return {"words": counts, "square": max(float(np.median(squares)), 1.0)}


def _column(frame: pd.DataFrame, name: Any, other: Any) -> pd.Series:
    """By its name on this side or, failing that, on the other."""
    if optional_column(name, frame.columns) is None:
        name = name if optional_column(other, frame.columns) is None else other
    return frame[find_column(name, frame.columns)]


def _all_words(fields: Sequence[Field], kept: Array | None = None) -> Matrix:
    parts = (
        field.sets["words"][field.codes if kept is None else np.where(kept[:, n], field.codes, -1)]
        for n, field in enumerate(fields)
    )
    return as_sets(sum(parts, next(parts)))


class Evidence:
    """The comparisons of pairs, field after field; and last, the cosine of all their words.

    That cosine sees values that stand in the wrong field.
    """

    def __init__(
        self,
        records: Records,
        states: Sequence[dict[str, Any]],
        whole: dict[str, Any],
        n_jobs: int | None,
    ) -> None:
        described = zip(records.fields(), states, strict=True)
        self.comparers = [Comparer(*sides, state, n_jobs) for sides, state in described]
        self._left_fields, self._whole = records.sides[0], whole
        self._words = [self._weighted(side) for side in records.words]
        self.width = len(states) * len(COMPARISONS) + 1

    def __call__(
        self, pairs: Array, edits: Sequence[Metric | None], weights: Array | None = None
    ) -> Array:
        """With `weights`, it may skip comparisons that have none."""
        wanted = (np.ones(self.width) if weights is None else weights)[:-1] > 0
        parts = zip(self.comparers, edits, wanted.reshape(len(edits), -1), strict=True)
        columns = [compare(pairs, metric, used) for compare, metric, used in parts]
        return np.column_stack([*columns, _cosines(pairs, *self._words)])

    def with_gaps(self, pairs: Array, evidence: Array, kept: Array) -> Array:
        """The same evidence, had the left rows only the values that `kept` marks."""
        is_kept = np.repeat(kept[pairs[:, 0]], len(COMPARISONS), axis=1)
        ours = self._weighted(_all_words(self._left_fields, kept))
        cosines = _cosines(pairs, ours, self._words[1])
        return np.column_stack([np.where(is_kept, evidence[:, :-1], np.nan), cosines])

    def _weighted(self, sets: Matrix) -> tuple[Matrix, Array]:
        words = weighted(sets, rarities(*self._whole["words"]))
        # Or two records of one word each would agree as fully as two whole ones.
        return words, np.maximum(squared_lengths(words), self._whole["square"])


def _cosines(pairs: Array, ours: tuple[Matrix, Array], theirs: tuple[Matrix, Array]) -> Array:
    i, j = pairs.T
    shared = ours[0][i].multiply(theirs[0][j]).sum(axis=1)
    return (shared / np.sqrt(ours[1][i] * theirs[1][j])).astype(np.float32)
