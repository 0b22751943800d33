from itertools import permutations

import cvxpy as cp
import numpy as np
import ot
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist
from scipy.special import softmax

import similearn as sl
from benchmarks.planted_items import planted_histograms
from similearn._utils.labels import encode_labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import watching
from similearn.learners.histogram._chi2_problem import ChiSquaredProblem
from similearn.learners.histogram._metric_cone import MetricProjection
from similearn.metrics import ChiSquared, EarthMovers, SimplexMap
from support.convex import minimum
from support.data import accuracy
from support.oracles import numeric_gradient
from support.properties import check_metric

LEARNERS = [sl.Chi2LMNN(random_state=0), sl.GML(), sl.EMDL()]


def histograms(n, d, seed=0):
    """With some empty bins."""
    counts = np.random.default_rng(seed).normal(1, size=(n, d)).clip(0)
    counts[np.arange(n), np.arange(n) % d] += 0.5
    return counts / counts.sum(axis=1, keepdims=True)


def transport(a, b, ground):
    d = len(a)
    sums = np.r_[np.kron(np.eye(d), np.ones(d)), np.kron(np.ones(d), np.eye(d))]
    return linprog(ground.ravel(), A_eq=sums, b_eq=np.r_[a, b])


def grounds(d):
    rng = np.random.default_rng(0)
    places = rng.normal(size=(d, 2))
    distances = cdist(places, places)
    return [distances, distances**2, 1e-9 * distances, 1e9 * rng.random((d, d))]


@pytest.mark.parametrize("ground", grounds(6))
def test_earth_movers_equals_the_linear_program(ground):
    X, metric, unit = histograms(8, 6), EarthMovers(ground), ground.max()
    expected = unit * np.array([[transport(a, b, ground / unit).fun for b in X] for a in X])
    assert_allclose(metric.pairwise(7 * X, sparse.csr_array(X)), expected, atol=1e-9 * unit)
    check_metric(metric, X)
    flow = metric.flow(X[0], X[1])
    assert flow.min() >= 0
    assert_allclose([flow.sum(axis=1), flow.sum(axis=0)], X[:2], atol=1e-12)
    assert np.vdot(flow, ground) == pytest.approx(expected[0, 1])


def test_declared_properties_follow_the_ground():
    declared = [(m.symmetric, m.triangle_inequality) for m in map(EarthMovers, grounds(6))]
    assert declared == [(True, True), (True, False), (True, True), (False, False)]


def test_on_a_line_it_is_the_area_between_the_cumulative_sums():
    X, bins = histograms(20, 30), np.arange(30)
    values = EarthMovers(abs(bins[:, None] - bins), n_jobs=3).pairwise(X)
    assert_allclose(values, cdist(X.cumsum(axis=1), X.cumsum(axis=1), "cityblock"), atol=1e-12)


@pytest.mark.parametrize("ground", [*grounds(25), 1 - np.eye(25)])
def test_the_pruned_search_is_exact(ground):
    X = histograms(40, 25)
    X[7] = X[3]
    metric = EarthMovers(ground, n_jobs=2)
    values, (found, rows) = metric.pairwise(X[:12], X), sl.top_k(metric, X[:12], X, k=4)
    assert_array_equal(rows, np.argsort(values, axis=1, kind="stable")[:, :4])
    assert_array_equal(found, np.sort(values, axis=1)[:, :4])


def test_bad_grounds_and_maps():
    for ground, message in [(np.ones(3), "square"), (-np.eye(2), "negative"), ([[np.nan]], "NaN")]:
        with pytest.raises(ValueError, match=message):
            EarthMovers(ground)
    with pytest.raises(ValueError, match=r"3 features.*expects 2"):
        EarthMovers(np.eye(2))([1, 1, 1], [1, 1, 1])
    with pytest.raises(ValueError, match="columns must sum to 1"):
        SimplexMap(np.ones((2, 2)))


@pytest.mark.parametrize("n_bins", [2, 9, 100])
@pytest.mark.parametrize("n_levels", [1, 3, 1000])
def test_it_equals_pot_where_masses_and_costs_tie(n_bins, n_levels):
    """Ties make pivots that move nothing, on which a careless simplex cycles."""
    rng = np.random.default_rng(0)
    counts = rng.integers(n_levels + 1, size=(12, n_bins))
    counts[:, 0] += 1
    ground = 1.0 * rng.integers(n_levels + 1, size=(n_bins, n_bins))
    shares = counts / counts.sum(axis=1, keepdims=True)
    expected = cdist(shares, shares, lambda a, b: ot.emd2(a, b, ground))
    assert_allclose(EarthMovers(ground).pairwise(counts), expected, atol=1e-12 * n_levels)


