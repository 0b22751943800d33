import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeRegressor

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.parallel import Workers
from similearn.learners.nonlinear._trees import TreeGrower
from similearn.metrics import TreeMap
from support.data import accuracy, overlapping, rings
from support.oracles import numeric_gradient, squared_distances, target_pairs


def objective(images, y, targets, margin, corner=0.0):
    """With the hinge rounded over ±corner."""
    squares, total = squared_distances(images, np.eye(images.shape[1])), 0
    for i, j in targets:
        excess = margin + squares[i, j] - squares[i, y != y[i]]
        rounded = (excess + corner) ** 2 / (4 * corner or 1)
        total += squares[i, j] + np.where(abs(excess) < corner, rounded, excess.clip(0)).sum()
    return total / 2


@pytest.mark.parametrize("settings", [{"n_passes": 1}, {"n_passes": 3, "n_components": 2}])
def test_zero_trees_is_lmnn(settings):
    X, y = planted()
    boosted = sl.GBLMNN(n_estimators=0, **settings).fit(X, y)
    assert_array_equal(boosted.transform(X), sl.LMNN(**settings).fit(X, y).transform(X))


def test_the_first_tree_fits_the_negative_gradient():
    X, y = overlapping(n=30)
    X = X.round(0) + np.arange(30)[:, None] % 2 / 2  # Few values, so that binning loses nothing.
    X = X[np.unique(X, axis=0, return_index=True)[1]]
    y = y[: len(X)]
    settings = {"learning_rate": 1e-3, "max_depth": 2, "min_samples_leaf": 3, "margin": 0.5}
    start = sl.GBLMNN(n_estimators=0).fit(X, y).transform(X)
    model = sl.GBLMNN(n_estimators=1, validation_fraction=None, **settings).fit(X, y)
    targets = target_pairs(start, y, 3)
    gradient = numeric_gradient(lambda at: objective(at, y, targets, 0.5, corner=0.05), start)
    tree = DecisionTreeRegressor(max_depth=2, min_samples_leaf=3).fit(X, -gradient)
    assert_allclose((model.transform(X) - start) / 1e-3, tree.predict(X), atol=1e-3)


def test_objective_is_exact_and_falls():
    X, y = overlapping(n=90)
    models = [sl.GBLMNN(n_estimators=n, validation_fraction=None).fit(X, y) for n in (0, 5, 40)]
    targets = target_pairs(models[0].transform(X), y, 3)
    values = [objective(model.transform(X), y, targets, 0.1) for model in models]
    assert_allclose([model.objective_ for model in models], values, rtol=1e-4)
    assert values[0] > values[1] > 1.5 * values[2]


@pytest.mark.parametrize("n_outputs", [1, 16])
def test_trees_equal_cart(n_outputs):
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(600, 5)).astype(float)
    targets = (np.sin(X) @ rng.normal(size=(5, n_outputs))).astype(np.float32)
    with Workers(1) as workers:
        tree, leaves = TreeGrower(X, 4, 7, workers).grow(targets, rng)
    expected = DecisionTreeRegressor(max_depth=4, min_samples_leaf=7).fit(X, targets).predict(X)
    applied = TreeMap(np.zeros((n_outputs, 5)), *([part] for part in tree)).transform(X)
    assert_allclose(applied, expected.reshape(600, -1), atol=1e-5)
    assert_array_equal(applied, tree.leaves[leaves])


def test_a_sketch_of_many_outputs_and_a_choice_of_many_features_find_a_clear_split():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 600))
    X[:, 590:] = np.sign(X[:, [599]])
    targets = (X[:, [599]] * rng.normal(size=40) + rng.normal(size=(400, 40))).astype(np.float32)
    with Workers(1) as workers:
        tree, leaves = TreeGrower(X, 1, 1, workers).grow(targets, rng)
    assert tree.features[0] >= 590
    assert_allclose(
        tree.leaves, [targets[leaves == 0].mean(0), targets[leaves == 1].mean(0)], atol=1e-5
    )


def test_stops_at_the_best_held_out_score():
    model = sl.GBLMNN(random_state=0, n_iter_no_change=3).fit(*overlapping(n=400))
    scores = model.validation_scores_
    assert len(scores) == scores.argmax() + 4 < 100
    assert scores[model.n_estimators_ // 10] == scores.max()
    assert len(model.metric_.maps[0].leaves) == model.n_estimators_


def test_the_held_out_score_is_not_that_of_training_rows():
    X, y = make_classification(1500, 40, n_informative=6, n_classes=4, random_state=0)
    model = sl.GBLMNN(n_estimators=10, validation_fraction=0.3, random_state=0).fit(
        X[:400], y[:400]
    )
    assert (
        model.validation_scores_[0]
        < accuracy(model.metric_, X[:400], y[:400], X[400:], y[400:]) + 0.08
    )


@pytest.mark.filterwarnings("ignore:Fewer than 4 members")
def test_classes_of_two_stop_early():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(100, 5)), 2, axis=0) + 0.3 * rng.normal(size=(200, 5))
    assert sl.GBLMNN(random_state=0).fit(X, np.arange(200) // 2).n_estimators_ < 500


def test_trees_recover_what_a_reduction_loses():
    (X, y), test = rings(600), rings(600, seed=1)
    boosted = sl.GBLMNN(n_components=2, random_state=0).fit(X, y)
    assert boosted.transform(X).shape == (600, 2)
    linear = accuracy(sl.LMNN(n_components=2, n_passes=3), X, y, *test)
    assert accuracy(boosted.metric_, X, y, *test) > linear + 0.02


@pytest.mark.parametrize(
    ("features", "leaves"), [([[2]], np.zeros((1, 2, 1))), ([[0]], np.zeros((1, 1, 1)))]
)
def test_trees_that_would_read_out_of_bounds_are_refused(features, leaves):
    with pytest.raises(ValueError, match="do not make trees"):
        TreeMap([[1.0, 1.0]], features, [[0.0]], leaves)
