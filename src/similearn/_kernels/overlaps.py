"""Searching an inverted index for the rows that share the most rare features with a query."""

from similearn._utils.typing import Array

from .compiler import kernel
from .heaps import replace_worst


@kernel
def push_overlaps(
    query_starts: Array,
    features: Array,
    query_weights: Array,
    starts: Array,
    postings: Array,
    weights: Array,
    budget: int,
    sums: Array,
    touched: Array,
    keys: Array,
    rows: Array,
) -> None:
    """Keep in the heaps `keys` and `rows` minus each query's largest inner products.

    A query's `features` come rarest first, and are read until `budget` postings have been. Weights
    are positive. `sums` is all zero before and after, and `touched` is one longer.
    """
    for query in range(len(keys)):
        n_read, n_touched = 0, 0
        for entry in range(query_starts[query], query_starts[query + 1]):
            first, last = starts[features[entry]], starts[features[entry] + 1]
            if n_read and n_read + last - first > budget:
                break
            n_read += last - first
            weight = query_weights[entry]
            for posting in range(first, last):
                row = postings[posting]
                touched[n_touched] = row
                n_touched += sums[row] == 0
                sums[row] += weight * weights[posting]
        for place in range(n_touched):
            row = touched[place]
            if -sums[row] < keys[query, 0]:
                replace_worst(keys, rows, query, -sums[row], row)
            sums[row] = 0
