"""The hinge over all pairs or all triplets, for one block of values at a time.

A value is smaller for closer items. A tuple that misses its margin by e has the dual
u = clip(1/2 + e / (2 width), 0, 1), and the rounded hinge u e + width u (1 - u). Both kernels
overwrite each value with the derivative in it of the rounded sum.
"""

from similearn._utils.typing import Array

from .compiler import helper, kernel


@kernel
def pair_hinges(
    values: Array,
    row_codes: Array,
    column_codes: Array,
    margin: float,
    threshold: float,
    width: float,
    copies: float,
    exact: Array,
    linear: Array,
    rounded: Array,
) -> None:
    """Adds [e]₊, u e and the rounded hinge to each column's sum, counting a pair `copies` times.

    Sums by column are vectorised, which a single sum is not without fastmath.
    """
    steepness = 0.5 / width
    for row in range(len(values)):
        code, line = row_codes[row], values[row]
        for column in range(len(line)):
            sign = 1.0 if column_codes[column] == code else -1.0
            excess = margin + sign * (line[column] - threshold)
            dual = 0.5 + steepness * excess
            dual = dual if dual > 0.0 else 0.0
            dual = dual if dual < 1.0 else 1.0
            weight = copies * dual
            exact[column] += copies * (excess if excess > 0.0 else 0.0)
            linear[column] += weight * excess
            rounded[column] += weight * (excess + width * (1.0 - dual))
            line[column] = sign * weight


@helper
def _hinge_sum(upper: Array, lower: Array) -> float:
    """Σ [a - b]₊ over every a of `upper` and b of `lower`, both rising."""
    total, below, n_below, last = 0.0, 0.0, 0, 0.0
    for level in upper:
        below += n_below * (level - last)
        while n_below < len(lower) and lower[n_below] < level:
            below += level - lower[n_below]
            n_below += 1
        total, last = total + below, level
    return total


@helper
def _sweep(upper: Array, lower: Array, width: float, duals: Array) -> tuple[float, float]:
    """For e = a - b as in `_hinge_sum`: Σ u e and the rounded sum; and Σ u for each a.

    `lower[:full]` have u = 1, and `lower[full:some]` lie in the rounded corner. Their moments of
    e + width are kept about the current a: prefix sums would cancel when the corner is narrow.
    """
    linear, rounded, last = 0.0, 0.0, 0.0
    full, some, beyond, first, second = 0, 0, 0.0, 0.0, 0.0
    for place in range(len(upper)):
        level = upper[place]
        step = level - last
        beyond += full * step
        while full < len(lower) and level - lower[full] >= width:
            if full < some:
                depth = last - lower[full] + width
                first, second = first - depth, second - depth * depth
            beyond += level - lower[full]
            full += 1
        if some <= full:
            some, first, second = full, 0.0, 0.0
        second += step * (2 * first + (some - full) * step)
        first += (some - full) * step
        while some < len(lower) and level - lower[some] > -width:
            depth = level - lower[some] + width
            first, second = first + depth, second + depth * depth
            some += 1
        duals[place] = full + first / (2 * width)
        linear += beyond + second / (2 * width) - first / 2
        rounded += beyond + second / (4 * width)
        last = level
    return linear, rounded


@helper
def _mirror(levels: Array) -> None:
    """Negate in place, keeping the order rising."""
    for low in range((len(levels) + 1) // 2):
        high = len(levels) - 1 - low
        levels[low], levels[high] = -levels[high], -levels[low]


@kernel
def triplet_hinges(
    values: Array,
    order: Array,
    first_anchor: int,
    codes: Array,
    margin: float,
    width: float,
    levels: Array,
    columns: Array,
    duals: Array,
) -> tuple[float, float, float]:
    """Σ [e]₊, Σ u e and the rounded sum, over the triplets of each row's anchor.

    `order` sorts each row of `values`. `levels` and `columns` are scratch of shape (2, n), for the
    near and the far items, and `duals` of shape (n,).
    """
    exact, linear, rounded = 0.0, 0.0, 0.0
    for row in range(len(values)):
        anchor, line, n_near, n_far = first_anchor + row, values[row], 0, 0
        for column in order[row]:
            if codes[column] != codes[anchor]:
                levels[1, n_far], columns[1, n_far] = line[column], column
                n_far += 1
            elif column != anchor:
                levels[0, n_near], columns[0, n_near] = margin + line[column], column
                n_near += 1
        near, far = levels[0, :n_near], levels[1, :n_far]

        exact += _hinge_sum(near, far)
        more_linear, more_rounded = _sweep(near, far, width, duals)
        linear, rounded = linear + more_linear, rounded + more_rounded
        for place in range(n_near):
            line[columns[0, place]] = duals[place]

        _mirror(near)
        _mirror(far)
        _sweep(far, near, width, duals)
        for place in range(n_far):
            line[columns[1, n_far - 1 - place]] = -duals[place]
        line[anchor] = 0.0
    return exact, linear, rounded
