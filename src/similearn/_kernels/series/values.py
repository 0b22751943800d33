"""Warping distances, for a block of pairs or a list of them."""

import math

from similearn._kernels.compiler import kernel
from similearn._utils.typing import Array

from .lanes import LANES, RESULT, Series, Shape, pack, warp

#: A panel of references; `lanes`; tails, which here are zero; a row of the table.
Scratch = tuple[Array, Array, Array, Array]


@kernel
def block(
    queries: Series, rows: Array, references: Series, columns: Array, shape: Shape, mirror: bool,
    scratch: Scratch, out: Array,
) -> None:  # fmt: skip
    """`out[rows, columns]` and, with `mirror`, its transpose. Columns go best by length."""
    panel, lanes, tails, row = scratch
    for start in range(0, len(columns), LANES):
        count = min(LANES, len(columns) - start)
        pack(references, columns[start:], count, panel, lanes)
        for query in rows:
            x = queries[0][queries[1][query] : queries[1][query + 1]]
            warp(x, panel, lanes, shape, tails, math.inf, row)
            for lane in range(count):
                column, value = columns[start + lane], math.sqrt(lanes[RESULT, lane])
                out[query, column] = value
                if mirror:
                    out[column, query] = value


@kernel
def listed(
    queries: Series, references: Series, left: Array, right: Array, shape: Shape, scratch: Scratch,
    out: Array,
) -> None:  # fmt: skip
    panel, lanes, tails, row = scratch
    for pair in range(len(left)):
        pack(references, right[pair:], 1, panel, lanes)
        x = queries[0][queries[1][left[pair]] : queries[1][left[pair] + 1]]
        warp(x, panel, lanes, shape, tails, math.inf, row)
        out[pair] = math.sqrt(lanes[RESULT, 0])
