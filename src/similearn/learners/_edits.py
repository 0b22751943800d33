"""What the learners of edit costs share, on strings, trees and graphs."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.shards import Shards, Whole
from similearn._utils.typing import Array, Items
from similearn.constraints import Pairs
from similearn.constraints.checks import require_signs
from similearn.learners._supervision import usable_pairs
from similearn.learners.base import MetricLearner
from similearn.metrics import Metric
from similearn.search.mining import closest_of_own_class, listed_pairs

from ._paired import Paired

EM_EXEMPTIONS = {
    "only dissimilar pairs": "it is a model of how similar items differ",
    "self pairs": "an unchanged item is evidence of how often symbols are kept",
}
#: EM's start is written as counts, so many that no smoothing moves it.
START_COUNT = 1e4


class EditLearner(MetricLearner):
    """A learner from pairs of items, which it makes of labels in its own way."""

    metric_: Any

    def align(self, query: Any, reference: Any) -> Any:
        """The best `Alignment` of two strings, or `NodeMapping` of two trees or graphs."""
        check_is_fitted(self)
        return self.metric_.align(query, reference)

    def cost_table(self, symbols: Iterable[Hashable] | None = None, **options: Any) -> Any:
        """The learned costs, as a data frame. See `metric_.cost_table`."""
        check_is_fitted(self)
        return self.metric_.cost_table(symbols, **options)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = self.description.input_kind == "string"
        tags.input_tags.two_d_array = False
        return tags

    def _pairs_of_labels(self, items: list[Any], labels: Labels) -> Pairs:
        raise NotImplementedError

    def _pairs_to_fit(self, items: list[Any], y: Any, signs: tuple[bool, ...]) -> Pairs:
        """Check the parameters and y, and return the usable pairs. `signs` are required."""
        self._check_shared_parameters()
        if self._check_supervision(items, y) == "labels":
            labels = self._encode_labels(y)
            self._warn_of_small_classes(labels, 2)
            y = self._pairs_of_labels(items, labels)
        require_signs(y, type(self).__name__, signs)
        pairs = self._usable(y, are_equal(items, y.indices))
        require_signs(pairs, f"Without the pairs that were skipped, {type(self).__name__}", signs)
        return pairs

    def _usable(self, pairs: Pairs, equal: Array) -> Pairs:
        """Equal items that are called similar stay: they bear on the cost of a match."""
        return usable_pairs(pairs, equal, keep=(True,))


class EMLearner(EditLearner):
    """A model of how similar items differ, fitted by EM."""

    n_neighbors: int
    max_iter: int
    n_jobs: int | None

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the similar `Pairs` (query, reference) of the items X, or from labels."""
        self._check_parameters()
        items = self._check_items(X)
        shard = Paired(items, np.arange(len(items)), self._pairs_to_fit(items, y, (True,)))
        with Workers(self.n_jobs) as workers:
            self._fit_shards(Whole(shard, workers))
        return self

    def _check_parameters(self) -> None:
        """Those that are the learner's own. It sets `alpha_`."""
        raise NotImplementedError

    def _check_items(self, X: Items) -> list[Any]:
        raise NotImplementedError

    def _fit_shards(self, shards: Shards) -> None:
        """Set the fitted attributes, from shards that are `Paired`."""
        raise NotImplementedError

    def _unit_metric(self, items: list[Any]) -> Metric:
        """Under which an item's closest of its class are found."""
        raise NotImplementedError

    def _pairs_of_labels(self, items: list[Any], labels: Labels) -> Pairs:
        k = int(min(self.n_neighbors, labels.sizes.max() - 1))
        near = closest_of_own_class(self._unit_metric(items), items, labels, k, self.n_jobs)[1]
        return listed_pairs(near, near[:, :0])

    def _usable(self, pairs: Pairs, equal: Array) -> Pairs:
        self._require_edits(pairs.weights[pairs.similar & ~equal].sum())
        return similar_pairs(pairs, equal)

    def _require_edits(self, weight_of_unequal: float) -> None:
        if not weight_of_unequal:
            raise ValueError(
                f"Every similar pair joins two equal {self.description.input_kind}s, so there are "
                "no edits to learn. Drop the duplicates, raise n_neighbors, or give pairs that "
                "differ."
            )

    def _record(self, objectives: Array, converged: bool, weight: float) -> None:
        self.objective_curve_ = objectives / weight
        self.objective_, self.n_iter_ = float(self.objective_curve_[-1]), len(objectives) - 1
        self._warn_if_short(converged, self.n_iter_, self.max_iter)


def similar_pairs(pairs: Pairs, equal: Array) -> Pairs:
    """All of them. The others are not used, but may still show that y has a mistake."""
    if pairs.weights[~equal].any():
        doubtful = ~(equal & pairs.similar)
        usable_pairs(pairs.select(doubtful), equal[doubtful])
    return pairs.select(pairs.similar & (pairs.weights > 0))


def are_equal(items: list[Any], indices: Array) -> Array:
    numbers: dict[Hashable, int] = {}
    keys = (tuple(item) if isinstance(item, str) else item for item in items)
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    return groups[indices[:, 0]] == groups[indices[:, 1]]
