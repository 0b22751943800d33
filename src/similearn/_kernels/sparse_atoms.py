"""Frank-Wolfe with away steps over the atoms λ (e_a ± e_b)(e_a ± e_b)ᵀ.

The gradient G = Σ slope · x_i (x_j - x_k)ᵀ is never formed. An atom's score, ⟨G, atom⟩ / λ, is
G_aa + G_bb ± (G_ab + G_ba). Arrays travel in these tuples:

    columns   (starts, rows, entries, masses): X as CSC, by falling L1 norm, which is `masses`
    triplets  (starts, anchors, near, far, weights): sorted by anchor; `starts` is for each row
    gradient  (slopes, diagonal, floors): `floors` bounds each `CHUNK` of G's diagonal from below
    atoms     (keys, weights, scores): a key is (a, b, sign), with a < b
    scratch   (spread, pulls, images): two arrays over the rows, and one over the triplets

`spread` holds one or two columns of X, and is zero between uses.
"""

import numpy as np

from similearn._utils.typing import Array

from .compiler import kernel

Arrays = tuple[Array, ...]

CHUNK = 64
#: Places in `counters`. The last four hold an exact search that was interrupted.
N_ATOMS, N_STEPS, NEXT_COLUMN, NEXT_ATOM, SEARCHED, BEST_A, BEST_B, BEST_SIGN = range(8)
#: Places in `levels`.
BEST_SCORE, GAP = range(2)
#: Why `take_steps` returned.
PAUSED, SOLVED, FULL = range(3)
# The heuristic search renews G's diagonal over this many steps, and this many atoms in each.
_SWEEP_STEPS, _ATOMS_PER_STEP = 16, 4


@kernel
def _spread(columns: Arrays, column: int, factor: float, spread: Array) -> None:
    """Add a multiple of a column; a factor of zero clears its rows."""
    starts, rows, entries, _ = columns
    for p in range(starts[column], starts[column + 1]):
        spread[rows[p]] = spread[rows[p]] + factor * entries[p] if factor else 0.0


@kernel
def _contract(columns: Arrays, triplets: Arrays, slopes: Array, column: int, u: Array) -> float:
    """Σ slope · x_i[column] · (u_j - u_k), over the anchors i that have this feature."""
    starts, rows, entries, _ = columns
    first, _, near, far, _ = triplets
    total = 0.0
    for p in range(starts[column], starts[column + 1]):
        inner = 0.0
        for t in range(first[rows[p]], first[rows[p] + 1]):
            inner += slopes[t] * (u[near[t]] - u[far[t]])
        total += entries[p] * inner
    return total


@kernel
def _score(columns: Arrays, triplets: Arrays, slopes: Array, key: Array, spread: Array) -> float:
    _spread(columns, key[0], 1.0, spread)
    _spread(columns, key[1], float(key[2]), spread)
    score = _contract(columns, triplets, slopes, key[0], spread)
    score += key[2] * _contract(columns, triplets, slopes, key[1], spread)
    _spread(columns, key[0], 0.0, spread)
    _spread(columns, key[1], 0.0, spread)
    return score


@kernel
def atom_margins(columns: Arrays, triplets: Arrays, key: Array, spread: Array, out: Array) -> None:
    """Each triplet's x_iᵀ M (x_j - x_k), if M is this atom and λ = 1."""
    _, anchors, near, far, _ = triplets
    _spread(columns, key[0], 1.0, spread)
    _spread(columns, key[1], float(key[2]), spread)
    for t in range(len(anchors)):
        out[t] = spread[anchors[t]] * (spread[near[t]] - spread[far[t]])
    _spread(columns, key[0], 0.0, spread)
    _spread(columns, key[1], 0.0, spread)


@kernel
def renew_diagonal(
    columns: Arrays, triplets: Arrays, gradient: Arrays, start: int, stop: int, spread: Array
) -> None:
    """G_aa for the columns from `start` to `stop`."""
    starts, rows, entries, _ = columns
    first, _, near, far, _ = triplets
    slopes, diagonal, floors = gradient
    # Written out, since most columns are so short that three calls would cost more than the sums.
    for a in range(start, stop):
        for p in range(starts[a], starts[a + 1]):
            spread[rows[p]] = entries[p]
        total = 0.0
        for p in range(starts[a], starts[a + 1]):
            inner = 0.0
            for t in range(first[rows[p]], first[rows[p] + 1]):
                inner += slopes[t] * (spread[near[t]] - spread[far[t]])
            total += entries[p] * inner
        for p in range(starts[a], starts[a + 1]):
            spread[rows[p]] = 0.0
        diagonal[a], chunk = total, a // CHUNK
        floors[chunk] = min(floors[chunk], total)
        if (a + 1) % CHUNK == 0 or a + 1 == len(diagonal):
            for b in range(chunk * CHUNK, a):
                total = min(total, diagonal[b])
            floors[chunk] = total


