import tracemalloc
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_clusterer
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.progress import watching
from support.convex import matrix_variable, minimum, squares, tiny
from support.data import overlapping
from support.oracles import squared_distances

GIVEN = {"alpha": 2.0, "smoothness": 0.3, "dissimilar_weight": 0.02, "n_graph_neighbors": 2}


def edges(X, M):
    nearest = np.argsort(squared_distances(X, M), axis=1)[:, 1:3]
    return np.array(
        [(i, j) for i, j in combinations(range(len(X)), 2) if j in nearest[i] or i in nearest[j]]
    )


def supervised_terms(X, pairs, M):
    signed = pairs.weights * np.where(pairs.similar, 1, -0.02)
    return signed @ squares(X, pairs.indices, M) + 2 * (cp.trace(M) - cp.log_det(M) - 3)


@pytest.mark.parametrize("kind", ["pairs", "labels"])
def test_lrml_reaches_the_convex_optimum(kind):
    X, pairs = tiny("pairs")
    y = pairs
    if kind == "labels":
        y = [0, 0, 0, 1, 1, 2, 2, 2, 2, *[None] * 5]
        listed = np.array(list(combinations(range(9), 2)))
        pairs = sl.Pairs(listed, [y[i] == y[j] for i, j in listed], n_samples=14)
    model, M = sl.LRML(scale=None, **GIVEN).fit(X, y), matrix_variable(3)
    graph = 0.3 * cp.sum(squares(X, edges(X, np.eye(3)), M))
    assert model.objective_ == pytest.approx(minimum(graph + supervised_terms(X, pairs, M)))
    assert_allclose(model.metric_.matrix(), M.value, atol=1e-3)


def test_lrml_names_the_weight_at_which_there_is_no_minimum():
    X, y = tiny("pairs")
    model = sl.LRML(scale=None, **GIVEN | {"dissimilar_weight": 100.0})
    with pytest.raises(ValueError, match="no minimum") as caught:
        model.fit(X, y)
    limit = float(str(caught.value).split("below ")[1].split(",")[0])
    assert np.isfinite(model.set_params(dissimilar_weight=0.99 * limit).fit(X, y).objective_)
    with pytest.raises(ValueError, match="no minimum"):
        model.set_params(dissimilar_weight=1.01 * limit).fit(X, y)


