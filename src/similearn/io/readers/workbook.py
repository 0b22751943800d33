"""Excel workbooks."""

import datetime
import io
from typing import Any

import pandas as pd

from similearn._utils.extras import import_extra
from similearn._utils.silence import ignoring_warnings
from similearn.tables.names import listed, optional_column

from .grid import Row, table_of
from .table import MOST_CELLS, Dialect, Table, check_cells


def read_workbook(content: bytes, engine: str, sheet: str | None, dialect: Dialect) -> Table:
    import_extra(engine, "tables", "An Excel file")
    # The engines warn of styles and extensions, which hold no data.
    with (
        ignoring_warnings(),
        pd.ExcelFile(io.BytesIO(content), engine) as book,
    ):
        names = book.sheet_names
        if sheet is None:
            full = [name for name in names if min(_size(_rows(book, name, 50))) > 1] or names[:1]
            if len(full) > 1:
                raise ValueError(
                    f"The sheets {listed(full)} all hold tables. Name one after a colon, as in "
                    f"'book.xlsx:{full[0]}'."
                )
            sheet = full[0]
        if (found := optional_column(sheet, names)) is None:
            raise ValueError(f"Its sheets are {listed(names)}.")
        table = table_of(_rows(book, found), dialect.header, "row")
    if len(names) > 1:
        table.notes.insert(0, f"Read the sheet {found!r}.")
    table.frame = table.frame.infer_objects()
    return table


def _size(rows: list[Row]) -> tuple[int, int]:
    filled = [n for _, cells in rows if (n := sum(cell != "" for cell in cells))]
    return len(filled), max(filled, default=0)


def _rows(book: pd.ExcelFile, name: str, most: int | None = None) -> list[Row]:
    if book.engine == "openpyxl":
        sheet = book.book[name]
        sheet.reset_dimensions()  # Writers often state them wrongly.
        lines: Any = (map(_as_shown, cells) for cells in sheet.iter_rows(max_row=most))
    else:
        lines = book.parse(name, header=None, dtype=object, na_filter=False, nrows=most).to_numpy()
    rows, width = [], 0
    for number, line in enumerate(lines, start=1):
        cells = list(map(_cell, line))
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            rows.append((number, cells))
            if len(rows) * (width := max(width, len(cells))) > MOST_CELLS:
                break
    check_cells(len(rows) * width)
    return [(number, cells + [""] * (width - len(cells))) for number, cells in rows]


def _as_shown(cell: Any) -> Any:
    """A format such as 0000 is how a sheet keeps the leading zeros of a code."""
    if type(cell.value) is int and len(form := cell.number_format) > 1 and not form.strip("0"):
        return str(cell.value).zfill(len(form))
    return cell.value


def _cell(value: Any) -> Any:
    if value is None or value != value:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.strip() if isinstance(value, str) else value
