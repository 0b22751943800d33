import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.covariance import LedoitWolf

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.parallel import Workers
from similearn.learners.mahalanobis import _prior
from similearn.learners.mahalanobis._itml_solver import BoundedPairsProblem
from support.data import overlapping
from support.oracles import numeric_gradient

PRIOR = np.array([[2.0, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 0.5]])


def tiny(seed=0, weighted=False, **shape):
    X, y = overlapping(seed=seed, **shape)
    pairs = sl.sample_pairs(y, 24, random_state=seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, 24) if weighted else None
    return X, sl.Pairs(pairs.indices, pairs.similar, n_samples=len(X), weights=weights)


def convex_optimum(X, pairs, prior, bounds, alpha, loss):
    """The problem as published, with a slack variable for each pair."""
    d, signs = X.shape[1], np.where(pairs.similar, 1, -1)
    M, slacks = cp.Variable((d, d), PSD=True), cp.Variable(pairs.n_constraints)
    z = X[pairs.indices[:, 0]] - X[pairs.indices[:, 1]]
    squares, limits = cp.sum(cp.multiply(z @ M, z), axis=1), np.where(pairs.similar, *bounds)
    divergence = (
        cp.trace(M @ np.linalg.inv(prior)) - cp.log_det(M) + np.linalg.slogdet(prior)[1] - d
    )
    if loss == "logdet":
        costs = slacks / limits - cp.log(slacks / limits) - 1
        conditions = [cp.multiply(signs, squares - slacks) <= 0]
    else:
        costs, conditions = slacks, [cp.multiply(signs, squares - limits) <= slacks, slacks >= 0]
    problem = cp.Problem(cp.Minimize(pairs.weights @ costs + alpha * divergence), conditions)
    return problem.solve(solver=cp.CLARABEL), M.value


@pytest.mark.parametrize("loss", ["logdet", "hinge"])
@pytest.mark.parametrize("alpha", [0.1, 1, 10])
@pytest.mark.parametrize(("seed", "prior"), [(0, "identity"), (1, PRIOR), (2, np.diag(PRIOR))])
def test_reaches_the_convex_optimum(seed, prior, alpha, loss):
    X, pairs = tiny(seed, weighted=seed > 0)
    matrix = [np.eye(3), PRIOR, np.diag(np.diag(PRIOR))][seed]
    for tol in (1e-3, 1e-6):
        model = sl.ITML(alpha=alpha, prior=prior, loss=loss, scale=None, tol=tol).fit(X, pairs)
        optimum, M = convex_optimum(X, pairs, matrix, model.bounds_, alpha, loss)
        assert model.objective_ == pytest.approx(optimum, rel=tol)
        assert model.objective_ - optimum * (1 + 1e-7) <= model.duality_gap_ <= 1.01 * tol * optimum
    assert_allclose(model.metric_.matrix(), M, atol=1e-2 * abs(M).max())


def test_equals_the_papers_bregman_projections():
    X, pairs = tiny()
    gamma, limits = 0.5, np.where(pairs.similar, 1.0, 9.0)
    M, duals, slacks = np.eye(3), np.zeros(24), limits.copy()
    for c in np.tile(np.arange(24), 500):
        z, sign = X[pairs.indices[c, 0]] - X[pairs.indices[c, 1]], 1 if pairs.similar[c] else -1
        p = z @ M @ z
        step = min(duals[c], sign * gamma / (gamma + 1) * (1 / p - 1 / slacks[c]))
        duals[c] -= step
        slacks[c] *= gamma / (gamma + sign * step * slacks[c])
        M = M + sign * step / (1 - sign * step * p) * np.outer(M @ z, M @ z)
    model = sl.ITML(alpha=1 / gamma, bounds=(1, 9), scale=None, tol=1e-9).fit(X, pairs)
    assert_allclose(model.metric_.matrix(), M, atol=1e-4)


