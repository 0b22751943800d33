"""Setting items aside, so that a verifier is calibrated on pairs its metric has not seen."""

from collections.abc import Iterator

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.typing import Array, Items
from similearn.constraints import Pairs, TwoSided
from similearn.evaluation.splitters import linked_components

# With at least so many groups, this small, groups are entities: new items will be of new ones.
_MANY_GROUPS, _SMALL_GROUP = 10, 20


def hold_out_items(
    X: Items, y: Pairs | Labels, share: float, rng: np.random.RandomState
) -> tuple[Array, Array]:
    """Rows to fit on and rows to calibrate on.

    Whole queries are held out of a `TwoSided` X. Otherwise whole entities are, if there are many
    small ones; else the same share of every class.
    """
    if isinstance(X, TwoSided):
        held = rng.permutation(X.query_rows)[: max(1, round(share * len(X.query_rows)))]
        return np.setdiff1d(np.arange(len(X)), held), np.union1d(held, X.reference_rows)
    for groups in _groupings(y):
        sizes = np.bincount(groups[groups >= 0])
        linked = sizes[sizes > 1]
        typical = linked @ linked / max(1, linked.sum())  # The group size that an item sees.
        if len(linked) >= _MANY_GROUPS and typical <= _SMALL_GROUP:
            held = _take_share(np.where(sizes > 1, 1, 0), share, rng)[groups] & (groups >= 0)
            break
    else:
        held = _take_share(groups, share, rng)
    return np.flatnonzero(~held), np.flatnonzero(held)


def _groupings(y: Pairs | Labels) -> Iterator[Array]:
    """Each item's group, -1 for none; first the grouping that loses no pair."""
    if isinstance(y, Labels):
        yield y.codes
        return
    for links in (y.indices, y.indices[y.similar]):
        yield linked_components(links, y.n_samples)[0]


def _take_share(strata: Array, share: float, rng: np.random.RandomState) -> Array:
    """A random mask that takes `share` of each stratum, carrying the rounding to the next."""
    order = np.lexsort((rng.random(len(strata)), strata))
    chosen = np.empty(len(strata), bool)
    chosen[order] = np.diff(np.floor(share * np.arange(len(strata) + 1) + 0.5)) > 0
    return chosen & (strata >= 0)
