import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.labels import encode_labels
from similearn._utils.parallel import Workers
from similearn.learners.multitask._problem import Task
from similearn.learners.multitask.mlcs import _CommonSubspace
from similearn.search.targets import find_targets
from support.convex import matrix_variable, minimum, squares
from support.data import accuracy, overlapping
from support.oracles import lmnn_objective, numeric_gradient, target_pairs

EXACT = {"scale": None, "n_neighbors": 2, "tol": 1e-7, "max_iter": 20_000}
LEARNERS = [sl.MultiTaskLMNN, sl.GPML, sl.MLCS]


def tiny_tasks():
    parts = [overlapping(n=n, n_classes=2, seed=seed) for seed, n in enumerate((10, 12))]
    X, y = (np.concatenate(column) for column in zip(*parts, strict=True))
    return X * [1, 2, 0.5], y, np.repeat(["a", "b"], (10, 12))


def lmnn_terms(X, y, M):
    targets = np.array(target_pairs(X, y, 2))
    i, j, k = np.array([(i, j, k) for i, j in targets for k in np.flatnonzero(y != y[i])]).T
    push = cp.pos(1 + squares(X, np.c_[i, j], M) - squares(X, np.c_[i, k], M))
    return (cp.sum(squares(X, targets, M)) + cp.sum(push)) / 2


def assert_reaches(model, best):
    assert model.objective_ == pytest.approx(best, rel=3e-5)
    assert model.objective_ - best - 1e-6 * best <= model.duality_gap_ < 1e-2 * best


@pytest.mark.parametrize("shared_classes", [False, True])
@pytest.mark.parametrize(("alpha", "couplings"), [(1.0, (0.5, 3.0)), (0.1, (1.0, 1.0))])
def test_multi_task_lmnn_reaches_the_convex_optimum(alpha, couplings, shared_classes):
    (X, y, tasks), coupling = tiny_tasks(), dict(zip("ab", couplings, strict=True))
    model = sl.MultiTaskLMNN(alpha=alpha, coupling=coupling, shared_classes=shared_classes, **EXACT)
    model.fit(X, y, sample_task=tasks)
    shared, own = matrix_variable(3), {name: matrix_variable(3) for name in "ab"}
    total = alpha * cp.sum_squares(shared - np.eye(3))
    if shared_classes:
        total += lmnn_terms(X, y, shared)
    for name, M in own.items():
        total += lmnn_terms(X[tasks == name], y[tasks == name], shared + M)
        total += alpha * coupling[name] * cp.sum_squares(M)
    assert_reaches(model, minimum(total))
    assert_allclose(model.metric_.matrix(), shared.value, atol=0.01)
    for name, M in own.items():
        assert_allclose(model.metrics_[name].matrix(), shared.value + M.value, atol=0.01)


def test_one_task_has_no_classes_to_share():
    X, y, _ = tiny_tasks()
    fits = (sl.MultiTaskLMNN(shared_classes=flag).fit(X, y) for flag in (False, True))
    assert_array_equal(*(model.components_ for model in fits))


def test_tight_coupling_is_pooled_lmnn_drawn_to_the_identity():
    X, y, tasks = tiny_tasks()
    model = sl.MultiTaskLMNN(alpha=0.5, coupling=1e7, **EXACT).fit(X, y, sample_task=tasks)
    M = matrix_variable(3)
    pooled = sum(lmnn_terms(X[tasks == name], y[tasks == name], M) for name in "ab")
    assert model.objective_ == pytest.approx(
        minimum(pooled + 0.5 * cp.sum_squares(M - np.eye(3))), rel=1e-4
    )
    for metric in model.metrics_.values():
        assert_allclose(metric.matrix(), M.value, atol=0.01)


def test_a_fixed_shared_metric_leaves_separate_problems_above_the_identity():
    X, y, tasks = tiny_tasks()
    X = X / 4  # So that the margin asks for more than the identity.
    model = sl.MultiTaskLMNN(alpha=1e6, coupling=1e-8, **EXACT).fit(X, y, sample_task=tasks)
    assert_allclose(model.metric_.matrix(), np.eye(3), atol=1e-4)
    total = 0
    for name in "ab":
        M = matrix_variable(3)
        own = lmnn_terms(X[tasks == name], y[tasks == name], np.eye(3) + M)
        total += minimum(own + 0.01 * cp.sum_squares(M))
        assert np.trace(M.value) > 1
        assert_allclose(model.metrics_[name].matrix(), np.eye(3) + M.value, atol=0.1)
    assert model.objective_ == pytest.approx(total, rel=1e-4)


def von_neumann(A, B):
    return cp.quantum_rel_entr(A, B, quad_approx=(4, 4)) - cp.trace(A) + cp.trace(B)


