"""Hamming, Levenshtein, and the edit distance with a cost matrix."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import similearn as sl
from similearn.metrics import EditDistance, Hamming, Levenshtein
from support.lattices import random_words, scripts, words
from support.properties import check_metric

#: The book's table 2.1.
TABLE = pd.DataFrame([[0, 2, 10], [2, 0, 4], [10, 4, 0]], ["", "a", "b"], ["", "a", "b"])


def cheapest(cost, query, reference):
    return min(sum(cost(u, v) for u, v in script) for script in scripts(query, reference))


def test_the_books_example():
    assert Levenshtein()("abb", "aa") == EditDistance()("abb", "aa") == 2
    assert EditDistance(TABLE)("abb", "aa") == 10
    assert EditDistance(TABLE).symmetric


def test_closure_allows_chains_of_operations():
    direct = EditDistance(TABLE, substitution=99, insertion=99, deletion=99)
    closed = direct.closure()
    assert (direct("b", ""), closed("b", "")) == (10, 6)
    values = closed.pairwise(words("ab?", 3))
    assert (values[:, :, None] + values[None] >= values[:, None, :]).all()


def test_equals_enumeration():
    rng, texts = np.random.default_rng(0), [*words("abc", 2), "abca", "cb?", "?!", "!"]
    table = {(u, v): rng.random() for u in ["", *"abc"] for v in ["", *"ab"] if u or v}
    metric = EditDistance(table, insertion=0.7, deletion=0.4, substitution=0.9)

    def cost(u, v):
        return table.get((u, v), 0.7 if not u else 0.4 if not v else 0.9 * (u != v))

    expected = np.array([[cheapest(cost, q, r) for r in texts] for q in texts])
    assert not metric.symmetric
    assert_allclose(metric.pairwise(texts), expected)
    assert_allclose(metric.paired(texts, texts[::-1]), np.diag(expected[:, ::-1]))
    for query, reference, value in zip(texts, texts[::-1], np.diag(expected[:, ::-1]), strict=True):
        edits = (alignment := metric.align(query, reference)).edits
        assert tuple(edit[1:3] for edit in edits) in scripts(query, reference)
        assert_allclose([edit.value for edit in edits], [cost(*edit[1:3]) for edit in edits])
        assert_allclose([alignment.value, sum(edit.value for edit in edits)], value)


def test_unit_costs_equal_enumeration_for_text_and_tokens():
    texts = words("a\0é", 3)
    expected = [[cheapest(str.__ne__, q, r) for r in texts] for q in texts]
    # -1 and -2 have one hash, and 97 is the code of "a".
    tokens = [[{"a": -1, "\0": -2, "é": (1, 2)}[c] for c in text] for text in texts]
    for metric in (Levenshtein(), EditDistance()):
        assert_array_equal(metric.pairwise(texts), expected)
        assert_array_equal(metric.pairwise(tokens), expected)
        assert_array_equal(metric.pairwise(texts, [*map(list, texts)]), expected)
        assert metric("a", [97]) == 1


def test_hamming():
    texts = random_words("ab東", 20, 6, 6, np.random.default_rng(0))
    expected = [[sum(map(str.__ne__, q, r)) for r in texts] for q in texts]
    assert_array_equal(Hamming().pairwise(texts), expected)
    assert_array_equal(Hamming().paired(["ab", "abc"], ["bb", "cba"]), [1, 2])
    for call in (Hamming().paired, Hamming().pairwise):
        with pytest.raises(ValueError, match="one length; got 2 and 3"):
            call(["ab"], ["abc"])


@pytest.mark.parametrize("metric", [Hamming(), Levenshtein(), EditDistance(TABLE)], ids=repr)
def test_declared_properties_and_model_files(metric, tmp_path):
    texts = random_words("abc", 20, 5, 5, np.random.default_rng(0))
    check_metric(metric, texts)
    sl.save(metric, tmp_path / "metric.slm")
    assert_array_equal(sl.load(tmp_path / "metric.slm").pairwise(texts), metric.pairwise(texts))


def test_a_table_of_costs_goes_round():
    metric = EditDistance({("a", "b"): 0.25, ("", "a"): 3}, deletion=2)
    table = metric.cost_table()
    assert (table.loc["a", "b"], table.loc["b", "a"], table.loc["", "a"]) == (0.25, 1, 3)
    pd.testing.assert_frame_equal(EditDistance(table).cost_table(), table)
    assert metric.cost_table("z").to_numpy().tolist() == [[0, 1], [2, 0]]


def test_symbols_of_several_letters_need_tokens():
    metric = EditDistance({("rn", "m"): 0.1})
    assert metric(["b", "a", "rn"], ["b", "a", "m"]) == 0.1
    with pytest.warns(sl.DataWarning, match="'rn' never apply"):
        metric("barn", "bam")


def test_an_alignment_is_printed_in_columns():
    alignment = Levenshtein().align("東b\nd", "東cd")
    assert alignment.value == 2
    assert str(EditDistance({("b", "c"): 0.5}).align("東b\nd", "東cd")).splitlines() == [
        "東 b \\n d",
        "|  *    |",
        "東 c -  d",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": {("a", "b"): -1}}, "negative"),
        ({"costs": {("a", "b"): np.nan}}, "finite"),
        ({"costs": {"ab": 1}}, "mapping such as"),
        ({"costs": np.eye(3)}, "data frame"),
        ({"costs": TABLE.iloc[[0, 1, 1]]}, "twice"),
        ({"insertion": -1}, "insertion"),
    ],
)
def test_bad_costs_are_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        EditDistance(**settings)
