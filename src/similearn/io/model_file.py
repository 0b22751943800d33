"""Saving and loading models."""

import os
from pathlib import Path
from typing import Any

import similearn
from similearn._utils.memory import memory_limit
from similearn._utils.validation import check_count
from similearn.exceptions import ModelFileError

from .archive import read_archive, write_archive
from .codec import Decoder, Encoder


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a learner, task, metric or `Pipeline` of these to one file, by convention `.slm`.

    The write is atomic: if it fails, an earlier file at `path` is left whole. A neighbour or
    landmark task's file contains its training items.
    """
    if isinstance(model, str | os.PathLike):
        raise TypeError("The model comes first: save(model, path).")
    encoder = Encoder()
    encoded = encoder.encode(model, type(model).__name__)
    manifest = {"written_by": similearn.__version__, "model": encoded}
    write_archive(Path(path), manifest, encoder.arrays)


def load(path: str | os.PathLike[str], *, max_bytes: int | None = None) -> Any:
    """Read a model that `save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path
    max_bytes : int, optional
        Refuse a file that needs more than this to read. By default, the memory guard's limit.

    Raises
    ------
    ModelFileError
        If the file is truncated, altered, too large, of a newer format, or not a model.
    """
    limit = memory_limit() if max_bytes is None else check_count(max_bytes, "max_bytes")
    with open(path, "rb") as file:
        try:
            manifest, arrays = read_archive(file, limit)
            return Decoder(arrays).decode(manifest["model"])
        except ModelFileError as error:
            raise ModelFileError(f"Cannot load {path}: {error}.") from None
        except MemoryError as error:
            raise ModelFileError(f"Cannot load {path}: it is too large. {error}") from error
        except Exception as error:  # Arbitrary bytes fail in parsers and constructors in any way.
            raise ModelFileError(
                f"Cannot load {path}: it is damaged or was altered "
                f"({type(error).__name__}: {error})."
            ) from error
