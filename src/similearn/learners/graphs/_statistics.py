"""What a shard of pairs of graphs tells the M-step."""

import copy
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.learners._mappings import MappedPairs, mapped
from similearn.learners._paired import Paired
from similearn.metrics import MixtureGraphDistance
from similearn.metrics.mapping import feature_rows

from . import _mixtures
from ._expectation import Expectation, Uses
from ._kinds import Kind


class GraphShard(NamedTuple):
    training: MappedPairs
    #: The standardised features of the nodes, and of the edges.
    points: list[Array]
    expectation: Expectation
    #: The weighted number of elements in the pairs.
    size: float
    #: The log-likelihood, and then for each kind what `Kind.update` takes.
    statistics: tuple[Any, ...] = ()


def encoded(shard: Paired, workers: Workers, kinds: list[Kind], max_summed: int) -> GraphShard:
    training, weights = mapped(shard, [kind.operations for kind in kinds]), shard.pairs.weights
    points = [
        kind.standardised(feature_rows(training.items, number).entries)
        for number, kind in enumerate(kinds)
    ]
    size = sum(weights @ own.lengths[training.pairs].sum(axis=1) for own in training.codes)
    return GraphShard(training, points, Expectation(training, points, weights, max_summed), size)


def expected(
    shard: GraphShard, workers: Workers, metric: MixtureGraphDistance, kinds: list[Kind]
) -> GraphShard:
    """A new shard, since the E-step keeps each pair's best mapping so far."""
    expectation = copy.copy(shard.expectation)
    likelihood, uses = expectation(metric, workers)
    found = [likelihood]
    for number, kind in enumerate(kinds):
        codes = shard.training.codes[number].entries
        found += _of_kind(kind, codes, shard.points[number], uses[number])
    return shard._replace(expectation=expectation, statistics=tuple(found))


def size_and_statistics(shard: GraphShard, workers: Workers) -> tuple[Any, ...]:
    return shard.size, *shard.statistics


def _of_kind(kind: Kind, codes: Array, points: Array, uses: Uses) -> list[Any]:
    weights, gap = (uses.deleted, uses.inserted, uses.substituted), 0 * codes
    slots = kind.operations.slots(
        np.r_[codes, gap, codes[uses.query]], np.r_[gap, codes, codes[uses.reference]]
    )
    found = [np.bincount(slots, np.concatenate(weights), len(kind.operations))]
    both = np.hstack([points[uses.query], points[uses.reference]])
    for own in zip(kind.mixtures, (points, points, both), weights, strict=True):
        found += _mixtures.moments(*own)
    return found
