"""The graph that joins each item to its closest ones."""

import numpy as np

from similearn._utils.items import count
from similearn._utils.typing import Array, Items
from similearn.metrics import Metric

from .top import top_k


def neighbour_edges(metric: Metric, items: Items, k: int, n_jobs: int | None) -> Array:
    """The pairs (i, j), i < j, of which either is among the other's k closest; each once."""
    n_items = count(items)
    others = top_k(metric, items, k=min(k, n_items - 1), n_jobs=n_jobs)[1]
    rows = np.arange(n_items)[:, None]
    keys = np.unique(np.minimum(rows, others) * n_items + np.maximum(rows, others))
    return np.column_stack(np.divmod(keys, n_items))
