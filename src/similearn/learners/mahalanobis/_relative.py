"""The supervision of learners that fit triplets or quadruplets."""

from collections.abc import Iterator
from typing import Any

from similearn._utils.labels import Labels
from similearn._utils.typing import Items, Matrix, Seed
from similearn._utils.validation import check_count
from similearn.constraints import Constraints, Pairs
from similearn.constraints.checks import require_signs
from similearn.search import as_constraints

from ._base import MahalanobisLearner
from ._space import WorkingSpace
from ._supervision import mined, usable

#: Pairs that share queries make triplets in their product; past this many, they are sampled.
MAX_TRIPLETS_FROM_PAIRS = 500_000
ONE_SIGN = "a triplet is made of a similar and a dissimilar pair"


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
            X, y = self._labelled_rows(X, y, self._least_class_size())
        space = WorkingSpace(X, standardise=self.scale == "auto", rotate=rotate)
        for constraints in self._passes(X, y, space):
            if isinstance(constraints, Pairs):
                require_signs(constraints, type(self).__name__)
                limit = MAX_TRIPLETS_FROM_PAIRS
                yield space, as_constraints(constraints, "triplets", limit, self.random_state)
            else:
                yield space, constraints

    def _passes(self, X: Matrix, y: Any, space: WorkingSpace) -> Iterator[Any]:
        """Given constraints once; or from labels, the triplets under the last pass's metric."""
        check_count(self.n_passes, "n_passes")
        if not isinstance(y, Labels):
            yield usable(y, space.points)
            return
        points = space.points
        for _ in range(self.n_passes):
            triplets = mined("triplets", points, y, self.n_neighbors, self.n_impostors, self.n_jobs)
            yield usable(triplets, space.points)
            if not self.feature_weights_.any():
                return
            points = self.metric_.transform(X)

    def _least_class_size(self) -> int:
        return check_count(self.n_neighbors, "n_neighbors") + 1