def test_gpml_reaches_the_convex_optimum():
    X, y, tasks = tiny_tasks()
    X = X[:, :2]
    model = sl.GPML(alpha=2.0, coupling={"a": 0.5, "b": 3.0}, **EXACT).fit(X, y, sample_task=tasks)
    shared, own = matrix_variable(2), {name: matrix_variable(2) for name in "ab"}
    total = 2 * (cp.trace(shared) - cp.log_det(shared) - 2)
    for (name, M), gamma in zip(own.items(), (1.0, 6.0), strict=True):
        total += lmnn_terms(X[tasks == name], y[tasks == name], M) + gamma * von_neumann(M, shared)
    assert_reaches(model, minimum(total))
    a, b = (metric.matrix() for metric in model.metrics_.values())
    assert_allclose(a, own["a"].value, atol=0.01)
    assert_allclose(model.metric_.matrix(), (2 * np.eye(2) + a + 6 * b) / 9)


@pytest.mark.parametrize("alpha", [0.0, 0.7])
def test_mlcs_objective_and_gradient(alpha):
    (X, y, names), rng = tiny_tasks(), np.random.default_rng(0)
    parts = [(X[names == n][np.argsort(y[names == n])], np.sort(y[names == n])) for n in "ab"]
    with Workers(1) as workers:
        tasks = []
        for points, labels in parts:
            starts = encode_labels(labels).starts
            targets = find_targets(points, starts, 2, workers)
            tasks.append(Task(points, starts, targets, 0.5, np.float64, workers))
        problem = _CommonSubspace(tasks, 2, alpha, np.array([2.0, 5.0]))
        A = problem.whitened(parameters := rng.normal(size=(2, 7)))
        problem.refresh(A, 0.3, 100, 10**6)
        gradient, exact = problem.evaluate(A, 0.3)[1], problem.exact
        numeric = numeric_gradient(lambda point: problem.evaluate(point, 0.3)[0], A)
    assert_allclose(gradient, numeric, rtol=1e-5, atol=1e-6)

    def logdet(L):
        return np.trace(L @ L.T) - np.linalg.slogdet(L @ L.T)[1] - 2

    L, *own = np.split(parameters, [3, 5], axis=1)
    expected = alpha * logdet(L)
    for (points, labels), R, coupling in zip(parts, own, (2, 5), strict=True):
        M, targets = L.T @ R.T @ R @ L, target_pairs(points, labels, 2)
        expected += lmnn_objective(points, labels, M, targets) + alpha * coupling * logdet(R)
    assert exact == pytest.approx(expected)


def test_unpenalised_mlcs_at_full_rank_is_separate_lmnn():
    X, y, tasks = tiny_tasks()
    model = sl.MLCS(alpha=0, **EXACT).fit(X, y, sample_task=tasks)
    best = [minimum(lmnn_terms(X[tasks == n], y[tasks == n], matrix_variable(3))) for n in "ab"]
    assert model.objective_ == pytest.approx(sum(best), rel=1e-3)


def related_tasks(n, seed=0, n_tasks=8):
    """Two columns of twelve tell the class, each in half of the tasks. Label names say nothing."""
    rng, tasks = np.random.default_rng(seed), np.repeat(np.arange(n_tasks), n)
    X, y = rng.normal(size=(len(tasks), 12)), np.arange(len(tasks)) % 2
    X[np.arange(len(X)), tasks % 2] = 0.35 * X[:, 0] + (2 * y - 1) * np.where(tasks % 4 < 2, 1, -1)
    return X @ np.linalg.qr(np.random.default_rng(9).normal(size=(12, 12)))[0], y, tasks


def mean_accuracy(metric_of, train, test):
    (X, y, tasks), (Z, w, others) = train, test
    return np.mean([
        accuracy(metric_of(t), X[tasks == t], y[tasks == t], Z[others == t], w[others == t])
        for t in np.unique(tasks)
    ])  # fmt: skip


@pytest.mark.parametrize("cls", LEARNERS)
def test_sharing_beats_separate_and_pooled_lmnn(cls):
    (X, y, tasks), test = (train := related_tasks(10)), related_tasks(100, seed=1)
    model, pooled = cls().fit(X, y, sample_task=tasks), sl.LMNN().fit(X, y).metric_
    separate = mean_accuracy(lambda t: sl.LMNN(), train, test)
    rivals = separate, mean_accuracy(lambda t: pooled, train, test)
    assert mean_accuracy(model.metrics_.get, train, test) > max(rivals) + 0.03


def test_mlcs_tasks_lie_in_one_subspace():
    X, y, tasks = related_tasks(20)
    model = sl.MLCS(n_components=2).fit(X, y, sample_task=tasks)
    factors = np.vstack([metric.factor for metric in model.metrics_.values()])
    assert np.linalg.matrix_rank(factors, rtol=1e-8) == 2


