"""Standard output and output files."""

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from similearn._utils.files import check_target
from similearn.io.readers.reading import split_address
from similearn.io.writers import SUFFIXES, delimited, table_format, write_table

from .messages import printable


def check_output(path: Path | None, *inputs: str | Path | None) -> None:
    """For a model or a page, and before the work, so that none is lost to a wrong name."""
    if path is not None:
        check_writable(path, *inputs)
        if str(path) == "-" or path.suffix.lower() in (*SUFFIXES, ".gz", ".npz", ".xls"):
            raise ValueError(f"{path} is no name for a model (.slm) or a page (.html).")


def table_output(path: Path | None, *inputs: str | Path | None) -> Path | None:
    """Likewise for rows. None is standard output."""
    if path is None or str(path) == "-":
        return None
    check_writable(path, *inputs)
    table_format(path)
    return path


def names_folder(path: Path) -> bool:
    return path.is_dir() or not (path.suffix or str(path) == "-")


def check_new_folder(path: Path) -> Path:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise FileExistsError(f"Cannot write the folder {path}: it exists, and would be lost.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: its parent is missing or not writable.")
    return path


def check_writable(path: Path, *inputs: str | Path | None) -> None:
    check_target(path.resolve())
    if not os.access(path.resolve().parent, os.W_OK):
        raise PermissionError(f"Cannot save to {path}: its folder is not writable.")
    sources = [split_address(str(address))[0] for address in inputs if address]
    if path.exists() and any(source.exists() and source.samefile(path) for source in sources):
        raise ValueError(f"{path} is an input too, and would be lost. Choose another output.")


def print_json(value: Any) -> None:
    typer.echo(json.dumps(_plain(value), indent=2, default=str))


def _plain(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def frame_of(columns: Iterable[tuple[str, Any]]) -> pd.DataFrame:
    """A name of the user's may equal one of ours; the later then gets an underscore."""
    named: dict[str, Any] = {}
    for name, values in columns:
        while name in named:
            name += "_"
        named[name] = values
    return pd.DataFrame(named)


def deliver(frame: pd.DataFrame, path: Path | None, as_json: bool) -> None:
    """Rows go to the file, or else to standard output."""
    if path is not None:
        write_table(frame, path)
        report_written(len(frame), path, as_json)
    elif as_json:
        print_json(frame)
    else:
        typer.echo(delimited(frame).encode(errors="replace"), nl=False)


def report_written(n_rows: int, path: Path, as_json: bool) -> None:
    typer.echo(f"Wrote {n_rows} rows to {printable(path)}.", err=True)
    if as_json:
        print_json({"output": str(path), "n_rows": n_rows})


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], n_text: int = 1) -> None:
    """The columns after the first `n_text` are numbers."""
    table = Table(box=box.SIMPLE)
    for place, name in enumerate(header):
        table.add_column(name, justify="left" if place < n_text else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)
