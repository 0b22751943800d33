"""Immutable objects that are fully described by their constructor's arguments."""

import inspect
from typing import Any, Self

import numpy as np
from scipy import sparse

from .typing import Matrix


class Frozen:
    """Each attribute is set once. Copies, pickles and model files go through the constructor."""

    def __init__(self) -> None:
        pass

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(self, name):
            raise AttributeError(f"{type(self).__name__} is immutable: build a new one instead.")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable: build a new one instead.")

    def _arguments(self) -> dict[str, Any]:
        """The keywords that rebuild this object; by default, its attributes of the same names."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self._arguments())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        shown = (f"{k}={_brief(v)}" for k, v in self._arguments().items() if v is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


def _rebuild(cls: type, arguments: dict[str, Any]) -> Any:
    return cls(**arguments)


def _brief(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"<{len(value)} items>"
    if getattr(value, "ndim", 0):
        return f"<{' x '.join(map(str, value.shape))} array>"
    return repr(value)


def read_only_copy(matrix: Matrix) -> Matrix:
    """A copy of a dense or compressed sparse matrix that cannot be written to."""
    if sparse.issparse(matrix):
        copy = matrix.copy()
        copy.sum_duplicates()
        copy.data.flags.writeable = False
    else:
        copy = np.array(matrix, order="C")
        copy.flags.writeable = False
    return copy


def read_only_view(array: Matrix, dtype: Any = None) -> Matrix:
    """Numba compiles afresh for read-only arrays; making all of them so compiles once."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
