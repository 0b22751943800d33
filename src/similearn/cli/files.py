"""A data file as a command takes it: its rows' ids, its labels and its items."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from similearn._utils.typing import Array, Items
from similearn.io.readers import Dialect, Table, read_table
from similearn.tables.cells import Cells, as_text, place
from similearn.tables.names import find_column, optional_column
from similearn.tables.roles import has_id_name, is_row_name

from .messages import note
from .options import Reading

#: The sets that ship with scikit-learn, which can be named in the place of a file.
BUNDLED = ("digits", "iris", "wine", "breast_cancer")
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


def read(address: str, reading: Reading, *, quietly: bool = False) -> Table:
    if address in BUNDLED and not Path(address).is_file():
        return _bundled(address)
    if Path(address).is_dir():
        raise ValueError(
            f"Cannot read {address}: It is a directory. Only fit, transform and search read a "
            "Parquet folder, with --scheduler."
        )
    delimiter = _DELIMITERS.get(reading.delimiter or "", reading.delimiter)
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"--delimiter takes one character, or tab or space; got {delimiter!r}.")
    for name, choices in (("decimal", (".", ",")), ("dates", ("dmy", "mdy"))):
        if getattr(reading, name) not in (None, *choices):
            raise ValueError(f"--{name} takes {choices[0]!r} or {choices[1]!r}.")
    table = read_table(address, Dialect(**asdict(replace(reading, delimiter=delimiter))))
    for said in [] if quietly else table.notes:
        note(f"{address}: {said}")
    return table


def _bundled(name: str) -> Table:
    from sklearn import datasets

    found = getattr(datasets, f"load_{name}")(as_frame=True)
    return Table(found.data.assign(label=found.target_names[found.target]), name=name)


def column_of(table: Table, name: Any) -> Any:
    try:
        return find_column(name, table.frame.columns)
    except ValueError as error:
        raise ValueError(f"{table.name}: {error}") from None


def id_column(table: Table, given: str | None, usual: Any = None, taken: Any = ()) -> Any:
    """The one that is `given`, or `usual`, or "id"; else the first named so whose values differ."""
    if given is not None:
        return column_of(table, given)
    columns = [name for name in table.frame if name not in taken]
    for name in filter(None, (usual, "id")):
        if (found := optional_column(name, columns)) is not None:
            return found
    for name in [*filter(has_id_name, columns), *filter(is_row_name, columns)]:
        if len(Cells(table.frame[name], {""}).texts) == len(table.frame):
            return name
    return None


def ids_of(table: Table, column: Any) -> Array:
    """As text; without a column, the rows' numbers from 0."""
    if column is None:
        return np.arange(len(table.frame))
    cells = table.frame[column].astype(object).fillna("")
    return np.array([cell if isinstance(cell, str) else as_text(cell) for cell in cells], object)


def where(table: Table, row: int) -> str:
    return f"{table.name}, {place(table.frame.index, row)}"


def raw_items(table: Table) -> Items:
    """A sparse matrix as it is, and anything else as a data frame."""
    if table.matrix is None or sparse.issparse(table.matrix):
        return table.frame if table.matrix is None else table.matrix
    names = [f"column {number + 1}" for number in range(table.matrix.shape[1])]
    return pd.DataFrame(table.matrix, columns=names, copy=False)
