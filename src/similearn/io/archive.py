"""The container: an uncompressed ZIP of a manifest and .npy arrays, with a checksum of it all."""

import hashlib
import io
import json
import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from similearn._utils.memory import format_bytes
from similearn._utils.typing import Array
from similearn.exceptions import ModelFileError

from .codec import PLAIN_KINDS

FORMAT_NAME, FORMAT_VERSION = "similearn-model", 1
_MANIFEST, _CHECKSUM = "manifest.json", "checksum.sha256"
# Parsed JSON can take this many times the memory of its text.
_JSON_EXPANSION = 30


def write_archive(path: Path, manifest: dict[str, Any], arrays: list[Array]) -> None:
    header = {"format": FORMAT_NAME, "format_version": FORMAT_VERSION, "n_arrays": len(arrays)}
    checksum = hashlib.sha256()
    with _atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:

        def add(name: str, content: Any) -> None:
            checksum.update(content)
            archive.writestr(zipfile.ZipInfo(name), content)  # No date: equal models, equal bytes.

        add(_MANIFEST, json.dumps(header | manifest, allow_nan=False).encode())
        for number, array in enumerate(arrays):
            buffer = io.BytesIO()
            npy.write_array(buffer, array, version=(1, 0), allow_pickle=False)
            add(f"arrays/{number}.npy", buffer.getbuffer())
        add(_CHECKSUM, checksum.hexdigest().encode())


@contextmanager
def _atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot save to {path}: it is a folder or a device, not a file.")
    temporary = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(temporary, "xb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def read_archive(file: IO[bytes], max_bytes: int) -> tuple[dict[str, Any], list[Array]]:
    """The manifest and the arrays. No size that the file declares is trusted."""
    size = file.seek(0, os.SEEK_END)
    _check_size(size, max_bytes)
    try:
        archive = zipfile.ZipFile(file)
        manifest_size = archive.getinfo(_MANIFEST).file_size
    except (zipfile.BadZipFile, KeyError):
        raise ModelFileError("it is truncated, or it is not a similearn model file") from None
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ModelFileError("it was altered: model files are not compressed")
    if sum(max(member.file_size, member.compress_size) for member in members) > size:
        raise ModelFileError("it is damaged: it declares more data than it holds")
    _check_size(size + _JSON_EXPANSION * manifest_size, max_bytes)

    text = archive.read(_MANIFEST)
    manifest = json.loads(text)
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT_NAME:
        raise ModelFileError("it is not a similearn model file")
    if manifest["format_version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"it has the newer format version {manifest['format_version']}, and this similearn "
            f"reads up to version {FORMAT_VERSION}. Upgrade similearn"
        )
    if len(members) != manifest["n_arrays"] + 2:
        raise ModelFileError("it was altered: parts were added or removed")

    contents = [archive.read(f"arrays/{number}.npy") for number in range(manifest["n_arrays"])]
    checksum = hashlib.sha256(text)
    for content in contents:
        checksum.update(content)
    if archive.read(_CHECKSUM) != checksum.hexdigest().encode():
        raise ModelFileError("it was altered or damaged: its checksum does not match")
    contents.reverse()  # Popped one by one, so that two copies of all are never held.
    return manifest, [_parse_array(contents.pop()) for _ in range(len(contents))]


def _check_size(needed: int, max_bytes: int) -> None:
    if needed > max_bytes:
        raise ModelFileError(
            f"it is too large: it may need {format_bytes(needed)}, over the limit of "
            f"{format_bytes(max_bytes)}. If you trust it, pass a larger max_bytes"
        )


def _parse_array(content: bytes) -> Array:
    stream = io.BytesIO(content)
    if npy.read_magic(stream) != (1, 0):
        raise ModelFileError("it holds an array in an unknown format")
    shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
    if dtype.kind not in PLAIN_KINDS or dtype.itemsize == 0:
        raise ModelFileError(f"it holds an array of the forbidden type {dtype}")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ModelFileError("it is damaged: an array's shape does not match its data")
    flat = np.frombuffer(content, dtype, offset=stream.tell())
    return flat.reshape(shape, order="F" if fortran_order else "C").astype(dtype.newbyteorder("="))
