"""The total weight of the mappings between two trees, and how often they use each weight.

With v and w the last roots of the forests F and G, each mapping counts once in

    Z(F, G) = gap(v) Z(F - v, G) + Y(F, G)
    Y(F, G) = gap(w) Y(F, G - w) + match(v, w) Z(below v, below w) Z(F - T_v, G - T_w)

F is of the reference and G of the query. As in `selkow_sums`, gaps are divided out. The counts come
from running the same steps backwards, with the derivative of the total in each cell.

With four states, two more weights apply. An unmatched node of G has `close` if a matched node lies
to its right under the same matched ancestor (bit 1 of the state). A matched node has `adopt` if its
parent is unmatched. A table serves every subtree along a path of first children, so bit 2 says
whether the nearest ancestor on that path is unmatched.
"""

import math

from similearn._kernels.compiler import helper, kernel
from similearn._kernels.strings.slots import GAP, Lookup, slot_of
from similearn._utils.typing import Array

from .layout import CODE, FIRST, PARENT_FIRST, Trees, is_key_root
from .semiring import LARGEST, one, over, plain, plus, times, zero

#: Each node's gap weight, a row for each tree. Then a value and a derivative for: each pair of
#: nodes, if they match; each cell of Z; a row of Y.
Scratch = tuple[Array, Array, Array, Array]
#: The slots, their weights, `close`, `adopt`, and whether all those are logarithms.
Model = tuple[Lookup, Array, float, float, bool]


@helper
def _ratio(x: Array, v: int, y: Array, w: int, model: Model, gaps: Array) -> float:
    lookup, weights, _, _, logs = model
    own = weights[slot_of(lookup, y[w, CODE], x[v, CODE])]
    return over(own, times(gaps[0, v], gaps[1, w], logs), logs)


@helper
def _fill_row(
    x: Array, a: int, i: int, y: Array, b: int, q: int, model: Model, n_states: int,
    scratch: Scratch,
) -> None:  # fmt: skip
    """Row i + 1 of Z, and of Y, for x's rows from a and y's q rows from b."""
    _, _, close, adopt, logs = model
    gaps, matched, Z, Y = scratch
    v, width, mask = a + i, (q + 1) * n_states, n_states - 1
    above, row, before = i * width, (i + 1) * width, (x[v, FIRST] - a) * width
    for state in range(n_states):
        Y[0, state], Z[0, row + state] = zero(logs), one(logs)
    for j in range(q):
        w, last, here = b + j, j * n_states, (j + 1) * n_states
        skipped = before + (y[w, FIRST] - b) * n_states
        if skipped == 0:
            ratio = _ratio(x, v, y, w, model, gaps)
            matched[0, v * len(y) + w] = times(ratio, Z[0, above + last], logs)
        match, passed = matched[0, v * len(y) + w], 2 * (y[w, FIRST] == b) & mask
        for state in range(n_states):
            unmatched = Y[0, last + (state | passed)]
            both = times(match, Z[0, skipped + ((state | 1) & mask)], logs)
            if state & 1:
                unmatched = times(unmatched, close, logs)
            if mask and (state & 2 or y[w, PARENT_FIRST] != b):
                both = times(both, adopt, logs)
            Y[0, here + state] = total = plus(unmatched, both, logs)
            Z[0, row + here + state] = plus(Z[0, above + here + state], total, logs)


@helper
def _fill(
    x: Array, a: int, p: int, y: Array, b: int, q: int, model: Model, n_states: int,
    scratch: Scratch,
) -> None:  # fmt: skip
    Z, close, logs = scratch[2], model[2], model[4]
    for cell in range((q + 1) * n_states):
        is_closed = cell >= n_states > 1 and cell & 1
        Z[0, cell] = times(Z[0, cell - n_states], close, logs) if is_closed else one(logs)
    for i in range(p):
        _fill_row(x, a, i, y, b, q, model, n_states, scratch)


@helper
def _without_logs(model: Model) -> Model:
    """With this and `n_states` as constants, the inner loops unroll and lose their branches."""
    return model[0], model[1], model[2], model[3], False


@kernel
def _forward(x: Array, y: Array, model: Model, n_states: int, scratch: Scratch) -> float:
    n, m, lookup, weights, gaps = len(x) - 1, len(y) - 1, model[0], model[1], scratch[0]
    for v in range(n):
        gaps[0, v] = weights[slot_of(lookup, GAP, x[v, CODE])]
    for w in range(m):
        gaps[1, w] = weights[slot_of(lookup, y[w, CODE], GAP)]
    for v in range(n + 1):
        for w in range(m + 1 if is_key_root(x, v) else 0):
            if is_key_root(y, w):
                a, b = x[v, FIRST], y[w, FIRST]
                p, q = min(v + 1, n) - a, min(w + 1, m) - b
                if model[4]:
                    _fill(x, a, p, y, b, q, model, n_states, scratch)
                elif n_states == 1:
                    _fill(x, a, p, y, b, q, _without_logs(model), 1, scratch)
                else:
                    _fill(x, a, p, y, b, q, _without_logs(model), 4, scratch)
    return scratch[2][0, (n * (m + 1) + m) * n_states]


@helper
def _add(table: Array, place: int, value: float, logs: bool) -> None:
    table[1, place] = plus(table[1, place], value, logs)


