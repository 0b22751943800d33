"""What string learners share: their training pairs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein as levenshtein

from similearn._utils.typing import Array, Items
from similearn._utils.validation import warn
from similearn.constraints import Pairs
from similearn.learners._edits import EditLearner
from similearn.metrics.strings.alphabet import (
    Alphabet,
    String,
    Strings,
    check_strings,
    is_word,
    symbols_of,
)
from similearn.metrics.strings.operations import SMALL_ALPHABET, Operations


@dataclass(frozen=True)
class StringPairs:
    """Pairs of rows of `items`, which `strings` holds in the codes of `alphabet`."""

    items: list[String]
    alphabet: Alphabet
    strings: Strings
    pairs: Pairs

    @property
    def cells(self) -> Array:
        """The size of each pair's dynamic programme."""
        return (self.strings.lengths[self.pairs.indices] + 1).prod(axis=1)

    def operations(self) -> Operations:
        """Every operation; for a large alphabet, those in the pairs' Levenshtein scripts."""
        if len(self.alphabet.symbols) <= SMALL_ALPHABET:
            return Operations(self.alphabet.symbols)
        codes = [part.tolist() for part in np.split(self.strings.codes, self.strings.starts[1:-1])]
        found = {
            (codes[left][edit.src_pos], codes[right][edit.dest_pos])
            for left, right in self.pairs.indices.tolist()
            for edit in levenshtein.editops(codes[left], codes[right])
            if edit.tag == "replace"
        }
        return Operations(self.alphabet.symbols, np.array([*found, *(p[::-1] for p in found)]))


def alphabet_of(strings: Iterable[String]) -> Alphabet:
    if not (symbols := symbols_of(strings)):
        raise ValueError("Every string in the pairs is empty, so there is nothing to learn.")
    return Alphabet(symbols)


class StringLearner(EditLearner):
    """A learner whose items are text, or sequences of hashable tokens."""

    def _training_pairs(self, X: Items, y: Any, signs: tuple[bool, ...]) -> StringPairs:
        """Check the parameters and the input, and return the usable pairs. `signs` are required."""
        items = self._check_items(X)
        pairs = self._pairs_to_fit(items, y, signs)
        alphabet = alphabet_of(items[row] for row in np.unique(pairs.indices))
        return StringPairs(items, alphabet, alphabet.encode(items), pairs)

    def _check_items(self, X: Items) -> list[String]:
        items = check_strings(X)
        if all(len(item) == 1 for item in items) and any(is_word(item[0]) for item in items):
            warn("Each item is a single token, so no edits within it are learned. Pass the texts.")
        return items

    def _last_operations(self, alphabet: Alphabet) -> Operations:
        if new := set(alphabet.symbols) - set(self.metric_.operations.symbols):
            warn(
                f"A warm start keeps the last fit's alphabet, so {len(new)} new symbols share the "
                "costs of an unseen one. Set warm_start=False to give them their own."
            )
        return self.metric_.operations
