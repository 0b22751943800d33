"""The total weight of two strings' edit scripts, and the expected use of each weight.

Cell (i, j) has consumed i symbols of the reference and j of the query, and holds a weight for each
state, in SIMD lanes. A state operates, and then moves by the matrix of the context at i:

    u(i, j) = α(i-1, j-1) ∘ w[both] + α(i-1, j) ∘ w[reference only] + α(i, j-1) ∘ w[query only]
    α(i, j) = u(i, j) T[context(i)],   α(0, 0) = start,   total = α(n, m) · w[end]

Each cell carries its own power of 2⁻³⁰⁰, so nothing underflows and no logarithm is taken. One scale
for a whole row would lose the corner when the lengths differ greatly.
"""

import math

import numpy as np

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.simd import fill, load, multiply_add, store, total
from similearn._utils.typing import Array

from .slots import GAP, Lookup, slot_of

#: Arrays of states are padded to a multiple of this.
LANES = 8
_STEP = 2.0**-300
_POWERS = np.array([_STEP**-2, _STEP**-1, 1.0, _STEP, _STEP**2, _STEP**3, 0.0])
#: The scale of a cell whose weight is zero.
_EMPTY = 2**28

#: The weights by slot and state, the start, and the moves by context, state and next state.
Model = tuple[Array, Array, Array]
#: The codes and starts of the queries, then of the references, then each position's context.
Batch = tuple[Array, Array, Array, Array, Array]


@helper
def _power(exponent: int) -> float:
    return _POWERS[min(max(exponent, -2), 4) + 2]


@helper
def _rescale(cells: Array, at: int, width: int, size: float, scale: int) -> int:
    """Bring a cell whose states sum to `size` into (2⁻³⁰⁰, 1], and return its new scale."""
    if not 0 < size < np.inf:
        return _EMPTY
    while not _STEP < size <= 1:
        factor = _STEP if size > 1 else 1 / _STEP
        scale += -1 if size > 1 else 1
        size *= factor
        for state in range(width):
            cells[at + state] *= factor
    return scale


@helper
def _move(source: Array, at: int, moves: Array, context: int, target: Array, to: int) -> None:
    n_states, width = moves.shape[1:]
    for block in range(0, width, LANES):
        row = context * n_states * width + block
        even = odd = fill(source, 0.0)
        for state in range(0, n_states - 1, 2):  # Two sums, since each addition waits for the last.
            first, second = fill(source, source[at + state]), fill(source, source[at + state + 1])
            even = multiply_add(first, load(moves, row + state * width), even)
            odd = multiply_add(second, load(moves, row + (state + 1) * width), odd)
        if n_states % 2:
            last = n_states - 1
            even = multiply_add(
                fill(source, source[at + last]), load(moves, row + last * width), even
            )
        store(target, to + block, even + odd)


@kernel
def _forward(
    lookup: Lookup,
    model: Model,
    batch: Batch,
    query: int,
    reference: int,
    first: int,
    stop: int,
    n_rows: int,
    alpha: Array,
    operated: Array,
    scales: Array,
) -> None:
    """Rows `first` to `stop` - 1. Row i is kept in place i % `n_rows`, after a border cell."""
    (weights, start, moves), width = model, model[0].shape[1]
    codes, starts, reference_codes, reference_starts, contexts = batch
    at, m, origin = starts[query], starts[query + 1] - starts[query], reference_starts[reference]
    for i in range(first, stop):
        here, above = i % n_rows * (m + 2), (i + n_rows - 1) % n_rows * (m + 2)
        symbol = reference_codes[origin + i - 1] if i else GAP
        context, skip = contexts[origin + reference + i], slot_of(lookup, GAP, symbol) * width
        if i == 0:
            for cell in range(above, above + m + 2):
                scales[cell] = _EMPTY
            for place in range(above * width, (above + m + 2) * width):
                alpha[place] = 0.0
        scales[here] = _EMPTY
        for state in range(width):
            alpha[here * width + state] = 0.0
        for j in range(m + 1):
            cell, up = here + j + 1, above + j + 1
            if i == 0 and j == 0:
                scales[cell] = 0
                for state in range(width):
                    alpha[cell * width + state], operated[cell * width + state] = start[state], 0.0
                continue
            letter = codes[at + j - 1] if j else GAP
            both, extra = slot_of(lookup, letter, symbol), slot_of(lookup, letter, GAP)
            scale = min(scales[up - 1], scales[up], scales[cell - 1])
            by_both = fill(alpha, _power(scales[up - 1] - scale))
            by_skip = fill(alpha, _power(scales[up] - scale))
            by_extra = fill(alpha, _power(scales[cell - 1] - scale))
            size = 0.0
            for b in range(0, width, LANES):
                u = load(alpha, (up - 1) * width + b) * (load(weights, both * width + b) * by_both)
                u = multiply_add(load(alpha, up * width + b), load(weights, skip + b) * by_skip, u)
                weight = load(weights, extra * width + b) * by_extra
                u = multiply_add(load(alpha, (cell - 1) * width + b), weight, u)
                store(operated, cell * width + b, u)
                size += total(u)
            if not _STEP < size <= 1:
                scale = _rescale(operated, cell * width, width, size, scale)
            scales[cell] = scale
            _move(operated, cell * width, moves, context, alpha, cell * width)


