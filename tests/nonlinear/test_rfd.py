import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

import similearn as sl
from similearn.metrics import ForestDistance
from support.data import overlapping, xor


@pytest.mark.parametrize("settings", [{}, {"min_samples_leaf": 5}, {"max_depth": 3}])
@pytest.mark.parametrize("position", [True, False])
def test_distance_is_a_forests_vote(position, settings):
    X, labels = overlapping(n=120)
    y = sl.sample_pairs(labels[:80], 500, random_state=0)
    y = sl.Pairs(y.indices, y.similar, n_samples=80, weights=np.linspace(0.5, 2, 500))
    model = sl.RFD(n_estimators=20, position=position, random_state=0, **settings).fit(X[:80], y)
    points = (X - X[:80].mean(axis=0)) / X[:80].std(axis=0)

    def features(pairs):
        a, b = points[pairs.T]
        return np.c_[abs(a - b), (a + b) / 2] if position else abs(a - b)

    seed = np.random.RandomState(0).randint(2**31 - 1)
    forest = RandomForestClassifier(20, random_state=seed, **settings)
    forest.fit(features(y.indices), ~y.similar, sample_weight=y.weights)
    expected = forest.predict_proba(features(np.argwhere(np.ones((120, 120)))))[:, 1]
    assert_allclose(model.metric_.pairwise(X, X).ravel(), expected, atol=1e-6)
    assert_allclose(
        model.feature_importances_.ravel()[: 3 + 3 * position], forest.feature_importances_
    )


def test_on_many_pairs_full_trees_still_tell_the_training_pairs_apart():
    """Their splits are found among bins, and must be put back among the values."""
    X, labels = overlapping(n=400)
    X[:, 0] = X[:, 0].round()
    y = sl.sample_pairs(labels, 10_500, random_state=0)
    metric = sl.RFD(n_estimators=1, random_state=0).fit(X, y).metric_
    is_right = metric.paired(*X[y.indices.T]) == ~y.similar
    seed = np.random.RandomState(0).randint(2**31 - 1)
    same_draws = RandomForestClassifier(1, random_state=seed).fit(y.indices, y.similar, y.weights)
    (drawn,) = same_draws.estimators_samples_
    assert is_right[drawn].mean() > 0.999
    assert np.delete(is_right, drawn).mean() < 0.9


def test_position_tells_apart_pairs_with_equal_differences():
    def line(seed):
        x = np.random.default_rng(seed).uniform(0, 4, 300)
        return x[:, None], np.floor(x) % 2

    scores = [
        sl.RFD(n_estimators=20, position=flag, random_state=0).fit(*line(0)).score(*line(1))
        for flag in (True, False)
    ]
    assert scores[0] > 0.95 > 0.9 > scores[1]


def test_long_lists_of_pairs():
    X, y = xor(300)
    metric = sl.RFD(n_estimators=5, random_state=0).fit(X, y).metric_
    left, right = np.random.default_rng(0).integers(300, size=(2, 20_000))
    assert_allclose(metric.paired(X[left], X[right]), metric.pairwise(X, X)[left, right])


@pytest.mark.parametrize(
    "spoilt",
    [
        {"roots": [3]},
        {"roots": []},
        {"features": [2, 0, 0]},
        {"children": [[0, 2], [-1, -1], [-1, -1]]},
        {"children": [[1, 3], [-1, -1], [-1, -1]]},
        {"children": [[1, -1], [-1, -1], [-1, -1]]},
        {"votes": [0, -1, 1]},
        {"thresholds": [0]},
    ],
)
def test_a_forest_that_would_hang_or_read_out_of_bounds_is_refused(spoilt):
    stump = {"roots": [0], "features": [0, 0, 0], "thresholds": [2.0, 0, 0], "votes": [0, 0, 1]}
    stump["children"] = [[1, 2], [-1, -1], [-1, -1]]
    assert ForestDistance(1, **stump)([0.0], [3.0]) == 1
    with pytest.raises(ValueError, match="do not make a forest"):
        ForestDistance(1, **stump | spoilt)
