"""The pairs that are easiest to get right: the closest of a class, and the farthest across."""

from typing import Any

import numpy as np

from similearn._utils.items import take
from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.constraints import Pairs
from similearn.metrics import Levenshtein
from similearn.metrics.strings.alphabet import String
from similearn.search.mining import listed_pairs

_BARRED = np.iinfo(np.int64).max


def extreme_pairs(
    items: list[String], labels: Labels, k: int, n_candidates: int | None, n_jobs: Any
) -> Pairs:
    """Each labelled string with up to k candidates of each sign. Ties go to the lower row."""
    pool, metric = _candidates(items, labels, n_candidates), Levenshtein()
    k = min(k, len(pool))
    check_memory(400 * len(items) * k, f"{k} neighbours of each string", "Lower n_neighbors")
    encoded = metric._encode_side(items, None, query=True)
    candidates, (near, far) = take(encoded, pool), np.full((2, len(items), k), -1)

    def search(block: slice) -> None:
        rows = labels.order[block]
        distances = metric._pairwise(take(encoded, rows), candidates).astype(np.int64)
        alike = labels.codes[rows, None] == labels.codes[pool]
        for found, sign, allowed in ((near, 1, alike & (rows[:, None] != pool)), (far, -1, ~alike)):
            keys = np.where(allowed, sign * distances * len(items) + pool, _BARRED)
            best = np.sort(np.partition(keys, k - 1, axis=1)[:, :k])
            found[rows] = np.where(best == _BARRED, -1, best % len(items))

    with Workers(n_jobs) as workers:
        workers.run(search, row_blocks(len(labels.order), len(pool)), 100 * len(items) * len(pool))
    return listed_pairs(near, far)


def _candidates(items: list[String], labels: Labels, most: int | None) -> Array:
    """At most `most` rows of each class, evenly spaced in order of length."""
    if most is None:
        return labels.order
    lengths, chosen = np.array([len(item) for item in items]), []
    for members in np.split(labels.order, labels.starts[1:-1]):
        size = min(most, len(members))
        places = (2 * np.arange(size) + 1) * len(members) // (2 * size)
        chosen.append(members[np.argsort(lengths[members], kind="stable")[places]])
    return np.concatenate(chosen)
