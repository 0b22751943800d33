"""k-medoids under any metric, with or without links."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from similearn._kernels.medoids import rank_medoids, swap_eagerly
from similearn._utils.items import take
from similearn._utils.memory import check_memory, row_blocks, slices
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn.search import ReferenceIndex

from .alternation import Alternation
from .links import Links
from .partition import Partition, best_of

_ITEM_BLOCK = 512
#: How many items near the medoids are tried as replacements, where not all can be.
_NEARBY = 1000
_NEARBY_IN_CLUSTER = 256

#: For the current medoids' (items, k) costs, blocks of candidates with their `Medoids.table`.
Offers = Callable[[Array], Iterable[tuple[Array, Array]]]


class Medoids:
    """Centres that are items. A cost is the value of (item, medoid), negated for a similarity."""

    def __init__(self, index: ReferenceIndex, max_samples: int, workers: Workers) -> None:
        self._metric, self._workers = index.metric, workers
        self._references = index._encoded
        self._queries = index._encode_queries(index.items, index.info, slice(None))
        self.rows = np.arange(len(index))
        self.whole: Array | None = None
        if len(index) <= max_samples:
            self.whole = self.table(self.rows, self.rows)

    def table(self, medoids: Array, items: Array) -> Array:
        """The costs, with a row for each medoid and a column for each item."""
        if self.whole is not None:
            return self.whole[np.ix_(medoids, items)]
        shape = len(medoids), len(items)
        check_memory(
            8 * shape[0] * shape[1],
            f"A {shape[0]} x {shape[1]} matrix of values",
            "Lower max_samples or n_clusters",
        )
        table, references = np.empty(shape), take(self._references, medoids)
        metric = self._metric

        def fill(block: slice) -> None:
            values = metric._pairwise(take(self._queries, items[block]), references)
            table[:, block] = metric._checked(values).T

        work = 100 * table.size if metric._thread_safe else 0
        self._workers.run(fill, slices(len(items), _ITEM_BLOCK), work)
        return np.negative(table, out=table) if metric.greater_is_closer else table

    def costs(self, centres: Array) -> Array:
        return np.ascontiguousarray(self.table(centres, self.rows).T)

    def moved(self, labels: Array, costs: Array) -> Array:
        medoids = np.empty(costs.shape[1], np.intp)
        for cluster in range(len(medoids)):
            members = np.flatnonzero(labels == cluster)
            nearby = _cheapest(members, costs[members, cluster], _NEARBY_IN_CLUSTER)
            blocks = row_blocks(len(members), len(nearby))
            totals = sum(self.table(nearby, members[block]).sum(axis=1) for block in blocks)
            medoids[cluster] = nearby[np.argmin(totals)]
        return medoids

    def settled(self, old: Array, new: Array) -> bool:
        return np.array_equal(old, new)

    def nearby_offers(self, costs: Array) -> Iterator[tuple[Array, Array]]:
        """Each medoid's closest members, and the worst-served items, which a sample may miss."""
        labels, own, n_clusters = costs.argmin(axis=1), costs.min(axis=1), costs.shape[1]
        chosen = [_cheapest(self.rows, -own, n_clusters)]
        for cluster in range(n_clusters):
            members = np.flatnonzero(labels == cluster)
            chosen.append(_cheapest(members, own[members], max(10, _NEARBY // n_clusters)))
        candidates = np.unique(np.concatenate(chosen))
        for block in row_blocks(len(candidates), len(self.rows)):
            yield candidates[block], self.table(candidates[block], self.rows)


def _cheapest(rows: Array, costs: Array, how_many: int) -> Array:
    return rows[np.argsort(costs, kind="stable")[:how_many]]


def swap(medoids: Array, costs: Array, offers: Offers, max_iter: int) -> Partition:
    """FasterPAM: passes over the candidates until one makes no swap. Overwrites its arrays."""
    closest, least = np.empty((2, len(costs)), np.intp), np.empty((2, len(costs)))
    rank_medoids(costs, closest, least)
    state = medoids, costs, closest, least, np.empty(len(medoids))
    n_iter, n_swaps = 0, 1
    while n_swaps and n_iter < max_iter:
        slack = 1e-11 * abs(least[0]).sum()  # Or rounding could trade equal items for ever.
        n_swaps = sum(swap_eagerly(table, rows, *state, slack) for rows, table in offers(costs))
        n_iter += 1
    return Partition(medoids, closest[0], float(least[0].sum()), n_iter, not n_swaps)


def kmedoids(
    model: Medoids,
    n_clusters: int,
    seeds: Array,
    max_iter: int,
    max_samples: int,
    workers: Workers,
    report: Report,
) -> Partition:
    """The best of FasterPAM's runs on the items; or on a sample, then refined on all the items."""
    sample, table = model.rows, model.whole
    if table is None:
        size = min(len(sample), max(max_samples, 2 * n_clusters))
        sample = np.sort(np.random.default_rng(seeds).choice(sample, size, replace=False))
        table = model.table(sample, sample)
    places = np.arange(len(sample))
    blocks = [(places[block], table[block]) for block in row_blocks(*table.shape)]

    def run(seed: int) -> Partition:
        start = np.random.default_rng(seed).choice(places, n_clusters, replace=False)
        return swap(start, np.ascontiguousarray(table[start].T), lambda _: blocks, max_iter)

    best = best_of(workers.map(run, seeds, 10 * len(seeds) * table.size), report)
    if len(sample) == len(model.rows):
        return best
    medoids = sample[best.centres]
    return swap(medoids, model.costs(medoids), model.nearby_offers, max_iter)


def linked_kmedoids_runs(
    model: Medoids, unconstrained: Array, links: Links, seeds: Array, max_iter: int
) -> Iterator[Partition]:
    """A partition from the unconstrained medoids, and one from random groups for other seeds."""
    alternation = Alternation(model, links, max_iter)
    yield alternation.run(unconstrained)
    first_rows = np.unique(links.groups, return_index=True)[1]
    for seed in seeds[1:]:
        start = np.random.default_rng(seed).choice(first_rows, len(unconstrained), replace=False)
        yield alternation.run(start)
