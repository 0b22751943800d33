"""The container: an uncompressed ZIP of a manifest and .npy arrays, with a checksum of it all."""

import hashlib
import io
import json
import math
import os
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from similearn._utils.files import atomic_file
from similearn._utils.memory import format_bytes, slices
from similearn._utils.typing import Array
from similearn.exceptions import ModelFileError

from .codec import PLAIN_KINDS

FORMAT_NAME, FORMAT_VERSION = "similearn-model", 1
_MANIFEST, _CHECKSUM_LENGTH = "manifest.json", 64
# Parsed JSON can take this many times the memory of its text.
_JSON_EXPANSION = 30


def write_archive(path: Path, manifest: dict[str, Any], arrays: list[Array]) -> None:
    header = {"format": FORMAT_NAME, "format_version": FORMAT_VERSION, "n_arrays": len(arrays)}
    with atomic_file(path) as file:
        # A ZipInfo has a fixed date, so equal models give equal files.
        with zipfile.ZipFile(file, "w") as archive:
            text = json.dumps(header | manifest, allow_nan=False)
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
            for number, array in enumerate(arrays):
                member = zipfile.ZipInfo(f"arrays/{number}.npy")
                member.file_size = array.nbytes  # From this, zipfile knows if it needs ZIP64.
                with archive.open(member, "w") as stream:
                    npy.write_array(stream, array, version=(1, 0), allow_pickle=False)
            archive.comment = bytes(_CHECKSUM_LENGTH)
        checksum = _checksum(file)
        file.seek(-_CHECKSUM_LENGTH, os.SEEK_END)
        file.write(checksum)


def _checksum(file: IO[bytes]) -> bytes:
    """The SHA-256 of all that precedes the ZIP comment, which is where it is kept."""
    digest, length = hashlib.sha256(), file.seek(-_CHECKSUM_LENGTH, os.SEEK_END)
    file.seek(0)
    for part in slices(length, 2**20):
        digest.update(file.read(part.stop - part.start))
    return digest.hexdigest().encode()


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

    manifest = json.loads(archive.read(_MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT_NAME:
        raise ModelFileError("it is not a similearn model file")
    if manifest["format_version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"it has the newer format version {manifest['format_version']}, and this similearn "
            f"reads up to version {FORMAT_VERSION}. Upgrade similearn"
        )
    if _checksum(file) != file.read():
        raise ModelFileError("it was altered or truncated: its checksum does not match")
    if manifest["format_version"] != FORMAT_VERSION:
        raise ModelFileError(f"it has the unknown format version {manifest['format_version']}")
    names = (f"arrays/{number}.npy" for number in range(manifest["n_arrays"]))
    return manifest, [_parse_array(archive.read(name)) for name in names]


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
