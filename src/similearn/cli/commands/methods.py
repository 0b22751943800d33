"""`similearn methods`."""

import inspect
from typing import Annotated, Any

import typer

from similearn._catalog import LearnerRecord, catalog
from similearn.cli.learners import class_named
from similearn.cli.options import Json, option
from similearn.cli.results import print_json, print_table

_FIELDS = (
    "name",
    "family",
    "input_kind",
    "supervision",
    "form",
    "global_optimum",
    "cost",
    "reference",
)


def run(
    name: Annotated[str | None, typer.Argument(help="A learner to describe in full.")] = None,
    *,
    input_kind: Annotated[
        str | None, option("", "KIND", "Such as vector or string.", "--input")
    ] = None,
    supervision: Annotated[str | None, option("", "KIND", "Such as labels or pairs.")] = None,
    as_json: Json = False,
) -> None:
    """List the learners, or describe one with its parameters."""
    if name is not None and not as_json:
        typer.echo(inspect.getdoc(class_named(name)))
        return
    if not (records := [r for r in catalog() if name is None or r.cls is class_named(name)]):
        raise ValueError(f"{name} is the race, and has no record of its own. Leave out --json.")
    for flag, wanted, offered in (
        ("--input", input_kind, lambda record: record.input_kinds),
        ("--supervision", supervision, lambda record: record.supervision),
    ):
        choices = sorted({kind for record in catalog() for kind in offered(record)})
        if wanted not in (None, *choices):
            raise ValueError(f"{flag} takes one of {', '.join(choices)}; got {wanted!r}.")
        records = [record for record in records if wanted in (None, *offered(record))]
    if as_json:
        print_json(list(map(_as_data, records)))
        return
    rows = [
        (r.name, r.family, ", ".join(r.input_kinds), ", ".join(r.supervision), r.form)
        for r in records
    ]
    print_table(("method", "family", "input", "supervision", "form"), rows, n_text=5)


def _as_data(record: LearnerRecord) -> dict[str, Any]:
    fields = {field: getattr(record, field) for field in _FIELDS}
    return fields | {"parameters": record.cls().get_params(deep=False)}
