"""Hamming distances between codes of 64-bit words. `references` has a column for each code."""

from typing import Any

from numba.extending import intrinsic

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .heaps import replace_worst


@intrinsic
def _popcount(typer: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@helper
def _count_differences(code: Array, references: Array, first: int, out: Array) -> None:
    for j in range(len(out)):
        out[j] = 0
    for word in range(len(code)):
        ours, theirs = code[word], references[word, first:]
        for j in range(len(out)):
            out[j] += _popcount(ours ^ theirs[j])


@kernel
def hamming_block(queries: Array, references: Array, out: Array) -> None:
    for query in range(len(queries)):
        _count_differences(queries[query], references, 0, out[query])


@kernel
def push_hamming(
    queries: Array, references: Array, first_row: int, keys: Array, rows: Array, scratch: Array
) -> None:
    """Merge the distances to `references`, numbered from `first_row`, into the heaps."""
    for query in range(len(queries)):
        for first in range(0, references.shape[1], len(scratch)):
            counts = scratch[: min(len(scratch), references.shape[1] - first)]
            _count_differences(queries[query], references, first, counts)
            least = counts[0]
            for j in range(len(counts)):
                least = min(least, counts[j])
            if least < keys[query, 0]:
                for j in range(len(counts)):
                    if counts[j] < keys[query, 0]:
                        replace_worst(keys, rows, query, counts[j], first_row + first + j)
