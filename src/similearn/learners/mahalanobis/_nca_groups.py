"""NCA on very many rows: each chooses its neighbour within a random group."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix, Seed
from similearn._utils.validation import check_count, is_auto
from similearn.search.dealing import Deal
from similearn.search.sampling import repeatable_generator

from ._space import EXACT_ROWS

_LEAST_GROUP = 4000


def count_groups(group_size: Any, n_rows: int) -> int:
    """Under "auto", the pairs stay as many as `EXACT_ROWS` rows have, until groups get small."""
    if group_size is None:
        return 1
    if is_auto(group_size, "group_size"):
        group_size = max(_LEAST_GROUP, EXACT_ROWS**2 // n_rows)
    return -(-n_rows // check_count(group_size, "group_size", minimum=100))


def into_groups(indicator: Matrix, n_groups: int, random_state: Seed) -> tuple[Array, Array]:
    """An order of the rows by group, which keeps their order within one; and the groups' starts."""
    codes, rng = indicator.indices[indicator.indptr[:-1]], repeatable_generator(random_state)
    groups = Deal.of_classes(np.bincount(codes), n_groups, rng).groups(codes, rng)
    order = np.argsort(groups, kind="stable")
    # A group of one row, which has nothing to choose from, joins its neighbour.
    stops = np.cumsum(sizes := np.bincount(groups))[sizes > 1]
    return order, np.r_[0, stops[:-1], len(order)]


class WithinGroups:
    """The `RowScores` of rows that are in the order of their groups."""

    def __init__(self, agreement: Callable[..., Any], indicator: Matrix, starts: Array) -> None:
        self._agreement = agreement
        self._groups = [(slice(*ends), indicator[slice(*ends)]) for ends in pairwise(starts)]

    def __call__(
        self, embedding: Array, n_components: int, workers: Workers
    ) -> tuple[Array, Array]:
        scores, pulls = np.empty(len(embedding)), np.empty_like(embedding)
        for rows, indicator in self._groups:
            scores[rows], pulls[rows] = self._agreement(
                embedding[rows], n_components, indicator, workers
            )
        return scores, pulls
