"""What the metric attends to, and whom it finds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from similearn._utils.items import count, take
from similearn._utils.typing import Matrix
from similearn.constraints import Constraints
from similearn.search import top_k
from similearn.tables.cells import as_text
from similearn.tables.features import feature_names
from similearn.tasks import NeighborsClassifier

from .trial import Trial

_ROWS, _MOST_WORDS, _QUERIES, _NEIGHBOURS, _CELLS = 200, 300, 6, 3, 5


def influences(trial: Trial, seed: int) -> pd.Series:
    """How far a row moves when one column takes another row's value, largest first.

    It is a share of the distance to that other row, and suits any metric on vectors.
    """
    X, metric, rng = trial.exam.X, trial.metric, np.random.default_rng(seed)
    if metric.input_kind != "vector":
        return pd.Series(dtype=float)
    rows = rng.permutation(trial.held)[:_ROWS]
    ours, theirs = take(X, rows), take(X, np.roll(rows, 1))
    own = metric.paired(ours, ours)
    whole, shares = abs(metric.paired(ours, theirs) - own).mean(), {}
    for name, columns in _groups(trial, ours):
        mask = 1.0 * np.isin(np.arange(X.shape[1]), columns)
        change = (theirs - ours) @ sparse.diags_array(mask)
        shares[name] = abs(metric.paired(ours, ours + change) - own).mean() / (whole or 1)
    found = pd.Series(shares, dtype=float).sort_values(ascending=False, kind="stable")
    return found if len(found) > 1 else found[:0]


def _groups(trial: Trial, X: Matrix) -> Iterator[tuple[Any, Any]]:
    """The features of each column of the table; of sparse rows, the most used, one by one."""
    encoder, width = trial.encoder, X.shape[1]
    names = np.array(trial.names or [f"feature {i}" for i in range(width)], object)
    if encoder is not None and len(own := encoder.get_feature_names_out()) == width:
        names = own
        if not sparse.issparse(X):
            sizes = [len(feature_names(*item)) for item in encoder.states_.items()]
            yield from zip(
                encoder.states_, np.split(np.arange(width), np.cumsum(sizes)[:-1]), strict=True
            )
            return
    used = np.argsort(-abs(X).sum(axis=0), kind="stable")[:_MOST_WORDS]
    for column in used if sparse.issparse(X) else range(width):
        yield names[column], [column]


class Row(NamedTuple):
    id: str
    label: str | None
    cells: str


def neighbours(trial: Trial, seed: int) -> list[tuple[Row, list[Row], list[Row]]]:
    """Held-out rows at random, each with its nearest under the baseline and under the model."""
    X, fold = trial.exam.X, trial.folds[0]
    queries = np.sort(np.random.default_rng(seed).permutation(fold.held)[:_QUERIES])
    others = fold.rows if len(fold.rows) else np.setdiff1d(np.arange(count(X)), queries)
    if not (k := min(_NEIGHBOURS, len(others))):
        return []
    search = take(X, queries), take(X, others), k
    plain = top_k(trial.baseline, *search)[1]
    if isinstance(trial.model, NeighborsClassifier):  # Its index knows each row's local metric.
        learned = trial.model.index_.best(search[0], k)[1]
    else:
        learned = top_k(trial.metric, *search)[1]
    return [
        (_row(trial, query), [_row(trial, r) for r in before], [_row(trial, r) for r in after])
        for query, before, after in zip(queries, others[plain], others[learned], strict=True)
    ]


def _row(trial: Trial, row: int) -> Row:
    y, raw = trial.exam.y, trial.dataset.raw
    label = None if isinstance(y, Constraints) or y[row] is None else as_text(y[row])
    cells = ""
    if row >= trial.first_row and trial.dataset.table.matrix is None and raw.shape[1] <= 30:
        values = raw.iloc[row - trial.first_row, :_CELLS]
        cells = " · ".join(map(as_text, values)) + " …" * (raw.shape[1] > _CELLS)
    name = trial.ids[row]
    shown = name if isinstance(name, str) else f"row {name}"
    return Row(shown, label, cells if len(cells) <= 100 else cells[:99] + "…")
