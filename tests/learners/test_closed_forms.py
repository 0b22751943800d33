"""Covariance, RCA and LFDA, against their formulas written as loops."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.spatial.distance import cdist, mahalanobis
from sklearn.decomposition import PCA

import similearn as sl
from support.data import accuracy, overlapping

PUBLISHED = {"alpha": 0, "scale": None}


@pytest.fixture
def data():
    X, y = overlapping(n=45, d=4)
    return X @ np.triu(np.ones((4, 4))) * [1, 30, 0.2, 5] + 7, y


def matrix(learner):
    return learner.metric_.matrix()


@pytest.mark.parametrize("scale", ["auto", None])
def test_covariance_is_the_distance_of_mahalanobis(data, scale):
    X = data[0]
    model, inverse = sl.Covariance(alpha=0, scale=scale).fit(X), np.linalg.inv(np.cov(X.T))
    assert model.metric_(X[0], X[1]) == pytest.approx(mahalanobis(X[0], X[1], inverse))
    assert_allclose(matrix(model), inverse, atol=1e-12)


@pytest.mark.parametrize("n_rows", [45, 4])
def test_a_singular_covariance_gives_its_pseudo_inverse(data, n_rows):
    X = np.c_[data[0], data[0][:, 0] - data[0][:, 2], np.ones(45)][:n_rows]
    expected = np.linalg.pinv(np.cov(X.T), rcond=1e-12)
    assert_allclose(matrix(sl.Covariance(**PUBLISHED).fit(X)), expected, atol=1e-9)


def test_covariance_shrinks_and_cuts(data):
    X = data[0]
    level = np.median(np.sum((X - X.mean(axis=0)) ** 2, axis=1)) / 4
    shrunk = (45 * np.cov(X.T) + 5 * level * np.eye(4)) / 50
    model = sl.Covariance(alpha=5, scale=None).fit(X)
    assert_allclose(matrix(model), np.linalg.inv(shrunk), atol=1e-12)
    assert model.objective_ == pytest.approx(4 + np.linalg.slogdet(shrunk)[1])
    for kept in (2, 0.9999):
        ours = sl.Covariance(n_components=kept, **PUBLISHED).fit_transform(X)
        theirs = PCA(kept, whiten=True).fit_transform(X)
        assert_allclose(abs(ours - ours.mean(axis=0)), abs(theirs), atol=1e-8)


def within_chunks(X, chunks):
    offsets = [x - X[chunks == own].mean(axis=0) for x, own in zip(X, chunks, strict=True)]
    return sum(np.outer(offset, offset) for offset in offsets) / len(X)


def test_rca_whitens_the_chunks(data):
    X, chunks = data[0], np.r_[np.arange(34) // 3, np.full(11, -1)]  # The last has one row.
    within = within_chunks(X[:34], chunks[:34])
    model = sl.RCA(unlabeled_label=-1, **PUBLISHED)
    with pytest.warns(sl.DataWarning, match="11 rows have no label|members"):
        whole, cut = matrix(model.fit(X, chunks)), model.set_params(n_components=2).fit(X, chunks)
    assert_allclose(whole, np.linalg.inv(within), atol=1e-10)
    fisher = linalg.eigh(np.cov(X[:34].T), within)[1][:, -2:]
    assert_allclose(matrix(cut), fisher @ fisher.T, atol=1e-10)
    with pytest.warns(sl.DataWarning, match="unlabeled_label=-1|members"):
        assert not np.allclose(matrix(sl.RCA(**PUBLISHED).fit(X, chunks)), whole)


def test_rca_joins_similar_pairs_into_chunks(data):
    X, chunks = data[0], np.arange(30) // 3
    chains = [(row, row + 1) for row in range(30) if row % 3 < 2]
    pairs = sl.Pairs([*chains, (0, 40), (5, 6)], [True] * 20 + [False] * 2, n_samples=45)
    expected = np.linalg.inv(within_chunks(X[:30], chunks))
    assert_allclose(matrix(sl.RCA(**PUBLISHED).fit(X, pairs)), expected, atol=1e-10)


@pytest.mark.parametrize("cls", [sl.RCA, sl.LFDA])
def test_a_singular_scatter_is_shrunk_with_a_warning(data, cls):
    X, y = np.c_[data[0], data[1]], data[1]
    with pytest.warns(sl.DataWarning, match="infinitely"):
        model = cls(alpha=0).fit(X, y)
    assert_allclose(matrix(model), matrix(cls().fit(X, y)))


def local_scatters(X, y, k):
    n, distances = len(X), cdist(X, X)
    widths = [np.sort(distances[i, y == y[i]])[min(k, np.sum(y == y[i]) - 1)] for i in range(n)]
    within = between = 0
    for i, j in combinations(range(n), 2):
        outer = np.outer(X[i] - X[j], X[i] - X[j])
        if y[i] != y[j]:
            between = between + outer / n
            continue
        affinity, size = np.exp(-(distances[i, j] ** 2) / widths[i] / widths[j]), np.sum(y == y[i])
        within = within + affinity / size * outer
        between = between + affinity * (1 / n - 1 / size) * outer
    return between, within


@pytest.mark.parametrize("k", [2, 7, 100])
@pytest.mark.parametrize("embedding", ["weighted", "plain", "orthonormal"])
def test_lfda_solves_its_eigenproblem(data, k, embedding):
    X, y = data
    y[:3] = 3
    values, vectors = linalg.eigh(*local_scatters(X, y, k))
    leading = {
        "weighted": vectors[:, 1:] * np.sqrt(values[1:]),
        "plain": vectors[:, 1:],
        "orthonormal": linalg.orth(vectors[:, 1:]),
    }[embedding]
    model = sl.LFDA(n_components=3, n_neighbors=k, embedding=embedding, **PUBLISHED).fit(X, y)
    assert_allclose(matrix(model), leading @ leading.T, atol=1e-8)
    assert_allclose(model.eigenvalues_, values[::-1])
    assert model.objective_ == pytest.approx(values[1:].sum())


def test_lfda_keeps_a_class_that_lies_on_both_sides_of_another():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 3)) * [0.3, 1, 1]
    X[:, 0] += 3 * y * rng.choice([-1, 1], 400)
    halves = X[:200], y[:200], X[200:], y[200:]
    assert accuracy(sl.LFDA(n_components=1), *halves) == 1
    assert accuracy(sl.RCA(n_components=1), *halves) < 0.95
