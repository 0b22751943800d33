import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.parallel import Workers
from similearn.metrics import Euclidean, LinearKernel, Minkowski
from similearn.search.impostors import find_impostors, share_room
from support.toys import EditDistance, LocalDistance


@pytest.mark.parametrize(
    ("metric", "name"), [(Euclidean(), "euclidean"), (Minkowski(1), "cityblock")]
)
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (7, 3, 7), (9001, 19, 6)])
def test_equals_a_stable_sort_across_blocks(metric, name, n, d, k):
    rng = np.random.default_rng(0)
    queries, references = rng.integers(0, 3, (301, d)), rng.integers(0, 3, (n, d))
    everything = cdist(queries, references, name)
    values, rows = sl.top_k(metric, queries, references, k=k)
    assert_array_equal(rows, np.argsort(everything, axis=1, kind="stable")[:, :k])
    assert_allclose(values, np.sort(everything)[:, :k])


def test_no_item_finds_itself_even_among_copies():
    assert sl.top_k(Euclidean(), np.zeros((4, 2)), k=2)[1].tolist() == [
        [1, 2],
        [0, 2],
        [0, 1],
        [0, 1],
    ]
    assert sl.top_k(LinearKernel(), [[1.0], [2], [3]], k=1)[1].ravel().tolist() == [2, 2, 1]


def test_strings():
    values, rows = sl.top_k(EditDistance(), ["cot", ""], ["dog", "cat", "", "coat"], k=2)
    assert (values.tolist(), rows.tolist()) == ([[1, 1], [0, 3]], [[1, 3], [2, 0]])


def test_asymmetric_metric_with_side_information():
    X, y = planted(600)
    expected = cdist(X[:300], X) * np.array([1, 5, 0.5])[y]
    rows = sl.top_k(LocalDistance([1, 5, 0.5]), X[:300], X, k=3, reference_info=y)[1]
    assert_array_equal(rows, np.argsort(expected)[:, :3])


def test_learners_and_pipelines():
    X, y = planted()
    pipeline = make_pipeline(StandardScaler(), sl.NCA()).fit(X, y)
    expected = sl.top_k(Euclidean(), pipeline.transform(X))[1]
    assert_array_equal(sl.top_k(pipeline, X)[1], expected)


@pytest.mark.parametrize("metric", [Euclidean(), LinearKernel()])
def test_memory_is_bounded(metric):
    X = np.random.default_rng(0).normal(size=(12_000, 3))
    sl.top_k(metric, X[:9])
    tracemalloc.start()
    sl.top_k(metric, X, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # All the values are 1150 MB.


def test_errors():
    X = np.zeros((600, 2))
    with pytest.raises(ValueError, match="only 2 candidates"):
        sl.top_k(Euclidean(), X[:3], k=3)
    with pytest.raises(NotFittedError):
        sl.top_k(sl.LMNN(), X)
    with pytest.raises(TypeError, match="metric object"):
        sl.top_k("euclidean", X)
    with pytest.raises(ValueError, match="rescale"):
        sl.top_k(Euclidean(), [[1e200]], [[-1e200]], k=1)
    X[500, 1] = np.nan
    with pytest.raises(ValueError, match="row 500, column 1"):
        sl.top_k(Euclidean(), X, X[:9])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_impostor_scan(dtype):
    rng = np.random.default_rng(0)
    starts = np.array([0, 1, 4, 70, 301])
    points, reaches = rng.integers(0, 4, (301, 21)).astype(dtype), rng.integers(0, 60, 301) + 0.5
    codes = np.repeat(np.arange(4), np.diff(starts))
    inside = (cdist(points, points, "sqeuclidean") < reaches[:, None]) & (codes[:, None] != codes)
    with Workers(2) as workers:
        views = [(points, np.arange(301))]
        found, counts = find_impostors(views, starts, reaches, np.full(301, 301), workers)
        few, _ = find_impostors(views, starts, reaches, np.full(301, 5), workers)
    assert_array_equal([found.anchors, found.others], np.nonzero(inside))
    assert_array_equal(counts, inside.sum(axis=1))
    assert_array_equal(np.diff(few.offsets), np.minimum(counts, 5))
    assert inside[few.anchors, few.others].all()
    # The sample is spread over each anchor's impostors, not taken from the first or last.
    ranks = inside.cumsum(axis=1)[few.anchors, few.others] - 0.5
    assert np.mean(ranks / counts[few.anchors]) == pytest.approx(0.5, abs=0.03)


def test_room_is_shared_under_one_cap():
    assert share_room(np.array([100, 2, 50, 5]), 47).tolist() == [20, 2, 20, 5]
