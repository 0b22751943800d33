"""The fixed tree edit distances, against enumeration, apted and the string distance."""

import numpy as np
import pytest
from apted import APTED, Config
from numpy.testing import assert_allclose, assert_array_equal

import similearn as sl
from similearn.metrics import EditDistance, Selkow, ZhangShasha
from support.properties import check_metric
from support.structures import chain, label_edits, nested, random_costs, random_tree, tai_mappings

both = pytest.mark.parametrize("cls", [ZhangShasha, Selkow])


@both
@pytest.mark.parametrize("is_unit", [True, False])
def test_equals_enumeration_and_shows_a_best_mapping(cls, is_unit):
    rng = np.random.default_rng(0)
    for _ in range(120):
        costs = random_costs(rng, "abc")
        costs = {key: float(key[0] != key[1]) for key in costs} if is_unit else costs
        x, y = (random_tree(rng, rng.integers(1, 8)) for _ in range(2))
        mappings = list(tai_mappings(x, y, top_down=cls is Selkow))
        totals = [sum(map(costs.get, label_edits(x.labels, y.labels, one))) for one in mappings]
        metric = cls(None if is_unit else costs)
        found = metric.align(x, y)
        assert_allclose([metric(x, y), found.value, sum(e.value for e in found.edits)], min(totals))
        assert totals[mappings.index(dict(found.pairs))] == pytest.approx(min(totals))
        assert len(found.edits) == len(x) + len(y) - len(found.pairs)


def test_agrees_with_apted():
    rng = np.random.default_rng(1)
    costs = random_costs(rng, "abc")

    class Costs(Config):
        def delete(self, node):
            return costs[node[0], ""]

        def insert(self, node):
            return costs["", node[0]]

        def rename(self, ours, theirs):
            return costs[ours[0], theirs[0]]

        def children(self, node):
            return node[1:]

    trees = [random_tree(rng, size) for size in (1, 5, 12, 20, 30, 45)]
    expected = [
        [APTED(nested(x), nested(y), Costs()).compute_edit_distance() for y in trees] for x in trees
    ]
    assert_allclose(ZhangShasha(costs).pairwise(trees), expected)


def test_chains_and_stars_are_strings():
    rng = np.random.default_rng(2)
    costs = random_costs(rng, "abc") | {("top", "top"): 0}
    words = ["".join(rng.choice(list("abc"), rng.integers(1, 30))) for _ in range(12)]
    expected = EditDistance({k: v for k, v in costs.items() if "top" not in k}).pairwise(words)
    assert_allclose(ZhangShasha(costs).pairwise([*map(chain, words)]), expected)
    assert_allclose(Selkow(costs).pairwise([("top", *word) for word in words]), expected)


@both
def test_properties_search_and_threads(cls):
    rng = np.random.default_rng(3)
    trees = [random_tree(rng, rng.integers(1, 40)) for _ in range(150)]
    assert cls().triangle_inequality
    assert not cls(insertion=2).symmetric
    for metric in (cls(), cls(insertion=0.3), cls(random_costs(rng, "ab", symmetric=True))):
        check_metric(metric, trees[:30])
        values = metric.pairwise(trees[:40], trees)
        assert_array_equal(cls(metric.costs, n_jobs=1).pairwise(trees[:40], trees), values)
        found, rows = sl.top_k(metric, trees[:40], trees, k=4)
        assert_array_equal(rows, np.argsort(values, kind="stable")[:, :4])
        assert_array_equal(found, np.sort(values)[:, :4])
    assert (ZhangShasha().pairwise(trees) <= Selkow().pairwise(trees)).all()


@both
def test_chains_5000_deep(cls):
    labels = np.arange(5000) % 7
    x, y = chain(labels), chain(np.where(np.arange(5000) % 1000 == 3, -1, labels))
    assert cls()(x, y) == 5
    assert len(cls().align(x, y).pairs) == 5000


def comb(size, leaves_first):
    tree = "a"
    for level in range(size):
        tree = ("a", "b", tree) if leaves_first(level) else ("a", tree, "b")
    return tree


def test_a_tree_that_leans_right_is_quick_and_a_hopeless_pair_is_refused(monkeypatch):
    assert ZhangShasha()(*(comb(size, lambda _: True) for size in (1000, 999))) == 2
    zigzag = comb(2000, lambda level: level % 2)
    with pytest.raises(ValueError, match=r"4001 and 4001 nodes.*Selkow"):
        ZhangShasha()(zigzag, zigzag)
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e7")
    with pytest.raises(MemoryError, match=r"5000 and 5000 nodes needs 400.*Selkow"):
        ZhangShasha().pairwise([chain([0] * 5000)])
    assert Selkow()(zigzag, zigzag) == 0


@both
def test_bad_arguments(cls):
    for arguments, message in (
        ({"insertion": -1}, "insertion"),
        ({"costs": {("a", "b"): -1}}, "negative"),
        ({"n_jobs": 0}, "n_jobs"),
    ):
        with pytest.raises(ValueError, match=message):
            cls(**arguments)
