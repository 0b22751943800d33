import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.parallel import Workers
from similearn.learners.mahalanobis import _impostors, _lmnn_problem
from similearn.learners.mahalanobis._lmnn_solver import solve
from similearn.search.targets import find_targets
from support.data import accuracy, overlapping
from support.oracles import lmnn_objective, numeric_gradient, target_pairs


def convex_optimum(X, y, targets, mu=0.5, alpha=0):
    M = cp.Variable((X.shape[1],) * 2, PSD=True)

    def squares(pairs):
        z = np.array([X[i] - X[j] for i, j in pairs])
        return cp.sum(cp.multiply(z @ M, z), axis=1)

    triplets = [(i, j, other) for i, j in targets for other in np.flatnonzero(y != y[i])]
    margins = squares([t[:2] for t in triplets]) - squares([t[::2] for t in triplets])
    objective = (1 - mu) * cp.sum(squares(targets)) + mu * cp.sum(cp.pos(1 + margins))
    if alpha:
        relative = M * np.mean([np.sum((X[i] - X[j]) ** 2) for i, j in targets])
        objective += alpha * (cp.trace(relative) - cp.log_det(relative) - X.shape[1])
    return cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)


def published(**settings):
    return sl.LMNN(**{"alpha": 0, "scale": None} | settings)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("mu", "alpha"), [(0.5, 0), (0.9, 0), (0.5, 2)])
def test_reaches_the_convex_optimum(seed, mu, alpha):
    X, y = overlapping(seed=seed)
    targets = target_pairs(X, y, 2)
    optimum = convex_optimum(X, y, targets, mu, alpha)
    settings = {"n_neighbors": 2, "push_weight": mu, "alpha": alpha}
    for tol, reached in ((1e-3, 5e-3), (1e-6, 1e-5)):
        model = published(tol=tol, **settings).fit(X, y)
        assert model.objective_ == pytest.approx(optimum, rel=reached)
        assert model.objective_ - model.duality_gap_ <= optimum * (1 + 1e-6)
    assert model.duality_gap_ < 0.02 * optimum
    if not alpha:
        plain = lmnn_objective(X, y, model.metric_.matrix(), targets, mu)
        assert model.objective_ == pytest.approx(plain, rel=1e-6)


@pytest.mark.parametrize("init", ["auto", "identity", "pca", "lda", "random", np.diag([1e4, 0, 1])])
def test_every_start_reaches_the_same_optimum(init):
    X, y = overlapping(n=30)
    model = published(init=init, tol=1e-5, random_state=0).fit(X, y)
    assert model.objective_ == pytest.approx(convex_optimum(X, y, target_pairs(X, y, 3)), rel=1e-4)


def make_problem(X, y, workers, alpha, n_components):
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    X, starts = X - X.mean(axis=0), np.r_[0, np.cumsum(np.bincount(y))]
    targets = find_targets(X, starts, 3, workers)
    return _lmnn_problem.LargeMarginProblem(
        X, starts, targets, 0.4, alpha, n_components, 1e-6, workers
    )


@pytest.mark.parametrize(("alpha", "n_components"), [(0, 3), (2, 3), (2, 2)])
def test_gradient(alpha, n_components):
    with Workers(1) as workers:
        problem = make_problem(*overlapping(n=30), workers, alpha, n_components)
        A = np.random.default_rng(0).normal(size=(n_components, 3))
        problem.refresh(A, 0.3, guards=5, budget=100)
        expected = numeric_gradient(lambda A: problem.evaluate(A, 0.3)[0], A)
        assert problem.pairs.is_sampled
        assert_allclose(problem.evaluate(A, 0.3)[1], expected, rtol=1e-5)


def test_escapes_a_saddle_of_low_rank():
    X, y = overlapping(n=30)
    with Workers(1) as workers:
        problem = make_problem(X, y, workers, 0, 3)
        solution = solve(problem, np.diag([1.0, 0, 0]), 1000, 1e-5, lambda *note: None)
    optimum = convex_optimum(X, y, target_pairs(X, y, 3), mu=0.4)
    assert solution.objective == pytest.approx(optimum, rel=1e-3)


