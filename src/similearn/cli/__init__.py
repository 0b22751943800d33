"""The `similearn` command. The numerical libraries are imported only when a subcommand runs."""

from typing import Annotated

import typer

import similearn

from .compare import compare

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(compare)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"similearn {similearn.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Learn a distance or similarity from labelled data."""
