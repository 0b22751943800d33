"""CSML and S2Net against their objectives, written as plain loops."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.parallel import Workers
from similearn.learners._lsa import singular_axes
from similearn.learners.similarity._cosine_negatives import against_other_references
from similearn.learners.similarity._cosine_validation import hold_out_queries
from similearn.learners.similarity.csml import CSML, negated_gain
from similearn.learners.similarity.s2net import ComparisonLoss, S2Net
from similearn.metrics import Cosine
from support.data import accuracy, overlapping
from support.oracles import numeric_gradient

CONTAINERS = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
BOTH = pytest.mark.parametrize("cls", [CSML, S2Net])


def cosine(L, a, b):
    lengths = np.linalg.norm(L @ a) * np.linalg.norm(L @ b)
    return (L @ a) @ (L @ b) / lengths if lengths else 0.0


def csml_loss(L, X, pairs):
    weights, similar = pairs.weights, pairs.similar
    terms = weights * [cosine(L, X[i], X[j]) for i, j in pairs.indices]
    balance = weights[similar].sum() / weights[~similar].sum()
    return -(terms[similar].sum() - balance * terms[~similar].sum())


def s2net_loss(L, X, y, sharpness=10):
    rows = y.indices[:, [0, 1, 0, 2]] if y.kind == "triplets" else y.indices
    deltas = np.array([cosine(L, X[i], X[j]) - cosine(L, X[k], X[m]) for i, j, k, m in rows])
    return y.weights @ np.log(1 + np.exp(-sharpness * deltas))


def instance(kind, n=18, d=4):
    X, labels = overlapping(n, d)
    rng = np.random.default_rng(1)
    options = {"similar_share": 0.3} if kind == "pairs" else {}
    y = getattr(sl, f"sample_{kind}")(labels, 24, random_state=0, **options)
    y = y._replace(weights=rng.uniform(0.5, 2, y.n_constraints))
    return X, y, rng.normal(size=(3, d))


@CONTAINERS
@pytest.mark.parametrize("kind", ["pairs", "triplets", "quadruplets"])
def test_value_and_gradient(kind, container):
    X, y, L = instance(kind)
    X[y.indices[0, 0]] = 0
    with Workers(1) as workers:
        if kind == "pairs":
            objective, naive = negated_gain(container(X), y, 3, workers), csml_loss
        else:
            objective, naive = ComparisonLoss(container(X), y, 10, 3, workers), s2net_loss
        value, gradient = objective(L)
    assert value == pytest.approx(naive(L, X, y))
    assert_allclose(gradient, numeric_gradient(lambda L: naive(L, X, y), L), atol=1e-6)


@CONTAINERS
@pytest.mark.parametrize(("n", "d"), [(18, 4), (7, 9)])
@pytest.mark.parametrize("kind", ["pairs", "triplets", "quadruplets"])
def test_reaches_the_optimum_that_scipy_finds(kind, n, d, container):
    X, y, prior = instance(kind, n, d)
    X[:, 1] = 0
    cls, naive, sign = (CSML, csml_loss, -1) if kind == "pairs" else (S2Net, s2net_loss, 1)

    def objective(flat):
        L = flat.reshape(prior.shape)
        return naive(L, X, y) + 20 * np.sum((L - prior) ** 2)

    expected = optimize.minimize(objective, prior.ravel(), method="BFGS")
    learner = cls(init=prior, alpha=20, tol=1e-10).fit(container(X), y)
    assert expected.fun < objective(prior.ravel()) - 0.01
    assert sign * learner.objective_ == pytest.approx(expected.fun, rel=1e-6)
    assert_allclose(learner.metric_.factor.ravel(), expected.x, atol=1e-4)


def test_sharpness_stretches_the_differences():
    X, y, prior = instance("triplets")
    learner = S2Net(init=prior, alpha=0, sharpness=2).fit(X, y)
    assert learner.objective_ == pytest.approx(s2net_loss(learner.metric_.factor, X, y, 2))


@CONTAINERS
@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (50, 60)])
def test_singular_axes(shape, container):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 3)) * [9, 3, 1] @ rng.normal(size=(3, shape[1]))
    _, expected_values, expected_axes = np.linalg.svd(X)
    values, axes = singular_axes(container(X), 4)
    assert_allclose(values, expected_values[:3])
    assert_allclose(abs(axes @ expected_axes[:3].T), np.eye(3), atol=1e-8)


@BOTH
@pytest.mark.parametrize("init", ["lsa", "whitened"])
def test_a_stiff_penalty_leaves_the_projection_of_lsa(cls, init):
    X, y = planted()
    _, values, axes = np.linalg.svd(X / np.linalg.norm(X, axis=1, keepdims=True))
    L = axes[:3] / (values[:3, None] if init == "whitened" else 1)
    learner = cls(n_components=3, init=init, alpha=1e10, scale=None, random_state=0).fit(X, y)
    assert_allclose(learner.metric_.pairwise(X), Cosine(factor=L).pairwise(X), atol=1e-4)


@BOTH
def test_one_component_cannot_learn_and_says_so(cls):
    with pytest.warns(sl.DataWarning, match="kept its start: in one dimension"):
        cls(n_components=1, random_state=0).fit(*planted())


@BOTH
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0.5}, "not a share"),
        ({"init": np.zeros((2, 6))}, "every row of X to zero"),
        ({"init": np.ones((2, 6)), "n_components": 3}, r"\(3, 6\)"),
    ],
)
def test_bad_starts(cls, settings, message):
    with pytest.raises(ValueError, match=message):
        cls(**settings).fit(*planted())


@pytest.mark.parametrize("name", ["sharpness", "validation_fraction", "n_iter_no_change"])
def test_bad_parameters_of_s2net(name):
    with pytest.raises(ValueError, match=name):
        S2Net(**{name: 0}).fit(*planted())


def test_csml_chooses_an_alpha_that_suits_the_data_and_can_be_given_back():
    X, y = planted()
    hidden = CSML(random_state=0).fit(X, y)
    given = CSML(alpha=hidden.alpha_, random_state=0).fit(X, y)
    assert_array_equal(given.metric_.pairwise(X), hidden.metric_.pairwise(X))
    plain = np.random.default_rng(0).normal(size=X.shape) + 10 * np.eye(6)[y]
    assert CSML(random_state=0).fit(plain, y).alpha_ > 3 * hidden.alpha_


def documents(n, width, n_topics=4, seed=0):
    """Each has 3 of its topic's 30 words, and 20 of 100 words that all topics share."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_topics
    words = np.c_[
        100 + 30 * y[:, None] + rng.integers(30, size=(n, 3)), rng.integers(100, size=(n, 20))
    ]
    places = np.repeat(np.arange(n), 23), words.ravel() * (width // 250)
    return sparse.csr_array((np.ones(words.size), places), shape=(n, width)), y


@BOTH
def test_learns_on_very_wide_sparse_rows_in_little_memory(cls):
    (X, y), test = documents(600, 200_000), documents(600, 200_000, seed=1)
    cls(n_components=2, random_state=0).fit(X[:20, ::800], y[:20])  # Compiles.
    tracemalloc.start()
    learner = cls(n_components=10, random_state=0).fit(X, y)
    learned = accuracy(learner.metric_, X, y, *test)
    assert learner.score(*test) > 0.9
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # X as a dense array is 960 MB.
    assert learned > accuracy(Cosine(), X, y, *test) + 0.2


def test_held_out_queries_are_not_trained_on():
    triplets = sl.sample_triplets(np.arange(600) % 3, 6000, random_state=0)
    training, held_out = hold_out_queries(triplets, 0.1, np.random.default_rng(0))
    queries = np.unique(held_out.indices[:, 0])
    assert len(queries) == 60
    assert not np.isin(training.indices, queries).any()
    assert training.n_constraints == (~np.isin(triplets.indices, queries).any(axis=1)).sum()
    assert hold_out_queries(triplets, 0.05, np.random.default_rng(0)) == (triplets, None)


def test_early_stopping_keeps_the_best_iterate():
    X, y = planted(n=600, n_noise=80)
    early = S2Net(alpha=0, random_state=0).fit(X, y)
    best = early.validation_losses_.argmin()
    assert 0 < best == early.n_iter_ - 5
    with pytest.warns(ConvergenceWarning):
        cut = S2Net(alpha=0, max_iter=best, random_state=0).fit(X, y)
    assert_array_equal(cut.metric_.pairwise(X), early.metric_.pairwise(X))
    late = S2Net(alpha=0, validation_fraction=None, tol=1e-3, random_state=0).fit(X, y)
    assert late.validation_losses_ is None
    assert late.n_iter_ > early.n_iter_


def test_a_start_that_wins_on_held_out_queries_is_reported():
    """No two triplets share a word, so nothing that is learned carries over."""
    y = sl.Triplets(np.arange(1800).reshape(600, 3), n_samples=1800)
    start = np.random.default_rng(0).normal(size=(4, 1800))
    with pytest.warns(sl.DataWarning, match="did best on the held-out queries"):
        learner = S2Net(init=start, random_state=0).fit(sparse.eye_array(1800), y)
    assert_array_equal(learner.metric_.factor, start)


def test_negatives_are_the_references_not_known_to_be_similar():
    pairs = sl.Pairs([[0, 2], [0, 3], [1, 4], [3, 1]], n_samples=6, weights=[1, 2, 3, 4])
    rng = np.random.default_rng(0)
    every = against_other_references(pairs, None, 100, rng)
    expected = [[0, 2, 1], [0, 2, 4], [0, 3, 1], [0, 3, 4], [1, 4, 2], [3, 1, 2], [3, 1, 4]]
    assert every.indices.tolist() == expected
    assert every.weights.tolist() == [1, 1, 2, 2, 3, 4, 4]
    some = against_other_references(pairs, None, 12, rng)
    assert all(triplet in expected for triplet in some.indices.tolist())
    with pytest.raises(ValueError, match="Every reference is similar"):
        against_other_references(pairs.select([0, 1]), None, 100, rng)


def test_unjudged_references_of_a_two_sided_x_are_negatives():
    rng = np.random.default_rng(0)
    queries, references, prior = rng.normal(size=(2, 3)), rng.normal(size=(3, 3)), np.eye(3)
    pairs = sl.Pairs([[0, 2], [1, 3]], n_samples=5)
    learner = S2Net(init=prior, alpha=5).fit(sl.TwoSided(queries, references), pairs)
    triplets = sl.Triplets([[0, 2, 3], [0, 2, 4], [1, 3, 2], [1, 3, 4]], n_samples=5)
    expected = S2Net(init=prior, alpha=5).fit(np.r_[queries, references], triplets)
    assert_allclose(learner.metric_.factor, expected.metric_.factor)
