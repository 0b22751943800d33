"""TagProp, DynamicLMNN and MkNN, against their definitions."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score

import similearn as sl
from benchmarks.planted_items import planted
from similearn.learners.mahalanobis._tag_likelihood import TagLikelihood
from similearn.learners.mahalanobis.dynamic_lmnn import batch_loss, draw_batches
from similearn.metrics import ColumnMap, DistanceSum, Euclidean, Mapped, Minkowski, VoteMap
from support.data import accuracy, overlapping
from support.oracles import numeric_gradient


def tagged(n=40, d=3, n_tags=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    affinities = X[:, :2] @ np.random.default_rng(9).normal(size=(2, n_tags))
    affinities += 0.5 * rng.normal(size=affinities.shape)
    return X, ((affinities > 1) | (affinities == affinities.max(axis=1, keepdims=True))).astype(int)


def likelihood(distances, tags):
    """An infinite distance leaves a row out of another's neighbours."""
    others = softmax(-distances - np.diag(np.full(len(tags), np.inf)), axis=1)
    chances = others @ np.where(tags, 1 - 1e-5, 1e-5)
    present, absent = np.log(chances[tags == 1]), np.log(1 - chances[tags == 0])
    return len(tags) * (present.mean() + absent.mean()) / 2


def test_likelihood_and_gradient_on_listed_neighbours():
    (X, tags), rows = tagged(n=15), np.arange(15)[:, None]
    neighbours = np.argsort(cdist(X, X))[:, 1:4]

    def expected(listed):
        distances = np.full((15, 15), np.inf)
        distances[rows, neighbours] = listed
        return likelihood(distances, tags)

    listed = cdist(X, X)[rows, neighbours]
    scores, gradient = TagLikelihood(sparse.csr_array(1.0 * tags), neighbours)(listed)
    assert scores.sum() == pytest.approx(expected(listed))
    assert_allclose(gradient, numeric_gradient(expected, listed), atol=1e-6)


def test_tagprop_ends_at_a_maximum_of_the_likelihood():
    X, tags = tagged(n=120)
    model = sl.TagProp(alpha=0, scale=None, tol=1e-9).fit(X, tags)

    def objective(L):
        return likelihood(cdist(X @ L.T, X @ L.T, "sqeuclidean"), tags)

    assert model.objective_ == pytest.approx(objective(model.components_))
    assert abs(numeric_gradient(objective, model.components_)).max() < 1e-2
    assert model.objective_ > objective(np.eye(3)) + 1


def test_tagprop_weighs_base_distances_as_a_bounded_solver_does():
    X, tags = tagged(n=120, d=4)
    parts = [Mapped([ColumnMap(mask)], Minkowski(1)) for mask in np.eye(4)]
    model = sl.TagProp(distances=parts, tol=1e-9).fit(X, tags)
    gaps = abs(X[:, None] - X)
    best = minimize(
        lambda theta: -likelihood(gaps @ theta, tags), np.ones(4), bounds=[(0, None)] * 4
    )
    assert model.objective_ == pytest.approx(-best.fun, rel=1e-6)
    assert_allclose(model.metric_.weights, best.x, atol=1e-2)
    new = tagged(n=9, d=4, seed=1)[0]
    shares = softmax(-abs(new[:, None] - X) @ model.metric_.weights, axis=1)
    assert_allclose(model.predict_proba(new), shares @ np.where(tags, 1 - 1e-5, 1e-5))
    assert not hasattr(model, "transform")


@pytest.mark.parametrize("bad", [[], [sl.metrics.Cosine()], Euclidean(), ["euclidean"]])
def test_base_distances_are_checked(bad):
    with pytest.raises((TypeError, ValueError), match="distance"):
        sl.TagProp(distances=bad).fit(*tagged())


def test_tagprop_sigmoids_are_a_weighted_logistic_fit_of_left_out_votes():
    X, tags = tagged(n=120)
    tags = np.c_[tags, np.zeros(120, int)]
    model = sl.TagProp(sigmoids=True).fit(X, tags)
    squares = model.metric_.pairwise(X) ** 2
    votes = softmax(-squares - np.diag(np.full(120, np.inf)), axis=1) @ tags
    weights = np.where(tags, (tags == 0).sum() / tags.sum(), 1)
    slopes, intercepts = model.sigmoids_
    errors = (weights * (expit(slopes * votes + intercepts) - tags))[:, :5]
    assert_allclose(errors.sum(axis=0), 0, atol=0.05)
    assert_allclose((errors * votes[:, :5]).sum(axis=0), -slopes[:5], atol=0.05)
    assert model.predict_proba(X)[:, 5].max() < 1e-4


