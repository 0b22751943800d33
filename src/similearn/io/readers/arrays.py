"""Formats that hold a matrix: .npy, .npz and svmlight."""

import io
import math
import re
import zipfile

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from similearn._utils.typing import Array, Matrix
from similearn.tables.names import listed, optional_column

from .table import Table, check_cells

_SPARSE_KEYS = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords", "_is_array"}


def read_npy(content: bytes) -> Table:
    array = _array(content)
    if array.ndim == 1:
        return Table(pd.DataFrame(array if array.dtype.names else {"value": _cells(array)}))
    return _table(_matrix(array), {})


def read_npz(content: bytes, name: str | None) -> Table:
    """One matrix, dense or as SciPy saves it. Arrays with an entry for each row are columns."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        arrays = {n.removesuffix(".npy"): _array(archive.read(n)) for n in archive.namelist()}
    if name is None and {"format", "shape", "data"} <= arrays.keys():
        matrix = sparse.load_npz(io.BytesIO(content))
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)  # SciPy's compiled code trusts the indices.
        check_cells(matrix.shape[0], as_text=False)
        return _table(
            sparse.csr_array(matrix), {n: arrays[n] for n in arrays.keys() - _SPARSE_KEYS}
        )
    if name is None:
        tables = [n for n in arrays if arrays[n].ndim > 1]
        if len(tables := ["X"] if "X" in tables else tables) != 1:
            raise ValueError(f"Name one of {listed(arrays)} after a colon, as in 'arrays.npz:X'.")
        name = tables[0]
    if (found := optional_column(name, list(arrays))) is None:
        raise ValueError(f"Its arrays are {listed(arrays)}.")
    if arrays[found].ndim == 1:
        return Table(pd.DataFrame({found: _cells(arrays[found])}))
    return _table(_matrix(arrays[found]), arrays)


def read_svmlight(text: str) -> Table:
    """Feature numbers are kept as they are, so that every file has them in the same place."""
    check_cells(text.count(":"))
    try:
        lines = io.BytesIO(re.sub(r"\r\n?", "\n", text).encode())
        matrix, labels = load_svmlight_file(lines, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"It is not svmlight, 'label number:value ...' ({error})") from None
    return Table(pd.DataFrame({"label": labels}), sparse.csr_array(matrix), is_open_ended=True)


def _array(content: bytes) -> Array:
    stream = io.BytesIO(content)
    is_old = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise ValueError("It holds Python objects, which can run code. Save numbers or text.")
    if math.prod(shape) * max(dtype.itemsize, 1) > len(content) - stream.tell():
        raise ValueError("It is cut off: it has less data than its shape needs.")
    return np.load(io.BytesIO(content), allow_pickle=False)


def _matrix(array: Array) -> Array:
    """Images and other arrays of more dimensions are flattened."""
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size:
        raise ValueError(f"It needs rows of numbers, not {array.dtype} of shape {array.shape}.")
    check_cells(array.size, as_text=False)
    is_short = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return array.reshape(len(array), -1).astype(np.float32 if is_short else float, copy=False)


def _cells(array: Array) -> Array:
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8")
    return array.astype(array.dtype.newbyteorder("="))


def _table(matrix: Matrix, others: dict[str, Array]) -> Table:
    columns = {n: _cells(others[n]) for n in sorted(others) if others[n].shape == matrix.shape[:1]}
    return Table(pd.DataFrame(columns, pd.RangeIndex(matrix.shape[0])), matrix)
