"""From a path to a table: unpacking, telling the format, and naming the file in errors."""

import gzip
import io
import re
import sys
import zipfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from bs4 import UnicodeDammit

from similearn._utils.memory import format_bytes, memory_limit
from similearn.tables.names import check_distinct

from .arrays import read_npy, read_npz, read_svmlight
from .delimited import read_delimited
from .records import read_fasta, read_json_lines, read_parquet
from .table import Dialect, Table
from .workbook import read_workbook

MOST_TEXT_BYTES, MOST_BYTES = 10**9, 4 * 10**9
_GZIP, _ZIP, _OLD_EXCEL, _PARQUET, _NPY = (
    b"\x1f\x8b",
    b"PK\3\4",
    b"\xd0\xcf\x11\xe0",
    b"PAR1",
    b"\x93NUMPY",
)
_TEXT_FORMATS: list[tuple[str, str, Callable[[str], Table]]] = [
    (".jsonl .ndjson .json", r"\s*(\{|\[\s*\{)", read_json_lines),
    (".fasta .fa .faa .fna .fas", r"\s*>", read_fasta),
    (
        ".svm .svmlight .libsvm",
        r"(#.*\n|\s)*[-+\d.]+( qid:\d+)? \d+:[-+\d.e]+(\s|$)",
        read_svmlight,
    ),
]


def split_address(address: str) -> tuple[Path, str | None]:
    """`book.xlsx:Sheet2` and `arrays.npz:X` name a part of a file."""
    file, colon, part = address.rpartition(":")
    if colon and not Path(address).exists() and Path(file).is_file():
        return Path(file), part
    return Path(address), None


def read_table(address: str, dialect: Dialect) -> Table:
    """Read a file, or standard input for "-"."""
    path, part = split_address(address)
    try:
        table = _parse(_content(path), path, part, dialect)
        check_distinct(table.frame.columns)
        if not len(table.frame):
            raise ValueError("It has no rows.")
    except (MemoryError, ImportError) as error:
        raise type(error)(f"Cannot read {address}: {error}") from None
    except Exception as error:  # Damaged bytes fail in the formats' parsers in any way.
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        is_ours = type(error) is ValueError or isinstance(error, OSError)
        reason = reason if is_ours else f"It is damaged ({reason})"
        raise ValueError(f"Cannot read {address}: {reason.rstrip('.')}.") from error
    table.name = address
    table.frame.attrs |= {
        n: value for n, value in asdict(dialect).items() if n in ("decimal", "dates")
    }
    return table


def _content(path: Path) -> bytes:
    with (
        open(sys.stdin.fileno(), "rb", closefd=False)
        if str(path) == "-"
        else open(path, "rb") as file
    ):
        size = path.stat().st_size if path.is_file() else 0
        stream: io.BufferedReader | gzip.GzipFile = file
        if file.peek(2).startswith(_GZIP):
            if size:  # The file ends in its unpacked size, modulo 4 GB, unless it was cut off.
                file.seek(-4, io.SEEK_END)
                size = max(size, min(int.from_bytes(file.read(), "little"), 1032 * size))
                file.seek(0)
            stream = gzip.GzipFile(fileobj=file)
        parts = [stream.read(8)]
        is_text = not parts[0].startswith((_ZIP, _OLD_EXCEL, _PARQUET, _NPY))
        n_read = 0
        while parts[-1]:
            _check_size(max(size, n_read), is_text)
            parts.append(stream.read(2**24))
            n_read += len(parts[-1])
    return b"".join(parts)


def _check_size(n_bytes: int, is_text: bool) -> None:
    limit = min(MOST_TEXT_BYTES if is_text else MOST_BYTES, memory_limit() // 3)
    if n_bytes > limit:
        raise ValueError(
            f"Unpacked, it is over the limit of {format_bytes(limit)}. Use fewer rows."
        )


def _parse(content: bytes, path: Path, part: str | None, dialect: Dialect) -> Table:
    if content.startswith(_ZIP):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        is_npz = all(member.filename.endswith(".npy") for member in members)
        _check_size(sum(member.file_size for member in members), is_text=not is_npz)
        if not (is_npz or any(member.filename.startswith("xl/") for member in members)):
            raise ValueError(
                "It is a ZIP file, and neither .xlsx nor .npz. Unpack it, or save it as CSV."
            )
        return (
            read_npz(content, part) if is_npz else read_workbook(content, "openpyxl", part, dialect)
        )
    if content.startswith(_OLD_EXCEL):
        return read_workbook(content, "xlrd", part, dialect)
    if part is not None:
        raise ValueError("Only a workbook or an .npz file has parts to name after a colon.")
    if content.startswith((_PARQUET, _NPY)):
        return read_parquet(content) if content.startswith(_PARQUET) else read_npy(content)
    text, notes = _decode(content, dialect.encoding)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    for suffixes, start, read in _TEXT_FORMATS:
        if suffix in suffixes.split() or (
            suffix not in (".csv", ".tsv") and re.match(start, text[:4096])
        ):
            table = read(text)
            break
    else:
        table = read_delimited(text, dialect, "\t" if suffix == ".tsv" else None)
    table.notes[:0] = notes
    return table


def _decode(content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    notes = []
    if encoding is None:
        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        text = decoded.unicode_markup or ""
        if not (found := decoded.original_encoding or "utf").startswith("utf"):
            notes.append(
                f"It is not UTF-8, and was read as {found}. If that is wrong, use encoding=."
            )
    else:
        try:
            text = content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"encoding={encoding!r} does not fit: {error}") from None
    if "\0" in text:
        raise ValueError("It is not text, or it is UTF-16 with no mark: try encoding='utf-16-le'.")
    if not (text := text.lstrip("\ufeff").rstrip("\x1a")).strip():
        raise ValueError("It is empty.")
    return text, notes
