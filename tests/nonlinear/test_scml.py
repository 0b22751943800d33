import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.parallel import Workers
from similearn.learners.local._local_composition import LocalComposition
from similearn.optim.comparisons import Comparisons
from support.convex import assert_optimal, minimum, near_and_far, tiny
from support.data import accuracy, overlapping
from support.oracles import numeric_gradient

EXACT = {"scale": None, "tol": 1e-6, "max_iter": 20_000, "random_state": 0}


def features(X, y, basis):
    """Each triplet's near minus far squared length along each direction."""
    near, far = (((X[a] - X[b]) @ basis.T) ** 2 for a, b in (p.T for p in near_and_far(y)))
    return near - far


def unit_basis(model):
    """The directions at length 1, and their weights."""
    lengths = np.linalg.norm(model.basis_, axis=1)
    return model.basis_ / lengths[:, None], model.weights_ * lengths**2


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("alpha", [0.1, 3.0])
def test_global_reaches_the_optimum_of_the_linear_program(alpha, given):
    X, y = tiny("triplets")
    basis = np.random.default_rng(0).normal(size=(10, 3)) if given else None
    model = sl.SCML(alpha=alpha, n_basis=12, basis=basis, **EXACT).fit(X, y)
    basis, weights = unit_basis(model)

    def objective(w):
        return y.weights @ cp.pos(1 + features(X, y, basis) @ w) + alpha * cp.sum(w)

    best = minimum(objective(cp.Variable(len(basis), nonneg=True)))
    assert_optimal(model, objective(weights).value, best)
    assert_allclose(model.metric_.matrix(), basis.T * weights @ basis, atol=1e-12)
    assert 0 < np.count_nonzero(weights) < len(weights)


def two_tasks():
    (X, first), (Z, second) = tiny("triplets"), tiny("triplets", seed=1, m=20)
    rows, weights = np.r_[first.indices, second.indices + 14], np.r_[first.weights, second.weights]
    return np.r_[X, Z], sl.Triplets(rows, n_samples=28, weights=weights), np.repeat(["b", "a"], 14)


@pytest.mark.parametrize("alpha", [0.3, 5.0])
def test_multi_task_reaches_the_convex_optimum(alpha):
    X, y, tasks = two_tasks()
    model = sl.SCML(alpha=alpha, n_basis=12, **EXACT).fit(X, y, sample_task=tasks)
    (basis, weights), own = unit_basis(model), tasks[y.indices[:, 0]]

    def objective(W):
        table, total = features(X, y, basis), alpha * cp.sum(cp.norm(W, axis=0))
        for row, name in enumerate("ab"):
            shares = y.weights[own == name] / y.weights[own == name].sum() * y.weights.sum() / 2
            total += shares @ cp.pos(1 + table[own == name] @ W[row])
        return total

    best = minimum(objective(cp.Variable(weights.shape, nonneg=True)))
    assert_optimal(model, objective(cp.Constant(weights)).value, best)
    for row, name in enumerate("ab"):
        assert_allclose(model.metrics_[name].matrix(), basis.T * weights[row] @ basis, atol=1e-12)
    assert_allclose(model.metric_.matrix(), basis.T * weights.mean(axis=0) @ basis, atol=1e-12)
    assert not weights.any(axis=0).all()


def conflicting_tasks(seed=0):
    """The same columns and label names; each task's classes lie along its own column."""
    X, tasks = np.random.default_rng(seed).normal(size=(300, 5)), np.arange(300) % 2
    return X, X[np.arange(300), tasks] > 0, tasks


def test_each_task_gets_its_own_metric():
    X, y, tasks = conflicting_tasks()
    model = sl.SCML(random_state=0)
    images = model.fit_transform(X, y, sample_task=tasks)
    for task, metric in model.metrics_.items():
        assert np.diag(metric.matrix())[task] > metric.matrix().trace() / 2
        assert_allclose(images[tasks == task], metric.transform(X[tasks == task]))
    frame = model.set_output(transform="pandas").transform(pd.DataFrame(X), sample_task=tasks)
    assert_array_equal(frame, images)
    assert not hasattr(model.fit(X, y), "metrics_")


def test_tasks_are_scored_apart():
    (X, y, tasks), new = conflicting_tasks(), conflicting_tasks(seed=1)
    model = sl.SCML(random_state=0).fit(X, y, sample_task=tasks)
    own = [
        sl.evaluation.comparison_accuracy(model.metrics_[t], new[0][tasks == t], new[1][tasks == t])
        for t in (0, 1)
    ]
    assert model.score(*new[:2], sample_task=tasks) == pytest.approx(np.mean(own))
    with pytest.raises(ValueError, match="needs sample_task"):
        model.score(X, y)


def test_local_alpha_is_in_the_units_of_x_and_can_collapse():
    X, y = planted()
    model = sl.SCML(form="local", n_basis=20, scale=None, random_state=0).fit(X / 1000, y)
    objective = model.objective_
    assert model.set_params(alpha=model.alpha_).fit(X / 1000, y).objective_ == pytest.approx(
        objective, rel=0.01
    )
    with pytest.warns(sl.DataWarning, match="collapsed"):
        model.set_params(alpha=1e6).fit(X, y)


