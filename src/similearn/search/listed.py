"""A metric's values at listed pairs of rows."""

import numpy as np

from similearn._utils.items import take
from similearn._utils.memory import row_blocks
from similearn._utils.typing import Array, Items
from similearn.constraints import TwoSided
from similearn.metrics import Metric


def take_side(X: Items, rows: Array, *, query: bool) -> Items:
    """The items at `rows`, which in a `TwoSided` X must all lie on the stated side."""
    if isinstance(X, TwoSided):
        return take(X.queries if query else X.references, X.locate(rows, query=query))
    return take(X, rows)


def check_items(metric: Metric, X: Items) -> Items:
    """Check the items whole, before rows are taken, so that an error names the row of X."""
    return X if isinstance(X, TwoSided) else metric._check_whole(X, "X")


def closeness(metric: Metric, X: Items, pairs: Array, sample_info: Items = None) -> Array:
    """The values of (query row, reference row) pairs, signed so that greater is closer."""
    X = check_items(metric, X)
    values = np.empty(len(pairs))
    dense_width = X.shape[1] if isinstance(X, np.ndarray) and X.ndim == 2 else 512
    for part in row_blocks(len(pairs), dense_width):
        queries, references = pairs[part].T
        values[part] = metric.paired(
            take_side(X, queries, query=True),
            take_side(X, references, query=False),
            query_info=take(sample_info, queries),
            reference_info=take(sample_info, references),
        )
    return values if metric.greater_is_closer else -values
