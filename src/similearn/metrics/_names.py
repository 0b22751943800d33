"""Side information that names which of a metric's parts an item uses."""

from typing import Any

import numpy as np

from similearn._utils.frozen import read_only_copy
from similearn._utils.labels import is_missing
from similearn._utils.typing import Array, Items


def check_names(names: Any, n_parts: int) -> Array | None:
    if names is not None and np.shape(names := read_only_copy(np.asarray(names))) != (n_parts,):
        raise ValueError(f"names needs an entry for each of the {n_parts} factors.")
    return names


def named_parts(names: Array | None, info: Items, n_items: int, side: str) -> Array:
    """For each item, the place of its name; -1 where it has none."""
    if info is None or names is None:
        return np.full(n_items, -1)
    numbers = {name: number for number, name in enumerate(names)}
    numbers |= {name: number for number, name in enumerate(names.tolist())}
    try:
        return np.array([-1 if is_missing(name) else numbers[name] for name in info], int)
    except KeyError as error:
        raise ValueError(
            f"{side}_info names {error.args[0]!r}, for which there is no metric. Use one "
            f"of {names[:10].tolist()}, or None where it is not known."
        ) from None