def test_one_task_is_the_global_problem():
    X, y = planted()
    one = sl.SCML(random_state=0).fit(X, y, sample_task=["only"] * 150)
    expected = sl.SCML(random_state=0).fit(X, y).metric_.matrix()
    assert_allclose(one.metrics_["only"].matrix(), expected)


def test_tasks_in_a_pipeline_and_a_search(tmp_path):
    X, y, tasks = conflicting_tasks()
    with sklearn.config_context(enable_metadata_routing=True):
        scml = sl.SCML(random_state=0).set_fit_request(sample_task=True)
        pipeline = make_pipeline(
            scml.set_transform_request(sample_task=True), KNeighborsClassifier()
        )
        search = GridSearchCV(pipeline, {"scml__n_basis": [20]}, cv=2, error_score="raise")
        assert search.fit(X, y, sample_task=tasks).best_score_ > 0.6
    sl.save(fitted := search.best_estimator_[0], tmp_path / "model.slm")
    assert_array_equal(
        sl.load(tmp_path / "model.slm").transform(X, sample_task=tasks),
        fitted.transform(X, sample_task=tasks),
    )
    with pytest.raises(ValueError, match="needs sample_task"):
        search.best_estimator_.predict(X)


def test_mistakes_with_tasks():
    X, y, tasks = conflicting_tasks()
    for supervision, given, message in [
        (y, tasks[1:], "299 entries"),
        (y, [None, *tasks[1:]], "no task for row 0"),
        (y, y, "nothing to compare"),
        (sl.sample_triplets(y, 100), tasks, "different tasks"),
    ]:
        with pytest.raises(ValueError, match=message):
            sl.SCML().fit(X, supervision, sample_task=given)
    with pytest.raises(ValueError, match="form='global'"):
        sl.SCML(form="local").fit(X, y, sample_task=tasks)
    with pytest.raises(ValueError, match="names 2"):
        sl.SCML().fit(X, y, sample_task=tasks).transform(X, sample_task=tasks + 1)


def test_a_basis_direction_is_fishers():
    X, y = overlapping(n=20, d=2, n_classes=2)
    X = X @ [[1, 0.5], [0, 1]]
    direction = sl.SCML(n_basis=1, scale=None).fit(X, y).basis_[0]
    deviations = X - np.array([X[y == 0].mean(0), X[y == 1].mean(0)])[y]
    ridge = 1.01 * np.median(np.sum(deviations**2, axis=1))
    within = LinearDiscriminantAnalysis(store_covariance=True).fit(X, y).covariance_ * 20
    expected = np.linalg.solve(within + ridge * np.eye(2), X[y == 0].mean(0) - X[y == 1].mean(0))
    assert direction[0] / direction[1] == pytest.approx(expected[0] / expected[1])


def test_local_objective_and_gradient():
    (X, y), rng = tiny("triplets"), np.random.default_rng(0)
    basis, P, A = rng.normal(size=(5, 3)), rng.normal(size=(14, 4)), 0.2 * rng.normal(size=(4, 5))
    with Workers(1) as workers:
        pairs = Comparisons(y, ordered=True)
        problem = LocalComposition(X @ basis.T, P, pairs, 0.7, np.float64, workers)
        value, gradient = problem(A)
        excess = 1 + np.sum((P[y.indices[:, 0]] @ A) ** 2 * features(X, y, basis), axis=1)
        exact = y.weights @ excess.clip(0) + 0.7 * np.linalg.norm(A, axis=0).sum()
        assert problem.exact == pytest.approx(exact)
        assert value == pytest.approx(exact, rel=0.01)
        assert_allclose(gradient, numeric_gradient(lambda at: problem(at)[0], A), atol=1e-5)


def test_the_local_metric_is_the_one_that_was_fitted():
    X, y = tiny("triplets")
    model = sl.SCML(form="local", alpha=0, basis=np.eye(3), n_axes=2, random_state=0, max_iter=500)
    metric = model.fit(X, y).metric_
    near, far = (metric.paired(X[a], X[b]) ** 2 for a, b in (p.T for p in near_and_far(y)))
    assert model.objective_ == pytest.approx(
        y.weights @ (1 + near - far).clip(0), rel=1e-3, abs=1e-3
    )
    assert model.objective_ < 0.8 * model.set_params(form="global").fit(X, y).objective_


def test_local_weights_follow_the_region():
    def halves(seed):
        X = np.random.default_rng(seed).uniform(-1, 1, (400, 3))
        side = X[:, 2] > 0
        X[:, 2] = 0.1 * X[:, 2] + side
        return X, np.floor(4 * np.where(side, X[:, 0], X[:, 1])) % 2

    (X, y), test = halves(0), halves(1)
    model = sl.SCML(form="local", random_state=0).fit(X, y)
    assert not hasattr(model, "transform")
    first, second = model.metric_.matrices([[0, 0, 1.05], [0, 0, -0.05]])
    assert first[0, 0] > 1.5 * first[1, 1]
    assert second[1, 1] > 1.5 * second[0, 0]
    assert (
        accuracy(model.metric_, X, y, *test) > accuracy(sl.SCML(random_state=0), X, y, *test) + 0.02
    )
