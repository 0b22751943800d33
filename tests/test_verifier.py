import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import fbeta_score
from sklearn.model_selection import GridSearchCV

import similearn as sl
from benchmarks.planted_items import planted
from similearn.metrics import Euclidean, LinearKernel
from support.toys import CrossLearner, EditDistance, cross_modal


def at_values(values, similar, query=0.0):
    """Pairs whose distance (query 0) or inner product (query 1) is the given value."""
    X = np.r_[query, values][:, None]
    indices = np.c_[np.zeros(len(values), int), np.arange(1, len(X))]
    return X, sl.Pairs(indices, similar, n_samples=len(X))


def decide(verifier, X, y):
    return verifier.predict(X[y.indices[:, 0]], X[y.indices[:, 1]])


@pytest.mark.parametrize(("similar", "answer"), [([0, 0, 0, 1], False), ([1, 1, 0, 1], True)])
def test_ties_move_together(similar, answer):
    X, y = at_values([2, 2, 2, 2], similar)
    verifier = sl.PairVerifier().fit(X, y)
    assert verifier.score(X, y) == 0.75
    assert decide(verifier, X, y).tolist() == [answer] * 4
    assert np.isfinite(verifier.decision_function(X, X)).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("metric", [Euclidean(), LinearKernel()])
def test_each_strategy_finds_the_best_cut(seed, metric):
    rng = np.random.default_rng(seed)
    similar = rng.random(80) < 0.4
    sign = 1 if metric.greater_is_closer else -1
    values = 20 + rng.integers(0, 8, 80) + 3 * sign * similar
    X, y = at_values(values, similar, query=float(metric.greater_is_closer))
    cuts = [sign * values >= sign * cut for cut in range(40)]

    def rates(same):
        return same[similar].mean(), same[~similar].mean()

    merits = [
        ({}, lambda same: np.mean(same == similar)),
        ({"strategy": "f_beta", "beta": 2}, lambda same: fbeta_score(similar, same, beta=2)),
        ({"strategy": "tpr", "rate": 0.9}, lambda same: (rates(same)[0] >= 0.9, -rates(same)[1])),
        ({"strategy": "fpr", "rate": 0.2}, lambda same: (rates(same)[1] <= 0.2, rates(same)[0])),
    ]
    for settings, merit in merits:
        verifier = sl.PairVerifier(metric, **settings).fit(X, y)
        assert merit(decide(verifier, X, y)) == max(map(merit, cuts))


