"""The stochastic models of tree edits, against enumeration and their own samplers."""

from collections import Counter
from functools import cache
from itertools import product
from math import prod

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import similearn as sl
from benchmarks.planted_items import planted_trees
from similearn._utils.parallel import Workers
from similearn.metrics import StochasticSelkow, StochasticZhangShasha, ZhangShasha
from similearn.metrics.strings.operations import EditTable, Operations
from support.structures import (
    chain,
    encode_forests,
    forests,
    label_edits,
    nested,
    orders,
    random_tree,
    tai_mappings,
)

OPERATIONS = Operations("ab")
N_SLOTS = len(OPERATIONS)
LEARNERS = [
    sl.BernardTreeEdit(),
    sl.BernardTreeEdit(conditional=False),
    sl.BoyerTreeEdit(),
    sl.BoyerTreeEdit(symmetric=True),
    sl.DalviTreeEdit(),
    sl.EmmsTreeEdit(),
]


def model(kind, weights):
    table = EditTable(OPERATIONS, weights[:N_SLOTS])
    if kind == "selkow":
        return StochasticSelkow(table, weights[N_SLOTS:].reshape(2, 4))
    return StochasticZhangShasha(table, weights[N_SLOTS] if kind == "dalvi" else None)


def table_of(metric):
    return np.exp(-metric.cost_table()).stack().to_dict()


def selkow_sum(metric, x, y):
    table = table_of(metric)

    def below(side, node):
        own = (metric.inner_weights[side, 1 + "ab".index(c[0])] * below(side, c) for c in node[1:])
        return np.prod([*own])

    @cache
    def lists(ours, theirs):
        total = float(not ours and not theirs)
        if ours:
            total += table[ours[0][0], ""] * below(0, ours[0]) * lists(ours[1:], theirs)
        if theirs:
            total += table["", theirs[0][0]] * below(1, theirs[0]) * lists(ours, theirs[1:])
        if ours and theirs:
            both = table[ours[0][0], theirs[0][0]] * lists(ours[0][1:], theirs[0][1:])
            total += both * lists(ours[1:], theirs[1:])
        return total

    return table["", ""] * lists((nested(x),), (nested(y),))


def mapping_sum(metric, x, y):
    table, (before, after, parents), total = table_of(metric), orders(x), 0.0
    for match in tai_mappings(x, y):
        weight = np.prod([table[edit] for edit in label_edits(x.labels, y.labels, match)])
        anchors = {}
        for node in before:
            parent = parents[node]
            anchors[node] = parent if parent is None or parent in match else anchors[parent]
        for node in before if metric.closing else ():
            later = set(before[before.index(node) :]) & set(after[after.index(node) :])
            if node in match:
                weight *= 1 if parents[node] == anchors[node] else 1 - metric.closing
            elif any(anchors[other] == anchors[node] for other in later & set(match)):
                weight *= metric.closing
        total += weight
    return table["", ""] * total


kinds = pytest.mark.parametrize("kind", ["selkow", "boyer", "dalvi"])


@kinds
def test_sums_equal_enumeration(kind):
    rng = np.random.default_rng(0)
    for _ in range(60):
        metric = model(kind, rng.uniform(0.02, 0.9, N_SLOTS + 8))
        x, y = (random_tree(rng, rng.integers(1, 8), "ab") for _ in range(2))
        expected = (selkow_sum if kind == "selkow" else mapping_sum)(metric, x, y)
        assert metric(x, y) == pytest.approx(-np.log(expected))
        found = metric.align(x, y)
        end = metric.cost_table().loc["", ""]
        assert found.value == pytest.approx(end + sum(edit.value for edit in found.edits))
        assert kind == "dalvi" or found.value >= metric(x, y)


