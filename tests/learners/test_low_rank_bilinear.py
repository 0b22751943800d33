import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.linear_model import LogisticRegression

import similearn as sl
from benchmarks.planted_items import planted
from similearn import LowRankBilinear
from support.data import fitted_accuracy

EXACT = {"scale": None, "tol": 1e-13, "max_iter": 5000}


def cross_modal(n_pairs, widths=(4, 3), rank=2, seed=0, noise=0.5):
    """Pairs whose sign is that of a planted similarity."""
    fixed, rng = np.random.default_rng(99), np.random.default_rng(seed)
    A, B = (np.linalg.qr(fixed.normal(size=(width, rank)))[0] for width in widths)
    Q, D = (rng.normal(size=(n_pairs, width)) for width in widths)
    similar = np.sum(Q @ A * (D @ B), axis=1) + noise * rng.normal(size=n_pairs) > 0
    return *sl.stack_pairs(Q, D, similar, weights=0.5 + rng.random(n_pairs)), A @ B.T


def outer_products(X):
    return np.einsum("ij,ik->ijk", X.queries, X.references).reshape(len(X.queries), -1)


def test_full_rank_is_logistic_regression_on_outer_products():
    X, y, _ = cross_modal(80)
    model = LowRankBilinear(n_components=3, alpha=2.0, **EXACT).fit(X, y)
    peer = LogisticRegression(C=1 / (2 * 2.0), fit_intercept=False, tol=1e-10)
    peer.fit(outer_products(X), y.similar, sample_weight=y.weights)
    assert isinstance(model.metric_, sl.metrics.Bilinear)
    assert_allclose(model.metric_.matrix().ravel(), peer.coef_[0], atol=1e-5)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("loss", "formula"),
    [
        ("squared_hinge", lambda margins: cp.square(cp.pos(1 - margins))),
        ("smooth_hinge", lambda margins: cp.huber(cp.pos(1 - margins), 1) / 2),
    ],
)
def test_full_rank_against_cvxpy(loss, formula, container):
    X, y, _ = cross_modal(60)
    Q, D = (side * (side > 0) for side in (X.queries, X.references))
    entries, signs = cp.Variable(12), 2.0 * y.similar - 1
    margins = cp.multiply(signs, outer_products(sl.TwoSided(Q, D)) @ entries)
    best = cp.Problem(cp.Minimize(y.weights @ formula(margins) + 0.7 * cp.sum_squares(entries)))
    model = LowRankBilinear(n_components=3, alpha=0.7, loss=loss, **EXACT)
    model.fit(sl.TwoSided(container(Q), container(D)), y)
    assert model.objective_ == pytest.approx(best.solve(solver=cp.CLARABEL), rel=1e-7)
    assert_allclose(model.metric_.matrix().ravel(), entries.value, atol=1e-4)


def test_low_rank_fit_is_stationary_by_finite_differences():
    X, y, _ = cross_modal(100, (6, 5), rank=3)

    def objective(point):
        M = point[:12].reshape(6, 2) @ point[12:].reshape(5, 2).T
        margins = np.where(y.similar, 1, -1) * (outer_products(X) @ M.ravel())
        return y.weights @ np.log1p(np.exp(-margins)) + 0.5 * np.sum(M**2)

    model = LowRankBilinear(n_components=2, alpha=0.5, **EXACT).fit(X, y)
    point = np.r_[model.metric_._matrix.left.ravel(), model.metric_._matrix.right.ravel()]
    assert model.objective_ == pytest.approx(objective(point))
    assert model.objective_ < 0.7 * objective(0 * point)
    assert abs(approx_fprime(point, objective)).max() < 1e-3


def test_recovers_a_planted_map_better_than_at_full_rank():
    X, y, truth = cross_modal(3000, (30, 20), noise=0.2)

    def agreement(rank):
        M = LowRankBilinear(n_components=rank, scale=None, alpha=1.0).fit(X, y).metric_.matrix()
        return np.vdot(M, truth) / np.linalg.norm(M) / np.linalg.norm(truth)

    assert agreement(2) > max(0.98, agreement(20) + 0.02)


def test_each_side_is_scaled_on_its_own_and_saved(tmp_path):
    def awkward(X):
        return sl.TwoSided(X.queries * 10.0 ** np.arange(8) + 1e4, X.references * 1e-6)

    X, y, _ = cross_modal(1500, (8, 5), noise=0.1)
    sl.save(LowRankBilinear(n_components=2).fit(awkward(X), y), tmp_path / "model.slm")
    model = sl.load(tmp_path / "model.slm")
    X, y, _ = cross_modal(500, (8, 5), seed=1, noise=0.1)
    X = awkward(X)
    assert model.score(X, y) > 0.97
    products = model.transform_queries(X.queries) @ model.transform_references(X.references).T
    assert_allclose(products, model.metric_.pairwise(X.queries, X.references), atol=1e-9)


def test_pairs_drawn_from_labels_on_two_sides():
    labels = np.array([0, 1, 2, 1, 3, None, 2, 1, None, 0, 2], object)
    X = sl.TwoSided(np.random.default_rng(0).normal(size=(6, 2)), np.eye(5))
    settings = {"alpha": 0.1, **EXACT}
    every = [(i, j) for i in range(5) for j in (6, 7, 9, 10)]
    y = sl.Pairs(every, [labels[i] == labels[j] for i, j in every], n_samples=11)
    with pytest.warns(sl.DataWarning, match="2 rows have no label"):
        model = LowRankBilinear(**settings).fit(X, labels)
    assert model.objective_ == pytest.approx(LowRankBilinear(**settings).fit(X, y).objective_)


def test_wide_sparse_sides_are_never_dense():
    rng, topics = np.random.default_rng(0), np.arange(300) % 4

    def texts(width):
        words = np.c_[topics, rng.integers(100, width, (300, 5))]
        return sparse.csr_array((np.ones(1800), words.ravel(), 6 * np.arange(301)), (300, width))

    X, labels = sl.TwoSided(texts(200_000), texts(150_000)), np.tile(topics, 2)
    tracemalloc.start()
    model = LowRankBilinear(n_components=4, random_state=0).fit(X, labels)
    found = sl.top_k(model, texts(200_000), texts(150_000), k=1)[1][:, 0]
    assert model.score(X, labels) > 0.99
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # The queries would be 480 MB.
    assert_array_equal(topics[found], topics)


def test_a_far_row_does_not_spoil_the_rest():
    X, y = planted()
    X[0] = 1e9
    model = LowRankBilinear(random_state=0).fit(X, y)
    assert fitted_accuracy(model, X[1:], y[1:], *planted(seed=1)) > 0.85


def test_pairs_that_cancel_out():
    X = sl.TwoSided(np.array([[1.0, 0], [-1, 0]]), np.array([[1.0], [2]]))
    y = sl.Pairs([[0, 2], [1, 2], [0, 3], [1, 3]], [True, True, False, False], n_samples=4)
    with pytest.warns(sl.DataWarning, match="kept its"):
        LowRankBilinear(alpha=1.0, scale=None).fit(X, y)
