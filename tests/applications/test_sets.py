"""The learners on bags and sites, against their definitions."""

from itertools import product

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import similearn as sl
from benchmarks.planted_items import planted, planted_bags, planted_sites
from similearn.metrics import ClosestPair, NearestDescriptors, WeightedRMSD
from similearn.search.tags import pairs_of_tags
from support.convex import assert_optimal, minimum
from support.data import accuracy, overlapping
from support.oracles import numeric_gradient
from support.properties import check_metric


def random_bags(n=12, d=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    centres = rng.normal(size=(3, d))
    return [centres[c] + rng.normal(size=(rng.integers(1, 5), d)) for c in y], y


def test_bag_distances_follow_their_definitions():
    (bags, y), factors = random_bags(), np.random.default_rng(0).normal(size=(3, 2, 3))
    L, scales = factors[0], np.array([1.0, 2.0, 0.5])
    closest = ClosestPair(L.T @ L)
    assert_allclose(
        closest.pairwise(bags),
        [[cdist(a @ L.T, b @ L.T).min() for b in bags] for a in bags],
        atol=1e-7,
    )

    def expected(a, b, M):
        offsets = (a - b[cdist(a * scales, b * scales).argmin(axis=1)]) * scales
        return np.sqrt(np.trace(offsets @ M @ offsets.T) / len(a))

    nearest, M = NearestDescriptors(factors, names=list("abc"), scales=scales), factors.mT @ factors
    names = [None, *np.array(list("abc"))[y[1:]]]
    matrices = [M.mean(axis=0), *M[y[1:]]]
    table = [[expected(a, *own) for own in zip(bags, matrices, strict=True)] for a in bags]
    assert_allclose(nearest.pairwise(bags, bags, reference_info=names), table)
    for metric in (closest, nearest, ClosestPair(), NearestDescriptors()):
        check_metric(metric, bags)


def test_closest_pair_across_blocks_and_on_lone_vectors():
    rng = np.random.default_rng(0)
    bags = [rng.normal(size=(size, 2)) + size / 200 for size in (700, 1, 1500, 300, 2)]
    assert_allclose(ClosestPair().pairwise(bags), [[cdist(a, b).min() for b in bags] for a in bags])
    assert_allclose(ClosestPair().pairwise(bags[3]), cdist(bags[3], bags[3]), atol=1e-9)


def test_mildml_on_bags_of_one_is_ldml():
    X, y = overlapping(n=60)
    pairs = sl.sample_pairs(y, 300, random_state=0)
    mild, ldml = sl.MildML(tol=1e-10).fit(X[:, None], pairs), sl.LDML(tol=1e-7).fit(X, pairs)
    assert mild.objective_ == pytest.approx(ldml.objective_, rel=1e-6)
    assert_allclose(mild.metric_.local.matrix(), ldml.metric_.matrix(), rtol=1e-2, atol=1e-4)
    assert_allclose(
        mild.match_probability(X[:9], X[9:18]), ldml.match_probability(X[:9], X[9:18]), atol=1e-3
    )


def test_mildml_ends_at_a_minimum_of_the_likelihood_of_closest_pairs():
    bags, y = random_bags(n=30)
    pairs = sl.sample_pairs(y, 200, random_state=0)
    model = sl.MildML(alpha=0, scale=None, tol=1e-10).fit(bags, pairs)

    def loss(L):
        squares = np.array(
            [cdist(bags[a] @ L.T, bags[b] @ L.T).min() ** 2 for a, b in pairs.indices]
        )
        signs = np.where(pairs.similar, 1, -1)
        return minimize_scalar(lambda b: np.logaddexp(0, signs * (squares - b)).sum()).fun

    L, rng = model.metric_.local.factor, np.random.default_rng(0)
    assert model.objective_ == pytest.approx(loss(L))
    assert all(loss(L + 1e-2 * rng.normal(size=L.shape)) > loss(L) - 1e-3 for _ in range(10))
    assert np.linalg.norm(numeric_gradient(loss, L)) < 0.05 * np.linalg.norm(
        numeric_gradient(loss, np.eye(3))
    )


def test_mildml_learns_faces_from_captions():
    """No bag says which of its two faces a name belongs to."""
    faces, people = planted(600, n_classes=6)
    rows = np.random.default_rng(0).permutation(600).reshape(300, 2)
    captions = np.eye(6, dtype=int)[people[rows]].max(axis=1)
    test = planted(300, n_classes=6, seed=1)
    for settings in ({}, {"n_components": 2}):
        local = sl.MildML(random_state=0, **settings).fit(faces[rows], captions).metric_.local
        assert accuracy(local, faces, people, *test) > accuracy(None, faces, people, *test) + 0.3
    assert local.factor.shape == (2, 6)


def test_pairs_of_tags():
    tags = np.random.default_rng(0).random((40, 8)) < 0.2
    tags = tags[tags.any(axis=1)].astype(float)
    for wanted in (100, 10_000):
        pairs = pairs_of_tags(sparse.csr_array(tags), wanted, np.random.default_rng(0))
        assert_array_equal(pairs.similar, (tags @ tags.T)[*pairs.indices.T] > 0)
        assert len(np.unique(np.sort(pairs.indices), axis=0)) == pairs.n_constraints
        assert pairs.n_constraints == min(wanted, len(tags) * (len(tags) - 1) // 2)
    with pytest.raises(ValueError, match="no dissimilar pair"):
        sl.MildML().fit(np.eye(len(tags)), np.c_[tags, np.ones(len(tags))])


@pytest.mark.parametrize(("alpha", "push"), [(0, 0.5), (0, 0.9), (0.3, 0.7)])
def test_image_to_class_reaches_the_optimum(alpha, push):
    bags, y = random_bags()
    model = sl.ImageToClass(alpha=alpha, push_weight=push, scale=None, tol=1e-6, max_iter=20_000)
    metric = model.fit(bags, y).metric_

    def scatter(image, label):
        pool = np.vstack([b for i, b in enumerate(bags) if y[i] == label and i != image])
        offsets = bags[image] - pool[cdist(bags[image], pool).argmin(axis=1)]
        return offsets.T @ offsets / len(offsets)

    prior = 3 / np.median([np.trace(scatter(i, y[i])) for i in range(12)])

    def objective(M):
        d = {(i, c): cp.trace(scatter(i, c) @ M[c]) for i, c in product(range(12), range(3))}
        value = (1 - push) * sum(d[i, y[i]] for i in range(12))
        value += push * sum(cp.pos(1 + d[i, y[i]] - d[i, c]) for i, c in d if c != y[i])
        divergences = (cp.trace(own) / prior - cp.log_det(own / prior) - 3 for own in M)
        return value + alpha * sum(divergences) if alpha else value

    factors = metric.factors * metric.scales
    found = objective([cp.Constant(own.T @ own) for own in factors]).value
    assert_optimal(model, found, minimum(objective([cp.Variable((3, 3), PSD=True) for _ in "abc"])))


def test_image_to_class_predicts_the_closest_pool():
    (bags, y), (new, y_new) = planted_bags(), planted_bags(seed=1)
    names = np.array(list("cab"))
    model = sl.ImageToClass().fit(bags, names[y])
    for pool, name in zip(model.pools_, model.classes_, strict=True):
        assert_array_equal(pool, np.vstack(bags[names[y] == name]))
    untrained = NearestDescriptors().pairwise(new, model.pools_).argmin(axis=1)
    baseline = np.mean(model.classes_[untrained] == names[y_new])
    assert np.mean(model.predict(new) == names[y_new]) > max(0.9, baseline + 0.2)


def test_weighted_rmsd_equals_scipys_superposition():
    rng = np.random.default_rng(0)
    sites, weights = rng.normal(size=(6, 5, 3)), rng.dirichlet(np.ones(5))
    sites[1] = sites[0] * [1, 1, -1]  # A mirror image, which no rotation reaches.

    def expected(a, b):
        a, b = a - a.mean(axis=0), b - b.mean(axis=0)
        return np.sqrt(
            weights @ np.sum((a - Rotation.align_vectors(a, b)[0].apply(b)) ** 2, axis=1)
        )

    values = WeightedRMSD(weights).pairwise(sites)
    assert_allclose(values, [[expected(a, b) for b in sites] for a in sites], atol=1e-9)
    assert values[0, 1] > 0.1
    assert WeightedRMSD()(sites[2], Rotation.random(None, rng).apply(sites[2]) + 7) < 1e-9


def deviations(sites, pairs):
    ends = sites[pairs.indices[:, 0]], sites[pairs.indices[:, 1]]
    return np.transpose([WeightedRMSD(one).paired(*ends) ** 2 for one in np.eye(sites.shape[1])])


@pytest.mark.parametrize("max_weight", [1, 1.5, 3, 100])
def test_kato_nagano_solves_its_linear_programme(max_weight):
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    sites = rng.normal(size=(2, 6, 3))[y] + rng.normal(size=(20, 6, 3)) * rng.uniform(
        0.5, 2, (6, 1)
    )
    drawn = sl.sample_pairs(y, 90, similar_share=0.3, random_state=0)
    pairs = sl.Pairs(drawn.indices, drawn.similar, n_samples=20, weights=rng.uniform(1, 3, 90))
    model, squares = (
        sl.KatoNagano(max_weight=max_weight).fit(sites, pairs),
        deviations(sites, pairs),
    )

    def loss(w, threshold):
        terms = (pairs.similar, squares @ w - threshold), (~pairs.similar, threshold - squares @ w)
        return sum(
            pairs.weights[own] @ cp.pos(e[own]) / pairs.weights[own].sum() for own, e in terms
        )

    w = cp.Variable(6, nonneg=True)
    best = minimum(loss(w, cp.Variable()), [cp.sum(w) == 1, w <= max_weight / 6])
    assert best > 0.1
    assert loss(model.weights_, model.threshold_).value == pytest.approx(best, rel=1e-6)
    assert model.objective_ == pytest.approx(best, rel=1e-6)
    assert model.weights_.sum() == pytest.approx(1)
    assert 0 <= model.weights_.min() <= model.weights_.max() <= max_weight / 6 + 1e-9


def test_kato_nagano_separates_with_the_widest_gap():
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    sites = rng.normal(size=(2, 6, 3))[y] + 0.1 * rng.normal(size=(20, 6, 3))
    pairs = sl.sample_pairs(y, 90, random_state=0)
    model, squares = sl.KatoNagano().fit(sites, pairs), deviations(sites, pairs)
    w = cp.Variable(6, nonneg=True)
    overlap = cp.max(squares[pairs.similar] @ w) - cp.min(squares[~pairs.similar] @ w)
    widest = -minimum(overlap, [cp.sum(w) == 1, w <= 2 / 6])
    assert model.objective_ == 0
    assert abs(squares @ model.weights_ - model.threshold_).min() == pytest.approx(widest / 2, 1e-5)


def test_kato_nagano_from_one_template_ignores_the_loose_atoms():
    sites, y = planted_sites()
    pairs = sl.Pairs(np.c_[np.zeros(149, int), 1:150], y[1:] == y[0], n_samples=150)
    assert sl.KatoNagano().fit(sites, pairs).weights_[:4].sum() < 0.02


LEARNERS = [
    (sl.MildML(random_state=0), planted_bags),
    (sl.ImageToClass(), planted_bags),
    (sl.KatoNagano(random_state=0), planted_sites),
]


@pytest.fixture(params=LEARNERS, ids=lambda case: type(case[0]).__name__)
def case(request):
    learner, factory = request.param
    return type(learner)(**learner.get_params()), *factory(n=60), factory(n=60, seed=1)


def test_any_collection_units_or_origin(case):
    learner, X, y, _ = case
    expected = learner.fit(X, y).metric_.pairwise(X[:9])
    for items in (tuple(X), [*map(pd.DataFrame, X)], [item.tolist() for item in X]):
        assert_allclose(learner.fit(items, y).metric_.pairwise(items[:9]), expected, atol=1e-9)
    for items in ([item * 1e-6 for item in X], [item * 1e6 + 1e8 for item in X]):
        values = learner.fit(items, y).metric_.pairwise(items[:9])
        assert_allclose(values / values.max(), expected / expected.max(), atol=0.02)
    assert learner.metric_.pairwise([], X).shape == (0, 60)
    assert learner.metric_.pairwise(X, []).shape == (60, 0)
    assert learner.metric_.paired([], []).shape == (0,)


def test_a_constant_column_and_lone_or_unlabelled_rows(case):
    learner, X, y, test = case
    X, new = ([np.c_[item, np.full(len(item), 0.1)] for item in own] for own in (X, test[0]))
    labels = [None, 7, *y[2:]]
    with pytest.warns(sl.DataWarning) as caught:
        classifier = sl.NeighborsClassifier(learner).fit(X, labels)
    assert [str(warning.message)[:6] for warning in caught] == ["1 rows", "Fewer "]
    assert classifier.score(new, test[1]) > 0.8


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda item: None, "is not a"),
        (lambda item: "text", "is not a"),
        (lambda item: item[:0], "empty"),
        (lambda item: item[:, :2], "row 0"),
        (lambda item: item * np.nan, "NaN in its row 0, column 0"),
        (lambda item: np.ma.masked_greater(item, -99), "masked"),
    ],
)
def test_a_bad_item_is_named(case, spoil, message):
    learner, X, y, _ = case
    spoilt = [*X[:37], spoil(X[37]), *X[38:]]
    for call in (lambda: learner.fit(spoilt, y), lambda: sl.top_k(learner.fit(X, y), spoilt, X)):
        with pytest.raises((TypeError, ValueError), match=f"Row 37.*{message}"):
            call()


def test_items_that_teach_nothing_or_do_not_fit(case, monkeypatch):
    learner, X, y, _ = case
    with pytest.raises(ValueError, match="equal"):
        learner.fit([X[5]] * 60, y)
    with pytest.raises(ValueError, match=r"features|same points"):
        learner.fit(X, y).metric_.pairwise([item[:, :2] for item in X], X)
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e4")
    with pytest.raises(MemoryError, match="needs"):
        learner.fit(X, y)


def test_searches_are_exact_and_are_saved(case, tmp_path):
    learner, X, y, (queries, _) = case
    metric = learner.fit(X, y).metric_
    search = sl.NeighborSearch(metric).fit(X[:40])
    search.add(X[40:])
    sl.save(search, tmp_path / "model.slm")
    values = sl.load(tmp_path / "model.slm").kneighbors(queries, 6)[0]
    assert_allclose(values, np.sort(metric.pairwise(queries, X))[:, :6])
    if "pairs" in learner.description.supervision:
        assert sl.PairVerifier(learner, random_state=0).fit(X, y).score(X, y) > 0.7