@kinds
@pytest.mark.parametrize("gap", [1, 1e-40], ids=["plain", "in logarithms"])
def test_counts_are_derivatives(kind, gap):
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.05, 0.8, N_SLOTS + 8)
    weights[:N_SLOTS] *= np.where(OPERATIONS.is_deletion | OPERATIONS.is_insertion, gap, 1)
    trees = [random_tree(rng, size, "ab?") for size in (1, 4, 9, 12, 13, 14)]
    pairs, shares = rng.integers(6, size=(12, 2)), rng.random(12)

    def likelihood(changed):
        return -shares @ model(kind, changed).pairwise(trees)[*pairs.T]

    metric = model(kind, weights)
    with Workers(1) as workers:
        encoded = metric._encode(trees, None, query=True)
        logs, uses = metric.expected_uses(encoded, pairs, shares, workers)
    assert shares @ logs == pytest.approx(likelihood(weights))
    if kind == "dalvi":  # The last two weights are ρ and 1 - ρ.
        closing = weights[N_SLOTS]
        uses = np.r_[uses[:-2], uses[-2] - uses[-1] * closing / (1 - closing)]
    steps = np.exp(1e-5 * np.eye(len(weights)))[: N_SLOTS if kind == "boyer" else len(uses)]
    slopes = [(likelihood(weights * step) - likelihood(weights / step)) / 2e-5 for step in steps]
    assert_allclose(uses[: len(slopes)], slopes, atol=1e-5)


def conditional_derivations(ours, theirs):
    """Every way to draw one forest given another, as its (distribution, outcome) choices."""
    go_on, again = ("add", ""), conditional_derivations
    if not ours and not theirs:
        yield [go_on]
    if ours:
        for below, rest in product(again(ours[0][1:], ()), again(ours[1:], theirs)):
            yield [("add", ours[0][0]), *below, *rest]
    if theirs:
        for rest in again(ours, theirs[1:]):
            yield [go_on, (theirs[0][0], ""), *rest]
    if ours and theirs:
        for below, rest in product(again(ours[0][1:], theirs[0][1:]), again(ours[1:], theirs[1:])):
            yield [go_on, (theirs[0][0], ours[0][0]), *below, *rest]


def conditional_chances(metric):
    """A node's weight holds "go on" once for the end of its children, and once to consume it."""
    table = table_of(metric)
    go_on = table["", ""]
    return {(v or "add", u): p / go_on ** (bool(u) + bool(v)) for (u, v), p in table.items()}


def joint_derivations(ours, theirs):
    """Every way to draw two forests together."""
    again = joint_derivations

    def descendants(node):
        draws = [draw for child in node[1:] for draw in [("below", child[0]), *descendants(child)]]
        return [*draws, ("below", "")]

    if not ours and not theirs:
        yield [("edit", ("", ""))]
    if ours:
        for rest in again(ours[1:], theirs):
            yield [("edit", (ours[0][0], "")), *descendants(ours[0]), *rest]
    if theirs:
        for rest in again(ours, theirs[1:]):
            yield [("edit", ("", theirs[0][0])), *descendants(theirs[0]), *rest]
    if ours and theirs:
        for below, rest in product(again(ours[0][1:], theirs[0][1:]), again(ours[1:], theirs[1:])):
            yield [("edit", (ours[0][0], theirs[0][0])), *below, *rest]


def joint_chances(metric):
    """A node's weight holds the end of its children: `end` if it is matched, and `stop` if not."""
    table = table_of(metric)
    end = table.pop(("", ""))
    matched = {edit: p / end for edit, p in table.items() if all(edit)}
    alone = {edit: p for edit, p in table.items() if not all(edit)}
    stop = sum(alone.values()) / (1 - end - sum(matched.values()))  # The edits sum to 1.
    edits = {("", ""): end} | matched | {edit: p / stop for edit, p in alone.items()}
    below = {"": stop} | dict(zip("ab", metric.inner_weights[0, 1:3] / stop, strict=True))
    return {("edit", e): p for e, p in edits.items()} | {("below", u): p for u, p in below.items()}


def mapping_derivations(ours, theirs):
    x, y = (sl.Tree.from_nested(*forest) for forest in (ours, theirs))
    for match in tai_mappings(x, y):
        yield [("edit", edit) for edit in [*label_edits(x.labels, y.labels, match), ("", "")]]


