"""The best mappings of pairs of trees or graphs, as lists of edits."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.ragged import Bundle
from similearn._utils.shards import Shards
from similearn._utils.typing import Array
from similearn.metrics.mapping import MappingMetric, Script, codes_of, labels_of
from similearn.metrics.strings.alphabet import Alphabet, symbols_of
from similearn.metrics.strings.operations import SMALL_ALPHABET, Operations, joined_operations

from ._paired import Paired


class MappedPairs:
    """Pairs of rows of `items`, and for each kind of element the codes of its labels.

    Unless they are given, the alphabets have the labels of the items that are in a pair.
    """

    def __init__(self, items: list[Any], pairs: Array, alphabets: Any = None) -> None:
        rows, places = np.unique(pairs, return_inverse=True)
        self.items, self.pairs = [items[row] for row in rows], places.reshape(pairs.shape)
        self.alphabets = alphabets or _alphabets(map(labels_of, self.items))
        self.codes = [codes_of(self.items, *kind) for kind in enumerate(self.alphabets)]
        n_edits = sum(codes.lengths[self.pairs].sum() for codes in self.codes)
        check_memory(150 * n_edits, f"The edits of {len(pairs)} pairs", "Use fewer pairs")

    def sides(self, metric: MappingMetric) -> tuple[Bundle, Bundle]:
        return metric._encode_both(self.items, self.items, None, None)

    def scripts(
        self, metric: MappingMetric, sides: tuple[Bundle, Bundle], pairs: Array, workers: Workers
    ) -> tuple[Array, list[Script]]:
        """The cost of each pair's best mapping, and its edits of each kind of element."""
        values, partners = metric._all_mappings(*sides, pairs[:, 0], pairs[:, 1], workers)
        return values, [
            Script.of(own, codes, codes, *pairs.T)
            for own, codes in zip(partners, self.codes, strict=True)
        ]

    def operations(self, unit_metric: MappingMetric, workers: Workers) -> list[Operations]:
        """All of them; for a large alphabet, those in the pairs' mappings under unit costs."""
        found, scripts = [], None
        for kind, (alphabet, codes) in enumerate(zip(self.alphabets, self.codes, strict=True)):
            listed = None
            if len(alphabet.symbols) > SMALL_ALPHABET:
                if scripts is None:
                    sides = self.sides(unit_metric)
                    scripts = self.scripts(unit_metric, sides, self.pairs, workers)[1]
                used = np.column_stack(scripts[kind].codes(codes, codes))
                listed = np.vstack([used, used[:, ::-1]])[np.tile(used.all(axis=1), 2)]
            found.append(Operations(alphabet.symbols, listed))
        return found


def operations_in(shards: Shards, unit_metric: MappingMetric) -> list[Operations]:
    """`MappedPairs.operations` of all the shards, which are `Paired`."""
    found = shards.gather(_operations, _alphabets(shards.gather(_symbols)), unit_metric)
    return [joined_operations(parts) for parts in zip(*found, strict=True)]


def mapped(shard: Paired, operations: list[Operations]) -> MappedPairs:
    return MappedPairs(shard.items, shard.pairs.indices, [own.alphabet for own in operations])


def _alphabets(labels: Iterable[Any]) -> list[Alphabet]:
    """From the labels of each kind of element, for each item or shard."""
    return [Alphabet(symbols_of(kind)) for kind in zip(*labels, strict=True)]


def _symbols(shard: Paired, workers: Workers) -> list[Any]:
    items = (shard.items[row] for row in np.unique(shard.pairs.indices))
    return [alphabet.symbols for alphabet in _alphabets(map(labels_of, items))]


def _operations(
    shard: Paired, workers: Workers, alphabets: list[Alphabet], unit_metric: MappingMetric
) -> list[Operations]:
    return MappedPairs(shard.items, shard.pairs.indices, alphabets).operations(unit_metric, workers)
