"""Agreement with measured distances."""

from typing import Any

import numpy as np

from similearn._utils.typing import Array, Items
from similearn.constraints import Pairs, Quadruplets
from similearn.constraints.checks import check_supervision
from similearn.search.listed import closeness
from similearn.search.resolve import resolve_metric

_COMPARISONS = 100_000


def stress(model: Any, X: Items, y: Pairs) -> float:
    """The standardised residual sum of squares, from 0 for proportional distances up to 1.

    With d the model's distances and v the measured ones, it is the least ‖f d - v‖ / ‖v‖ over
    the factors f, so the units do not matter. It is often quoted in per cent.

    Parameters
    ----------
    model : distance object, fitted learner or fitted pipeline
    X : collection of items
    y : Pairs
        Their `values` are the measured distances. Their weights count, and their signs do not.

    References
    ----------
    García, Huertas, Melgosa and Cui, "Measurement of the relationship between perceived and
    computed color differences", Journal of the Optical Society of America A, 2007.

    Examples
    --------
    >>> from similearn.metrics import Euclidean
    >>> y = Pairs([[0, 1], [0, 2]], n_samples=3, values=[1.0, 1.0])
    >>> round(stress(Euclidean(), [[0.0], [1.0], [7.0]], y), 9)
    0.6
    """
    metric, X = resolve_metric(model, X)
    if metric.greater_is_closer:
        raise ValueError(f"stress compares distances, and {metric!r} is a similarity.")
    measured = measured_distances(y)
    check_supervision(X, y)
    ours, theirs = np.sqrt(y.weights) * [-closeness(metric, X, y.indices), measured]
    factor = (ours @ theirs) / (ours @ ours or 1.0)
    return float(np.linalg.norm(factor * ours - theirs) / np.linalg.norm(theirs))


def measured_distances(y: Any) -> Array:
    values = y.values if isinstance(y, Pairs) else None
    if values is None or values.ndim != 1 or values.dtype.kind not in "biuf":
        raise ValueError("y must be Pairs whose values are measured distances, a number to a pair.")
    if (values < 0).any():
        raise ValueError(f"A distance cannot be negative, and that of pair {values.argmin()} is.")
    if y.n_constraints and not values[y.weights > 0].any():
        raise ValueError("Every measured distance is zero, so there is nothing to fit or compare.")
    return values.astype(np.float64)


def quadruplets_of_distances(y: Any) -> Quadruplets:
    """Always the same sample of the pairs of pairs that the measurements put in order."""
    values = measured_distances(y)
    drawn = np.random.default_rng(0).choice(len(values), (2, _COMPARISONS if len(values) else 0))
    near, far = drawn[:, values[drawn[0]] < values[drawn[1]]]
    if not len(near):
        raise ValueError("There is nothing to compare: y needs two measured distances that differ.")
    weights = y.weights[near] * y.weights[far]
    return Quadruplets(np.c_[y.indices[near], y.indices[far]], n_samples=len(y), weights=weights)
