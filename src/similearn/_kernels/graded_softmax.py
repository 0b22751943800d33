"""A softmax of each relevant document against the documents that should rank below it."""

import numpy as np

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .simd import exp_negative, fill, lanes_of, load, maximum, store, total

# Past these, a term is below the rounding of its sum, and products of it would be subnormal.
_CUTOFF, _NEGLIGIBLE = 36.0, 1e-18
_ABSENT = -1e30


@helper
def _exponentiate(row: Array, length: int, spare: Array) -> tuple[float, float]:
    """Replace scores by exp(score - the largest). Returns the largest, and the log of Σ exp."""
    lanes = lanes_of(row)
    for column in range(length, len(row)):
        row[column] = _ABSENT
    highest = load(row, 0)
    for column in range(lanes, len(row), lanes):
        highest = maximum(highest, load(row, column))
    store(spare, 0, highest)
    largest = spare[0]
    for lane in range(1, lanes):
        largest = max(largest, spare[lane])
    sums = fill(row, 0)
    for column in range(0, len(row), lanes):
        shares = exp_negative(fill(row, largest) - load(row, column), fill(row, _CUTOFF))
        store(row, column, shares)
        sums = sums + shares
    return largest, largest + np.log(np.float64(total(sums)))


@kernel
def graded_softmax(
    scores: Array,
    offsets: Array,
    columns: Array,
    grades: Array,
    weights: Array,
    losses: Array,
    row: Array,
    spare: Array,
    notes: Array,
) -> None:
    """Each query's Σₚ wₚ log(1 + Σⱼ exp(sⱼ - sₚ)), j of lower grade than p; `scores` become slopes.

    Query i's judgements are at `offsets[i]:offsets[i + 1]`, by rising grade. A column that is not
    listed has grade 0, and one listed with grade 0 counts as often as its weight says.
    `row` and `spare` hold a row of scores in whole vectors, and `notes` three rows as
    long as the longest list of judgements.
    """
    length = scores.shape[1]
    own, below, pulls = notes[0], notes[1], notes[2]
    for query in range(len(scores)):
        slopes, first, stop = scores[query], offsets[query], offsets[query + 1]
        for column in range(length):
            row[column] = slopes[column]
        while first < stop and grades[first] == 0:
            column = columns[first]
            row[column] = row[column] + np.log(weights[first]) if weights[first] else _ABSENT
            first += 1
        for place in range(first, stop):
            own[place - first], row[columns[place]] = row[columns[place]], _ABSENT
        largest, so_far = _exponentiate(row, length, spare)

        # Upwards: `lower` is log Σ exp over the grades below the present one.
        loss, lower = 0.0, so_far
        for place in range(first, stop):
            k = place - first
            if k and grades[place] > grades[place - 1]:
                lower = so_far
            excess = lower - own[k]
            tail = np.exp(-abs(excess))
            loss += weights[place] * (max(excess, 0.0) + np.log1p(tail))
            below[k], pulls[k] = lower, weights[place] * (1.0 if excess > 0 else tail) / (1 + tail)
            if grades[place] < grades[stop - 1]:
                so_far = np.logaddexp(so_far, own[k])
        losses[query] = loss

        # Downwards: the grades above push a document of score s by `push` · exp(s - `level`).
        push, gathered, level = 0.0, 0.0, below[stop - first - 1]
        for place in range(stop - 1, first - 1, -1):
            k = place - first
            gathered += pulls[k]
            pulls[k] = (push * np.exp(own[k] - level) if push else 0.0) - pulls[k]
            if k == 0 or grades[place] > grades[place - 1]:
                push, gathered, level = gathered + push * np.exp(below[k] - level), 0.0, below[k]
        push *= np.exp(largest - level)
        spare[0] = push if push > _NEGLIGIBLE else 0.0
        factor = spare[0]
        for column in range(length):
            slopes[column] = factor * row[column]
        for place in range(first, stop):
            pull = pulls[place - first]
            slopes[columns[place]] = pull if abs(pull) > _NEGLIGIBLE else 0.0
