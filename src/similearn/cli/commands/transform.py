"""`similearn transform`."""

from enum import StrEnum
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd

from similearn._utils.typing import Items, Matrix
from similearn.cli.files import ids_of, read
from similearn.cli.model import Model
from similearn.cli.options import (
    DataFile,
    Json,
    ModelFile,
    NewColumns,
    Reading,
    Scheduler,
    TableOutput,
    option,
)
from similearn.cli.results import (
    check_new_folder,
    deliver,
    frame_of,
    names_folder,
    report_written,
    table_output,
)
from similearn.io.readers import Table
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
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Write each row's coordinates, in which the metric ranks as the Euclidean distance does.

    For a bilinear model, it is the inner product of a query's coordinates with a reference's.
    A .npy file gets no ids. With --scheduler the data is Parquet, and an output without a suffix
    is a Parquet folder.
    """
    to_folder = scheduler is not None and output is not None and names_folder(output)
    output = check_new_folder(output) if output and to_folder else table_output(output, model, data)
    fitted, query = Model(model, new), side == Side.queries
    with_ids = to_folder or not (output and table_format(output) == ".npy")
    if scheduler is None:
        table = read(data, reading)
        column = fitted.id_column(table, new.id, query=query)
        return deliver(_frame(fitted, column, query, with_ids, table), output, as_json)

    from similearn.cli.cluster import Spread, connected, gathered, write_folder

    with connected(scheduler) as client:
        rows = Spread(client, data, reading)
        column = fitted.id_column(rows.sample(), new.id, query=query)
        frames = rows.map(partial(_frame, fitted, column, query, with_ids))
        if output and to_folder:
            write_folder(frames, output)
            return report_written(len(frames), output, as_json)
        return deliver(gathered(frames), output, as_json)


def _frame(fitted: Model, column: Any, query: bool, with_ids: bool, table: Table) -> pd.DataFrame:
    points = to_dense(_coordinates(fitted, fitted.items(table, column, query=query), query))
    if getattr(table.matrix, "dtype", None) == np.float32:
        points = points.astype(np.float32)
    columns = [(column, ids_of(table, column))] if with_ids and column is not None else []
    return frame_of([*columns, *((f"x{i}", x) for i, x in enumerate(points.T))])


def _coordinates(fitted: Model, X: Items, query: bool) -> Matrix:
    metric, learner = fitted.metric, fitted.learner
    if isinstance(metric, Cosine):
        return metric._encode(resolve_metric(fitted.last, X)[1], None, query=query)
    if hasattr(learner, "transform_queries"):
        return learner.transform_queries(X) if query else learner.transform_references(X)
    if not hasattr(learner, "transform"):
        raise ValueError(f"{name_of(learner)} has no coordinates. search and predict can use it.")
    return learner.transform(X)
