"""What the learners on sets of vectors share."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from similearn._utils.typing import Array, Items, Seed
from similearn.constraints import Pairs
from similearn.constraints.checks import require_signs
from similearn.learners._supervision import count_to_draw
from similearn.learners.base import MetricLearner
from similearn.search.sampling import make_generator, sample_pairs
from similearn.search.tags import pairs_of_tags


class SetLearner(MetricLearner):
    """X is a list of two-dimensional arrays, or one array of three dimensions."""

    n_constraints: int | str
    random_state: Seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _rows_and_pairs(self, X: Items, y: Any, most: int) -> tuple[Array, Pairs]:
        """The rows that take part, and pairs of both signs among those: y's, or drawn from it."""
        if (kind := self._check_supervision(X, y)) == "pairs":
            require_signs(y, type(self).__name__)
            return np.arange(len(y)), y
        rows, indicator = self._sort_by_label(y, kind)
        count = count_to_draw(len(rows), self.n_constraints, most)
        if kind == "labels":
            return rows, sample_pairs(indicator.indices, count, random_state=self.random_state)
        return rows, pairs_of_tags(indicator, count, make_generator(self.random_state))
