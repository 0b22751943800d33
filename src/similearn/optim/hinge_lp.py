"""The linear programs of a hinge loss with an L1 norm, solved exactly by HiGHS.

    minimise  mean [targets - rows @ atoms @ x]₊  +  penalty ‖x‖₁,   x in an L1 ball or a box

HiGHS gets the dual, which has a constraint for each variable, not for each row. Rows on the same
side of their corner are merged, and variables that would stay at zero are left out. Both are
refined until the small program's solution is optimal for the whole.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from similearn._utils.typing import Array, Matrix

# Up to these sizes a program is solved whole. Past them, it grows by about as much each round.
_ROWS, _VARIABLES = 1500, 150
# HiGHS meets its constraints to 1e-7, so less than this is not a violation.
_SLACK = 1e-9
# The most that preferring a small norm may add to the objective.
_TIE_BREAK = 1e-5


class Region(ABC):
    """Where x may lie. It contains zero."""

    @abstractmethod
    def dual(self, variables: Array, penalty: float, unit: float) -> dict[str, Any]:
        """The dual's own unknowns z, for x times `unit`, as arguments of `linprog`.

        The slopes of the loss must equal `A_eq` @ z, at a price of `c` @ z.
        """

    @abstractmethod
    def gains(self, slopes: Array, variables: Array, penalty: float) -> Array:
        """The rate at which each variable at zero could lower the objective."""

    @abstractmethod
    def hold(self, x: Array) -> Array:
        """x, moved inside from wherever the solver's tolerance left it."""


@dataclass(frozen=True)
class Ball(Region):
    """‖x‖₁ ≤ `budget`, which may be infinite."""

    budget: float

    def dual(self, variables: Array, penalty: float, unit: float) -> dict[str, Any]:
        n, identity = len(variables), sparse.eye_array(len(variables))
        if self.budget == np.inf:
            return {
                "c": np.zeros(n),
                "A_eq": identity,
                "bounds": np.tile([-penalty, penalty], (n, 1)),
            }
        # |slope| ≤ penalty + t, where t is the price of the budget.
        return {
            "c": np.r_[np.zeros(n), self.budget * unit],
            "A_eq": sparse.eye_array(n, n + 1),
            "A_ub": sparse.hstack([sparse.vstack([identity, -identity]), -np.ones((2 * n, 1))]),
            "b_ub": np.full(2 * n, penalty),
            "bounds": np.r_[np.tile([-np.inf, np.inf], (n, 1)), [[0, np.inf]]],
        }

    def gains(self, slopes: Array, variables: Array, penalty: float) -> Array:
        return abs(slopes) - abs(slopes[variables]).max(initial=penalty)

    def hold(self, x: Array) -> Array:
        return x * (self.budget / size) if (size := abs(x).sum()) > self.budget else x


@dataclass(frozen=True)
class Box(Region):
    """`low` ≤ x ≤ `high`, entry by entry, with `low` ≤ 0 ≤ `high`."""

    low: Array
    high: Array

    def dual(self, variables: Array, penalty: float, unit: float) -> dict[str, Any]:
        # A slope is free up to the penalty. Past it, x goes to a wall, at the wall's price.
        n, identity = len(variables), sparse.eye_array(len(variables))
        return {
            "c": np.r_[np.zeros(n), self.high[variables], -self.low[variables]] * unit,
            "A_eq": sparse.hstack([identity, identity, -identity]),
            "bounds": np.repeat([[-penalty, penalty], [0, np.inf], [0, np.inf]], n, axis=0),
        }

    def gains(self, slopes: Array, variables: Array, penalty: float) -> Array:
        return np.maximum(slopes * (self.high > 0), -slopes * (self.low < 0)) - penalty

    def hold(self, x: Array) -> Array:
        return np.clip(x, self.low, self.high)


