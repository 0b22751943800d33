"""SLLC against the book's (8.10) over a whole matrix."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import similearn as sl
from benchmarks.planted_items import planted
from similearn.metrics import FunctionMetric, LinearKernel, PolynomialKernel
from support.convex import minimum
from support.data import overlapping


def book_objective(M, X, signs, reasonable, scored, alpha, margin):
    goodness = X[scored] @ M @ X[reasonable].T @ signs[reasonable] / (margin * len(reasonable))
    return cp.mean(cp.pos(1 - cp.multiply(signs[scored], goodness))) + alpha * cp.sum_squares(M)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("alpha", "margin"), [(1e-4, 0.1), (0.05, 0.3), (10.0, 1.0)])
@pytest.mark.parametrize(("share", "disjoint"), [(1.0, False), (0.3, False), (0.3, True)])
def test_reaches_the_optimum_over_all_matrices(n_classes, alpha, margin, share, disjoint):
    X, y = overlapping(n=30, n_classes=n_classes)
    X /= 4
    model = sl.SLLC(
        alpha=alpha, margin=margin, reasonable_share=share, disjoint=disjoint, scale=None, tol=1e-7
    )
    reasonable = model.set_params(random_state=0).fit(X, y).reasonable_rows_
    assert len(reasonable) == 30 * share
    scored = np.setdiff1d(np.arange(30), reasonable if disjoint else [])
    found, best = [], []
    for c, metric in enumerate(model.metrics_):
        signs, M = np.where(y == c + (n_classes == 2), 1.0, -1.0), metric.pairwise(np.eye(3))
        problem = X, signs, reasonable, scored, alpha, margin
        found.append(book_objective(M, *problem).value)
        best.append(minimum(book_objective(cp.Variable((3, 3)), *problem)))
        assert model.norm_[c] == pytest.approx(np.linalg.norm(M))
        votes = metric.pairwise(X, X[reasonable]) @ signs[reasonable] / (margin * len(reasonable))
        assert_allclose(model.decision_function(X).reshape(30, -1)[:, c], votes, atol=1e-10)
    assert_allclose(found, best, rtol=1e-6)
    assert model.objective_ == pytest.approx(np.mean(found))
    assert_allclose(model.metric_.pairwise(X), np.mean([m.pairwise(X) for m in model.metrics_], 0))


def test_gap_holds_when_it_stops_short():
    X, y = planted()
    best = sl.SLLC(tol=1e-8).fit(X, y).objective_
    for max_iter in (3, 25, 45):
        with pytest.warns(ConvergenceWarning):
            model = sl.SLLC(tol=1e-12, max_iter=max_iter).fit(X, y)
        assert 0 < model.objective_ - best <= model.duality_gap_ < 1


def test_kernels_equal_their_explicit_features():
    X, y = overlapping(n=30, d=2)
    settings = {"alpha": 0.1, "scale": None, "tol": 1e-8}
    squares = np.c_[X**2, np.sqrt(2) * X.prod(axis=1)]
    for kernel, features in ((LinearKernel(), X), (PolynomialKernel(2, offset=0), squares)):
        expected = sl.SLLC(**settings).fit(features[:20], y[:20]).decision_function(features)
        found = sl.SLLC(kernel=kernel, **settings).fit(X[:20], y[:20]).decision_function(X)
        assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("landmarks", [1000, 30])
def test_kernel_separates_rings(landmarks, tmp_path):
    X, y = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    model = sl.SLLC(kernel="rbf", landmarks=landmarks, random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.98
    assert len(model.metric_.maps[1].landmarks) == min(landmarks, 200)
    assert "the kernel PCA map" in model.read_off_sample_
    sl.save(model, tmp_path / "model.slm")
    assert_array_equal(
        sl.load(tmp_path / "model.slm").decision_function(X), model.decision_function(X)
    )


def test_kernel_on_strings():
    shared = FunctionMetric(lambda a, b: len(set(a) & set(b)), greater_is_closer=True)
    words, y = ["cat", "bat", "hat", "mat", "dog", "log", "fog", "hog"], list("aaaaoooo")
    assert list(sl.SLLC(kernel=shared).fit(words, y).predict(["rat", "cog"])) == ["a", "o"]


def test_equal_sums_give_zero_and_a_warning():
    X, y = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]]), [0, 0, 1, 1]
    with pytest.warns(sl.DataWarning, match="collapsed to one class"):
        model = sl.SLLC().fit(X, y)
    assert (model.objective_, model.duality_gap_, model.norm_[0]) == (1, 0, 0)


def test_sparse_rows_stay_sparse():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = sparse.random_array((200, 300_000), density=2e-5, rng=rng, format="lil")
    X[y == 1, 7] = 1.0
    assert sl.SLLC().fit(X.tocsr()[:100], y[:100]).score(X.tocsr()[100:], y[100:]) == 1


def test_auto_alpha_ignores_the_rows_under_a_declared_radius():
    alphas = [sl.SLLC(radius=20.0).fit(*planted(seed=seed)).alpha_ for seed in (0, 1)]
    assert alphas[0] == alphas[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"disjoint": True}, "reasonable_share"),
        ({"reasonable_share": 1.5}, "reasonable_share"),
        ({"kernel": "rbf", "radius": 1.0}, "radius=None"),
        ({"kernel": max}, "FunctionMetric"),
        ({"margin": 1e200}, "margin"),
        ({"alpha": 0}, "alpha"),
        ({"kernel": "rbf", "landmarks": 0}, "landmarks"),
    ],
)
def test_bad_parameters(settings, message):
    with pytest.raises(ValueError, match=message):
        sl.SLLC(**settings).fit(*planted())


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@parametrize_with_checks([sl.SLLC(kernel="rbf")])
@pytest.mark.thorough
def test_scikit_learn_checks(estimator, check):
    check(estimator)
