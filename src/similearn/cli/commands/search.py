"""`similearn search`."""

from functools import partial
from typing import Annotated, Any

import numpy as np

from similearn._utils.typing import Array, Items
from similearn.cli.files import ids_of, read
from similearn.cli.messages import note
from similearn.cli.model import Model
from similearn.cli.options import (
    DataFile,
    Json,
    ModelFile,
    NewColumns,
    Reading,
    Scheduler,
    TableOutput,
    file_argument,
    option,
)
from similearn.cli.results import deliver, frame_of, table_output
from similearn.io.readers import Table
from similearn.metrics import Metric
from similearn.search import ReferenceIndex
from similearn.search.resolve import resolve_metric

_REFERENCES = "What to search. By default the model's training rows, or else the other queries."


def run(
    model: ModelFile,
    queries: DataFile,
    references: Annotated[str | None, file_argument(_REFERENCES)] = None,
    *,
    k: Annotated[int, option("", "K", "Neighbours of each query.", "-k", "--neighbors", min=1)] = 5,
    output: TableOutput = None,
    new: NewColumns,
    reading: Reading,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Find each query's closest references, best first. The search is exact.

    With --scheduler, the references are a Parquet folder.
    """
    output = table_output(output, model, queries, references)
    fitted = Model(model, new)
    metric, last = fitted.metric, fitted.last

    def side(address: str, *, query: bool) -> tuple[Any, Any]:
        table = read(address, reading)
        column = fitted.id_column(table, new.id, query=query)
        return _items(fitted, column, query, table), ids_of(table, column)

    X, query_ids = side(queries, query=True)
    if scheduler is not None:
        if references is None:
            raise ValueError("With --scheduler, name a Parquet folder of references.")
        from similearn import distributed
        from similearn.cli.cluster import Spread, connected

        with connected(scheduler) as client:
            spread = Spread(client, references, reading)
            column = fitted.id_column(spread.sample(), new.id, query=False)
            blocks = spread.map(partial(_items, fitted, column, False))
            k = _at_most(k, len(spread))
            values, rows = distributed.top_k(metric, X, blocks, k, client=client)
            found = _columns(metric, query_ids, spread.ids(column, rows.ravel()), values)
        return deliver(frame_of(found), output, as_json)

    labels = None
    if references is not None:
        items, ids = side(references, query=False)
        index = ReferenceIndex(metric, items)
    elif hasattr(last, "index_") and not hasattr(last, "landmarks_"):
        index, ids = last.index_, fitted.training_ids()
        labels = last.classes_[last.codes_] if hasattr(last, "codes_") else None
    elif "sides" in fitted.source:
        raise ValueError("Name the file of documents after that of the queries.")
    else:
        note("The model has no index of rows, so each query is compared with the others.")
        index, ids, X = ReferenceIndex(metric, X), query_ids, None
    values, rows = index.best(X, _at_most(k, len(index) - (X is None)))
    columns = _columns(metric, query_ids, ids[rows.ravel()], values)
    if labels is not None:
        columns.append(("label", labels[rows.ravel()]))
    return deliver(frame_of(columns), output, as_json)


def _items(fitted: Model, column: Any, query: bool, table: Table) -> Items:
    return resolve_metric(fitted.last, fitted.items(table, column, query=query))[1]


def _at_most(k: int, n_candidates: int) -> int:
    if k > n_candidates > 0:
        note(f"There are only {n_candidates} references.")
        return n_candidates
    return k


def _columns(metric: Metric, queries: Array, references: Array, values: Array) -> list[Any]:
    n_queries, k = values.shape
    return [
        ("query", np.repeat(queries, k)),
        ("rank", np.tile(np.arange(1, k + 1), n_queries)),
        ("reference", references),
        ("similarity" if metric.greater_is_closer else "distance", values.ravel()),
    ]
