"""metric-learn's arguments, as similearn's learners take them."""

import warnings
from typing import Any

import numpy as np
from sklearn.datasets import make_spd_matrix
from sklearn.utils import check_array

from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_option, check_real
from similearn.learners.mahalanobis.covariance import Covariance

from .exceptions import NonPSDError

DEPRECATED: Any = "deprecated"
#: Tighter than this, a share of the objective is lost in rounding.
_LEAST_TOL = 1e-7


def is_deprecated(value: Any) -> bool:
    """Whether an argument under an old name has been left alone."""
    return isinstance(value, str) and value == DEPRECATED


def warn_of_new_name(old: str, new: str) -> None:
    warnings.warn(f"The argument {old!r} has been renamed to {new!r}.", FutureWarning, stacklevel=4)


def tolerance(tol: float | None) -> dict[str, Any]:
    """None leaves the learner its own."""
    return {} if tol is None else {"tol": max(check_real(tol, "tol"), _LEAST_TOL)}


def check_rank(n_components: int | None, width: int) -> int:
    if n_components is not None and not 0 < n_components <= width:
        raise ValueError(f"n_components must be from 1 to {width}; got {n_components}.")
    return width if n_components is None else n_components


def check_start(init: Any, n_components: int | None, X: Array, names: tuple[str, ...]) -> int:
    """The rows of L, for `init` that is one of the names or is a starting L."""
    n_rows = check_rank(n_components, X.shape[1])
    if isinstance(init, np.ndarray):
        return n_rows if n_components else len(check_array(init))
    check_option(init, "init", names)
    return n_rows


def given_matrix(value: Any, name: str, X: Array, random_state: Seed, *, definite: bool) -> Any:
    """A `prior`, or MMC's `init`, as a matrix; "covariance" if that of X is singular."""
    width = X.shape[1]
    if isinstance(value, np.ndarray):
        return _check_matrix(value, name, width, definite=definite)
    check_option(value, name, ("identity", "covariance", "random"))
    if value == "identity":
        return np.eye(width)
    if value == "random":
        return make_spd_matrix(width, random_state=random_state)
    factor = Covariance(alpha=0, scale=None).fit(X).components_
    return factor.T @ factor if len(factor) == width or not definite else "covariance"


def _check_matrix(matrix: Array, name: str, width: int, *, definite: bool) -> Array:
    matrix = check_array(matrix, dtype=np.float64, input_name=name)
    if matrix.shape != (width, width) or not np.allclose(matrix, matrix.T):
        raise ValueError(f"{name} must be symmetric, and of shape ({width}, {width}).")
    units = np.sqrt(abs(matrix.diagonal()) + (matrix.diagonal() == 0))
    eigenvalues = np.linalg.eigvalsh(matrix / np.outer(units, units))
    rounding = width * np.finfo(np.float64).eps * abs(eigenvalues).max()
    if eigenvalues[0] < -rounding:
        raise NonPSDError(f"{name} has a negative eigenvalue.")
    if definite and eigenvalues[0] <= rounding:
        raise np.linalg.LinAlgError(
            f"{name} must be positive definite, and is singular. Add a small multiple of the "
            "identity to it."
        )
    return (matrix + matrix.T) / 2
