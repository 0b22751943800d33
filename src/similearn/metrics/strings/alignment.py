"""Why two strings got their value."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from .alphabet import String
from .operations import GAP_LABEL

#: The steps of a path: both strings advance, only the query does, or only the reference.
BOTH, QUERY_ONLY, REFERENCE_ONLY = range(3)
_MARKS = {"match": "|", "substitution": "*", "deletion": " ", "insertion": " "}


class Edit(NamedTuple):
    """One step that turns the query into the reference.

    Attributes
    ----------
    kind : {"match", "substitution", "deletion", "insertion"}
    query, reference : symbols
        "" is the gap. A `NodeMapping` has numbers here, and None for the gap.
    value : float
        The step's cost, or for an alignment score its score.
    """

    kind: str
    query: Any
    reference: Any
    value: float


@dataclass(frozen=True)
class Alignment:
    """The best alignment of two strings. `print` it, or make a table: `pd.DataFrame(a.edits)`.

    Attributes
    ----------
    edits : tuple of Edit
    value : float
        The cost or score of this one alignment. It includes what starting and ending cost, which
        is in no edit. A metric that sums over all alignments, or divides by length, differs.
    query_start, reference_start : int
        Where a local alignment begins.
    """

    edits: tuple[Edit, ...]
    value: float
    query_start: int = 0
    reference_start: int = 0

    @classmethod
    def _of_path(
        cls,
        query: String,
        reference: String,
        steps: Iterable[int],
        values: Iterable[float],
        total: float,
        starts: tuple[int, int] = (0, 0),
    ) -> Self:
        left, right, edits = iter(query[starts[0] :]), iter(reference[starts[1] :]), []
        for step, value in zip(steps, values, strict=True):
            u = GAP_LABEL if step == REFERENCE_ONLY else next(left)
            v = GAP_LABEL if step == QUERY_ONLY else next(right)
            kinds = "match" if u == v else "substitution", "deletion", "insertion"
            edits.append(Edit(kinds[step], u, v, float(value)))
        return cls(tuple(edits), float(total), *starts)

    def __str__(self) -> str:
        columns = [
            (
                "-" if edit.kind == "insertion" else _printable(edit.query),
                _MARKS[edit.kind],
                "-" if edit.kind == "deletion" else _printable(edit.reference),
            )
            for edit in self.edits
        ]
        widths = [max(map(_width, column)) for column in columns]
        return "\n".join(
            " ".join(
                column[line] + " " * (width - _width(column[line]))
                for column, width in zip(columns, widths, strict=True)
            ).rstrip()
            for line in range(3)
        )


def _printable(symbol: Any) -> str:
    text = str(symbol)
    return text if text.isprintable() and _width(text) else ascii(text).strip("'")


def _width(text: str) -> int:
    """In the cells of a terminal."""
    visible = (letter for letter in text if not unicodedata.combining(letter))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in visible)
