"""What each column of a table is, and its numbers and dates as such."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from similearn._utils.typing import Array

from .cells import Cells, place
from .notation import Reading, as_dates, read_dates, read_numbers
from .words import WORD

#: The roles of columns that give no features, each with its reason.
LEFT_OUT = {
    "ignored": "as asked",
    "id": "as ids (numeric= or categorical= keeps one)",
    "empty": "as empty",
    "constant": "as constant",
}
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid)$|[a-z]I[dD]$|^(?i:id)[\W_]")
_COUNTER_NAME = re.compile(
    r"(?i)(^|[\W_])(index|key|row|no\.?|nr\.?|number|unnamed)(?![\W_]of\b)(?!_of_)($|[\W_])|^#$"
)
_ROUND_GROUP = re.compile(r"[1-9]\d{0,2}\.\d\d0")
_LEADING_ZERO = re.compile(r"0\d+")
#: A number with a unit or a sign such as <. It is reported, not taken for a word.
_MEASURE = re.compile(r"[<>~≤≥]? ?-?\d+(?:[.,]\d+ ?| )([^\d\s]{0,8})")
#: With more kinds of word than this among its numbers, a column holds codes, not slips.
_MOST_STRAYS = 5


def has_id_name(name: Any) -> bool:
    return bool(_ID_NAME.search(str(name)))


def is_named_as_id(name: Any) -> bool:
    """Or as a counter."""
    return has_id_name(name) or bool(_COUNTER_NAME.search(str(name)))


def is_row_name(name: Any) -> bool:
    """Whether a column of this name can only name or number the rows."""
    return bool(re.fullmatch(r"(?i)_?id|index|row|#|unnamed: 0", str(name).strip()))


def parse_table(
    frame: pd.DataFrame,
    given: Mapping[Any, str],
    missing: Collection[str],
    decimal: str | None,
    dates: str | None,
) -> tuple[pd.DataFrame, dict[Any, str]]:
    """The table with its numbers and dates parsed; and each column's role, if it is not `given`."""
    roles, parsed, readings = {}, {}, {}
    for name, column in frame.items():
        roles[name], parsed[name], reading = _examine(column, given.get(name), missing)
        if reading is not None:
            readings[name] = reading
    shown: dict[str, set[str]] = {"number": set(), "date": set()}
    for reading in readings.values():
        shown[reading.role].update(reading.possible if len(reading.possible) == 1 else ())
    for name, reading in readings.items():
        if reading.role == "date":
            parsed[name] = as_dates(reading.settled(dates, shown["date"], None))
            continue
        # 1.234 is a fraction unless the file looks continental. 1,234 is never clear.
        texts = reading.cells.texts
        is_clear = frame.attrs.get("delimiter") != ";" and "," not in "".join(texts)
        # Whoever writes the fraction 1.200 also writes 950.000.
        is_clear &= not (any(map(str.isdigit, texts)) and any(map(_ROUND_GROUP.fullmatch, texts)))
        parsed[name] = reading.settled(decimal, shown["number"], "." if is_clear else None)
    table = pd.DataFrame(parsed, index=pd.RangeIndex(len(frame))).set_axis(frame.index)
    return table, roles


def _examine(
    column: pd.Series, role: str | None, missing: Collection[str]
) -> tuple[str, Any, Reading | None]:
    """Its role, its values, and the reading that is to replace them."""
    if role not in (None, "number", "date"):
        return role, column.array, None
    if types.is_datetime64_any_dtype(column) and role != "number":
        return role or ("date" if column.notna().any() else "empty"), column.array, None
    if types.is_any_real_numeric_dtype(column) and role != "date":
        values = _stored_numbers(column, missing)
        role = role or _role_of_numbers(str(column.name), values[~np.isnan(values)])
        return role, values if role == "number" else column.array, None
    cells = Cells(column, missing)
    if role:
        return role, None, (read_numbers if role == "number" else read_dates)(cells)
    reading = None if isinstance(column.dtype, pd.CategoricalDtype) else _likely_reading(cells)
    if reading is None:
        return _role_of_words(cells), column.array, None
    role = reading.role
    if role == "number" and reading.possible:
        values = np.repeat(reading.values[reading.possible[0]], cells.counts)
        role = _role_of_numbers(str(column.name), values)
    return role, column.array, reading if role == reading.role else None