@pytest.mark.parametrize("loss", ["logdet", "hinge"])
def test_gradient(loss):
    X, pairs = tiny(weighted=True)
    with Workers(1) as workers:
        limits = np.where(pairs.similar, 1.0, 4.0)
        problem = BoundedPairsProblem(X, pairs, limits, 0.7, loss, 1e-9, workers)
        A = np.random.default_rng(0).normal(size=(3, 3))
        expected = numeric_gradient(lambda A: problem.evaluate(A, 0.5)[0], A)
        assert_allclose(problem.evaluate(A, 0.5)[1], expected, rtol=1e-5)


def test_default_bounds_are_percentiles_of_squared_prior_distances():
    X, pairs = tiny()
    z = X[pairs.indices[:, 0]] - X[pairs.indices[:, 1]]
    expected = np.percentile(np.sum(z @ PRIOR * z, axis=1), [5, 95])
    for prior in (PRIOR, sl.metrics.Mahalanobis(PRIOR)):
        assert_allclose(sl.ITML(prior=prior).fit(X, pairs).bounds_, expected)


@pytest.mark.parametrize("max_dense", [1000, 5])
def test_wide_data_keep_the_prior_outside_their_span(monkeypatch, max_dense):
    monkeypatch.setattr(_prior, "MAX_DENSE_FEATURES", max_dense)
    X, pairs = tiny(n=12, d=14)
    model = sl.ITML(alpha=1, scale=None, tol=1e-8, warm_start=True).fit(X, pairs)
    assert isinstance(model.metric_.factor, sl.metrics.DiagonalPlusLowRank) == (max_dense == 5)
    M = convex_optimum(X, pairs, np.eye(14), model.bounds_, 1, "logdet")[1]
    assert_allclose(model.metric_.matrix(), M, atol=1e-3)
    assert_allclose(model.fit(X, pairs).metric_.matrix(), M, atol=1e-3)


@pytest.mark.parametrize("d", [5, 60])
def test_covariance_prior_is_ledoit_and_wolfs(d):
    X, y = overlapping(n=40, d=d)
    model = sl.ITML(prior="covariance", alpha=1e12, scale=None, random_state=0).fit(X, y)
    assert_allclose(model.metric_.matrix(), LedoitWolf().fit(X).precision_, atol=1e-5)


def test_a_diagonal_prior_on_wide_data_is_a_scaling():
    X, pairs = tiny(d=5000)
    roots = np.linspace(1, 3, 5000)
    model = sl.ITML(prior=roots**2).fit(X, pairs)
    assert isinstance(model.metric_.factor, sl.metrics.DiagonalPlusLowRank)
    expected = sl.ITML(scale=None).fit(X * roots, pairs).metric_.pairwise(X * roots)
    assert_allclose(model.metric_.pairwise(X), expected, rtol=1e-4)


def test_covariance_prior_is_shrunk_on_singular_data():
    X, y = planted()
    X = np.c_[X, X[:, 0], np.ones(150)]
    model = sl.ITML(prior="covariance", scale=None, random_state=0).fit(X, y)
    assert np.linalg.cond(model.metric_.matrix()) < 1e4
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior": np.diag([1.0, 1, 0])}, "positive definite"),
        ({"prior": np.ones((3, 3))}, "positive definite"),
        ({"prior": np.eye(2)}, "2 features"),
        ({"bounds": (4, 1)}, "u <= v"),
        ({"alpha": 0}, "alpha"),
        ({"loss": "square"}, "loss"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        sl.ITML(**settings).fit(*tiny())


def test_says_when_it_keeps_the_prior():
    X, pairs = tiny()
    with pytest.warns(sl.DataWarning, match="kept its prior"):
        model = sl.ITML(bounds=(1e3, 1e4), scale=None).fit(X, pairs.select(pairs.similar))
    assert_allclose(model.metric_.matrix(), np.eye(3), atol=1e-6)
