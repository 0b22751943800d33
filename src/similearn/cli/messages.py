"""Standard error: notes, and a user's mistake on one line."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

TRACEBACK_VARIABLE = "SIMILEARN_TRACEBACK"
_MISTAKES = ValueError, TypeError, OSError, ImportError, MemoryError
_QUOTED = r"""'[^']*'|"[^"]*\""""
#: The library's messages name Python arguments. These have a flag of the same name.
_ARGUMENT = re.compile(
    r"(?<![\w(-])(decimal|dates|encoding|delimiter|header|missing|numeric|categorical|text|fields)="
    rf"(?:\[({_QUOTED})\]|({_QUOTED}|\d+))?"
)
_NAMED = re.compile(r"\b(time_budget|one_to_one)\b")
_PHRASES = [
    (r" == (\S+), must be", r" is \1, and must be"),
    (r"\by has\b", "the supervision has"),
    (r" If this is a cross-validation fold.*", ""),
    (r"\bgive alpha\b", "use --set alpha=VALUE"),
]


def for_the_terminal(message: object) -> str:
    """On one line, with flags in the place of arguments."""
    text = _ARGUMENT.sub(lambda m: f"--{m[1]} {m[2] or m[3] or ''}".strip(), str(message))
    text = _NAMED.sub(lambda m: "--" + m[1].replace("_", "-"), text).replace("--fields", "--field")
    for python, plain in _PHRASES:
        text = re.sub(python, plain, text)
    return printable(" ".join(text.split()))


def printable(text: object) -> str:
    """A file's text must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c).strip("'") for c in str(text))


def note(message: object) -> None:
    typer.echo(f"Note: {for_the_terminal(message)}", err=True)


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    said = set()

    def show(message: Any, *rest: Any, **more: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            note(message)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show
        yield


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_usage = hasattr(error, "format_message")
        if os.environ.get(TRACEBACK_VARIABLE) or not (is_usage or isinstance(error, _MISTAKES)):
            raise
        message = error.format_message() if is_usage else str(error)  # type: ignore[attr-defined]
        if isinstance(error, OSError) and error.strerror:
            message = f"{error.strerror}: {error.filename}." if error.filename else error.strerror
        typer.echo(f"Error: {for_the_terminal(message or type(error).__name__)}", err=True)
        sys.exit(2)