@helper
def _backward_table(
    x: Array, a: int, p: int, y: Array, b: int, q: int, model: Model, n_states: int,
    scratch: Scratch, seed: float,
) -> tuple[float, float]:  # fmt: skip
    """`seed` is the derivative in the last cell. Returns the uses of `close` and of `adopt`."""
    _, _, close, adopt, logs = model
    gaps, matched, Z, Y = scratch
    width, mask, n_closed, n_adopted = (q + 1) * n_states, n_states - 1, 0.0, 0.0
    _fill(x, a, p, y, b, q, model, n_states, scratch)
    Z[1, : (p + 1) * width] = zero(logs)
    Z[1, p * width + q * n_states] = seed
    for i in range(p - 1, -1, -1):
        if mask:
            _fill_row(x, a, i, y, b, q, model, n_states, scratch)
        Y[1, :width] = zero(logs)
        v, above, before = a + i, i * width, (x[a + i, FIRST] - a) * width
        for j in range(q - 1, -1, -1):
            w, last, here = b + j, j * n_states, (j + 1) * n_states
            skipped, pair = before + (y[w, FIRST] - b) * n_states, v * len(y) + w
            for state in range(n_states):
                slope = Z[1, above + width + here + state]
                _add(Z, above + here + state, slope, logs)
                unmatched = both = plus(slope, Y[1, here + state], logs)
                source = last + (state | (2 * (y[w, FIRST] == b) & mask))
                rest = skipped + ((state | 1) & mask)
                if state & 1:
                    unmatched = times(unmatched, close, logs)
                    n_closed += plain(times(unmatched, Y[0, source], logs), logs)
                if mask and (state & 2 or y[w, PARENT_FIRST] != b):
                    both = times(both, adopt, logs)
                    ways = times(matched[0, pair], Z[0, rest], logs)
                    n_adopted += plain(times(both, ways, logs), logs)
                _add(Y, source, unmatched, logs)
                _add(matched, pair, times(both, Z[0, rest], logs), logs)
                _add(Z, rest, times(both, matched[0, pair], logs), logs)
            if skipped == 0:
                ratio = _ratio(x, v, y, w, model, gaps)
                _add(Z, above + last, times(matched[1, pair], ratio, logs), logs)
    for cell in range(1, width if mask else 0, 2):
        n_closed += cell // n_states * plain(times(Z[0, cell], Z[1, cell], logs), logs)
    return n_closed, n_adopted


@kernel
def _count(
    x: Array, y: Array, model: Model, n_states: int, scratch: Scratch, total: float, weight: float,
    uses: Array,
) -> None:  # fmt: skip
    n, m, lookup, logs = len(x) - 1, len(y) - 1, model[0], model[4]
    gaps, matched, without_logs = scratch[0], scratch[1], _without_logs(model)
    matched[1, : n * (m + 1)] = zero(logs)
    for v in range(n, -1, -1):
        for w in range(m if is_key_root(x, v) else -1, -1, -1):
            if is_key_root(y, w):
                a, b = x[v, FIRST], y[w, FIRST]
                p, q = min(v + 1, n) - a, min(w + 1, m) - b
                seed = over(one(logs), total, logs) if v == n and w == m else zero(logs)
                if logs:
                    found = _backward_table(x, a, p, y, b, q, model, n_states, scratch, seed)
                elif n_states == 1:
                    found = _backward_table(x, a, p, y, b, q, without_logs, 1, scratch, seed)
                else:
                    found = _backward_table(x, a, p, y, b, q, without_logs, 4, scratch, seed)
                uses[-2] += weight * found[0]
                uses[-1] += weight * found[1]
    gaps[0, :n], gaps[1, :m] = weight, weight  # From here on, the chances of no match.
    for v in range(n):
        for w in range(m):
            pair = v * (m + 1) + w
            chance = weight * plain(times(matched[0, pair], matched[1, pair], logs), logs)
            uses[slot_of(lookup, y[w, CODE], x[v, CODE])] += chance
            gaps[0, v] -= chance
            gaps[1, w] -= chance
        uses[slot_of(lookup, GAP, x[v, CODE])] += max(gaps[0, v], 0.0)
    for w in range(m):
        uses[slot_of(lookup, y[w, CODE], GAP)] += max(gaps[1, w], 0.0)
    uses[0] += weight


@kernel
def log_sums(
    queries: Trees, references: Trees, left: Array, right: Array, lookup: Lookup, weights: Array,
    log_weights: Array, n_states: int, scratch: Scratch, out: Array, pair_weights: Array,
    uses: Array,
) -> None:  # fmt: skip
    """The weights are the slots', and then `close` and `adopt`.

    Unless `pair_weights` is empty, the pairs' expected uses of them are added up.
    """
    for pair in range(len(left)):
        y = queries[0][queries[1][left[pair]] : queries[1][left[pair] + 1]]
        x = references[0][references[1][right[pair]] : references[1][right[pair] + 1]]
        logs = min(len(x), len(y)) > 200  # The plain sum would only overflow.
        while True:
            own = log_weights if logs else weights
            model = lookup, own, own[-2], own[-1], logs
            total = _forward(x, y, model, n_states, scratch)
            if logs or total < LARGEST:
                break
            logs = True
        value = log_weights[0] + (total if logs else math.log(total))
        for v in range(len(x) - 1):
            value += log_weights[slot_of(lookup, GAP, x[v, CODE])]
        for w in range(len(y) - 1):
            value += log_weights[slot_of(lookup, y[w, CODE], GAP)]
        out[pair] = value
        if len(pair_weights):
            _count(x, y, model, n_states, scratch, total, pair_weights[pair], uses)
