"""pandas objects and dates, which turn up as labels and items, as lists of simpler values."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd


def _column_parts(column: Any) -> list[Any]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return [column.to_numpy(), None]
    if isinstance(dtype, pd.CategoricalDtype):
        return [column.array.codes, [dtype.categories.tolist(), bool(dtype.ordered)]]
    return [column.to_numpy(object, na_value=None), str(dtype)]


def _column(values: Any, dtype: Any) -> Any:
    if isinstance(dtype, list):
        return pd.Categorical.from_codes(values, *dtype)
    return values if dtype is None else pd.array(values, dtype=dtype)


def _frame(names: list[Any], index: list[Any], columns: list[Any]) -> Any:
    frame = pd.DataFrame(dict(enumerate(_column(*parts) for parts in columns)), _column(*index))
    return frame.set_axis(names, axis=1)


#: By tag: the type, how to take a value apart, and how to build it from the parts.
CONVERTERS: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "series": (
        pd.Series,
        lambda series: [_column_parts(series), _column_parts(series.index), series.name],
        lambda values, index, name: pd.Series(_column(*values), _column(*index), name=name),
    ),
    "frame": (
        pd.DataFrame,
        lambda frame: [
            list(frame.columns),
            _column_parts(frame.index),
            [_column_parts(column) for _, column in frame.items()],
        ],
        _frame,
    ),
    "interval": (pd.Interval, lambda span: [span.left, span.right, span.closed], pd.Interval),
    "timestamp": (datetime.datetime, lambda moment: [moment.isoformat()], pd.Timestamp),
    "date": (datetime.date, lambda day: [day.isoformat()], datetime.date.fromisoformat),
}
