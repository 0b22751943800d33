"""What string learners share: their training pairs, and showing what was learned."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein as levenshtein
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.labels import Labels
from similearn._utils.typing import Array, Items
from similearn._utils.validation import warn
from similearn.constraints import Pairs
from similearn.constraints.checks import require_signs
from similearn.learners.base import MetricLearner, usable_pairs
from similearn.metrics import Alignment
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


class StringLearner(MetricLearner):
    """A learner whose items are text, or sequences of hashable tokens."""

    metric_: Any

    def align(self, query: Any, reference: Any) -> Alignment:
        """The best alignment of two strings under the learned metric."""
        check_is_fitted(self)
        return self.metric_.align(query, reference)

    def cost_table(self, symbols: Iterable[Hashable] | None = None, **options: Any) -> Any:
        """The learned costs, as a data frame. See `metric_.cost_table`."""
        check_is_fitted(self)
        return self.metric_.cost_table(symbols, **options)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _pairs_of_labels(self, items: list[String], labels: Labels) -> Pairs:
        raise NotImplementedError

    def _training_pairs(self, X: Items, y: Any, signs: tuple[bool, ...]) -> StringPairs:
        """Check the parameters and the input, and return the usable pairs. `signs` are required."""
        self._check_shared_parameters()
        items = check_strings(X)
        if all(len(item) == 1 for item in items) and any(is_word(item[0]) for item in items):
            warn("Each item is a single token, so no edits within it are learned. Pass the texts.")
        if self._check_supervision(items, y) == "labels":
            labels = self._encode_labels(y)
            self._warn_of_small_classes(labels, 2)
            y = self._pairs_of_labels(items, labels)
        require_signs(y, type(self).__name__, signs)
        pairs = self._usable(y, _equal(items, y.indices))
        require_signs(pairs, f"Without the pairs that were skipped, {type(self).__name__}", signs)
        alphabet = Alphabet(symbols_of(items[row] for row in np.unique(pairs.indices)))
        if not alphabet.symbols:
            raise ValueError("Every string in the pairs is empty, so there is nothing to learn.")
        return StringPairs(items, alphabet, alphabet.encode(items), pairs)

    def _last_operations(self, training: StringPairs) -> Operations:
        if new := set(training.alphabet.symbols) - set(self.metric_.operations.symbols):
            warn(
                f"A warm start keeps the last fit's alphabet, so {len(new)} new symbols share the "
                "costs of an unseen one. Set warm_start=False to give them their own."
            )
        return self.metric_.operations

    def _usable(self, pairs: Pairs, equal: Array) -> Pairs:
        """Equal strings that are called similar stay: they bear on the cost of a match."""
        return usable_pairs(pairs, equal, keep=(True,))


def _equal(items: list[String], indices: Array) -> Array:
    numbers: dict[Hashable, int] = {}
    groups = np.array([numbers.setdefault(tuple(item), len(numbers)) for item in items])
    return groups[indices[:, 0]] == groups[indices[:, 1]]