@helper
def _ending(weights: Array, alpha: Array, scales: Array, cell: int) -> tuple[float, int]:
    """The total weight, as a factor and a scale."""
    width, size, scale = weights.shape[1], 0.0, scales[cell]
    for state in range(width):
        size += alpha[cell * width + state] * weights[0, state]
    while 0 < size <= _STEP:
        size, scale = size / _STEP, scale + 1
    return size, scale


@kernel
def log_totals(
    lookup: Lookup,
    model: Model,
    batch: Batch,
    pairs: Array,
    alpha: Array,
    operated: Array,
    scales: Array,
    out: Array,
) -> None:
    """The buffers hold two rows."""
    starts, reference_starts = batch[1], batch[3]
    for pair in range(len(pairs)):
        query, reference = pairs[pair, 0], pairs[pair, 1]
        m = starts[query + 1] - starts[query]
        n = reference_starts[reference + 1] - reference_starts[reference]
        _forward(lookup, model, batch, query, reference, 0, n + 1, 2, alpha, operated, scales)
        size, scale = _ending(model[0], alpha, scales, n % 2 * (m + 2) + m + 1)
        out[pair] = np.log(size) + scale * math.log(_STEP)


@kernel
def _backward(
    lookup: Lookup,
    model: Model,
    reversed_moves: Array,
    batch: Batch,
    query: int,
    reference: int,
    first: int,
    stop: int,
    n_rows: int,
    forward: tuple[Array, Array, Array],
    backward: tuple[Array, Array, Array],
    share: float,
    total_scale: int,
    counts: Model,
) -> None:
    """Rows `stop` - 1 down to `first`. `onward` is T β: the weight of going on after operating."""
    (alpha, operated, scales), (beta, onward, onward_scales) = forward, backward
    codes, starts, reference_codes, reference_starts, contexts = batch
    weights, (uses, start_uses, move_uses) = model[0], counts
    n_states, width = reversed_moves.shape[1:]
    at, m, origin = starts[query], starts[query + 1] - starts[query], reference_starts[reference]
    n = reference_starts[reference + 1] - origin
    for i in range(stop - 1, first - 1, -1):
        here, below = i % 2 * (m + 2), (i + 1) % 2 * (m + 2)
        symbol = reference_codes[origin + i] if i < n else GAP
        context, skip = contexts[origin + reference + i], slot_of(lookup, GAP, symbol) * width
        if i == n:
            for cell in range(2 * (m + 2)):
                onward_scales[cell] = _EMPTY
            for place in range(2 * (m + 2) * width):
                onward[place] = 0.0
            # The end is the gap with the gap: a step into the corner of the border.
            onward_scales[below + m + 1] = 0
            for state in range(width):
                onward[(below + m + 1) * width + state] = 1.0
        onward_scales[here + m + 1] = _EMPTY
        for state in range(width):
            onward[(here + m + 1) * width + state] = 0.0
        for j in range(m, -1, -1):
            cell, down, mine = here + j, below + j, (i % n_rows * (m + 2) + j + 1)
            letter = codes[at + j] if j < m else GAP
            both = slot_of(lookup, letter, symbol) * width
            extra = slot_of(lookup, letter, GAP) * width
            scale = min(onward_scales[down + 1], onward_scales[down], onward_scales[cell + 1])
            by_both = fill(beta, _power(onward_scales[down + 1] - scale))
            by_skip = fill(beta, _power(onward_scales[down] - scale))
            by_extra = fill(beta, _power(onward_scales[cell + 1] - scale))
            posterior, size = share * _power(scales[mine] + scale - total_scale), 0.0
            for b in range(0, width, LANES):
                diagonal = load(onward, (down + 1) * width + b) * (
                    load(weights, both + b) * by_both
                )
                vertical = load(onward, down * width + b) * (load(weights, skip + b) * by_skip)
                level = load(onward, (cell + 1) * width + b) * (load(weights, extra + b) * by_extra)
                reach = load(alpha, mine * width + b) * fill(beta, posterior)
                store(uses, both + b, multiply_add(reach, diagonal, load(uses, both + b)))
                store(uses, skip + b, multiply_add(reach, vertical, load(uses, skip + b)))
                store(uses, extra + b, multiply_add(reach, level, load(uses, extra + b)))
                rest = diagonal + vertical + level
                store(beta, b, rest)
                size += total(rest)
                for state in range(n_states):
                    place = (context * n_states + state) * width + b
                    leaving = fill(beta, operated[mine * width + state] * posterior)
                    store(move_uses, place, multiply_add(leaving, rest, load(move_uses, place)))
                if i == 0 and j == 0:
                    store(start_uses, b, multiply_add(reach, rest, load(start_uses, b)))
            if not _STEP < size <= 1:
                scale = _rescale(beta, 0, width, size, scale)
            onward_scales[cell] = scale
            _move(beta, 0, reversed_moves, context, onward, cell * width)


