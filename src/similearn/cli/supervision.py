"""Labels from a column or a file, and pairs and triplets by id."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from similearn._utils.typing import Array
from similearn.constraints import Pairs, Triplets
from similearn.io.readers import Table
from similearn.tables.cells import SURELY_MISSING, Cells, as_text, spellings
from similearn.tables.names import listed, name_key
from similearn.tables.notation import read_numbers

from .files import ids_of, read, where
from .messages import note
from .options import Reading

_SIMILAR = {"1", "+1", "true", "t", "yes", "y", "same", "similar", "match", "relevant"}
_DISSIMILAR = {"0", "-1", "false", "f", "no", "n", "different", "dissimilar"}
_DISSIMILAR |= {"nonmatch", "non-match", "no match", "distinct", "irrelevant"}
_VERDICTS = {"similar", "same", "match", "ismatch", "label", "y", "relevant", "relevance", "grade"}
_VERDICTS |= {"score", "duplicate", "isduplicate"}
_ROLES = [{"anchor", "query"}, {"near", "positive", "pos"}, {"far", "negative", "neg"}]
_LABEL_NAMES = {"label", "labels", "class", "y", "target", "category"}
_MOST_LINES_ABOVE = 10


def labels_of(
    table: Table, column: Any, missing: Sequence[str] | None, not_missing: Sequence[str] | None
) -> Array:
    """As text, so that 007 stays 007; None where there is none."""
    cells = Cells(table.frame[column], spellings(SURELY_MISSING, missing or (), not_missing or ()))
    keys = pd.Series([text.casefold() for text in cells.texts], dtype=object)
    if len(alike := cells.texts[keys.duplicated(keep=False)]):
        note(f"Labels that differ only in case are different classes: {listed(sorted(alike))}.")
    return cells.by_row()


def check_classes(table: Table, column: Any, labels: Array) -> None:
    """A column of measurements would make a class of each value."""
    cells = Cells(pd.Series(labels, name=column))
    if len(cells.texts) > max(20, cells.counts.sum() / 4):
        values = np.fmax(*read_numbers(cells).values.values())
        if np.isfinite(values).all() and (values % 1).any():
            raise ValueError(
                f"{table.name}: {column!r} holds measurements, such as {cells.texts[0]}, and "
                "classes are needed. Bin them first."
            )
    if n_missing := int(pd.isna(labels).sum()):
        note(f"{n_missing} rows have no label.")


def label_file(address: str, reading: Reading, n_rows: int) -> Table:
    """One column, with a header or without."""
    plain = Reading(encoding=reading.encoding)
    table = read(address, replace(plain, header=0), quietly=True)
    if table.matrix is not None and table.matrix.shape[1] == 1:
        table.frame = pd.DataFrame(table.matrix)
    elif table.matrix is not None or table.frame.shape[1] != 1:
        raise ValueError(f"{address} needs one column, of labels.")
    if table.frame.index.name in ("line", "row"):
        frame = table.frame
        if _starts_with_name(list(map(as_text, frame.iloc[:, 0])), n_rows):
            note(f"{address}: Took {frame.iloc[0, 0]!r} as the name of the column.")
            first, frame = frame.index[0] + 1, frame[1:]
        else:
            first = frame.index[0]
        lines = pd.RangeIndex(first, table.frame.index[-1] + 1, name=frame.index.name)
        # In a file of one column, an empty line may be a missing label.
        table.frame = frame.reindex(lines) if len(frame) < n_rows == len(lines) else frame
    if len(table.frame) != n_rows:
        raise ValueError(f"{address} has {len(table.frame)} labels for {n_rows} rows.")
    return table


def _starts_with_name(texts: list[str], n_rows: int) -> bool:
    """A column's name occurs once. With as many lines as rows, so may a class."""
    is_only_word = sum(any(map(str.isalpha, text)) for text in texts) == 1 and texts[0].isalpha()
    is_likely = is_only_word or name_key(texts[0]) in _LABEL_NAMES or len(texts) != n_rows
    return texts.count(texts[0]) == 1 and is_likely


class Ids(NamedTuple):
    """The rows of a table by their ids."""

    table: Table
    column: Any

    def names(self) -> pd.Index:
        names = pd.Index(list(map(str, ids_of(self.table, self.column))), dtype=object)
        if (repeats := names.duplicated()).any():
            row = int(repeats.argmax())
            raise ValueError(
                f"{where(self.table, row)}: The id {names[row]!r} is not the first of its name in "
                f"{self.column!r}. Ids must differ; --id names their column."
            )
        return names

    def rows(self, listing: Table, column: Any) -> Array:
        """Those that a column of another file names."""
        names = Cells(listing.frame[column], ()).by_row("")
        if ((rows := self.names().get_indexer(names)) < 0).any():
            row = int(rows.argmin())
            source = f"its column {self.column!r}" if self.column else "its rows, counted from 0"
            raise ValueError(
                f"{where(listing, row)}: {self.table.name} has no id {names[row]!r} in {source}."
            )
        return rows


class Listing(NamedTuple):
    """A file of tuples: the rows that it names, and its other columns."""

    table: Table
    rows: Array
    others: list[Any]


