"""Checks of vectors, weights and parameters."""

import inspect
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_scalar
from sklearn.utils.validation import validate_data

from similearn.exceptions import DataWarning

from .memory import row_blocks
from .typing import Array, Items, Matrix

_collected: ContextVar[list[Any] | None] = ContextVar("warnings", default=None)
_FLOATS = [np.float64, np.float32]
_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__))


def check_vectors(
    X: Items, name: str = "X", *, allow_empty: bool = False, first_row: int = 0
) -> Matrix:
    """A finite two-dimensional float array or CSR array; float32 is kept.

    If X is a block of a larger array, `first_row` lets an error name the row of that.
    """
    X = check_array(
        X,
        accept_sparse="csr",
        dtype=_FLOATS,
        ensure_all_finite=False,
        ensure_min_samples=0 if allow_empty else 1,
        input_name=name,
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    _check_finite(X, name, first_row)
    return X


def check_features(estimator: Any, X: Items, *, reset: bool) -> Matrix:
    """`check_vectors`, and record (`reset`) or verify the number and names of the columns."""
    if not reset and hasattr(X, "columns"):
        # A wrong column is the likelier cause of any NaN, so it is reported first.
        validate_data(estimator, X, reset=False, skip_check_array=True)
        return check_vectors(X)
    vectors = check_vectors(X)
    named = X if hasattr(X, "columns") else vectors
    validate_data(estimator, named, reset=reset, skip_check_array=True)
    return vectors


def _check_finite(X: Matrix, name: str, first_row: int) -> None:
    place = None
    if sparse.issparse(X):
        if len(bad := np.flatnonzero(~np.isfinite(X.data))):
            place = np.searchsorted(X.indptr, bad[0], side="right") - 1, X.indices[bad[0]]
    else:
        for rows in row_blocks(*X.shape):
            if not (finite := np.isfinite(X[rows])).all():
                row, column = np.argwhere(~finite)[0]
                place = rows.start + row, column
                break
    if place is not None:
        raise ValueError(
            f"{name} contains {'NaN' if np.isnan(X[place]) else 'infinity'} at row "
            f"{first_row + place[0]}, column {place[1]} (counting from 0). Drop the row or impute "
            "the value."
        )


def check_weights(weights: Any, length: int, name: str) -> Array:
    """`length` finite, non-negative floats; ones for None."""
    if weights is None:
        return np.ones(length)
    weights = np.asarray(weights, dtype=np.float64)
    if weights.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},); got {weights.shape}.")
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise ValueError(
            f"{name} must be finite and non-negative; entry {bad[0]} is {weights[bad[0]]}."
        )
    return weights


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    return int(check_scalar(value, name, Integral, min_val=minimum))


def check_real(
    value: Any, name: str, low: float = 0.0, high: float = np.inf, closed: str = "left"
) -> float:
    """A number between `low` and `high`; `closed` says which of them is allowed."""
    check_scalar(value, name, Real, min_val=low, max_val=high, include_boundaries=closed)
    if np.isnan(value):
        raise ValueError(f"{name} must be a number; got NaN.")
    return float(value)


def check_flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_option(value: Any, name: str, options: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def is_auto(value: Any, name: str) -> bool:
    """Whether a parameter that is "auto" or a number is "auto"."""
    if isinstance(value, str) and value != "auto":
        raise ValueError(f"{name} must be 'auto' or a number; got {value!r}.")
    return isinstance(value, str)


@contextmanager
def collecting_warnings() -> Iterator[list[tuple[str, type[Warning]]]]:
    """Keep what this thread would `warn` of. Unlike `catch_warnings`, it leaves others alone."""
    token = _collected.set(collected := list[tuple[str, type[Warning]]]())
    try:
        yield collected
    finally:
        _collected.reset(token)


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the first line of the caller's own code."""
    if (collected := _collected.get()) is not None:
        collected.append((message, category))
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER + os.sep):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
