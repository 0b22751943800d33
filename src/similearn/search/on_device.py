"""Exact search, of which a GPU does the dense part."""

from typing import Any

import numpy as np

from similearn._utils.items import take
from similearn._utils.memory import row_blocks
from similearn._utils.typing import Items
from similearn.metrics import Metric

from .parts import Found


def best_on_device(metric: Metric, queries: Items, references: Items, k: int, device: Any) -> Found:
    """For encoded items. The device proposes references, and the metric itself measures them."""
    from similearn._device.nearest import contenders

    is_dense = isinstance(queries, np.ndarray) and isinstance(references, np.ndarray)
    if metric._dense_rule is None or not is_dense:
        raise ValueError(
            "A GPU searches dense rows under a Euclidean, Mahalanobis, cosine or bilinear metric; "
            f"got {'sparse rows' if metric._dense_rule else repr(metric)}. Use device='cpu'."
        )
    values, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
    by_distance = metric._dense_rule == "distance"
    for block, i, j in contenders(queries, references, k, by_distance=by_distance, device=device):
        exact = np.empty(len(i))
        for part in row_blocks(len(i), queries.shape[1]):
            exact[part] = metric._paired(take(queries, i[part]), take(references, j[part]))
        order = np.lexsort((j, -exact if metric.greater_is_closer else exact, i))
        best = order[np.searchsorted(i, np.arange(block.start, block.stop))[:, None] + np.arange(k)]
        values[block], rows[block] = metric._checked(exact)[best], j[best]
    return values, rows
