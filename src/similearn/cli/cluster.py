"""A Dask cluster, and a Parquet folder that its workers read."""

import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from similearn._utils.memory import check_memory
from similearn._utils.typing import Array
from similearn.distributed.blocks import Blocks, blocks_of
from similearn.distributed.cluster import check_client, dask_module
from similearn.io.readers import Table
from similearn.search.sampling import sampled_rows

from .files import ids_of
from .options import Reading

#: Seconds.
_PATIENCE = 10


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        client = dask_module("distributed").Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot reach a scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise ValueError(f"The scheduler at {address} has no workers.") from None
        yield check_client(client)


class Spread:
    """The rows of a Parquet folder or file, of which only samples and ids come here."""

    def __init__(self, client: Any, address: str, reading: Reading) -> None:
        self._client, self._address = client, address
        self._frames = blocks_of(client, address, address)
        self._notation = {"decimal": reading.decimal, "dates": reading.dates}

    def __len__(self) -> int:
        return len(self._frames)

    def sample(self) -> Table:
        rows = sampled_rows(len(self))
        return _table(self._address, self._notation, self._frames.take(rows).set_axis(rows))

    def map(self, function: Callable[[Table], Any]) -> Blocks:
        """`function` gives an entry for each row of a part."""
        return self._frames.map(_applied, function, self._address, self._notation)

    def ids(self, column: Any, rows: Array) -> Array:
        """Of these rows."""
        if column is None:
            return rows
        distinct, places = np.unique(rows, return_inverse=True)
        return ids_of(Table(self._column(column).take(distinct)), column)[places]

    def id_table(self, column: Any) -> Table:
        """Every row, with only that column."""
        if column is None:
            return Table(pd.DataFrame(index=pd.RangeIndex(len(self))), name=self._address)
        return Table(self._column(column).take(np.arange(len(self))), name=self._address)

    def _column(self, column: Any) -> Blocks:
        return blocks_of(self._client, self._address, self._address, [column])


def gathered(frames: Blocks) -> pd.DataFrame:
    n_bytes = 32 * len(frames) * frames.head().shape[1]
    check_memory(n_bytes, f"One table of {len(frames)} rows", "Name a folder as the output")
    return frames.take(np.arange(len(frames)))


def write_folder(frames: Blocks, path: Path) -> None:
    """The workers write the files. The folder gets its name only when all are whole."""
    path = path.resolve()
    (partial := path.with_name(f".{secrets.token_hex(8)}.partial")).mkdir()
    try:
        frames.map(_write_part, partial).gather(len)
        partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write_part(folder: Path, frame: pd.DataFrame, first_row: int) -> range:
    frame.to_parquet(folder / f"rows-{first_row:012}.parquet", index=False)
    return range(len(frame))


def _table(address: str, notation: dict[str, Any], frame: pd.DataFrame) -> Table:
    frame.attrs |= notation
    return Table(frame, name=address)


def _applied(
    function: Callable[[Table], Any], address: str, notation: dict[str, Any], frame: pd.DataFrame,
    first_row: int,
) -> Any:  # fmt: skip
    numbered = frame.set_axis(pd.RangeIndex(first_row, first_row + len(frame)))
    return function(_table(address, notation, numbered))
