"""Constraints inside scikit-learn's model selection, and the library's own splitters."""

import numpy as np
import pytest
import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_score,
    cross_validate,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import similearn as sl
from benchmarks.planted_items import planted
from support.toys import CrossLearner, cross_modal


@pytest.fixture
def data():
    X, labels = planted(240)
    return X, sl.sample_pairs(labels, 4000, random_state=0)


@pytest.mark.parametrize("routing", [False, True])
def test_pipeline(data, routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        assert make_pipeline(StandardScaler(), sl.ITML()).fit(*data).score(*data) > 0.8


@pytest.mark.parametrize("scoring", [None, sl.evaluation.pair_auc, sl.evaluation.ndcg])
def test_grid_search(data, scoring):
    pipeline = make_pipeline(StandardScaler(), sl.ITML())
    search = GridSearchCV(pipeline, {"itml__alpha": [1e6, 1]}, cv=3, scoring=scoring).fit(*data)
    assert search.best_params_ == {"itml__alpha": 1}


@pytest.mark.thorough
def test_nested_search_in_processes(data):
    search = GridSearchCV(sl.ITML(), {"alpha": [1e6, 1]}, cv=2)
    assert cross_val_score(search, *data, cv=2, n_jobs=2).min() > 0.8


def test_group_k_fold(data):
    scores = cross_val_score(sl.ITML(), *data, groups=np.arange(240) // 20, cv=GroupKFold(3))
    assert scores.min() > 0.8


def test_train_test_split(data):
    X, y = data
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    sign_of = {X[pair].tobytes(): sign for pair, sign in zip(y.indices, y.similar, strict=True)}
    for part, pairs in ((X_train, y_train), (X_test, y_test)):
        assert [sign_of[part[pair].tobytes()] for pair in pairs.indices] == pairs.similar.tolist()
    assert sl.ITML().fit(X_train, y_train).score(X_test, y_test) > 0.8


def test_noise_is_learnable_by_pair_but_not_by_item():
    X = np.random.default_rng(0).normal(size=(100, 100))
    y = sl.sample_pairs(np.arange(100) % 4, 2400, random_state=0)
    learner = sl.ITML(alpha=0.1)
    train, test = sl.split_constraints(y, random_state=0)
    assert learner.fit(X, train).score(X, test) > 0.85
    assert abs(cross_val_score(learner, X, y, cv=3).mean() - 0.5) < 0.1


def test_an_empty_fold_names_the_cure():
    X, y = sl.stack_pairs(*np.random.default_rng(0).normal(size=(2, 40, 3)), np.arange(40) % 2)
    with pytest.raises(ValueError, match=r"no pairs.*ComponentKFold"):
        cross_val_score(sl.ITML(), X, y, cv=KFold(5), error_score="raise")
    assert len(cross_val_score(sl.ITML(), X, y, cv=sl.ComponentKFold(2), error_score="raise")) == 2


def test_component_folds_test_every_constraint_once():
    X, y = np.zeros((63, 1)), sl.Triplets(np.arange(60).reshape(20, 3), n_samples=63)
    folds = list(sl.ComponentKFold(4).split(X, y))
    assert [(y[a].n_constraints, y[b].n_constraints) for a, b in folds] == [(15, 5)] * 4
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(63))


def test_component_folds_keep_entities_whole_when_all_is_linked():
    entities = np.arange(90) // 3
    X, y = np.zeros((90, 1)), sl.sample_pairs(entities, 1000, random_state=0)
    for train, test in sl.ComponentKFold(3).split(X, y):
        assert not set(entities[train]) & set(entities[test])
        assert y[test].similar.sum() == 30
    with pytest.raises(ValueError, match="there are 1"):
        next(sl.ComponentKFold(3, links="all").split(X, y))


def test_query_folds_keep_every_reference():
    queries, references = cross_modal()
    X = sl.TwoSided(queries[:100], references)  # The last 20 references are never judged.
    y = sl.Pairs(np.c_[X.query_rows, X.reference_rows[:100]], n_samples=len(X))
    for train, test in sl.QueryKFold(4).split(X, y):
        assert len(X[train].references) == len(X[test].references) == 120
        assert (y[train].n_constraints, y[test].n_constraints) == (75, 25)
        assert set(train) & set(test) == set(X.reference_rows)
    results = cross_validate(CrossLearner(), X, y, cv=sl.QueryKFold(4), error_score="raise")
    assert results["test_score"].min() > 0.95


def test_query_folds_on_one_list():
    X, y = sl.stack_pairs(["teh", "hte", "adn", "nad"], ["the", "the", "and", "and"])
    for _, test in sl.QueryKFold(2).split(X, y):
        assert y[test].n_constraints == 2
        assert {"the", "and"} < {X[row] for row in test}


def test_constraint_folds(data):
    folds = list(sl.constraint_folds(data[1], 4, random_state=0))
    tested = np.vstack([test.indices for _, test in folds])
    assert sorted(tested.tolist()) == sorted(data[1].indices.tolist())
    for train, test in folds:
        assert (len(train), train.n_constraints, test.similar.sum()) == (240, 3000, 500)


def test_a_fold_without_one_sign_is_refused(data):
    with pytest.raises(ValueError, match=r"only one sign.*KFold"):
        list(sl.ComponentKFold(3).split(*data))


@pytest.mark.parametrize("two_sided", [False, True])
def test_query_folds_rank_against_every_reference(two_sided):
    queries, noise = np.random.default_rng(0).normal(size=(2, 60, 3))
    X, y = sl.stack_pairs(queries, queries + noise, two_sided=two_sided)
    frozen, score = FrozenEstimator(sl.ITML().fit(X, y)), sl.evaluation.mean_reciprocal_rank
    folds = cross_val_score(frozen, X, y, cv=sl.QueryKFold(6), scoring=score)
    assert folds.mean() == pytest.approx(score(frozen, X, y))


def test_a_pair_and_its_reverse_stay_on_one_side():
    train, test = sl.split_constraints(sl.mine_pairs(*planted()), random_state=0)
    assert not set(map(frozenset, train.indices)) & set(map(frozenset, test.indices))


def test_scores_see_through_a_search(data):
    search = GridSearchCV(sl.ITML(), {"alpha": [1e6, 1]}, cv=2).fit(*data)
    assert sl.evaluation.pair_auc(search, *data) == search.score(*data)
