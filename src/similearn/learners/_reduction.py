"""`n_components`: a count, or a share of the spectrum."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from similearn._utils.typing import Array


def is_share(n_components: Any) -> bool:
    return isinstance(n_components, Real) and not isinstance(n_components, Integral)


def check_n_components(n_components: Any, width: int) -> None:
    if n_components is None:
        return
    is_count = (
        isinstance(n_components, Integral) and n_components is not True and int(n_components) >= 1
    )
    if not (is_count or (is_share(n_components) and 0 < n_components < 1)):
        raise ValueError(
            "n_components must be None, a whole number from 1 up, or a share strictly between "
            f"0 and 1; got {n_components!r}."
        )
    if n_components > width:
        raise ValueError(
            f"n_components={n_components} cannot exceed the number of features, "
            f"n_features = {width}."
        )


def count_components(n_components: float | None, spectrum: Array) -> int:
    """How many to keep of a falling `spectrum`: all, a count, or the fewest that hold a share."""
    if n_components is None:
        return len(spectrum)
    if not is_share(n_components):
        return int(n_components)
    held = np.cumsum(np.maximum(spectrum, 0))
    return int(np.searchsorted(held, n_components * held[-1])) + 1
