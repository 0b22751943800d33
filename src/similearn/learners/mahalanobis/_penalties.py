"""Penalties by name, and how strongly alpha="auto" weighs each."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.typing import Array
from similearn._utils.validation import check_real, is_auto
from similearn.constraints import Constraints
from similearn.learners._alpha import fade
from similearn.learners._supervision import rows_used
from similearn.optim.penalties import Linear, Penalty
from similearn.optim.terms import inner

from ._shapes import Shape


class Traits(NamedTuple):
    #: Of alpha="auto".
    strength: float
    #: Of the penalty in M, when M₀ and the data scale along with it.
    degree: int


PENALTIES = {
    "squared_frobenius": Traits(0.06, 2),
    "trace": Traits(0.5, 1),
    "l1": Traits(4.0, 1),
    "l21": Traits(4.0, 1),
    "logdet": Traits(1.0, 0),
    "von_neumann": Traits(1.0, 1),
    "laplacian": Traits(3.0, 0),
    "mmd": Traits(3.0, 0),
}
#: alpha="auto" is at most this share of the α at which a norm would leave M at zero.
SHARE_OF_COLLAPSE = 0.1
#: For each penalty tr(CM) that depends on the data, how to compute C.
Costs = Mapping[str, Callable[[Shape], Array]]


class Load(NamedTuple):
    """The weight of some constraints, and the rows that they are on."""

    weight: float
    n_rows: int

    @classmethod
    def of(cls, constraints: Constraints) -> "Load":
        return cls(float(constraints.weights.sum()), rows_used(constraints))


def auto_alpha(name: str, load: Load, rank: int, collapse_at: float = 0.0) -> float:
    """For coordinates in which M₀ is the identity. `collapse_at`, if above 0, would make M zero."""
    alpha = PENALTIES[name].strength * load.weight / load.n_rows * fade(load.n_rows, rank)
    return min(alpha, SHARE_OF_COLLAPSE * collapse_at) if collapse_at > 0 else alpha


def given_alpha(alpha: Any, automatic: float, conversion: float) -> tuple[float, float]:
    """α in the working coordinates, as `automatic` is, and for the features of X."""
    if is_auto(alpha, "alpha"):
        return automatic, automatic / conversion
    return check_real(alpha, "alpha") * conversion, float(alpha)


def choose_penalties(
    shape: Shape,
    load: Load,
    names: tuple[str, ...],
    alpha: Any,
    costs: Costs,
    slope: Array,
) -> tuple[list[Penalty], list[float]]:
    """The penalties in the working coordinates, and their alphas for the features of X.

    `slope` is that of the loss at M = 0.
    """
    given = list(alpha) if isinstance(alpha, list | tuple | np.ndarray) else [alpha] * len(names)
    if len(given) != len(names):
        raise ValueError(f"alpha has {len(given)} values for {len(names)} penalties.")
    penalties, alphas, rank = [], [], shape.space.rank
    for name, value in zip(names, given, strict=True):
        cost = costs[name](shape) if name in costs else None
        conversion = shape.space.unit_conversion(PENALTIES[name].degree)
        if not is_auto(value, "alpha"):
            weight = check_real(value, "alpha") * conversion
        elif cost is not None:
            at_prior = np.sum(cost) if cost.ndim == 1 else np.trace(cost)
            weight = auto_alpha(name, load, rank) * rank / max(at_prior, 1e-6)
        else:
            limit = _collapse_limit(shape, shape.penalty(name, 1), slope)
            weight = auto_alpha(name, load, rank, collapse_at=limit)
        alphas.append(float(weight / conversion))
        if weight:
            penalties.append(shape.penalty(name, weight) if cost is None else Linear(weight, cost))
    return penalties, alphas


def _collapse_limit(shape: Shape, unit: Penalty, slope: Array) -> float:
    """An α up to which the optimum is surely not zero, judged along the steepest direction."""
    if not unit.covers_trace:
        return np.inf
    direction = shape.steepest(slope)
    return -inner(slope, direction) / unit.exact(direction)[0]
