"""LMNN on very many rows: a sample of anchors, their true targets, and enough of their rivals."""

from typing import Any, NamedTuple

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_count, is_auto
from similearn.search.sampling import repeatable_generator
from similearn.search.targets import Neighborhoods, find_targets_of

from ._space import EXACT_ROWS, WorkingSpace

_MOST_ANCHORS = 50_000
#: With this many violating pairs for each anchor, more candidates would add little.
ENOUGH_VIOLATORS = 2


def count_anchors(max_samples: Any, n_rows: int) -> int:
    """Each is compared with a whole class, so a number that went on growing would not be linear."""
    if max_samples is None:
        return n_rows
    if is_auto(max_samples, "max_samples"):
        return min(n_rows, _MOST_ANCHORS, int(EXACT_ROWS * (n_rows / EXACT_ROWS) ** 0.25))
    return min(n_rows, check_count(max_samples, "max_samples", minimum=100))


class Rows(NamedTuple):
    """What one problem is posed on."""

    points: Array
    class_starts: Array
    targets: Neighborhoods
    #: The points that may be impostors; None for all.
    candidates: Array | None = None
    #: How many rows of X each candidate stands for.
    weight: float = 1.0


class AnchorSample:
    """`labels` are those of X's `rows`, which are in class order. X is only read in blocks.

    Both sums of the objective are over rows, so sampling them leaves it unbiased.
    """

    def __init__(
        self, X: Array, rows: Array, labels: Labels, n_anchors: int, random_state: Seed, *,
        standardise: bool,
    ) -> None:  # fmt: skip
        self._X, self._rows, self._labels = X, rows, labels
        self._ranks = repeatable_generator(random_state).permutation(len(rows))
        #: Places in the class order.
        self.anchors = np.flatnonzero(self._ranks < n_anchors)
        if labels.sizes[labels.codes[self.anchors]].max() < 2:
            raise ValueError("No sampled row has another of its class. Raise max_samples.")
        self.space = WorkingSpace(X[rows[self.anchors]], standardise=standardise)

    def targets(self, factor: Array | None, k: int, workers: Workers) -> Array:
        """Each anchor's closest under `factor` in its whole class; -1 where that is too small."""

        def embed(places: Array | slice) -> Array:
            points = self.space.coordinates(self._X[self._rows[places]])
            return points if factor is None else points @ factor.T

        return find_targets_of(self.anchors, embed, self._labels.starts, k, workers)

    def rows(self, targets: Array, n_candidates: int) -> Rows:
        """The anchors and their targets, with candidates among which are all the anchors."""
        candidates, found = np.flatnonzero(self._ranks < n_candidates), targets >= 0
        members = np.union1d(candidates, targets[found])
        counts = np.zeros(len(members), np.intp)
        counts[np.searchsorted(members, self.anchors)] = found.sum(axis=1)
        return Rows(
            self.space.coordinates(self._X, self._rows[members]),
            np.unique(np.searchsorted(members, self._labels.starts)),
            Neighborhoods.from_counts(np.searchsorted(members, targets[found]), counts),
            np.searchsorted(members, candidates),
            len(self._rows) / len(candidates),
        )

    def more_candidates(self, n_candidates: int, n_violators: int) -> int:
        """How many to try next, given the violating pairs at the last optimum; 0 to stop."""
        wanted = ENOUGH_VIOLATORS * len(self.anchors)
        if n_violators >= wanted or n_candidates >= len(self._rows):
            return 0
        return min(len(self._rows), int(n_candidates * 2 * wanted / max(n_violators, 1)))
