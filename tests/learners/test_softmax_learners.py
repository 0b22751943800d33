"""MCML, NCM and LDM."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

import similearn as sl
from benchmarks.planted_items import planted
from support.convex import assert_optimal, matrix_variable, minimum, squares, tiny
from support.data import accuracy, overlapping

EXACT = {"scale": None, "tol": 1e-6}


def means_of(X, y):
    return np.array([X[y == label].mean(axis=0) for label in np.unique(y)])


def divergence(X, y, M):
    offsets = np.sum((X - means_of(X, y)[y]) ** 2, axis=1)
    relative = M * np.median(offsets[offsets > 0])
    return cp.trace(relative) - cp.log_det(relative) - X.shape[1]


def mcml_objective(X, y, M, alpha):
    total = alpha * divergence(X, y, M) if alpha else 0
    for i in range(len(X)):
        others = np.delete(np.arange(len(X)), i)
        values = squares(X, np.c_[np.full(len(others), i), others], M)
        if (mates := y[others] == y[i]).any():
            total += mates @ values / mates.sum() + cp.log_sum_exp(-values)
    return total


def ncm_objective(X, y, M, alpha):
    total, means = alpha * divergence(X, y, M) if alpha else 0, means_of(X, y)
    for x, label in zip(X, y, strict=True):
        values = cp.sum(cp.multiply((means - x) @ M, means - x), axis=1)
        total += values[label] + cp.log_sum_exp(-values)
    return total


@pytest.mark.filterwarnings("ignore:Fewer than 2 members:similearn.DataWarning")
@pytest.mark.parametrize("alpha", [0, 0.7])
@pytest.mark.parametrize(("cls", "objective"), [(sl.MCML, mcml_objective), (sl.NCM, ncm_objective)])
def test_reaches_the_optimum(cls, objective, alpha):
    X, y = overlapping(n=23, n_classes=4, seed=1)
    X, y[5] = X * [1, 3, 0.5], 4  # One row is alone in its class.
    best = minimum(objective(X, y, matrix_variable(3), alpha))
    model = cls(alpha=alpha, **EXACT).fit(X, y)
    assert_optimal(model, objective(X, y, model.metric_.matrix(), alpha).value, best)
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=2).fit(X, y)
    assert 0 < model.objective_ - best <= model.duality_gap_


def test_mcml_from_a_pilot_fit_in_float32_and_linear_memory():
    X, y = planted(4000)
    exact = sl.MCML(tol=1e-5).fit(X, y)
    tracemalloc.start()
    model = sl.MCML().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # One n x n matrix of float32 is 64 MB.
    assert model.objective_ == pytest.approx(exact.objective_, rel=1e-3)


def test_ncm_predicts_by_the_softmax_over_class_means():
    X, y = planted()
    names = np.array(["c", "a", "b"])[y]
    model = sl.NCM().fit(X, names)
    offsets = (X[:, None] - means_of(X, names)) @ model.components_.T
    expected = softmax(-np.sum(offsets**2, axis=2), axis=1)
    assert_allclose(model.predict_proba(X), expected, atol=1e-12)
    assert_array_equal(model.predict(X), np.array(["a", "b", "c"])[expected.argmax(axis=1)])
    assert cross_val_score(sl.NCM(), X, names, cv=3, scoring="accuracy").min() > 0.9


def test_ncm_takes_new_classes_without_refitting(tmp_path):
    (X, y), (X_test, y_test) = planted(600, n_classes=6), planted(300, n_classes=6, seed=1)
    known = np.isin(y, [0, 1, 3, 5]) & (np.arange(600) < 400)
    model = sl.NCM().fit(X[known], y[known])
    before = model.components_
    sl.save(model.add_classes(sparse.csr_array(X[~known]), y[~known]), tmp_path / "model.slm")
    model = sl.load(tmp_path / "model.slm")
    assert_array_equal(model.components_, before)
    assert_array_equal(model.classes_, range(6))
    assert_array_equal(model.class_counts_, 100)
    assert_allclose(model.means_, means_of(X, y))
    new = np.isin(y_test, [2, 4])
    assert np.mean(model.predict(X_test[new]) == y_test[new]) > 0.8
    with pytest.raises(ValueError, match="type of classes_"):
        model.add_classes(X[:1], ["six"])
    assert len(model.classes_) == len(model.means_) == 6


def test_ncm_on_wide_sparse_rows():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 4
    X = sparse.csr_array(rng.random((200, 20_000)) < 0.001, dtype=float).tolil()
    X[:, :40] = rng.random((200, 40)) < 0.5 * (np.arange(40) % 4 == y[:, None])
    model = sl.NCM(n_components=3).fit(X.tocsr()[:100], y[:100])
    assert np.mean(model.predict(X.tocsr()[100:]) == y[100:]) > 0.9


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("n_components", [2, 4])
def test_ldm_reaches_the_optimum_of_a_generic_solver(n_components, alpha):
    X, y = tiny("pairs", d=4, m=60)
    axes = np.linalg.svd(X - X.mean(axis=0))[2][:n_components]
    weights = np.zeros((2, len(X), len(X)))
    for (i, j), similar, weight in zip(y.indices, y.similar, y.weights, strict=True):
        weights[int(similar), [i, j], [j, i]] = weight
    rows = weights.any(axis=2).all(axis=0)
    differences = X[rows, None] - X
    prior = 3 / np.median(np.sum(differences**2, axis=2)[weights.any(axis=0)[rows]])

    def loss(gamma):
        far, near = np.sum(
            weights[:, rows] * np.exp(-((differences @ axes.T) ** 2) @ gamma), axis=2
        )
        penalty = alpha and alpha * np.sum(gamma / prior - np.log(gamma / prior) - 1)
        return penalty - np.log(near / (near + far)).sum()

    best = minimize(
        loss, np.full(n_components, prior), bounds=[(1e-12, 50)] * n_components, tol=1e-13
    )
    model = sl.LDM(n_components=n_components, alpha=alpha, **EXACT).fit(X, y)
    M = axes @ model.metric_.matrix() @ axes.T
    assert_allclose(axes.T * M.diagonal() @ axes, model.metric_.matrix(), atol=1e-12)
    polished = minimize(loss, M.diagonal(), bounds=[(1e-12, 50)] * n_components, tol=1e-13)
    assert loss(M.diagonal()) < min(best.fun, polished.fun) * (1 + 1e-5)
    assert -model.objective_ == pytest.approx(loss(M.diagonal()))


def test_ldm_keeps_the_modes_of_a_class_apart():
    """Alternating stripes: the two classes have almost the same mean."""
    rng = np.random.default_rng(0)
    stripes = np.arange(800) % 8
    X = np.c_[stripes + 0.15 * rng.normal(size=800), 4 * rng.normal(size=(800, 3))]
    halves = X[:400], stripes[:400] % 2, X[400:], stripes[400:] % 2
    assert accuracy(sl.LDM(scale=None), *halves) > accuracy(None, *halves) + 0.25