@pytest.mark.parametrize("cls", LEARNERS)
def test_tasks_are_transformed_scored_and_saved(cls, tmp_path):
    X, y, tasks = related_tasks(12)
    model = cls(n_components=3)
    images = model.fit_transform(X, y, sample_task=tasks)
    for task, metric in model.metrics_.items():
        assert_allclose(images[tasks == task], metric.transform(X[tasks == task]))
    assert model.score(X, y, sample_task=tasks) > 0.9
    sl.save(model, tmp_path / "model.slm")
    assert_array_equal(sl.load(tmp_path / "model.slm").transform(X, sample_task=tasks), images)
    with pytest.raises(ValueError, match="needs sample_task"):
        model.transform(X)
    assert not hasattr(model.fit(X, y), "metrics_")


@pytest.mark.parametrize("cls", LEARNERS)
def test_mistakes_with_tasks(cls):
    X, y, tasks = related_tasks(12)
    with pytest.raises(ValueError, match="nothing to compare"):
        cls().fit(X, y, sample_task=y)
    with pytest.raises(ValueError, match="no entry for the task 1"):
        cls(coupling={0: 1.0}).fit(X, y, sample_task=tasks)
    with pytest.warns(sl.DataWarning, match="Fewer than 4 members in 2 of"):
        cls().fit(X[6:], y[6:], sample_task=tasks[6:])


def random_sources(count, seed=0):
    factors = np.random.default_rng(seed).normal(size=(count, 3, 3)) / 3
    return list(factors.mT @ factors)


@pytest.mark.parametrize(
    ("n_sources", "alpha", "coupling"), [(0, 0.05, 2), (2, 0.01, 1), (3, 0.01, 0.1), (2, 0.01, 30)]
)
def test_tml_reaches_the_convex_optimum(n_sources, alpha, coupling):
    (X, y), sources = overlapping(n=15), random_sources(n_sources)
    settings = {"alpha": alpha, "coupling": coupling, "scale": None, "tol": 1e-6}
    model = sl.TML(sources=sources, **settings).fit(X, y)
    i, j = np.triu_indices(15, 1)

    def objective(M, omega):
        values = squares(X, np.c_[i, j], M)
        loss = cp.sum(values[y[i] == y[j]]) + cp.sum(cp.pos(2 - values[y[i] != y[j]]))
        stacked = cp.vstack([*(S.ravel() for S in sources), cp.vec(M, order="C")])
        transfer = cp.matrix_frac(stacked, omega)
        return 2 * loss / 15**2 + alpha / 2 * (cp.sum_squares(M) + coupling * transfer)

    M, omega = matrix_variable(3), matrix_variable(n_sources + 1)
    shape = [omega[:-1, :-1] == cp.Variable() * np.eye(n_sources)] if n_sources else []
    best = minimum(objective(M, omega), [cp.trace(omega) == 1, *shape])
    assert_reaches(model, best)
    assert_allclose(model.metric_.matrix(), M.value, atol=5e-3)
    assert_allclose(model.task_covariance_, omega.value, atol=5e-3)


def test_tml_takes_the_useful_source_from_a_file(tmp_path):
    sl.save(sl.LMNN().fit(*planted(300, n_noise=20, seed=2)), tmp_path / "useful.slm")
    useless = np.diag(np.arange(22) < 3).astype(float)
    few, test = planted(24, n_noise=20), planted(300, n_noise=20, seed=1)
    model = sl.TML(sources=[useless, tmp_path / "useful.slm"])
    assert accuracy(model, *few, *test) > accuracy(sl.TML(), *few, *test) + 0.1
    weights = model.fit(*few).source_weights_
    assert weights[1] > 5 * abs(weights[0])
    sl.save(model, tmp_path / "model.slm")
    (tmp_path / "useful.slm").unlink()
    assert_array_equal(sl.load(tmp_path / "model.slm").transform(few[0]), model.transform(few[0]))


def test_tml_sources_of_every_kind():
    X, y, tasks = related_tasks(12, n_tasks=3)
    several = sl.GPML().fit(X, y, sample_task=tasks)
    assert len(sl.TML(sources=[several]).fit(X[:12], y[:12]).source_weights_) == 3
    for sources, error, message in [
        ([np.eye(3)], ValueError, "for 3 features"),
        ([np.zeros((12, 12))], ValueError, "same point"),
        ([sl.metrics.Cosine()], TypeError, "Mahalanobis"),
        ([sl.LMNN()], ValueError, r"sources\[0\] is not fitted.*metric_"),
    ]:
        with pytest.raises(error, match=message):
            clone(sl.TML(sources=sources)).fit(X, y)