def read_listing(address: str, reading: Reading, sides: Sequence[Ids]) -> Listing:
    table = _with_header_if_any(address, reading, sides)
    columns = [name for name in table.frame if name_key(name) not in _VERDICTS | {"weight"}]
    # A data frame's index, or the tuples' own ids, may stand first.
    if len(columns) > len(sides) and name_key(columns[0]) in ("id", "index", "pairid", "column1"):
        is_unnamed = name_key(columns[1]) == "column2"
        columns = columns if is_unnamed else columns[1:]
    if len(columns) < len(sides):
        raise ValueError(f"{address} needs {len(sides)} columns of ids; it has {listed(columns)}.")
    columns = _in_order(columns[: len(sides)], sides)
    rows = np.column_stack([ids.rows(table, c) for ids, c in zip(sides, columns, strict=True)])
    first = min(map(list(table.frame).index, columns))
    others = [
        name
        for number, name in enumerate(table.frame)
        if name not in columns and (number > first or name_key(name) in _VERDICTS | {"weight"})
    ]
    return Listing(table, rows, others)


def _with_header_if_any(address: str, reading: Reading, sides: Sequence[Ids]) -> Table:
    """Ids look like names. So the header is the row before the first that holds known ids."""
    if address == "-":
        raise ValueError("Pairs and triplets need a file, not standard input.")
    plain = Reading(encoding=reading.encoding, decimal=reading.decimal)
    table = read(address, replace(plain, header=0), quietly=True)
    if table.matrix is not None:
        table.frame = pd.DataFrame(table.matrix).rename(columns=lambda i: f"column {i + 1}")
    if table.frame.index.name not in ("line", "row") or "column 1" not in table.frame:
        return table
    known = set().union(*(ids.names() for ids in sides))
    head = table.frame[:_MOST_LINES_ABOVE].to_numpy()
    has_ids = [not known.isdisjoint(_spellings(cells)) for cells in head]
    first = has_ids.index(True) if any(has_ids) else 1
    if first == 0 and list(map(as_text, head[0])) == list(map(str, range(len(head[0])))):
        note(f"{address}: Its first line, 0, 1 and so on, was read as ids and not as names.")
    return read(address, replace(plain, header=int(table.frame.index[first - 1]) if first else 0))


def _spellings(cells: Array) -> list[str]:
    return [text for cell in cells for text in Cells(pd.Series([cell]), ()).texts]


def _in_order(columns: list[Any], sides: Sequence[Ids]) -> list[Any]:
    """By their names where those tell their parts, and else as they stand."""
    keys = {name_key(name): name for name in columns}
    if len(sides) == 3:
        parts = [[keys[k] for k in keys if k.removesuffix("id") in role] for role in _ROLES]
    else:
        parts = [[keys[k] for k in keys if k == name_key(ids.column)] for ids in sides]
    named = [part[0] for part in parts if len(part) == 1]
    return named if len(set(named)) == len(sides) else columns


def _numbers(listing: Listing, column: Any) -> Array:
    cells = Cells(listing.table.frame[column], ())
    values = np.fmax(*read_numbers(cells).values.values())
    if not np.isfinite(values).all():
        raise ValueError(f"{listing.table.name}: {cells.first(np.isnan(values))[1]} is no number.")
    decimal = listing.table.frame.attrs.get("decimal")
    found = read_numbers(cells).settled(decimal, (), None if "," in "".join(cells.texts) else ".")
    if np.isnan(found).any():
        raise ValueError(f"{where(listing.table, int(np.isnan(found).argmax()))} has no {column}.")
    return found


def _weights(listing: Listing) -> Array | None:
    named = [name for name in listing.others if name_key(name) == "weight"]
    return _numbers(listing, named[0]) if named else None


def read_pairs(
    address: str, reading: Reading, sides: Sequence[Ids], *, graded: bool = False
) -> Pairs:
    """The rows of a second table are numbered after those of the first."""
    listing = read_listing(address, reading, sides)
    sizes = [len(ids.table.frame) for ids in sides]
    offset = 0 if sides[0].table is sides[1].table else sizes[0]
    others = [name for name in listing.others if name_key(name) != "weight"]
    verdicts = [name for name in others if name_key(name) in _VERDICTS] or others
    if len(verdicts) > 1:
        raise ValueError(
            f"{address}: Which of {listed(verdicts)} says whether a pair is similar? Name it "
            "'similar', or keep only the ids."
        )
    similar, grades = np.ones(len(listing.rows), bool), None
    if verdicts:
        words = Cells(listing.table.frame[verdicts[0]], ()).by_row("")
        keys = pd.Index([word.casefold() for word in words], dtype=object)
        similar, is_known = keys.isin(_SIMILAR), keys.isin(_SIMILAR | _DISSIMILAR)
        if graded and not is_known.all():
            grades = np.maximum(_numbers(listing, verdicts[0]), 0)
            similar = grades > 0
        elif not is_known.all():
            row = int(is_known.argmin())
            raise ValueError(
                f"{where(listing.table, row)}: {words[row]!r} in {verdicts[0]!r} does not say "
                "whether the pair is similar. Write 1 or 0, yes or no, true or false."
            )
    rows, n_samples = listing.rows + np.array([0, offset]), offset + sizes[1]
    return Pairs(rows, similar, n_samples=n_samples, weights=_weights(listing), values=grades)


def read_triplets(address: str, reading: Reading, ids: Ids) -> Triplets:
    listing = read_listing(address, reading, [ids] * 3)
    if others := [name for name in listing.others if name_key(name) != "weight"]:
        note(f"{address}: Not read: {listed(others)}.")
    return Triplets(listing.rows, n_samples=len(ids.table.frame), weights=_weights(listing))