def mapping_chances(metric):
    return {("edit", edit): p for edit, p in table_of(metric).items()}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("learner", "derivations", "chances_of"),
    [
        (sl.BernardTreeEdit(), conditional_derivations, conditional_chances),
        (sl.BernardTreeEdit(conditional=False), joint_derivations, joint_chances),
        (sl.BoyerTreeEdit(), mapping_derivations, mapping_chances),
        (sl.BoyerTreeEdit(symmetric=True), mapping_derivations, mapping_chances),
    ],
    ids=["conditional", "joint", "boyer", "symmetric boyer"],
)
def test_a_pass_normalises_the_enumerated_counts(learner, derivations, chances_of):
    rng = np.random.default_rng(7)
    sides = [[random_tree(rng, rng.integers(1, 6), "ab") for _ in range(15)] for _ in range(2)]
    weights = rng.uniform(0.5, 2, 15)
    X, y = sl.stack_pairs(*sides, weights=weights)
    before, after = (
        clone(learner).set_params(alpha=0, max_iter=n, tol=1e-12).fit(X, y) for n in (2, 3)
    )

    chances, counts, totals = chances_of(before.metric_), Counter(), []
    for query, reference, weight in zip(*sides, weights, strict=True):
        every = list(derivations((nested(query),), (nested(reference),)))
        products = [prod(chances[choice] for choice in choices) for choices in every]
        totals.append(sum(products))
        for choices, chance in zip(every, products, strict=True):
            for choice in choices:
                counts[choice] += weight * chance / totals[-1]
    if learner.get_params().get("symmetric"):
        counts += Counter({(name, edit[::-1]): count for (name, edit), count in counts.items()})
    expected = {
        choice: count / sum(counts[other] for other in counts if other[0] == choice[0])
        for choice, count in counts.items()
    }
    assert chances_of(after.metric_) == pytest.approx(expected, rel=1e-9)
    assert_allclose(before.metric_.paired(*sides), -np.log(totals))
    assert before.objective_ == pytest.approx(np.average(-np.log(totals), weights=weights))


def fitted_on_ab(learner):
    """Without smoothing, no probability is kept for unseen labels."""
    rng = np.random.default_rng(2)
    trees = [random_tree(rng, rng.integers(1, 4), "ab") for _ in range(30)]
    odd = (
        ["a(b)", "a(b(a), b)", "b(a, b)", "a", "a(a(b(b)), a)"],
        ["b", "a(a, b)", "a", "b(b)", "a"],
    )
    X, y = sl.stack_pairs(
        [*trees, *map(sl.Tree.from_brackets, odd[0])], [*trees, *map(sl.Tree.from_brackets, odd[1])]
    )
    weights = np.r_[np.ones(30), np.full(5, 0.2)]
    return learner.set_params(alpha=0).fit(
        X, sl.Pairs(y.indices, True, n_samples=len(X), weights=weights)
    )


@pytest.mark.parametrize("cls", [sl.BernardTreeEdit, sl.DalviTreeEdit])
def test_conditional_models_sum_to_one(cls):
    metric = fitted_on_ab(cls()).metric_
    outputs = [forest for size in range(8) for forest in forests(size, "ab")]
    inputs = [(), (("a",),), (("a", ("b",), ("a",)),), (("b", ("b", ("a",))),)]
    totals = np.exp(-metric._pairwise(*(encode_forests(metric, f) for f in (outputs, inputs)))).sum(
        0
    )
    assert (totals < 1 + 1e-9).all()
    assert_allclose(totals, 1, atol=2e-4)


def test_the_joint_model_sums_to_one():
    small = ["a"] * 50 + ["b"] * 30 + ["a(b)", "b", "a", "a(b(a))"]
    X, y = sl.stack_pairs(small, [*small[:-4], "a(a)", "b(a)", "b", "a"])
    learner = sl.BernardTreeEdit(conditional=False, alpha=0).fit(X, y)
    totals = []
    for most in (3, 5):
        every = [forest for size in range(most + 1) for forest in forests(size, "ab")]
        encoded = encode_forests(learner.metric_, every)
        totals.append(np.exp(-learner.metric_._pairwise(encoded, encoded)).sum())
    # A list goes on with probability q. Its matches alone make a Catalan series of sum 1.
    table = table_of(learner.metric_)
    q = 1 - table["", ""]
    series = np.cumsum([c * q**k * (1 - q) ** (k + 1) for k, c in enumerate([1, 1, 2, 5, 14, 42])])
    assert_allclose(totals, series[[3, 5]], atol=0.006)
    assert totals[0] < totals[1] < 1


