"""Each online update against a plain loop, and against the problem that defines it."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize

import similearn as sl
from benchmarks import plain_updates as plain
from benchmarks.planted_items import planted
from similearn.learners.online._history import extend_history
from support.data import accuracy, overlapping

AS_GIVEN = {"scale": None, "max_iter": 1, "shuffle": False}
CONTAINERS = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
WIDTHS = pytest.mark.parametrize("d", [3, 8, 21])


def rows(d, n=60):
    """Half zeros, of lengths near 1."""
    X, labels = overlapping(n, d)
    keep = np.random.default_rng(1).random(X.shape) < 0.5
    keep[:, 0] = True
    return X * keep / np.sqrt(d), labels


def weighted(y):
    rng = np.random.default_rng(0)
    y = y.select(rng.permutation(y.n_constraints))
    return y._replace(weights=rng.uniform(0.5, 2, y.n_constraints))


def triplets(labels, count=400):
    return weighted(sl.sample_triplets(labels, count, random_state=0))


def pairs(labels, count=400):
    return weighted(sl.sample_pairs(labels, count, random_state=0))


def arrays(y):
    signs = [np.where(y.similar, 1, -1)] if isinstance(y, sl.Pairs) else []
    return y.indices, *signs, y.weights


def assert_matches(model, expected, weights=1.0, tol=1e-9):
    M, losses = expected
    assert 10 < np.count_nonzero(losses) < len(losses)
    assert_allclose(model.metric_.matrix(), M, atol=tol * abs(M).max())
    assert_allclose(model.cumulative_loss_, np.cumsum(weights * np.array(losses)), atol=100 * tol)
    assert model.objective_ == pytest.approx(
        np.average(losses, weights=weights + 0 * np.array(losses))
    )


@CONTAINERS
@WIDTHS
@pytest.mark.parametrize(
    ("cls", "oracle", "settings"),
    [
        (sl.OASIS, plain.oasis, {"alpha": 5.0, "margin": 0.7}),
        (sl.AROMA, plain.aroma, {"alpha": 2.0, "margin": 0.7}),
        (sl.AROMA, plain.aroma, {"alpha": 0.5, "prior": "zero"}),
    ],
)
def test_dense_bilinear_updates(cls, oracle, settings, d, container):
    X, labels = rows(d)
    y = triplets(labels)
    model = cls(**settings, **AS_GIVEN).fit(container(X), y)
    assert_matches(model, oracle(X, *arrays(y), **settings), y.weights)


@pytest.mark.parametrize("alpha", [0.01, 10.0])
def test_a_step_of_oasis_solves_its_problem(alpha):
    X = np.random.default_rng(0).normal(size=(3, 4))
    M = cp.Variable((4, 4))
    loss = cp.pos(9 - X[0] @ M @ (X[1] - X[2]))
    cp.Problem(cp.Minimize(cp.sum_squares(M - np.eye(4)) / 2 + loss / alpha)).solve("CLARABEL")
    y = sl.Triplets([[0, 1, 2]], n_samples=3)
    model = sl.OASIS(alpha=alpha, margin=9, **AS_GIVEN).fit(X, y)
    assert_allclose(model.metric_.matrix(), M.value, atol=1e-4)
    assert (model.losses(X, y)[0] < 1e-12) == (alpha < 1)


def leading_axes(X, k):
    return np.linalg.svd(X)[2][:k].T


@CONTAINERS
@pytest.mark.parametrize(("d", "k"), [(3, 1), (3, 3), (12, 4), (21, 11)])
def test_loreta_update(d, k, container):
    X, labels = rows(d)
    y, settings = triplets(labels, 4000 if k < d else 300), {"alpha": 100.0, "margin": 0.8}
    model = sl.LORETA(n_components=k, **settings, **AS_GIVEN).fit(container(X), y)
    expected = plain.loreta(X, *arrays(y), start=leading_axes(X, k), **settings)
    assert_matches(model, expected, y.weights, tol=1e-7)
    assert np.linalg.matrix_rank(model.metric_.matrix()) == k


def test_a_step_of_loreta_is_the_truncated_svd_to_third_order():
    X, y = np.random.default_rng(0).normal(size=(9, 6)), sl.Triplets([[0, 1, 2]], n_samples=9)
    P = leading_axes(X, 3) @ leading_axes(X, 3).T

    def error(rate):
        step = rate * np.outer(X[0], X[1] - X[2])
        u, values, v = np.linalg.svd(P + P @ step + step @ P - P @ step @ P)
        model = sl.LORETA(n_components=3, alpha=1 / rate, margin=50, **AS_GIVEN).fit(X, y)
        return np.linalg.norm(model.metric_.matrix() - (u[:, :3] * values[:3]) @ v[:3])

    assert error(0.01) / error(0.005) == pytest.approx(8, rel=0.1)


def test_loreta_keeps_its_rank_under_steps_that_would_break_it():
    X, labels = rows(3)
    y = triplets(labels, 4000)
    model = sl.LORETA(alpha=10, **AS_GIVEN).fit(X, y)
    values = np.linalg.svd(model.metric_.matrix())[1]
    assert 1e-4 < values[-1] < values[0] < 100
    with np.errstate(all="ignore"):
        literal = plain.loreta(X, *arrays(y), alpha=10, start=np.eye(3))[1]
    assert not np.mean(literal) < 10 * model.objective_


@CONTAINERS
@WIDTHS
@pytest.mark.parametrize("form", ["full", "symmetric", "diagonal"])
@pytest.mark.parametrize("alpha", [0.0, 2.0])
def test_sila_update(form, alpha, d, container):
    X, labels = overlapping(90, d)
    X = X * (np.random.default_rng(1).random(X.shape) < (0.7 if d > 3 else 1))
    labels = np.where(np.arange(90) % 7, labels, (labels + 1) % 3)
    labels[[4, 9]] = 3  # These have one target each.
    model = sl.SiLA(form=form, alpha=alpha, **AS_GIVEN).fit(container(X), labels)
    assert_matches(model, plain.sila(X, labels, alpha=alpha, form=form))
    assert model.metric_.symmetric == (form != "full")


@pytest.mark.filterwarnings("ignore:RDML's matrix has become singular")
@WIDTHS
@pytest.mark.parametrize(
    ("cls", "oracle", "settings"),
    [
        (sl.POLA, plain.pola, {"alpha": 0.0}),
        (sl.POLA, plain.pola, {"alpha": 3.0}),
        (sl.LEGO, plain.lego, {"alpha": 2.0, "bounds": (0.5, 3.0)}),
        (sl.RDML, plain.rdml, {"alpha": 3, "threshold": 1.5, "margin": 0.3, "step": "projected"}),
        (sl.RDML, plain.rdml, {"alpha": 3, "threshold": 1.5, "margin": 0.3, "step": "shortened"}),
        (sl.GCosLA, plain.gcosla, {"alpha": 0.5, "threshold": 0.3, "margin": 0.2}),
    ],
)
def test_updates_on_pairs(cls, oracle, settings, d):
    X, labels = overlapping(60, d)
    X, y = X / np.sqrt(d), pairs(labels)
    model = cls(**settings, **AS_GIVEN).fit(X, y)
    M, _ = expected = oracle(X, *arrays(y), **settings)
    assert_matches(model, expected, y.weights, tol=1e-7)
    assert np.linalg.eigvalsh(M)[0] > -1e-9


def test_gcosla_on_sparse_rows():
    X, labels = rows(21)
    y, settings = pairs(labels), {"alpha": 0.1, "threshold": 0.3, "margin": 0.2}
    model = sl.GCosLA(**settings, **AS_GIVEN).fit(sparse.csr_array(X), y)
    assert_matches(model, plain.gcosla(X, *arrays(y), **settings), y.weights, tol=1e-7)


def test_the_shortened_step_ends_on_the_edge_of_the_cone_and_stays_there():
    X = np.array([[0.0, 0], [2, 1], [1, -3]])
    model = sl.RDML(step="shortened", alpha=0.1, scale=None)
    for pair in ([0, 1], [0, 2]):
        with pytest.warns(sl.DataWarning, match="singular"):
            M = model.partial_fit(X, sl.Pairs([pair], n_samples=3)).metric_.matrix()
        assert_allclose(M, np.eye(2) - np.outer(X[1], X[1]) / 5, atol=1e-9)
    assert model.n_updates_ == 1
    assert model.cumulative_loss_[1] > model.cumulative_loss_[0]


def test_a_step_of_pola_is_two_projections():
    X, labels = overlapping(40, 3)
    y = pairs(labels, 60)
    model = sl.POLA(alpha=0, scale=None).partial_fit(X, y.select(slice(20)))
    for t in range(20, 30):
        last, b_last = model.metric_.matrix(), model.threshold_
        z, sign = X[y.indices[t, 0]] - X[y.indices[t, 1]], 1 if y.similar[t] else -1
        M, b = cp.Variable((3, 3), symmetric=True), cp.Variable()
        for constraints in ([sign * (z @ M @ z - b) + 1 <= 0], [M >> 0, b >= 1]):
            change = cp.sum_squares(M - last) + cp.square(b - b_last)
            cp.Problem(cp.Minimize(change), constraints).solve("CLARABEL")
            last, b_last = M.value, b.value
        model.partial_fit(X, y.select([t]))
        assert_allclose(model.metric_.matrix(), last, atol=1e-3)
        assert model.threshold_ == pytest.approx(b_last, abs=1e-3)


@pytest.mark.parametrize("target", [0.2, 30.0])
def test_a_step_of_lego_solves_its_problem(target):
    X, alpha = np.random.default_rng(0).normal(size=(2, 3)), 4.0

    def objective(entries):
        L = entries.reshape(3, 3)
        divergence = np.sum(L**2) - 2 * np.linalg.slogdet(L)[1] - 3
        return (np.sum((L @ (X[0] - X[1])) ** 2) - target) ** 2 / 2 + alpha * divergence

    L = minimize(objective, np.eye(3).ravel(), tol=1e-10).x.reshape(3, 3)
    y = sl.Pairs([[0, 1]], n_samples=2, values=[np.sqrt(target)])
    model = sl.LEGO(alpha=alpha, bounds="values", **AS_GIVEN).fit(X, y)
    assert_allclose(model.metric_.matrix(), L.T @ L, atol=1e-4)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_lego_recovers_a_metric_from_measured_distances(unit):
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(200, 4)), sl.metrics.Mahalanobis(factor=rng.normal(size=(4, 4)))
    indices = np.c_[
        np.arange(200).repeat(10), (np.arange(200).repeat(10) + 1 + np.arange(2000) % 10) % 200
    ]
    values = unit * truth.paired(X[indices[:, 0]], X[indices[:, 1]])
    model = sl.LEGO(bounds="values", random_state=0)
    found = model.fit(X, sl.Pairs(indices, n_samples=200, values=values)).metric_.matrix() / unit**2
    assert np.linalg.norm(found - truth.matrix()) < 0.1 * np.linalg.norm(truth.matrix())
    with pytest.raises(ValueError, match="needs Pairs"):
        model.fit(X, np.arange(200) % 2)


def test_the_history_is_thinned_the_same_however_it_is_cut():
    losses = np.random.default_rng(0).random(45_001)
    steps, totals = np.zeros(0, int), np.zeros(0)
    for part in np.split(losses, [1, 9_999, 10_001, 10_004, 40_000]):
        steps, totals = extend_history(steps, totals, part)
    assert_array_equal(steps, np.r_[8:45_001:8, 45_001])
    assert_allclose(totals, losses.cumsum()[steps - 1])


def bags_of_words(n, d, seed):
    """Each row has three words of its class among many that every class uses."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % 3
    words = np.c_[
        10 * labels[:, None] + rng.integers(10, size=(n, 3)), rng.integers(30, 60, (n, 20))
    ]
    columns = np.random.default_rng(9).choice(d, 60, replace=False)[words]
    entries = np.ones(words.size), (np.arange(n).repeat(23), columns.ravel())
    return sparse.csr_array(entries, shape=(n, d)), labels


