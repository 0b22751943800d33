"""A model file as the commands use it, whether one of them or Python wrote it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors
from similearn.io import load, save
from similearn.io.readers import Table
from similearn.metrics import Metric
from similearn.metrics.mapped import apply_maps
from similearn.search.resolve import resolve_metric, unwrap
from similearn.tables import TableEncoder
from similearn.tables.names import listed
from similearn.tables.words import encoder_name
from similearn.tasks import AutoMetric, RecordMatcher
from similearn.tasks._base import MetricTask

from .dataset import naming
from .files import column_of, id_column, raw_items
from .messages import note
from .options import NewColumns
from .sides import complete_numbers, plain_items, side_items


def save_model(encoder: TableEncoder | None, last: Any, source: dict[str, Any], path: Path) -> None:
    """`source` says where the model's columns and rows were in the user's file."""
    last.source_ = source
    for part in (last, getattr(last, "metric", None), getattr(last, "learner_", None)):
        if hasattr(part, "verbose"):
            part.verbose = False  # type: ignore[union-attr]
    save(last if encoder is None else Pipeline([("table", encoder), ("model", last)]), path)


def race_of(last: Any) -> AutoMetric | None:
    found = getattr(last, "learner_", last)
    return found if isinstance(found, AutoMetric) else None


def learner_of(last: Any) -> Any:
    """The fitted learner inside any task or race, or else the metric object."""
    if isinstance(last, MetricTask):
        last = last.metric_ if last.learner_ is None else last.learner_
    return unwrap(last)[1]


class Model:
    """`whole` is what the file holds: the `steps` that prepare items, and then `last`."""

    def __init__(self, path: Path, new: NewColumns | None = None) -> None:
        self.path, self.whole = path, load(path)
        is_pipeline = isinstance(self.whole, Pipeline)
        self.steps = [step for _, step in self.whole.steps[:-1]] if is_pipeline else []
        self.steps = [step for step in self.steps if hasattr(step, "transform")]
        self.last = self.whole[-1] if is_pipeline else self.whole
        if not (
            isinstance(self.last, Metric)
            or any(
                hasattr(self.last, name) for name in ("metric_", "metrics_", "classes_", "states_")
            )
        ):
            raise ValueError(
                f"{path} holds a {type(self.last).__name__}, which is no fitted model."
            )
        self.learner, self.race = learner_of(self.last), race_of(self.last)
        self.source: dict[str, Any] = getattr(self.last, "source_", {})
        first = self.steps[0] if self.steps else self.source.get("text_encoder")
        self.table_encoder = first if isinstance(first, TableEncoder) else None
        self.missing, encoder = (new.missing or [], new.encoder) if new else ([], None)
        if self.table_encoder is not None:
            missing = [*self.table_encoder.missing, *self.missing]
            self.table_encoder.set_params(verbose=True, missing=missing)
        if encoder is not None:
            if self.table_encoder is None or not self.table_encoder.encoder_:
                raise ValueError(f"{path} was fitted without --encoder, and cannot take one.")
            self.table_encoder.encoder_ = encoder_name(encoder)

    @property
    def metric(self) -> Metric:
        if isinstance(self.last, RecordMatcher):
            raise ValueError(f"{self.path} matches records: use `similearn match --model`.")
        if isinstance(self.last, TableEncoder):
            raise ValueError(f"{self.path} only prepares a table, and has no metric.")
        return resolve_metric(self.last)[0]

    def id_column(self, table: Table, given: str | None, *, query: bool = True) -> Any:
        usual = self.source["sides"][not query]["id"] if "sides" in self.source else None
        features = self.table_encoder.states_ if self.table_encoder else ()
        return id_column(table, given, usual or self.source.get("id"), taken=features)

    def items(
        self, table: Table, id_name: Any, *, query: bool = True, unused: Sequence[Any] = ()
    ) -> Items:
        """The rows of a file, as `last` takes them."""
        if unused := [name for name in unused if name is not None]:
            table = replace(table, frame=table.frame.drop(columns=unused))
        with naming(table):
            if "sides" in self.source:
                columns = self.source["sides"][not query]["text"]
                X = side_items(table, id_name, columns, self.table_encoder)
            elif self.table_encoder is not None:
                X = apply_maps(self.steps, self._for_encoder(table, id_name, self.table_encoder))
            else:
                X = apply_maps(self.steps, self._unprepared(table, id_name))
        return X

    def _for_encoder(self, table: Table, id_name: Any, encoder: TableEncoder) -> pd.DataFrame:
        names = list(encoder.states_)
        if table.matrix is None:
            frame = table.frame.drop(columns=[] if id_name is None else [id_name])
            is_unnamed = names == [f"column {n + 1}" for n in range(frame.shape[1])]
            if not is_unnamed or names == list(frame):
                return table.frame
            note(f"The model has no column names, so those of {table.name} are taken in order.")
            return frame.set_axis(names, axis=1)
        if sparse.issparse(table.matrix) or not {encoder.roles_[n] for n in names} <= {"number"}:
            raise ValueError(f"It is a matrix, and the model needs the columns {listed(names)}.")
        frame = raw_items(table)
        if list(frame) == list(encoder.roles_):
            return frame
        if frame.shape[1] != len(names):
            raise ValueError(f"It has {frame.shape[1]} columns, and the model has {len(names)}.")
        note(f"{table.name} has no column names. They are taken to be {listed(names, 4)}.")
        return frame.set_axis(names, axis=1)

    def _unprepared(self, table: Table, id_name: Any) -> Items:
        """For a model without a `TableEncoder`: one fitted on a sparse matrix, or in Python."""
        first = [*self.steps, self.last][0]
        if table.is_open_ended and hasattr(first, "n_features_in_"):
            if (table.matrix.indices >= first.n_features_in_).any():
                note(f"{table.name}: Features past the model's last are not read.")
            table.matrix.resize(table.matrix.shape[0], first.n_features_in_)
        if table.matrix is not None:
            return check_vectors(table.matrix)
        if hasattr(first, "feature_names_in_"):
            found = [column_of(table, name) for name in first.feature_names_in_]
            return complete_numbers(table.frame[found]).set_axis(first.feature_names_in_, axis=1)
        return plain_items(table, id_name, strings=self.metric.input_kind in ("string", "tree"))

    def training_ids(self) -> Array:
        return np.asarray(self.source.get("ids", np.arange(len(self.last.index_))))
