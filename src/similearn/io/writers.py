"""The command's output files. Each takes its place only when it is whole."""

import gzip
import io
import re
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from similearn._utils.extras import import_extra
from similearn._utils.files import atomic_file

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".npy")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?|[+-]")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_LETTERS = 1_048_575, 16_384, 32_767


def table_format(path: Path) -> str:
    """The suffix that names it. It fails early if that format cannot be written."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix or ".csv"
    if suffix not in (*SUFFIXES, ".txt"):
        raise ValueError(f"Cannot write {path}: end its name in one of {', '.join(SUFFIXES)}.")
    if module := {".xlsx": "openpyxl", ".parquet": "pyarrow"}.get(suffix):
        import_extra(module, "tables", f"Writing {path}")
    return suffix


def write_table(frame: pd.DataFrame, path: Path) -> None:
    content, suffix = io.BytesIO(), table_format(path)
    if suffix == ".xlsx":
        _write_workbook(frame, content)
    elif suffix == ".parquet":
        frame.to_parquet(content, index=False)
    elif suffix in (".json", ".jsonl"):
        frame.to_json(
            content,
            orient="records",
            lines=suffix == ".jsonl",
            force_ascii=False,
            double_precision=15,
        )
    elif suffix == ".npy":
        if not all(map(is_numeric_dtype, frame.dtypes)):
            raise ValueError(f"Cannot write {path}: .npy holds only numbers. Use .csv.")
        np.save(content, np.ascontiguousarray(frame.to_numpy()), allow_pickle=False)
    else:
        text = delimited(frame, "\t" if suffix == ".tsv" else ",")
        # Without the mark, Excel takes UTF-8 for the local code page.
        content.write(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
    write_bytes(content.getvalue(), path)


def write_bytes(content: bytes, path: Path) -> None:
    with atomic_file(path) as file:
        file.write(gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content)


def delimited(frame: pd.DataFrame, delimiter: str = ",") -> str:
    """CSV in which no text can run as a formula."""
    safe = frame.apply(lambda column: column if is_numeric_dtype(column) else column.map(_guarded))
    names = [_guarded(str(name)) for name in frame.columns]
    return str(safe.to_csv(index=False, header=names, sep=delimiter, lineterminator="\n"))


def _guarded(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _write_workbook(frame: pd.DataFrame, file: IO[bytes]) -> None:
    if len(frame) > _EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS:
        raise ValueError(f"A sheet cannot hold {len(frame)} rows of {frame.shape[1]}. Use .csv.")
    cells = import_extra("openpyxl.cell.cell", "tables", "An Excel file")
    book = import_extra("openpyxl", "tables", "An Excel file").Workbook(write_only=True)
    sheet = book.create_sheet("results")

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = cells.ILLEGAL_CHARACTERS_RE.sub("\ufffd", value)[:_EXCEL_LETTERS]
        made = cells.WriteOnlyCell(sheet, text)
        made.data_type = "s"  # Or text that starts with = becomes a formula.
        return made

    for row in (map(str, frame.columns), *frame.itertuples(index=False)):
        sheet.append(list(map(cell, row)))
    book.save(file)