@kernel
def _best_partner(
    columns: Arrays,
    triplets: Arrays,
    gradient: Arrays,
    scratch: Arrays,
    a: int,
    start: int,
    ceiling: float,
    is_stale: bool,
) -> tuple[float, int, int]:
    """The lowest score under `ceiling` of a with a column from `start` on: (score, column, sign).

    The column is -1 if there is none. A stale G_bb is renewed before it can win.
    """
    starts, rows, entries, masses = columns
    _, anchors, near, far, _ = triplets
    slopes, diagonal, floors = gradient
    spread, pulls, _ = scratch
    # G_ab + G_ba is the product of column b with `pulls`.
    for i in range(len(pulls)):
        pulls[i] = 0.0
    _spread(columns, a, 1.0, spread)
    for t in range(len(anchors)):
        pull = slopes[t] * spread[anchors[t]]
        pulls[anchors[t]] += slopes[t] * (spread[near[t]] - spread[far[t]])
        pulls[near[t]] += pull
        pulls[far[t]] -= pull
    _spread(columns, a, 0.0, spread)
    strongest = 0.0
    for i in range(len(pulls)):
        strongest = max(strongest, abs(pulls[i]))

    best, partner, sign = ceiling, -1, 1
    for chunk in range(start // CHUNK, len(floors)):
        # This passes over the rare features, however many of them there are.
        if diagonal[a] + floors[chunk] - strongest * masses[chunk * CHUNK] >= best:
            continue
        for b in range(max(start, chunk * CHUNK), min(len(diagonal), (chunk + 1) * CHUNK)):
            if b == a:
                continue
            cross = 0.0
            for p in range(starts[b], starts[b + 1]):
                cross += entries[p] * pulls[rows[p]]
            if is_stale and diagonal[a] + diagonal[b] - abs(cross) < best:
                renew_diagonal(columns, triplets, gradient, b, b + 1, spread)
            score = diagonal[a] + diagonal[b] - abs(cross)
            if score < best:
                best, partner, sign = score, b, -1 if cross > 0 else 1
    return best, partner, sign


@kernel
def _offer(score: float, a: int, b: int, sign: int, counters: Array, levels: Array) -> None:
    if b >= 0 and score < levels[BEST_SCORE]:
        levels[BEST_SCORE] = score
        counters[BEST_A], counters[BEST_B], counters[BEST_SIGN] = min(a, b), max(a, b), sign


@kernel
def _search_all(
    columns: Arrays,
    triplets: Arrays,
    gradient: Arrays,
    scratch: Arrays,
    counters: Array,
    levels: Array,
    reach: float,
    max_columns: int,
) -> bool:
    """Go on with the exact search for at most `max_columns`; true once it is complete."""
    masses, (_, diagonal, floors), lowest = columns[3], gradient, np.inf
    if counters[SEARCHED] == 0:
        renew_diagonal(columns, triplets, gradient, 0, len(diagonal), scratch[0])
    for floor in floors:
        lowest = min(lowest, floor)
    for a in range(counters[SEARCHED], len(diagonal) - 1):
        if diagonal[a] + lowest - reach * masses[a] >= levels[BEST_SCORE]:
            continue
        if max_columns == 0:
            counters[SEARCHED] = a
            return False
        max_columns -= 1
        score, b, sign = _best_partner(
            columns, triplets, gradient, scratch, a, a + 1, levels[BEST_SCORE], False
        )
        _offer(score, a, b, sign, counters, levels)
    counters[SEARCHED] = 0
    return True


@kernel
def _search_from(
    columns: Arrays,
    triplets: Arrays,
    gradient: Arrays,
    scratch: Arrays,
    counters: Array,
    levels: Array,
    a: int,
) -> None:
    """The heuristic search: the best partner b of a, then the best partner of b."""
    starts, first = columns[0], counters[NEXT_COLUMN]
    stop = first + 1
    while stop < len(starts) - 1 and (starts[stop] - starts[first]) * _SWEEP_STEPS < starts[-1]:
        stop += 1
    renew_diagonal(columns, triplets, gradient, first, stop, scratch[0])
    counters[NEXT_COLUMN] = stop % (len(starts) - 1)
    renew_diagonal(columns, triplets, gradient, a, a + 1, scratch[0])
    for _ in range(2):
        score, b, sign = _best_partner(columns, triplets, gradient, scratch, a, 0, np.inf, True)
        _offer(score, a, b, sign, counters, levels)
        a = b


@kernel
def _line_search(margins: Array, direction: Array, weights: Array, longest: float) -> float:
    """The step up to `longest` with the least loss, by Newton's method within a bracket."""
    low, high, step, first = 0.0, np.inf, 0.0, 0.0
    for _ in range(100):
        slope = curvature = 0.0
        for t in range(len(margins)):
            excess = 1 - margins[t] - step * direction[t]
            clipped, pull = min(max(excess, 0.0), 1.0), weights[t] * direction[t]
            slope -= pull * clipped
            curvature += pull * direction[t] * (clipped == excess)
        if step == 0:
            first = -slope
        if first <= 0 or abs(slope) <= 1e-3 * first or (slope < 0 and step == longest):
            return step
        low, high = (step, high) if slope < 0 else (low, step)
        step = min(step - slope / curvature, longest)
        if not low < step < high:
            step = (low + min(high, longest)) / 2
    return low


@kernel
def _worst_atom(
    columns: Arrays,
    triplets: Arrays,
    slopes: Array,
    atoms: Arrays,
    counters: Array,
    n_renewed: int,
    spread: Array,
) -> int:
    """The atom in use with the highest score, once the next `n_renewed` scores are renewed."""
    keys, _, scores = atoms
    for _ in range(min(n_renewed, counters[N_ATOMS])):
        counters[NEXT_ATOM] = k = (counters[NEXT_ATOM] + 1) % counters[N_ATOMS]
        scores[k] = _score(columns, triplets, slopes, keys[k], spread)
    worst = 0
    for k in range(counters[N_ATOMS]):
        if scores[k] > scores[worst]:
            worst = k
    scores[worst] = _score(columns, triplets, slopes, keys[worst], spread)
    return worst


@kernel
def _place_of_best(keys: Array, counters: Array, n_filled: int, max_atoms: int) -> int:
    """Where the best atom is among those in use, or goes; -1 if there is no room."""
    a, b, sign, n_counted = counters[BEST_A], counters[BEST_B], counters[BEST_SIGN], 0
    for k in range(counters[N_ATOMS]):
        if keys[k, 0] == a and keys[k, 1] == b and keys[k, 2] == sign:
            return k
        n_counted += keys[k, 0] < n_filled
    if a < n_filled and n_counted >= max_atoms:
        return -1
    k = counters[N_ATOMS]
    keys[k, 0], keys[k, 1], keys[k, 2] = a, b, sign
    return k


@kernel
def _shift_weight(atoms: Arrays, counters: Array, place: int, step: float, drop: bool) -> None:
    """M ← M + step · (atom - M), and forget the atoms that are left without weight."""
    keys, weights, scores = atoms
    kept = 0
    for k in range(max(counters[N_ATOMS], place + 1)):
        weight = (1 - step) * weights[k] if k < counters[N_ATOMS] else 0.0
        if k == place:
            weight = 0.0 if drop else weight + step
        if weight > 0:
            weights[kept], scores[kept] = weight, scores[k]
            for part in range(3):
                keys[kept, part] = keys[k, part]
            kept += 1
    counters[N_ATOMS] = kept


@kernel
def take_steps(
    columns: Arrays,
    triplets: Arrays,
    gradient: Arrays,
    atoms: Arrays,
    scratch: Arrays,
    margins: Array,
    counters: Array,
    levels: Array,
    seeds: Array,
    exact: bool,
    n_filled: int,
    size: float,
    reach: float,
    max_atoms: int,
    max_columns: int,
    tol: float,
) -> int:
    """A step for each of the `seeds`, the columns from which the heuristic search starts.

    `size` is λ. The columns from `n_filled` on are empty, and |G_ab + G_ba| is at most `reach`
    times the mass of a. An exact search that has tried `max_columns` pauses without a step.
    """
    shares, slopes, (keys, weights, scores) = triplets[4], gradient[0], atoms
    spread, _, direction = scratch
    for seed in seeds:
        current = 0.0
        for t in range(len(margins)):
            slopes[t] = -shares[t] * min(max(1 - margins[t], 0.0), 1.0)
            current += slopes[t] * margins[t]

        if counters[SEARCHED] == 0:
            levels[BEST_SCORE] = np.inf
            if len(gradient[1]) == n_filled + 2:
                _offer(0.0, n_filled, n_filled + 1, 1, counters, levels)
        if not exact:
            _search_from(columns, triplets, gradient, scratch, counters, levels, seed)
        elif not _search_all(
            columns, triplets, gradient, scratch, counters, levels, reach, max_columns
        ):
            return PAUSED
        n_atoms, gap = counters[N_ATOMS], current - size * levels[BEST_SCORE]
        levels[GAP] = gap
        if exact and n_atoms and gap <= tol:
            return SOLVED

        place, away = 0, False
        if n_atoms > 1:
            n_renewed = n_atoms if exact else _ATOMS_PER_STEP
            place = _worst_atom(columns, triplets, slopes, atoms, counters, n_renewed, spread)
            away = size * scores[place] - current > gap and weights[place] < 1
        if not away:
            place = _place_of_best(keys, counters, n_filled, max_atoms)
            if place < 0:
                return FULL
        sense = -1.0 if away else 1.0
        longest = weights[place] / (1 - weights[place]) if away else 1.0
        atom_margins(columns, triplets, keys[place], spread, direction)
        for t in range(len(margins)):
            direction[t] = sense * (size * direction[t] - margins[t])
        step = _line_search(margins, direction, shares, longest) if n_atoms else 1.0
        for t in range(len(margins)):
            margins[t] += step * direction[t]
        scores[place] = current / size  # As it is after an exact line search, about.
        _shift_weight(atoms, counters, place, sense * step, away and step == longest)
        counters[N_STEPS] += 1
    return PAUSED