def chi_squared(P):
    sums = P[:, None] + P
    return np.sum((P[:, None] - P) ** 2 / np.where(sums > 0, sums, 1), axis=2) / 2


def chi2_lmnn_objective(X, y, L, margin):
    before, after, total = chi_squared(X), chi_squared(X @ L.T), 0
    for i in range(len(X)):
        for j in [j for j in np.argsort(before[i]) if y[j] == y[i] and j != i][:2]:
            push = np.maximum(margin + after[i, j] - after[i, y != y[i]], 0).sum()
            total += 0.3 * after[i, j] + 0.7 * push
    return total


def test_chi2_lmnn_objective_and_gradient():
    X, y = histograms(12, 5), np.repeat([0, 1, 2], [6, 4, 2])
    logits = np.random.default_rng(0).normal(size=(4, 5))
    with Workers(1) as workers:
        problem = ChiSquaredProblem(X, encode_labels(y), logits, 2, 99, 0.7, 0.5, workers)
        value, gradient = problem.evaluate()

    def objective(logits):
        return chi2_lmnn_objective(X, y, softmax(logits, axis=0), problem.margin)

    assert value == pytest.approx(objective(logits))
    assert_allclose(gradient, numeric_gradient(objective, logits), atol=1e-7)


def test_chi2_lmnn_without_held_out_rows_lowers_its_objective():
    X, y = histograms(30, 5), np.arange(30) % 3
    settings = {"n_neighbors": 2, "push_weight": 0.7, "validation_fraction": None}
    model = sl.Chi2LMNN(**settings).fit(X, y)
    reached = chi2_lmnn_objective(X, y, model.components_, model.margin_)
    assert model.objective_ == pytest.approx(reached, rel=1e-4)
    assert reached < 0.5 * chi2_lmnn_objective(X, y, np.eye(5), model.margin_)
    assert model.validation_scores_ is None


def test_chi2_lmnn_reduces_to_fewer_bins():
    (X, y), test = planted_histograms(), planted_histograms(seed=1)
    model = sl.Chi2LMNN(n_components=4, random_state=0).fit(X, y)
    images = model.transform(100 * X)
    assert images.shape == (150, 4)
    assert images.min() >= 0
    assert_allclose(images.sum(axis=1), 1)
    assert_allclose(model.metric_.pairwise(X), chi_squared(images), atol=1e-12)
    assert accuracy(model.metric_, X, y, *test) > accuracy(ChiSquared(), X, y, *test) + 0.05


def assert_is_a_metric(D):
    assert_array_equal(D, D.T)
    assert not D.diagonal().any()
    assert D.min() >= 0
    assert D.sum() == pytest.approx(1)
    assert (D[:, None] <= D[:, :, None] + D[None] + 1e-15).all()


def test_the_projection_on_ground_metrics_equals_the_quadratic_program():
    project, D = MetricProjection(6), cp.Variable((6, 6), symmetric=True)
    triangles = [D[i, j] <= D[i, k] + D[k, j] for i, j, k in permutations(range(6), 3)]
    for matrix in np.random.default_rng(0).normal(1 / 30, 0.05, size=(3, 6, 6)):
        minimum(cp.sum_squares(D - matrix), [cp.diag(D) == 0, cp.sum(D) == 1, D >= 0, *triangles])
        assert_allclose(project(matrix, tol=1e-10, max_sweeps=10**5), D.value, atol=1e-5)
        assert_is_a_metric(MetricProjection(6)(matrix, max_sweeps=1))


@pytest.mark.parametrize("kind", ["labels", "pairs"])
@pytest.mark.parametrize("init", ["auto", "uniform", grounds(5)[3]])
def test_gml_lowers_its_objective_and_learns_a_metric(kind, init):
    X, y, history = histograms(14, 5), np.arange(14) % 2, []
    listed = np.argwhere(~np.eye(14, dtype=bool))
    pairs = sl.Pairs(listed, y[listed[:, 0]] == y[listed[:, 1]], n_samples=14)
    with watching(lambda note, value: note and history.append(value)):
        model = sl.GML(n_neighbors=2, init=init).fit(X, pairs if kind == "pairs" else y)
    assert_is_a_metric(model.ground_)
    assert model.metric_.triangle_inequality
    values = np.array([[transport(a, b, 30 * model.ground_).fun / 30 for b in X] for a in X])
    near, far = (np.sort(np.where((y[:, None] == y) == s, values, np.inf)) for s in (True, False))
    assert model.objective_ == pytest.approx((near[:, 1:3].sum() - far[:, :2].sum()) / 28)
    assert np.diff(history).max() <= 0
    assert history[-1] < history[0]


