"""A metric on items that are transformed first."""

from collections.abc import Sequence
from typing import Any

from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors

from .base import Metric, Searcher
from .maps import FeatureMap


class Mapped(Metric):
    """`metric`, on items that pass through each of `maps` in turn.

    Parameters
    ----------
    maps : sequence of `ColumnMap`, `BallMap`, `SphereMap` or `KernelPCAMap`
    metric : metric object
    reference_maps : sequence of maps, optional
        For the references, where they are not like the queries.

    Examples
    --------
    >>> from similearn.metrics import BallMap, Euclidean
    >>> Mapped([BallMap(1.0)], Euclidean())([5.0, 0.0], [-9.0, 0.0])
    2.0
    """

    def __init__(
        self, maps: Sequence[Any], metric: Metric, *, reference_maps: Sequence[Any] | None = None
    ) -> None:
        self.maps, self.metric = tuple(maps), metric
        self.reference_maps = None if reference_maps is None else tuple(reference_maps)
        alike, steps = reference_maps is None, self.maps + (self.reference_maps or ())
        # Of any other transformer, nothing is known.
        known = all(isinstance(step, FeatureMap) for step in steps)
        sides = (self._maps_for(query=query) for query in (True, False))
        kinds = {(*side, metric)[0].input_kind for side in sides} if known else set()
        self._declare(
            greater_is_closer=metric.greater_is_closer,
            symmetric=alike and metric.symmetric,
            non_negative=metric.non_negative,
            triangle_inequality=alike and metric.triangle_inequality,
            input_kind=kinds.pop() if len(kinds) == 1 else "any",
            _is_two_sided=not alike or (metric._is_two_sided and not steps),
            _info_is_optional=metric._info_is_optional,
            _dense_rule=metric._dense_rule,
            _thread_safe=known
            and metric._thread_safe
            and all(getattr(step, "kernel", metric)._thread_safe for step in steps),
        )

    def features(self, items: Items, *, query: bool = True) -> Items:
        """The items as `metric` receives them."""
        return apply_maps(self._maps_for(query=query), items)

    def matrix(self) -> Array:
        """The matrix of `metric`, which acts on the features."""
        return self.metric.matrix()  # type: ignore[attr-defined]

    def _maps_for(self, *, query: bool) -> tuple[Any, ...]:
        return self.maps if query or self.reference_maps is None else self.reference_maps

    def _check_whole(self, items: Items, name: str) -> Items:
        if self.input_kind != "vector":
            return items
        if self.maps and self.reference_maps is None and hasattr(self.maps[0], "_check_whole"):
            return self.maps[0]._check_whole(items, name)
        return check_vectors(items, name, allow_empty=True)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Items:
        return self.metric._encode(self.features(items, query=query), info, query=query)

    def _check_compatible(self, queries: Items, references: Items) -> None:
        self.metric._check_compatible(queries, references)

    def _paired(self, queries: Items, references: Items) -> Array:
        return self.metric._paired(queries, references)

    def _pairwise(self, queries: Items, references: Items) -> Array:
        return self.metric._pairwise(queries, references)

    def _push_best(self, *search: Any) -> None:
        self.metric._push_best(*search)

    def _searcher(self, references: Items) -> Searcher | None:
        return self.metric._searcher(references)

    def _values_of_keys(self, keys: Array) -> Array:
        return self.metric._values_of_keys(keys)


def apply_maps(maps: Sequence[Any], items: Items) -> Items:
    for step in maps:
        items = step.transform(items)
    return items
