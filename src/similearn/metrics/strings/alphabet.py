"""Strings as integer codes."""

import itertools
import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from similearn._utils.items import count
from similearn._utils.ragged import Ragged
from similearn._utils.typing import Array, Items
from similearn._utils.validation import warn
from similearn.constraints import TwoSided

#: Text, or a sequence of hashable tokens.
String = Sequence[Any]
_N_CHARACTERS = sys.maxunicode + 1
#: NumPy scalars that equal their Python values. Dates do not.
_PLAIN = np.bool_, np.integer, np.floating, np.character


def is_word(token: Hashable) -> bool:
    return isinstance(token, str) and len(token) > 1


def check_strings(items: Items, name: str = "X") -> list[String]:
    """A list in which each item is a `str`, or a tuple of tokens."""
    if isinstance(items, TwoSided):
        sides = check_strings(items.queries, name), check_strings(items.references, name)
        return [sides[not q][at] for q, at in zip(items.is_query, items.positions, strict=True)]
    if hasattr(items, "columns") or hasattr(items, "tocsr"):
        raise TypeError(
            f"{name} must be a list of strings; got a table. Select one column, or join the "
            "columns of each row into one string."
        )
    count(items)  # Refuses one bare string.
    strings = items.tolist() if hasattr(items, "tolist") else list(items)
    if getattr(items, "shape", ())[1:] == (1,) and any(is_word(token) for (token,) in strings):
        raise TypeError(
            f"{name} is an array with one column, so each text would be a single token. Pass "
            f"{name}.ravel(), or a list of lists if that is what you mean."
        )
    if set(map(type, strings)) <= {str}:
        return strings
    return [_check_string(item, f"Row {row} of {name}") for row, item in enumerate(strings)]


def _check_string(item: Any, where: str) -> String:
    if isinstance(item, str) or type(item).__module__ == "Bio.Seq":
        return str(item)
    if isinstance(item, bytes | bytearray):
        raise TypeError(
            f"{where} is bytes, which no table of letters would match. Decode it, or convert it "
            "with list to compare the bytes as numbers."
        )
    if isinstance(item, np.ndarray) and item.ndim == 1:
        item = item.tolist()
    if not isinstance(item, Sequence):
        raise TypeError(
            f"{where} is {item!r:.40}, not text or a list of tokens. Write a missing value as '', "
            "and convert anything else with str or list."
        )
    tokens = tuple(item)
    try:
        hash(tokens)
    except TypeError as error:
        raise TypeError(f"{where} has a token that cannot be hashed ({error}).") from None
    if any(isinstance(token, float | np.floating) and token != token for token in tokens):
        raise ValueError(f"{where} contains NaN, which equals no token, not even itself.")
    return tokens


class Strings(Ragged):
    """Encoded strings, end to end."""

    def __init__(self, codes: Array, starts: Array) -> None:
        super().__init__(np.asarray(codes, np.int32), starts)
        self.codes = self.entries


class Alphabet:
    """Gives the gap the code 0, and the symbols 1, 2, ...

    Any other symbol gets a code of its own, of `unseen` or more, so that it still equals itself
    and nothing else. Tables treat all those codes as `unseen`.
    """

    def __init__(self, symbols: Iterable[Hashable] = ()) -> None:
        self.symbols = tuple(symbols)
        self._codes = {symbol: code for code, symbol in enumerate(self.symbols, 1)}
        if len(self._codes) < len(self.symbols):
            raise ValueError("An alphabet cannot have the same symbol twice.")
        self.unseen = len(self.symbols) + 1
        self._fresh_codes = itertools.count(self.unseen + _N_CHARACTERS)
        self._word = next(filter(is_word, self.symbols), None)

    def code(self, token: Hashable) -> int:
        if (code := self._codes.get(token)) is not None:
            return code
        if isinstance(token, str) and len(token) == 1:
            return self.unseen + ord(token)
        return self._codes.setdefault(token, next(self._fresh_codes))

    def encode(self, strings: list[String]) -> Strings:
        """From what `check_strings` returns."""
        lengths = np.fromiter(map(len, strings), np.intp, len(strings))
        try:
            text = "".join(strings)  # type: ignore[arg-type]
        except TypeError:
            tokens = list(itertools.chain.from_iterable(strings))
            codes = {token: self.code(token) for token in dict.fromkeys(tokens)}
            return Strings.of_lengths(np.fromiter(map(codes.get, tokens), np.int32), lengths)
        if text and self._word:
            warn(
                f"Text is compared letter by letter, so symbols such as {self._word!r} never "
                "apply. Give each item as a list of tokens."
            )
        points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        table = np.zeros(points.max(initial=0) + 1, np.int32)
        table[points] = 1
        for point in np.flatnonzero(table).tolist():
            table[point] = self.code(chr(point))
        return Strings.of_lengths(table[points], lengths)


def symbols_of(strings: Iterable[String]) -> tuple[Hashable, ...]:
    """The distinct symbols, in an order that does not depend on that of the strings."""
    found = set(itertools.chain.from_iterable(strings))
    symbols = [token.item() if isinstance(token, _PLAIN) else token for token in found]
    try:
        return tuple(sorted(symbols))
    except TypeError:
        return tuple(sorted(symbols, key=repr))
