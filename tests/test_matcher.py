import itertools

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

import similearn as sl
from benchmarks.matching import precision_recall_f1
from benchmarks.planted_records import noisy, people, two_tables
from similearn.tasks.matching import linking, tokens
from similearn.tasks.matching.blocking import Blocker
from similearn.tasks.matching.weighing import fit_weights


@pytest.fixture(scope="module")
def matcher():
    left, right, truth = two_tables(400, seed=0)
    examples = sl.Pairs(np.add(truth[:60], [0, 400]), n_samples=800)
    return sl.RecordMatcher().fit(sl.TwoSided(left, right), examples)


def f1(found, truth):
    return precision_recall_f1(found[["left", "right"]].to_numpy(), truth)[2]


def test_new_tables(matcher):
    left, right, truth = two_tables(1000, seed=1)
    found = matcher.match(left, right.rename(columns=str.upper).iloc[:, ::-1])
    assert f1(found, truth) > 96
    assert list(matcher.kinds_.values()) == ["text"] * 4 + ["date", "number"]
    assert (edits := matcher.edit_metrics_["family"])("belan", "bealn") < edits("belan", "tor")
    again = matcher.predict_proba(left.iloc[found.left], right.iloc[found.right])
    assert_allclose(again, np.c_[1 - found.probability, found.probability], atol=1e-6)
    candidates = matcher.candidates(left, right)
    assert len(candidates) <= 20 * 1000
    assert precision_recall_f1(candidates, truth)[1] > 99


def test_blocking_is_the_best_cosines(matcher):
    blocker = Blocker(matcher._records(*two_tables(200, seed=2)[:2]), n_jobs=2)
    cosines = (blocker.queries @ blocker.index.T).toarray()
    found = cosines[tuple(blocker.pairs(5).T)].reshape(200, 5)
    assert_allclose(np.sort(found), np.sort(cosines)[:, -5:], rtol=1e-5)


def test_tokens_are_those_of_each_text_and_their_hashes_are_fixed():
    texts = ["ab", "", "abab é", "b"]
    sets = [{f" {text} "[i : i + 3] for i in range(len(text))} for text in texts]
    found = tokens.triples(texts)
    assert (found @ found.T).toarray().tolist() == [[len(a & b) for b in sets] for a in sets]
    mixed = (ord(" ") << 42 | ord("b") << 21 | ord(" ")) * 0x9E3779B97F4A7C15
    assert found[[3]].indices.tolist() == [mixed % 2**64 >> 43]
    assert tokens.words(["a a"]).indices.tolist() == [0xE8B7BE43 % 2**21]


def test_the_weights_equal_cvxpy():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y = rng.random(300) < expit(X @ [2, 1, -1, 0] - 1)
    w, b = cp.Variable(4, nonneg=True), cp.Variable()
    loss = cp.sum(cp.logistic(cp.multiply(1 - 2 * y, X @ w + b))) + cp.sum_squares(w)
    cp.Problem(cp.Minimize(loss)).solve(cp.CLARABEL)
    weights, intercept = fit_weights(X, y, np.ones(300, bool), alpha=2)
    assert_allclose([*weights, intercept], [*w.value, b.value], atol=2e-3)


