"""Class labels and label-indicator matrices."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d

from .typing import Array, Matrix
from .validation import warn


@dataclass(frozen=True)
class Labels:
    """`codes[i]` is row i's position in `classes`, or -1 if the row is unlabelled."""

    classes: Array
    codes: Array

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.classes))

    @cached_property
    def order(self) -> Array:
        """The labelled rows, sorted by class."""
        rows = np.argsort(self.codes, kind="stable")
        return rows[np.count_nonzero(self.codes < 0) :]

    @cached_property
    def starts(self) -> Array:
        """Class c is `order[starts[c]:starts[c + 1]]`."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def indicator(self) -> Matrix:
        """A sparse (rows, classes) matrix of zeros and ones."""
        rows = self.order
        shape = len(self.codes), len(self.classes)
        return sparse.csr_array((np.ones(len(rows)), (rows, self.codes[rows])), shape=shape)

    def require_contrast(self) -> None:
        """Comparisons need two rows of one class and a row of another."""
        if len(self.classes) < 2:
            found = "only one class" if len(self.classes) else "no labelled row (all are NaN)"
            raise ValueError(f"y has {found}: at least two classes are needed to compare them.")
        if self.sizes.max() < 2:
            raise ValueError(
                "Every label in y is different, so no two rows are known to be alike. "
                "Pass class labels, not row identifiers or measurements."
            )


def averaging(codes: Array) -> Matrix:
    """The sparse matrix that takes the mean of the rows with each code."""
    return sparse.csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes)))))


def class_means(points: Matrix, codes: Array) -> Array:
    """A dense row for each code from 0 to the largest; zeros for one that no row has."""
    means = averaging(codes) @ points
    return means.toarray() if sparse.issparse(means) else means


def is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA has no truth value.
        return True


def encode_labels(y: Any, unlabeled_label: Any = None) -> Labels:
    """Number the classes. None, NaN, `pd.NA` and `unlabeled_label` mark unlabelled rows."""
    values = np.asarray(y)
    if values.dtype.kind in "USf" and not isinstance(y, np.ndarray):
        # Or a missing label would become the class "nan", or turn integers into floats.
        values = np.asarray(y.astype(object) if hasattr(y, "astype") else y, dtype=object)
    values = column_or_1d(values, warn=True) if values.ndim != 1 else values
    if values.dtype == object:
        known = ~np.fromiter(map(is_missing, values), bool, len(values))
    else:
        known = values == values
    if unlabeled_label is not None:
        known[known] = values[known] != unlabeled_label
    try:
        classes, inverse = np.unique(values[known], return_inverse=True)
    except TypeError:
        raise ValueError("y mixes labels of several types, such as text and numbers.") from None
    if classes.dtype == object:
        natural = np.array(classes.tolist())
        classes = natural if natural.ndim == 1 and natural.dtype.kind in "biuf" else classes
    if classes.dtype.kind in "fc" and not np.all(
        np.isfinite(classes) & (classes == classes.round())
    ):
        raise ValueError(
            "Unknown label type: y is continuous (real-valued), but class labels are needed. "
            "Bin the values into classes first, or in Python use MLKR, which is for regression."
        )
    codes = np.full(len(values), -1)
    codes[known] = inverse
    return Labels(classes, codes)


def real_values(y: Any) -> Array:
    """A float for each row, and NaN where it is None, NaN or `pd.NA`."""
    values = np.asarray(y)
    values = column_or_1d(values, warn=True) if values.ndim != 1 else values
    if values.dtype == object:
        values = np.array([np.nan if is_missing(value) else value for value in values])
    if values.dtype.kind not in "biuf":
        raise ValueError(
            "Unknown label type: y must hold real values. For class labels, use NCA or LMNN."
        )
    if len(bad := np.flatnonzero(np.isinf(values))):
        raise ValueError(f"y contains infinity at row {bad[0]} (counting from 0).")
    return values.astype(np.float64)


def is_continuous(y: Any) -> bool:
    """Whether y is one number for each row, and some are not whole."""
    if is_indicator(y) or (values := np.asarray(y)).dtype.kind != "f":
        return False
    return bool(np.any(values[np.isfinite(values)] % 1))


def warn_of_minus_one(labels: Labels) -> None:
    """Where unlabelled rows count, a -1 beside 0 and 1 is likely scikit-learn's mark for them."""
    if {-1, 0, 1} <= set(labels.classes.tolist()):
        warn("The label -1 counts as a class. If it marks unlabelled rows, set unlabeled_label=-1.")


def is_indicator(y: Any) -> bool:
    """Whether y has a column for each label, rather than one label for each row."""
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return sparse.issparse(y) or (len(shape) == 2 and shape[1] > 1)


def label_indicator(y: Any) -> Matrix:
    """Class labels or a multi-label target, as a CSR array of zeros and ones."""
    if not is_indicator(y):
        return encode_labels(y).indicator()
    indicator = sparse.csr_array(y if sparse.issparse(y) else np.asarray(y, float), copy=True)
    indicator.sum_duplicates()
    indicator.eliminate_zeros()
    if np.any(indicator.data != 1):
        raise ValueError("A two-dimensional y must be a label-indicator matrix of 0 and 1.")
    return indicator.astype(np.float64)