def dalvi_sample(node, rng, *, drop, change, opening, closing):
    """The forest that the docstring's two stages make of a tree."""

    def kept(node):
        below = [tree for child in node[1:] for tree in kept(child)]
        if rng.random() < drop:
            return below
        return [({"a": "b", "b": "a"}[node[0]] if rng.random() < change else node[0], *below)]

    def grown(waiting, is_new):
        made = []
        while True:
            if rng.random() < opening:
                made.append(("a", *grown(waiting, True)))
            elif not waiting or (is_new and rng.random() < closing):
                return made
            else:
                label, *children = waiting.pop(0)
                made.append((label, *grown(children, False)))

    return tuple(grown(kept(node), False))


def test_dalvi_recovers_the_process_that_made_its_pairs():
    rng, truth = (
        np.random.default_rng(3),
        {"drop": 0.1, "change": 0.15, "opening": 0.06, "closing": 0.7},
    )
    references = [nested(random_tree(rng, 7, "ab")) for _ in range(2500)]
    # A root that stays makes trees of the forests.
    queries = [("top", *dalvi_sample(tree, rng, **truth)) for tree in references]
    pairs = sl.stack_pairs(queries, [("top", tree) for tree in references])
    metric = sl.DalviTreeEdit().fit(*pairs).metric_
    table = table_of(metric)
    assert 1 - table["", ""] == pytest.approx(0.06, abs=0.01)
    assert table["", "a"] == pytest.approx(0.1, abs=0.015)
    assert table["b", "a"] / (table["b", "a"] + table["a", "a"]) == pytest.approx(0.15, abs=0.02)
    assert metric.closing == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize("alpha", [0, 2])
@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_em_never_falls(learner, alpha):
    rng = np.random.default_rng(4)
    X = [random_tree(rng, rng.integers(1, 12), "abcd") for _ in range(60)]
    learner.set_params(alpha=alpha, tol=1e-4, max_iter=1000).fit(X, np.arange(60) % 3)
    assert (np.diff(learner.objective_curve_) < 1e-9).all()
    assert learner.objective_ < 0.98 * learner.objective_curve_[0]


def test_emms_ends_at_the_frequencies_of_its_own_best_mappings():
    X, labels = planted_trees(n=60)
    pairs = sl.sample_pairs(labels, 200, random_state=0)
    settings = {"symmetric": False, "alpha": 0, "tol": 1e-12}
    raw = sl.EmmsTreeEdit(zero_diagonal=False, **settings).fit(X, pairs)
    counts = Counter({("", ""): pairs.similar.sum()})
    for x, y in X[pairs.indices[pairs.similar]]:
        counts.update(label_edits(x.labels, y.labels, dict(raw.align(x, y).pairs)))
    costs = raw.cost_table().stack()
    for edit in counts.keys() - {("", "")}:
        assert costs[edit] == pytest.approx(-np.log(counts[edit] / counts.total()))
    zeroed = sl.EmmsTreeEdit(**settings).fit(X, pairs)
    assert isinstance(zeroed.metric_, ZhangShasha)
    assert_allclose(zeroed.cost_table(), raw.cost_table() * (1 - np.eye(len(raw.cost_table()))))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("learner", LEARNERS[::2] + LEARNERS[-1:], ids=repr)
def test_deep_trees_neither_underflow_nor_recurse(learner):
    labels = np.random.default_rng(5).integers(5, size=5000)
    deep, start, near = chain(labels), chain(labels[:250]), chain(np.r_[labels[:249], 9])
    X, y = sl.stack_pairs([deep, start], [chain(labels[:20]), near])
    fitted = learner.set_params(alpha=1, max_iter=2).fit(X, y)
    assert (np.diff(fitted.objective_curve_) < 0).all()
    values = fitted.metric_.pairwise([start], [near, chain(labels[250:500]), deep])[0]
    assert np.isfinite(values).all()
    assert values[0] < values[1]


def test_an_alphabet_too_large_for_a_full_table():
    """The first ten labels are each mistaken for a twin; the rest are rare."""
    rng = np.random.default_rng(6)
    words = np.c_[rng.integers(10, size=(600, 2)), 20 + rng.permutation(1200).reshape(-1, 2)]
    X, y = sl.stack_pairs([*map(chain, words + 10 * (np.arange(4) < 2))], [*map(chain, words)])
    learner = sl.DalviTreeEdit().fit(X, y)
    costs = learner.cost_table(range(20)).to_numpy()[11:, 1:11]
    assert np.diag(costs).max() < costs[~np.eye(10, dtype=bool)].min()
    assert len(learner.metric_.operations) < 6000
