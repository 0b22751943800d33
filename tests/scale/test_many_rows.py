"""The sampled paths of LMNN and NCA, and work from a memory map."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.labels import label_indicator
from similearn.learners.mahalanobis import _lmnn_sample, _nca_groups, _stochastic
from similearn.search import top
from similearn.search.sampling import repeatable_generator
from support.data import accuracy, overlapping


def mapped(array, folder):
    np.save(folder / "rows.npy", array)
    return np.load(folder / "rows.npy", mmap_mode="r")


def test_sampled_lmnn_minimises_the_sum_over_its_anchors(monkeypatch):
    """With every row as a candidate, that is the published sum, cut down and scaled up."""
    monkeypatch.setattr(_lmnn_sample, "ENOUGH_VIOLATORS", 10**6)
    X, y = overlapping(400)
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    model = sl.LMNN(max_samples=100, alpha=0, scale=None, tol=1e-6, random_state=3).fit(X, y)
    anchors = np.flatnonzero(repeatable_generator(3).permutation(400) < 100)
    plain = np.where(y[anchors, None] == y, cdist(X[anchors], X), np.inf)
    targets = np.argsort(plain)[:, 1:4]

    def objective(L):
        squares = cdist(X[anchors] @ L.T, X @ L.T, "sqeuclidean")
        near = np.take_along_axis(squares, targets, 1)
        hinges = np.maximum(1 + near[:, :, None] - squares[:, None], 0)
        return 4 * (near.sum() + np.sum(hinges * (y[anchors, None] != y)[:, None])) / 2

    assert model.n_anchors_ == 100
    assert model.objective_ == pytest.approx(objective(model.components_), rel=1e-5)
    steps = 0.01 * np.random.default_rng(0).normal(size=(20, 3, 3))
    assert min(objective(model.components_ + step) for step in steps) > model.objective_


def test_sampled_candidates_estimate_the_whole_objective():
    X, y = overlapping(3000)
    exact, sampled = (sl.LMNN(max_samples=count, alpha=1.0).fit(X, y) for count in (None, 1000))
    assert sampled.objective_ == pytest.approx(exact.objective_, rel=0.1)
    assert_allclose(sampled.feature_weights_, exact.feature_weights_, rtol=0.3)


def test_grouped_nca_maximises_the_sum_over_its_groups(monkeypatch):
    monkeypatch.setattr(_stochastic, "SAMPLED_ROWS", 200)
    X, y = planted(450)
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    model = sl.NCA(group_size=150, alpha=0, random_state=3).fit(X, y)
    order, starts = _nca_groups.into_groups(label_indicator(y), 3, 3)
    total = 0
    for rows in np.split(order, starts[1:-1]):
        assert_array_equal(np.bincount(y[rows]), [50] * 3)
        squares = cdist(*[model.transform(X[rows])] * 2, "sqeuclidean")
        np.fill_diagonal(squares, np.inf)
        total += np.sum(softmax(-squares, axis=1) * (y[rows, None] == y[rows]))
    assert model.n_groups_ == 3
    assert model.objective_ == pytest.approx(total, rel=1e-4)
    assert total > 0.97 * len(X)


@pytest.mark.parametrize("learner", [sl.LMNN(max_samples=700), sl.NCA(group_size=300)], ids=repr)
@pytest.mark.parametrize("n_classes", [3, 300])
def test_a_sampled_fit_learns_and_repeats(learner, n_classes, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(1800) % n_classes
    signal = (
        3 * np.eye(3)[y % 3]
        + (n_classes > 3) * 3 * rng.normal(size=(n_classes, 3))[y]
        + 0.1 * rng.normal(size=(1800, 3))
    )
    X = np.c_[signal, 5 * rng.normal(size=(1800, 12))] @ np.linalg.qr(rng.normal(size=(15, 15)))[0]
    first = learner.fit(X[:1500], y[:1500]).metric_
    again = learner.set_params(n_jobs=1).fit(mapped(X[:1500], tmp_path), y[:1500]).metric_
    assert_array_equal(first.factor, again.factor)
    split = X[:1500], y[:1500], X[1500:], y[1500:]
    exact = accuracy(type(learner)(), *split)
    assert accuracy(first, *split) > exact - 0.05 > accuracy(sl.metrics.Euclidean(), *split) + 0.05


def test_groups_take_sparse_rows_and_several_labels():
    X, y = planted(400)
    tags = np.c_[np.eye(3)[y], y > 0]
    model = sl.NCA(group_size=150).fit(sparse.csr_array(X), tags)
    assert model.n_groups_ == 3
    assert accuracy(model.metric_, X[::2], y[::2], X[1::2], y[1::2]) > 0.95


def test_the_defaults_are_exact_up_to_the_documented_size():
    sizes = [20_000, 20_001, 100_000, 10**6]
    assert [_nca_groups.count_groups("auto", n) for n in sizes] == [1, 2, 25, 250]
    assert [_lmnn_sample.count_anchors("auto", n) for n in sizes] == [20000, 20000, 29906, 50000]
    assert [sl.LMNN()._count_passes(n) for n in sizes] == [1, 2, 2, 3]
    assert (_nca_groups.count_groups(None, 10**6), _lmnn_sample.count_anchors(None, 9**9)) == (
        1,
        9**9,
    )


@pytest.mark.parametrize(
    "learner",
    [sl.LMNN(max_samples=5), sl.NCA(group_size="all"), sl.LMNN(n_passes="many")],
    ids=repr,
)
def test_a_bad_size_is_explained(learner):
    with pytest.raises(ValueError, match=r"max_samples|group_size|n_passes"):
        learner.fit(*planted())


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("learner", "copies"),
    [
        (sl.LMNN(max_samples=500, max_iter=3, n_passes=1), 10),  # Every row becomes a candidate.
        (sl.NCA(group_size=500, max_iter=1), 6),
        (sl.StochasticMetric(n_constraints=1000, max_iter=1), 3),
    ],
    ids=["LMNN", "NCA", "StochasticMetric"],
)
@pytest.mark.thorough
def test_more_rows_of_a_memory_map_cost_a_few_copies_of_them(learner, copies, tmp_path):
    X, y = overlapping(240_000, d=32)
    X = mapped(X.astype(np.float32), tmp_path)
    learner.fit(X[:600], y[:600])
    half, whole = (peak_bytes(lambda n=n: learner.fit(X[:n], y[:n])) for n in (120_000, 240_000))
    assert whole - half < copies * X.nbytes / 2


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("metric", [sl.metrics.Euclidean(), sl.metrics.LinearKernel()], ids=repr)
def test_top_k_reads_a_memory_map_in_parts(metric, own, tmp_path, monkeypatch):
    X = np.random.default_rng(0).integers(3, size=(103, 3)).astype(float)
    given = (X, None) if own else (X[:9], X)
    expected = sl.top_k(metric, *given, k=12)
    monkeypatch.setattr(top, "PART_ENTRIES", 30)
    given = (mapped(X, tmp_path), None) if own else (X[:9], mapped(X, tmp_path))
    assert_array_equal(sl.top_k(metric, *given, k=12), expected)
    X[77, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 77"):
        sl.top_k(metric, X[:9], X)
