"""The learners on time series, against plain loops, enumeration and CVXPY."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

import similearn as sl
from benchmarks.planted_items import planted_performances, planted_series, true_alignments
from similearn._kernels.series.path import AREA, HAMMING
from similearn.evaluation import alignment_error
from similearn.evaluation.alignment import as_path, column_ranges
from similearn.metrics import DTW
from similearn.metrics.series.warping import best_path, shape_of
from support.data import accuracy
from support.structures import warping_paths


def loss_between(path, truth, name):
    if name == "hamming":
        return len(set(path) ^ set(truth))
    columns = range(path[-1][1] + 1)
    ours, theirs = ([[i for i, j in own if j == c] for c in columns] for own in (path, truth))
    return sum(abs(a[0] - b[0]) + abs(a[-1] - b[-1]) for a, b in zip(ours, theirs, strict=True)) / 2


def moment(a, b, path):
    return sum(np.outer(a[i] - b[j], a[i] - b[j]) for i, j in path)


@pytest.mark.parametrize(("name", "code"), [("hamming", HAMMING), ("area", AREA)])
def test_the_most_violating_path_equals_enumeration(name, code):
    rng = np.random.default_rng(0)
    for _ in range(100):
        a, b = (rng.random() * rng.normal(size=(rng.integers(1, 6), 2)) for _ in range(2))
        paths = warping_paths(len(a), len(b))
        truth = paths[rng.integers(len(paths))]
        values = [loss_between(path, truth, name) - moment(a, b, path).trace() for path in paths]
        found = best_path(a, b, shape_of(None), code, column_ranges(np.array(truth)))
        assert values[paths.index(tuple(map(tuple, found)))] == pytest.approx(max(values))


@pytest.mark.parametrize("alpha", [0.05, 3.0])
@pytest.mark.parametrize("loss", ["hamming", "area"])
def test_mltsa_reaches_the_optimum(loss, alpha):
    rng, X, truths = np.random.default_rng(1), [], []
    for _ in range(5):
        X += [np.c_[np.sort(rng.normal(size=n)), rng.normal(size=(n, 2))] for n in (4, 5)]
        truths.append(tuple(map(tuple, DTW().align(X[-2][:, 0], X[-1][:, 0]))))
    weights = rng.uniform(0.5, 2, 5)
    y = sl.Pairs(np.arange(10).reshape(5, 2), True, n_samples=10, values=truths, weights=weights)
    learner = sl.MLTSA(loss=loss, alpha=alpha, scale=None, tol=1e-5).fit(X, y)

    W, hinges, paths = cp.Variable((3, 3), PSD=True), [], warping_paths(4, 5)
    for a, b, truth in zip(X[::2], X[1::2], truths, strict=True):
        slopes = np.array([(moment(a, b, truth) - moment(a, b, path)).ravel() for path in paths])
        losses = np.array([loss_between(path, truth, loss) for path in paths])
        hinges.append(cp.max(losses + slopes @ cp.vec(W, order="C")))
    objective = alpha / 2 * cp.sum_squares(W) + weights / weights.sum() @ cp.hstack(hinges)
    optimum = cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)
    assert learner.objective_ == pytest.approx(optimum, rel=1e-4)
    assert learner.objective_ - learner.duality_gap_ <= optimum * (1 + 1e-6)
    W.value = learner.metric_.local.matrix()
    assert objective.value == pytest.approx(learner.objective_)


@pytest.mark.parametrize("loss", ["hamming", "area"])
def test_mltsa_silences_noise_channels(loss):
    (X, labels), test = planted_performances(n=45), planted_performances(n=45, seed=1)[0]
    y = true_alignments(labels)
    learner = sl.MLTSA(loss=loss).fit(X, y)
    shares = learner.feature_weights_ * X.var(axis=(0, 1))
    assert shares[2:].max() < 0.15 * shares[:2].min()
    assert -learner.score(test, y) == alignment_error(learner, test, y) < 0.5
    assert alignment_error(DTW(), test, y) > 2
    assert_array_equal(learner.align(*test[:2]), DTW(local=learner.metric_.local).align(*test[:2]))


def test_mltsa_is_tuned_by_its_alignments():
    X, labels = planted_performances(n=45)
    search = GridSearchCV(sl.MLTSA(), {"alpha": [1e9, "auto"]}, cv=sl.ComponentKFold(3))
    assert search.fit(X, true_alignments(labels)).best_params_ == {"alpha": "auto"}


def test_points_become_a_path():
    rng = np.random.default_rng(2)
    for n, m in rng.integers(1, 6, size=(200, 2)).tolist():
        points = np.sort(rng.random((rng.integers(1, 4), 2)), axis=0) * [n - 1, m - 1]
        path = tuple(map(tuple, as_path(points, n, m)))
        assert path in warping_paths(n, m)
        assert set(map(tuple, points.round())) <= set(path)
        assert_array_equal(as_path(path, n, m), path)
    X, y = [[0, 0, 9], [0, 9, 9]], sl.Pairs([[0, 1]], True, n_samples=2, values=[[[1, 1]]])
    assert alignment_error(DTW(), X, y) == pytest.approx((1 + 2 + 0) / 2 / 3)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[0, 24]], "Pair 1: Point 0 .* outside"),
        ([[3, 3], [2, 4]], "back in time at point 1"),
        ([1, 2, 3], "shape"),
    ],
)
def test_bad_alignments_are_pointed_at(value, message):
    X = planted_performances(n=3)[0]
    with pytest.raises(ValueError, match=message):
        sl.MLTSA().fit(X, sl.Pairs([[0, 1], [1, 2]], True, n_samples=3, values=[[[0, 0]], value]))


def loo_error(distances, y):
    return np.mean(y[(distances + np.diag(np.full(len(y), np.inf))).argmin(axis=1)] != y)


def plain_dtw(a, b, cost):
    table = np.full((len(a) + 1, len(b) + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(len(a), len(b)):
        before = min(table[i, j], table[i, j + 1], table[i + 1, j])
        table[i + 1, j + 1] = before + cost(i, j) * (a[i] - b[j]) ** 2
    return np.sqrt(table[-1, -1])


@pytest.fixture
def noisy():
    X, y = planted_series(n=18)
    return X[:, ::3, 0] + 0.3 * np.random.default_rng(3).normal(size=(18, 14)), y


def test_weighted_dtw_is_the_formula_at_its_best_steepness(noisy):
    (X, y), grid = noisy, [0.0, 0.3, 2.0]

    def matrix(g):
        return np.array(
            [
                [plain_dtw(a, b, lambda i, j: 1 / (1 + np.exp(-g * (abs(i - j) - 7)))) for b in X]
                for a in X
            ]
        )

    learner, errors = (
        sl.WeightedDTW(steepness=grid, scale=None).fit(X, y),
        [loo_error(matrix(g), y) for g in grid],
    )
    assert learner.objective_ == errors[grid.index(learner.steepness_)] == min(errors) < errors[0]
    assert_allclose(learner.metric_.pairwise(X), matrix(learner.steepness_))
    flat = sl.WeightedDTW(steepness=0, scale=None).fit(X, y)
    assert_allclose(flat.metric_.pairwise(X) ** 2, DTW().pairwise(X) ** 2 / 2)


def test_learned_bands_give_their_stated_error(noisy):
    X, y = noisy
    learner = sl.LearnedBandDTW(init=5, scale=None).fit(X, y)
    expected = [
        [
            plain_dtw(a, b, lambda i, j, r=band: 1 if abs(i - j) <= r[i] else np.inf)
            for b, band in zip(X + 1e-12, learner.bands_[y], strict=True)
        ]
        for a in X
    ]
    assert_allclose(learner.metric_.pairwise(X, reference_info=y), expected, atol=1e-9)
    assert learner.objective_ == loo_error(np.array(expected), y) < loo_error(DTW(5).pairwise(X), y)
    classifier = sl.NeighborsClassifier(learner, n_neighbors=1).fit(X, y)
    assert_array_equal(classifier.learner_.reference_info_, y)
    single = sl.LearnedBandDTW(per_class=False, n_segments=1).fit(X, y)
    assert np.ptp(single.bands_) == 0
    assert single.objective_ == min(loo_error(DTW(r).pairwise(X), y) for r in range(14))


def early_and_late(seed):
    """A tall bump wanders in the first half. In the second, a small one's time tells the class."""
    rng, y, steps = np.random.default_rng(seed), np.arange(40) % 2, np.arange(64)
    centres = np.c_[rng.uniform(6, 26, 40), 46 + 4 * y]
    bumps = np.exp(-((steps - centres[:, :, None]) ** 2) / 6)
    return [8, 1] @ bumps + 0.02 * rng.normal(size=(40, 64)), y


