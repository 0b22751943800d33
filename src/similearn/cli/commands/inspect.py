"""`similearn inspect`."""

from similearn.cli.describe import describe, print_description
from similearn.cli.model import Model
from similearn.cli.options import Json, ModelFile
from similearn.cli.results import print_json


def run(model: ModelFile, *, as_json: Json = False) -> None:
    """Say what a model file holds, and whether that includes training rows."""
    (print_json if as_json else print_description)(describe(Model(model)))
