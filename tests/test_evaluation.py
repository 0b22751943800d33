from itertools import permutations, product

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, ndcg_score

import similearn as sl
from similearn import evaluation as ev
from similearn.metrics import Euclidean, FunctionMetric, LinearKernel
from support.data import overlapping
from support.toys import LocalDistance


def plain_scores(gains, k):
    """Of one ranking without ties, best first."""
    hits, ranks = gains > 0, np.arange(1, len(gains) + 1)
    discounts = (ranks <= k) / np.log2(ranks + 1)
    return [
        hits[:k].sum() / hits.sum(),
        hits[:k].sum() / k,
        hits[:k].any(),
        1 / ranks[hits][0],
        np.mean((hits.cumsum() / ranks)[hits]),
        gains @ discounts / (np.sort(gains)[::-1] @ discounts),
    ]


def library_scores(metric, X, y, k):
    return [
        ev.recall_at_k(metric, X, y, k),
        ev.precision_at_k(metric, X, y, k),
        ev.hit_rate_at_k(metric, X, y, k),
        ev.mean_reciprocal_rank(metric, X, y),
        ev.mean_average_precision(metric, X, y),
        ev.ndcg(metric, X, y, k),
    ]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("k", [1, 3, 10])
def test_retrieval_is_the_mean_over_orders_of_ties(seed, k):
    rng = np.random.default_rng(seed)
    values, gains = rng.integers(0, 3, 6), rng.permutation([0, 0, 0, 1, 2, rng.integers(3)])
    orders = [list(o) for o in permutations(range(6)) if (np.diff(values[list(o)]) <= 0).all()]
    expected = np.mean([plain_scores(gains[order], k) for order in orders], axis=0)
    X, judged = sl.TwoSided([[1.0]], values[:, None]), np.flatnonzero(gains)
    y = sl.Pairs([[0, 1 + j] for j in judged], n_samples=7, values=gains[judged])
    assert library_scores(LinearKernel(), X, y, k) == pytest.approx(expected)


def test_retrieval_with_labels_equals_scikit_learn():
    X, y = overlapping(n=30)
    rankings = [
        (np.delete(y == y[i], i), -np.delete(np.linalg.norm(X - X[i], axis=1), i))
        for i in range(30)
    ]
    expected = np.mean([average_precision_score(*ranking) for ranking in rankings])
    assert ev.mean_average_precision(Euclidean(), X, y) == pytest.approx(expected)
    expected = ndcg_score(*zip(*rankings, strict=True))
    assert ev.ndcg(Euclidean(), X, y, k=None) == pytest.approx(expected)


def order_credit(near, far):
    return (near < far) + (near == far) / 2


def test_score_with_labels_counts_every_triplet():
    X, y = overlapping(n=15)
    X, weights = X.round(), np.random.default_rng(0).random(15)
    d = LocalDistance([1, 2, 4]).pairwise(X, reference_info=y)
    triplets = [
        (i, j, k) for i, j, k in product(range(15), repeat=3) if i != j and y[i] == y[j] != y[k]
    ]
    expected = np.average(
        [order_credit(d[i, j], d[i, k]) for i, j, k in triplets],
        weights=weights[triplets].prod(axis=1),
    )
    quadruplets = sl.Quadruplets(np.array(triplets)[:, [0, 1, 0, 2]], n_samples=15)
    for supervision in (y, np.eye(3)[y], sl.Triplets(triplets, n_samples=15), quadruplets):
        score = ev.comparison_accuracy(
            LocalDistance([1, 2, 4]), X, supervision, sample_weight=weights, sample_info=y
        )
        assert score == pytest.approx(expected)


def test_pair_auc_counts_every_combination():
    X, y = overlapping(n=15)
    drawn, weights = sl.sample_pairs(y, 40, random_state=0), np.arange(40.0)
    pairs = sl.Pairs(drawn.indices, drawn.similar, n_samples=15, weights=weights)
    d = np.linalg.norm(np.subtract(*X.round()[pairs.indices.T]), axis=1)
    credit = order_credit(d[:20, None], d[20:])
    expected = np.average(credit, weights=np.outer(weights[:20], weights[20:]))
    assert ev.pair_auc(Euclidean(), X.round(), pairs) == pytest.approx(expected)


def test_similar_pairs_alone_rank_against_other_references():
    X, y = sl.stack_pairs([[0], [0], [10], [20]], [[1], [12], [16], [20]])
    # Query 0 wins all 4 comparisons, as does 20 its 3; 10 beats 1 and 20, and loses to 12.
    assert ev.comparison_accuracy(Euclidean(), X, y) == pytest.approx(9 / 10)


def test_a_constant_metric_scores_chance():
    constant = FunctionMetric(lambda a, b: 1.0)
    X, y = list("abcdef"), [0, 0, 0, 1, 1, 1]
    assert ev.comparison_accuracy(constant, X, y) == 0.5
    assert ev.hit_rate_at_k(constant, X, y) == pytest.approx(2 / 5)


def test_errors():
    X, y = overlapping()
    pairs = sl.sample_pairs(y, 10, random_state=0)
    with pytest.raises(ValueError, match="needs dissimilar pairs"):
        ev.pair_auc(Euclidean(), X, pairs.select(pairs.similar))
    with pytest.raises(ValueError, match="needs similar pairs"):
        ev.comparison_accuracy(Euclidean(), X, pairs.select(~pairs.similar))
    with pytest.raises(ValueError, match="nothing to compare"):
        ev.comparison_accuracy(Euclidean(), X, np.zeros(18))
    with pytest.raises(ValueError, match="No query"):
        ev.ndcg(Euclidean(), X, np.arange(18))
    with pytest.raises(TypeError, match="labels or Pairs"):
        ev.ndcg(Euclidean(), X, sl.sample_triplets(y, 5))
