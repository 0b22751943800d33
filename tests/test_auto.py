import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import similearn as sl
from similearn import _catalog
from similearn._utils.progress import inner_step
from similearn.tasks.auto import race
from similearn.tasks.auto.candidates import Needs, from_catalogue
from similearn.tasks.auto.scores import Marks, auc_marks
from similearn.tasks.auto.supervision import exam_for


def two_useful(n=150, seed=0):
    """Of 14 columns."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    return rng.normal(size=(n, 14)) + 2.2 * np.outer(y, np.arange(14) < 2), y


class Broken(BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("it broke")


class Endless(BaseEstimator):
    def fit(self, X, y):
        while True:
            inner_step()


@parametrize_with_checks([sl.AutoMetric(max_candidates=1), sl.PlainMetric()])
@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@pytest.mark.thorough
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["labels", "pairs", "triplets", "quadruplets"])
@pytest.mark.thorough
def test_a_learner_wins_where_there_is_something_to_learn(kind):
    X, labels = two_useful(240)
    y = labels if kind == "labels" else getattr(sl, f"sample_{kind}")(labels, 1500, random_state=0)
    auto, new = sl.AutoMetric(max_candidates=3).fit(X, y), two_useful(seed=1)
    assert not auto.kept_baseline_
    learned = auto.leaderboard_[~auto.leaderboard_.method.str.startswith(("Euclidean", "cosine"))]
    assert learned.status.tolist() == ["chosen", "beaten", "beaten"]
    assert auto.metric_ is auto.best_estimator_.metric_
    assert auto.score(*new) > sl.PlainMetric().fit(X).score(*new) + 0.04


def test_on_noise_the_baseline_is_kept():
    learners = [sl.NCA(), sl.NCM(), sl.ITML(), sl.LDML()]
    for seed in range(5):
        X, y = np.random.default_rng(seed).normal(size=(80, 20)), np.arange(80) % 2
        auto = sl.AutoMetric(learners, max_candidates=4).fit(X, y)
        assert auto.kept_baseline_
        assert auto.leaderboard_.method[0] == "Euclidean, standardised"


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
def test_other_items_and_supervision():
    X, y = two_useful(60)
    words = ["ab" * (2 + label) + f"{row:b}" for row, label in enumerate(y)]
    similar = sl.Pairs(np.c_[:58, 2:60], n_samples=60)
    for items, taught, measure, baseline in (
        (words, y, "3-NN accuracy", "Levenshtein"),
        (sparse.csr_array(X), y, "3-NN accuracy", "cosine"),
        (X.reshape(60, 2, 7), y, "3-NN accuracy", "Euclidean, standardised"),
        (X, similar, "nDCG@10", "Euclidean, standardised"),
        (X, np.c_[y, 1 - y, X[:, 5] > 1], "nDCG@10", "Euclidean, standardised"),
    ):
        auto = sl.AutoMetric(max_candidates=2).fit(items, taught)
        assert auto.measure_ == measure
        assert baseline in set(auto.leaderboard_.method)
        assert set(auto.leaderboard_.status) == {"chosen", "beaten"}


def test_failures_are_listed_with_their_reasons():
    auto = sl.AutoMetric([sl.NCM(), Broken(), Endless()], time_budget=3).fit(*two_useful())
    board = auto.leaderboard_.set_index("method")
    assert board.loc["Broken", ["status", "reason"]].tolist() == ["failed", "it broke"]
    assert board.status["Endless"] in ("out of time", "not tried")
    with pytest.warns(sl.DataWarning, match="Broken: it broke"):
        assert sl.AutoMetric([Broken()]).fit(*two_useful()).kept_baseline_


def test_it_repeats_and_is_saved_whole(tmp_path):
    X, y = two_useful()
    one, other = (sl.AutoMetric(max_candidates=2, n_jobs=n).fit(X, y) for n in (1, 2))
    sl.save(other, tmp_path / "m.slm")
    other = sl.load(tmp_path / "m.slm")
    assert one.leaderboard_.drop(columns="seconds").equals(
        other.leaderboard_.drop(columns="seconds")
    )
    assert_array_equal(one.transform(X), other.transform(X))


def test_each_round_has_fewer_candidates_and_more_rows(monkeypatch):
    monkeypatch.setattr(race, "_LEAST_SIZE", 30)
    learners = [sl.NCM(alpha=0.01 * 2**i) for i in range(12)]
    board = sl.AutoMetric(learners, max_candidates=12).fit(*two_useful(360)).leaderboard_
    rounds = board[board.method.str.startswith("NCM")].groupby(["last_round", "n_train"]).size()
    assert rounds.to_dict() == {(1, 32): 8, (2, 96): 1, (3, 288): 3}


def test_candidates_come_from_the_catalogue(monkeypatch):
    class Later(sl.NCM):
        pass

    monkeypatch.setattr(_catalog, "_LEARNERS", (*_catalog._LEARNERS, Later))
    found = from_catalogue(Needs.of(*two_useful()), forms=None, share_units=False, with_deep=True)
    assert Later in map(type, found)
    assert not any(isinstance(one, sl.GESL | sl.JSL) for one in found)
    lmnns = [one for one in found if isinstance(one, sl.LMNN)]
    assert min(len({one.n_passes for one in lmnns}), len({one.alpha for one in lmnns})) > 1


@pytest.mark.parametrize("size", [None, 40])
def test_no_training_tuple_mentions_a_held_out_item(size):
    X, labels = two_useful()
    similar = sl.Pairs(np.c_[:148, 2:150], n_samples=150)
    for y in (labels, similar, sl.sample_pairs(labels, 500), sl.sample_triplets(labels, 500)):
        exam = exam_for(X, y, 3, 5, seed=0)
        folds = [exam.fold(number, size) for number in range(exam.n_folds)]
        assert not any(np.isin(fold.rows, fold.held).any() for fold in folds)
        assert_array_equal(np.sort(np.concatenate([fold.held for fold in folds])), exam.items)


def test_the_baselines_marks_are_scikit_learns():
    X, y = two_useful()
    fold = (exam := exam_for(X, y, 3, 5, seed=0)).fold(1)
    oracle = make_pipeline(StandardScaler(), KNeighborsClassifier(3)).fit(X[fold.rows], fold.y)
    marks = exam.marks(sl.PlainMetric().fit(X[fold.rows]), fold)
    assert_array_equal(marks.values, oracle.predict(X[fold.held]) == y[fold.held])


def test_the_auc_and_its_standard_error():
    rng, similar = np.random.default_rng(0), np.arange(200) < 50
    found = []
    for _ in range(400):
        values = np.round(rng.normal(1.0 * similar), 1)
        found.append(
            Marks(np.arange(200), *auc_marks(values, similar, np.ones(200)), 0.5).estimate()
        )
    assert found[-1].value == pytest.approx(roc_auc_score(similar, values))
    scores, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(scores.std(), rel=0.12)


@pytest.mark.parametrize(
    "settings",
    [{"time_budget": 0}, {"max_candidates": 0}, {"forms": ["round"]}, {"learners": [sl.NCA]}],
)
def test_bad_settings(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        sl.AutoMetric(**settings).fit(*two_useful())


@pytest.mark.parametrize("kind", ["copies", "tags", "pairs"])
@pytest.mark.thorough
def test_nothing_leaks_from_noise(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 60)), np.arange(120) % 2
    if kind == "copies":
        X, y = np.repeat(X, 2, axis=0), np.repeat(y, 2)
    elif kind == "tags":
        y = rng.random((120, 5)) < [0.8, 0.4, 0.2, 0.1, 0.1]
    else:  # Each item is in pairs of one sign.
        ends = 2 * rng.integers(60, size=(600, 2)) + np.arange(600)[:, None] % 2
        ends = ends[ends[:, 0] != ends[:, 1]]
        y = sl.Pairs(ends, ends[:, 0] % 2 == 0, n_samples=120)
    assert sl.AutoMetric(max_candidates=4).fit(X, y).kept_baseline_


def test_separate_pairs_are_all_tested():
    y = sl.Pairs(np.arange(200).reshape(100, 2), np.arange(100) % 2 == 0, n_samples=200)
    exam = exam_for(two_useful(200)[0], y, 3, 5, seed=0)
    assert [exam.tested(exam.fold(n).held).n_constraints for n in range(5)] == [20] * 5


class FailsOnEverything(sl.NCM):
    def fit(self, X, y):
        if len(X) == 240:
            raise MemoryError("too many")
        return super().fit(X, y)


def test_the_next_best_replaces_a_winner_that_fails():
    X, y = two_useful(240)
    auto = sl.AutoMetric([FailsOnEverything(), make_pipeline(StandardScaler(), sl.NCM())]).fit(X, y)
    assert auto.leaderboard_.set_index("method").status["FailsOnEverything"] == "failed"
    assert auto.metric_(X[0], X[1]) == pytest.approx(
        np.linalg.norm(np.subtract(*auto.transform(X[:2])))
    )


def test_queries_and_references_of_different_widths():
    X, y = two_useful(200)
    auto = sl.AutoMetric(max_candidates=2).fit(sl.TwoSided(X[:100, :5], X[100:]), y)
    assert sorted(auto.leaderboard_.status) == ["beaten", "chosen", "failed"]


def test_a_column_of_words_is_named():
    with pytest.raises(ValueError, match=r"'colour'.*TableEncoder"):
        sl.AutoMetric().fit(pd.DataFrame({"size": range(8), "colour": "red"}), [0, 1] * 4)
