"""Mini-batch SGD on a distance or a similarity, in a time that follows the rows' non-zeros.

Whatever a tuple wants small is pᵀMq, for two sums p and q of its rows. For a triplet (i, j, k),
d²(i, j) - d²(i, k) has p = xₖ - xⱼ and q = 2xᵢ - xⱼ - xₖ, and s(i, k) - s(i, j) has p = xᵢ and
q = xₖ - xⱼ. So one loop serves both kinds of metric and of tuple.

The parameters have a row for each feature: a row of M, an entry of its diagonal, or a row of U,
where M = UUᵀ. For M = UVᵀ, the rows of V follow those of U.
"""

import math
from typing import NamedTuple

from similearn._utils.typing import Array

from .compiler import helper, kernel

FULL, LOW_RANK, DIAGONAL = range(3)
HINGE, SMOOTH_HINGE, SQUARED_HINGE, LOGISTIC, CONTRASTIVE = range(5)


class Points(NamedTuple):
    """Dense rows in `table`; or if that has no columns, the arrays of a CSR matrix."""

    table: Array
    data: Array
    indices: Array
    indptr: Array


class Model(NamedTuple):
    form: int
    is_distance: bool
    loss: int
    margin: float
    parameters: Array
    #: One number: the d² or s at which a pair turns from similar to dissimilar.
    threshold: Array
    #: Where the rows of V begin; zero if there is no V.
    offset: int


class Gradient(NamedTuple):
    """A sum over tuples, which is zero outside the rows `touched[:n_touched[0]]`."""

    parameters: Array
    threshold: Array
    touched: Array
    is_touched: Array
    n_touched: Array


class Schedule(NamedTuple):
    learning_rate: float
    alpha: float
    batch_size: int
    #: Where the penalty draws the factors. For the other forms it is the identity.
    prior: Array
    #: For each row, then for the threshold, the sum of its squared gradients.
    squares: Array
    #: For each row, how many steps of the penalty it has taken.
    ages: Array
    #: The steps so far, and the tuples in the mini-batch under way.
    counts: Array


class Scratch(NamedTuple):
    """p and q at `features`; each feature's place in that list, or -1; Uᵀp and Vᵀq."""

    features: Array
    p: Array
    q: Array
    places: Array
    left: Array
    right: Array


@helper
def _shares(is_distance: bool, arity: int, member: int) -> tuple[float, float]:
    """The coefficients of one row of a tuple in p and in q. A pair is taken as similar."""
    if arity == 2:
        if is_distance:
            return (1.0, 1.0) if member == 0 else (-1.0, -1.0)
        return (-1.0, 0.0) if member == 0 else (0.0, 1.0)
    if member == 0:
        return (0.0, 2.0) if is_distance else (1.0, 0.0)
    side = -1.0 if member == 1 else 1.0
    return (side, -1.0) if is_distance else (0.0, side)


@helper
def _combine(points: Points, members: Array, is_distance: bool, scratch: Scratch) -> int:
    """Fill in p and q, and return at how many features."""
    features, p, q, places = scratch.features, scratch.p, scratch.q, scratch.places
    count = points.table.shape[1]
    for k in range(count):
        p[k] = q[k] = 0.0
    for member in range(len(members)):
        row = members[member]
        in_p, in_q = _shares(is_distance, len(members), member)
        if points.table.shape[1]:
            for k in range(count):
                p[k] += in_p * points.table[row, k]
                q[k] += in_q * points.table[row, k]
            continue
        for entry in range(points.indptr[row], points.indptr[row + 1]):
            feature = points.indices[entry]
            if places[feature] < 0:
                places[feature], features[count], p[count], q[count] = count, feature, 0.0, 0.0
                count += 1
            p[places[feature]] += in_p * points.data[entry]
            q[places[feature]] += in_q * points.data[entry]
    for k in range(count):
        places[features[k]] = -1
    return count


@helper
def _project(
    parameters: Array, offset: int, features: Array, values: Array, count: int, out: Array
) -> None:
    for column in range(len(out)):
        out[column] = 0.0
    for k in range(count):
        row, value = offset + features[k], values[k]
        if value != 0:
            for column in range(len(out)):
                out[column] += value * parameters[row, column]


