"""From aligned lists of items to `X, y`."""

from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from similearn._utils.items import concatenate, count, stored_entries, take
from similearn._utils.typing import Array, Items

from .pairs import Pairs
from .relative import Triplets
from .two_sided import TwoSided


def stack_pairs(
    left: Items,
    right: Items,
    similar: ArrayLike = True,
    *,
    weights: ArrayLike | None = None,
    values: Any = None,
    two_sided: bool = False,
) -> tuple[Items, Pairs]:
    """Turn the pairs (`left[i]`, `right[i]`) into items X and `Pairs` over their rows.

    Equal items become one row, in order of first appearance, so that a split by item cannot put
    copies on both sides. X is a `TwoSided` if the sides differ in width or kind, or if
    `two_sided` is true. The other arguments are those of `Pairs`.

    Examples
    --------
    >>> X, y = stack_pairs(["teh", "hte"], ["the", "the"])
    >>> X, y.indices.tolist()
    (['teh', 'hte', 'the'], [[0, 2], [1, 2]])
    """
    X, indices = _stack({"left": left, "right": right}, two_sided)
    return X, Pairs(indices, similar, n_samples=count(X), weights=weights, values=values)


def stack_triplets(
    anchor: Items,
    near: Items,
    far: Items,
    *,
    weights: ArrayLike | None = None,
    two_sided: bool = False,
) -> tuple[Items, Triplets]:
    """Like `stack_pairs`, for "`anchor[i]` is closer to `near[i]` than to `far[i]`"."""
    X, indices = _stack({"anchor": anchor, "near": near, "far": far}, two_sided)
    return X, Triplets(indices, n_samples=count(X), weights=weights)


def _stack(named_columns: dict[str, Items], two_sided: bool) -> tuple[Items, Array]:
    lengths = {name: count(column) for name, column in named_columns.items()}
    if len(set(lengths.values())) > 1 or not any(lengths.values()):
        raise ValueError(f"The lists must be aligned and not empty; their lengths are {lengths}.")
    columns = _as_collections(list(named_columns.values()))
    queries, *references = columns
    if len({_kind(column) for column in references}) > 1:
        raise ValueError("near and far must be items of the same kind and width.")
    if not two_sided and _kind(queries) == _kind(references[0]):
        X, rows = _merge(concatenate(columns))
    else:
        queries, query_rows = _merge(queries)
        references, reference_rows = _merge(concatenate(references))
        X = TwoSided(queries, references)
        rows = np.concatenate([query_rows, X.reference_rows[reference_rows]])
    return X, rows.reshape(len(columns), -1).T


def _as_collections(columns: Sequence[Items]) -> list[Items]:
    """Tables stay tables, a column of equally long lists of numbers becomes one; else a list."""
    collections = []
    for column in columns:
        if getattr(column, "ndim", 1) == 1:
            column = column.tolist() if hasattr(column, "tolist") else list(column)
        collections.append(column)
    if len({column.shape[1:] for column in collections if getattr(column, "ndim", 1) > 2}) > 1:
        return [list(column) for column in collections]  # Series of unequal lengths.
    ragged = any(isinstance(c, list) and _is_ragged(c) for c in collections)
    return [
        np.asarray(column)
        if isinstance(column, list)
        and not ragged
        and all(map(_is_vector, column))
        and len(column[0])
        else column
        for column in collections
    ]


def _is_vector(item: Any) -> bool:
    return isinstance(item, list | tuple | np.ndarray) and all(
        isinstance(entry, Number | np.bool_) for entry in item
    )


def _is_ragged(items: list[Any]) -> bool:
    return all(map(_is_vector, items)) and len(set(map(len, items))) > 1


def _kind(items: Items) -> Hashable:
    """Equal for collections whose items can share one X."""
    if hasattr(items, "shape"):
        return items.shape[-1]
    first = items[0]
    if isinstance(first, np.ndarray) and first.ndim > 1:
        return first.shape[-1]
    return next((kind for kind in (str, Number, Sequence) if isinstance(first, kind)), object)


def _merge(items: Items) -> tuple[Items, Array]:
    """The distinct items, and each item's row among them."""
    seen: dict[Hashable, int] = {}
    rows = np.array([seen.setdefault(key, len(seen)) for key in _keys(items)])
    distinct = take(items, np.unique(rows, return_index=True)[1])
    return distinct.reset_index(drop=True) if hasattr(items, "iloc") else distinct, rows


def _keys(items: Items) -> Iterator[Hashable]:
    if sparse.issparse(items):
        for columns, values in stored_entries(items):
            yield columns.tobytes(), values.tobytes()
    else:
        yield from map(_key, np.asarray(items) if hasattr(items, "shape") else items)


def _key(item: Any) -> Hashable:
    if isinstance(item, np.ndarray) and item.dtype.kind in "biuf":
        # Adding zero makes -0.0 and 0.0 one value.
        return (
            item.shape,
            item.dtype.str,
            (item + 0.0 if item.dtype.kind == "f" else item).tobytes(),
        )
    if isinstance(item, list | tuple | np.ndarray):
        return tuple(map(_key, item))
    if isinstance(item, Mapping):
        return dict, frozenset((name, _key(value)) for name, value in item.items())
    if isinstance(item, Set):
        return frozenset(item)
    if isinstance(item, float) and item != item:
        return None  # Missing cells are equal here, though NaN is not equal to itself.
    return item if isinstance(item, Hashable) else ("unhashable", id(item))
