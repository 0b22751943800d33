"""`python -m similearn`."""

from .cli import app

app(prog_name="similearn")
