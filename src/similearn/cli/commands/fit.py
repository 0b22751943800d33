"""`similearn fit`."""

from typing import Annotated

import pandas as pd

from similearn.cli.dataset import load_dataset
from similearn.cli.describe import describe, print_description
from similearn.cli.learners import Task, check_learning, fit_task, learner_for
from similearn.cli.model import Model, save_model
from similearn.cli.options import (
    Columns,
    DataFile,
    Json,
    Learning,
    ModelOutput,
    Reading,
    Supervision,
    option,
)
from similearn.cli.results import check_output, print_json
from similearn.constraints import Constraints
from similearn.tasks import NeighborsClassifier

_TASK_HELP = (
    "classify, the default with labels, keeps the training rows for k-NN. verify holds some out, "
    "to judge pairs. metric keeps the metric alone."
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
    as_json: Json = False,
) -> None:
    """Learn a metric from a file, and save it with the preparation of its columns.

    Example: `similearn fit data.csv --label species -o model.slm`
    """
    check_output(output, data, *taught.files)
    check_learning(learning)
    dataset = load_dataset(data, reading, columns, taught)
    has_labels = not isinstance(dataset.y, Constraints)
    task = task or (Task.classify if has_labels else Task.metric)
    if task == Task.classify and not has_labels:
        raise ValueError("--task classify needs labels.")
    encoder, X = dataset.encoded(columns)
    last = fit_task(task, learner_for(learning, X, dataset.y), X, dataset.y, learning)
    source = {"label": dataset.label, "id": dataset.id, "n_rows": len(dataset.y)}
    if isinstance(last, NeighborsClassifier):
        source["ids"] = dataset.ids[pd.notna(dataset.y)]
    save_model(encoder, last, source, output)
    (print_json if as_json else print_description)(describe(Model(output)))
