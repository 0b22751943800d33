"""SimilarityClassifier against the book's (8.9), and on items of other kinds."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import similearn as sl
from benchmarks.planted_items import planted, planted_views
from similearn.metrics import Bilinear, Euclidean, FunctionMetric
from support.convex import minimum
from support.data import overlapping
from support.toys import EditDistance, LocalDistance, LocalLearner

ASYMMETRIC = np.array([[1.0, 2, 0], [-1, 0.5, 1], [0, 0, -1]]) / 10


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("alpha", "margin"), [(0.5, None), (0, 0.2), (0.5, 1.0)])
@pytest.mark.parametrize("metric", [Bilinear(ASYMMETRIC), Euclidean()])
def test_reaches_the_optimum(metric, alpha, margin, n_classes):
    X, y = overlapping(n=40, n_classes=n_classes)
    (X, U), y = np.split(X, [30]), y[:30]
    S = X @ ASYMMETRIC @ U.T
    S = S if metric.greater_is_closer else 2 * np.exp(-np.linalg.norm(X[:, None] - U, axis=2)) - 1
    model = sl.SimilarityClassifier(metric, landmarks=U, alpha=alpha, margin=margin, scale=None)
    optima = []
    for c, found in enumerate(model.fit(X, y).coef_):
        signs, coef = np.where(y == c + (n_classes == 2), 1, -1), cp.Variable(10)
        objective = cp.sum(cp.pos(1 - cp.multiply(signs, S @ coef))) + alpha * cp.norm1(coef)
        optima.append(minimum(objective, [cp.norm1(coef) <= 1 / margin] if margin else []))
        coef.value = found
        assert objective.value == pytest.approx(optima[-1], rel=1e-6)
        assert abs(found).sum() * (margin or 0) <= 1 + 1e-12
    assert model.objective_ == pytest.approx(np.mean(optima))
    assert_allclose(model.similarity_.pairwise(X, model.landmarks_), S, atol=1e-12)
    assert_allclose(model.decision_function(X), (S @ model.coef_.T).squeeze(), atol=1e-10)
    assert not model.read_off_sample_


def test_strings_and_only_the_used_landmarks():
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    words = [
        "".join(rng.choice(list("xyz")) if rng.random() < 0.25 else c for c in stem)
        for stem in np.array(["kitten", "mitten", "sitting"])[y]
    ]
    calls = []
    counted = FunctionMetric(lambda a, b: calls.append(b) or EditDistance()(a, b))
    model = sl.SimilarityClassifier(counted, alpha=1.0).fit(words[:60], y[:60])
    calls.clear()
    assert model.score(words[60:], y[60:]) > 0.8
    assert len(calls) == 30 * np.count_nonzero(model.coef_.any(axis=0)) < 30 * 45


@pytest.mark.parametrize(
    ("learner", "items"),
    [
        (sl.NCA(), planted),
        (make_pipeline(StandardScaler(), sl.LMNN()), planted),
        (sl.SLLC(), planted),
        (sl.MultiviewNRML(), planted_views),
    ],
)
def test_on_a_learner(learner, items):
    model = sl.SimilarityClassifier(learner, random_state=0).fit(*items())
    assert model.score(*items(seed=1)) > 0.9
    assert "the metric" in model.read_off_sample_


def test_side_information_reaches_the_metric():
    X, y = overlapping(n=30)
    model = sl.SimilarityClassifier(LocalLearner(), scale=None).fit(X, y)
    distances = LocalDistance([1.0, 5.0, 0.5]).pairwise(X, X, reference_info=y)
    assert_allclose(model.decision_function(X), (2 * np.exp(-distances) - 1) @ model.coef_.T)


def test_unlabelled_items_are_landmarks_and_no_class_of_the_learner():
    X, y = planted()
    partial = np.where(np.arange(150) < 100, y, -1)
    model = sl.SimilarityClassifier(sl.NCM(), landmarks=50, unlabeled_label=-1)
    with pytest.warns(sl.DataWarning, match="50 rows have no label"):
        model.fit(X, partial)
    assert_array_equal(model.landmarks_, X[100:])
    assert list(model.classes_) == list(model.learner_.classes_) == [0, 1, 2]
    assert "the landmarks" not in model.read_off_sample_


@pytest.mark.parametrize("metric", [None, sl.metrics.LinearKernel()])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_do_not_matter(metric, unit):
    X, y = planted(n_noise=1)
    model = sl.SimilarityClassifier(metric)
    expected = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit(X * unit, y).decision_function(X * unit), expected, atol=1e-5)


def test_is_saved_with_its_columns(tmp_path):
    X, y = planted()
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = sl.SimilarityClassifier(sl.LMNN(), landmarks=frame[:20]).fit(frame, y)
    sl.save(model, tmp_path / "model.slm")
    loaded = sl.load(tmp_path / "model.slm")
    assert_array_equal(loaded.decision_function(frame), model.decision_function(frame))
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(frame[list("bacdef")])


def test_says_when_it_cannot_learn():
    X, y = planted()
    with pytest.warns(sl.DataWarning, match="collapsed to one class"):
        assert not sl.SimilarityClassifier(alpha=1e6).fit(X, y).decision_function(X).any()
    with pytest.raises(ValueError, match="cannot tell the items apart"):
        sl.SimilarityClassifier().fit(0 * X, y)
    with pytest.raises(TypeError, match="pass its metric_"):
        sl.SimilarityClassifier(sl.ITML()).fit(X, sl.sample_pairs(y, 50))
    with pytest.raises(ValueError, match="one class"):
        sl.SimilarityClassifier().fit(X, 0 * y)


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@parametrize_with_checks([sl.SimilarityClassifier(), sl.SimilarityClassifier(sl.NCM())])
@pytest.mark.thorough
def test_scikit_learn_checks(estimator, check):
    check(estimator)
