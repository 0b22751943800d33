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
_MOST, _MOST_PARTS, _MOST_FEATURES = 20_000, 2000, 1000


class Contexts(Frozen):
    """Numbers the commonest contexts of the training references from 1.

    A window that is not among them counts as its largest part that is, which is written with -1 for
    the symbols left out. Any other context is 0.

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
        whole, seen = _windows(rule, alphabet, strings), []
        for known in _parts(rule):
            windows = np.where(known, whole, -1)
            _, firsts, counts = np.unique(_numbered(windows), return_index=True, return_counts=True)
            most = _MOST if known.all() else _MOST_PARTS
            seen.append(windows[firsts[np.argsort(-counts, kind="stable")[:most]]])
        return cls(rule, np.vstack(seen))

    def __len__(self) -> int:
        return len(self.seen) + 1

    def features(self) -> Matrix:
        """Indicators of what contexts have in common, a sparse row for each; none for context 0.

        They are a window's symbols and its pairs of successive symbols, or a function's value.
        """
        if callable(self.rule):
            parts = [np.arange(len(self.seen))[:, None]]
        else:
            spans = [(at, at + size) for size in (1, 2) for at in range(len(self.rule) - size + 1)]
            parts = [self.seen[:, first:stop] for first, stop in spans]
        blocks = [sparse.csr_array((len(self), 0))]
        for values in parts:
            rows = np.flatnonzero((values >= 0).all(axis=1))
            part = _numbered(values[rows])
            # Contexts are in order of frequency, so the commonest values come first.
            kept = part[np.sort(np.unique(part, return_index=True)[1])[:_MOST_FEATURES]]
            ones = sparse.csr_array((np.ones(len(part)), (rows + 1, part)), (len(self), len(rows)))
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
            windows = _windows(self.rule, alphabet, strings)
            codes = np.zeros(len(windows), np.int32)
            for known in _parts(self.rule):
                if not (left := codes == 0).any():
                    break
                codes[left] = self._numbers_of(np.where(known, windows[left], -1))
        return Strings.of_lengths(codes, strings.lengths + 1)

    def _numbers_of(self, windows: Array) -> Array:
        groups = _numbered(np.vstack([self.seen, windows]))
        table = np.zeros(groups.max() + 1, np.int32)
        table[groups[: len(self.seen)]] = np.arange(1, len(self))
        return table[groups[len(self.seen) :]]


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


def _parts(offsets: tuple[int, ...]) -> list[Array]:
    """Masks of the whole window, and then of less and less of it, down to the nearest offset."""
    ranks = np.argsort(np.argsort(abs(np.array(offsets) + 0.25), kind="stable"))
    return [ranks < size for size in range(max(1, len(offsets)), 0, -1)]


def _numbered(windows: Array) -> Array:
    """Equal rows get equal numbers, in lexicographic order."""
    numbers = np.zeros(len(windows), np.int64)
    for column in windows.T:
        numbers = np.unique((numbers << 32) + column, return_inverse=True)[1]
    return numbers
