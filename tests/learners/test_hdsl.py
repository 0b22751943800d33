import itertools
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_wine

import similearn as sl
from benchmarks.highdim import planted_words
from similearn import HDSL
from similearn.learners.highdim import _hdsl_solver
from support.data import accuracy, overlapping


def tiny(seed=0, n_empty=0):
    X, y = overlapping(d=4, seed=seed)
    rng = np.random.default_rng(seed)
    X = np.c_[np.zeros((len(X), n_empty)), X * (rng.random(X.shape) < 0.8) + 0.1]
    indices = sl.sample_triplets(y, 30, random_state=seed).indices
    return X, sl.Triplets(indices, n_samples=len(X), weights=rng.uniform(0.2, 3, 30))


def margins(X, triplets, M):
    anchors, near, far = X[triplets.indices.T]
    return np.sum(anchors @ M * (near - far), axis=1)


def objective(X, triplets, M):
    t = margins(X, triplets, M)
    losses = np.where(t >= 1, 0, np.where(t <= 0, 0.5 - t, (1 - t) ** 2 / 2))
    return np.average(losses, weights=triplets.weights)


def convex_optimum(X, triplets, size):
    vectors = [
        a + sign * b for a, b in itertools.combinations(np.eye(X.shape[1]), 2) for sign in (1, -1)
    ]
    table = np.column_stack([margins(X, triplets, size * np.outer(v, v)) for v in vectors])
    shares = cp.Variable(len(vectors), nonneg=True)
    loss = triplets.weights @ cp.huber(cp.pos(1 - table @ shares)) / (2 * triplets.weights.sum())
    return cp.Problem(cp.Minimize(loss), [cp.sum(shares) == 1]).solve(solver=cp.CLARABEL)


@pytest.mark.parametrize("alpha", [0.05, 1, 10])
@pytest.mark.parametrize(("seed", "n_empty"), [(0, 0), (1, 1), (2, 3)])
def test_reaches_the_convex_optimum_and_proves_it(seed, n_empty, alpha):
    X, triplets = tiny(seed, n_empty)
    optimum = convex_optimum(X, triplets, 1 / alpha)
    for tol in (1e-2, 1e-10):
        model = HDSL(alpha=alpha, scale=None, search="exact", tol=tol, max_iter=10**5)
        M = model.fit(X, triplets).metric_.matrix()
        assert model.objective_ == pytest.approx(objective(X, triplets, M), abs=1e-10)
        assert -1e-7 <= model.objective_ - optimum <= model.duality_gap_ + 1e-7
        assert np.trace(M) == pytest.approx(2 / alpha)
    assert model.duality_gap_ < 1e-4
    assert model.objective_ == pytest.approx(optimum, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_heuristic_search_reaches_it_too(seed):
    X, triplets = tiny(seed)
    model = HDSL(alpha=0.5, scale=None, search="heuristic", tol=1e-9, random_state=0)
    assert model.fit(X, triplets).objective_ == pytest.approx(
        convex_optimum(X, triplets, 2), abs=1e-4
    )
    assert model.duality_gap_ is None


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_steps", [1, 10, 60])
def test_gap_is_that_of_the_explicit_gradient_on_many_rare_features(n_steps, monkeypatch):
    X, y = planted_words(120, 900, n_words=12)
    triplets = sl.sample_triplets(y, 400, random_state=0)
    model = HDSL(alpha=0.5, scale=None, search="exact", max_iter=n_steps, tol=1e-9)
    M, X = model.fit(X, triplets).metric_.matrix(), X.toarray()
    anchors, near, far = X[triplets.indices.T]
    G = -(anchors.T * np.clip(1 - margins(X, triplets, M), 0, 1)) @ (near - far) / 400
    scores = np.diag(G) + np.diag(G)[:, None] - abs(G + G.T)
    gap = np.vdot(G, M) - 2 * scores[np.triu_indices(900, 1)].min()
    assert model.duality_gap_ == pytest.approx(min(gap, model.objective_))
    assert n_steps == 1 or gap < model.objective_

    monkeypatch.setattr(_hdsl_solver, "_WORK_PER_CALL", 1)  # A pause after every column.
    assert_array_equal(model.fit(X, triplets).metric_.matrix(), M)


def test_atoms_describe_the_matrix_and_keep_to_the_budget():
    X, y = planted_words(300, 400, n_words=20)
    model = HDSL(max_atoms=15, random_state=0).fit(X, y)
    assert len(model.atoms_) == 15
    assert 0 < model.weights_.sum() <= 1 + 1e-12
    units = np.eye(401, 400)  # Row -1 is the imagined feature.
    vectors = units[model.atoms_[:, 0]] + model.signs_[:, None] * units[model.atoms_[:, 1]]
    assert_allclose(model.metric_.matrix(), vectors.T * model.weights_ @ vectors / model.alpha_)


def test_finds_planted_words_among_many_without_a_dense_array():
    X, y = planted_words(1500, 300_000)
    halves = X[:1000], y[:1000], X[1000:], y[1000:]
    model = HDSL(max_atoms=150, n_constraints=8000, random_state=0)
    model.fit(*planted_words(50, 500))  # Compiling is not to be traced.
    tracemalloc.start()
    learned = accuracy(model.fit(*halves[:2]).metric_, *halves)
    model.score(*halves[2:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # A hundred dense rows are 240 MB.
    assert learned > accuracy(sl.metrics.Cosine(), *halves) + 0.05
    assert sparse.issparse(model.transform_queries(X))


def test_says_when_nothing_can_be_learned():
    triplets = sl.Triplets([[0, 1, 2]], n_samples=3)
    with pytest.warns(sl.DataWarning, match="collapsed"):
        HDSL(scale=None).fit([[0.0, 0], [1, 0], [0, 1]], triplets)


@pytest.mark.parametrize(
    ("settings", "width", "message"),
    [
        ({"search": "best"}, 4, "search"),
        ({"max_atoms": 0}, 4, "max_atoms"),
        ({"alpha": 0}, 4, "alpha"),
        ({"alpha": 1e-200}, 4, "too large"),
        ({"alpha": 1, "scale": None}, 1, "two features"),
    ],
)
def test_bad_settings(settings, width, message):
    X, triplets = tiny()
    with pytest.raises(ValueError, match=message):
        HDSL(**settings).fit(X[:, :width], triplets)


def test_a_warm_start_keeps_to_a_smaller_budget():
    X, y = load_wine(return_X_y=True)
    model = HDSL(max_atoms=8, warm_start=True, random_state=0).fit(X, y)
    assert len(model.atoms_) > 2
    assert len(model.set_params(max_atoms=2).fit(X, y).atoms_) <= 2
