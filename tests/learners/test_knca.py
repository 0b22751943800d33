import tracemalloc
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import similearn as sl
from benchmarks.planted_items import planted
from similearn import KNCA
from similearn._kernels.simd import aligned_zeros
from similearn._utils.parallel import Workers
from similearn.learners.mahalanobis._stochastic import NeighbourObjective
from similearn.optim.vote import MAX_VOTERS, vote_chances
from support.data import accuracy, overlapping
from support.oracles import nca_objective, numeric_gradient, squared_distances

PRECISIONS = [(np.float64, 1e-10), (np.float32, 2e-5)]


def enumerated(Z, y, k):
    """Each row's chance of winning, summed over every set of k other rows."""
    squares, chances = squared_distances(Z, np.eye(Z.shape[1])), []
    choices = np.array(list(combinations(range(len(y) - 1), k)))
    for i in range(len(y)):
        subsets = np.delete(np.arange(len(y)), i)[choices]
        energies = squares[i, subsets].sum(axis=1)
        weights = np.exp(energies.min() - energies)
        votes = np.eye(y.max() + 1)[y[subsets]].sum(axis=1)
        wins = votes[:, y[i]] > np.delete(votes, y[i], axis=1).max(axis=1)
        chances.append(weights @ wins / weights.sum())
    return np.array(chances)


def computed(Z, y, k, dtype=np.float64):
    """The library's chances, and the gradient of their sum in Z."""
    order, width = np.argsort(y, kind="stable"), Z.shape[1]
    embedding = aligned_zeros(*Z.shape, dtype)
    embedding[:, :width] = Z[order]
    with Workers(1) as workers:
        chances, pulls = vote_chances(embedding, width, y[order], k, workers)
    return chances[np.argsort(order)], 2 * pulls[np.argsort(order), :width]


@pytest.mark.parametrize("n_classes", [2, 3, 4, 5])
@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("size", [0.3, 2])
def test_value_is_the_sum_over_all_subsets(k, n_classes, size):
    X, y = overlapping(n=17, n_classes=n_classes)
    expected = enumerated(size * X, y, k)
    for dtype, slack in PRECISIONS:
        assert_allclose(computed(size * X, y, k, dtype)[0], expected, atol=slack)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
def test_wildly_different_distances(k, n_classes):
    # Clumps of one to five rows, most of them duplicates: a row's nearest are at zero, and the
    # rest of its vote is contested at a distance whose weight underflows. Every d² is exact.
    clumps = np.repeat([[0, 0], [40, 0], [40, 30], [0, -50], [-60, 0]], [5, 4, 3, 2, 1], axis=0)
    rng = np.random.default_rng(k)
    Z = clumps + rng.integers(0, 2, clumps.shape) * (rng.random((15, 1)) < 0.5) / 32
    y = rng.permutation(15) % n_classes
    expected = enumerated(Z, y, k)
    slopes = numeric_gradient(lambda Z: enumerated(Z, y, k).sum(), Z)
    for dtype, slack in PRECISIONS:
        chances, gradient = computed(Z, y, k, dtype)
        assert_allclose(chances, expected, atol=slack)
        assert_allclose(gradient, slopes, atol=1e-3)


@pytest.mark.parametrize("k", [1, 3, 4])
@pytest.mark.parametrize(("dtype", "far"), [(np.float64, 1e9), (np.float32, 1e5)])
def test_a_far_row_counts_its_nearest_and_moves_nothing(k, dtype, far):
    X, y = overlapping()
    Z, labels = np.r_[X, [[far, 0, 0]]], np.r_[y, y[X[:, 0].argmax()]]
    chances, gradient = computed(Z, labels, k, dtype)
    assert_allclose(chances, enumerated(Z, labels, k), atol=2e-5)
    assert_allclose(gradient, np.r_[computed(X, y, k)[1], [[0, 0, 0]]], atol=2e-5)


