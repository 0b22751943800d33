"""Points and tuples, from arrays or through a preprocessor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import check_vectors

from .exceptions import PreprocessorError

Preprocessor = Callable[[Array], Any] | None


class ArrayIndexer:
    """The rows of X, as a preprocessor. Pickles of metric-learn name this module and class."""

    def __init__(self, X: Any) -> None:
        self.X = X.tocsr() if sparse.issparse(X) else np.asarray(X)

    def __call__(self, indices: Array) -> Matrix:
        return self.X[indices]


def check_preprocessor(preprocessor: Any) -> Preprocessor:
    if hasattr(preprocessor, "__len__") and not isinstance(preprocessor, str | dict):
        return ArrayIndexer(preprocessor)
    if preprocessor is None or callable(preprocessor):
        return preprocessor
    raise ValueError(f"preprocessor must be None, an array or a callable; got {preprocessor!r}.")


def check_points(X: Any, preprocessor: Preprocessor, *, takes_sparse: bool = False) -> Matrix:
    """From a table, or from a list of identifiers."""
    if preprocessor is not None and not sparse.issparse(X) and np.ndim(X) == 1:
        X = _look_up(preprocessor, np.asarray(X))
    if sparse.issparse(X) and not takes_sparse:
        raise TypeError("X is sparse, and dense data is required. Pass X.toarray().")
    return check_vectors(X).astype(np.float64, copy=False)


def check_tuples(tuples: Any, size: int, preprocessor: Preprocessor) -> Array:
    """Of shape (n_tuples, size, n_features), from that or from (n_tuples, size) identifiers."""
    tuples = tuples.toarray() if sparse.issparse(tuples) else np.asarray(tuples)
    if preprocessor is not None and tuples.ndim == 2 and tuples.size:
        members = [_look_up(preprocessor, column) for column in tuples.T]
        tuples = np.stack([check_points(member, None) for member in members], axis=1)
    if tuples.ndim != 3 or tuples.shape[1] != size or not tuples.size:
        other = f"(n_tuples, {size})" + " with a preprocessor" * (preprocessor is None)
        raise ValueError(
            f"Tuples must have the shape (n_tuples, {size}, n_features), or {other}; got "
            f"{tuples.shape}."
        )
    return check_array(tuples, dtype=np.float64, allow_nd=True, input_name="tuples")


def _look_up(preprocessor: Callable[[Array], Any], identifiers: Array) -> Any:
    try:
        return preprocessor(identifiers)
    except Exception as error:
        raise PreprocessorError(error) from error


def check_targets(y: Any, items: Array) -> Array:
    """One for each of the items."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    check_consistent_length(items, y)
    return y


def check_signs(y: Any, pairs: Array) -> Array:
    """Which pairs are similar."""
    y = check_targets(y, pairs)
    if not np.isin(y, (-1, 1)).all():
        raise ValueError("The labels of pairs must be +1 (similar) or -1 (dissimilar).")
    return y == 1


def check_classes(y: Any, X: Array) -> Array:
    """Each row's class, numbered from 0. Any values are classes, 0.5 and -1 too."""
    return np.unique(check_targets(y, X), return_inverse=True)[1]


def unstacked(tuples: Array) -> tuple[Array, Array]:
    """The distinct points, and the tuples as their row numbers."""
    points = np.ascontiguousarray(tuples.reshape(-1, tuples.shape[2]) + 0.0)
    keys = points.view(f"V{points.itemsize * points.shape[1]}").ravel()
    _, firsts, rows = np.unique(keys, return_index=True, return_inverse=True)
    return points[firsts], rows.reshape(tuples.shape[:2])
