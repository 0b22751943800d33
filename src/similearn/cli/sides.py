"""Items that no saved table preparation describes: texts to search, plain numbers or strings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from similearn._utils.typing import Items
from similearn._utils.validation import check_vectors
from similearn.io.readers import Table
from similearn.tables import TableEncoder
from similearn.tables.cells import Cells, place
from similearn.tables.names import find_column, listed, optional_column

from .messages import note


def text_columns(table: Table, id_name: Any, given: Sequence[str] | None) -> list[Any]:
    """Those of `given` that the table has; else its free text. None if it holds vectors."""
    if table.matrix is not None:
        return []
    frame = table.frame.drop(columns=[] if id_name is None else [id_name])
    named = [optional_column(name, table.frame.columns) for name in given or ()]
    if named := [name for name in named if name is not None]:
        return named
    roles = TableEncoder()._parse(frame)[1]
    if set(roles.values()) == {"number"}:
        return []
    found = [name for name in frame if roles[name] == "text"] or list(frame)
    if given or (len(found) > 1 and roles[found[0]] != "text"):
        raise ValueError(f"Name its text with --text. Its columns are {listed(frame)}.")
    if frame.shape[1] > 1:
        note(f"{table.name}: The text is in {listed(found)}. --text names other columns.")
    return found


def texts(table: Table, columns: Sequence[Any]) -> list[str]:
    """Several columns, such as a title and a body, are joined."""
    found = [find_column(name, table.frame.columns) for name in columns]
    parts = [Cells(table.frame[name], {""}).by_row("") for name in found]
    return [" ".join(row).strip() for row in zip(*parts, strict=True)]


def side_items(
    table: Table, id_name: Any, columns: Sequence[Any], encoder: TableEncoder | None
) -> Items:
    """A model that was fitted on text also takes that text's vectors."""
    if not columns or encoder is None or table.matrix is not None:
        return plain_items(table, id_name, strings=False)
    return encoder.transform(texts(table, columns))


def plain_items(table: Table, id_name: Any, *, strings: bool) -> Items:
    """Every column but the id: numbers, in the file's order; or one column of strings."""
    if table.matrix is not None:
        return check_vectors(table.matrix)
    frame = table.frame.drop(columns=[] if id_name is None else [id_name])
    if not strings:
        return check_vectors(np.asarray(complete_numbers(frame), float))
    if table.sequence is None and frame.shape[1] != 1:
        raise ValueError(f"The model takes one column of strings, and these are {listed(frame)}.")
    return Cells(frame[table.sequence or frame.columns[0]], {""}).by_row("").tolist()


def complete_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """For a model that has no medians to impute, and no categories."""
    try:
        numbers = TableEncoder(numeric=list(frame))._parse(frame)[0]
    except ValueError as error:
        raise ValueError(str(error).partition(" Correct it, or")[0]) from None
    if len(gaps := np.argwhere(numbers.isna().to_numpy())):
        where = f"{frame.columns[gaps[0, 1]]!r}, {place(frame.index, gaps[0, 0])}"
        raise ValueError(f"The column {where}, has no value, and this model needs every one.")
    return numbers