@pytest.mark.parametrize("calibration", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("unit", [1, 1e-20])
def test_probabilities_recover_a_planted_curve(calibration, unit):
    rng = np.random.default_rng(0)
    distances = rng.uniform(0, 6, 20_000)
    X, y = at_values(distances * unit, rng.random(20_000) < 1 / (1 + np.exp(2 * distances - 5)))
    verifier = sl.PairVerifier(calibration=calibration).fit(X, y)
    probes = np.arange(1.0, 6)[:, None]
    same = verifier.predict_proba(0 * probes, probes * unit)[:, 1]
    assert same == pytest.approx(1 / (1 + np.exp(2 * probes.ravel() - 5)), abs=0.05)


@pytest.mark.parametrize("as_pairs", [False, True])
def test_calibration_is_not_fooled_by_an_overfitted_metric(as_pairs):
    X, y = np.random.default_rng(0).normal(size=(300, 300)), np.arange(300) % 3
    supervision = sl.sample_pairs(y, 8000, random_state=0) if as_pairs else y
    learner = sl.ITML(alpha=0.1, random_state=0)
    honest = sl.PairVerifier(learner, random_state=0).fit(X, supervision)
    flattered = sl.PairVerifier(learner.fit(X, supervision).metric_).fit(X, supervision)
    A, B = np.random.default_rng(1).normal(size=(2, 200, 300))
    assert abs(flattered.predict_proba(A, B) - 0.5).mean() > 0.15
    assert abs(honest.predict_proba(A, B) - 0.5).mean() < 0.05


@pytest.mark.parametrize("holdout", ["items", "pairs"])
def test_a_required_rate_holds_on_new_items(holdout):
    (X, y), (X_new, y_new) = planted(900), planted(900, seed=1)
    verifier = sl.PairVerifier(
        sl.ITML(random_state=0), strategy="fpr", rate=0.1, holdout=holdout, random_state=0
    ).fit(X, sl.sample_pairs(y, 20_000, random_state=0))
    pairs = sl.sample_pairs(y_new, 4000, random_state=0)
    same = decide(verifier, X_new, pairs)
    assert same[~pairs.similar].mean() == pytest.approx(0.1, abs=0.03)
    assert same[pairs.similar].mean() > 0.6


@pytest.mark.parametrize("as_pairs", [False, True])
def test_small_entities_are_held_out_whole(as_pairs):
    entities, rng = np.arange(200) // 2, np.random.default_rng(0)
    X = rng.normal(size=(100, 4))[entities] + 0.1 * rng.normal(size=(200, 4))
    y = sl.sample_pairs(entities, 2000, random_state=0) if as_pairs else entities
    seen = []

    class Recording(sl.ITML):
        def fit(self, X, y):
            seen.extend(X[:, 0])
            return super().fit(X, y)

    verifier = sl.PairVerifier(Recording(random_state=0), random_state=0).fit(X, y)
    members_seen = np.bincount(entities[np.isin(X[:, 0], seen)], minlength=100)
    assert np.bincount(members_seen).tolist() == [30, 0, 70]
    assert verifier.score(X, y) > 0.95


def test_strings_and_recalibration():
    X, y = sl.stack_pairs(["teh", "cat", "dgo", "one"], ["the", "dog", "dog", "two"], [1, 0, 1, 0])
    verifier = sl.PairVerifier(EditDistance()).fit(X, y)
    assert verifier.threshold_ == 2.5
    assert verifier.predict(["form", "form"], ["from", "shape"]).tolist() == [True, False]
    assert verifier.calibrate(*sl.stack_pairs(["a", "b"], ["ab", "cd"], [1, 0])).threshold_ == 1.5


def test_two_sides():
    queries, references = cross_modal()
    X, y = sl.stack_pairs(
        np.r_[queries, queries], np.r_[references, references[::-1]], np.arange(240) < 120
    )
    verifier = sl.PairVerifier(CrossLearner(), random_state=0).fit(X, y)
    assert len(verifier.learner_.queries_seen_) == 84
    assert verifier.predict(queries, references).mean() > 0.9
    assert verifier.score(X, y) > 0.9


def test_in_a_grid_search():
    verifier = sl.PairVerifier(sl.ITML(random_state=0), random_state=0)
    search = GridSearchCV(verifier, {"metric__alpha": [1e6, 1]}, cv=2).fit(*planted(300))
    assert search.best_params_ == {"metric__alpha": 1}


def test_errors():
    X, y = at_values([1, 2, 3], [1, 1, 0])
    with pytest.raises(NotFittedError):
        sl.PairVerifier().predict(X, X)
    with pytest.raises(ValueError, match="Give rate"):
        sl.PairVerifier(strategy="fpr").fit(X, y)
    with pytest.raises(ValueError, match="needs dissimilar pairs"):
        sl.PairVerifier().fit(X, y.select(y.similar))
    with pytest.raises(ValueError, match="holdout='pairs'"):
        sl.PairVerifier(sl.ITML(), random_state=0).fit(X, y)


def test_a_bad_value_is_located_before_rows_are_held_out():
    X, y = planted()
    X[100, 1] = np.nan
    with pytest.raises(ValueError, match="row 100, column 1"):
        sl.PairVerifier(sl.ITML(), random_state=0).fit(X, y)


def test_fit_parameters_are_split_with_the_items():
    class Checking(sl.NCA):
        def fit(self, X, y, sample_task):
            self.aligned_ = (sample_task == X[:, 0]).all()
            return super().fit(X, y)

    X, y = planted()
    assert (
        sl.PairVerifier(Checking(), random_state=0).fit(X, y, sample_task=X[:, 0]).learner_.aligned_
    )
