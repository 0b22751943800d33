"""`similearn predict`."""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from similearn._utils.items import take
from similearn._utils.typing import Items
from similearn.cli.files import ids_of, read
from similearn.cli.labels import labels_of
from similearn.cli.listings import Ids, read_listing
from similearn.cli.messages import note
from similearn.cli.model import Model
from similearn.cli.options import (
    DataFile,
    Json,
    ModelFile,
    NewColumns,
    PairsFile,
    Reading,
    TableOutput,
)
from similearn.cli.results import deliver, frame_of, table_output
from similearn.io.readers import Table
from similearn.tables.cells import as_text
from similearn.tables.names import optional_column
from similearn.tasks import PairVerifier


def run(
    model: ModelFile,
    data: DataFile,
    *,
    output: TableOutput = None,
    pairs: PairsFile = None,
    new: NewColumns,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Give each row's class and its share of the vote, or its predicted target.

    With `--pairs`, give the metric's value at each pair instead; and for a model fitted with
    `--task verify`, whether the two are the same, and the probability of that.
    """
    output = table_output(output, model, data, pairs)
    fitted = Model(model, new)
    metric = fitted.metric
    if "sides" in fitted.source:
        raise ValueError(f"{model} compares queries with documents: use `similearn search`.")
    if not (pairs or _predicts(fitted.last)):
        raise ValueError(
            f"{model} keeps no labels. Give --pairs to judge, use search or transform, or fit "
            "with --label."
        )
    table = read(data, reading)
    ids = Ids(table, fitted.id_column(table, new.id))
    X, names = fitted.items(table, ids.column), ids_of(*ids)
    if pairs is None:
        columns = [(ids.column or "row", names), *_predictions(fitted, X, table)]
    else:
        left, right = read_listing(pairs, reading, [ids, ids]).rows.T
        A, B = take(X, left), take(X, right)
        kind = "similarity" if metric.greater_is_closer else "distance"
        columns = [("left", names[left]), ("right", names[right]), (kind, metric.paired(A, B))]
        if isinstance(verifier := fitted.last, PairVerifier):
            probabilities = verifier.predict_proba(A, B)[:, 1]
            columns += [("same", verifier.predict(A, B)), ("probability", probabilities)]
    deliver(frame_of(columns), output, as_json)


def _predicts(last: object) -> bool:
    return hasattr(last, "fit") and (is_classifier(last) or is_regressor(last))


def _predictions(fitted: Model, X: Items, table: Table) -> list[tuple[str, object]]:
    last, label = fitted.last, fitted.source.get("label")
    predicted = last.predict(X)
    if predicted.ndim == 2:
        return [(f"prediction {n + 1}", column) for n, column in enumerate(predicted.T)]
    columns: list[tuple[str, object]] = [("prediction", predicted)]
    if hasattr(last, "predict_proba"):
        columns.append(("confidence", np.round(last.predict_proba(X).max(axis=1), 6)))
    if (
        is_classifier(last)
        and label
        and (given := optional_column(label, table.frame.columns)) is not None
    ):
        truth = labels_of(table, given, (), list(map(as_text, last.classes_)))
        if (known := pd.notna(truth)).any():
            n_right = np.count_nonzero(truth[known] == predicted[known])
            note(f"{n_right} of {known.sum()} predictions agree with the file's own {given!r}.")
    return columns