def test_a_band_is_wide_only_where_time_means_nothing():
    learner = sl.LearnedBandDTW(per_class=False).fit(*early_and_late(0))
    assert learner.bands_[0, 8:24].mean() > 2 * learner.bands_[0, 44:52].mean()
    single = sl.LearnedBandDTW(per_class=False, n_segments=1)
    scores = [accuracy(m, *early_and_late(0), *early_and_late(1)) for m in (learner, single, DTW())]
    assert scores[0] > max(scores[1:]) + 0.1


def reweighted(x, partners, links, sign, n_steps):
    """One row of links, with each contribution found by taking the link out."""
    values, weights = np.concatenate(partners), np.tile(links, len(partners)) / len(partners)

    def variance(own):
        return np.sum((x - own @ values / own.sum()) ** 2)

    for _ in range(n_steps):
        without = np.array([variance(own) for own in weights * (1 - np.eye(len(weights)))])
        harms = np.maximum(sign * (variance(weights) - without) / weights, 0)
        trials = [
            weights * (1 - cut * harms / (harms.max() or 1)) for cut in 0.5 ** np.arange(1, 5)
        ]
        better = [own for own in trials if sign * variance(own) < sign * variance(weights)]
        if not better:
            break
        weights = better[0] / better[0].sum()
    return weights.reshape(len(partners), -1).sum(axis=0)