def test_probabilities_allow_for_matches_that_are_not_examples():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2))
    is_example = rng.random(len(X)) < 0.3 * expit(X @ [4, 2] - 2)
    weights, intercept = fit_weights(X, is_example, np.zeros(len(X), bool), alpha=0.1)
    assert_allclose([*weights, intercept], [4, 2, -2], rtol=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_one_to_one_is_the_best_assignment(seed):
    rng = np.random.default_rng(seed)
    gains = 9 * rng.random((12, 9)) * (rng.random((12, 9)) < 0.3)
    pairs = np.argwhere(gains)
    kept = pairs[linking.one_to_one(pairs, gains[gains > 0])]
    assert len(set(kept[:, 0])) == len(set(kept[:, 1])) == len(kept)
    best = gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert gains[tuple(kept.T)].sum() == pytest.approx(best, abs=0.01)


def test_one_wrong_link_does_not_join_two_entities():
    pairs = np.array(list(itertools.combinations(range(6), 2)))
    linked = np.equal(*(pairs // 3).T) | (pairs == [2, 3]).all(axis=1)
    assert linking.clusters(pairs, 0.9 * linked, 0.5, 7).tolist() == [0, 0, 0, 1, 1, 1, 2]


@pytest.mark.parametrize("from_pairs", [False, True])
def test_entities_with_more_records_than_candidates(from_pairs):
    rng = np.random.default_rng(0)
    entities = rng.permutation(np.repeat(np.arange(16), 25))
    table = noisy(people(16, rng).iloc[entities].reset_index(drop=True), rng)
    same = np.argwhere(np.triu(entities[:, None] == entities, 1))
    y = sl.Pairs(rng.permutation(same)[:60], n_samples=400) if from_pairs else entities
    matcher = sl.RecordMatcher(n_candidates=5).fit(table, y)
    assert f1(matcher.match(table), same) > 90
    assert adjusted_rand_score(entities, matcher.cluster(table)) > 0.95


def test_a_tiny_share_of_the_matches_is_enough():
    rng, entities = np.random.default_rng(0), np.repeat(np.arange(10), 30)
    table = noisy(people(10, rng).iloc[entities].reset_index(drop=True), rng)
    same = np.argwhere(np.triu(entities[:, None] == entities, 1))
    matcher = sl.RecordMatcher().fit(table, sl.Pairs(rng.permutation(same)[:15], n_samples=300))
    assert f1(matcher.match(table), same) > 70


def test_a_missing_value_counts_between_agreeing_and_not(matcher):
    record = people(1, np.random.default_rng(0))
    same, unknown, other = (
        matcher.decision_function(record, record.assign(born=born))[0]
        for born in (record.born, "n/a", "1888-08-18")
    )
    assert same > unknown > other
    empty, town = record.map(lambda cell: None), record.map(lambda cell: None).assign(town="x")
    assert matcher.predict_proba(empty, empty)[0, 1] == 0
    assert matcher.match(empty, empty).empty
    assert not matcher.predict(town.assign(town="y"), town)[0]


def test_ids_are_no_evidence_unless_the_examples_share_them():
    left, right, truth = two_tables(100, seed=0)
    right["tax_id"], left["tax_id"] = np.arange(100) + 500, np.arange(100)
    right.loc[truth[:, 1], "tax_id"] = truth[:, 0]
    tables = (table.assign(id=range(100), shop_id=range(100)) for table in (left, right))
    matcher = sl.RecordMatcher().fit(
        sl.TwoSided(*tables), sl.Pairs(np.add(truth, [0, 100]), n_samples=200)
    )
    assert list(matcher.fields_) == list(left)


def test_saving_and_threads_change_nothing(matcher, tmp_path):
    tables = two_tables(100, seed=3)[:2]
    sl.save(matcher, tmp_path / "m.slm")
    loaded = sl.load(tmp_path / "m.slm").set_params(n_jobs=2)
    assert_array_equal(loaded.match(*tables), matcher.match(*tables))


@pytest.mark.parametrize(
    ("settings", "y", "cause"),
    [
        ({}, list("abcd"), "0 example matches"),
        ({}, list("aaaa"), "nothing to tell apart"),
        ({}, None, "needs y"),
        ({}, list("aab"), "3"),
        ({"fields": ["nmae"]}, list("aabb"), "Is it 'name'"),
        ({"threshold": 2}, list("aabb"), "threshold"),
    ],
)
def test_bad_input(settings, y, cause):
    with pytest.raises(ValueError, match=cause):
        sl.RecordMatcher(**settings).fit(pd.DataFrame({"name": ["ab", "abc", "xy", "xyz"]}), y)


def test_a_record_of_one_common_value_matches_nothing(matcher):
    left, right, _ = two_tables(400, seed=4)
    only_town = left.map(lambda cell: None).assign(town=left.town)
    assert len(matcher.match(only_town, right)) <= 8


def test_few_labels_and_few_matches_give_honest_probabilities():
    left, right, truth = two_tables(1500, seed=5)
    right = right.drop(index=truth[150:, 1])
    truth = np.c_[truth[:150, 0], right.index.get_indexer(truth[:150, 1])]
    labels = np.full(len(left) + len(right), None)
    labels[truth[:50, 0]] = labels[len(left) + truth[:50, 1]] = np.arange(50)
    matcher = sl.RecordMatcher(threshold=0).fit(sl.TwoSided(left, right), labels)
    assert matcher.match(left, right).probability.sum() == pytest.approx(150, rel=0.15)


def test_the_labels_and_counters_are_no_fields():
    rng, entities = np.random.default_rng(0), np.repeat(np.arange(20), 2)
    table = noisy(people(20, rng).iloc[entities].reset_index(drop=True), rng)
    with pytest.warns(sl.DataWarning, match="'who' holds the labels"):
        matcher = sl.RecordMatcher().fit(table.assign(who=entities, n=range(7, 47)), entities)
    assert list(matcher.fields_) == list(table)


def test_a_date_that_reads_both_ways_is_read_as_in_training():
    days = pd.date_range("1980-01-01", periods=40, freq="37D")
    left, right = (pd.DataFrame({"born": days.strftime(f)}) for f in ("%Y-%m-%d", "%m/%d/%Y"))
    matcher = sl.RecordMatcher().fit(sl.TwoSided(left, right), np.tile(np.arange(40), 2))
    ours = pd.DataFrame({"born": ["1999-03-04", "1999-04-03"]})
    assert matcher.predict(ours, ours.assign(born="03/04/1999")).tolist() == [True, False]
