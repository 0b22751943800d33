"""Tables by their column names, however those were typed."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from scipy import sparse

from similearn._utils.typing import Items


def name_key(name: Any) -> str:
    """Equal for names that differ only in case, or in spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def listed(values: Iterable[Any], most: int = 8) -> str:
    """Quoted, and on one short line."""
    shown = [repr(text if len(text) <= 40 else text[:37] + "...") for text in map(str, values)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def optional_column(name: Any, columns: Sequence[Any]) -> Any:
    """The one of `columns` that `name` means, or None."""
    if name in columns:
        return name
    found = [column for column in columns if name_key(column) == name_key(name)]
    if len(found) > 1:
        raise ValueError(f"{name!r} could mean the columns {listed(found)}. Rename one.")
    return found[0] if found else None


def find_column(name: Any, columns: Sequence[Any]) -> Any:
    if (found := optional_column(name, columns)) is not None:
        return found
    close = difflib.get_close_matches(str(name), map(str, columns), n=1)
    hint = f"Is it {close[0]!r}?" if close else f"The columns are {listed(columns) or 'unnamed'}."
    raise ValueError(f"There is no column {name!r}. {hint}")


def check_distinct(columns: Sequence[Any]) -> None:
    seen = set()
    for name in columns:
        if name in seen:
            raise ValueError(f"Two columns are named {name!r}. Rename one.")
        seen.add(name)


def as_frame(X: Items) -> pd.DataFrame:
    """A data frame, records, an array, or a list of strings as one column."""
    if sparse.issparse(X):
        raise TypeError("A sparse matrix is no table of cells. Give it to the learner as it is.")
    if hasattr(X, "columns") and not isinstance(X, pd.DataFrame):  # Polars and its like.
        X = {name: list(X[name]) for name in X.columns}
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    check_distinct(frame.columns)
    if not frame.size:
        raise ValueError(f"The table is empty: it has {len(frame)} rows of {frame.shape[1]} cells.")
    return frame
