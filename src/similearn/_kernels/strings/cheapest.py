"""The cheapest edit script of a pair of strings."""

import numpy as np

from similearn._kernels.compiler import kernel
from similearn._utils.typing import Array

from .slots import GAP, Lookup, slot_of


@kernel
def edit_distances(
    lookup: Lookup,
    costs: Array,
    texts: tuple[Array, Array, Array, Array],
    pairs: Array,
    row: Array,
    out: Array,
) -> None:
    codes, starts, reference_codes, reference_starts = texts
    for pair in range(len(pairs)):
        query, reference = pairs[pair, 0], pairs[pair, 1]
        at, m = starts[query], starts[query + 1] - starts[query]
        row[0] = 0.0
        for j in range(m):
            row[j + 1] = row[j] + costs[slot_of(lookup, codes[at + j], GAP)]
        for i in range(reference_starts[reference], reference_starts[reference + 1]):
            symbol = reference_codes[i]
            skip, diagonal = costs[slot_of(lookup, GAP, symbol)], row[0]
            left = row[0] = diagonal + skip
            for j in range(m):
                letter, above = codes[at + j], row[j + 1]
                best = min(diagonal + costs[slot_of(lookup, letter, symbol)], above + skip)
                left = min(best, left + costs[slot_of(lookup, letter, GAP)])
                row[j + 1], diagonal = left, above
        out[pair] = row[m]


@kernel
def trace_rows(
    lookup: Lookup,
    costs: tuple[Array, Array, Array],
    query: Array,
    reference: Array,
    contexts: Array,
    first: int,
    stop: int,
    rows: Array,
    choices: Array,
) -> None:
    """Viterbi's recursion, in the lattice of `forward_backward` with minus log weights.

    `choices[i, j, state]` is 3 times the state that operated, plus its step: 0 for both strings,
    1 for the query alone, 2 for the reference alone. Of equal steps, the lowest is taken.
    """
    operations, start, moves = costs
    for i in range(first, stop):
        here, above, symbol = i % 2, (i + 1) % 2, reference[i - 1] if i else GAP
        for j in range(len(query) + 1):
            letter = query[j - 1] if j else GAP
            both, extra = slot_of(lookup, letter, symbol), slot_of(lookup, letter, GAP)
            skip = slot_of(lookup, GAP, symbol)
            for state in range(len(start)):
                rows[here, j, state] = np.inf if i or j else start[state]
            for state in range(len(start)):
                best, step = np.inf, 0
                if i and j:
                    best = rows[above, j - 1, state] + operations[both, state]
                if j and rows[here, j - 1, state] + operations[extra, state] < best:
                    best, step = rows[here, j - 1, state] + operations[extra, state], 1
                if i and rows[above, j, state] + operations[skip, state] < best:
                    best, step = rows[above, j, state] + operations[skip, state], 2
                for following in range(len(start)):
                    cost = best + moves[contexts[i], state, following]
                    if cost < rows[here, j, following]:
                        rows[here, j, following], choices[i, j, following] = cost, 3 * state + step
