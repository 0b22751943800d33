"""Formats that name their own fields: JSON Lines, Parquet and FASTA."""

import io
import json
import re
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from similearn._utils.extras import import_extra
from similearn.tables.names import check_distinct, name_key

from .table import Table, check_cells


def read_json_lines(text: str) -> Table:
    """An object on each line, or one array of objects."""
    check_cells(text.count(",") + text.count("\n"))
    is_array = text.lstrip().startswith("[")
    records = {}
    for number, line in enumerate([text] if is_array else re.split(r"\r\n?|\n", text), start=1):
        try:
            if line.strip():
                records[number] = json.loads(line, object_pairs_hook=_object)
        except json.JSONDecodeError as error:
            raise ValueError(
                f"Line {number + error.lineno - 1} is not JSON: {error.msg}. It needs a whole "
                "object on each line, or one array of objects."
            ) from None
    records = dict(enumerate(records[1])) if is_array else records
    unit = "record" if is_array else "line"
    spelled: dict[str, str] = {}
    for number, record in records.items():
        if not isinstance(record, dict):
            raise ValueError(f"{unit.capitalize()} {number} is not an object with named fields.")
        if not spelled.keys() >= record.keys():
            _note_spellings(record, spelled)
    check_cells(len(records) * len(spelled))
    rows = [{spelled[key]: value for key, value in record.items()} for record in records.values()]
    return Table(_flat(pd.DataFrame(rows, pd.Index(records, name=unit), dtype=object)))


def _object(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """With the fields of inner objects as "outer.inner"."""
    flat = []
    for key, value in fields:
        inner = value.items() if isinstance(value, dict) else None
        flat += [(key, value)] if inner is None else [(f"{key}.{k}", v) for k, v in inner]
    if len(found := dict(flat)) < len(flat):
        check_distinct([key for key, _ in flat])
    return found


def _note_spellings(record: dict[str, Any], spelled: dict[str, str]) -> None:
    """A field that another record wrote in another case is the same field."""
    earlier = {name_key(name): name for name in spelled.values() if name not in record}
    spelled |= {
        key: earlier.get(name_key(key), key.strip()) for key in record if key not in spelled
    }


def read_parquet(content: bytes) -> Table:
    file = import_extra("pyarrow.parquet", "tables", "A Parquet file").ParquetFile(
        io.BytesIO(content)
    )
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    check_cells(sum(c.num_values for c in chunks if c.physical_type == "BYTE_ARRAY"))
    check_cells(sum(c.num_values for c in chunks), as_text=False)
    return Table(frame_of_arrow(file.read()))


def frame_of_arrow(table: Any) -> pd.DataFrame:
    frame = table.flatten().to_pandas(integer_object_nulls=True, ignore_metadata=True)
    check_distinct(frame.columns)
    return _flat(frame)


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """Lists of numbers, such as embeddings, become columns; other lists become text."""
    parts = []
    for name, column in frame.items():
        lists = (
            []
            if column.dtype != object
            else [v for v in column if isinstance(v, list | np.ndarray)]
        )
        if not lists:
            parts.append(column)
        elif any(isinstance(entry, str) for value in lists for entry in value[:1]):
            parts.append(column.map(lambda v: " ".join(map(str, v)) if np.ndim(v) else v))
        elif all(isinstance(entry, Real) for value in lists for entry in value[:1]):
            if len(widths := {len(value) for value in lists}) > 1:
                raise ValueError(
                    f"The lists of {name!r} have from {min(widths)} to {max(widths)} numbers."
                )
            vectors = np.full((len(column), *widths), np.nan)
            vectors[[isinstance(value, list | np.ndarray) for value in column]] = lists
            names = [f"{name}[{place}]" for place in range(*widths)]
            parts.append(pd.DataFrame(vectors, frame.index, names))
        else:
            parts.append(column.map(lambda v: v if v is None else str(v)))
    return pd.concat(parts, axis=1) if parts else frame


def read_fasta(text: str) -> Table:
    """The columns `id` (a header's first word), `description` (the rest) and `sequence`."""
    parse = import_extra("Bio.SeqIO.FastaIO", "bio", "A FASTA file").SimpleFastaParser
    check_cells(3 * text.count(">"))
    lines = [line.strip() + "\n" for line in text.splitlines() if not line.startswith(";")]
    if not "".join(lines[:1000]).lstrip().startswith(">"):
        raise ValueError("A FASTA file starts with a line such as '>name'.")
    rows = []
    for title, letters in parse(iter(lines)):
        name, description = [*title.split(None, 1), "", ""][:2]
        if wrong := re.search(r"[^A-Za-z*.\-\s]", letters):
            raise ValueError(f"The sequence {name!r} holds {wrong[0]!r}, which is no letter.")
        rows.append((name, description, "".join(letters.split()).upper()))
    frame = pd.DataFrame(rows, columns=["id", "description", "sequence"], dtype=object)
    return Table(frame.rename_axis("record"), sequence="sequence")
