"""Any metric as a similarity in [-1, 1]."""

from typing import Any

import numpy as np

from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real

from .base import Metric


class Bounded(Metric):
    """A similarity in [-1, 1], as the theory of good similarities requires.

    A distance d becomes 2 exp(-d / `unit`) - 1. A similarity S becomes S / `unit`, cut off at ±1.

    Examples
    --------
    >>> from similearn.metrics import Euclidean
    >>> Bounded(Euclidean(), 5.0).pairwise([[0.0]], [[0.0], [5.0], [500.0]]).round(2)
    array([[ 1.  , -0.26, -1.  ]])
    """

    greater_is_closer = True

    def __init__(self, metric: Metric, unit: float = 1.0) -> None:
        if not isinstance(metric, Metric):
            raise TypeError(
                f"Expected a metric object, such as a learner's metric_; got {metric!r}."
            )
        self.metric, self.unit = metric, check_real(unit, "unit", closed="neither")
        self._declare(
            symmetric=metric.symmetric,
            non_negative=metric.non_negative and metric.greater_is_closer,
            input_kind=metric.input_kind,
            _is_two_sided=metric._is_two_sided,
            _thread_safe=metric._thread_safe,
        )

    def from_values(self, values: Any) -> Array:
        """The similarities that these values of `metric` become."""
        values = self.metric._checked(values) / self.unit
        if self.metric.greater_is_closer:
            return np.clip(values, -1, 1)
        return 2 * np.exp(-np.maximum(values, 0)) - 1

    def _check_whole(self, items: Items, name: str) -> Items:
        return self.metric._check_whole(items, name)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Items:
        return self.metric._encode(items, info, query=query)

    def _check_compatible(self, queries: Items, references: Items) -> None:
        self.metric._check_compatible(queries, references)

    def _paired(self, queries: Items, references: Items) -> Array:
        return self.from_values(self.metric._paired(queries, references))

    def _pairwise(self, queries: Items, references: Items) -> Array:
        return self.from_values(self.metric._pairwise(queries, references))


def bounded_like(metric: Metric, values: Array) -> Bounded:
    """With a unit that suits these values: the median distance, or the largest similarity."""
    sizes = abs(values[values != 0])
    if not sizes.size:
        return Bounded(metric)
    return Bounded(metric, float(sizes.max() if metric.greater_is_closer else np.median(sizes)))
