"""`similearn fit` with `--scheduler` and a `--method`."""

from functools import partial
from pathlib import Path
from typing import Any

from similearn import distributed
from similearn._utils.typing import Array, Items
from similearn.io.readers import Table
from similearn.tables import TableEncoder
from similearn.tables.cells import SURELY_MISSING, Cells, spellings

from .cluster import Spread
from .dataset import check_supervision, dataset_of, load_dataset, naming
from .learners import learner_for
from .options import Columns, Learning, Reading, Supervision


def fit_on_cluster(
    client: Any, data: str, reading: Reading, columns: Columns, taught: Supervision,
    learning: Learning,
) -> tuple[TableEncoder | None, Any, dict[str, Any]]:  # fmt: skip
    """What `save_model` takes. The columns of a folder get their roles from a sample."""
    if not Path(data).is_dir():
        dataset = load_dataset(data, reading, columns, taught)
        encoder, X = dataset.encoded(columns)
        learner, y = learner_for(learning, X, dataset.y), dataset.y
    else:
        check_supervision(taught)
        rows = Spread(client, data, reading)
        dataset = dataset_of(rows.sample(), reading, columns, taught, all_ids=rows.id_table)
        encoder, sample = dataset.encoded(columns)
        learner = learner_for(learning, sample, dataset.y)
        X = rows.map(partial(_encoded, encoder))
        y = dataset.y if any(taught.files) else rows.map(partial(_labels, dataset.label, columns))
    distributed.fit(learner, X, y, client=client)
    return encoder, learner, {"label": dataset.label, "id": dataset.id, "n_rows": len(y)}


def _encoded(encoder: Any, table: Table) -> Items:
    with naming(table):
        return encoder.transform(table.frame)


def _labels(column: Any, columns: Columns, table: Table) -> Array:
    missing = spellings(SURELY_MISSING, columns.missing or (), columns.not_missing or ())
    return Cells(table.frame[column], missing).by_row()