def test_discriminative_matching_equals_plain_loops():
    rng = np.random.default_rng(4)
    X, y, queries = rng.normal(size=(8, 5, 2)), np.arange(8) // 4, rng.normal(size=(3, 5, 2))
    metric = sl.DiscriminativeMatching(band=None, n_steps=4, scale=None).fit(X, y).metric_
    for row, x in enumerate(X):
        own, others = X[(y == y[row]) & (np.arange(8) != row)], X[y != y[row]]
        links = [
            reweighted(step, others, reweighted(step, own, np.full(5, 0.2), 1, 4), -1, 2)
            for step in x
        ]
        assert_allclose(metric.matrix(row), links, atol=1e-9)
        squares = np.sum((x[:, None] - queries[:, None]) ** 2, axis=3)
        assert_allclose(
            metric.pairwise(queries, [x])[:, 0] ** 2, np.sum(links * squares, axis=(1, 2)) / 5
        )


def test_links_gather_on_the_event_of_the_class():
    X, y = planted_series(n=30, n_classes=2)
    fits = [
        sl.DiscriminativeMatching(band=None, n_steps=a, n_contrast_steps=b).fit(X, y)
        for a, b in ((0, 0), (30, 0), (30, 5))
    ]
    assert fits[1].within_variance_ < 0.2 * fits[0].within_variance_
    assert fits[2].between_variance_ > fits[1].between_variance_
    metric = fits[2].metric_
    for row, peak in enumerate(metric.prototypes[:, :, 0].argmax(axis=1)):
        centre = 14 if row < 15 else 26
        assert metric.matrix(row)[peak, centre - 3 : centre + 4].sum() > 0.8


@pytest.mark.parametrize(
    ("cls", "name", "value"),
    [
        (sl.WeightedDTW, "steepness", -1),
        (sl.WeightedDTW, "steepness", 1e4),
        (sl.WeightedDTW, "steepness", []),
        (sl.WeightedDTW, "max_samples", 1),
        (sl.LearnedBandDTW, "n_segments", 0),
        (sl.LearnedBandDTW, "per_class", "yes"),
        (sl.DiscriminativeMatching, "band", 1.5),
        (sl.DiscriminativeMatching, "band", "wide"),
        (sl.DiscriminativeMatching, "n_contrast_steps", -1),
    ],
)
def test_bad_parameters(cls, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        cls(**{name: value}).fit(*planted_series(n=12))


def test_narrow_links_on_long_series_take_little_memory():
    X, y = np.random.default_rng(5).normal(size=(6, 12_000)), np.arange(6) % 2
    learner = sl.DiscriminativeMatching(band=2).fit(X[:, :9], y)  # Compiles.
    tracemalloc.start()
    learner.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
