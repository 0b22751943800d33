"""Constraints from labels, and from other constraints."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import chisquare

import similearn as sl
from benchmarks.planted_items import planted_trees
from similearn.search import as_constraints
from support.data import overlapping
from support.toys import EditDistance

LABELS = np.array(["b", None, "a", "b", "c", "a", None, "a", "c", "d"], object)


def test_pairs_run_out_without_repeats():
    y = sl.sample_pairs(LABELS, 1000, random_state=0)
    known = [row for row, label in enumerate(LABELS) if label]
    assert sorted(map(tuple, np.sort(y.indices))) == list(combinations(known, 2))
    assert (y.similar == (LABELS[y.indices[:, 0]] == LABELS[y.indices[:, 1]])).all()
    assert len(y) == len(LABELS)


def test_pairs_are_uniform():
    draws = [sl.sample_pairs(LABELS, 4, random_state=seed) for seed in range(600)]
    for sign, n_ordered in ((True, 10), (False, 46)):
        drawn = np.vstack([y.indices[y.similar == sign] for y in draws])
        counts = np.unique(drawn, axis=0, return_counts=True)[1]
        assert len(counts) == n_ordered
        assert chisquare(counts).pvalue > 1e-3


def test_a_million_rows_are_not_paired_off():
    y = sl.sample_pairs(np.arange(10**6) % 3, 1000, similar_share=0.2, random_state=0)
    assert (y.n_constraints, y.similar.sum()) == (1000, 200)


def test_triplets_and_quadruplets():
    anchor, near, far = sl.sample_triplets(LABELS, 500, random_state=0).indices.T
    assert (anchor != near).all()
    assert (LABELS[anchor] == LABELS[near]).all()
    assert (LABELS[anchor] != LABELS[far]).all()
    assert (set(LABELS[anchor]), set(LABELS[far])) == (set("abc"), set("abcd"))
    a, b, c, d = LABELS[sl.sample_quadruplets(LABELS, 500, random_state=0).indices.T]
    assert len(a) == 500
    assert ((a == b) & (c != d)).all()


def test_minus_one_is_a_class_unless_declared():
    y = np.array([-1, -1, 0, 0, 1, 1])
    assert sl.sample_pairs(y, 100).indices.min() == 0
    assert sl.sample_pairs(y, 100, unlabeled_label=-1).indices.min() == 2


@pytest.mark.parametrize("n_classes", [2, 40])
def test_mining_equals_brute_force(n_classes):
    X, y = overlapping(n=130, n_classes=n_classes)
    y = y.astype(float)
    y[:3], y[3] = np.nan, 99
    near, far = {}, {}
    for i in range(3, 130):
        order = [j for j in np.argsort(np.linalg.norm(X - X[i], axis=1)) if j != i and j >= 3]
        near[i] = [j for j in order if y[j] == y[i]][:3]
        far[i] = [j for j in order if y[j] != y[i]][:2]
    pairs = sl.mine_pairs(X, y, n_impostors=2)
    for sign, expected in ((True, near), (False, far)):
        found = pairs.indices[pairs.similar == sign].tolist()
        assert found == [[i, j] for i in expected for j in expected[i]]
    triplets = sl.mine_triplets(X, y, n_impostors=2).indices.tolist()
    assert triplets == [[i, j, other] for i in near for j in near[i] for other in far[i]]


def test_mining_strings():
    words, y = ["cat", "cart", "dog", "dot"], [0, 0, 1, 1]
    found = sl.mine_triplets(words, y, n_impostors=1, metric=EditDistance())
    assert found.indices.tolist() == [[0, 1, 3], [1, 0, 3], [2, 3, 0], [3, 2, 0]]


def test_pairs_become_triplets_through_shared_queries():
    indices = [[0, 1], [0, 2], [0, 3], [4, 0], [2, 1]]
    pairs = sl.Pairs(indices, [1, 0, 0, 1, 0], n_samples=5, weights=[2, 3, 5, 1, 1])
    triplets = as_constraints(pairs, "triplets", 100)
    assert triplets.indices.tolist() == [[0, 1, 2], [0, 1, 3]]
    assert triplets.weights.tolist() == [6, 10]
    assert as_constraints(pairs, "triplets", 1).n_constraints == 1
    assert as_constraints(pairs, "quadruplets", 9).indices.tolist() == [[0, 1, 0, 2], [0, 1, 0, 3]]
    with pytest.raises(ValueError, match="without changing meaning"):
        as_constraints(triplets, "pairs", 100)
    with pytest.raises(ValueError, match="both a similar and a dissimilar"):
        as_constraints(pairs.select([3, 4]), "triplets", 100)


@pytest.mark.parametrize("buffer_size", [1, 4, None])
@pytest.mark.parametrize("n_batches", [1, 5, 23])
def test_a_stream_pairs_each_item_with_those_before_it(buffer_size, n_batches):
    labels = np.random.default_rng(0).choice(np.array(["a", "b", None]), 23)
    known = [row for row in range(23) if labels[row]]
    expected = [
        (row, earlier, labels[row] == labels[earlier])
        for place, row in enumerate(known)
        for earlier in known[:place][-(buffer_size or 23) :]
    ]
    batches = ((rows[:, None], labels[rows]) for rows in np.array_split(np.arange(23), n_batches))
    found = [
        (*X[pair, 0], similar)
        for X, y in sl.stream_pairs(batches, buffer_size=buffer_size)
        for pair, similar in zip(y.indices, y.similar, strict=True)
    ]
    assert found == expected


def test_mining_trees_by_symmetry_finds_what_a_search_does():
    X, y = planted_trees(30, 1)
    halved, searched = (
        sl.mine_pairs(X, y, metric=sl.metrics.ZhangShasha(n_jobs=n_jobs), n_jobs=1)
        for n_jobs in (1, 2)
    )
    assert halved.indices.tolist() == searched.indices.tolist()
