"""One search for the closest references."""

from typing import Any

import numpy as np

from similearn._device import accelerator
from similearn._utils.items import count, take
from similearn._utils.memory import slices
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors
from similearn.metrics import Metric

from .index import ReferenceIndex, check_k
from .on_device import best_on_device
from .parts import Found, merge_best, without_selves
from .resolve import resolve_metric

#: The most entries of an array of references that are encoded at once (64 MB of float64).
PART_ENTRIES = 2**23


def top_k(
    metric: Any,
    queries: Items,
    references: Items = None,
    k: int = 5,
    *,
    query_info: Items = None,
    reference_info: Items = None,
    n_jobs: int | None = -1,
    device: Any = "cpu",
) -> tuple[Array, Array]:
    """The k closest references to each query, best first.

    The search is exact, and never holds more than a block of values for each thread. Equal values
    are ordered by row. A large array of references, such as a memory map, is read a part at a time.

    Parameters
    ----------
    metric : metric object, fitted learner, or fitted pipeline that ends in a learner
    queries, references : collections of items
        Without references, each query is compared with the other queries.
    k : int, default=5
    query_info, reference_info : sequences, optional
        Side information for each item, for metrics that need it.
    n_jobs : int, default=-1
        Threads; -1 is every core.
    device : str, default="cpu"
        "cuda" for a GPU, through PyTorch. It takes dense rows and a Euclidean, Mahalanobis, cosine
        or bilinear metric, and the search stays exact.

    Returns
    -------
    values, rows : arrays of shape (n_queries, k)
        The metric's values, and the row numbers of the references.

    Examples
    --------
    >>> from similearn.metrics import Euclidean
    >>> top_k(Euclidean(), [[0.0]], [[3.0], [1.0], [2.0]], k=2)
    (array([[1., 2.]]), array([[1, 2]]))
    """
    metric, queries, references = resolve_metric(metric, queries, references)
    device, own = accelerator(device), references is None
    if own:
        reference_info = query_info if reference_info is None else reference_info
        query_info = reference_info if query_info is None else query_info
    items = queries if own else references
    parts = _parts(metric, items)
    if len(parts) == 1 and device is None:
        index = ReferenceIndex(metric, items, reference_info)
        return index.best(None if own else queries, k, query_info, n_jobs, once=not own)

    check_k(k, count(queries), count(items), own=own)
    if reference_info is not None and count(reference_info) != count(items):
        raise ValueError(
            f"reference_info has {count(reference_info)} entries for {count(items)} items."
        )
    found: list[Found] = []
    for part in parts:
        block = items if len(parts) == 1 else _checked_part(items, part)
        index = ReferenceIndex(metric, block, take(reference_info, part))
        wanted = min(k + own, len(index))
        if device is None:
            values, rows = index.best(queries, wanted, query_info, n_jobs, once=True)
        else:
            encoded = index._encode_queries(*index._queries(queries, query_info), slice(None))
            values, rows = best_on_device(metric, encoded, index._encoded, wanted, device)
        found.append((values, rows + part.start))
        found = [merge_best(found, k + own, greater_is_closer=metric.greater_is_closer)]
    return without_selves(found[0]) if own else found[0]


def _parts(metric: Metric, references: Items) -> list[slice]:
    is_table = isinstance(references, np.ndarray) and references.ndim == 2 and references.size
    if not is_table or metric.input_kind != "vector":
        return [slice(0, count(references))]
    return list(slices(len(references), PART_ENTRIES // references.shape[1]))


def _checked_part(references: Array, part: slice) -> Array:
    return check_vectors(references[part], "references", first_row=part.start)
