"""Numbers and dates that are written as text, in either of two notations."""

import contextlib
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from similearn._utils.silence import ignoring_warnings
from similearn._utils.typing import Array

from .cells import Cells

_CURRENCY = r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b"
_NOT_PLAIN = re.compile(r"[^0-9.eE+\- ]")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_TIME = r"(?:[T, ]+\d{1,2}:\d\d.{0,24})?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_CLEAR_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|(?:[a-z]{3,9}, )?"
    rf"(?:{_DAY}[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -]\d\d(?:\d\d)?){_TIME}",
    re.IGNORECASE,
)
_EITHER_DATE = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d)({_TIME})")
_EPOCH = pd.Timestamp(0, unit="s")


@dataclass(frozen=True)
class Reading:
    """A column's distinct texts in each notation; NaN for those that it cannot read."""

    cells: Cells
    #: "number" or "date".
    role: str
    values: dict[str, Array]

    @property
    def is_read(self) -> Array:
        return np.logical_or(*map(np.isfinite, self.values.values()))

    @property
    def possible(self) -> list[str]:
        """The notations that read every text."""
        return [name for name, values in self.values.items() if np.isfinite(values).all()]

    def settled(self, given: str | None, elsewhere: Collection[str], usual: str | None) -> Array:
        """A value for each row.

        The notation is the `given` one, or the only one that fits this column, or the one that the
        table's other columns show (`elsewhere`), or the `usual` one.
        """
        option = "decimal" if self.role == "number" else "dates"
        names, (one, other) = list(self.values), self.values.values()
        possible = [name for name in self.possible if given in (None, name)]
        if not self.is_read.all():
            text, where = self.cells.first(~self.is_read)
            raise ValueError(
                f"{where} is not a {self.role}. Correct it, or use missing=[{text!r}] or "
                f"categorical=[{self.cells.name!r}]."
            )
        is_share = np.array([text.endswith("%") for text in self.cells.texts], bool)
        is_bare = ~is_share & np.isnan(self.cells.stored) & (np.fmax(one, other) != 0)
        if is_share.any() and is_bare.any():
            where = self.cells.first(is_bare)[1]
            raise ValueError(f"{where} has no % sign, and others there have one. Correct it.")
        if not possible:
            best = given or max(names, key=lambda n: self.cells.share(np.isfinite(self.values[n])))
            where = self.cells.first(~np.isfinite(self.values[best]))[1]
            rule = f"{option}={best!r} says" if given else f"the column's other {self.role}s are"
            raise ValueError(f"{where} is not written as {rule}. Correct it.")
        if len(possible) > 1 and (one != other).any():
            possible = list(elsewhere or filter(None, [usual]))
            if len(possible) != 1:
                where = self.cells.first(one != other)[1]
                raise ValueError(
                    f"{where} can be read in two ways. Use {option}={names[0]!r} or "
                    f"{option}={names[1]!r}."
                )
        return self.cells.spread(self.values[possible[0]], np.nan)


def read_numbers(cells: Cells) -> Reading:
    """With a decimal point and with a decimal comma. Signs of money are dropped; 5 % is 0.05."""
    texts, joined = cells.texts, " ".join(cells.texts)
    if not _NOT_PLAIN.search(joined) and not any(map(_GROUPED.fullmatch, texts[:1])):
        with contextlib.suppress(ValueError):  # The usual case, several times as fast.
            point = texts.astype(float)
            if "." not in joined:
                return Reading(cells, "number", {".": point, ",": point})
            has_fraction = any("." in text and not _GROUPED.fullmatch(text) for text in texts)
            if has_fraction and np.isnan(cells.stored).all():
                return Reading(cells, "number", {".": point, ",": point * np.nan})
    currency = re.search(_CURRENCY, joined)  # Only the first: other money is no equal number.
    bare = [_undecorated(text, currency[0] if currency else "") for text in texts]
    values = {
        mark: np.where(np.isnan(cells.stored), [_number(*b, mark) for b in bare], cells.stored)
        for mark in _NUMBERS
    }
    return Reading(cells, "number", values)


def _undecorated(text: str, currency: str) -> tuple[str, str]:
    """The digits with their sign, and an exponent for a percentage."""
    text = text.replace(currency, "").replace("−", "-").replace("–", "-").strip()
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):  # Accountants' minus.
        text = "-" + (text[:-1] if text[-1] == "-" else text[1:-1]).strip()
    return text.removesuffix("%").rstrip().replace("- ", "-"), "e-2" * text.endswith("%")


def _number(text: str, exponent: str, mark: str) -> float:
    if _NUMBERS[mark].fullmatch(text):
        with contextlib.suppress(ValueError):
            return float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", ".") + exponent)
    return np.nan


def read_dates(cells: Cells) -> Reading:
    """Day first and month first, as days since 1970."""
    written = np.full((2, len(cells.texts)), None, object)
    for number, text in enumerate(cells.texts):
        if _CLEAR_DATE.fullmatch(text):
            written[:, number] = text
        elif found := _EITHER_DATE.fullmatch(text):
            one, separator, other, year, time = found.groups()
            year = year if len(year) == 4 else ("20" if year < "69" else "19") + year
            for order, (day, month) in enumerate([(one, other), (other, one)]):
                # Nobody puts the month first with dots; and pandas would swap a month past 12.
                if int(month) <= 12 and not (order and separator == "."):
                    written[order, number] = f"{year}-{month:0>2}-{day:0>2}{time}"
    with ignoring_warnings():  # Of time zones that it does not know.
        dates = [pd.to_datetime(row, format="mixed", utc=True, errors="coerce") for row in written]
    return Reading(cells, "date", dict(zip(("dmy", "mdy"), map(as_days, dates), strict=True)))


def as_days(dates: pd.Series | pd.DatetimeIndex) -> Array:
    moments = pd.DatetimeIndex(dates).as_unit("ms")
    moments = moments if moments.tz is None else moments.tz_convert(None)
    return np.asarray((moments - _EPOCH) / pd.Timedelta(days=1), float)


def as_dates(days: Array) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(
        np.round(days * 86_400_000).astype("timedelta64[ms]") + np.datetime64(0, "ms")
    )
