"""MLKR, against leave-one-out kernel regression written plainly."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import softmax

import similearn as sl
from similearn._utils.parallel import Workers
from similearn.learners.mahalanobis._stochastic import NeighbourObjective
from similearn.optim.softmax import softmax_regression


def waves(n=200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    return X, np.sin(X[:, 0] + X[:, 1]) + 0.1 * rng.normal(size=n)


def squared_error(X, y, L):
    squares = cdist(X @ L.T, X @ L.T, "sqeuclidean") + np.diag(np.full(len(X), np.inf))
    return np.sum((softmax(-squares, axis=1) @ y - y) ** 2)


@pytest.mark.parametrize(("n", "n_rows", "size"), [(3, 6, 1), (37, 2, 0.5), (150, 6, 2)])
def test_value_and_gradient(n, n_rows, size):
    (X, y), L = waves(n), size * np.random.default_rng(1).normal(size=(n_rows, 6))
    with Workers(1) as workers:
        objective = NeighbourObjective(X, partial(softmax_regression, targets=y), L, 0, workers)
        value, gradient = objective(L)
    assert value == pytest.approx(squared_error(X, y, L))
    expected = approx_fprime(L.ravel(), lambda flat: squared_error(X, y, flat.reshape(L.shape)))
    assert_allclose(gradient.ravel(), expected, atol=1e-4)


def test_it_ends_at_a_local_minimum_of_the_published_loss():
    X, y = waves(60)
    model = sl.MLKR(n_components=1, alpha=0, scale=None, tol=1e-10).fit(X, 50 * y)
    L = model.components_
    assert model.objective_ == pytest.approx(squared_error(X, 50 * y, L))
    for step in np.random.default_rng(0).normal(0, 1e-2, (20, 1, 6)):
        assert squared_error(X, 50 * y, L + step) > model.objective_


@pytest.mark.parametrize("n_components", [None, 1])
def test_it_learns_what_the_target_depends_on(n_components):
    train, test = waves(), waves(seed=1)
    learned = sl.NeighborsRegressor(sl.MLKR(n_components=n_components)).fit(*train)
    assert learned.score(*test) > 0.9 > 0.7 > sl.NeighborsRegressor().fit(*train).score(*test)
    plain = sl.evaluation.comparison_accuracy(sl.metrics.Euclidean(), *test)
    assert learned.learner_.score(*test) > plain + 0.15


def test_the_units_of_the_target_do_not_matter():
    X, y = waves()
    expected = sl.MLKR().fit(X, y).metric_.matrix()
    for moved in (1e-100 * y, 1e6 + y):
        assert_allclose(
            sl.MLKR().fit(X, moved).metric_.matrix(), expected, atol=0.03 * expected.max()
        )


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
def test_rows_without_a_target_are_skipped(missing):
    X, y = waves()
    with pytest.warns(sl.DataWarning, match="20 rows have no label"):
        model = sl.MLKR().fit(X, [missing] * 20 + y[20:].tolist())
    assert_array_equal(model.components_, sl.MLKR().fit(X[20:], y[20:]).components_)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full(200, 0.1), "only one value"),
        (np.full(200, np.nan), "no labelled row"),
        (["a", "b"] * 100, "real values.*NCA"),
        (np.r_[np.arange(199), np.inf], "infinity at row 199"),
        (np.arange(199), "inconsistent lengths"),
    ],
)
def test_useless_targets(y, message):
    with pytest.raises(ValueError, match=message):
        sl.MLKR().fit(waves()[0], y)


def test_the_score_counts_triplets_in_the_order_of_their_targets():
    X, y = waves(12)
    distances, gaps = cdist(X, X), abs(y[:, None] - y)
    ordered = (gaps[:, :, None] < gaps[:, None]) & ~np.eye(12, dtype=bool)[:, :, None]
    expected = np.mean((distances[:, :, None] < distances[:, None])[ordered])
    found = sl.evaluation.comparison_accuracy(sl.metrics.Euclidean(), X, y)
    assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_memory_is_linear():
    sl.MLKR().fit(*waves())
    tracemalloc.start()
    sl.MLKR(max_iter=2).fit(*waves(5000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # One 5000 x 5000 matrix is 100 MB in float32.
