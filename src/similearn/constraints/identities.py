"""Telling which items are equal."""

import pickle
from collections.abc import Hashable, Iterator
from itertools import starmap
from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.frozen import Frozen
from similearn._utils.items import stored_entries
from similearn._utils.typing import Array, Items

from .two_sided import TwoSided


def identities(items: Items) -> Array:
    """A number for each item, which equal items share."""
    if isinstance(items, TwoSided):
        sides = np.r_[2 * identities(items.queries), 2 * identities(items.references) + 1]
        return sides[np.argsort(np.r_[items.query_rows, items.reference_rows])]
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in item_keys(items)], int)


def item_keys(items: Items) -> Iterator[Hashable]:
    """Equal for equal items: unlike `stack_pairs`' keys, across containers and dtypes too."""
    if hasattr(items, "iloc"):
        items = items.to_numpy()
    if sparse.issparse(items):
        yield from starmap(_vector_key, stored_entries(items))
        return
    for item in items:
        if isinstance(item, str | bytes | Frozen):
            yield item
            continue
        try:
            vector = np.asarray(item, dtype=float).ravel()
        except (TypeError, ValueError):
            yield _object_key(item)
        else:
            yield _vector_key(np.flatnonzero(vector), vector[vector != 0])


def _vector_key(places: Any, values: Any) -> int:
    with np.errstate(over="ignore"):
        return hash((places.astype(np.int64).tobytes(), values.astype(np.float32).tobytes()))


def _object_key(item: Any) -> Hashable:
    try:
        return hash(pickle.dumps(item.tolist() if isinstance(item, np.ndarray) else item))
    except (pickle.PicklingError, AttributeError, TypeError):
        return id(item)
