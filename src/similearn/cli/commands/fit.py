"""`similearn fit`."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from similearn.cli.dataset import load_dataset
from similearn.cli.describe import describe, print_description
from similearn.cli.learners import Task, check_learning, fit_task, learner_for, task_for
from similearn.cli.model import Model, save_model
from similearn.cli.options import (
    Columns,
    DataFile,
    Json,
    Learning,
    ModelOutput,
    Reading,
    Scheduler,
    Supervision,
    option,
)
from similearn.cli.results import check_output, print_json
from similearn.tables import TableEncoder
from similearn.tasks import AutoMetric, NeighborsClassifier, NeighborsRegressor

Given = tuple[str, Reading, Columns, Supervision, Learning]
Fitted = tuple[TableEncoder | None, Any, dict[str, Any]]

_TASK_HELP = (
    "classify and regress, the defaults with labels and a target, keep the training rows for k-NN. "
    "verify holds some out, to judge pairs. metric keeps the metric alone."
)


def run(
    data: DataFile,
    output: ModelOutput,
    *,
    taught: Supervision,
    learning: Learning,
    task: Annotated[Task | None, option("Learning", None, _TASK_HELP)] = None,
    columns: Columns,
    reading: Reading,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Learn a metric from a file, and save it with the preparation of its columns.

    Example: `similearn fit data.csv --label species -o model.slm`
    """
    check_output(output, data, *taught.files)
    learner = check_learning(learning)
    given = data, reading, columns, taught, learning
    if scheduler is None:
        fitted = _fit_here(*given, task)
    else:
        fitted = _fit_with_cluster(scheduler, learner, given, task)
    save_model(*fitted, output)
    (print_json if as_json else print_description)(describe(Model(output)))


def _fit_with_cluster(scheduler: str, learner: Any, given: Given, task: Task | None) -> Fitted:
    from similearn.cli.cluster import connected
    from similearn.cli.cluster_fit import fit_on_cluster
    from similearn.distributed import racing
    from similearn.distributed.fitting import check_learner

    check_learner(learner)
    if not isinstance(learner, AutoMetric):
        if task not in (None, Task.metric):
            raise ValueError("With --scheduler, a --method learns the metric alone. Drop --task.")
        with connected(scheduler) as client:
            return fit_on_cluster(client, *given)
    if Path(given[0]).is_dir():
        raise ValueError(
            "A race needs the rows in one file. For a folder, name a --method such as "
            "StochasticMetric."
        )
    with connected(scheduler) as client, racing(client):
        return _fit_here(*given, task)


def _fit_here(
    data: str, reading: Reading, columns: Columns, taught: Supervision, learning: Learning,
    task: Task | None,
) -> Fitted:  # fmt: skip
    dataset = load_dataset(data, reading, columns, taught)
    task = task_for(dataset.y, task)
    encoder, X = dataset.encoded(columns)
    last = fit_task(task, learner_for(learning, X, dataset.y), X, dataset.y, learning)
    source = {"label": dataset.label, "id": dataset.id, "n_rows": len(dataset.y)}
    if isinstance(last, NeighborsClassifier | NeighborsRegressor):
        source["ids"] = dataset.ids[pd.notna(dataset.y)]
    return encoder, last, source