def _stored_numbers(column: pd.Series, missing: Collection[str]) -> Array:
    values = column.to_numpy(float, na_value=np.nan)
    codes = [float(word) for word in missing if re.fullmatch(r"-?\d+(\.\d+)?", word)]
    if np.isinf(values).any():
        where = place(column.index, int(np.isinf(values).argmax()))
        raise ValueError(f"The column {column.name!r} is infinite at {where}. Correct it.")
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def _likely_reading(cells: Cells) -> Reading | None:
    """As numbers or dates, if half the cells are; the rest are then mistakes to report."""
    is_short = np.array([len(text) <= 50 for text in cells.texts], bool)
    if cells.share(is_short) < 0.5 or has_id_name(cells.name):
        return None
    if _is_padded(cells):
        return None
    measures = [found for text in cells.texts if (found := _MEASURE.fullmatch(text))]
    if len(measures) > max(5, len(cells.texts) / 2) and len({m[1] for m in measures}) <= 3:
        return read_numbers(cells)
    for read in (read_numbers, read_dates):
        is_read = (reading := read(cells)).is_read
        are_codes = np.count_nonzero(~is_read) > _MOST_STRAYS and cells.share(is_read) < 0.9
        has_fractions = read is read_numbers and (reading.values["."] % 1 > 0).any()
        if cells.share(is_read) >= 0.5 and (has_fractions or not are_codes):
            return reading
    return None


def _is_padded(cells: Cells) -> bool:
    """Whether these are codes of one width, such as postcodes, and not numbers with a stray 07."""
    has_zero = np.array([bool(_LEADING_ZERO.fullmatch(text)) for text in cells.texts])
    if not has_zero.any():
        return False
    width = len(cells.texts[has_zero.argmax()])
    is_alike = np.array([text.isdigit() and len(text) == width for text in cells.texts])
    return cells.share(has_zero) > 0.2 or (width > 3 and cells.share(is_alike) > 0.5)


def _role_of_numbers(name: str, values: Array) -> str:
    if not len(values):
        return "empty"
    if (values != np.round(values)).any():
        return "number"
    n_distinct = len(pd.unique(values))
    if has_id_name(name):
        return _role_of_codes(n_distinct, len(values), 0.5)
    if is_row_name(name) and n_distinct > max(len(values) / 2, 1):
        return "id"
    is_run = len(values) >= 10 and np.ptp(values) < 1.2 * len(values)
    # A few ages may all differ by chance.
    is_run &= len(values) >= 50 or values.min() <= 1 or bool((np.diff(values) > 0).all())
    is_counter = n_distinct == len(values) > 1 and (is_run or _COUNTER_NAME.search(name))
    return "id" if is_counter else "number"


def _role_of_words(cells: Cells) -> str:
    n_distinct, n_rows = len(cells.texts), int(cells.counts.sum())
    if n_distinct == 1 and n_rows < len(cells.codes):
        return "category"  # A tick or nothing.
    if has_id_name(cells.name):
        return _role_of_codes(n_distinct, n_rows, 0.5)
    sample = cells.texts[:: max(1, n_distinct // 1000)]
    # Hyphens and dots join the parts of a code, so only spaces and ideographs part words.
    n_words = sum(len(WORD.findall(re.sub(r"[^\w ]", "", text))) for text in sample)
    length = n_words / max(len(sample), 1)
    is_prose = length >= 4 and n_distinct > 30
    if is_prose or (length >= 1.5 and n_distinct > max(n_rows / 2, 1)):
        return "text"
    return _role_of_codes(n_distinct, n_rows, 0.8)


def _role_of_codes(n_distinct: int, n_rows: int, id_share: float) -> str:
    if n_distinct <= 1:
        return "constant" if n_distinct else "empty"
    return "id" if n_distinct > id_share * n_rows else "category"


def sole_sequence(frame: pd.DataFrame, roles: Mapping[Any, str]) -> Any:
    """If nothing else gives features, the one column of distinct strings not named as ids."""
    if any(role not in LEFT_OUT for role in roles.values()):
        return None
    found = [
        name
        for name, role in roles.items()
        if role == "id" and not is_named_as_id(name)
        if not all(text.isdigit() for text in Cells(frame[name]).texts)
    ]
    return found[0] if len(found) == 1 else None
