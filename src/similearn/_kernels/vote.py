"""kNCA's loop: the chance of winning a vote of k random neighbours, for a vector of anchors.

A row is the polynomial a + bt, where b / a is its weight exp(-d²) times a constant. In a product
of rows, the coefficient of tᵐ is then the weight of all their subsets of m, up to a constant that
cancels. Polynomials are arrays of vectors, lowest power first, and stop at tᵏ. Derivatives come
from running each product backwards, so nothing is divided out of it.
"""

import math

import numpy as np

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .simd import (
    exp_negative,
    fill,
    lanes_below,
    lanes_of,
    load,
    maximum,
    minimum,
    multiply_add,
    store,
)
from .tiles import add_pulls, gather_close, keep_smallest, pack_anchors


@helper
def _weigh(
    n_close: int,
    count: int,
    k: int,
    cutoff: float,
    close: Array,
    chosen: Array,
    passed: Array,
    smallest: Array,
    tile: Array,
) -> int:
    """Turn the squared distances in `chosen` into b, put a in `passed`, and drop idle rows.

    The larger of a and b is 1, and the constant is set so that the b add up to between k and 2k.
    However the distances are spread, the weight of all k-subsets is then at least 1, and no
    coefficient exceeds (2e)ᵏ.
    """
    lanes = lanes_of(tile)
    zero, one, limit = fill(tile, 0), fill(tile, 1), fill(tile, cutoff)
    for lane in range(lanes):  # -∞ gives all the rows of a spare lane weight zero.
        tile[0, lane] = np.inf if lane < count else -np.inf
    kth = load(tile, 0)
    for rank in range(k - 1):
        store(smallest, rank * lanes, kth)
    for slot in range(n_close):
        kth = minimum(kth, keep_smallest(smallest, k - 1, load(chosen, slot * lanes)))

    n_kept, mass = 0, zero
    for slot in range(n_close):
        gap = load(chosen, slot * lanes) - kth
        mass = mass + exp_negative(maximum(gap, zero), limit)
        store(chosen, n_kept * lanes, gap)
        close[n_kept] = close[slot]
        n_kept += lanes_below(gap, limit) != 0

    store(tile, 0, mass)
    for lane in range(count):
        tile[0, lane] = math.log(tile[0, lane] / k)
    shift = load(tile, 0)
    for slot in range(n_kept):
        gap = load(chosen, slot * lanes) + shift
        store(chosen, slot * lanes, exp_negative(maximum(gap, zero), limit + shift))
        if lanes_below(gap, zero):
            store(passed, slot * lanes, exp_negative(maximum(zero - gap, zero), limit))
        else:
            store(passed, slot * lanes, one)
    return n_kept


@helper
def _set_constant(polynomials: Array, index: int, value: float) -> None:
    lanes, size = lanes_of(polynomials), polynomials.shape[1]
    for m in range(size):
        store(polynomials, (index * size + m) * lanes, fill(polynomials, 0 if m else value))


@helper
def _multiply_rows(first: int, stop: int, chosen: Array, passed: Array, products: Array) -> None:
    """products[i] is the product of i rows, from `first` on."""
    lanes, size = lanes_of(products), products.shape[1]
    _set_constant(products, 0, 1)
    for slot in range(first, stop):
        a, b, lower = load(passed, slot * lanes), load(chosen, slot * lanes), fill(products, 0)
        for place in range((slot - first) * size, (slot - first + 1) * size):
            coefficient = load(products, place * lanes)
            store(products, (place + size) * lanes, multiply_add(a, coefficient, b * lower))
            lower = coefficient


@helper
def _multiply_classes(
    rivals: Array, n_present: int, n_terms: int, degree: int, products: Array
) -> None:
    """products[c] is the product of c rivals, each cut to `n_terms`, as far as t^degree."""
    lanes, size = lanes_of(products), products.shape[1]
    _set_constant(products, 0, 1)
    for c in range(n_present):
        for m in range(degree + 1):
            coefficient = fill(products, 0)
            for r in range(min(n_terms, m + 1)):
                before = load(products, (c * size + m - r) * lanes)
                coefficient = multiply_add(
                    load(rivals, (c * size + r) * lanes), before, coefficient
                )
            store(products, ((c + 1) * size + m) * lanes, coefficient)


@helper
def _differentiate_classes(
    rivals: Array,
    n_present: int,
    n_terms: int,
    degree: int,
    products: Array,
    adjoint: Array,
    slopes: Array,
) -> None:
    """From `adjoint`, the slopes in the result of `_multiply_classes`, add those in `rivals`."""
    lanes, size = lanes_of(products), products.shape[1]
    for c in range(n_present - 1, -1, -1):
        for m in range(degree + 1):
            before, earlier = load(products, (c * size + m) * lanes), fill(products, 0)
            for r in range(min(n_terms, degree + 1 - m)):
                later, place = load(adjoint, (m + r) * lanes), (c * size + r) * lanes
                store(slopes, place, multiply_add(later, before, load(slopes, place)))
                earlier = multiply_add(later, load(rivals, place), earlier)
            store(adjoint, m * lanes, earlier)


