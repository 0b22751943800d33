"""What every classifier on similarities promises, whether it learns its own or not."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score

import similearn as sl
from benchmarks.planted_items import planted
from support.data import make

MODELS = [make(record) for record in sl.catalog() if record.family == "classifiers"]
MODELS += [sl.JSL(similarity=name, random_state=0) for name in ("mahalanobis", "rbf")]
MODELS += [sl.SLLC(kernel="rbf"), sl.SimilarityClassifier(sl.NCM(), random_state=0)]


@pytest.fixture(params=MODELS, ids=lambda model: "".join(repr(model).split()))
def model(request):
    return clone(request.param)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_predictions_follow_the_decision_values(model, n_classes):
    X, codes = planted(n_classes=n_classes)
    y = np.array(list("dcba"))[codes]
    values = model.fit(X, y).decision_function(X)
    assert values.shape == ((150,) if n_classes == 2 else (150, 4))
    winners = values.argmax(axis=1) if n_classes > 2 else (values > 0).astype(int)
    assert (model.predict(X) == np.unique(y)[winners]).all()
    assert model.score(X, y) == np.mean(model.predict(X) == y) > 0.85


def test_score_leaves_out_unlabelled_rows(model):
    X, y = planted()
    wrong, weights = np.where(np.arange(150) < 30, (y + 1) % 3, y), np.arange(150.0)
    partial = np.where(np.arange(150) % 2, wrong, np.nan)
    expected = np.average((model.fit(X, y).predict(X) == wrong)[1::2], weights=weights[1::2])
    assert model.score(X, partial, weights) == pytest.approx(expected)
    if "unlabeled_label" in model.get_params():
        model.set_params(unlabeled_label=-1)
        assert model.score(X, np.nan_to_num(partial, nan=-1), weights) == pytest.approx(expected)


def test_one_long_row_does_not_drown_the_others(model):
    X, y = load_breast_cancer(return_X_y=True)
    X[0] *= 10
    assert model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.88


def test_skewed_columns(model):
    X = np.random.default_rng(0).lognormal(0, 1.5, (600, 5))
    assert cross_val_score(model, X, X[:, 0] > X[:, 1], cv=2).mean() > 0.85


@pytest.mark.parametrize("name", ["JSL", "SLLC", "GuoYing"])
def test_a_rare_overlapping_class_is_named(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    with pytest.warns(sl.DataWarning, match=r"collapsed to one class.*rare class"):
        getattr(sl, name)().fit(X, X[:, 0] + 2 * rng.normal(size=1000) > 3.3)
