"""Collections of items of any kind, indexed by row."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .typing import Array, Items


def count(items: Items) -> int:
    if isinstance(items, str | bytes):
        raise TypeError("Expected a collection of items, got one string. Put it in a list.")
    if getattr(items, "shape", ()):
        return int(items.shape[0])
    if not hasattr(items, "__len__") and hasattr(items, "__array__"):
        return len(np.asarray(items))
    return len(items)


def column_names(items: Items) -> list[Any] | None:
    return list(items.columns) if hasattr(items, "columns") else None


def check_column_order(queries: Items, references: Items) -> None:
    """Columns are compared by position, so the same names in another order are a mistake."""
    ours, theirs = column_names(queries), column_names(references)
    if ours and theirs and ours != theirs and set(ours) == set(theirs):
        raise ValueError(f"The columns must be in the same order; got {ours} and {theirs}.")


def take(items: Items, rows: Array | slice) -> Items:
    """The given rows, in the same kind of collection. None stays None."""
    if items is None:
        return None
    if hasattr(items, "iloc"):
        return items.iloc[rows]
    if sparse.issparse(items):
        return items.tocsr()[rows]
    if hasattr(items, "shape") or isinstance(rows, slice):
        return items[rows]
    return [items[row] for row in rows]


def plain(items: Items) -> Items:
    """A copy of an array, sparse matrix or pandas object; any other collection as a list."""
    if hasattr(items, "shape"):
        return items.copy()
    return items if items is None else list(items)


def stored_entries(X: Items) -> Iterator[tuple[Array, Array]]:
    """The columns and values of each sparse row, in a form that equal rows share."""
    table = sparse.csr_array(X, copy=True)
    table.sum_duplicates()
    table.eliminate_zeros()
    for start, stop in pairwise(table.indptr):
        yield table.indices[start:stop], table.data[start:stop]


def concatenate(parts: Sequence[Items]) -> Items:
    """The rows of every part in turn."""
    if special := [part for part in parts if hasattr(part, "_stack_with")]:
        return special[0]._stack_with(parts)
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    if all(hasattr(part, "iloc") for part in parts):
        import pandas as pd

        headers = [list(getattr(part, "columns", ())) for part in parts]
        if (other := next((h for h in headers if h != headers[0]), None)) is not None:
            raise ValueError(
                f"The data frames have different columns: {headers[0]} and {other}. "
                "Give them the same columns in the same order."
            )
        return pd.concat(parts, ignore_index=True)
    if all(hasattr(part, "shape") for part in parts):
        return np.concatenate(parts)
    return list(chain.from_iterable(np.asarray(p) if hasattr(p, "iloc") else p for p in parts))


def check_rows(key: object, length: int) -> Array:
    """Row numbers from a slice, a mask or a list, bare or as scikit-learn's `(rows, ...)`."""
    if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
        key = key[0]
    if isinstance(key, slice):
        return np.arange(length)[key]
    rows = np.asarray(key)
    if rows.ndim != 1 or isinstance(key, tuple):
        raise TypeError(f"Select rows with a slice, a mask or a list of row numbers; got {key!r}.")
    return np.arange(length)[rows if rows.size else slice(0)]