def streaks(n, seed):
    """Two long, thin, parallel classes."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    X = np.c_[y + 0.03 * rng.normal(size=n), rng.uniform(-3, 3, (n, 2))]
    return X @ np.linalg.qr(np.random.default_rng(9).normal(size=(3, 3)))[0], y


@pytest.mark.parametrize("cls", [sl.LRML, sl.MDML])
def test_unlabelled_rows_help(cls):
    gains = []
    for seed in range(5):
        (X, y), test = streaks(1000, seed), streaks(300, 99)
        both = cls(smoothness=1.0, scale=None, unlabeled_label=-1).fit(
            X, np.where(np.arange(1000) < 4, y, -1)
        )
        alone = cls(smoothness=1.0, scale=None).fit(X[:4], y[:4])
        gains.append([model.score(*test) for model in (alone, both)])
    assert np.diff(np.mean(gains, axis=0)) > 0.1


@pytest.mark.parametrize("cls", [sl.LRML, sl.MDML])
def test_the_graph_is_sparse(cls):
    X, y = planted(6000)
    tracemalloc.start()
    cls().fit(X, np.where(np.arange(6000) < 30, y, np.nan))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2  # A byte for each pair.


def test_mdml_ends_where_each_block_is_optimal():
    (X, y), sources = tiny("pairs"), [np.eye(3), np.diag([1.0, 0, 0]), np.diag([0, 0.1, 1.0])]
    model = sl.MDML(sources=sources, evenness=1.5, scale=None, tol=1e-9, **GIVEN).fit(X, y)

    def objective(M, weights):
        lengths = cp.hstack([cp.sum(squares(X, edges(X, source), M)) for source in sources])
        return 0.3 * weights @ lengths + supervised_terms(X, y, M) + 1.5 * cp.sum_squares(weights)

    free = cp.Variable(3, nonneg=True)
    in_weights = minimum(objective(cp.Constant(model.metric_.matrix()), free), [cp.sum(free) == 1])
    assert model.objective_ == pytest.approx(in_weights)
    assert model.objective_ == pytest.approx(
        minimum(objective(matrix_variable(3), model.source_weights_))
    )
    assert_allclose(model.source_weights_, free.value, atol=1e-4)
    assert 0.05 < np.ptp(model.source_weights_) < 1
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(max_iter=1).fit(X, y)


def test_mdml_with_one_euclidean_graph_is_lrml():
    X, y = planted()
    one = sl.MDML(sources=[sl.metrics.Euclidean()], scale=None).fit(X, y)
    assert_allclose(one.components_, sl.LRML(scale=None).fit(X, y).components_, atol=1e-9)


def test_mdml_prefers_the_graph_that_agrees_with_the_labels(tmp_path):
    (X, y), test = planted(400, n_noise=10), planted(n_noise=10, seed=1)
    sl.save(sl.NCA(n_components=2).fit(*planted(n_noise=10, seed=2)), tmp_path / "useful.slm")
    few, one_column = np.where(np.arange(400) < 60, y, np.nan), np.diag(1.0 * (np.arange(12) == 0))
    model = sl.MDML(sources=[one_column, str(tmp_path / "useful.slm")]).fit(X, few)
    assert model.source_weights_[1] > 0.7
    assert model.score(*test) > sl.LRML().fit(X, few).score(*test) + 0.05


def mpck_objective(X, pairs, labels, centres, matrices, alpha):
    tables = [squared_distances(X, M) for M in matrices]
    total = sum(
        (x - centres[h]) @ matrices[h] @ (x - centres[h]) - np.linalg.slogdet(matrices[h])[1]
        for x, h in zip(X, labels, strict=True)
    )
    for (i, j), similar, w in zip(pairs.indices, pairs.similar, pairs.weights, strict=True):
        ours, theirs = tables[labels[i]], tables[labels[j]]
        if similar and labels[i] != labels[j]:
            total += w * (ours[i, j] + theirs[i, j]) / 2
        elif not similar and labels[i] == labels[j]:
            total += w * (ours.max() - ours[i, j])
    distinct = {M.tobytes(): M for M in matrices}.values()
    return total + alpha * sum(np.trace(M) - np.linalg.slogdet(M)[1] - len(M) for M in distinct)


@pytest.mark.parametrize("form", ["full", "diagonal"])
@pytest.mark.parametrize("per_cluster", [False, True])
def test_mpck_means_ends_where_no_row_can_move(form, per_cluster):
    X, y = overlapping(n=40)
    pairs = sl.sample_pairs(y, 60, random_state=0)
    pairs = sl.Pairs(pairs.indices, pairs.similar, n_samples=40, weights=np.geomspace(0.003, 1, 60))
    settings = {"form": form, "per_cluster": per_cluster, "alpha": 3.0, "scale": None}
    model, history = sl.MPCKMeans(n_clusters=5, n_init=1, tol=1e-12, random_state=0, **settings), []
    with watching(lambda note, value: history.append(value)):
        labels = model.fit_predict(X, pairs)
    assert len(history) > 2
    assert np.diff(history).max() < 1e-9
    matrices = [metric.matrix() for metric in model.cluster_metrics_]
    assert all(np.count_nonzero(M) == (3 if form == "diagonal" else 9) for M in matrices)

    def objective(labels):
        return mpck_objective(X, pairs, labels, model.cluster_centers_, matrices, 3.0)

    assert model.objective_ == pytest.approx(objective(labels))
    moves = [
        np.where(np.arange(40) == row, h, labels) for row in range(40) for h in range(len(matrices))
    ]
    assert min(map(objective, moves)) > model.objective_ - 1e-6
    left, right = labels[pairs.indices.T]
    assert model.n_violated_ == np.sum((left == right) != pairs.similar) > 0


def test_the_matrix_of_mpck_means_is_optimal_for_its_clusters():
    X, y = overlapping(n=40)
    pairs = sl.sample_pairs(y, 30, similar_share=1, random_state=0)
    settings = {"link_weight": 0.1, "alpha": 3.0, "scale": None, "tol": 1e-12}
    model = sl.MPCKMeans(n_clusters=3, random_state=0, **settings).fit(X, pairs)
    split = pairs.indices[np.ptp(model.labels_[pairs.indices], axis=1) > 0]
    deviations, M = X - model.cluster_centers_[model.labels_], matrix_variable(3)
    total = cp.trace(deviations.T @ deviations @ M) + 0.1 * cp.sum(squares(X, split, M))
    best = minimum(total - 43 * cp.log_det(M) + 3 * (cp.trace(M) - 3))
    assert model.objective_ == pytest.approx(best)


def test_without_links_and_with_a_fixed_metric_it_is_k_means():
    X = overlapping(n=200, n_classes=4)[0]
    model = sl.MPCKMeans(n_clusters=4, alpha=1e12, scale=None, tol=1e-9, random_state=0).fit(X)
    lloyd = KMeans(4, init=model.cluster_centers_, n_init=1).fit(X)
    assert is_clusterer(model)
    assert_array_equal(model.labels_, lloyd.labels_)
    assert_array_equal(model.predict(X), lloyd.labels_)
    assert model.objective_ == pytest.approx(lloyd.inertia_, rel=1e-3)


def test_a_few_links_find_the_clusters_that_k_means_misses():
    X, y = planted(300)
    model = sl.MPCKMeans(n_clusters=3, random_state=0)
    assert adjusted_rand_score(y, KMeans(3, random_state=0).fit_predict(X)) < 0.2
    assert (
        adjusted_rand_score(y, model.fit_predict(X, sl.sample_pairs(y, 60, random_state=0))) > 0.9
    )
    new, truth = planted(seed=1)
    assert adjusted_rand_score(truth, model.predict(new)) > 0.9
    few = np.where(np.arange(300) < 21, y, np.nan)
    assert adjusted_rand_score(y, sl.MPCKMeans(random_state=0).fit_predict(X, few)) > 0.9
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(max_iter=1).fit(X)


def test_clusters_without_members_are_dropped():
    X = np.repeat([[0.0, 0], [1, 0], [0, 1]], 5, axis=0)
    with pytest.warns(sl.DataWarning, match="Only 3 of 5"):
        model = sl.MPCKMeans(n_clusters=5, random_state=0).fit(X)
    assert_array_equal(model.cluster_centers_[model.predict(X)], X)
    with pytest.raises(ValueError, match="more than n_samples=15"):
        sl.MPCKMeans(n_clusters=16).fit(X)
