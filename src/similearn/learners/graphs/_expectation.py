"""The E-step on pairs of graphs: over all mappings if both are small, and else the best one."""

from typing import NamedTuple

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.ragged import Bundle, Ragged, starts_of
from similearn._utils.typing import Array
from similearn.learners._mappings import MappedPairs
from similearn.metrics import MixtureGraphDistance
from similearn.metrics.graphs.encoding import structure_of
from similearn.metrics.mapping import Script


class Uses(NamedTuple):
    """For one kind of element: the places and weights of substitutions; and for each element, its
    weight as a deletion and as an insertion.
    """

    query: Array
    reference: Array
    substituted: Array
    deleted: Array
    inserted: Array


class Expectation:
    """`points` are the standardised features of the nodes, and of the edges."""

    def __init__(
        self, training: MappedPairs, points: list[Array], weights: Array, max_summed_nodes: int
    ) -> None:
        self._training, self._points, self._weights = training, points, weights
        self._is_summed = training.codes[0].lengths[training.pairs].max(axis=1) <= max_summed_nodes
        self._summed, self._others = (
            training.pairs[self._is_summed],
            training.pairs[~self._is_summed],
        )
        self._blocks = [_every_substitution(codes, self._summed) for codes in training.codes]
        self._structure, self._kept = structure_of(training.items), list[Script]()

    def __call__(self, metric: MixtureGraphDistance, workers: Workers) -> tuple[float, list[Uses]]:
        """The log-likelihood, and the expected uses of every edit."""
        kinds = list(enumerate(zip(self._training.codes, self._points, strict=True)))
        queries, references = (
            Bundle(
                *(metric._priced(*elements, kind, query=query) for kind, elements in kinds),
                *self._structure.parts,
            )
            for query in (True, False)
        )
        costs = np.empty(len(self._weights))
        costs[self._is_summed], chances = metric.posteriors(
            queries, references, self._summed, workers
        )
        costs[~self._is_summed] = self._improve_mappings(metric, (queries, references), workers)
        return float(-self._weights @ costs), [self._uses(*kind) for kind in enumerate(chances)]

    def _improve_mappings(
        self, metric: MixtureGraphDistance, sides: tuple[Bundle, Bundle], workers: Workers
    ) -> Array:
        """The search is not exact, so a pair keeps its last mapping if that is still better."""
        if not len(self._others):
            self._kept = [Script(*np.empty((3, 0), np.intp))] * 2
            return np.empty(0)
        costs, scripts = self._training.scripts(metric, sides, self._others, workers)
        if self._kept:
            old_costs = sum(
                np.bincount(old.pairs, metric._edit_costs([], sides, kind, old), len(costs))
                for kind, old in enumerate(self._kept)
            )
            keeps, costs = old_costs <= costs, np.minimum(old_costs, costs)
            scripts = [
                Script(
                    *np.hstack(
                        [np.array(old)[:, keeps[old.pairs]], np.array(new)[:, ~keeps[new.pairs]]]
                    )
                )
                for old, new in zip(self._kept, scripts, strict=True)
            ]
        self._kept = scripts
        return costs

    def _uses(self, kind: int, chances: Array) -> Uses:
        codes, block, best = self._training.codes[kind], self._blocks[kind], self._kept[kind]
        both = (best.query >= 0) & (best.reference >= 0)
        likely = chances > 1e-12  # The others would only slow the M-step.
        block, chances = Script(*(column[likely] for column in block)), chances[likely]
        places = np.r_[block.query, best.query[both]], np.r_[block.reference, best.reference[both]]
        weights = np.r_[
            self._weights[self._is_summed][block.pairs] * chances,
            self._weights[~self._is_summed][best.pairs[both]],
        ]
        gaps = []
        for rows, own in zip(self._training.pairs.T, places, strict=True):
            totals = np.repeat(np.bincount(rows, self._weights, len(codes)), codes.lengths)
            gaps.append(np.maximum(totals - np.bincount(own, weights, len(totals)), 0))
        return Uses(*places, weights, *gaps)


def _every_substitution(elements: Ragged, pairs: Array) -> Script:
    n, m = elements.lengths[pairs].T
    owners = np.repeat(np.arange(len(pairs)), n * m)
    ours, theirs = np.divmod(np.arange(len(owners)) - starts_of(n * m)[owners], m[owners])
    firsts = elements.starts[pairs[owners]]
    return Script(owners, firsts[:, 0] + ours, firsts[:, 1] + theirs)
