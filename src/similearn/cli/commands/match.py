"""`similearn match`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from similearn.cli.files import column_of, id_column, ids_of, read
from similearn.cli.labels import labels_of
from similearn.cli.listings import Ids, read_pairs
from similearn.cli.messages import note
from similearn.cli.model import Model, save_model
from similearn.cli.options import (
    DataFile,
    Json,
    Missing,
    Names,
    NotMissing,
    PairsFile,
    Reading,
    Seed,
    TableOutput,
    file_argument,
    option,
)
from similearn.cli.results import check_output, deliver, frame_of, table_output
from similearn.constraints import TwoSided
from similearn.io.readers import Table
from similearn.tables.names import listed, optional_column
from similearn.tasks import RecordMatcher

_FIELD = "A column to compare, or LEFT=RIGHT for two names. By default, all that both have."
_THRESHOLD = "The least probability: 0.5, or the saved matcher's."
_CANDIDATES = "For each left record: 20, or the saved matcher's."
_ID = "The records' names. Repeat it if the second table's column has another name."


def run(
    left: DataFile,
    right: Annotated[
        str | None, file_argument("A second table. Without it, find duplicates.")
    ] = None,
    *,
    output: TableOutput = None,
    pairs: PairsFile = None,
    label: Annotated[
        str | None, option("Supervision", "COLUMN", "Known entities.", "--label")
    ] = None,
    model: Annotated[
        Path | None, option("Supervision", "FILE", "A saved matcher.", "--model")
    ] = None,
    save: Annotated[Path | None, option("", "FILE", "Save the matcher.", "--save")] = None,
    threshold: Annotated[float | None, option("", "P", _THRESHOLD, min=0, max=1)] = None,
    one_to_one: Annotated[
        bool | None, option("", None, "Use no record twice.", "--one-to-one/--many-to-many")
    ] = None,
    clusters: Annotated[bool, option("", None, "Give each row's entity.", "--clusters")] = False,
    candidates: Annotated[int | None, option("", "N", _CANDIDATES, min=1)] = None,
    seed: Seed = 0,
    id: Annotated[Names, option("Columns", "COLUMN", _ID, "--id")] = None,
    field: Annotated[Names, option("Columns", "COLUMN", _FIELD)] = None,
    ignore: Annotated[Names, option("Columns", "COLUMN", "Leave it out.")] = None,
    missing: Missing = None,
    not_missing: NotMissing = None,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Link the records of two tables, or find the duplicates in one, from example matches.

    Example: `similearn match ours.csv theirs.csv --pairs examples.csv --one-to-one -o links.csv`
    """
    output = table_output(output, left, right, pairs, model)
    check_output(save, left, right, pairs)
    if sum(given is not None for given in (pairs, label, model)) != 1:
        raise ValueError("Give one of --pairs (example matches), --label and --model.")
    if (clusters and right) or (one_to_one and not right):
        raise ValueError("--clusters is for one table, and --one-to-one for two.")
    if output and save and output.resolve() == save.resolve():
        raise ValueError("--output and --save name the same file.")
    if model and (field or ignore or missing or not_missing):
        raise ValueError("A saved matcher has its fields. Leave out the flags that choose them.")
    if field and ignore:
        raise ValueError("--field names all the columns to compare, so leave out --ignore.")
    if len(id or ()) > 1 + bool(right):
        raise ValueError("Give --id at most once for each table.")
    tables = [read(address, reading) for address in (left, right) if address]
    if any(table.matrix is not None for table in tables):
        raise ValueError("match needs tables with named columns, not a matrix.")
    sides = [
        Ids(table, id_column(table, id[-side] if id else None, taken=[label]))
        for side, table in enumerate(tables)
    ]
    frames = [table.frame for table in tables]
    if model is not None:
        if not isinstance(matcher := Model(model).whole, RecordMatcher):
            raise ValueError(f"{model} is no matcher. `similearn match --save` writes one.")
    else:
        matcher = RecordMatcher(missing=missing or [], not_missing=not_missing or [])
        matcher.set_params(fields=_fields(field, tables, label), random_state=seed, verbose=True)
        y: Any
        if pairs:
            y = read_pairs(pairs, reading, [sides[0], sides[-1]])
        else:
            y = np.concatenate(
                [labels_of(t, column_of(t, label), missing, not_missing) for t in tables]
            )
        usable = frames if field else _without([label, *(ignore or ())], sides)
        matcher.fit(TwoSided(*usable) if right else usable[0], y)
        note(f"Compared: {listed(matcher.fields_, 20)}.")
        unused = [n for t in tables for n in t.frame if not _is_field(n, matcher)]
        if unused := list(dict.fromkeys(unused)):
            note(f"Not compared: {listed(unused, 20)}.")
    settings = {"threshold": threshold, "one_to_one": one_to_one, "n_candidates": candidates}
    matcher.set_params(**{name: value for name, value in settings.items() if value is not None})
    if save is not None:
        save_model(None, matcher, {}, save)
    matcher.set_params(verbose=True, one_to_one=matcher.one_to_one and right is not None)
    names = [ids_of(*ids) for ids in sides]
    if clusters:
        columns = [(sides[0].column or "row", names[0]), ("entity", matcher.cluster(frames[0]))]
    else:
        found = matcher.match(*frames)
        columns = [("left", names[0][found.left]), ("right", names[-1][found.right])]
        columns.append(("probability", found.probability.to_numpy()))
    deliver(frame_of(columns), output, as_json)


def _fields(
    given: list[str] | None, tables: list[Table], label: str | None
) -> dict[Any, Any] | None:
    fields = {}
    for text in given or ():
        is_one = optional_column(text, tables[0].frame.columns) is not None or "=" not in text
        ours, theirs = (text, text) if is_one else text.split("=", 1)
        fields[column_of(tables[0], ours)] = column_of(tables[-1], theirs)
    if label and optional_column(label, list({*fields, *fields.values()})) is not None:
        raise ValueError(f"{label!r} is the label, which new records lack. It cannot be a field.")
    return fields or None


def _without(names: list[Any], sides: list[Ids]) -> list[pd.DataFrame]:
    """The tables, less their ids and these columns, of which each must be in one."""
    names = [name for name in names if name is not None]
    found = [[optional_column(name, ids.table.frame.columns) for name in names] for ids in sides]
    for name, *own in zip(names, *found, strict=True):
        if not any(own):
            column_of(sides[0].table, name)
    return [
        ids.table.frame.drop(columns=list(filter(None, {ids.column, *own})))
        for ids, own in zip(sides, found, strict=True)
    ]


def _is_field(name: Any, matcher: RecordMatcher) -> bool:
    return name in matcher.fields_ or name in matcher.fields_.values()
