"""Dynamic time warping, against enumeration and dtaidistance; and its search."""

import numpy as np
import pandas as pd
import pytest
from dtaidistance import dtw, dtw_ndim
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import similearn as sl
from similearn.metrics import DTW, ClassBandDTW
from similearn.metrics.series.warping import WarpingSearch, shape_of
from support.properties import check_metric
from support.structures import warping_paths

SETTINGS = [
    {},
    {"band": 0},
    {"band": 2},
    {"band": 0.3},
    {"band": [0, 3, 0, 1]},
    {"weights": [0.1, 2, 0, 1]},
    {"band": 1, "weights": [1, 3], "local": [[2, 1], [1, 1]]},
    {"local": [4, 0]},
]


def walks(rng, count, lengths, n_channels=2):
    return [
        rng.normal(size=(rng.integers(*lengths), n_channels)).cumsum(axis=0) for _ in range(count)
    ]


def path_cost(x, y, path, band=None, weights=(1,), local=None):
    n, m, total = len(x), len(y), 0.0
    matrix = np.eye(2) if local is None else np.diag(local) if np.ndim(local) == 1 else local
    for i, j in path:
        width = n + m if band is None else band
        if isinstance(band, list):
            width = band[int(i * (len(band) - 1) / max(n - 1, 1) + 0.5)]
        elif isinstance(band, float):
            width = int(band * max(n, m))
        if not -width - max(n - m, 0) <= j - i <= width + max(m - n, 0):
            return np.inf
        total += weights[min(abs(i - j), len(weights) - 1)] * (x[i] - y[j]) @ matrix @ (x[i] - y[j])
    return total


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_equals_enumeration(settings):
    X, metric = walks(np.random.default_rng(0), 11, (1, 7)), DTW(**settings)
    values = metric.pairwise(X, X)
    for i, j in np.ndindex(7, 11):
        x, y = X[i], X[j]
        paths, found = warping_paths(len(x), len(y)), metric.align(x, y).tolist()
        least = min(path_cost(x, y, path, **settings) for path in paths)
        assert tuple(map(tuple, found)) in paths
        assert_allclose(
            [values[i, j] ** 2, metric(x, y) ** 2, path_cost(x, y, found, **settings)],
            least,
            atol=1e-12,
        )


@pytest.mark.parametrize("band", [None, 0, 5])
@pytest.mark.parametrize("lengths", [(40, 41), (20, 60)])
def test_agrees_with_dtaidistance(band, lengths):
    rng, window = np.random.default_rng(1), None if band is None else band + 1
    single, several = [x[:, 0].copy() for x in walks(rng, 19, lengths)], walks(rng, 11, lengths, 3)
    for X, peer in ((single, dtw), (several, dtw_ndim)):
        expected = [[peer.distance(x, y, window=window) for y in X] for x in X]
        assert_allclose(DTW(band).pairwise(X), expected)
    expected = dtw.warping_path(single[0], single[1], window=window)
    assert_array_equal(DTW(band).align(single[0], single[1]), expected)


def test_no_warping_is_the_euclidean_distance():
    X = np.random.default_rng(2).normal(size=(20, 30))
    for items in (X, X[:, :, None], X.tolist(), pd.DataFrame(X), [*map(pd.Series, X)]):
        assert_allclose(DTW(0).pairwise(items), cdist(X, X))
    counts = np.array([[0, 255], [255, 0]], np.uint8)
    assert DTW(0)(*counts) == pytest.approx(255 * 2**0.5)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("lengths", [(30, 31), (1, 40), (28, 33)])
def test_the_search_is_exact(settings, lengths):
    rng, metric = np.random.default_rng(3), DTW(**settings)
    X = [x.round() for x in walks(rng, 150, lengths)]  # With many ties.
    X += X[:30]
    check_metric(metric, X[:20])
    values = metric.pairwise(X[:40], X)
    assert_array_equal(DTW(**settings, n_jobs=1).pairwise(X[:40], X), values)
    for n_queries, k in ((40, 1), (40, 11), (3, 2), (3, 180)):
        found, rows = sl.top_k(metric, X[:n_queries], X, k=k)
        assert_array_equal(rows, np.argsort(values, kind="stable")[:n_queries, :k])
        assert_array_equal(found, np.sort(values)[:n_queries, :k])


def test_the_search_spans_blocks_of_references():
    X = np.random.default_rng(4).normal(size=(20_000, 6))
    rows = sl.top_k(DTW(1), X[-3:], X, k=3)[1]
    assert_array_equal(rows, np.argsort(DTW(1).pairwise(X[-3:], X))[:, :3])


def test_lower_bounds_rule_most_pairs_out():
    X = DTW()._steps(walks(np.random.default_rng(5), 820, (64, 65), 1), query=False)
    search = WarpingSearch(X, np.arange(20, 820), shape_of(6))
    assert search(X[:20], np.full((20, 1), np.inf), np.full((20, 1), -1)) < 0.1 * 20 * 800


def test_a_band_for_each_class():
    X = walks(np.random.default_rng(6), 40, (15, 20))
    bands, classes = [[0, 0], [1, 9]], ["a", "b", None, "b"] * 10
    metric, own = ClassBandDTW(bands, ["a", "b"], 3), {"a": bands[0], "b": bands[1], None: 3}
    expected = np.hstack([DTW(own[c]).pairwise(X, [x]) for c, x in zip(classes, X, strict=True)])
    assert_array_equal(metric.pairwise(X, X, reference_info=classes), expected)
    assert_array_equal(metric.paired(X[::-1], X, reference_info=classes), np.diag(expected[::-1]))
    assert_array_equal(sl.top_k(metric, X, X, reference_info=classes)[0], np.sort(expected)[:, :5])
    assert_array_equal(metric.pairwise(X), DTW(3).pairwise(X))
    assert_array_equal(metric.align(*X[:2], reference_info="b"), DTW(bands[1]).align(*X[:2]))
    with pytest.raises(ValueError, match="names 'c'"):
        metric(*X[:2], reference_info="c")


def test_long_series_and_extreme_values(monkeypatch):
    times = np.linspace(0, 1, 5000)
    x, y = np.sin(40 * times), np.sin(40 * times**1.3)
    assert DTW()(x, y) < 0.02 * DTW(0)(x, y)
    assert DTW()(1e-100 * x[::50], 1e-100 * y[::50]) == pytest.approx(
        1e-100 * DTW()(x[::50], y[::50]), rel=1e-9, abs=0
    )
    for call in (DTW(), DTW().align, lambda a, b: sl.top_k(DTW(), [a], [b], k=1)):
        with pytest.raises(ValueError, match="escale"):
            call([1e200, 0], [-1e200])
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e6")
    with pytest.raises(MemoryError, match="5000 and 5000 steps"):
        DTW().align(x, y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("band", value) for value in (-1, 1.0, 2.5, "wide", [], [1.5], [[1]], True, np.nan)),
        *(("weights", value) for value in ([], [-1], [np.inf], 3, "abc")),
        ("local", sl.metrics.Cosine()),
    ],
)
def test_bad_arguments(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        DTW(**{name: value})
