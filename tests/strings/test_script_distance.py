"""The cost of the Levenshtein script."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import similearn as sl
from similearn.metrics import Levenshtein, ScriptDistance
from support.properties import check_metric
from support.scripts import plain_script, script_counts


def random_costs(symbols, low=0.0, seed=0):
    rng, labels = np.random.default_rng(seed), ["", *symbols]
    return {pair: rng.uniform(low, 1) for pair in itertools.product(labels, labels) if any(pair)}


def random_texts(lengths, symbols="abc", seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(symbols), length)) for length in lengths]


def plain_cost(costs, x, y, symmetric=False):
    counts = script_counts(x, y, symmetric)
    return sum(n * costs.get((u, v), float(u != v)) for (u, v), n in counts.items())


def every_script(x, y):
    """Last edit first, in the order of the tie-break."""
    if not (x or y):
        yield []
    for i, j in ((1, 1), (1, 0), (0, 1)):
        if i <= len(x) and j <= len(y):
            edit = x[len(x) - i :], y[len(y) - j :]
            yield from ([edit, *rest] for rest in every_script(x[: len(x) - i], y[: len(y) - j]))


def test_the_script_is_the_first_of_the_shortest_by_enumeration():
    texts = ["".join(s) for n in range(5) for s in itertools.product("ab", repeat=n)]
    costs = random_costs("ab")
    metric = ScriptDistance(costs)
    values = metric.pairwise(texts)
    for (i, x), (j, y) in itertools.product(enumerate(texts), repeat=2):
        first = min(every_script(x, y), key=lambda edits: sum(u != v for u, v in edits))
        assert [edit[1:3] for edit in metric.align(x, y).edits] == first[::-1]
        assert values[i, j] == pytest.approx(sum(map(costs.get, first)), abs=1e-12)


@pytest.mark.parametrize("symmetric", [False, True])
def test_against_the_plain_table_across_word_boundaries(symmetric):
    texts = random_texts([0, 1, 5, 63, 64, 65, 127, 128, 129, 200], "abc?!")
    texts += ["a" * 130, "a" * 64 + "b" * 65, "ab" * 40, "ba" * 40]
    costs = random_costs("abc")
    metric = ScriptDistance(costs, symmetric=symmetric)
    expected = [[plain_cost(costs, x, y, symmetric) for y in texts] for x in texts]
    assert_allclose(metric.pairwise(texts, texts), expected, rtol=1e-12)
    check_metric(metric, texts)
    alignment = metric.align(texts[8], texts[9])
    assert [edit[1:3] for edit in alignment.edits] == plain_script(texts[8], texts[9])
    assert alignment.value == pytest.approx(plain_cost(costs, texts[8], texts[9]))
    if symmetric:
        assert_array_equal(values := metric.pairwise(texts, texts), values.T)


def test_values_do_not_depend_on_the_codes_of_symbols():
    texts, costs = random_texts(range(30), "abcxy"), random_costs("abc")
    names = {"": "", "a": (2, 1), "b": -7, "c": "word", "x": 10**20, "y": "\0"}
    renamed = {(names[u], names[v]): cost for (u, v), cost in reversed(costs.items())}
    tokens = [[names[symbol] for symbol in text] for text in texts]
    for symmetric in (False, True):
        assert_array_equal(
            ScriptDistance(renamed, symmetric=symmetric).pairwise(tokens),
            ScriptDistance(costs, symmetric=symmetric).pairwise(texts),
        )


def test_unit_costs_are_levenshtein_on_5000_symbols_in_little_memory():
    rng = np.random.default_rng(0)
    base = rng.integers(10_000, size=5000)
    strings = [base, np.delete(base, rng.integers(5000, size=300)), base[::-1] % 3, base[:70]]
    ScriptDistance()("a", "b")
    tracemalloc.start()
    values = ScriptDistance().pairwise(strings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(values, Levenshtein().pairwise(strings))
    assert peak < 30e6


def test_a_script_too_large_is_refused(monkeypatch):
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e6")
    with pytest.raises(MemoryError, match="max_length"):
        ScriptDistance()("a" * 5000, "b" * 5000)
    assert ScriptDistance(max_length=9)("a" * 5000, "b" * 5000) == 9


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(
    "costs",
    [None, random_costs("abc"), random_costs("abc", 0.7), dict.fromkeys(random_costs("abc"), 0.1)],
)
def test_pruned_search_is_exact_and_ties_go_to_the_lower_row(costs, symmetric):
    texts = random_texts(np.random.default_rng(0).integers(12, size=1240), "abc?")
    metric = ScriptDistance(costs, symmetric=symmetric)
    every = metric.pairwise(texts[:40], texts[40:])
    values, rows = sl.top_k(metric, texts[:40], texts[40:], k=6)
    assert_array_equal(rows, np.argsort(every, axis=1, kind="stable")[:, :6])
    assert_array_equal(values, np.sort(every)[:, :6])


def test_search_drops_most_candidates(monkeypatch):
    blocks, push = [], sl.metrics.strings.script.push_block
    monkeypatch.setattr(
        "similearn.metrics.strings.script.push_block",
        lambda block, *heaps: (blocks.append(block), push(block, *heaps)),
    )
    texts = random_texts([8] * 2000)
    sl.top_k(ScriptDistance(random_costs("abc")), texts[:5], texts, k=3)
    assert np.isinf(np.hstack(blocks)).mean() > 0.8


def test_table_and_copies(tmp_path):
    metric = ScriptDistance({("a", "b"): 0.25, ("", "a"): 3}, symmetric=True, max_length=2)
    assert metric.cost_table().to_numpy().tolist() == [[0, 3, 1], [1, 0, 0.25], [1, 1, 0]]
    assert len(metric.align("aaaa", "bbbb").edits) == 2
    sl.save(metric, tmp_path / "model.slm")
    rebuilt = ScriptDistance(metric.cost_table(), symmetric=True, max_length=2)
    for copy in (sl.load(tmp_path / "model.slm"), pickle.loads(pickle.dumps(metric)), rebuilt):
        assert copy("aaaa", "bbbb") == 1.25


@pytest.mark.parametrize(
    "arguments", [{"costs": {("a", "b"): -1}}, {"symmetric": "yes"}, {"max_length": 0}]
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        ScriptDistance(**arguments)
