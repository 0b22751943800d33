"""The constraints of a state machine: what it may read of the reference at each position."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse

from similearn._utils.frozen import Frozen, read_only_copy
from similearn._utils.typing import Array, Matrix

from .alphabet import Alphabet, String, Strings
from .references import References

#: From a reference and the number of its symbols consumed, to the constraint that holds there.
Constraint = Callable[[String, int], Hashable]
_MOST, _MOST_FEATURES = 20_000, 1000


class Contexts(Frozen):
    """Numbers the commonest contexts of the training references from 1. Any other is 0.

    Parameters
    ----------
    rule : tuple of int, or callable
        Offsets from the next symbol of the reference, whose symbols are the context; or a function.
    seen : array or tuple
        The windows' codes, a row for each; or the function's values.
    """

    seen: Any

    def __init__(self, rule: Sequence[int] | Constraint, seen: Any) -> None:
        self.rule = check_rule(rule)
        if callable(self.rule):
            self.seen = tuple(seen)
        else:
            self.seen = read_only_copy(np.array(seen, np.int32).reshape(len(seen), len(self.rule)))

    @classmethod
    def found_in(cls, rule: Any, alphabet: Alphabet, strings: Strings, items: list[String]) -> Self:
        if callable(rule := check_rule(rule)):
            uses = Counter(_values(rule, items))
            return cls(rule, sorted(uses, key=lambda value: (-uses[value], repr(value)))[:_MOST])
        windows = _windows(rule, alphabet, strings)
        _, firsts, counts = np.unique(_numbered(windows), return_index=True, return_counts=True)
        return cls(rule, windows[firsts[np.argsort(-counts, kind="stable")[:_MOST]]])

    def __len__(self) -> int:
        return len(self.seen) + 1

    def features(self) -> Matrix:
        """Indicators of what contexts have in common, a sparse row for each; none for context 0.

        They are a window's symbols and its pairs of successive symbols, or a function's value.
        """
        if callable(self.rule):
            parts = [np.arange(len(self.seen))]
        else:
            spans = [(at, at + size) for size in (1, 2) for at in range(len(self.rule) - size + 1)]
            parts = [_numbered(self.seen[:, first:stop]) for first, stop in spans]
        blocks = [sparse.csr_array((len(self), 0))]
        for part in parts:
            # Contexts are in order of frequency, so the commonest values come first.
            kept = part[np.sort(np.unique(part, return_index=True)[1])[:_MOST_FEATURES]]
            ones = sparse.csr_array((np.ones(len(part)), (np.arange(1, len(self)), part)))
            blocks.append(ones[:, kept])
        return sparse.hstack(blocks, format="csr")

    def at_end(self) -> Array:
        """Which contexts show that the reference has no next symbol."""
        if callable(self.rule) or 0 not in self.rule:
            return np.zeros(len(self), bool)
        return np.r_[False, self.seen[:, self.rule.index(0)] == 0]

    def encode(self, alphabet: Alphabet, strings: Strings, items: list[String]) -> Strings:
        if callable(self.rule):
            numbers = {value: number for number, value in enumerate(self.seen, 1)}
            codes = np.array([numbers.get(value, 0) for value in _values(self.rule, items)])
        else:
            groups = _numbered(np.vstack([self.seen, _windows(self.rule, alphabet, strings)]))
            table = np.zeros(groups.max(initial=0) + 1, np.int32)
            table[groups[: len(self.seen)]] = np.arange(1, len(self))
            codes = table[groups[len(self.seen) :]]
        return Strings.of_lengths(codes, strings.lengths + 1)


def annotate(
    contexts: Contexts | None, alphabet: Alphabet, strings: Strings, items: list[String]
) -> References:
    return References(
        strings, None if contexts is None else contexts.encode(alphabet, strings, items)
    )


def check_rule(rule: Any) -> tuple[int, ...] | Constraint:
    if callable(rule):
        return rule
    is_listed = isinstance(rule, Sequence | np.ndarray) and not isinstance(rule, str)
    if not is_listed or not all(isinstance(at, Integral) and abs(int(at)) < 2**31 for at in rule):
        raise TypeError(
            "context must be offsets from the next symbol of the reference, such as (-1, 0), or a "
            f"function of the reference and a position; got {rule!r}."
        )
    return tuple(map(int, rule))


def _values(rule: Constraint, items: list[String]) -> list[Hashable]:
    return [rule(item, position) for item in items for position in range(len(item) + 1)]


def _windows(offsets: tuple[int, ...], alphabet: Alphabet, strings: Strings) -> Array:
    """A row for each position of each string. Beyond its ends a string reads as the gap."""
    owners = np.repeat(np.arange(len(strings)), strings.lengths + 1)[:, None]
    places = np.arange(len(owners))[:, None] - owners + np.array(offsets, np.intp)
    inside = (strings.starts[owners] <= places) & (places < strings.starts[owners + 1])
    return np.r_[np.minimum(strings.codes, alphabet.unseen), 0][np.where(inside, places, -1)]


def _numbered(windows: Array) -> Array:
    """Equal rows get equal numbers, in lexicographic order."""
    numbers = np.zeros(len(windows), np.int64)
    for column in windows.T:
        numbers = np.unique((numbers << 32) + column, return_inverse=True)[1]
    return numbers
