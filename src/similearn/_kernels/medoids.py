"""The swap step of FasterPAM."""

import numpy as np

from similearn._utils.typing import Array

from .compiler import helper, kernel


@helper
def _rank(costs: Array, item: int, closest: Array, least: Array) -> None:
    """Note the item's two closest medoids and their costs. With one medoid the second is at ∞."""
    closest[0, item] = closest[1, item] = 0
    least[0, item] = least[1, item] = np.inf
    for slot in range(costs.shape[1]):
        _offer(costs[item, slot], slot, item, closest, least)


@helper
def _offer(cost: float, slot: int, item: int, closest: Array, least: Array) -> None:
    if cost < least[0, item]:
        closest[1, item], least[1, item] = closest[0, item], least[0, item]
        closest[0, item], least[0, item] = slot, cost
    elif cost < least[1, item]:
        closest[1, item], least[1, item] = slot, cost


@kernel
def rank_medoids(costs: Array, closest: Array, least: Array) -> None:
    """Fill `closest` and `least`, of shape (2, n), from the (n, k) costs of items at medoids."""
    for item in range(len(costs)):
        _rank(costs, item, closest, least)


@kernel
def swap_eagerly(
    offers: Array,
    candidates: Array,
    medoids: Array,
    costs: Array,
    closest: Array,
    least: Array,
    losses: Array,
    slack: float,
) -> int:
    """Let each candidate in turn replace its best medoid, if the total falls by over `slack`.

    `offers[c, i]` is the cost of item i at `candidates[c]`. Returns the number of swaps.
    """
    n_swaps = 0
    for c in range(len(candidates)):
        taken = False
        for slot in range(len(medoids)):
            taken |= medoids[slot] == candidates[c]
            losses[slot] = 0.0
        if taken:
            continue
        # One pass prices all k swaps. An item that prefers the candidate gains whichever medoid
        # goes; any other item loses only if its own medoid does.
        gain = 0.0
        for item in range(len(costs)):
            if offers[c, item] < least[0, item]:
                gain += least[0, item] - offers[c, item]
            else:
                losses[closest[0, item]] += min(offers[c, item], least[1, item]) - least[0, item]
        leaving = 0
        for slot in range(len(medoids)):
            if losses[slot] < losses[leaving]:
                leaving = slot
        if gain - losses[leaving] > slack:
            n_swaps += 1
            medoids[leaving] = candidates[c]
            for item in range(len(costs)):
                costs[item, leaving] = offers[c, item]
                if closest[0, item] == leaving or closest[1, item] == leaving:
                    _rank(costs, item, closest, least)
                else:
                    _offer(offers[c, item], leaving, item, closest, least)
    return n_swaps
