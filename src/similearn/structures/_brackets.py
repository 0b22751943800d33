"""Trees in bracket notation."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ._walks import Parts, TreeBuilder

#: A token's place in the text, its mark (or "" for a label), and its text.
Tokens = Iterator[tuple[int, str, str]]


def parse(text: Any) -> Parts:
    if not isinstance(text, str):
        raise TypeError(f"Bracket notation is text; got {text!r:.40}.")
    first = text.lstrip()[:1]
    if not first:
        raise ValueError("The text is empty, and a tree needs a node.")
    reader = _Reader(text)
    {"{": reader.curly, "(": reader.treebank}.get(first, reader.calls)()
    if reader.path:
        raise reader.error(reader.opened[-1], "this bracket is never closed")
    return reader.parts()


def write(labels: Sequence[Any], children: Sequence[Sequence[int]], root: int) -> str:
    pieces, waiting = [], [root]
    while waiting:
        if (node := waiting.pop()) < 0:
            pieces.append("}")
        else:
            pieces.append("{" + re.sub(r"[{}\\]|^\s|\s\Z", r"\\\g<0>", str(labels[node])))
            waiting += [-1, *reversed(children[node])]
    return "".join(pieces)


class _Reader(TreeBuilder):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text
        self.opened: list[int] = []

    def curly(self) -> None:
        """{a{b}{c}}"""
        last = ""
        for place, mark, label in self._tokens("{}", spaced=True):
            if mark == "{":
                self._open(place, "")
            elif mark:
                self._close(place)
            elif last == "{":
                self.labels[-1] = label
            else:
                raise self.error(place, "a label must follow an opening bracket")
            last = mark

    def treebank(self) -> None:
        """(a b (c d))"""
        last = ""
        for place, mark, label in self._tokens("()", spaced=False):
            if mark == "(":
                self._open(place, "")
            elif mark:
                self._close(place)
            elif last == "(":
                self.labels[-1] = label
            else:
                self._open(place, label)
                self._close(place)
            last = mark

    def calls(self) -> None:
        """a(b, c(d))"""
        last = ","
        for place, mark, label in self._tokens("(),{}", spaced=True):
            if not mark and last in ("(", ","):
                self._open(place, label)
                self._close(place)
            elif mark == "(" and not last:
                self.path.append(len(self.labels) - 1)
                self.opened.append(place)
            elif mark == ")" and last != ",":
                self._close(place)
            elif not (mark == "," and last in ("", ")") and self.path):
                raise self.error(place, f"{mark or label!r:.20} does not belong here")
            last = mark

    def error(self, place: int, problem: str) -> ValueError:
        shown = self.text[max(0, place - 20) : place + 1]
        return ValueError(
            f"At character {place} (counting from 0), the end of {shown!r}: {problem}."
        )

    def _tokens(self, marks: str, *, spaced: bool) -> Tokens:
        """With `spaced`, a label may hold blanks between its other characters."""
        word = rf"(?:[^\s\\{re.escape(marks)}]|\\.)++"
        label = rf"{word}(?:\s++{word})*+" if spaced else word
        for found in re.finditer(rf"({label})|\S", self.text, re.DOTALL):
            if found[0] == "\\":
                raise self.error(found.start(), "the backslash has nothing to escape")
            text = re.sub(r"\\(.)", r"\1", found[0], flags=re.DOTALL)
            yield found.start(), "" if found[1] else text, text

    def _open(self, place: int, label: str) -> None:
        if self.labels and not self.path:
            raise self.error(place, "a second tree starts here")
        self.open(label)
        self.opened.append(place)

    def _close(self, place: int) -> None:
        if not self.path:
            raise self.error(place, "this bracket closes nothing")
        self.close()
        self.opened.pop()
