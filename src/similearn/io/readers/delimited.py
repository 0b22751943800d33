"""CSV and its kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from .grid import Row, table_of
from .table import Dialect, Table, check_cells

#: Of those that split a file equally well, the earlier is the less likely to be part of the text.
_DELIMITERS = "\t;|,"
_DECLARED = re.compile(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', re.IGNORECASE)
#: How spreadsheets are told that a cell is text: ="007", '007, and '=1+1 as the command writes.
_GUARDED = re.compile(r"""="(.*)"|'('*[=+\-@\t\r].*|\d+)""", re.DOTALL)
#: As NumPy's savetxt writes them, perhaps before a label.
_SPACED_NUMBERS = re.compile(r" *(?:[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)? +){2,}\S+")


def read_delimited(text: str, dialect: Dialect, usual: str | None) -> Table:
    if declared := _DECLARED.match(text):
        text = text[declared.end() :]
    delimiter = dialect.delimiter or (declared[1] if declared else _guess_delimiter(text, usual))
    check_cells(text.count(delimiter) + max(text.count("\n"), text.count("\r")))
    limit = csv.field_size_limit(2**31 - 1)
    try:
        rows = list(_rows(text, delimiter))
    finally:
        csv.field_size_limit(limit)
    if delimiter == "\t" and '"' in text:
        lines = [(n, line.split("\t")) for n, line in enumerate(io.StringIO(text, None), start=1)]
        # If each line is a whole row, then a quote that joined some was only a letter.
        if len(rows) < len(lines) and len({len(c) for _, c in lines if c != ["\n"]}) == 1 < len(
            lines[0][1]
        ):
            rows = [(number, [cell.strip() for cell in cells]) for number, cells in lines]
    if "'" in text or '="' in text:
        rows = [(line, list(map(_unguarded, cells))) for line, cells in rows]
    table = table_of(rows, dialect.header, "line")
    table.frame.attrs["delimiter"] = delimiter
    return table


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    """A strict reader, since a quote that is never closed would swallow the rows after it."""
    line, padding = (
        1,
        re.compile(rf'(?<=[^"{re.escape(delimiter)}]") +(?=[{re.escape(delimiter)}\r\n]|$)'),
    )
    lines = io.StringIO(padding.sub("", text) if '" ' in text else text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        if delimiter != "\t":
            raise ValueError(
                f'The quotes of line {line} do not pair up. Inside quotes, write " as "".'
            ) from None
        # Tab-separated text is often written with no quoting at all.
        rest = islice(io.StringIO(text, newline=""), line - 1, None)
        for number, row in enumerate(rest, start=line):
            yield number, [cell.strip() for cell in row.split("\t")]


def _guess_delimiter(text: str, usual: str | None) -> str:
    """The one under which most lines have the same number of cells, and more than one."""
    merits = {}
    for delimiter in _DELIMITERS:
        widths: Counter[int] = Counter()
        with suppress(ValueError):
            for _, cells in islice(_rows(text[:1_000_000], delimiter), 200):
                widths[len(cells)] += any(cells)
        n_lines = max((n for width, n in widths.items() if width > 1), default=0)
        merits[delimiter] = n_lines * (n_lines > widths[1] or (n_lines > 1 and not usual))
    best = max(merits, key=merits.__getitem__)
    if merits[best]:
        return best
    lines = text[:10_000].splitlines()[1:20]
    return (
        " " if lines and all(map(_SPACED_NUMBERS.fullmatch, lines[:-1] or lines)) else usual or ","
    )


def _unguarded(cell: str) -> str:
    found = cell[:1] in "='" and _GUARDED.fullmatch(cell)
    return (found[1] or found[2] or "") if found else cell