@pytest.mark.parametrize("settings", [{}, {"distances": [Euclidean()], "sigmoids": True}])
def test_tagprop_predicts_and_is_saved(settings, tmp_path):
    (X, tags), (new, _) = tagged(n=300), tagged(seed=1)
    model = sl.TagProp(n_candidates=20, **settings).fit(sparse.csr_array(X), sparse.csr_array(tags))
    sl.save(model, tmp_path / "model.slm")
    chances, chosen = (
        model.predict_proba(new),
        sl.load(tmp_path / "model.slm").predict(new, n_tags=2),
    )
    assert_array_equal(chosen, chances >= np.sort(chances)[:, [-2]])
    assert_array_equal(model.predict(new).sum(axis=1), round(tags.sum() / 300))
    (X, y), (new, y_new) = planted(n_noise=0), planted(n_noise=0, seed=1)
    model.fit(X, np.array(list("cab"))[y])
    assert np.mean(model.predict(new) == np.array(list("cab"))[y_new]) > 0.9
    assert_allclose(model.predict_proba(new).sum(axis=1), 1)


@pytest.mark.parametrize("learner", [sl.TagProp(), sl.DynamicLMNN(random_state=0)], ids=repr)
def test_neighbours_come_to_share_tags(learner):
    (X, tags), (new, new_tags) = tagged(n=400, d=20), tagged(n=400, d=20, seed=1)
    before, after = (
        average_precision_score(
            new_tags, sl.NeighborsRegressor(metric, n_neighbors=10).fit(X, tags).predict(new)
        )
        for metric in (Euclidean(), learner.fit(X, tags).metric_)
    )
    assert after > before + 0.1


def test_distance_sum_is_a_metric_only_if_its_parts_are():
    assert DistanceSum([Euclidean(), Minkowski(1)]).triangle_inequality
    assert not DistanceSum([Euclidean(), Minkowski(0.5)]).triangle_inequality


def test_batches_pair_rows_by_their_tags():
    tags = tagged(n=200, n_tags=30)[1]
    for batch in islice(
        draw_batches(sparse.csr_array(1.0 * tags), 32, np.random.default_rng(0)), 20
    ):
        own, n_queries = tags[batch.rows], len(batch.is_mate)
        assert len(set(batch.rows)) == 32
        assert_array_equal(batch.is_impostor, own[:n_queries] @ own.T == 0)
        for query, mates in enumerate(batch.is_mate):
            others = np.arange(32) != query
            assert any((mates == (column == 1) & others).all() for column in own.T[own[query] == 1])


