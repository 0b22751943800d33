"""`GESL` on trees and graphs."""

from collections import Counter

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import similearn as sl
from benchmarks.planted_items import planted_graphs, planted_strings, planted_trees
from similearn.metrics import GraphEditDistance, MappingDistance, Selkow, ZhangShasha
from support.structures import chain, label_edits, random_graph, random_tree

BASES = [ZhangShasha(), Selkow(), GraphEditDistance(), GraphEditDistance(method="assignment")]


def items_for(base, count):
    rng = np.random.default_rng(0)
    if base.input_kind == "tree":
        return [random_tree(rng, rng.integers(1, 8)) for _ in range(count)]
    return [random_graph(rng, rng.integers(1, 6), width=2) for _ in range(count)]


def features(base, x, y):
    found = base.align(x, y)
    counts = Counter(("node", *edit) for edit in label_edits(x.labels, y.labels, dict(found.pairs)))
    if base.input_kind == "graph":
        edges = {e.query: e.reference for e in found.edge_edits if None not in e[1:3]}
        counts.update(("edge", *edit) for edit in label_edits(x.edge_labels, y.edge_labels, edges))
        counts["node", "apart", "apart"] = sum(
            np.linalg.norm(x.features[v] - y.features[w]) for v, w in found.pairs
        )
        counts["edge", "apart", "apart"] = sum(
            abs(x.edge_features[e] - y.edge_features[f])[0] for e, f in edges.items()
        )
    return counts


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("base", BASES, ids=["zhang-shasha", "selkow", "exact", "assignment"])
def test_reaches_the_optimum_of_the_quadratic_programme(base, symmetric):
    X = items_for(base, 12)
    settings = {"alpha": 0.01, "margin": 0.3, "pairing": "all", "tol": 1e-6}
    learner = sl.GESL(base=base, symmetric=symmetric, **settings).fit(X, np.arange(12) % 2)
    pairs = [(i, j) for i in range(12) for j in range(12) if i != j]
    rows = [features(base, X[i], X[j]) for i, j in pairs]
    keys = sorted({(kind, *edit[::way]) for row in rows for kind, *edit in row for way in (1, -1)})
    table = np.array([[row[key] for key in keys] for row in rows])
    costs, threshold = cp.Variable(len(keys), nonneg=True), cp.Variable()
    limits = [threshold <= np.log(2), threshold >= np.log(2) - 0.3]
    if symmetric:
        table = (table + table[[pairs.index(pair[::-1]) for pair in pairs]]) / 2
        limits.append(costs == costs[[keys.index((kind, v, u)) for kind, u, v in keys]])
    same = np.array([(i - j) % 2 == 0 for i, j in pairs])
    losses = cp.sum(cp.pos(table[same] @ costs - threshold))
    losses += cp.sum(cp.pos(threshold + 0.3 - table[~same] @ costs))
    problem = cp.Problem(cp.Minimize(losses / len(pairs) + 0.01 * cp.sum_squares(costs)), limits)
    assert learner.objective_ == pytest.approx(problem.solve(), rel=1e-4)
    assert_allclose(
        learner.metric_.pairwise(X)[*np.transpose(pairs)], table @ costs.value, atol=5e-3
    )


@pytest.mark.parametrize("base", BASES, ids=["zhang-shasha", "selkow", "exact", "assignment"])
def test_unit_costs_give_the_base_back(base):
    X = items_for(base, 30)
    assert_allclose(MappingDistance(base).pairwise(X), base.pairwise(X))
    found = MappingDistance(base, {("a", "b"): 7}).align(X[0], X[1])
    assert found.pairs == base.align(X[0], X[1]).pairs
    assert found.value == pytest.approx(sum(e.value for e in found.edits + found.edge_edits))


@pytest.mark.thorough
def test_on_chains_it_learns_what_it_does_on_strings():
    X, y = planted_strings(n=45, n_noise=1)
    chains = [chain(word[::-1]) for word in X]  # Ties are settled from the root, or the end.
    trees, strings = (sl.GESL(tol=1e-5).fit(items, y) for items in (chains, X))
    assert_allclose(trees.metric_.pairwise(chains), strings.metric_.pairwise(X), atol=1e-3)


@pytest.mark.parametrize("planted", [planted_trees, planted_graphs])
def test_a_linear_classifier_and_a_certificate(planted):
    (X, y), test = planted(n=60), planted(n=90, seed=1)
    model = sl.SimilarityClassifier(sl.GESL(), scale=None).fit(X, y)
    assert model.score(*test) > 0.9
    assert sl.certify(model, *test).bound < 0.25
    with pytest.raises(ValueError, match="certify"):
        sl.bounds.uniform(sl.GESL(pairing="all").fit(X, y), X, y)


def test_settings_that_do_not_fit_the_items():
    X, y = planted_trees(n=30)
    for settings, message in (
        ({"max_length": 5}, "for strings"),
        ({"base": sl.metrics.Levenshtein()}, "base must"),
        ({"base": GraphEditDistance()}, "Row 0 .* not a Graph"),
        ({"base": Selkow(insertion=2), "symmetric": True}, "base that is symmetric"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            sl.GESL(**settings).fit(X, y)
    with pytest.raises(ValueError, match="warm_start"):
        sl.GESL(warm_start=True).fit(X, y).fit(*planted_strings(n=30))
    written = sl.GESL(base=ZhangShasha()).fit([*map(str, X)], y)
    assert_allclose(written.metric_.pairwise(X), sl.GESL().fit(X, y).metric_.pairwise(X))
