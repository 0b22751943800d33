import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NeighborhoodComponentsAnalysis

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.parallel import Workers
from similearn.learners.mahalanobis._stochastic import NeighbourObjective
from similearn.optim.softmax import softmax_agreement
from support.data import accuracy, overlapping
from support.oracles import nca_objective, numeric_gradient


def jaccard(indicator):
    sets = [set(np.flatnonzero(row)) for row in indicator]
    return np.array([[len(a & b) / len(a | b) for b in sets] for a in sets])


def several_labels(y, seed=0):
    indicator = np.random.default_rng(seed).random((len(y), y.max() + 2)) < 0.2
    indicator[np.arange(len(y)), y] = True
    return indicator


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize(("n_components", "size"), [(2, 0.5), (11, 0.3), (11, 3)])
def test_value_and_gradient(container, multilabel, n_components, size):
    X, y = overlapping(n=139, d=11)
    indicator = several_labels(y) if multilabel else np.eye(3)[y]
    L, centre = size * np.random.default_rng(1).normal(size=(2, n_components, 11))
    agreement = jaccard(indicator)

    def loss(L):
        penalty = 0.7 * np.sum((L - centre) ** 2) / np.mean(np.sum(centre**2, axis=1))
        return penalty - nca_objective(X, agreement, L)

    expected = numeric_gradient(loss, L)
    row_scores = partial(softmax_agreement, indicator=sparse.csr_array(indicator))
    with Workers(1) as workers:
        for dtype, slack in ((np.float64, 1e-6), (np.float32, 1e-3)):
            points = container(X.astype(dtype))
            objective = NeighbourObjective(points, row_scores, centre, 0.7, workers)
            value, gradient = objective(L)
            assert value == pytest.approx(loss(L), rel=slack / 10)
            assert_allclose(gradient, expected, atol=slack * abs(expected).max())


def test_objective_is_the_books_and_as_high_as_scikit_learns():
    X, y = planted(300)
    model = sl.NCA(alpha=0, scale=None).fit(X, y)
    same = y[:, None] == y
    assert model.objective_ == pytest.approx(nca_objective(X, same, model.components_), rel=1e-5)
    peer = NeighborhoodComponentsAnalysis(random_state=0).fit(X, y)
    assert model.objective_ > 0.99 * nca_objective(X, same, peer.components_)


def test_residual_vanishes_at_the_optimum():
    X, y = overlapping(n=60)
    loose, tight = (sl.NCA(tol=tol).fit(X, y).residual_ for tol in (1e-1, 1e-10))
    assert tight < 1e-5 < loose


def test_one_hot_labels_are_class_labels():
    X, y = planted()
    expected = sl.NCA().fit(X, y).components_
    for indicator in (np.eye(3)[y], sparse.csr_matrix(np.eye(3, dtype=bool)[y])):
        assert_array_equal(sl.NCA().fit(X, indicator).components_, expected)


def test_multilabel_objective_and_rows_without_labels():
    X, y = planted()
    indicator = several_labels(y)
    indicator[:10] = False
    with pytest.warns(sl.DataWarning, match="10 rows have no label"):
        model = sl.NCA(alpha=0).fit(X, indicator)
    expected = nca_objective(X[10:], jaccard(indicator[10:]), model.components_)
    assert model.objective_ == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("y", "message"), [(np.full((150, 2), 2), "indicator"), (np.ones((150, 2)), "one class")]
)
def test_bad_indicator(y, message):
    with pytest.raises(ValueError, match=message):
        sl.NCA().fit(planted()[0], y)


def test_wide_sparse_input_stays_sparse():
    rng = np.random.default_rng(0)
    y = np.arange(1200) % 3
    noise = sparse.random_array((1200, 100_000), density=3e-4, rng=rng)
    topics = np.eye(3)[y].repeat(10, axis=1) * (rng.random((1200, 30)) < 0.3)
    X = sparse.hstack([sparse.csr_array(topics), noise], format="csr")
    tracemalloc.start()
    model = sl.NCA(n_components=4).fit(X[:1000], y[:1000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # Dense, X is 800 MB.
    assert accuracy(model.metric_, X[:1000], y[:1000], X[1000:], y[1000:]) > 0.9


def test_memory_is_not_quadratic():
    X, y = planted(6000)
    sl.NCA().fit(X[:99], y[:99])
    tracemalloc.start()
    sl.NCA(tol=1e-2, n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # One n x n array of float32 is 144 MB.


@pytest.mark.parametrize("init", ["auto", "pca", "lda", "random"])
def test_reduces_dimension(init):
    X, y = planted()
    model = sl.NCA(n_components=4, init=init, alpha=0.01, random_state=0).fit(X, y)
    assert model.components_.shape == (4, 6)
    assert accuracy(model.metric_, X, y, *planted(seed=1)) > 0.85


def test_says_when_it_keeps_the_start():
    X, y = overlapping(n=60)
    with pytest.warns(sl.DataWarning, match="kept its starting metric"):
        model = sl.NCA(alpha=0).fit(X + 1000 * np.eye(3)[y], y)
    assert model.objective_ == pytest.approx(60)


def test_a_narrow_valley_is_not_taken_for_the_optimum():
    model = sl.NCA(scale=None, n_components=1, max_iter=30)
    with pytest.warns(ConvergenceWarning):
        model.fit(*load_breast_cancer(return_X_y=True))
    assert model.residual_ > 0.03


def test_sparse_columns_share_a_scale_beside_filled_ones():
    X, y = planted()
    rare = (np.arange(150)[:, None] % [7, 11, 50] == 0) * [1.0, 2, 3]
    mixed = np.c_[rare[:, :2], X * 1000, rare[:, 2]]
    deviations = np.r_[[rare.std(axis=0).max()] * 2, 1000 * X.std(axis=0), rare.std(axis=0).max()]
    expected = sl.NCA(scale=None).fit(mixed / deviations, y).metric_.pairwise(mixed / deviations)
    found = sl.NCA().fit(sparse.csr_array(mixed), y).metric_.pairwise(mixed)
    assert np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)
