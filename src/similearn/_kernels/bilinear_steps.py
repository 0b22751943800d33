"""The updates of OASIS and AROMA on triplets, for padded dense rows and for CSR rows.

Each kernel writes every triplet's loss, and returns the number of updates. V = x (near - far)ᵀ.
"""

from similearn._utils.typing import Array

from .compiler import helper, kernel
from .rows import add_outer, combine, dot, subtract
from .simd import fill, lanes_of, load, multiply_add, store


@kernel
def oasis_dense(
    triplets: Array,
    weights: Array,
    losses: Array,
    margin: float,
    alpha: float,
    points: Array,
    work: Array,
    matrix: Array,
) -> int:
    n_updates = 0
    for t in range(len(triplets)):
        anchor = triplets[t, 0]
        subtract(work, 0, points, triplets[t, 1], triplets[t, 2])
        combine(work, 1, points, anchor, matrix)
        losses[t] = max(margin - dot(work, 0, work, 1), 0.0)
        size = dot(points, anchor, points, anchor) * dot(work, 0, work, 0)
        if losses[t] > 0 and size > 0 and weights[t] > 0:
            add_outer(matrix, min(weights[t] / alpha, losses[t] / size), points, anchor, work, 0)
            n_updates += 1
    return n_updates


@kernel
def aroma_dense(
    triplets: Array,
    weights: Array,
    losses: Array,
    margin: float,
    alpha: float,
    points: Array,
    work: Array,
    matrix: Array,
    variances: Array,
) -> int:
    n_updates, width = 0, points.shape[1]
    for t in range(len(triplets)):
        anchor = triplets[t, 0]
        subtract(work, 0, points, triplets[t, 1], triplets[t, 2])
        combine(work, 1, points, anchor, matrix)
        losses[t] = max(margin - dot(work, 0, work, 1), 0.0)
        if not (losses[t] > 0 and weights[t] > 0):
            continue
        for k in range(0, width, lanes_of(work)):
            x, v = load(points, anchor * width + k), load(work, k)
            store(work, 2 * width + k, x * x)
            store(work, 3 * width + k, v * v)
        combine(work, 1, work, 2, variances)
        doubt = dot(work, 1, work, 3)
        if not doubt > 0:
            continue
        share = 1 / (doubt + alpha / weights[t])
        gain, shrink = fill(work, losses[t] * share), fill(work, -share)
        for r in range(width):
            entry = fill(work, points[anchor, r])
            for k in range(0, width, lanes_of(work)):
                place = r * width + k
                variance = load(variances, place)
                step = variance * (entry * load(work, k))
                store(matrix, place, multiply_add(gain, step, load(matrix, place)))
                store(variances, place, multiply_add(shrink * step, step, variance))
        n_updates += 1
    return n_updates


@helper
def _merge_difference(
    data: Array, indices: Array, offsets: Array, near: int, far: int, columns: Array, values: Array
) -> int:
    """List the non-zeros of the difference of two sorted rows, and return how many they are."""
    a, b, count = offsets[near], offsets[far], 0
    while a < offsets[near + 1] or b < offsets[far + 1]:
        in_near = a < offsets[near + 1] and (b == offsets[far + 1] or indices[a] <= indices[b])
        in_far = b < offsets[far + 1] and (a == offsets[near + 1] or indices[b] <= indices[a])
        columns[count] = indices[a] if in_near else indices[b]
        values[count] = (data[a] if in_near else 0.0) - (data[b] if in_far else 0.0)
        a, b, count = a + in_near, b + in_far, count + (values[count] != 0)
    return count


@helper
def _gathered(matrix: Array, row: int, columns: Array, values: Array, count: int) -> float:
    product = 0.0
    for k in range(count):
        product += matrix[row, columns[k]] * values[k]
    return product


@kernel
def oasis_sparse(
    triplets: Array,
    weights: Array,
    losses: Array,
    margin: float,
    alpha: float,
    data: Array,
    indices: Array,
    offsets: Array,
    columns: Array,
    values: Array,
    matrix: Array,
) -> int:
    n_updates = 0
    for t in range(len(triplets)):
        anchor, near, far = triplets[t, 0], triplets[t, 1], triplets[t, 2]
        count = _merge_difference(data, indices, offsets, near, far, columns, values)
        lead = anchor_size = size = 0.0
        for a in range(offsets[anchor], offsets[anchor + 1]):
            lead += data[a] * _gathered(matrix, indices[a], columns, values, count)
            anchor_size += data[a] ** 2
        for k in range(count):
            size += anchor_size * values[k] ** 2
        losses[t] = max(margin - lead, 0.0)
        if losses[t] > 0 and size > 0 and weights[t] > 0:
            step = min(weights[t] / alpha, losses[t] / size)
            for a in range(offsets[anchor], offsets[anchor + 1]):
                row, factor = indices[a], step * data[a]
                for k in range(count):
                    matrix[row, columns[k]] += factor * values[k]
            n_updates += 1
    return n_updates


@kernel
def aroma_sparse(
    triplets: Array,
    weights: Array,
    losses: Array,
    margin: float,
    alpha: float,
    data: Array,
    indices: Array,
    offsets: Array,
    columns: Array,
    values: Array,
    matrix: Array,
    variances: Array,
) -> int:
    n_updates = 0
    for t in range(len(triplets)):
        anchor, near, far = triplets[t, 0], triplets[t, 1], triplets[t, 2]
        count = _merge_difference(data, indices, offsets, near, far, columns, values)
        lead = doubt = 0.0
        for a in range(offsets[anchor], offsets[anchor + 1]):
            lead += data[a] * _gathered(matrix, indices[a], columns, values, count)
        losses[t] = max(margin - lead, 0.0)
        if not (losses[t] > 0 and weights[t] > 0):
            continue
        for a in range(offsets[anchor], offsets[anchor + 1]):
            row, x = indices[a], data[a]
            for k in range(count):
                doubt += variances[row, columns[k]] * (x * values[k]) ** 2
        if not doubt > 0:
            continue
        share = 1 / (doubt + alpha / weights[t])
        gain = losses[t] * share
        for a in range(offsets[anchor], offsets[anchor + 1]):
            row, x = indices[a], data[a]
            for k in range(count):
                step = variances[row, columns[k]] * x * values[k]
                matrix[row, columns[k]] += gain * step
                variances[row, columns[k]] -= share * step * step
        n_updates += 1
    return n_updates
