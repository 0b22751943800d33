"""The pairs that are easiest to get right: the closest of a class, and the farthest across."""

from typing import Any

import numpy as np

from similearn._utils.items import take
from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.constraints import Pairs
from similearn.metrics import Metric
from similearn.search.mining import listed_pairs


def extreme_pairs(
    metric: Metric, items: list[Any], labels: Labels, k: int, n_candidates: int | None, n_jobs: Any
) -> Pairs:
    """Each labelled item with up to k candidates of each sign. Ties go to the lower row."""
    pool = np.sort(_candidates(items, labels, n_candidates))
    k = min(k, len(pool))
    check_memory(400 * len(items) * k, f"{k} neighbours of each item", "Lower n_neighbors")
    encoded = metric._encode_side(items, None, query=True)
    candidates = metric._encode_side(take(items, pool), None, query=False)
    near, far = np.full((2, len(items), k), -1)

    def search(block: slice) -> None:
        rows = labels.order[block]
        distances = metric._pairwise(take(encoded, rows), candidates)
        alike = labels.codes[rows, None] == labels.codes[pool]
        for found, sign, allowed in ((near, 1, alike & (rows[:, None] != pool)), (far, -1, ~alike)):
            best = np.argsort(np.where(allowed, sign * distances, np.inf), kind="stable")[:, :k]
            found[rows] = np.where(np.take_along_axis(allowed, best, 1), pool[best], -1)

    with Workers(n_jobs) as workers:
        workers.run(search, row_blocks(len(labels.order), len(pool)), 100 * len(items) * len(pool))
    return listed_pairs(near, far)


def _candidates(items: list[Any], labels: Labels, most: int | None) -> Array:
    """At most `most` rows of each class, evenly spaced in order of length."""
    if most is None:
        return labels.order
    lengths, chosen = np.array([len(item) for item in items]), []
    for members in np.split(labels.order, labels.starts[1:-1]):
        size = min(most, len(members))
        places = (2 * np.arange(size) + 1) * len(members) // (2 * size)
        chosen.append(members[np.argsort(lengths[members], kind="stable")[places]])
    return np.concatenate(chosen)
