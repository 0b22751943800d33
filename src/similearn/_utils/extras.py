"""Optional dependencies."""

import importlib
from typing import Any


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import a module, or say which of the package's extras brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs {module.partition('.')[0]}: install similearn with its {extra} "
            f'extra (in a clone, pip install ".[{extra}]").'
        ) from error
