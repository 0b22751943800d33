"""Guarantees on strings, with GESL."""

import itertools
import math
from functools import cache

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

import similearn as sl
from benchmarks.planted_items import planted_strings
from similearn import bounds
from similearn.bounds.edit_costs import cost_norm
from similearn.learners.strings.gesl import GESL
from similearn.metrics import Bounded, Levenshtein
from support.scripts import script_counts

LN_2 = math.log(2)


def strings(n, seed, n_rare=0):
    """Two symbols that tell the class; with `n_rare`, the second is one of so many others."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    codes = ord("a") + 2 * y[:, None] + rng.integers(2, size=(n, 2))
    if n_rare:
        codes[:, 1] = 0x4E00 + rng.integers(n_rare, size=n)
    return np.array(["".join(map(chr, row)) for row in codes], object), y


def learner(**options):
    return GESL(**{"pairing": "all", "max_length": 2, "margin": 0.6, "alpha": 0.01} | options)


X, Y = strings(40, 0)


@cache
def fit(**options):
    return learner(**options).fit(X, Y)


def losses(model, left, right, similar):
    e, b2 = model.metric_.paired(left, right), model.threshold_ - model.margin / 2
    return np.maximum(np.where(similar, e - b2, b2 + model.margin - e), 0)


def test_the_offset_adds_to_the_complexity():
    theorem = bounds.UniformBound(lipschitz=10, max_norm=0.3, max_offset=LN_2, loss_range=3)
    # 2(3 + 0.693147)/√100 and 6√(ln 20 / 402).
    assert theorem.terms(201) == pytest.approx({"complexity": 0.738629, "confidence": 0.517952})


def test_against_a_hand_computation():
    """At η = 0.5, a ↔ b cost B₁ = ln 2 and the matches nothing, so (c, D) = (ln 2, 0).

    With k = 2 the ladder starts at (0.5 + ln 2)/2 = 0.5966, so ln 2 is on rung 1: W = 0.8437, at
    δ/8. Then kW = 1.6874 = L, the complexity is 2(1.6874 + 0.6931)/√10, and the confidence term
    2 · 1.6874 · √(ln 160 / 40).
    """
    items, y = ["a", "b"] * 10, [0, 1] * 10
    model = learner(max_length=1, margin=0.5, tol=1e-9).fit(items, y)
    certificate = bounds.uniform(model, items, y)
    assert cost_norm(model.metric_.costs) == pytest.approx(LN_2)
    assert certificate.empirical == pytest.approx(0, abs=1e-8)
    assert certificate.terms == pytest.approx({"complexity": 1.5056, "confidence": 1.2021}, 1e-4)
    assert certificate.vacuous
    assert not certificate.is_estimate
    assert "only a bound below 0.25" in str(certificate)
    assert any("maximum length" in line for line in certificate.assumptions)


def test_tiny_costs_leave_the_range_of_a_dissimilar_pair():
    theorem = bounds.uniform(fit(alpha=1e4), X, Y).theorem.parts[0].parts[0]
    assert theorem.max_norm < 0.1
    assert theorem.loss_range == pytest.approx(0.6 + LN_2)


@pytest.mark.parametrize("symmetric", [False, True])
def test_the_norm_and_k_cover_unseen_symbols_and_long_strings(symmetric):
    items, y = strings(30, 0, n_rare=20)
    model = learner(symmetric=symmetric, max_length=3).fit(items, y)
    symbols = sorted(set("".join(items))) + list("?!#")
    table, c = model.cost_table(symbols), model.metric_("?", "!")
    D = table - c * (1 - np.eye(len(table)))
    norm = math.hypot(c, np.linalg.norm(D))
    assert cost_norm(model.metric_.costs) == pytest.approx(norm)

    theorem = bounds.uniform(model, items, y).theorem.parts[0].parts[0]
    assert norm <= theorem.max_norm
    probes = ["", "aaa", "ccc", "a?c", "?" * 50, "!" * 50, "a" * 50, *items[:3]]
    for x, z in itertools.product(probes, repeat=2):
        counts, edits = script_counts(x[:3], z[:3], symmetric), Levenshtein()(x[:3], z[:3])
        linear = c * edits + sum(n * D.loc[edit] for edit, n in counts.items())
        assert model.metric_(x, z) == pytest.approx(linear)
        assert math.hypot(edits, *counts.values()) <= theorem.lipschitz
        assert losses(model, [x] * 2, [z] * 2, [True, False]).max() <= theorem.loss_range


def test_the_empirical_risk_is_over_ordered_pairs_of_distinct_items():
    items, y = strings(24, 1, n_rare=5)
    y[:4] = 1 - y[:4]
    items[:4] = [text[0] + rare for text, rare in zip(items[:4], "wxyz", strict=True)]
    model = learner().fit(items, y)
    i, j = np.array(list(itertools.permutations(range(24), 2))).T
    expected = losses(model, items[i], items[j], y[i] == y[j]).mean()
    assert expected > 0.05
    assert bounds.uniform(model, items, y).empirical == pytest.approx(expected)


def test_it_holds_where_the_fit_learns_rare_symbols_by_heart():
    (left, y_left), (right, y_right) = (strings(5000, seed, 10_000) for seed in (98, 99))
    for seed in range(3):
        items, y = strings(40, seed, 10_000)
        model = learner(alpha=1e-3).fit(items, y)
        certificate = bounds.uniform(model, items, y)
        risk = losses(model, left, right, y_left == y_right).mean()
        assert certificate.empirical + 0.05 < risk < certificate.bound


def test_an_undeclared_length_is_an_estimate():
    certificate = bounds.uniform(fit(max_length=None), X, Y)
    assert "the maximum length came from the sample" in certificate.reasons[0]
    assert certificate.bound == bounds.uniform(fit(), X, Y).bound


def test_what_is_outside_the_theorem_is_refused():
    listed = learner().fit(X, sl.sample_pairs(Y, 100, random_state=0))
    for model in (fit(pairing="neighbors"), listed):
        with pytest.raises(ValueError, match=r"mined or listed.*certify"):
            bounds.uniform(model, X, Y)
    for bound in (bounds.stability, bounds.robustness, bounds.pseudo_robustness):
        with pytest.raises(TypeError, match=r"not for GESL. Use bounds.uniform"):
            bound(fit(), X, Y)
    for change in ({"max_length": 1}, {"margin": 2.0}, {"pairing": "neighbors"}):
        with pytest.raises(ValueError, match="has changed since the fit"):
            bounds.uniform(learner().fit(X, Y).set_params(**change), X, Y)


def test_a_search_shares_delta():
    search = GridSearchCV(learner(), {"alpha": [0.01, 0.02, 0.03]}, cv=2).fit(X, Y)
    alone = bounds.uniform(search.best_estimator_, X, Y, delta=0.05 / 3)
    assert bounds.uniform(search, X, Y).bound == pytest.approx(alone.bound)


@pytest.fixture(scope="module")
def gesl():
    return GESL(margin=0.6).fit(*planted_strings())


def test_certify(gesl):
    held_out = planted_strings(600, seed=1)
    model = sl.SimilarityClassifier(GESL(), random_state=0).fit(*planted_strings())
    for certificate in (
        sl.certify(model, *held_out),
        sl.certify(gesl, *held_out, stratified=True),
        sl.certify(gesl, *held_out, threshold=gesl.threshold_),
    ):
        assert certificate.bound < 0.2
        assert not certificate.is_estimate
    assert sl.certify(Levenshtein(), *held_out, stratified=True).bound > 0.3
    assert sl.certify(model, *planted_strings()).is_estimate


def test_learning_makes_the_similarity_better(gesl):
    items, y = planted_strings(300, seed=1)
    learned, fixed = (
        bounds.goodness(metric, items, y, margins=[0.1]).epsilon.max()
        for metric in (Bounded(gesl.metric_), Levenshtein())
    )
    assert learned < 0.05
    assert fixed > 0.9
    assert "2 exp(-d / " in bounds.goodness(gesl, items, y).scaling


def test_a_frozen_gesl_gives_the_classifier_a_guarantee():
    def draw(n, seed):
        items, y = planted_strings(n, seed=seed)
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(y < 2))
        return items[rows], y[rows]

    (others, other_y), (items, y) = draw(150, 0), draw(6000, 1)
    gesl = GESL(margin=2.0).fit(others, other_y)

    def bound(metric, n=4000, **options):
        settings = {"landmarks": others[:10], "scale": None, "margin": 0.5} | options
        model = sl.SimilarityClassifier(metric, **settings).fit(items[:n], y[:n])
        return model, bounds.similarity_classifier(model, items[:n], y[:n])

    model, certificate = bound(FrozenEstimator(gesl))
    assert not certificate.is_estimate
    assert 1 - model.score(*draw(3000, 2)) <= certificate.bound < 0.5
    assert bound(gesl.metric_)[1].bound == certificate.bound
    assert "the metric came from" in bound(gesl, 100)[1].reasons[0]
    assert "unit" in bound(gesl.metric_, 100, scale="auto")[1].reasons[0]
    assert "landmarks" in bound(gesl.metric_, 100, landmarks=items[:10])[1].reasons[0]
