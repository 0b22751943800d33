"""GESL against CVXPY, and in the classifier that it is made for."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import similearn as sl
from benchmarks.planted_items import planted_strings
from similearn._utils.labels import encode_labels
from similearn.learners.strings._extreme_pairs import extreme_pairs
from similearn.learners.strings.gesl import GESL
from similearn.metrics import Levenshtein
from support.scripts import script_counts

SYMBOLS = ["", *"abcd"]


def overlapping_strings(n=14, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    shares = [0.5, 0.3, 0.1, 0.1], [0.1, 0.2, 0.3, 0.4]
    return ["".join(rng.choice(SYMBOLS[1:], rng.integers(3, 9), p=shares[c])) for c in y], y


def count_table(x, y, symmetric):
    counts = script_counts(x, y, symmetric)
    return np.array([[counts.get((u, v), 0) for v in SYMBOLS] for u in SYMBOLS])


def book_optimum(X, pairs, alpha, margin, symmetric):
    """The objective, C, the two B, and which operations occur."""
    counts = np.array([count_table(X[i], X[j], symmetric) for i, j in pairs.indices])
    C, b1, b2 = cp.Variable((5, 5), nonneg=True), cp.Variable(), cp.Variable()
    e = counts.reshape(-1, 25) @ cp.vec(C, order="C")
    weights = pairs.weights / pairs.weights.sum()
    loss = (weights * pairs.similar) @ cp.pos(e - b2) + (weights * ~pairs.similar) @ cp.pos(b1 - e)
    limits = [b1 >= np.log(2), b2 >= 0, b2 <= np.log(2), b1 - b2 == margin]
    problem = cp.Problem(
        cp.Minimize(loss + alpha * cp.sum_squares(C)), limits + [C == C.T] * symmetric
    )
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-11, tol_gap_rel=1e-11)
    seen = counts.any(axis=0)
    return problem.value, C.value, (b1.value + b2.value) / 2, seen | seen.T if symmetric else seen


def all_pairs(y):
    indices = np.array(list(itertools.permutations(range(len(y)), 2)))
    return sl.Pairs(indices, np.equal(*y[indices.T]), n_samples=len(y))


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("alpha", "margin"), [(0.01, 0.3), (2e-3, 0.05), (0.1, 1.5), (3, 0.2)])
@pytest.mark.parametrize("given", [False, True])
def test_reaches_the_optimum_of_cvxpy(given, alpha, margin, symmetric):
    X, y = overlapping_strings()
    pairs = all_pairs(y)
    if given:
        weights = np.random.default_rng(0).uniform(0.1, 3, 26)
        pairs = sl.Pairs(pairs.indices[::7], pairs.similar[::7], n_samples=14, weights=weights)
    settings = {"alpha": alpha, "margin": margin, "symmetric": symmetric}
    model = GESL(pairing="all", tol=1e-5, **settings).fit(X, pairs if given else y)
    optimum, C, _, seen = book_optimum(X, pairs, **settings)
    assert model.objective_ == pytest.approx(optimum, rel=1e-5, abs=1e-10)
    assert 0 <= model.duality_gap_ <= 1e-5 * model.objective_

    learned = model.cost_table(SYMBOLS[1:]).to_numpy()
    # The objective is strongly convex in C, so the gap limits the distance from the optimum.
    assert np.linalg.norm((learned - C)[seen]) <= np.sqrt(model.duality_gap_ / alpha) + 1e-4
    assert_array_equal(learned[~seen], (learned[seen].max() * (1 - np.eye(5)))[~seen])
    assert not symmetric or (learned == learned.T).all()

    e = model.metric_.paired(*np.array(X, object)[pairs.indices.T]) - model.threshold_
    losses = np.maximum(margin / 2 + np.where(pairs.similar, e, -e), 0)
    objective = np.average(losses, weights=pairs.weights) + alpha * np.sum(learned[seen] ** 2)
    assert model.objective_ == pytest.approx(objective, rel=1e-10)


@pytest.mark.parametrize("max_iter", [1, 3, 8])
def test_the_gap_of_an_early_stop_is_honest(max_iter):
    X, y = overlapping_strings()
    with pytest.warns(ConvergenceWarning):
        model = GESL(alpha=0.1, margin=0.3, pairing="all", max_iter=max_iter).fit(X, y)
    optimum = book_optimum(X, all_pairs(y), 0.1, 0.3, False)[0]
    assert model.objective_ - model.duality_gap_ <= optimum < model.objective_


def test_unseen_operations():
    pairs = sl.Pairs([[0, 1], [0, 2]], [True, False], n_samples=3)
    model = GESL(alpha=0.01, margin=0.5, tol=1e-8).fit(["a", "b", "c"], pairs)
    # B₁ cannot be below ln 2, and nothing makes a → b cost anything.
    dear = np.log(2)
    expected = dear * (1 - np.eye(5))
    expected[1, 2] = 0
    assert_allclose(model.cost_table("abc?"), expected, atol=1e-5)
    assert_allclose(model.metric_.pairwise(["?"], ["?", "!", ""]), [[0, dear, dear]], atol=1e-5)


@pytest.mark.parametrize("n_candidates", [None, 4])
def test_pairs_are_the_closest_alike_and_the_farthest_unlike(n_candidates):
    X, y = overlapping_strings(25)
    y = [*y[:22], None, 2, 2]
    pairs = extreme_pairs(sl.metrics.Levenshtein(), X, encode_labels(y), 3, n_candidates, 1)
    pool = [row for row in range(25) if y[row] is not None]
    if n_candidates:
        by_length = sorted(pool, key=lambda row: len(X[row]))
        classes = [np.array([row for row in by_length if y[row] == c]) for c in (0, 1)]
        pool = sorted([*classes[0][[1, 4, 6, 9]], *classes[1][[1, 4, 6, 9]], 23, 24])
    expected, distances = [], Levenshtein().pairwise(X)
    for i in (*range(22), 23, 24):
        near = sorted((j for j in pool if y[j] == y[i] and j != i), key=distances[i].item)
        far = sorted((j for j in pool if y[j] != y[i]), key=(-distances[i]).item)
        expected += [[i, j, True] for j in near[:3]] + [[i, j, False] for j in far[:3]]
    assert np.c_[pairs.indices, pairs.similar].tolist() == expected


def test_mined_pairs_count_in_both_orders():
    X, y = overlapping_strings()
    mined = extreme_pairs(sl.metrics.Levenshtein(), X, encode_labels(y), 2, None, 1)
    both = sl.Pairs([*mined.indices, *mined.indices[:, ::-1]], [*mined.similar] * 2, n_samples=14)
    model = GESL(alpha=0.1, n_neighbors=2).fit(X, y)
    optimum = book_optimum(X, both, 0.1, model.margin, False)[0]
    assert model.objective_ == pytest.approx(optimum, rel=1e-3)


def test_the_classifier_uses_the_similarity_of_the_book():
    (X, y), test = planted_strings(), planted_strings(seed=1)
    book = sl.SimilarityClassifier(GESL(), landmarks=12, scale=None, random_state=0).fit(X, y)
    table = book.learner_.cost_table()
    e = [
        [
            sum(n * table.loc[edit] for edit, n in script_counts(x, u).items())
            for u in book.landmarks_
        ]
        for x in X[:5]
    ]
    assert_allclose(book.decision_function(X[:5]), (2 * np.exp(-np.array(e)) - 1) @ book.coef_.T)
    scaled = sl.SimilarityClassifier(GESL(), landmarks=12, random_state=0).fit(X, y)
    fixed = sl.SimilarityClassifier(Levenshtein(), landmarks=12, random_state=0).fit(X, y)
    assert min(book.score(*test), scaled.score(*test)) > max(0.9, fixed.score(*test) + 0.2)


def test_max_length_cuts_in_fitting_and_afterwards():
    X, y = planted_strings(n=45)
    with pytest.warns(sl.DataWarning, match="longer than max_length=6"):
        cut = GESL(max_length=6).fit(X, y)
    heads = [text[:6] for text in X]
    assert_array_equal(cut.metric_.pairwise(X), GESL().fit(heads, y).metric_.pairwise(heads))


def test_warm_start_follows_the_symbols_into_another_alphabet():
    X, y = planted_strings()
    warm = GESL(alpha=1e-3, warm_start=True)
    pairs = sl.sample_pairs(y, 900, random_state=0)
    more = sl.Pairs([*pairs.indices, [150, 151]], [*pairs.similar, True], n_samples=152)
    settled = warm.fit([*X, "!!", "!#"], more).objective_
    with pytest.warns(ConvergenceWarning):
        warm.set_params(max_iter=1, tol=1e-9).fit(X, pairs)
    assert warm.objective_ == pytest.approx(settled, rel=0.01)


def test_a_warm_start_on_the_same_pairs_saves_most_of_the_work():
    learner = GESL(warm_start=True)
    cold, warm = (learner.fit(*planted_strings()).n_iter_ for _ in range(2))
    assert warm < cold / 2


def test_collapse_is_reported():
    pairs = sl.Pairs([[0, 1], [2, 3]], [False, True], n_samples=4, weights=[1, 9])
    with pytest.warns(sl.DataWarning, match="collapsed to zero"):
        GESL(margin=1.0).fit(["a", "b", "aa", "bb"], pairs)


@pytest.mark.parametrize(
    "setting",
    [{"pairing": "mined"}, {"alpha": 0}, {"n_candidates": 1}, {"max_length": 0}, {"symmetric": 2}],
)
def test_bad_parameters_are_named(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        GESL(**setting).fit(*overlapping_strings())


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e6")
    with pytest.raises(MemoryError, match=r"All pairs of 150 items.*neighbors"):
        GESL(pairing="all").fit(*planted_strings())