@pytest.mark.parametrize("n_components", [None, 1])
def test_objective_counts_every_impostor(n_components):
    X, y = overlapping(n=600, d=6, n_classes=5)
    model = published(n_components=n_components).fit(X, y)
    plain = lmnn_objective(X, y, model.metric_.matrix(), target_pairs(X, y, 3))
    assert model.objective_ == pytest.approx(plain, rel=1e-5)


def test_sampled_impostors_past_the_cap(monkeypatch):
    X, y = overlapping(n=900, d=6, n_classes=5)
    exact = published(n_components=1).fit(X, y)
    monkeypatch.setattr(_impostors, "MAX_PAIRS", 60_000)
    sampled = published(n_components=1).fit(X, y)
    plain = lmnn_objective(X, y, sampled.metric_.matrix(), target_pairs(X, y, 3))
    assert sampled.objective_ != pytest.approx(plain, rel=1e-6)
    assert sampled.objective_ == pytest.approx(plain, rel=0.02)
    assert plain == pytest.approx(exact.objective_, rel=0.02)


def test_small_classes_are_impostors_with_fewer_targets():
    X, y = overlapping()
    y[:3] = 3, 4, 4
    with pytest.warns(sl.DataWarning, match=r"2 of the classes \(3, 4\)"):
        model = published(tol=1e-6).fit(X, y)
    assert model.objective_ == pytest.approx(convex_optimum(X, y, target_pairs(X, y, 3)), rel=1e-4)


def test_a_second_pass_picks_targets_under_the_first_metric():
    X, y = overlapping(n=30)
    first = published(tol=1e-6).fit(X, y)
    targets = target_pairs(first.transform(X), y, 3)
    assert set(targets) != set(target_pairs(X, y, 3))
    second = published(tol=1e-6, n_passes=2).fit(X, y)
    assert second.objective_ == pytest.approx(convex_optimum(X, y, targets), rel=1e-4)


def test_without_impostors_the_margin_stops_the_collapse():
    X, y = overlapping(n=30)
    X = X + 1000 * np.eye(3)[y]
    values = published().fit(X, y).metric_.pairwise(X)
    assert values[y[:, None] != y].min() > 0.99


def test_reduces_dimension():
    X, y = planted()
    model = sl.LMNN(n_components=2).fit(X, y)
    assert model.transform(X).shape == (150, 2)
    assert accuracy(model.metric_, X, y, *planted(seed=1)) > 0.9


def test_scale_auto_is_standardising_first():
    X, y = load_wine(return_X_y=True)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    folded = sl.LMNN(tol=1e-6).fit(X, y).metric_.pairwise(X)
    explicit = sl.LMNN(tol=1e-6, scale=None).fit(standard, y).metric_.pairwise(standard)
    assert_allclose(folded, explicit, rtol=1e-2)


def test_warns_when_the_targets_are_copies():
    X, y = overlapping()
    with pytest.warns(sl.DataWarning, match="exact copies"):
        model = sl.LMNN().fit(np.tile(X, (5, 1)), np.tile(y, 5))
    assert model.metric_.pairwise(X)[y[:, None] != y].min() > 0.1


def test_a_small_objective_is_solved_to_the_same_share():
    X, y = overlapping(n=24, d=5)
    X = X + 20 * np.eye(5)[y]
    optimum = convex_optimum(X, y, target_pairs(X, y, 3))
    assert optimum < 0.2
    assert published().fit(X, y).objective_ == pytest.approx(optimum, rel=0.01)


def test_warns_when_zero_is_the_optimum():
    with pytest.warns(sl.DataWarning, match="collapsed"):
        published().fit(np.arange(8.0)[:, None], np.arange(8) % 2)