def minimise_hinge(
    rows: Matrix,
    targets: Array,
    region: Region,
    *,
    penalty: float = 0.0,
    atoms: Matrix | None = None,
    start: Array | None = None,
) -> Array:
    """The x of the problem above. A `start` near it saves time."""

    def excess_at(x: Array) -> Array:
        return targets - rows @ (x if atoms is None else atoms @ x)

    def slopes_of(duals: Array) -> Array:
        return duals @ rows if atoms is None else duals @ rows @ atoms

    n_rows, width = rows.shape[0], (rows if atoms is None else atoms).shape[1]
    price = penalty * n_rows  # The solver sums the loss.
    if start is None and n_rows > _ROWS:
        part = np.random.default_rng(0).permutation(n_rows)[: n_rows // 4]
        start = minimise_hinge(rows[part], targets[part], region, penalty=penalty, atoms=atoms)
    x = np.zeros(width) if start is None else start
    groups = _refined(np.zeros(n_rows, int), excess_at(x))
    slopes = slopes_of(1.0 * (excess_at(x) > 0))
    variables = _largest(abs(slopes), _VARIABLES)
    if np.count_nonzero(x) <= 2 * n_rows:  # Or the start says little of which are needed.
        variables = np.union1d(variables, np.flatnonzero(x))
    while True:
        merge = sparse.csr_array((np.ones(n_rows), (groups, np.arange(n_rows))))
        merged = merge @ rows
        merged = merged[:, variables] if atoms is None else merged @ atoms[:, variables]
        x = np.zeros(width)
        x[variables], duals = _solve_dual(merged, merge @ targets, region, variables, price)

        slopes, excess = slopes_of(duals[groups]), excess_at(x)
        gains = region.gains(slopes, variables, price)
        gains[variables] = -np.inf
        is_wanting = gains.max() > _SLACK * abs(slopes).max()
        hidden = np.maximum(excess, 0).sum() - np.maximum(merge @ excess, 0).sum()
        if not is_wanting and hidden <= _SLACK * n_rows:
            return region.hold(x)
        if is_wanting:  # Those that nearly gain come too, which saves rounds.
            variables = np.union1d(variables, _largest(gains, _VARIABLES))
        groups = _refined(groups, excess)


def fit_separator(
    features: Matrix,
    signs: Array,
    atoms: Matrix | None = None,
    *,
    penalty: float = 0.0,
    budget: float = np.inf,
    start: Array | None = None,
) -> Array:
    """The book's (8.9), averaged: the coefficients of the similarities `features` @ `atoms`.

    Without a penalty, separable rows have many solutions. One of about the least norm is taken.
    """
    penalty = penalty or _TIE_BREAK / budget
    rows = sparse.diags_array(signs) @ features
    return minimise_hinge(
        rows, np.ones(len(signs)), Ball(budget), penalty=penalty, atoms=atoms, start=start
    )


def _solve_dual(
    rows: Matrix, targets: Array, region: Region, variables: Array, penalty: float
) -> tuple[Array, Array]:
    """x, and each row's dual in [0, 1]."""
    n_rows, unit = len(targets), abs(rows).max() or 1.0
    unit /= max(1.0, abs(targets).max())
    own = region.dual(variables, penalty / unit, unit)
    if "A_ub" in own:
        own["A_ub"] = sparse.hstack([sparse.csc_array((len(own["b_ub"]), n_rows)), own["A_ub"]])
    own["c"] = np.r_[-targets, own["c"]]
    own["A_eq"] = sparse.hstack([sparse.csc_array(rows.T / unit), -own["A_eq"]])
    own["bounds"] = np.r_[np.tile([0.0, 1.0], (n_rows, 1)), own["bounds"]]
    # The simplex method is the faster on few variables. Either may succeed where the other fails.
    for method in ("highs-ds", "highs-ipm")[:: 1 if len(variables) <= 2 * _VARIABLES else -1]:
        result = linprog(
            **own, b_eq=np.zeros(len(variables)), method=method, options={"presolve": False}
        )
        if result.success:
            return -result.eqlin.marginals / unit + 0.0, result.x[:n_rows]
    raise ValueError(
        f"The linear program is too ill-conditioned to solve ({result.message}). "
        "Use scale='auto', or a larger margin or alpha."
    )


def _refined(groups: Array, excess: Array) -> Array:
    """Split each group by the sign of its rows, and set apart those nearest their corner."""
    keys = 2 * groups + (excess > 0)
    # About as many as a fit to a quarter of the rows puts on the wrong side.
    nearest = _largest(-abs(excess), max(_ROWS, int(3 * len(excess) ** (2 / 3))))
    keys[nearest] = -1 - np.arange(len(nearest))
    return np.unique(keys, return_inverse=True)[1]


def _largest(values: Array, count: int) -> Array:
    return np.sort(np.argsort(-values, kind="stable")[:count])
