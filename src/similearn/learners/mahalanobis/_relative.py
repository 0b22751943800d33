"""The supervision of learners that fit triplets or quadruplets."""

from collections.abc import Iterator
from typing import Any

from similearn._utils.labels import Labels
from similearn._utils.typing import Items, Matrix, Seed
from similearn.constraints import Constraints
from similearn.learners._supervision import mined, triplets_of_pairs, usable

from ._base import MahalanobisLearner
from ._space import WorkingSpace


class RelativeLearner(MahalanobisLearner):
    """`fit` loops over the passes, and sets `metric_` in each."""

    n_neighbors: int
    n_impostors: int
    n_passes: int
    n_jobs: int | None
    random_state: Seed

    def _relative_passes(
        self, X: Items, y: Any, *, rotate: bool
    ) -> Iterator[tuple[WorkingSpace, Constraints]]:
        """For each pass, triplets or quadruplets made of any y."""
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            X, y = self._labelled_rows(X, y, self.n_neighbors + 1)
        space = WorkingSpace(X, standardise=self.scale == "auto", rotate=rotate)
        if kind == "pairs":
            y = triplets_of_pairs(y, space.points, type(self).__name__, self.random_state)
        for constraints in self._passes(X, y, space):
            yield space, constraints

    def _passes(self, X: Matrix, y: Any, space: WorkingSpace) -> Iterator[Any]:
        """Given constraints once; or from labels, the triplets under the last pass's metric."""
        if not isinstance(y, Labels):
            yield usable(y, space.points, keep=(True, False))
            return
        points = space.points
        for _ in range(self.n_passes):
            triplets = mined("triplets", points, y, self.n_neighbors, self.n_impostors, self.n_jobs)
            yield usable(triplets, space.points)
            if not self.feature_weights_.any():
                return
            points = self.metric_.transform(X)
