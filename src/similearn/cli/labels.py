"""Labels and targets, from a column or from a file of their own."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from similearn._utils.typing import Array
from similearn.io.readers import Table
from similearn.tables.cells import SURELY_MISSING, Cells, as_text, spellings
from similearn.tables.names import listed, name_key
from similearn.tables.notation import read_numbers

from .files import read
from .messages import note
from .options import Reading

_LABEL_NAMES = {"label", "labels", "class", "y", "target", "category"}


def labels_of(
    table: Table, column: Any, missing: Sequence[str] | None, not_missing: Sequence[str] | None
) -> Array:
    """As text, so that 007 stays 007; None where there is none."""
    cells = Cells(table.frame[column], spellings(SURELY_MISSING, missing or (), not_missing or ()))
    keys = pd.Series([text.casefold() for text in cells.texts], dtype=object)
    if len(alike := cells.texts[keys.duplicated(keep=False)]):
        note(f"Labels that differ only in case are different classes: {listed(sorted(alike))}.")
    return cells.by_row()


def numbers_of(table: Table, column: Any, missing: Collection[str] = ()) -> Array:
    """NaN where there is none."""
    cells = Cells(table.frame[column], missing)
    reading = read_numbers(cells)
    if not reading.is_read.all():
        raise ValueError(f"{table.name}: {cells.first(~reading.is_read)[1]} is no number.")
    usual = None if "," in "".join(cells.texts) else "."
    return reading.settled(table.frame.attrs.get("decimal"), (), usual)


def check_classes(table: Table, column: Any, labels: Array) -> None:
    """A column of measurements would make a class of each value."""
    cells = Cells(pd.Series(labels, name=column), ())
    if len(cells.texts) > max(20, cells.counts.sum() / 4):
        values = np.fmax(*read_numbers(cells).values.values())
        if np.isfinite(values).all() and (values % 1).any():
            raise ValueError(
                f"{table.name}: {column!r} holds measurements, such as {cells.texts[0]}, and "
                "classes are needed. Name it with --target, or bin them first."
            )
    if len(cells.texts) == cells.counts.sum() > 1:
        raise ValueError(
            f"{table.name}: No two rows share a value of {column!r}, so it holds no classes."
        )
    if written := Cells(table.frame[column][pd.isna(labels)], {""}).texts.tolist():
        note(f"The labels {listed(written)} count as missing. --not-missing makes one a class.")


def label_file(address: str, reading: Reading, n_rows: int) -> Table:
    """One column, with a header or without."""
    plain = Reading(encoding=reading.encoding)
    table = read(address, replace(plain, header=0), quietly=True)
    if table.matrix is not None and table.matrix.shape[1] == 1:
        table.frame = pd.DataFrame(table.matrix)
    elif table.matrix is not None or table.frame.shape[1] != 1:
        raise ValueError(f"{address} needs one column, of labels.")
    if table.frame.index.name in ("line", "row"):
        frame = table.frame
        if _starts_with_name(list(map(as_text, frame.iloc[:, 0])), n_rows):
            note(f"{address}: Took {frame.iloc[0, 0]!r} as the name of the column.")
            first, frame = frame.index[0] + 1, frame[1:]
        else:
            first = frame.index[0]
        lines = pd.RangeIndex(first, table.frame.index[-1] + 1, name=frame.index.name)
        # In a file of one column, an empty line may be a missing label.
        table.frame = frame.reindex(lines) if len(frame) < n_rows == len(lines) else frame
    if len(table.frame) != n_rows:
        raise ValueError(f"{address} has {len(table.frame)} labels for {n_rows} rows.")
    return table


def _starts_with_name(texts: list[str], n_rows: int) -> bool:
    """A column's name occurs once. With as many lines as rows, so may a class."""
    is_only_word = sum(any(map(str.isalpha, text)) for text in texts) == 1 and texts[0].isalpha()
    is_likely = is_only_word or name_key(texts[0]) in _LABEL_NAMES or len(texts) != n_rows
    return texts.count(texts[0]) == 1 and is_likely