@helper
def _product(model: Model, scratch: Scratch, count: int) -> float:
    """pᵀMq."""
    parameters, features, p, q = model.parameters, scratch.features, scratch.p, scratch.q
    total = 0.0
    if model.form == DIAGONAL:
        for k in range(count):
            total += parameters[features[k], 0] * p[k] * q[k]
    elif model.form == LOW_RANK:
        _project(parameters, 0, features, p, count, scratch.left)
        _project(parameters, model.offset, features, q, count, scratch.right)
        for column in range(len(scratch.left)):
            total += scratch.left[column] * scratch.right[column]
    elif 4 * count > len(parameters):
        _project(parameters, 0, features, p, count, scratch.left)
        for k in range(count):
            total += scratch.left[features[k]] * q[k]
    else:
        for i in range(count):
            if p[i] != 0:
                for k in range(count):
                    total += p[i] * parameters[features[i], features[k]] * q[k]
    return total


@helper
def _touch(gradient: Gradient, row: int) -> None:
    if not gradient.is_touched[row]:
        gradient.is_touched[row] = True
        gradient.touched[gradient.n_touched[0]] = row
        gradient.n_touched[0] += 1


@helper
def _add_to_row(gradient: Gradient, row: int, factor: float, values: Array) -> None:
    if factor != 0:
        _touch(gradient, row)
        sums = gradient.parameters
        for column in range(sums.shape[1]):
            sums[row, column] += factor * values[column]


@helper
def _add_product_gradient(
    model: Model, scratch: Scratch, count: int, is_dense: bool, slope: float, gradient: Gradient
) -> None:
    """Add `slope` times the gradient of the pᵀMq that was just computed."""
    features, p, q = scratch.features, scratch.p, scratch.q
    for i in range(count):
        row, pull = features[i], slope * p[i]
        if model.form == LOW_RANK:
            _add_to_row(gradient, row, pull, scratch.right)
            _add_to_row(gradient, model.offset + row, slope * q[i], scratch.left)
        elif model.form == FULL and is_dense:
            _add_to_row(gradient, row, pull, q)
        elif pull != 0:
            _touch(gradient, row)
            if model.form == DIAGONAL:
                gradient.parameters[row, 0] += pull * q[i]
            else:
                for k in range(count):
                    gradient.parameters[row, features[k]] += pull * q[k]


@helper
def _loss(loss: int, excess: float) -> tuple[float, float]:
    """The value and the derivative, as in `optim.losses`."""
    if loss == LOGISTIC:
        tail = math.exp(-min(abs(excess), 700.0))
        return max(excess, 0.0) + math.log1p(tail), (1.0 if excess > 0 else tail) / (1 + tail)
    if excess <= 0:
        return 0.0, 0.0
    if loss == SQUARED_HINGE:
        return excess * excess, 2 * excess
    if loss == SMOOTH_HINGE:
        return (excess * excess / 2, excess) if excess < 1 else (excess - 0.5, 1.0)
    return excess, 1.0


@kernel
def add_gradient(
    model: Model,
    points: Points,
    rows: Array,
    signs: Array,
    weights: Array,
    losses: Array,
    gradient: Gradient,
    scratch: Scratch,
) -> int:
    """Add the gradient of Σ weight · loss, and return how many tuples have one.

    It only reads the model. For a full distance, the sum has yet to be made symmetric.
    """
    n_active, has_threshold = 0, rows.shape[1] == 2 and model.loss != CONTRASTIVE
    towards = -1.0 if model.is_distance else 1.0
    for t in range(len(rows)):
        count = _combine(points, rows[t], model.is_distance, scratch)
        level = _product(model, scratch, count)
        if has_threshold:
            level += towards * model.threshold[0]
        margin = 0.0 if model.loss == CONTRASTIVE and signs[t] > 0 else model.margin
        losses[t], slope = _loss(model.loss, margin + signs[t] * level)
        slope *= signs[t] * weights[t]
        if slope != 0:
            n_active += 1
            _add_product_gradient(model, scratch, count, points.table.shape[1] > 0, slope, gradient)
            if has_threshold:
                gradient.threshold[0] += towards * slope
    return n_active


