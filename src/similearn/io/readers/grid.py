"""Finding the table in a sheet of cells: its header, and the lines that are not data."""

import re
from collections import Counter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from similearn.tables.cells import as_text

from .table import Table

#: Its number in the file, from 1, and its cells. An empty cell is "".
Row: TypeAlias = tuple[int, list[Any]]
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|average|mean|summe|gesamt):?", re.IGNORECASE)
_UNIT = re.compile(r"\W*|[(\[]\D.*[)\]]")
_LOOKAHEAD = 50


def table_of(rows: list[Row], header: int | None, unit: str) -> Table:
    """`header` is the number of the row of names, if the user gave it. `unit` is a row's name."""
    blanks = [number for number, cells in rows if len(cells) > 1 and set(cells) == {""}]
    rows = [row for row in rows if any(cell != "" for cell in row[1])]
    if not rows:
        raise ValueError("It is empty.")
    start = _find_header(rows, unit) if header is None else _given_header(rows, header, unit)
    width = len(rows[start][1]) if start >= 0 else _usual_width(rows)
    names = [as_text(cell) for cell in rows[start][1]] if start >= 0 else [""] * width
    skipped, body = rows[: max(start, 0)], rows[start + 1 :]
    while start < 0 and len(body[0][1]) == 1 < width and not _is_number(body[0][1][0]):
        skipped.append(body.pop(0))  # A title.
    if body and width > 2 and all(_UNIT.fullmatch(as_text(cell)) for cell in body[0][1]):
        skipped.append(body.pop(0))
    while body and _is_footer(body, names):
        skipped.append(body.pop())
    kept: list[Row] = []
    for row in body:
        is_remark = len(row[1]) == 1 < width and str(row[1][0]).startswith("#")
        (skipped if is_remark or row[1] == names else kept).append(row)
    notes = []
    if skipped:
        shown = ", ".join(str(number) for number, _ in sorted(skipped, key=lambda r: r[0])[:10])
        first = next(as_text(cell) for cell in skipped[0][1] if cell != "")[:40]
        more = f" and {len(skipped) - 10} more" * (len(skipped) > 10)
        notes.append(f"Skipped as no data: {unit} {shown}{more} ({first!r}).")
    if inside := [number for number in blanks if kept and kept[0][0] < number < kept[-1][0]]:
        notes.append(f"Skipped {len(inside)} rows of empty cells, the first at {unit} {inside[0]}.")
    return Table(_frame(kept, names, unit), notes=notes)


def _frame(rows: list[Row], names: list[str], unit: str) -> pd.DataFrame:
    n_named = max((place + 1 for place, name in enumerate(names) if name), default=len(names))
    grid = np.full((len(rows), len(names)), "", object)
    for place, (number, cells) in enumerate(rows):
        if len(cells) < n_named or any(cell != "" for cell in cells[len(names) :]):
            raise ValueError(
                f"{unit.capitalize()} {number} has {len(cells)} cells, and the header has "
                f"{len(names)}. A cell that holds the delimiter needs quotes, and an empty one "
                "needs its delimiter. If the file was misread, use delimiter= or header=."
            )
        grid[place, : len(cells)] = cells[: len(names)]
    used = [place for place, name in enumerate(names) if name or (grid[:, place] != "").any()]
    columns = [names[place] or f"column {order + 1}" for order, place in enumerate(used)]
    if (
        used[0] == 0
        and not names[0]
        and all(names[1:n_named])
        and any(names)
        and "index" not in names
    ):
        columns[0] = "index"  # As pandas and R write the rows' names.
    index = pd.Index([number for number, _ in rows], name=unit)
    return pd.DataFrame(grid[:, used], index, columns, dtype=object)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows[: 4 * _LOOKAHEAD])
    return max(widths, key=lambda width: (width > 1 and widths[width] > 1, widths[width]))


def _given_header(rows: list[Row], header: int, unit: str) -> int:
    numbers = [0, *(number for number, _ in rows)]
    if header not in numbers:
        raise ValueError(f"header={header} names a {unit} that is empty or past the end.")
    return numbers.index(header) - 1


def _find_header(rows: list[Row], unit: str) -> int:
    """The first of the fullest rows; or, if that is data, the last fairly full one above it."""
    head, width = [cells for _, cells in rows[:_LOOKAHEAD]], _usual_width(rows)
    # The first column may have no name, as when it is a data frame's index.
    filled = [sum(cell != "" for cell in cells[1:width]) for cells in head]
    fullest = filled.index(max(filled))
    for place in range(fullest, -1, -1):
        if 2 * filled[place] >= filled[fullest] and not _is_data(head[place], head[place + 1 :]):
            return place
    # A name may recur as a value, such as "smoker"; that is plain only above a column of numbers.
    below = (cell for cells in head[fullest + 1 :] for cell in cells)
    if not any(map(_is_number, head[fullest])) and any(map(_is_number, below)):
        return fullest
    raise ValueError(
        f"{unit.capitalize()} {rows[fullest][0]} looks like data, not like column names. Use "
        f"header=0 if there are none, or header={rows[fullest][0]} if these are the names."
    )


def _is_number(cell: Any) -> bool:
    return len(text := as_text(cell)) < 40 and _NUMBER.fullmatch(text) is not None


def _is_data(cells: list[Any], below: list[list[Any]]) -> bool:
    numbers = [as_text(cell) for cell in cells if _is_number(cell)]
    repeats = any(
        ours == theirs != ""
        for other in below
        if other != cells
        for ours, theirs in zip(cells, other, strict=False)
        if not _is_number(ours)
    )
    # Columns may be numbered, or be years.
    are_names = all(map(str.isdigit, numbers)) and (
        all(np.diff([int(number) for number in numbers]) == 1)
        and (
            len(numbers) > 2
            or all(1900 < int(n) < 2100 for n in numbers)
            or numbers == ["0", "1"][: len(cells)] == cells
        )
    )
    return repeats or not are_names


def _is_footer(body: list[Row], names: list[str]) -> bool:
    """Whether the last row is one."""
    cells = body[-1][1]
    filled = [as_text(cell) for cell in cells if cell != ""]
    if _TOTAL.fullmatch(filled[0]) and len(names) > 2:
        is_class = any(filled[0] in other for _, other in body[:-1])
        return not is_class and all(_is_number(re.sub(r"[^\w.,]", "", cell)) for cell in filled[1:])
    # A lone word may be the id of a row that has nothing else, or a row that was cut off.
    least_spaces = 1 if len(cells) < len(names) else 3
    is_prose = filled[0].count(" ") >= least_spaces or re.search("^[#*]|: ", filled[0])
    is_remark = cells[0] != "" and bool(is_prose)
    return len(filled) == 1 and is_remark and (len(names) > 2 or len(cells) < len(names))
