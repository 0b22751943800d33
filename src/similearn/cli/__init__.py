"""The `similearn` command. The numerical libraries are imported only when a subcommand runs."""

import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import similearn

from .messages import one_line_errors, warnings_as_notes
from .options import spread

COMMANDS = {
    "fit": "Learn a metric from a file, and save it.",
    "compare": "Score learners on held-out rows, beside the plain metrics.",
    "predict": "Classify new rows, or judge pairs of them.",
    "search": "Find each row's nearest neighbours.",
    "transform": "Write the rows' coordinates under a model.",
    "match": "Link the records of two tables, or find the duplicates in one.",
    "adapt": "Improve a search over embeddings, from queries with known answers.",
    "report": "Write a page on how well a metric does on held-out rows.",
    "inspect": "Say what a model file holds.",
    "export": "Write a linear model as a plain matrix.",
    "methods": "List the learners.",
}


class _Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """The registered commands only hold a line of help; this brings the real one."""
        name, _, rest = super().resolve_command(ctx, args)
        one = typer.Typer(add_completion=False, rich_markup_mode="markdown")
        one.command(name)(spread(import_module(f".commands.{name}", __package__).run))
        return name, typer.main.get_command(one), rest

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with one_line_errors(), warnings_as_notes():
            kwargs["standalone_mode"] = False
            sys.exit(super().main(*args, **kwargs))


app = typer.Typer(cls=_Commands, add_completion=False, pretty_exceptions_enable=False)
for _name, _summary in COMMANDS.items():
    app.command(_name, help=_summary)(lambda: None)


@app.callback(invoke_without_command=True)
def main(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Learn a distance or similarity from labels, pairs or triplets."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"similearn {similearn.__version__}" if version else context.get_help())
        raise typer.Exit
