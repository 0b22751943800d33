"""`similearn transform`."""

from enum import StrEnum
from typing import Annotated

import numpy as np

from similearn._utils.typing import Items, Matrix
from similearn.cli.files import ids_of, read
from similearn.cli.model import Model
from similearn.cli.options import (
    DataFile,
    Json,
    ModelFile,
    NewColumns,
    Reading,
    TableOutput,
    option,
)
from similearn.cli.results import deliver, frame_of, table_output
from similearn.io.writers import table_format
from similearn.metrics import Cosine
from similearn.metrics.matrices import to_dense
from similearn.search.resolve import resolve_metric
from similearn.tasks.auto.plain import name_of


class Side(StrEnum):
    queries = "queries"
    references = "references"


def run(
    model: ModelFile,
    data: DataFile,
    *,
    output: TableOutput = None,
    side: Annotated[Side, option("", None, "For a bilinear model, as from adapt.")] = Side.queries,
    new: NewColumns,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Write each row's coordinates, in which the metric ranks as the Euclidean distance does.

    For a bilinear model, it is the inner product of a query's coordinates with a reference's.
    A .npy file gets no ids.
    """
    output = table_output(output, model, data)
    fitted, query = Model(model, new), side == Side.queries
    table = read(data, reading)
    column = fitted.id_column(table, new.id, query=query)
    points = to_dense(_coordinates(fitted, fitted.items(table, column, query=query), query))
    if getattr(table.matrix, "dtype", None) == np.float32:
        points = points.astype(np.float32)
    has_ids = column is not None and not (output and table_format(output) == ".npy")
    columns = [(column, ids_of(table, column))] if has_ids else []
    deliver(frame_of([*columns, *((f"x{i}", x) for i, x in enumerate(points.T))]), output, as_json)


def _coordinates(fitted: Model, X: Items, query: bool) -> Matrix:
    metric, learner = fitted.metric, fitted.learner
    if isinstance(metric, Cosine):
        return metric._encode(resolve_metric(fitted.last, X)[1], None, query=query)
    if hasattr(learner, "transform_queries"):
        return learner.transform_queries(X) if query else learner.transform_references(X)
    if not hasattr(learner, "transform"):
        raise ValueError(f"{name_of(learner)} has no coordinates. search and predict can use it.")
    return learner.transform(X)
