"""Awkward strings, for every learner that takes strings."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import similearn as sl
from benchmarks.planted_items import planted_strings
from support.data import accuracy, make

pytestmark = pytest.mark.grid
RECORDS = [record for record in sl.catalog() if record.input_kind == "string"]
ODD = ["", "\0", "a\0", "é", "e\u0301", "東京", "👩‍👩‍👧", "\ud800", "never seen", "a0b1"]


@pytest.fixture(params=RECORDS, ids=lambda record: record.name, scope="module")
def record(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(record):
    return make(record).fit(*planted_strings())


def closeness(learner, A, B):
    values = learner.metric_.pairwise(A, B)
    return values if learner.metric_.greater_is_closer else -values


def test_any_text_has_a_finite_value(fitted):
    values = fitted.metric_.pairwise(ODD, ODD)
    assert np.isfinite(values).all()
    assert_allclose([[fitted.metric_(a, b) for b in ODD] for a in ODD], values, atol=1e-9)
    assert fitted.metric_.pairwise([], ODD).shape == (0, len(ODD))
    assert fitted.metric_.paired([], []).shape == (0,)


@pytest.mark.parametrize("unseen", [("Ω", "Ж"), (-1, -2), ("long token", ("long", "token"))])
def test_an_unseen_symbol_matches_itself_best(fitted, unseen):
    query, *others = ([*"a01", symbol, *"10"] for symbol in (*unseen, "a", "0"))
    values = closeness(fitted, [query], [query, *others])[0]
    assert values[0] > values[1:].max()


def test_fits_any_text(record):
    X, y = planted_strings()
    odd = str.maketrans("01abc", "\0\u0301東👧\ud800")
    X, X_test = (
        [text.translate(odd) for text in texts] for texts in (X, planted_strings(seed=1)[0])
    )
    assert accuracy(make(record), [*X, "", ""], [*y, 0, 0], X_test, y) > 0.85


def test_text_and_tokens_in_any_collection(record, fitted):
    X, y = planted_strings()
    expected = fitted.metric_.pairwise(X[:20])
    spellings = list(X), X.astype(str), pd.Series(X, index=np.arange(150) + 7), [*map(list, X)]
    for items in (*spellings, np.array([*map(list, X)])):
        assert_array_equal(fitted.metric_.pairwise(items[:20]), expected)
    for items in spellings[2:]:
        assert_array_equal(make(record).fit(items, y).metric_.pairwise(X[:20]), expected)


def test_tokens_of_mixed_types_are_learned_and_saved(record, tmp_path):
    def tokens(texts):
        return [[int(c) if c.isdigit() else (c, "letter") for c in text] for text in texts]

    X, y = planted_strings()
    model = sl.NeighborsClassifier(make(record)).fit(tokens(X), y)
    sl.save(model, tmp_path / "model.slm")
    assert sl.load(tmp_path / "model.slm").score(tokens(planted_strings(seed=1)[0]), y) > 0.85


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X: [*X[:5], None, *X[6:]], "Row 5"),
        (lambda X: pd.Series([*X[:5], np.nan, *X[6:]]), "Row 5"),
        (lambda X: [*X[:5], [["nested"]], *X[6:]], "Row 5.*hashed"),
        (lambda X: [*X[:5], [1.0, np.nan], *X[6:]], "Row 5.*NaN"),
        (lambda X: [*X[:5], b"a01", *X[6:]], "Row 5.*Decode"),
        (lambda X: pd.DataFrame({"name": X}), "one column"),
        (lambda X: X[:, None], "ravel"),
        (lambda X: "a" * len(X), "one string"),
    ],
)
def test_what_is_not_a_string_is_named(record, fitted, spoil, message):
    X, y = planted_strings()
    for call in (lambda X: make(record).fit(X, y), lambda X: sl.top_k(fitted, X, X)):
        with pytest.raises((TypeError, ValueError), match=message):
            call(spoil(X))


def test_labels_that_teach_nothing(record):
    X, y = planted_strings()
    with pytest.raises(ValueError, match="class"):
        make(record).fit(X, np.zeros(len(X)))
    with pytest.raises(ValueError, match=r"differ|very label"):
        make(record).fit(X, np.arange(len(X)))
    with pytest.raises(ValueError, match=r"equal|empty"):
        make(record).fit([""] * len(X), y)


def test_lone_unlabelled_and_repeated_rows(record):
    (X, y), test = planted_strings(), planted_strings(seed=1)
    with pytest.warns(sl.DataWarning, match="Fewer than"):
        lone = make(record).fit([*X, "lone"], [*y, 7])
    with pytest.warns(sl.DataWarning, match="2 rows have no label"):
        partial = make(record).fit(["x", *X, "y"], [None, *y, None])
    repeated = make(record).fit([*X, *X[:30]], [*y, *y[:30]])
    for learner in (lone, partial, repeated):
        assert accuracy(learner.metric_, X, y, *test) > 0.85


def test_two_sided_pairs_and_grid_search(record):
    X, y = planted_strings()
    pairs = sl.sample_pairs(y, 600, random_state=0)
    sides = X[pairs.indices[:, 0]], X[pairs.indices[:, 1]], pairs.similar
    assert make(record).fit(*sl.stack_pairs(*sides, two_sided=True)).score(X, y) > 0.8
    search = GridSearchCV(make(record), {"alpha": [1e9, "auto"]}, cv=2).fit(list(X), y)
    assert search.best_params_ == {"alpha": "auto"}


def mutated(codes, share, n_symbols, rng):
    return np.where(rng.random(len(codes)) < share, rng.integers(n_symbols, size=len(codes)), codes)


def test_strings_of_5000_symbols(fitted):
    rng = np.random.default_rng(0)
    letters = np.array(list("aiq01"))
    base = rng.integers(5, size=5000)
    query, near, far = ("".join(letters[mutated(base, s, 5, rng)]) for s in (0, 0.02, 1))
    values = closeness(fitted, [query], [near, far, "a01"])[0]
    assert np.isfinite(values).all()
    assert values[0] > values[1]
    assert sl.top_k(fitted, [query], [far, near], k=1)[1].tolist() == [[1]]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fits_a_string_of_5000_symbols_in_little_memory(record):
    X, y = planted_strings(n=30)
    long = "".join(planted_strings(n=334)[0])[:5000]
    pairs = sl.sample_pairs(y, 60, random_state=0)
    indices, similar = [*pairs.indices, [30, 31], [30, 0]], [*pairs.similar, True, False]
    pairs, items = (
        sl.Pairs(indices, similar, n_samples=32),
        [*X, long, long[:1000].replace("a", "b")],
    )
    make(record, max_iter=1).fit(X, y)  # Compiles, which is not to be counted.
    tracemalloc.start()
    learner = make(record, max_iter=1).fit(items, pairs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(learner.objective_)
    assert peak < 150e6


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_alphabet_of_10000_symbols(record):
    """The first twenty symbols are each mistaken for a twin; the rest are rare."""
    rng = np.random.default_rng(0)
    words = np.c_[rng.integers(20, size=(2500, 2)), 40 + rng.permutation(10_000).reshape(-1, 4)]
    typed, other = words + 20 * (np.arange(6) < 2), words.copy()
    other[:, :2] = rng.integers(20, size=(2500, 2))
    other[:, 2] = np.roll(words[:, 2], 1)
    texts = [
        ["".join(chr(0x4E00 + c) for c in row) for row in part] for part in (typed, words, other)
    ]
    X, y = sl.stack_pairs(texts[0] * 2, texts[1] + texts[2], np.arange(5000) < 2500)
    make(record, max_iter=1).fit(*planted_strings(n=30))
    tracemalloc.start()
    learner = make(record, max_iter=15).fit(X, y)
    found = sl.top_k(learner, texts[0][:20], texts[1], k=1)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6  # A full table of float32 would take 400 MB.
    assert found.ravel().tolist() == list(range(20))
    costs = learner.cost_table([chr(0x4E00 + c) for c in range(40)]).iloc[-20:, -40:-20].to_numpy()
    assert np.diag(costs).max() < costs[~np.eye(20, dtype=bool)].mean()


def test_top_k_is_the_best_of_all_values(fitted):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abi01?"), rng.integers(9))) for _ in range(640)]
    queries, references = texts[:40], texts[30:]
    values, rows = sl.top_k(fitted, queries, references, k=7)
    every = fitted.metric_.pairwise(queries, references)
    best = np.sort(-every if fitted.metric_.greater_is_closer else every)[:, :7]
    assert_allclose(-values if fitted.metric_.greater_is_closer else values, best, atol=1e-9)
    assert_allclose(np.take_along_axis(every, rows, 1), values, atol=1e-9)


def test_costs_and_alignments_can_be_read(record, fitted):
    table = fitted.cost_table()
    assert (table.index.name, table.columns.name) == ("query", "reference")
    assert table.loc["a", [*"bcdefgh"]].mean() < table.loc["a", [*"ijklmnop"]].mean()
    alignment = fitted.align("a0101i0011q1111", "b0101j0011r1111")
    assert ("substitution", "i", "j") in [edit[:3] for edit in alignment.edits]
    assert "".join(edit.query for edit in alignment.edits) in "a0101i0011q1111"
    assert len(str(alignment).splitlines()) == 3
    assert fitted.align("", "").edits == ()
    with pytest.raises(NotFittedError):
        make(record).cost_table()
