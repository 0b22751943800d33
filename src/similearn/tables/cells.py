"""A column as its distinct values, and the ways to write that a value is missing."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from similearn._utils.typing import Array

#: These are missing even as a class label, where "none" or "-" may well be a class.
SURELY_MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "null", "?", "<na>", "\\n", "#n/a", "#na", "#null!"]
)
MISSING = SURELY_MISSING | {
    *("none", "nil", "nat", "missing", "unknown", "not available", "n.d.", "(blank)", "(null)"),
    *("-", "--", "---", "–", "—", ".", "..", "#div/0!", "#value!", "#ref!", "#num!", "#name?"),
}


#: As pandas writes whole numbers in a column with gaps, and as NumPy's savetxt does.
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,14})(\.0|(\.\d+)?[eE]\+\d\d)?")


def spellings(usual: frozenset[str], more: Iterable[Any], fewer: Iterable[Any]) -> frozenset[str]:
    """`usual` with the user's additions and exceptions."""
    more, fewer = ({as_text(word).casefold() for word in words} for words in (more, fewer))
    return usual.union(more).difference(fewer)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def as_text(value: Any) -> str:
    """One spelling for what formats store differently: 1 and 1.0, padded and plain."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", " ".join(value.split()))
    if is_number(value) and (isinstance(value, Integral) or float(value).is_integer()):
        return str(int(value))
    return str(value)


def _is_whole(text: str) -> bool:
    return _WHOLE.fullmatch(text) is not None and float(text) % 1 == 0 and abs(float(text)) < 1e15


class Cells:
    """Row i holds `texts[codes[i]]`, or is missing if its code is -1.

    `stored` has the value of each text that the file stored as a number, and NaN for the others.
    """

    def __init__(self, column: pd.Series, missing: Collection[str] = MISSING) -> None:
        self.name, self._index = column.name, column.index
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:
            raise TypeError(f"The column {self.name!r} holds lists or other objects.") from None
        values = distinct.tolist()
        texts = np.array([as_text(value) for value in values], object)
        texts[[text.casefold() in missing for text in texts]] = None
        if all(text is None or _is_whole(text) for text in texts):
            texts[:] = [text and str(int(float(text))) for text in texts]
        merged, self.texts = pd.factorize(texts)
        self.codes: Array = np.append(merged, -1)[codes]
        self.counts: Array = np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]
        self.stored = np.full(len(self.texts), np.nan)
        for code, value in zip(merged, values, strict=True):
            if type(value) is not str and code >= 0 and is_number(value):
                self.stored[code] = value

    def spread(self, values: Any, missing: Any) -> Array:
        """From a value for each text to one for each row."""
        return np.append(values, np.array([missing], np.asarray(values).dtype))[self.codes]

    def by_row(self, missing: str | None = None) -> Array:
        return self.spread(self.texts, missing)

    def share(self, mask: Array) -> float:
        """Of the rows that are not missing, those whose text is marked."""
        return float(self.counts[mask].sum() / max(self.counts.sum(), 1))

    def first(self, mask: Array) -> tuple[str, str]:
        """The first marked text, and a phrase that says where it is."""
        row = int(self.spread(mask, False).argmax())
        text = self.texts[self.codes[row]]
        shown = text if len(text) <= 40 else text[:37] + "..."
        return shown, f"{shown!r} in column {self.name!r}, {place(self._index, row)},"


def place(index: pd.Index, row: int) -> str:
    """A file's reader names its index "line"."""
    return f"{index.name or 'row'} {index[row]}"
