"""The ranking that most violates its margin, for each query: MLR's separation oracle."""

from similearn._utils.typing import Array

from .compiler import helper, kernel


@helper
def _sort(order: Array, first: int, stop: int, values: Array) -> None:
    """Shell sort of a range of `order` by value. From call to call it is nearly sorted already."""
    gap = 1
    while 9 * gap < stop - first:
        gap = 3 * gap + 1
    while gap:
        for place in range(first + gap, stop):
            entry, hole = order[place], place
            while hole - gap >= first and values[order[hole - gap]] > values[entry]:
                order[hole] = order[hole - gap]
                hole -= gap
            order[hole] = entry
        gap //= 3


@kernel
def worst_rankings(
    values: Array,
    offsets: Array,
    splits: Array,
    gains: Array,
    discounts: Array,
    first: int,
    stop: int,
    order: Array,
    table: Array,
    sums: Array,
    shortfalls: Array,
    slopes: Array,
) -> None:
    """For the queries `first:stop`, the ranking that maximises Δ + ⟨M, ψ - ψ*⟩.

    Query q's P relevant entries are `offsets[q]:splits[q]`, and its N others run on to
    `offsets[q + 1]`; `values` are their squared distances. The a-th relevant item, at the rank r
    counted from 0, scores `gains[offsets[q] + a] * discounts[r]`, and Δ is what a ranking scores
    less than the best one. `shortfalls` gets Δ, and `slopes` the derivatives in the values.

    Both lists keep their order by distance, so a ranking is how many irrelevant items b precede
    each relevant one. `table[a, b]` is the best total of the first a + 1 with at most b ahead.
    """
    for query in range(first, stop):
        start, split, end = offsets[query], splits[query], offsets[query + 1]
        n_relevant, n_others = split - start, end - split
        _sort(order, start, split, values)
        _sort(order, split, end, values)
        unit, width = 2 / (n_relevant * n_others), n_others + 1
        sums[0] = 0
        for b in range(n_others):
            sums[b + 1] = sums[b] + unit * values[order[split + b]]
        for a in range(n_relevant):
            value, gain = unit * values[order[start + a]], gains[start + a]
            row, last = table[a * width : (a + 1) * width], table[max(a - 1, 0) * width :]
            ranks, best = discounts[a:], -1e300
            for b in range(width):
                total = b * value - sums[b] - gain * ranks[b] + (last[b] if a else 0.0)
                best = total if total > best else best
                row[b] = best

        b, shortfall = n_others, 0.0
        for a in range(n_relevant - 1, -1, -1):
            while b > 0 and table[a * width + b - 1] == table[a * width + b]:
                b -= 1
                slopes[order[split + b]] = -unit * (n_relevant - 1 - a)
            slopes[order[start + a]] = unit * b
            shortfall += gains[start + a] * (discounts[a] - discounts[a + b])
        for ahead in range(b):
            slopes[order[split + ahead]] = -unit * n_relevant
        shortfalls[query] = shortfall
