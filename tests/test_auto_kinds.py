"""`AutoMetric` reaches every learner, and judges measurements as independent code does."""

from functools import partial

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import normalize

import similearn as sl
from benchmarks.planted_items import (
    SUPERVISION_FACTORIES,
    items_for,
    measured_distances,
    planted,
    planted_bags,
    planted_performances,
    planted_sites,
)
from similearn.tasks.auto.candidates import NEED_SIDE_INFORMATION, Needs, from_catalogue
from similearn.tasks.auto.supervision import exam_for
from support import data


@pytest.mark.parametrize("record", data.RECORDS, ids=data.record_id)
def test_every_learner_is_a_candidate_for_its_own_kind_of_data(record):
    X, labels = items_for(record)(30)
    y, kind = SUPERVISION_FACTORIES[record.supervision[0]](labels), record.input_kind
    if kind in ("histogram", "document"):
        X, kind = normalize(X, "l1" if kind == "histogram" else "l2"), None
    needs = Needs.of(X, y, kind, "distances" if "distances" in record.supervision else "auto")
    found = from_catalogue(needs, forms=None, share_units=False, with_deep=True)
    is_named_only = is_classifier(record.cls()) or record.family in NEED_SIDE_INFORMATION
    assert (record.cls in map(type, found)) != is_named_only
    assert needs.are_met_by(record.cls())


@pytest.mark.parametrize(
    ("items", "supervision", "settings", "winners"),
    [
        (planted, "values", {}, "MLKR"),
        (planted, "labels", {"supervision": "values"}, "MLKR"),
        (planted, "distances", {"supervision": "distances"}, "LocalMetricRegression"),
        (partial(planted_performances, 43), "alignments", {}, "MLTSA"),
        (partial(planted_bags, 60), "labels", {"input_kind": "bag"}, "MildML ImageToClass"),
        (partial(planted_sites, 60), "labels", {"input_kind": "site"}, "KatoNagano"),
    ],
)
def test_the_learner_for_each_kind_wins(items, supervision, settings, winners, tmp_path):
    X, labels = items()
    y = SUPERVISION_FACTORIES[supervision](labels)
    auto = sl.AutoMetric(max_candidates=1, **settings).fit(X, y)
    assert type(auto.best_estimator_).__name__ in winners.split()
    sl.save(auto, tmp_path / "auto.slm")
    assert sl.load(tmp_path / "auto.slm").measure_ == auto.measure_


def test_real_targets_are_marked_as_scikit_learn_predicts_them():
    X, labels = planted()
    y = labels + np.random.default_rng(0).normal(size=len(X))
    fold = (exam := exam_for(X, y, 3, 5, seed=0)).fold(0)
    errors = KNeighborsRegressor(3).fit(X[fold.rows], fold.y).predict(X[fold.held]) - y[fold.held]
    found = exam.marks(sl.metrics.Euclidean(), fold).estimate().value
    assert found == pytest.approx(1 - np.mean(errors**2) / y.var())


def test_measured_distances_are_marked_by_their_stress():
    X, labels = planted()
    exam = exam_for(X, measured_distances(labels), 3, 5, 0, "distances")
    fold, metric = exam.fold(0), sl.metrics.Euclidean()
    stress = sl.evaluation.stress(metric, X, exam.tested(fold.held))
    assert exam.marks(metric, fold).estimate().value == pytest.approx(1 - stress**2)


def test_on_noisy_targets_the_baseline_is_kept():
    X, y = np.split(np.random.default_rng(0).normal(size=(90, 11)), [10], axis=1)
    assert sl.AutoMetric(max_candidates=2).fit(X, y.ravel()).kept_baseline_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input_kind": "image"}, "input_kind"),
        ({"supervision": "labels"}, "supervision"),
        ({"supervision": "distances"}, "measured distances"),
        ({"input_kind": "site"}, "not a site"),
    ],
)
def test_a_wrong_declaration_is_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sl.AutoMetric(**settings).fit(*planted())