@helper
def _count_votes(
    rivals: Array,
    n_present: int,
    own: Array,
    products: Array,
    adjoint: Array,
    slopes: Array,
    own_slopes: Array,
    tile: Array,
) -> None:
    """tile[0] is the chance of winning, wins / total, and tile[1] is 1 / total.

    The slopes are those of wins - chance · total, with the chance held fixed.
    """
    lanes, size = lanes_of(tile), products.shape[1]
    k, last = size - 1, n_present * size
    wins = total = zero = fill(tile, 0)
    for c in range(n_present):
        _set_constant(slopes, c, 0)
    _set_constant(own_slopes, 0, 0)

    # With half the votes or fewer, m of them win only if each rival has fewer than m.
    for m in range(2, k // 2 + 1):
        _multiply_classes(rivals, n_present, m, k - m, products)
        beaten = load(products, (last + k - m) * lanes)
        wins = multiply_add(load(own, m * lanes), beaten, wins)
        store(own_slopes, m * lanes, beaten)
        _set_constant(adjoint, 0, 0)
        store(adjoint, (k - m) * lanes, load(own, m * lanes))
        _differentiate_classes(rivals, n_present, m, k - m, products, adjoint, slopes)

    # More than half always win, so one uncut product serves them all, and the total too.
    _multiply_classes(rivals, n_present, size, k, products)
    for m in range(size):
        weight = load(own, m * lanes) * load(products, (last + k - m) * lanes)
        total = total + weight
        if 2 * m > k:
            wins = wins + weight
    store(tile, 0, wins)
    store(tile, lanes, total)
    for lane in range(lanes):
        tile[0, lane] /= tile[1, lane]
        tile[1, lane] = 1 / tile[1, lane]
    for m in range(size):
        gain = (fill(tile, 1) if 2 * m > k else zero) - load(tile, 0)
        rest = load(products, (last + k - m) * lanes)
        store(own_slopes, m * lanes, multiply_add(gain, rest, load(own_slopes, m * lanes)))
        store(adjoint, (k - m) * lanes, gain * load(own, m * lanes))
    _differentiate_classes(rivals, n_present, size, k, products, adjoint, slopes)


@kernel
def winning_chances(
    points: Array,
    padded: Array,
    first: int,
    stop: int,
    labels: Array,
    class_starts: Array,
    cutoff: float,
    scores: Array,
    pulls: Array,
    close: Array,
    runs: Array,
    chosen: Array,
    passed: Array,
    products: Array,
    rivals: Array,
    slopes: Array,
    own: Array,
    own_slopes: Array,
    adjoint: Array,
    panel: Array,
    bounds: Array,
    tile: Array,
) -> None:
    """scores[i] is the chance that i's class wins its vote; adds half the gradient to `pulls`.

    The anchors are `first:stop`. Rows are sorted by label, and there are more than k, the degree
    of the polynomials. A row more than `cutoff` beyond an anchor's k-th nearest is never drawn.
    `padded` is `points` with rows of whole vectors.
    """
    lanes, size = lanes_of(panel), products.shape[1]
    k, zero, one = size - 1, fill(tile, 0), fill(tile, 1)
    for start in range(first, stop, lanes):
        count = min(lanes, stop - start)
        pack_anchors(points, start, count, panel)
        # The anchors' class tightens the bounds soonest; from its first row, no class is split.
        middle = class_starts[labels[start]]
        n_close = gather_close(
            points, start, count, middle, k, cutoff, panel, bounds, tile, adjoint, close, chosen
        )
        n_close = _weigh(n_close, count, k, cutoff, close, chosen, passed, adjoint, tile)
        n_present = 0
        for slot in range(n_close):
            if slot == 0 or labels[close[slot]] != labels[close[slot - 1]]:
                runs[n_present] = slot
                n_present += 1
        runs[n_present] = n_close

        # In each lane, the anchor's class goes to `own`, and leaves the polynomial 1 in `rivals`.
        for lane in range(lanes):
            tile[0, lane] = labels[start + min(lane, count - 1)]
        anchor_labels = load(tile, 0)
        _set_constant(own, 0, 1)
        for c in range(n_present):
            _multiply_rows(runs[c], runs[c + 1], chosen, passed, products)
            gap = anchor_labels - fill(tile, labels[close[runs[c]]])
            is_rival = minimum(gap * gap, one)
            for m in range(size):
                coefficient = load(products, ((runs[c + 1] - runs[c]) * size + m) * lanes)
                mine = (one - is_rival) * coefficient
                store(own, m * lanes, multiply_add(is_rival, load(own, m * lanes), mine))
                neutral = zero if m else one - is_rival
                store(rivals, (c * size + m) * lanes, multiply_add(is_rival, coefficient, neutral))

        _count_votes(rivals, n_present, own, products, adjoint, slopes, own_slopes, tile)
        for lane in range(count):
            scores[start + lane] = tile[0, lane]

        inverse_total = load(tile, lanes)
        for c in range(n_present):
            _multiply_rows(runs[c], runs[c + 1], chosen, passed, products)
            gap = anchor_labels - fill(tile, labels[close[runs[c]]])
            is_rival = minimum(gap * gap, one)
            for m in range(size):
                mine = (one - is_rival) * load(own_slopes, m * lanes)
                slope = multiply_add(is_rival, load(slopes, (c * size + m) * lanes), mine)
                store(adjoint, m * lanes, slope * inverse_total)
            for slot in range(runs[c + 1] - 1, runs[c] - 1, -1):
                a, b = load(passed, slot * lanes), load(chosen, slot * lanes)
                slope, lower = zero, load(adjoint, 0)
                for m in range(k):
                    higher = load(adjoint, (m + 1) * lanes)
                    before = load(products, ((slot - runs[c]) * size + m) * lanes)
                    slope = multiply_add(higher, before, slope)
                    store(adjoint, m * lanes, multiply_add(a, lower, b * higher))
                    lower = higher
                store(adjoint, k * lanes, a * lower)
                store(tile, 0, zero - b * slope)  # b falls as exp(-d²).
                add_pulls(padded, start, close[slot], lanes_below(zero, b), tile, pulls)
