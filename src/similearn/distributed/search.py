"""A fitted model on items that a cluster holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from similearn import search
from similearn._utils.items import count
from similearn._utils.memory import slices
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_option, check_vectors
from similearn.metrics.matrices import to_dense
from similearn.search.index import check_k
from similearn.search.parts import Found, merge_best, without_selves
from similearn.search.resolve import resolve_metric, unwrap

from .blocks import Blocks, blocks_of, compute, is_folder, later
from .cluster import FAN_IN, Held, check_client, dask_module
from .training import listed_items


def transform(
    model: Any,
    X: Any,
    *,
    client: Any = None,
    columns: Sequence[str] | None = None,
    side: str | None = None,
) -> Any:
    """`model.transform(X)`, as a Dask array that is yet to be computed.

    Parameters
    ----------
    model : fitted learner or pipeline
    X : Dask array, data frame or series; path of a Parquet folder; or items in memory
    client : distributed.Client, optional
    columns : sequence of str, optional
        The columns of X to use. Of a folder, by default those that the model was fitted on.
    side : {"queries", "references"}, optional
        For a similarity: `transform_queries` or `transform_references` instead.
    """
    check_option(side, "side", (None, "queries", "references"))
    method = "transform" if side is None else f"transform_{side}"
    if not hasattr(model, method):
        cure = " Pass side=." if hasattr(model, "transform_queries") else ""
        raise TypeError(f"{type(model).__name__} has no {method}.{cure}")
    blocks = _items(check_client(client), model, X, "X", columns)
    example = _transformed(method, Held(model), blocks.head())
    call, sent, array = later(_transformed, method), later(Held, model)(), dask_module("dask.array")
    chunks = [
        array.from_delayed(call(sent, part), (size, example.shape[1]), example.dtype)
        for part, size in zip(blocks.parts, np.diff(blocks.starts).tolist(), strict=True)
    ]
    return array.concatenate(chunks)


def top_k(
    metric: Any,
    queries: Any,
    references: Any = None,
    k: int = 5,
    *,
    client: Any = None,
    columns: Sequence[str] | None = None,
) -> tuple[Array, Array]:
    """What `similearn.top_k` returns, from a search of each block of references where it lies.

    The arguments are those of `similearn.top_k` and of `transform`. The result is in memory.
    """
    client, own = check_client(client), references is None
    greater_is_closer = resolve_metric(metric)[0].greater_is_closer
    asking = _items(client, metric, queries, "queries", columns)
    searched = asking if own else _items(client, metric, references, "references", columns)
    check_k(k, len(asking), len(searched), own=own)
    sent, best = later(Held, metric)(), []
    find, merge = later(_best, k + own), later(_merged, k + own, greater_is_closer)
    for block in asking.parts:
        found = [
            find(sent, block, part, span.start)
            for part, span in zip(searched.parts, searched.spans, strict=True)
        ]
        while len(found) > 1:
            found = [merge(*found[some]) for some in slices(len(found), FAN_IN)]
        best += found
    values, rows = map(np.vstack, zip(*client.gather(compute(client, best)), strict=True))
    return without_selves((values, rows)) if own else (values, rows)


def _items(client: Any, model: Any, X: Any, name: str, columns: Sequence[str] | None) -> Blocks:
    preparation, last = unwrap(model)
    if columns is None and is_folder(X) and hasattr(model, "feature_names_in_"):
        columns = list(model.feature_names_in_)
    blocks = blocks_of(client, X, name, columns if _has_names(X) else None)
    if preparation:
        return blocks
    is_vectors = getattr(last, "metric_", last).input_kind == "vector"
    return blocks.map(_checked, name) if is_vectors else blocks.map(listed_items)


def _has_names(X: Any) -> bool:
    return is_folder(X) or hasattr(X, "columns")


def _checked(name: str, part: Items, first_row: int) -> Items:
    """So that an error names the row among all. A data frame keeps its names."""
    vectors = check_vectors(part, name, first_row=first_row)
    return part if hasattr(part, "columns") else vectors


def _transformed(method: str, model: Held, part: Items) -> Array:
    return np.asarray(to_dense(getattr(model.value, method)(part)))


def _best(k: int, metric: Held, queries: Items, references: Items, first_row: int) -> Found:
    wanted = min(k, count(references))
    values, rows = search.top_k(metric.value, queries, references, wanted, n_jobs=1)
    return values, rows + first_row


def _merged(k: int, greater_is_closer: bool, *found: Found) -> Found:
    return merge_best(found, k, greater_is_closer=greater_is_closer)