@helper
def _copy_row(
    cells: Array,
    scales: Array,
    row: int,
    to: Array,
    to_scales: Array,
    to_row: int,
    m: int,
    width: int,
) -> None:
    for j in range(m + 2):
        to_scales[to_row * (m + 2) + j] = scales[row * (m + 2) + j]
    for place in range((m + 2) * width):
        to[to_row * (m + 2) * width + place] = cells[row * (m + 2) * width + place]


@kernel
def add_counts(
    lookup: Lookup,
    model: Model,
    reversed_moves: Array,
    batch: Batch,
    pairs: Array,
    shares: Array,
    forward: tuple[Array, Array, Array],
    backward: tuple[Array, Array, Array],
    checkpoints: tuple[Array, Array],
    counts: Model,
    out: Array,
) -> None:
    """Add each pair's expected counts, times its share. The moves' are yet to be multiplied by T.

    A table too large for `forward` is kept as one row in each stretch, and filled in again on the
    way back.
    """
    (alpha, operated, scales), (saved, saved_scales) = forward, checkpoints
    starts, reference_starts, width = batch[1], batch[3], model[0].shape[1]
    for pair in range(len(pairs)):
        query, reference = pairs[pair, 0], pairs[pair, 1]
        m = starts[query + 1] - starts[query]
        n = reference_starts[reference + 1] - reference_starts[reference]
        rows = min(n + 2, len(scales) // (m + 2))
        last = n // rows
        for stretch in range(last + 1):
            if stretch:
                _copy_row(alpha, scales, rows - 1, saved, saved_scales, stretch, m, width)
            first, stop = stretch * rows, min(n + 1, (stretch + 1) * rows)
            _forward(
                lookup, model, batch, query, reference, first, stop, rows, alpha, operated, scales
            )
        size, scale = _ending(model[0], alpha, scales, n % rows * (m + 2) + m + 1)
        out[pair] = np.log(size) + scale * math.log(_STEP)
        if size == 0:
            continue
        for stretch in range(last, -1, -1):
            first, stop = stretch * rows, min(n + 1, (stretch + 1) * rows)
            if stretch < last:
                if stretch:
                    _copy_row(saved, saved_scales, stretch, alpha, scales, rows - 1, m, width)
                _forward(
                    lookup,
                    model,
                    batch,
                    query,
                    reference,
                    first,
                    stop,
                    rows,
                    alpha,
                    operated,
                    scales,
                )
            _backward(
                lookup,
                model,
                reversed_moves,
                batch,
                query,
                reference,
                first,
                stop,
                rows,
                forward,
                backward,
                shares[pair] / size,
                scale,
                counts,
            )
