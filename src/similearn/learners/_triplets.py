"""The supervision of learners that fit one set of triplets."""

from typing import Any

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn.constraints import Triplets
from similearn.learners._supervision import mined, triplets_of_pairs, usable
from similearn.learners._vectors import VectorLearner


class TripletLearner(VectorLearner):
    n_neighbors: int
    n_impostors: int
    n_jobs: int | None
    random_state: Seed

    def _rows_and_supervision(self, X: Items, y: Any) -> tuple[Matrix, Any, Array, int]:
        """The rows that count, their `Labels` or constraints, their places in X, and its length."""
        X, kind = self._check_fit_input(X, y)
        if kind != "labels":
            return X, y, np.arange(len(X)), len(X)
        rows, labels = self._labels_by_class(y, self.n_neighbors + 1)
        return X[rows], labels, rows, len(X)

    def _triplets(self, points: Array, y: Any) -> Triplets:
        if isinstance(y, Labels):
            y = mined("triplets", points, y, self.n_neighbors, self.n_impostors, self.n_jobs)
        elif y.kind == "pairs":
            y = triplets_of_pairs(y, points, type(self).__name__, self.random_state)
        return usable(y, points)
