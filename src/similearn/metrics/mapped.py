"""A metric on items that are transformed first."""

from collections.abc import Sequence
from typing import Any

from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors

from .base import Metric
from .maps import FeatureMap


class Mapped(Metric):
    """`metric`, on items that pass through each of `maps` in turn.

    Parameters
    ----------
    maps : sequence of `ColumnMap`, `BallMap` or `KernelPCAMap`
    metric : metric object

    Examples
    --------
    >>> from similearn.metrics import BallMap, Euclidean
    >>> Mapped([BallMap(1.0)], Euclidean())([5.0, 0.0], [-9.0, 0.0])
    2.0
    """

    def __init__(self, maps: Sequence[Any], metric: Metric) -> None:
        self.maps, self.metric = tuple(maps), metric
        # Of any other transformer, nothing is known.
        known = all(isinstance(step, FeatureMap) for step in self.maps)
        self._declare(
            greater_is_closer=metric.greater_is_closer,
            symmetric=metric.symmetric,
            non_negative=metric.non_negative,
            triangle_inequality=metric.triangle_inequality,
            input_kind=(*self.maps, metric)[0].input_kind if known else "any",
            _thread_safe=known
            and metric._thread_safe
            and all(getattr(step, "kernel", metric)._thread_safe for step in self.maps),
        )

    def features(self, items: Items) -> Items:
        """The items as `metric` receives them."""
        return apply_maps(self.maps, items)

    def _check_whole(self, items: Items, name: str) -> Items:
        return (
            check_vectors(items, name, allow_empty=True) if self.input_kind == "vector" else items
        )

    def _encode(self, items: Items, info: Items, *, query: bool) -> Items:
        return self.metric._encode(self.features(items), info, query=query)

    def _check_compatible(self, queries: Items, references: Items) -> None:
        self.metric._check_compatible(queries, references)

    def _paired(self, queries: Items, references: Items) -> Array:
        return self.metric._paired(queries, references)

    def _pairwise(self, queries: Items, references: Items) -> Array:
        return self.metric._pairwise(queries, references)

    def _push_best(self, *search: Any) -> None:
        self.metric._push_best(*search)

    def _values_of_keys(self, keys: Array) -> Array:
        return self.metric._values_of_keys(keys)


def apply_maps(maps: Sequence[Any], items: Items) -> Items:
    for step in maps:
        items = step.transform(items)
    return items