def test_emdl_ends_at_the_optimum_of_its_convex_bound():
    X, rng, history = histograms(10, 4), np.random.default_rng(0), []
    rows = np.array([rng.choice(10, 3, replace=False) for _ in range(15)])
    y = sl.Triplets(rows, n_samples=10, weights=rng.uniform(0.5, 2, 15))
    with watching(lambda note, value: note and history.append(value)):
        model = sl.EMDL(alpha=0.02, tol=1e-6, max_iter=1000).fit(X, y)
    assert np.diff(history).max() <= 0
    values = model.metric_.pairwise(X)
    assert_allclose(values[0], [transport(X[0], b, model.ground_).fun for b in X], atol=1e-9)
    hinges = np.maximum(1 + values[rows[:, 0], rows[:, 1]] - values[rows[:, 0], rows[:, 2]], 0)
    assert model.objective_ == pytest.approx(y.weights @ hinges + 0.02 * np.sum(model.ground_**2))

    # The near flows are fixed, and each far distance is the maximum of its dual.
    D = cp.Variable((4, 4), symmetric=True)
    total, constraints = 0.02 * cp.sum_squares(D), [D >= 0, cp.diag(D) == 0]
    for (i, j, k), weight in zip(rows, y.weights, strict=True):
        u, v = cp.Variable((4, 1)), cp.Variable((1, 4))
        constraints.append(u @ np.ones((1, 4)) + np.ones((4, 1)) @ v <= D)
        flow = model.metric_.flow(X[min(i, j)], X[max(i, j)])
        total += weight * cp.pos(1 + cp.sum(cp.multiply(flow, D)) - cp.sum(X[i] @ u + v @ X[k]))
    assert model.objective_ == pytest.approx(minimum(total, constraints), rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*kept its untrained start")
@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
class TestHardHistograms:
    @pytest.mark.thorough
    def test_counts_of_any_total_and_container(self, learner):
        shares, y = planted_histograms(30)
        counts = (200 * shares).astype(np.uint8)
        expected = learner.fit(counts, y).metric_.pairwise(counts)
        for X in (counts * 2.0 ** np.arange(30)[:, None], counts.tolist()):
            assert_allclose(learner.fit(X, y).metric_.pairwise(X), expected, atol=1e-9)
        fitted = learner.fit(X := sparse.csr_array(counts), y)
        assert_allclose(fitted.metric_.pairwise(X), fitted.metric_.pairwise(counts), atol=1e-9)
        assert fitted.score(X, y) > 0.6

    @pytest.mark.parametrize(
        ("value", "message"),
        [(-1, "negative.*row 21, column 0"), (0, "Row 21 .* empty"), (np.nan, "NaN at row 21")],
    )
    @pytest.mark.thorough
    def test_a_bad_histogram_is_located(self, learner, value, message):
        X, y = planted_histograms(24)
        learner.fit(X, y)
        X[21] = value
        for call in (learner.fit, learner.score, lambda X, y: sl.top_k(learner, X)):
            with pytest.raises(ValueError, match=message):
                call(X, y)

    def test_empty_bins_tiny_classes_and_copies(self, learner):
        X, y = planted_histograms(36)
        X, y[:3] = np.c_[X, np.zeros(36), X[:, 0]], (7, 8, 8)
        X[4] = X[7]
        with pytest.warns(sl.DataWarning, match="members"):
            learner.fit(X, y)
        check_metric(learner.metric_, X[:9] + 0.01)

    def test_nothing_to_learn_from(self, learner):
        y = np.arange(20) % 2
        with pytest.raises(ValueError, match="rows of X are equal"):
            learner.fit(np.outer(1 + np.arange(20), [1, 2, 3]), y)
        with pytest.raises(ValueError, match="two bins"):
            learner.fit(np.ones((20, 1)), y)
        with pytest.raises(ValueError, match="one class"):
            learner.fit(histograms(20, 3), 0 * y)

    def test_disjoint_classes_of_copies(self, learner):
        X, y = np.repeat(np.eye(3), 6, axis=0), np.repeat([0, 1, 2], 6)
        with pytest.warns(sl.DataWarning, match="duplicate rows"):
            assert learner.fit(X, y).score(X, y) == 1

    def test_too_many_bins_are_refused(self, learner, monkeypatch):
        monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e8")
        with pytest.raises(MemoryError, match=r"needs .*n_components"):
            learner.fit(histograms(12, 5000), np.arange(12) % 2)


@pytest.mark.thorough
def test_the_race_takes_histogram_learners_only_for_histograms():
    X, y = planted_histograms(60)

    def entrants(X):
        race = sl.AutoMetric(max_candidates=12, forms=["chi_squared", "cosine"], random_state=0)
        return " ".join(race.fit(X, y).leaderboard_["method"])

    assert "Chi2LMNN" in entrants(X / X.sum(axis=1, keepdims=True))
    assert "Chi2LMNN" not in entrants(X - 0.01)
