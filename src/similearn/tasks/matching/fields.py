"""Which columns are compared, and each one's values in the forms that comparing needs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from similearn._utils.typing import Array
from similearn._utils.validation import warn
from similearn.tables.cells import Cells
from similearn.tables.names import find_column, listed, optional_column
from similearn.tables.notation import as_dates, read_dates, read_numbers
from similearn.tables.roles import is_named_as_id, is_row_name

from .tokens import simplified, triples, words

_READERS = {"number": read_numbers, "date": read_dates}
#: The share of a field's values that must be numbers, or dates, for it to be compared as such.
_MOSTLY = 0.8
_LONGEST, _LEAST_COUNT = 1000, 20


def choose_fields(
    fields: Sequence[Any] | Mapping[Any, Any] | None,
    left: pd.DataFrame,
    right: pd.DataFrame,
    matches: Array,
    labels: Any,
) -> dict[Any, Any]:
    """Each field's name in the left table, and in the right. `labels` are the left rows'."""
    if isinstance(fields, str):
        raise TypeError(f"fields is a list: pass [{fields!r}].")
    if fields is not None:
        named = fields.items() if isinstance(fields, Mapping) else zip(fields, fields, strict=True)
        chosen = {find_column(a, left.columns): find_column(b, right.columns) for a, b in named}
    else:
        chosen = {
            name: other
            for name in left
            if (other := optional_column(name, right.columns)) is not None
            if not _only_numbers_rows(name, left[name], right[other], matches)
            if not _holds_labels(name, left[name], labels)
        }
    if not chosen:
        raise ValueError(
            f"There is no field to compare among {listed(left)}. Name some with fields=."
            if left is right
            else f"The tables share no field but ids: one has {listed(left)}, the other "
            f"{listed(right)}. Say which belong together with fields=."
        )
    return chosen


def _only_numbers_rows(name: Any, left: pd.Series, right: pd.Series, matches: Array) -> bool:
    """Near ids say where two records stand in their files, which says nothing of new ones."""
    if is_row_name(name) or (_counts_up(left) and _counts_up(right)):
        return True
    if not is_named_as_id(name):
        return False
    ours, theirs = (
        Cells(c.iloc[r]).by_row() for c, r in zip((left, right), matches.T, strict=True)
    )
    known = pd.notna(ours) & pd.notna(theirs)
    return bool(2 * np.sum(ours[known] == theirs[known]) <= known.sum())


def _counts_up(column: pd.Series) -> bool:
    steps = pd.to_numeric(column[:1000].astype(str), errors="coerce").diff()[1:]
    return len(steps) >= _LEAST_COUNT and bool((steps == 1).all())


def _holds_labels(name: Any, column: pd.Series, labels: Any) -> bool:
    if labels is None:
        return False
    ours, theirs = (Cells(pd.Series(list(c), dtype=object)).by_row("") for c in (column, labels))
    if is_same := bool((ours == theirs).all()):
        warn(f"The column {name!r} holds the labels, so it is not compared.")
    return is_same


def kind_of(columns: Sequence[pd.Series], missing: Collection[str]) -> str:
    """Whether it holds a "number", a "date" or "text". Records may have stray words."""
    cells = Cells(
        pd.concat([c.iloc[:: len(c) // 500 + 1].astype(object) for c in columns]), missing
    )
    if not len(cells.texts):
        return "text"
    shares = {kind: cells.share(read(cells).is_read) for kind, read in _READERS.items()}
    return next((kind for kind in shares if shares[kind] >= _MOSTLY), "text")


class Field:
    """Row i has the distinct value `codes[i]`, or none if that is -1.

    `texts`, `numbers` (NaN for a word) and the rows of `sets` are those of the distinct values.
    """

    def __init__(
        self, column: pd.Series, kind: str, usual: str | None, missing: Collection[str]
    ) -> None:
        """The `usual` notation decides where both read equally many values."""
        cells, self.notation = Cells(column, missing), usual
        texts, numbers = cells.texts.copy(), np.full(len(cells.texts), np.nan)
        if kind != "text" and len(texts):
            readings = _READERS[kind](cells).values
            given = column.attrs.get("decimal" if kind == "number" else "dates")
            self.notation = given or max(
                readings, key=lambda name: (cells.share(np.isfinite(readings[name])), name == usual)
            )
            numbers = readings[self.notation]
        if kind == "date":  # So that one wrong digit is one edit, however the date was written.
            texts[np.isfinite(numbers)] = as_dates(numbers[np.isfinite(numbers)]).strftime("%Y%m%d")
        self.texts = np.array([simplified(text[:_LONGEST]) for text in texts], object)
        self.numbers = numbers
        self.codes = cells.spread(np.where(self.texts == "", -1, np.arange(len(texts))), -1)
        # The last row is empty, for the code -1.
        self.sets = {"words": words([*self.texts, ""]), "triples": triples([*self.texts, ""])}
