"""The data that a command learns from."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy import sparse

from similearn._utils.typing import Array, Items
from similearn.constraints import Constraints
from similearn.io.readers import Table
from similearn.tables import TableEncoder
from similearn.tables.cells import MISSING, spellings
from similearn.tables.names import listed, optional_column

from .files import BUNDLED, column_of, id_column, ids_of, raw_items, read
from .labels import check_classes, label_file, labels_of, numbers_of
from .listings import Ids, read_distances, read_pairs, read_triplets
from .messages import note
from .options import Columns, Reading, Supervision


@dataclass
class Dataset:
    table: Table
    #: A data frame without the label and the id, or a sparse matrix.
    raw: Items
    y: Any
    #: The names of these columns, or None.
    label: Any
    id: Any

    @property
    def ids(self) -> Array:
        return ids_of(self.table, self.id)

    @property
    def supervision(self) -> str:
        if isinstance(self.y, Constraints):
            return f"{self.y.n_constraints} {self.y.kind}"
        if declared_kind(self.y) == "values":
            return f"{pd.notna(self.y).sum()} targets"
        return f"{pd.Series(self.y).nunique()} classes"

    def encoder(self, columns: Columns) -> TableEncoder | None:
        """An unfitted one, unless the items are a sparse matrix."""
        named: dict[str, Any] = {
            n: getattr(columns, n) or [] for n in ("ignore", "numeric", "categorical", "text")
        }
        if sparse.issparse(self.raw):
            if any(named.values()) or columns.sequence or columns.encoder:
                raise ValueError(
                    f"{self.table.name} is a sparse matrix, whose columns have no names."
                )
            return None
        if self.table.matrix is not None:
            others = {column_of(Table(self.raw), n) for names in named.values() for n in names}
            named["numeric"] = [*named["numeric"], *(n for n in self.raw if n not in others)]
        taken = [name for name in (self.label, self.id) if name is not None]
        named["ignore"] = [name for name in named["ignore"] if optional_column(name, taken) is None]
        return TableEncoder(
            **named,
            sequence=columns.sequence or (None if named["text"] else self.table.sequence),
            missing=columns.missing or [],
            not_missing=columns.not_missing or [],
            encoder=columns.encoder,
            verbose=True,
        )

    def encoded(self, columns: Columns) -> tuple[TableEncoder | None, Items]:
        """The fitted encoder and the items. The user is told what became of each column."""
        if (encoder := self.encoder(columns)) is None:
            return None, self.raw
        with naming(self.table):
            X = encoder.fit_transform(self.raw)
        for said in encoder.notes_:
            note(said)
        return encoder.set_params(verbose=False), X


def declared_kind(y: Any) -> str:
    """`AutoMetric`'s `supervision`, for a y that was read here: classes are always text."""
    if isinstance(y, Constraints):
        return "auto" if getattr(y, "values", None) is None else "distances"
    return "values" if y.dtype.kind == "f" else "auto"


@contextmanager
def naming(table: Table) -> Iterator[None]:
    """Say which file an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{table.name}: {error}") from error


def load_dataset(
    address: str, reading: Reading, columns: Columns, taught: Supervision, usual_id: Any = None
) -> Dataset:
    check_supervision(taught)
    return dataset_of(read(address, reading), reading, columns, taught, usual_id)


def check_supervision(taught: Supervision) -> None:
    if sum(given is not None for given in (taught.label, taught.target, *taught.files)) > 1:
        raise ValueError(
            "Give only one of --label, --label-file, --target, --pairs, --triplets and --distances."
        )


def dataset_of(
    table: Table, reading: Reading, columns: Columns, taught: Supervision, usual_id: Any = None,
    all_ids: Callable[[Any], Table] | None = None,
) -> Dataset:  # fmt: skip
    """If the table is only a sample, `all_ids` gives every row's id, from the id column's name."""
    label = None if any(taught.files) else _label_column(table, taught.label or taught.target)
    wanted = [*(columns.numeric or ()), *(columns.categorical or ()), *(columns.text or ())]
    taken = [label, *(optional_column(n, table.frame.columns) for n in [*wanted, columns.sequence])]
    ids = Ids(table, id_column(table, columns.id, usual_id, taken))
    if columns.id is None and ids.column is not None:
        note(f"{ids.column!r} names the rows, and is left out of the features.")
    if all_ids is not None and any(taught.files):
        ids = Ids(all_ids(ids.column), ids.column)
    y: Any
    if taught.pairs:
        y = read_pairs(taught.pairs, reading, [ids, ids])
    elif taught.triplets:
        y = read_triplets(taught.triplets, reading, ids)
    elif taught.distances:
        y = read_distances(taught.distances, reading, ids)
    elif taught.target:
        missing = spellings(MISSING, columns.missing or (), columns.not_missing or ())
        if pd.Series(y := numbers_of(table, label, missing)).nunique() < 2:
            raise ValueError(
                f"{table.name}: {label!r} needs two numbers that differ, to be a target."
            )
    else:
        n_rows = len(ids.table.frame)
        source = label_file(taught.label_file, reading, n_rows) if taught.label_file else table
        column = source.frame.columns[0] if label is None else label
        y = labels_of(source, column, columns.missing, columns.not_missing)
        check_classes(source, column, y)
    raw = raw_items(table)
    if table.matrix is None:
        raw = raw.drop(columns=[name for name in {label, ids.column} if name is not None])
    return Dataset(table, raw, y, label, ids.column)


def _label_column(table: Table, given: str | None) -> Any:
    if given is not None:
        return column_of(table, given)
    for usual in ("label", "y") if table.matrix is not None else ("label",):
        if (found := optional_column(usual, table.frame.columns)) is not None:
            if table.name not in BUNDLED:
                note(f"The classes are in {found!r}. --label names another column.")
            return found
    cure = f"--label, one of {listed(table.frame)}" if table.frame.shape[1] else "--label-file"
    raise ValueError(
        f"Say what to learn from: {cure}; or --target, --pairs, --triplets or --distances."
    )
