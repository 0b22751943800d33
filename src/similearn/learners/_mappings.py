"""The best mappings of pairs of trees or graphs, as lists of edits."""

from typing import Any

import numpy as np

from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.ragged import Bundle
from similearn._utils.typing import Array
from similearn.metrics.mapping import MappingMetric, Script, codes_of, labels_of
from similearn.metrics.strings.alphabet import Alphabet, symbols_of
from similearn.metrics.strings.operations import SMALL_ALPHABET, Operations


class MappedPairs:
    """Pairs of rows of `items`, and for each kind of element the codes of its labels.

    The alphabets have the labels of the items that are in a pair.
    """

    def __init__(self, items: list[Any], pairs: Array) -> None:
        rows, places = np.unique(pairs, return_inverse=True)
        self.items, self.pairs = [items[row] for row in rows], places.reshape(pairs.shape)
        kinds = zip(*map(labels_of, self.items), strict=True)
        self.alphabets = [Alphabet(symbols_of(labels)) for labels in kinds]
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
