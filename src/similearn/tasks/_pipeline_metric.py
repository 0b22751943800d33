"""The metric of a pipeline that ends in a learner."""

from typing import Any

from sklearn.pipeline import Pipeline

from similearn._utils.typing import Array, Items
from similearn.metrics import Metric


class PipelineMetric(Metric):
    """A metric on items that first pass through fitted transformers."""

    def __init__(self, preparation: list[Pipeline], metric: Metric) -> None:
        self.preparation, self.metric = preparation, metric
        self._declare(
            greater_is_closer=metric.greater_is_closer,
            symmetric=metric.symmetric,
            non_negative=metric.non_negative,
            triangle_inequality=metric.triangle_inequality,
            _thread_safe=False,  # Nothing is known of the transformers.
        )

    def _encode(self, items: Items, info: Items, *, query: bool) -> Items:
        for steps in self.preparation:
            items = steps.transform(items)
        return self.metric._encode(items, info, query=query)

    def _paired(self, queries: Items, references: Items) -> Array:
        return self.metric._paired(queries, references)

    def _pairwise(self, queries: Items, references: Items) -> Array:
        return self.metric._pairwise(queries, references)

    def _push_best(self, *search: Any) -> None:
        self.metric._push_best(*search)

    def _values_of_keys(self, keys: Array) -> Array:
        return self.metric._values_of_keys(keys)
