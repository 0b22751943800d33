"""GuoYing against CVXPY, on the book's (8.11) and (8.12) with all their n² similarities."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NearestCentroid
from sklearn.utils.estimator_checks import check_estimator

import similearn as sl
from benchmarks.planted_items import planted
from similearn import GuoYing
from similearn.optim.goodness import GoodnessLoss
from support.convex import assert_optimal, minimum
from support.data import overlapping
from support.norms import NORMS, penalty
from support.oracles import numeric_gradient


def tiny(n_classes=2, n=24, d=3):
    X, y = overlapping(n, d, n_classes)
    return X * np.linspace(0.2, 0.8, d) + 0.1, y


def precise(**settings):
    return GuoYing(**({"alpha": 0.02, "margin": 0.3, "scale": None, "tol": 1e-6} | settings))


def problems(y):
    return [np.where(y == c, 1.0, -1.0) for c in ([1] if y.max() == 1 else range(y.max() + 1))]


def similarity_objective(model, X, signs, M):
    votes = (X @ M @ X.T) @ signs / (model.margin * len(X))
    return cp.mean(cp.pos(1 - cp.multiply(signs, votes))) + model.alpha * penalty(model.penalty, M)


def reached_and_best(model, X, y):
    reached, best = [], []
    for metric, signs in zip(model.metrics_, problems(y), strict=True):
        M = cp.Variable((X.shape[1],) * 2, PSD=True)
        best.append(minimum(similarity_objective(model, X, signs, M)))
        found = cp.Constant(metric.metric.matrix())
        reached.append(similarity_objective(model, X, signs, found).value)
    return np.mean(reached), np.mean(best)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("norm", NORMS)
def test_similarity_reaches_the_optimum(norm, n_classes):
    X, y = tiny(n_classes)
    model = precise(penalty=norm).fit(X, y)
    assert_optimal(model, *reached_and_best(model, X, y))
    assert model.duality_gap_ < 1e-4
    matrices = [metric.metric.matrix() for metric in model.metrics_]
    unsquared = norm.removeprefix("squared_")
    assert_allclose(model.norm_, [penalty(unsquared, cp.Constant(M)).value for M in matrices])
    assert_allclose(model.metric_.metric.matrix(), np.mean(matrices, axis=0), atol=1e-12)
    assert_allclose(model.feature_weights_, np.diag(np.mean(matrices, axis=0)))

    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(max_iter=10).fit(X, y)
    reached, best = reached_and_best(model, X, y)
    assert 1e-6 < reached - best <= model.duality_gap_


@pytest.mark.parametrize("norm", ["frobenius", "squared_frobenius", "trace"])
def test_wide_rows_reach_the_optimum_over_all_their_features(norm):
    X, y = tiny(n=8, d=11)
    model = precise(penalty=norm, alpha=0.5).fit(X, y)
    assert_optimal(model, *reached_and_best(model, X, y))


@pytest.mark.parametrize("margin", [0.3, 3.0])
@pytest.mark.parametrize("norm", ["frobenius", "l1", "l21"])
def test_classifier_reaches_the_optimum(norm, margin):
    X, y = tiny(3)
    model = precise(penalty=norm, margin=margin, alpha=0.003, tol=1e-3).fit(X, y)
    decisions = model.decision_function(X).T
    for metric, signs, coef, decision in zip(
        model.metrics_, problems(y), model.coef_, decisions, strict=True
    ):
        similarities, weights = metric.pairwise(X), cp.Variable(len(X))
        margins = cp.multiply(signs, similarities @ cp.multiply(weights, signs))
        best = minimum(cp.mean(cp.pos(1 - margins)), [cp.norm1(weights) <= 1 / margin])
        risk = np.maximum(1 - signs * decision, 0).mean()
        assert risk == pytest.approx(best, abs=2e-5)
        assert abs(coef).sum() <= (1 + 1e-12) / margin
        assert_allclose(decision, metric.pairwise(X, model.landmarks_) @ coef, atol=1e-12)
        # The step from theorem 8.35 to 8.39: equal weights are feasible.
        votes = similarities @ signs / (margin * len(X))
        assert risk <= np.maximum(1 - signs * votes, 0).mean() + 2e-5


def test_gradient():
    (X, y), rng = tiny(), np.random.default_rng(0)
    loss, point = GoodnessLoss(X, 2.0 * y - 1, rng.normal(size=3)), rng.normal(size=(2, 3))
    assert_allclose(loss(point)[1], numeric_gradient(lambda p: loss(p)[0], point), atol=1e-7)
    assert_allclose(loss(point)[1], 2 * point @ loss.tangent(point).slope)


@pytest.mark.parametrize("norm", NORMS)
def test_the_norm_meets_its_a_priori_bound_on_two_opposite_points(norm):
    X, y = np.array([[1.0], [1.0], [-1.0], [-1.0]]), [0, 0, 1, 1]
    alpha = 0.5 if norm == "squared_frobenius" else 0.99
    bound = 1 / np.sqrt(2 * alpha) if norm == "squared_frobenius" else 1 / alpha
    model = precise(penalty=norm, alpha=alpha, margin=1.0).fit(X, y)
    assert 0.98 * bound < model.norm_[0] < 1.002 * bound


@pytest.mark.parametrize("norm", NORMS)
def test_equal_class_means_give_zero_and_a_warning(norm):
    X, y = np.array([[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]]), [0, 0, 1, 1]
    with pytest.warns(sl.DataWarning, match="collapsed to zero"):
        model = GuoYing(penalty=norm).fit(X, y)
    assert (model.objective_, model.duality_gap_, model.norm_[0]) == (1, 0, 0)
    assert model.coef_.shape == (1, 0)
    assert_array_equal(model.decision_function(X), np.zeros(4))


@pytest.mark.parametrize("norm", ["frobenius", "l1", "l21", "trace"])
def test_a_large_alpha_collapses_with_a_warning(norm):
    with pytest.warns(sl.DataWarning, match="collapsed to zero"):
        model = GuoYing(penalty=norm, alpha=100.0).fit(*tiny())
    assert model.objective_ == pytest.approx(1)


def test_a_declared_radius_takes_nothing_from_the_sample():
    X, y = tiny(n=40)
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    radius = np.quantile(lengths, 0.8)
    in_ball = X / np.maximum(lengths, radius)
    model, plain = precise(radius=radius).fit(X, y), precise().fit(in_ball, y)
    assert_allclose(model.metric_.pairwise(X), plain.metric_.pairwise(in_ball), atol=5e-3)
    assert all((landmark == X).all(axis=1).any() for landmark in model.landmarks_)
    first, second = (GuoYing(radius=radius).fit(rows, y) for rows in (X, X / 2))
    assert first.alpha_ == second.alpha_
    assert first.read_off_sample_ == ()
    assert "the radius" in GuoYing().fit(X, y).read_off_sample_


@pytest.mark.parametrize("norm", NORMS)
def test_learns_at_its_defaults(norm):
    (X, y), (X_test, y_test) = planted(), planted(seed=1)
    units = 10.0 ** np.arange(6)
    assert GuoYing(penalty=norm).fit(X * units, y).score(X_test * units, y_test) > 0.95


@pytest.mark.parametrize("norm", ["l1", "l21"])
def test_sparse_norms_drop_features(norm):
    model = GuoYing(penalty=norm, alpha=0.05).fit(*planted(n_classes=2, oblique=False))
    assert model.feature_weights_[0] > 0
    assert np.count_nonzero(model.feature_weights_) < 4


@pytest.mark.parametrize(("n", "d"), [(15_000, 4), (40, 20_000)])
def test_memory_is_linear_in_the_rows_and_the_features(n, d):
    X, y = overlapping(n, d, n_classes=2)
    tracemalloc.start()
    model = GuoYing().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # A square matrix of either size takes gigabytes.
    assert model.score(X, y) > NearestCentroid().fit(X, y).score(X, y) - 0.01


def test_wide_rows_are_refused_under_a_norm_that_needs_the_features(monkeypatch):
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "4e9")
    with pytest.raises(MemoryError, match="Frobenius"):
        GuoYing(penalty="l1").fit(*overlapping(n=9, d=20_000))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("norm", ["frobenius", "l21"])
def test_warm_start_resumes(norm):
    X, y = planted()
    model = GuoYing(penalty=norm, warm_start=True).fit(X, y)
    best, cold = model.objective_, GuoYing(penalty=norm, max_iter=1).fit(X, y).objective_
    assert abs(model.set_params(max_iter=1).fit(X, y).objective_ - best) < (cold - best) / 20
    with pytest.raises(ValueError, match="warm_start"):
        model.fit(X[:, :3], y)


@pytest.mark.parametrize(
    ("name", "value"),
    [("penalty", "l2"), ("alpha", 0), ("margin", 0), ("constant", -1), ("radius", 0), ("scale", 1)],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        GuoYing(**{name: value}).fit(*tiny())


def test_sparse_input_is_refused():
    X, y = tiny()
    with pytest.raises(TypeError, match=r"sparse.*TruncatedSVD"):
        GuoYing().fit(sparse.csr_array(X), y)


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@pytest.mark.thorough
def test_scikit_learn_checks():
    check_estimator(GuoYing(), on_skip=None)
