"""Awkward pairs, for every learner that takes pairs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import similearn as sl
from similearn.evaluation import pair_auc
from support.data import make, plain_metric, require

pytestmark = pytest.mark.grid


@pytest.fixture
def case(record, planted):
    if "pairs" not in record.supervision:
        pytest.skip("does not take pairs")
    X, y = planted()
    return make(record), X, sl.sample_pairs(y, 400, random_state=0)


def with_extra(pairs, indices, similar):
    return sl.Pairs(
        np.vstack([pairs.indices, indices]), np.r_[pairs.similar, similar], n_samples=len(pairs)
    )


@pytest.mark.parametrize("sign", [True, False])
def test_one_sign(record, case, sign):
    learner, X, pairs = case
    only = pairs.select(pairs.similar == sign)
    if "one sign" in record.exemptions or (
        not sign and "only dissimilar pairs" in record.exemptions
    ):
        with pytest.raises(ValueError, match="similar pairs"):
            learner.fit(X, only)
        return
    if record.family == "ranking":  # The rows that a query is not paired with are irrelevant.
        assert learner.fit(X, only).score(X, pairs) > pair_auc(plain_metric(X), X, pairs) + 0.15
        return
    require(learner, "alpha")
    if record.name in ("LRML", "MDML"):  # Their graph shrinks every distance.
        learner.set_params(smoothness=0)
    if learner.fit(X, only).metric_.greater_is_closer or record.name == "RCA":  # It keeps its size.
        stiff = clone(learner).set_params(alpha=1e9).fit(X, only)
        assert learner.score(X, pairs) > stiff.score(X, pairs) + 0.1
        return
    items = X[only.indices[:, 0]], X[only.indices[:, 1]]
    learned = learner.metric_.paired(*items).mean()
    prior = learner.set_params(alpha=1e9).fit(X, only).metric_.paired(*items).mean()
    assert learned < 0.95 * prior if sign else learned > 1.05 * prior


def test_sign_spellings(case):
    learner, X, pairs = case
    expected = learner.fit(X, pairs).metric_.pairwise(X)
    for signs in (pairs.similar.astype(int), np.where(pairs.similar, 1, -1)):
        learner.fit(X, sl.Pairs(pairs.indices, signs, n_samples=len(X)))
        assert_array_equal(learner.metric_.pairwise(X), expected)


@pytest.mark.parametrize("sign", [True, False])
def test_pair_of_an_item_with_itself(record, case, sign):
    learner, X, pairs = case
    expected = learner.fit(X, pairs).metric_.pairwise(X)
    if sign and "self pairs" in record.exemptions:
        if "zero_diagonal" in learner.get_params():
            expected = learner.set_params(zero_diagonal=False).fit(X, pairs).metric_.pairwise(X)
        assert (
            learner.fit(X, with_extra(pairs, [[3, 3]], [sign])).metric_(X[3], X[3]) < expected[3, 3]
        )
        return
    with pytest.warns(sl.DataWarning, match="with itself"):
        learner.fit(X, with_extra(pairs, [[3, 3]], [sign]))
    assert_allclose(learner.metric_.pairwise(X), expected)


def test_contradictory_pairs(case):
    learner, X, pairs = case
    with pytest.warns(sl.DataWarning, match="1 pairs are contradictory"):
        learner.fit(X, with_extra(pairs, pairs.indices[:1, ::-1], ~pairs.similar[:1]))
    assert learner.score(X, pairs) > pair_auc(plain_metric(X), X, pairs) + 0.15


def test_dissimilar_pair_at_distance_zero(case):
    learner, X, pairs = case
    X[1] = X[0]
    with pytest.warns(sl.DataWarning, match="distance zero"):
        learner.fit(X, with_extra(pairs, [[0, 1]], [False]))
    assert learner.score(X, pairs) > pair_auc(plain_metric(X), X, pairs) + 0.15


def test_no_pairs_or_the_wrong_items(case):
    learner, X, pairs = case
    with pytest.raises(ValueError, match=r"no pairs.*ComponentKFold"):
        learner.fit(X, pairs.select([]))
    with pytest.raises(ValueError, match="n_samples=150"):
        learner.fit(X[:100], pairs)


def test_weights_are_left_alone(case):
    learner, X, pairs = case
    weights = np.linspace(0, 2, pairs.n_constraints)
    learner.fit(X, sl.Pairs(pairs.indices, pairs.similar, n_samples=len(X), weights=weights))
    assert_array_equal(weights, np.linspace(0, 2, pairs.n_constraints))


def test_triplets_that_no_metric_can_meet(record, planted):
    if "triplets" not in record.supervision:
        pytest.skip("does not take triplets")
    X, y = planted()
    X[1], idle = X[0], [[0, 5, 1], [0, 5, 5], [0, 5, 0]]
    with pytest.raises(ValueError, match="No metric can meet"):
        make(record).fit(X, sl.Triplets(idle, n_samples=150))
    triplets = sl.sample_triplets(y[2:], 500, random_state=0).indices + 2
    expected = make(record).fit(X, sl.Triplets(triplets, n_samples=150)).metric_.pairwise(X)
    with pytest.warns(sl.DataWarning, match="3 triplets were skipped"):
        learner = make(record).fit(X, sl.Triplets(np.vstack([triplets, idle]), n_samples=150))
    assert_allclose(learner.metric_.pairwise(X), expected)