@pytest.mark.parametrize(
    ("k", "dtype"), [(3, np.float64), (40, np.float32), (121, np.float32), (MAX_VOTERS, np.float64)]
)
def test_large_votes_among_equal_rows_are_hypergeometric(k, dtype):
    y = np.repeat([0, 1], [260, 240])
    chances = computed(np.zeros((500, 1)), y, k, dtype)[0]
    assert_allclose(chances, stats.hypergeom.sf(k // 2, 499, np.bincount(y)[y] - 1, k), rtol=1e-3)


def test_many_rows_and_classes():
    X, y = overlapping(n=139, d=19, n_classes=30)
    assert_allclose(computed(X, y, 2)[0], enumerated(X, y, 2), atol=1e-10)
    direction = np.random.default_rng(1).normal(size=X.shape)
    slope = numeric_gradient(lambda t: enumerated(X + t * direction, y, 2).sum(), np.zeros(1))
    assert np.vdot(computed(X, y, 2)[1], direction) == pytest.approx(slope[0], rel=1e-6)


@pytest.mark.parametrize(
    ("k", "n_classes", "n"),
    [(1, 3, 18), (2, 2, 18), (3, 3, 18), (4, 4, 14), (5, 5, 14), (8, 4, 13)],
)
@pytest.mark.parametrize("size", [0.3, 1])
def test_gradient(k, n_classes, n, size):
    X, y = overlapping(n=n, n_classes=n_classes)
    X, y = X[np.argsort(y)], np.sort(y)
    L, centre = size * np.random.default_rng(1).normal(size=(2, 2, 3))
    expected = numeric_gradient(lambda L: -enumerated(X @ L.T, y, k).sum(), L)
    with Workers(1) as workers:
        for dtype, slack in ((np.float64, 1e-6), (np.float32, 1e-3)):
            chances = partial(vote_chances, labels=y, k=k)
            gradient = NeighbourObjective(X.astype(dtype), chances, centre, 0, workers)(L)[1]
            assert_allclose(gradient, expected, atol=slack * abs(expected).max())


def test_one_neighbour_is_nca():
    X, y = planted()
    expected = nca_objective(X, y[:, None] == y, np.eye(6))
    assert computed(X, y, 1)[0].sum() == pytest.approx(expected, rel=1e-12)
    nca, knca = sl.NCA(tol=1e-9).fit(X, y), KNCA(n_neighbors=1, tol=1e-9).fit(X, y)
    assert knca.objective_ == pytest.approx(nca.objective_, rel=1e-8)
    assert_allclose(knca.metric_.pairwise(X), nca.metric_.pairwise(X), rtol=1e-3)


@pytest.mark.parametrize("k", [3, 4])
def test_objective_is_the_published_one(k):
    X, y = overlapping(n=21)
    model = KNCA(n_neighbors=k, alpha=0, scale=None).fit(X, y)
    assert model.objective_ == pytest.approx(enumerated(model.transform(X), y, k).sum(), rel=1e-4)
    assert model.objective_ > max(enumerated(size * X, y, k).sum() for size in (0.5, 1, 2, 10))


@pytest.mark.parametrize(("k", "n_components"), [(3, None), (4, 0.9), (9, 2)])
def test_finds_planted_structure(k, n_components):
    data = *planted(300), *planted(seed=1)
    model = KNCA(n_neighbors=k, n_components=n_components).fit(*data[:2])
    assert accuracy(model.metric_, *data) > max(0.9, accuracy(sl.metrics.Euclidean(), *data) + 0.2)


@pytest.mark.parametrize(("k", "n_large", "needed"), [(1, 2, 2), (3, 2, 3), (5, 2, 4), (5, 3, 3)])
def test_warns_of_just_the_classes_that_cannot_win(k, n_large, needed):
    X, _ = overlapping(n=4 * n_large + needed)
    y = np.repeat(np.arange(n_large + 1), [4] * n_large + [needed])
    assert enumerated(X, y, k)[-1] > 0
    KNCA(n_neighbors=k).fit(X, y)
    assert enumerated(X[:-1], y[:-1], k)[-1] == 0
    with pytest.warns(
        sl.DataWarning, match=rf"Fewer than {needed} members.*\({n_large}\)"
    ) as caught:
        KNCA(n_neighbors=k).fit(X[:-1], y[:-1])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("y", "k", "message"),
    [
        ([0, 0, 1], 3, "only 2 other labelled rows"),
        ([0, 0, 1, 1, 2, 2], 3, "No class can win"),
        ([0, 1] * 300, MAX_VOTERS + 1, f"{MAX_VOTERS} at most"),
    ],
)
def test_impossible_votes_are_refused(y, k, message):
    with pytest.raises(ValueError, match=message):
        KNCA(n_neighbors=k).fit(planted(len(y))[0], y)


def test_says_when_every_other_row_must_vote():
    with pytest.warns(sl.DataWarning) as caught:
        model = KNCA(n_neighbors=6, alpha=0).fit(overlapping(n=7)[0], [0, 0, 0, 0, 0, 1, 1])
    assert "KNCA kept its starting metric" in str(caught[-1].message)
    assert model.objective_ == pytest.approx(5)


def test_a_vote_past_the_memory_limit_is_refused(monkeypatch):
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "2e6")
    with pytest.raises(MemoryError, match="Lower n_neighbors"):
        KNCA(n_neighbors=99).fit(*planted(1500))


def test_memory_is_not_quadratic():
    X, y = planted(4000)
    KNCA().fit(X[:99], y[:99])
    tracemalloc.start()
    KNCA(tol=1e-2, n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6  # One n x n array of float32 is 64 MB.
