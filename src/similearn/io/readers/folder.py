"""A folder of Parquet files, as parts that are read one at a time, on any machine."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from similearn._utils.extras import import_extra
from similearn._utils.memory import cut_by_work
from similearn.tables.names import listed

from .records import frame_of_arrow

_SUFFIXES = (".parquet", ".parq", ".pq")
#: Row groups are joined into parts of about this many values.
_PART_VALUES = 2**24
#: What pandas and Dask call an index that has no name.
_UNNAMED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")


class Part(NamedTuple):
    fragment: Any
    schema: Any
    n_rows: int

    def read(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Lists of numbers become columns, as in a single file."""
        names = [name for name in self.schema.names if not _UNNAMED_INDEX.fullmatch(name)]
        if columns is not None and set(columns) <= set(names):
            names = list(columns)
        with _reading(self.fragment.path):
            frame = frame_of_arrow(self.fragment.to_table(schema=self.schema, columns=names))
        if lacking := [name for name in columns or () if name not in frame]:
            raise ValueError(
                f"{self.fragment.path} has no column {listed(lacking)}. It has {listed(frame)}."
            )
        return frame if columns is None else frame[list(columns)]


def parquet_parts(folder: str | os.PathLike[str]) -> list[Part]:
    """By file name, with 2 before 10. A subfolder named as `class=3` gives a column."""
    datasets = import_extra("pyarrow.dataset", "dask", "A Parquet folder")
    arrow = import_extra("pyarrow", "dask", "A Parquet folder")
    address = str(folder) if "://" in str(folder) else os.path.abspath(folder)
    with _reading(folder):
        system, root = import_extra("pyarrow.fs", "dask", "It").FileSystem.from_uri(address)
        files = datasets.dataset(root, arrow.schema([]), filesystem=system).files
        files = [name for name in files if name.lower().endswith(_SUFFIXES)] or files
        if not files:
            raise ValueError("It holds no files")
        whole = datasets.dataset(
            sorted(files, key=_natural), filesystem=system, partitioning="hive",
            partition_base_dir=root,
        )  # fmt: skip
        fragments = list(whole.get_fragments())
    for fragment in fragments:
        with _reading(fragment.path):
            fragment.ensure_complete_metadata()
            if odd := _names(fragment) ^ _names(fragments[0]):
                raise ValueError(f"Only it or {fragments[0].path} has {listed(sorted(odd))}")
    with _reading(folder):
        schemas = [whole.schema, *(fragment.physical_schema for fragment in fragments)]
        schema = arrow.unify_schemas(schemas, promote_options="permissive")
        if not (parts := [part for fragment in fragments for part in _cut(fragment, schema)]):
            raise ValueError("It has no rows")
    return parts


def _cut(fragment: Any, schema: Any) -> Iterator[Part]:
    groups = [group for group in fragment.row_groups if group.num_rows]
    values = [
        sum(group.metadata.column(i).num_values for i in range(group.metadata.num_columns))
        for group in groups
    ]
    for some in cut_by_work(np.array(values), _PART_VALUES) if groups else ():
        subset = fragment.subset(row_group_ids=[group.id for group in groups[some]])
        yield Part(subset, schema, sum(group.num_rows for group in groups[some]))


def _names(fragment: Any) -> set[str]:
    return {name for name in fragment.physical_schema.names if not _UNNAMED_INDEX.fullmatch(name)}


def _natural(name: str) -> list[Any]:
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(re.split(r"(\d+)", name))]


@contextmanager
def _reading(name: Any) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(f"Cannot read {name}: there is no such file or folder.") from None
    except MemoryError:
        raise
    except Exception as error:  # Damaged bytes fail in Arrow in any way.
        reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise ValueError(f"Cannot read {name}: {reason}.") from None
