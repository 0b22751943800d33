"""The flags that several commands share, in groups."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


def option(panel: str, metavar: str | None, text: str, *flags: str, **limits: Any) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel=panel or None, **limits)


def file_argument(text: str) -> Any:
    return typer.Argument(help=text, show_default=False)


_reading, _columns, _taught, _learning = (
    functools.partial(option, panel)
    for panel in ("How the files are written", "Columns", "Supervision", "Learning")
)
Names = list[str] | None
ModelFile = Annotated[Path, file_argument("A model file.")]
DataFile = Annotated[str, file_argument("A table, a matrix or sequences; - for standard input.")]
ModelOutput = Annotated[Path, option("", "FILE", "The model file to write.", "--output", "-o")]
TableOutput = Annotated[
    Path | None,
    option(
        "",
        "FILE",
        "By its suffix: csv, tsv, xlsx, parquet, json, jsonl or npy. Else CSV is printed.",
        "--output",
        "-o",
    ),
]
Scheduler = Annotated[
    str | None, option("", "ADDRESS", "Work on the Dask cluster of this scheduler.", "--scheduler")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Id = Annotated[
    str | None, _columns("COLUMN", "The rows' names; by default a column of ids.", "--id")
]
Encoder = Annotated[
    str | None,
    _columns(
        "NAME", "A sentence-transformers model for the text: a hub name or a folder.", "--encoder"
    ),
]
Missing = Annotated[Names, _columns("TEXT", "One more spelling of a missing value.")]
NotMissing = Annotated[Names, _columns("TEXT", "A usual spelling of one, such as NA, to keep.")]
Label = Annotated[str | None, _taught("COLUMN", "The classes.", "--label")]
PairsFile = Annotated[
    str | None,
    _taught("FILE", "Two ids to a row, and perhaps whether they are similar.", "--pairs"),
]
Neighbors = Annotated[int, _learning("K", "The k of k-NN.", min=1)]
Seed = Annotated[int, _learning("N", "For splits and learners.", min=0, max=2**32 - 1)]
Settings = Annotated[Names, _learning("NAME=VALUE", "A parameter of the learner.", "--set")]


class Form(StrEnum):
    coordinates = "coordinates"
    linear = "linear"
    any = "any"


@dataclass(frozen=True)
class Reading:
    encoding: Annotated[str | None, _reading("NAME", "Such as cp1251.")] = None
    delimiter: Annotated[str | None, _reading("SIGN", "One character, or tab or space.")] = None
    header: Annotated[int | None, _reading("LINE", "That of the names; 0 for none.", min=0)] = None
    decimal: Annotated[str | None, _reading("SIGN", "A point or a comma.")] = None
    dates: Annotated[str | None, _reading("ORDER", "dmy or mdy.")] = None


@dataclass(frozen=True)
class Columns:
    """Each flag of names can be repeated."""

    id: Id = None
    ignore: Annotated[Names, _columns("COLUMN", "Leave it out. Repeat for more.")] = None
    numeric: Annotated[Names, _columns("COLUMN", "Take it as numbers.")] = None
    categorical: Annotated[Names, _columns("COLUMN", "Take it as categories.")] = None
    text: Annotated[Names, _columns("COLUMN", "Take it as free text.")] = None
    sequence: Annotated[str | None, _columns("COLUMN", "Use it alone, letter by letter.")] = None
    missing: Missing = None
    not_missing: NotMissing = None
    encoder: Encoder = None


@dataclass(frozen=True)
class NewColumns:
    """What can still be said of the columns once a model has fixed their roles."""

    id: Id = None
    missing: Missing = None
    encoder: Encoder = None


@dataclass(frozen=True)
class Supervision:
    label: Label = None
    label_file: Annotated[str | None, _taught("FILE", "A class for each row, in order.")] = None
    target: Annotated[str | None, _taught("COLUMN", "A number to predict.")] = None
    pairs: PairsFile = None
    triplets: Annotated[str | None, _taught("FILE", "Three ids to a row: anchor, near, far.")] = (
        None
    )
    distances: Annotated[str | None, _taught("FILE", "Two ids and a distance to a row.")] = None

    @property
    def files(self) -> list[str | None]:
        return [self.label_file, self.pairs, self.triplets, self.distances]


@dataclass(frozen=True)
class Learning:
    method: Annotated[str, _learning("NAME", "One of `similearn methods`; auto races them.")] = (
        "auto"
    )
    settings: Settings = None
    time_budget: Annotated[float | None, _learning("SECONDS", "For the race; 60 by default.")] = (
        None
    )
    max_candidates: Annotated[int | None, _learning("N", "For a repeatable race.", min=1)] = None
    form: Annotated[
        Form, _learning(None, "What may win the race: transform needs coordinates, export linear.")
    ] = Form.coordinates
    neighbors: Neighbors = 3
    seed: Seed = 0


def spread(run: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the fields of each parameter that is a group, and `run` the group."""
    own = inspect.signature(run).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def command(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in members[name]})
        run(**given)

    flat = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name in own
        for parameter in members.get(name, {name: own[name]}).values()
    ]
    command.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    command.__doc__ = run.__doc__
    return command
