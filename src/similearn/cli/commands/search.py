"""`similearn search`."""

from typing import Annotated, Any

import numpy as np

from similearn.cli.files import ids_of, read
from similearn.cli.messages import note
from similearn.cli.model import Model
from similearn.cli.options import (
    DataFile,
    Json,
    ModelFile,
    NewColumns,
    Reading,
    TableOutput,
    file_argument,
    option,
)
from similearn.cli.results import deliver, frame_of, table_output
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
    as_json: Json = False,
) -> None:
    """Find each query's closest references, best first. The search is exact."""
    output = table_output(output, model, queries, references)
    fitted = Model(model, new)
    metric, last = fitted.metric, fitted.last

    def side(address: str, *, query: bool) -> tuple[Any, Any]:
        table = read(address, reading)
        column = fitted.id_column(table, new.id, query=query)
        items = fitted.items(table, column, query=query)
        return resolve_metric(last, items)[1], ids_of(table, column)

    X, query_ids = side(queries, query=True)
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
    if k > (n_candidates := len(index) - (X is None)) > 0:
        note(f"There are only {n_candidates} references.")
        k = n_candidates
    values, rows = index.best(X, k)
    columns = [
        ("query", np.repeat(query_ids, k)),
        ("rank", np.tile(np.arange(1, k + 1), len(rows))),
        ("reference", ids[rows.ravel()]),
        ("similarity" if metric.greater_is_closer else "distance", values.ravel()),
    ]
    if labels is not None:
        columns.append(("label", labels[rows.ravel()]))
    deliver(frame_of(columns), output, as_json)