def test_batch_loss_picks_targets_under_the_current_map():
    X, tags = tagged()
    batch = next(draw_batches(sparse.csr_array(1.0 * tags), 24, np.random.default_rng(0)))
    points, L = X[batch.rows], np.random.default_rng(0).normal(size=(2, 3))

    def expected(L):
        squares, sums = cdist(points @ L.T, points @ L.T, "sqeuclidean"), []
        for own, mates, impostors in zip(squares, batch.is_mate, batch.is_impostor, strict=False):
            sums += [np.maximum(1 + d - own[impostors], 0).sum() for d in sorted(own[mates])[:3]]
        return np.mean(sums)

    value, gradient = batch_loss(points, batch, L, 3)
    assert value == pytest.approx(expected(L))
    assert_allclose(gradient, numeric_gradient(expected, L), rtol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_dynamic_lmnn_reaches_the_minimum_of_its_penalised_loss(container):
    """Only the first 11 rows share a tag, so every batch is all 20 with those as its queries."""
    X = np.random.default_rng(1).normal(size=(20, 2)) * [0.5, 1.5]
    X[11:, 0] += 1
    tags = np.eye(10, dtype=int)[np.maximum(np.arange(20) - 10, 0)]
    # A weak penalty would leave several local minima, of which two solvers need not find the same.
    settings = {"alpha": 300, "max_iter": 100, "scale": None}
    model = sl.DynamicLMNN(n_neighbors=2, random_state=0, **settings).fit(container(X), tags)

    # The start is Euclidean, with the median target at a d² of 3.
    offsets = (X[:11, None] - X[np.argsort(cdist(X[:11], X[:11]))[:, 1:3]]).reshape(-1, 2)
    scatter = offsets.T @ offsets / np.sum(offsets**2) + (0.1 + 10 * 2 / 20) / 2 * np.eye(2)
    root = np.linalg.cholesky(scatter) if container is np.asarray else np.eye(2)
    start = np.sqrt(3 / np.median(np.sum(offsets**2, axis=1))) * root
    whitened = X @ np.linalg.inv(root).T

    def objective(entries):
        L = entries.reshape(2, 2)
        squares = cdist(whitened[:11] @ L.T, whitened @ L.T, "sqeuclidean")
        targets = np.sort(squares[:, :11])[:, 1:3]
        hinges = np.maximum(1 + targets[:, :, None] - squares[:, None, 11:], 0)
        penalty = np.sum((L - start) ** 2) / np.mean(np.sum(start**2, axis=1))
        return hinges.sum(axis=2).mean() + 300 / 20 * penalty

    # `components_` is turned to its principal axes, which only the penalty can tell.
    turned = model.components_ @ root
    L = orthogonal_procrustes(turned.T, start.T)[0].T @ turned
    simplex = start.ravel() + np.eye(5, 4)
    best = minimize(
        objective, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex}
    )
    assert objective(L) == pytest.approx(best.fun, rel=1e-3)
    assert model.objective_ == pytest.approx(best.fun, rel=1e-3)
    assert_allclose(L.ravel(), best.x, atol=2e-3 * abs(best.x).max())


def test_dynamic_targets_find_the_modes_that_fixed_ones_miss():
    """Each class is two stripes. In loud noise a row's first targets lie in either."""

    def stripes(seed):
        rng = np.random.default_rng(seed)
        stripe = rng.integers(4, size=600)
        return np.c_[stripe + 0.1 * rng.normal(size=600), rng.normal(size=(600, 12))], stripe % 2

    data = *stripes(0), *stripes(1)
    assert accuracy(sl.DynamicLMNN(random_state=0), *data) > max(0.95, accuracy(sl.LMNN(), *data))


def test_mknn_is_the_marginal_over_classes():
    (X, y), (new, _) = overlapping(n=60, n_classes=6), overlapping(n=9, seed=1)
    model = sl.MkNN(n_neighbors=7).fit(X, y)
    assert_array_equal(model.learner_.components_, sl.LMNN().fit(X, y).components_)
    ranks = np.argsort(cdist(model.learner_.transform(np.r_[new, X]), model.learner_.transform(X)))
    voters = y[np.r_[ranks[:9, :7], ranks[9:, 1:8]]]  # A training row is first in its own ranking.
    expected = [[np.equal.outer(ours, theirs).mean() for theirs in voters] for ours in voters]
    assert_allclose(model.metric_.pairwise(np.r_[new, X]), expected)


def test_mknn_verifies_classes_that_it_never_saw():
    X, y = planted(1200, n_classes=12)
    known = y % 3 > 0
    model = sl.MkNN(sl.NCM()).fit(X[known], y[known])
    baseline = sl.evaluation.comparison_accuracy(Euclidean(), X[~known], y[~known])
    assert model.score(X[~known], y[~known]) > max(0.9, baseline + 0.2)


def test_votes_of_many_classes_are_sparse():
    X, codes = np.arange(600.0)[:, None], np.arange(600) // 2
    votes = VoteMap(Euclidean(), X, codes, 4).transform([[10.6]])
    assert votes.nnz == 3
    assert_array_equal(votes.toarray()[0, 4:7], [0.25, 0.5, 0.25])
    with pytest.raises(ValueError, match="less than the 600"):
        sl.MkNN(sl.NCM(), n_neighbors=600).fit(X, codes)
    with pytest.raises(TypeError, match="class labels"):
        sl.MkNN(sl.MLKR()).fit(X, codes)