@helper
def _catch_up(model: Model, schedule: Schedule, row: int, n_steps: int) -> None:
    """Take the penalty's steps that this row has missed. Its step size was the same in all."""
    missed = n_steps - schedule.ages[row]
    if missed == 0:
        return
    schedule.ages[row] = n_steps
    if schedule.squares[row] == 0 or schedule.alpha == 0:
        return
    step = schedule.learning_rate / math.sqrt(schedule.squares[row])
    kept, parameters = (1 / (1 + step * schedule.alpha)) ** missed, model.parameters
    for column in range(parameters.shape[1]):
        parameters[row, column] *= kept
    if model.form == LOW_RANK:
        for column in range(parameters.shape[1]):
            parameters[row, column] += (1 - kept) * schedule.prior[row, column]
    else:
        parameters[row, row if model.form == FULL else 0] += 1 - kept


@kernel
def catch_up_all(model: Model, schedule: Schedule) -> None:
    for row in range(len(model.parameters)):
        _catch_up(model, schedule, row, schedule.counts[0])


@kernel
def catch_up_read(model: Model, schedule: Schedule, points: Points, rows: Array) -> None:
    """Only the rows of parameters that these tuples read."""
    if points.table.shape[1]:
        catch_up_all(model, schedule)
        return
    for t in range(len(rows)):
        for member in range(rows.shape[1]):
            item = rows[t, member]
            offset = model.offset if member else 0
            for entry in range(points.indptr[item], points.indptr[item + 1]):
                _catch_up(model, schedule, offset + points.indices[entry], schedule.counts[0])


@kernel
def step_threshold(model: Model, schedule: Schedule, gradient: Gradient) -> None:
    slope = gradient.threshold[0] / schedule.batch_size
    schedule.squares[-1] += slope * slope
    if schedule.squares[-1] > 0:
        model.threshold[0] -= schedule.learning_rate * slope / math.sqrt(schedule.squares[-1])
    gradient.threshold[0] = 0.0


@kernel
def take_step(model: Model, schedule: Schedule, gradient: Gradient) -> None:
    """A proximal step on the touched rows, which empties the gradient. Not for a full distance."""
    parameters, sums = model.parameters, gradient.parameters
    for place in range(gradient.n_touched[0]):
        row, square = gradient.touched[place], 0.0
        for column in range(sums.shape[1]):
            square += sums[row, column] * sums[row, column]
        schedule.squares[row] += square / schedule.batch_size**2
        root = schedule.batch_size * math.sqrt(schedule.squares[row])
        step = schedule.learning_rate / root if root > 0 else 0.0
        for column in range(sums.shape[1]):
            parameters[row, column] -= step * sums[row, column]
            sums[row, column] = 0.0
        _catch_up(model, schedule, row, schedule.counts[0] + 1)
        if model.form == DIAGONAL and model.is_distance:
            parameters[row, 0] = max(parameters[row, 0], 0.0)
        gradient.is_touched[row] = False
    step_threshold(model, schedule, gradient)
    gradient.n_touched[0] = schedule.counts[1] = 0
    schedule.counts[0] += 1


@kernel
def descend(
    model: Model,
    schedule: Schedule,
    points: Points,
    rows: Array,
    signs: Array,
    weights: Array,
    losses: Array,
    gradient: Gradient,
    scratch: Scratch,
) -> tuple[int, int]:
    """How many tuples were taken, and how many of them had a gradient.

    For a full distance it returns when a mini-batch is complete, since the step needs LAPACK.
    """
    first = n_active = 0
    is_projected = model.form == FULL and model.is_distance
    while first < len(rows):
        stop = first
        while stop < len(rows) and schedule.counts[1] < schedule.batch_size:
            schedule.counts[1] += weights[stop] != 0
            stop += 1
        batch = rows[first:stop]
        if not is_projected:
            catch_up_read(model, schedule, points, batch)
        n_active += add_gradient(
            model, points, batch, signs[first:stop], weights[first:stop], losses[first:stop],
            gradient, scratch,
        )  # fmt: skip
        first = stop
        if schedule.counts[1] >= schedule.batch_size:
            if is_projected:
                break
            take_step(model, schedule, gradient)
    return first, n_active
