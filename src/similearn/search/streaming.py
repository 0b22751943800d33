"""Pairs from a stream of labelled items."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from similearn._utils.items import concatenate, count, take
from similearn._utils.labels import encode_labels
from similearn._utils.memory import check_memory
from similearn._utils.typing import Items
from similearn._utils.validation import check_count
from similearn.constraints import Pairs
from similearn.constraints.checks import check_supervision


def stream_pairs(
    batches: Iterable[tuple[Items, Any]], *, buffer_size: int | None = 100
) -> Iterator[tuple[Items, Pairs]]:
    """Pair each new item with those that came just before it, across batches, for `partial_fit`.

    This is the setting in which a regret bound on pairs carries over to the risk. The pairs do
    not depend on how the stream is cut into batches.

    Parameters
    ----------
    batches : iterable of (X, labels)
        Unlabelled rows are skipped.
    buffer_size : int or None, default=100
        How many of the latest items are kept. None keeps all, at a cost quadratic in their number.

    Yields
    ------
    X : the kept items, and then the batch
    y : Pairs
        Each new item as the query, in order, with its references from the oldest to the latest.

    References
    ----------
    Wang, Khardon, Pechyony and Jones, "Generalization bounds for online learning algorithms with
    pairwise loss functions", COLT 2012. Kar, Sriperumbudur, Jain and Karnick, "On the
    generalization ability of online learning algorithms for pairwise loss functions", ICML 2013,
    who also study buffers of random items.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 8.1.

    Examples
    --------
    >>> batches = [([[0.0], [1.0]], ["a", "b"]), ([[2.0]], ["a"])]
    >>> [y.indices.tolist() for X, y in stream_pairs(batches)]
    [[[1, 0]], [[2, 0], [2, 1]]]
    """
    if buffer_size is not None:
        check_count(buffer_size, "buffer_size")
    kept, labels = None, np.empty(0, object)
    for X, y in batches:
        check_supervision(X, y)
        new = encode_labels(y)
        if not len(rows := np.flatnonzero(new.codes >= 0)):
            continue
        items = take(X, rows) if kept is None else concatenate([kept, take(X, rows)])
        queries = len(labels) + np.arange(len(rows))
        labels = np.r_[labels, new.classes[new.codes[rows]].astype(object)]
        sizes = np.minimum(queries, buffer_size or count(items))
        check_memory(64 * int(sizes.sum()), f"{sizes.sum()} pairs", "Lower buffer_size")
        left = np.repeat(queries, sizes)
        right = left + np.arange(len(left)) - np.repeat(np.cumsum(sizes), sizes)
        if len(left):
            codes = encode_labels(labels).codes
            yield (
                items,
                Pairs(np.c_[left, right], codes[left] == codes[right], n_samples=len(codes)),
            )
        latest = np.arange(len(labels))[-(buffer_size or len(labels)) :]
        kept, labels = take(items, latest), labels[latest]
