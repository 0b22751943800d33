"""Files of pairs and triplets, which name rows by their ids."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from similearn._utils.typing import Array
from similearn.constraints import Pairs, Triplets
from similearn.io.readers import Table
from similearn.tables.cells import Cells, as_text
from similearn.tables.names import listed, name_key
from similearn.tables.notation import read_numbers

from .files import read, where
from .labels import numbers_of
from .messages import note
from .options import Reading

_SIMILAR = {"1", "+1", "true", "t", "yes", "y", "same", "similar", "match", "relevant"}
_DISSIMILAR = {"0", "-1", "false", "f", "no", "n", "different", "dissimilar"}
_DISSIMILAR |= {"nonmatch", "non-match", "no match", "distinct", "irrelevant"}
#: These match names as `name_key` gives them.
_VERDICT = re.compile(
    r"(is|are)?(similar|same|match|relevan|duplicate)[a-z]*(?<!id)|label|y|target|grade|rel|score"
)
_DISTANCE = re.compile(r"dist(ance)?|dissimilarity|difference|value")
_OWN_ID = re.compile(r"id|index|row|(pair|triplet)(id)?")
_UNNAMED = re.compile(r"column\d+|\d")
_TRIPLET = "anchor|query", "near|pos(itive)?", "far|neg(ative)?"
_TWO_TABLES = "q|query|question|left", "d|doc(ument)?|corpus|passage|answer|reference|right"
_MOST_LINES_ABOVE = 10


class Ids(NamedTuple):
    """The rows of a table by their ids; without a column, by their numbers from 0."""

    table: Table
    column: Any

    def keys(self) -> pd.Index:
        if self.column is None:
            return pd.Index(map(str, range(len(self.table.frame))), dtype=object)
        keys = pd.Index(_texts(self.table, self.column), dtype=object)
        if (repeats := keys.duplicated()).any():
            row = int(repeats.argmax())
            raise ValueError(
                f"{where(self.table, row)}: The id {keys[row]!r} is repeated in {self.column!r}. "
                "Ids must differ; --id names their column."
            )
        return keys

    def rows(self, listing: Table, column: Any) -> Array:
        """Those that a column of another file names."""
        named = _texts(listing, column)
        if ((rows := self.keys().get_indexer(named)) < 0).any():
            row = int(rows.argmin())
            source = f"its column {self.column!r}" if self.column else "its rows, counted from 0"
            raise ValueError(
                f"{where(listing, row)}: {self.table.name} has no id {named[row]!r} in {source}."
            )
        return rows


class Listing(NamedTuple):
    """A file of tuples: its columns of ids, the rows that they name, and its later columns."""

    table: Table
    columns: list[Any]
    rows: Array
    others: list[Any]

    def tell(self, summary: str, used: Sequence[Any] = ()) -> None:
        unread = [name for name in self.others if name not in used and name_key(name) != "weight"]
        rest = f" Not read: {listed(unread)}." if unread else ""
        note(f"{self.table.name}: The ids are in {listed(self.columns)}. {summary}.{rest}")

    def numbers(self, column: Any) -> Array:
        found = numbers_of(self.table, column)
        if np.isnan(found).any():
            raise ValueError(f"{where(self.table, int(np.isnan(found).argmax()))} has no {column}.")
        return found

    def weights(self) -> Array | None:
        named = [name for name in self.others if name_key(name) == "weight"]
        return self.numbers(named[0]) if named else None


def _texts(table: Table, column: Any) -> Array:
    return Cells(table.frame[column], ()).by_row("")


def read_listing(address: str, reading: Reading, sides: Sequence[Ids]) -> Listing:
    table, arity = _with_header_if_any(address, reading, sides), len(sides)
    names = list(table.frame)
    is_unnamed = all(_UNNAMED.fullmatch(name_key(name)) for name in names)
    if (
        is_unnamed
        and arity == 2
        and len(names) == 4
        and set(_texts(table, names[1])) <= {"0", "Q0"}
    ):
        del names[1]  # TREC's layout.
    columns = [n for n in names if not _VERDICT.fullmatch(name_key(n)) and name_key(n) != "weight"]
    columns = [n for n in columns if not _DISTANCE.fullmatch(name_key(n))]
    # A data frame's index, or the tuples' own ids, may stand first.
    is_own = len(columns) > arity and _OWN_ID.fullmatch(name_key(columns[0]))
    if is_own and len(set(_texts(table, columns[0]))) == len(table.frame):
        names.remove(columns.pop(0))
    if len(columns := columns[:arity] if len(columns) >= arity else names[:arity]) < arity:
        raise ValueError(f"{address} needs {arity} columns of ids; it has {listed(columns)}.")
    columns = _in_order(columns, sides)
    rows = np.column_stack([ids.rows(table, c) for ids, c in zip(sides, columns, strict=True)])
    return Listing(table, columns, rows, [name for name in names if name not in columns])


def _with_header_if_any(address: str, reading: Reading, sides: Sequence[Ids]) -> Table:
    """Ids look like names. So the header is the row before the first that holds known ids."""
    if address == "-":
        raise ValueError("Pairs and triplets need a file, not standard input.")
    plain = Reading(encoding=reading.encoding, decimal=reading.decimal, header=0)
    table = read(address, plain, quietly=True)
    if table.matrix is not None:
        table.frame = pd.DataFrame(table.matrix).rename(columns=lambda i: f"column {i + 1}")
    if table.frame.index.name not in ("line", "row") or "column 1" not in table.frame:
        return table
    if table.frame.shape[1] == 1:
        table = read(address, plain := replace(plain, delimiter="space"), quietly=True)
    known = set().union(*(ids.keys() for ids in sides))
    head = table.frame[:_MOST_LINES_ABOVE].to_numpy()
    lines = [[Cells(pd.Series([cell]), ()).by_row("")[0] for cell in cells] for cells in head]
    first = next((n for n, texts in enumerate(lines) if known.intersection(texts)), 1)
    if first == 0 and lines[0] == list(map(str, range(len(lines[0])))):
        # So pandas names the columns of an array. It may also be a real first tuple.
        has_twos = any(as_text(cell) == "2" for cell in table.frame.iloc[1:, -1])
        first = int(not known >= {"0", "1"} or (len(lines[0]) > len(sides) and not has_twos))
        note(
            f"{address}: Its first line, 0, 1 and so on, was read as {'names' if first else 'ids'}."
        )
    return read(address, replace(plain, header=int(table.frame.index[first - 1]) if first else 0))


def _in_order(columns: list[Any], sides: Sequence[Ids]) -> list[Any]:
    """By their names where those tell their parts, and else as they stand."""
    own = [re.escape(name_key(ids.column)) for ids in sides]
    for patterns in [_TRIPLET] if len(sides) == 3 else [own, _TWO_TABLES]:
        parts = [[c for c in columns if re.fullmatch(f"({p})(id)?", name_key(c))] for p in patterns]
        named = [part[0] for part in parts if len(part) == 1]
        if len(set(named)) == len(sides):
            return named
    return columns


def _verdict_column(listing: Listing) -> Any:
    others = [name for name in listing.others if name_key(name) != "weight"]
    found = [name for name in others if _VERDICT.fullmatch(name_key(name))]
    found = found or [name for name in others if _UNNAMED.fullmatch(name_key(name))]
    # Under another name, such as "different", a 1 could mean either.
    unclear = [
        name
        for name in others
        if read_numbers(cells := Cells(listing.table.frame[name], ())).is_read.all()
        or {text.casefold() for text in cells.texts} <= _SIMILAR | _DISSIMILAR
    ]
    if len(found) > 1 or (unclear and not found):
        raise ValueError(
            f"{listing.table.name}: It is unclear what {listed(found or unclear)} says. Name the "
            "column in which 1 means similar 'similar', or keep only the ids."
        )
    return found[0] if found else None


def read_pairs(
    address: str, reading: Reading, sides: Sequence[Ids], *, graded: bool = False
) -> Pairs:
    """The rows of a second table are numbered after those of the first."""
    listing = read_listing(address, reading, sides)
    similar, grades = np.ones(len(listing.rows), bool), None
    if (verdict := _verdict_column(listing)) is not None:
        words = _texts(listing.table, verdict)
        keys = pd.Index([word.casefold() for word in words], dtype=object)
        similar, is_known = keys.isin(_SIMILAR), keys.isin(_SIMILAR | _DISSIMILAR)
        if graded and not is_known.all():
            grades = np.maximum(listing.numbers(verdict), 0)
            similar = grades > 0
        elif not is_known.all():
            row = int(is_known.argmin())
            raise ValueError(
                f"{where(listing.table, row)}: {words[row]!r} in {verdict!r} does not say "
                "whether the pair is similar. Write 1 or 0, yes or no, true or false."
            )
    counts = f"By {verdict!r}, {similar.sum()} of" if verdict is not None else "All"
    listing.tell(f"{counts} {len(similar)} pairs are similar", [verdict])
    sizes = [len(ids.table.frame) for ids in sides]
    offset = 0 if sides[0].table is sides[1].table else sizes[0]
    rows, n_samples = listing.rows + np.array([0, offset]), offset + sizes[1]
    return Pairs(rows, similar, n_samples=n_samples, weights=listing.weights(), values=grades)


def read_distances(address: str, reading: Reading, ids: Ids) -> Pairs:
    listing = read_listing(address, reading, [ids, ids])
    others = [name for name in listing.others if name_key(name) != "weight"]
    found = [name for name in others if _DISTANCE.fullmatch(name_key(name))] or others
    if len(found) != 1:
        raise ValueError(
            f"{address} needs one column of distances after its ids: name it 'distance'."
        )
    if ((values := listing.numbers(found[0])) < 0).any():
        row = int((values < 0).argmax())
        raise ValueError(f"{where(listing.table, row)}: A distance cannot be negative.")
    listing.tell(f"The distances are in {found[0]!r}", found)
    n_rows = len(ids.table.frame)
    return Pairs(listing.rows, n_samples=n_rows, weights=listing.weights(), values=values)


def read_triplets(address: str, reading: Reading, ids: Ids) -> Triplets:
    listing = read_listing(address, reading, [ids] * 3)
    listing.tell("In that order, they are the anchor, the near and the far")
    return Triplets(listing.rows, n_samples=len(ids.table.frame), weights=listing.weights())