@pytest.mark.parametrize(
    ("learner", "d", "megabytes"),
    [
        (sl.LORETA(n_components=8, random_state=0), 50_000, 80),
        (sl.SiLA(form="diagonal", random_state=0), 200_000, 80),
        (sl.OASIS(random_state=0), 1000, 80),
        (sl.AROMA(random_state=0), 1000, 80),
    ],
    ids=repr,
)
def test_sparse_rows_stay_sparse(learner, d, megabytes):
    """Dense, the rows alone would take more than this."""
    n = max(600, 2 * megabytes * 10**6 // (8 * d))
    (X, labels), test = bags_of_words(n, d, seed=0), bags_of_words(300, d, seed=1)
    learner.set_params(max_iter=2).fit(X[:30], labels[:30])  # Compiles.
    tracemalloc.start()
    learner.fit(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < megabytes * 1e6
    known = X[:60], labels[:60]
    assert (
        accuracy(learner.metric_, *known, *test)
        > accuracy(sl.metrics.Cosine(), *known, *test) + 0.1
    )


def test_steps_that_overflow_are_refused():
    X, labels = planted()
    with pytest.raises(ValueError, match=r"diverged.*Raise alpha"):
        sl.RDML(alpha=1e-300, scale=None, step="projected").fit(1e100 * X, labels)


def test_lego_takes_no_bounds_from_pairs_of_weight_zero_nor_from_losses():
    X, labels = overlapping(60, 3)
    y = pairs(labels)
    counts = np.arange(400) % 2
    y = y._replace(weights=counts, values=np.where(counts, 2.0, 1e3))
    model = sl.LEGO(bounds="values").fit(X, y)
    model.set_params(bounds=(5, 50)).losses(X, y)
    assert_array_equal(model.bounds_, [4, 4])
