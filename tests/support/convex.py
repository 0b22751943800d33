"""Tiny problems, and their objectives written for CVXPY with none of the library's code."""

import warnings

import cvxpy as cp
import numpy as np

import similearn as sl

LOSSES = {
    "hinge": cp.pos,
    "smooth_hinge": lambda e: cp.huber(cp.pos(e), 1) / 2,
    "squared_hinge": lambda e: cp.square(cp.pos(e)),
    "logistic": cp.logistic,
    "exponential": cp.exp,
}


def tiny(kind, seed=0, n=14, d=3, m=30):
    """Correlated columns of unequal scales, and weighted constraints that a metric mostly meets."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) @ (np.eye(d) + 0.4 * rng.normal(size=(d, d))) * 1.5 ** np.arange(d)
    hidden = X @ rng.normal(size=(d, d)) / 1.5 ** np.arange(d)
    rows = np.array([rng.choice(n, 4, replace=False) for _ in range(10 * m)])
    rows = rows[np.sort(np.unique(np.sort(rows[:, :2]), axis=0, return_index=True)[1])[:m]]
    weights, flips = rng.uniform(0.5, 2, m), rng.random(m) < 0.15
    if kind == "triplets":
        rows = rows[:, [0, 1, 0, 2]]
    near, far = (np.sum((hidden[a] - hidden[b]) ** 2, axis=1) for a, b in rows.T.reshape(2, 2, m))
    if kind == "pairs":
        similar = (near < np.median(near)) ^ flips
        return X, sl.Pairs(rows[:, :2], similar, n_samples=n, weights=weights)
    rows = np.where(((near > far) ^ flips)[:, None], rows[:, [2, 3, 0, 1]], rows)
    if kind == "triplets":
        return X, sl.Triplets(rows[:, [0, 1, 3]], n_samples=n, weights=weights)
    return X, sl.Quadruplets(rows, n_samples=n, weights=weights)


def squares(X, pairs, M):
    differences = X[pairs[:, 0]] - X[pairs[:, 1]]
    return cp.sum(cp.multiply(differences @ M, differences), axis=1)


def near_and_far(y):
    return y.indices[:, :2], y.indices[:, [0, 2] if y.kind == "triplets" else [2, 3]]


def excess(X, y, M, margin=1, threshold=None):
    if y.kind == "pairs":
        return margin + cp.multiply(2.0 * y.similar - 1, squares(X, y.indices, M) - threshold)
    near, far = near_and_far(y)
    return margin + squares(X, near, M) - squares(X, far, M)


def matrix_variable(d, form="full"):
    return (
        cp.diag(cp.Variable(d, nonneg=True))
        if form == "diagonal"
        else cp.Variable((d, d), PSD=True)
    )


def minimum(objective, constraints=()):
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    with warnings.catch_warnings(action="ignore"):
        problem.solve(solver="CLARABEL", canon_backend="SCIPY")
    assert problem.status.startswith("optimal")
    return problem.value


def assert_optimal(model, value_at_model, best, sign=1, tolerance=2e-5):
    """The model's matrix reaches `best`, and it reports that value and a gap that holds."""
    unit = max(abs(best), 1e-3)
    assert abs(value_at_model - best) < tolerance * unit
    assert abs(sign * model.objective_ - value_at_model) < 1e-7 * unit
    assert 0 <= model.residual_ <= 10 * model.tol
    if hasattr(model, "duality_gap_"):
        assert value_at_model - best <= model.duality_gap_ + 1e-6 * unit
