"""The supervision of learners that fit triplets or quadruplets."""

from collections.abc import Iterator
from typing import Any

from similearn._utils.labels import Labels
from similearn._utils.typing import Items, Matrix, Seed
from similearn.constraints import Constraints
from similearn.search import as_constraints

from ._base import MahalanobisLearner
from ._space import WorkingSpace
from ._supervision import mined, usable, usable_of_both_signs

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
            X, y = self._labelled_rows(X, y, self.n_neighbors + 1)
        space = WorkingSpace(X, standardise=self.scale == "auto", rotate=rotate)
        if kind == "pairs":
            y = usable_of_both_signs(y, space.points, type(self).__name__, keep=(True,))
            y = as_constraints(y, "triplets", MAX_TRIPLETS_FROM_PAIRS, self.random_state)
            # Contradictory pairs, which have had their warning, make triplets that say nothing.
            says_something = y.indices[:, 1] != y.indices[:, 2]
            y = y.select(says_something) if says_something.any() else y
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
