"""Splits for constraints. A plain five-fold split by item tests on only 4 % of random pairs."""

import heapq
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold, train_test_split
from sklearn.utils import check_random_state

from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_count, check_option
from similearn.constraints import Constraints, Pairs, Quadruplets, TwoSided
from similearn.constraints.checks import check_supervision

Kind = TypeVar("Kind", bound=Constraints)


class _ConstraintKFold(BaseCrossValidator):
    def __init__(self, n_splits: int, random_state: Seed) -> None:
        self.n_splits = check_count(n_splits, "n_splits", minimum=2)
        self.random_state = random_state

    def get_n_splits(self, X: Items = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Items, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and test rows of each fold."""
        if not isinstance(y, Constraints):
            raise TypeError(
                f"{type(self).__name__} splits constraints. For labels, use StratifiedKFold, "
                "or GroupKFold to hold out whole classes."
            )
        check_supervision(X, y)
        folds = self._assign(X, y)
        for fold in range(self.n_splits):
            sides = np.flatnonzero(folds != fold), np.flatnonzero((folds == fold) | (folds < 0))
            # Without one sign, a fold's score would quietly become another statistic.
            if lost := [rows for rows in sides if set(_signs(y[rows])) != set(_signs(y))]:
                found = "only one sign of pair" if y[lost[0]].n_constraints else "no constraints"
                raise ValueError(
                    f"{type(self).__name__} leaves {found} on one side of fold {fold}. Use fewer "
                    "folds, or KFold(shuffle=True) if the items form a few large classes."
                )
            yield sides

    def _assign(self, X: Items, y: Constraints) -> Array:
        """Each row's test fold, or -1 for a row that is on both sides of every fold."""
        raise NotImplementedError

    def _balance(self, loads: Array, what: str) -> Array:
        """Deal groups to folds, the heaviest first, each to the fold that has least so far."""
        if np.count_nonzero(loads) < self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds need as many {what}, and there are "
                f"{np.count_nonzero(loads)}. Use fewer folds, KFold or split_constraints."
            )
        order = check_random_state(self.random_state).permutation(len(loads))
        order = order[np.argsort(-loads[order], kind="stable")]
        folds = np.empty(len(loads), np.intp)
        folds[order] = np.arange(len(loads)) % self.n_splits  # Stands for the empty groups.
        totals = [(0, fold) for fold in range(self.n_splits)]
        for group in order[: np.count_nonzero(loads)]:
            total, folds[group] = totals[0]
            heapq.heapreplace(totals, (total + loads[group], totals[0][1]))
        return folds


class ComponentKFold(_ConstraintKFold):
    """Folds of items that keep linked items, such as the records of one entity, together.

    Parameters
    ----------
    n_splits : int, default=5
    links : {"auto", "all", "similar"}, default="auto"
        "all" links the items of every constraint, so each is tested exactly once. Random
        dissimilar pairs soon link everything, though. "similar" links only similar pairs (and
        each near pair of a triplet or quadruplet); constraints that span two folds are then not
        tested. "auto" is "all" unless one component would overfill a fold.
    random_state : int, RandomState or None, default=0
        Orders components of equal size.
    """

    def __init__(self, n_splits: int = 5, *, links: str = "auto", random_state: Seed = 0) -> None:
        super().__init__(n_splits, random_state)
        check_option(links, "links", ("auto", "all", "similar"))
        self.links = links

    def _assign(self, X: Items, y: Constraints) -> Array:
        every_link = np.vstack([y.indices[:, [0, column]] for column in range(1, y.arity)])
        components, loads = linked_components(every_link, y.n_samples)
        crowded = loads.max() * self.n_splits > loads.sum()
        if self.links == "similar" or (self.links == "auto" and crowded):
            near = y.indices[y.similar] if isinstance(y, Pairs) else y.indices[:, :2]
            components, loads = linked_components(near, y.n_samples)
        return self._balance(loads, "groups of linked items")[components]


def linked_components(links: Array, n_items: int) -> tuple[Array, Array]:
    """Each item's connected component, and each component's number of links."""
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), shape=(n_items, n_items))
    n_components, components = connected_components(graph, directed=False)
    return components, np.bincount(components[links[:, 0]], minlength=n_components)


class QueryKFold(_ConstraintKFold):
    """Folds of queries. The references stay on both sides of every fold.

    The queries are those of a `TwoSided` X, or else the rows that are the query of some
    constraint. Such a row goes to one side only, even if it is also a reference; so where most
    rows are both, as in pairs drawn from labels, this keeps no more than `KFold` does.

    Parameters
    ----------
    n_splits : int, default=5
    random_state : int, RandomState or None, default=0
        Orders queries that have equally many constraints.
    """

    def __init__(self, n_splits: int = 5, *, random_state: Seed = 0) -> None:
        super().__init__(n_splits, random_state)

    def _assign(self, X: Items, y: Constraints) -> Array:
        query_columns = [0, 2] if isinstance(y, Quadruplets) else [0]
        loads = np.bincount(y.indices[:, query_columns].ravel(), minlength=y.n_samples)
        is_query = X.is_query if isinstance(X, TwoSided) else loads > 0
        folds = np.full(y.n_samples, -1)
        folds[is_query] = self._balance(loads[is_query], "queries with constraints")
        return folds


def split_constraints(
    y: Kind, test_size: float | int = 0.25, *, random_state: Seed = None
) -> tuple[Kind, Kind]:
    """Training and test constraints over the *same* items, with signs in proportion.

    Copies of a constraint, and a pair and its reverse, stay on one side.
    This measures how well new comparisons among known items are predicted. It says nothing of
    new items, and a flexible metric can score perfectly on pure noise.
    """
    groups, signs = _distinct(y)
    test = train_test_split(
        np.arange(len(signs)), test_size=test_size, stratify=signs, random_state=random_state
    )[1]
    return y.select(~np.isin(groups, test)), y.select(np.isin(groups, test))


def constraint_folds(
    y: Kind, n_splits: int = 5, *, random_state: Seed = None
) -> Iterator[tuple[Kind, Kind]]:
    """Like `split_constraints`, with each constraint in the test set of exactly one fold."""
    groups, signs = _distinct(y)
    folds = StratifiedKFold(n_splits, shuffle=True, random_state=random_state)
    for _, test in folds.split(signs, signs):
        yield y.select(~np.isin(groups, test)), y.select(np.isin(groups, test))


def _distinct(y: Constraints) -> tuple[Array, Array]:
    """Each constraint's group of copies (a reversed pair is one), and each group's sign."""
    if not isinstance(y, Constraints):
        raise TypeError("Expected Pairs, Triplets or Quadruplets. Labels are split with their X.")
    keys = np.sort(y.indices, axis=1) if isinstance(y, Pairs) else y.indices
    _, first, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return groups.ravel(), _signs(y)[first]


def _signs(y: Constraints) -> Array:
    return y.similar if isinstance(y, Pairs) else np.ones(y.n_constraints, bool)
