import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator

import similearn as sl
from benchmarks.planted_items import planted
from support.convex import minimum
from support.data import overlapping
from support.oracles import target_pairs


def objective(X, y, matrices, clusters, targets):
    def square(i, j):
        return (X[i] - X[j]) @ matrices[clusters[j]] @ (X[i] - X[j])

    return sum(
        square(i, j) / 2
        + cp.sum(
            cp.pos(1 + square(i, j) - cp.hstack([square(i, k) for k in np.where(y != y[i])[0]]))
        )
        / 2
        for i, j in targets
    )


def logdet(M, prior):
    return (
        cp.trace(np.linalg.inv(prior) @ M)
        - cp.log_det(M)
        + np.linalg.slogdet(prior)[1]
        - len(prior)
    )


@pytest.mark.parametrize(("clusters", "alpha"), [(None, 0), (2, 0), (None, 1.5)])
def test_reaches_the_convex_optimum(clusters, alpha):
    X, y = overlapping(n=15, d=2)
    settings = {"alpha": alpha, "scale": None, "tol": 1e-6, "n_neighbors": 2}
    model = sl.MultiMetricLMNN(n_clusters=clusters, random_state=0, **settings).fit(X, y)
    own, targets = model.metric_.local_weights(X).argmax(axis=1), target_pairs(X, y, 2)
    euclidean = np.eye(2) / np.mean([np.sum((X[i] - X[j]) ** 2) for i, j in targets])
    single = sl.LMNN(**settings).fit(X, y).metric_.matrix()

    def total(matrices):
        value = objective(X, y, matrices, own, targets)
        for M in matrices if alpha else ():
            value += alpha * (logdet(M, euclidean) / len(matrices) + logdet(M, single))
        return value

    best = minimum(total([cp.Variable((2, 2), PSD=True) for _ in set(own)]))
    fitted = model.metric_.matrices(X[np.unique(own, return_index=True)[1]])
    assert total([cp.Constant((M + M.T) / 2) for M in fitted]).value == pytest.approx(
        best, rel=1e-4
    )
    assert model.objective_ == pytest.approx(best, rel=1e-4)
    assert model.objective_ - best <= model.duality_gap_ + 1e-5 < 0.05 * best


@pytest.mark.parametrize("settings", [{}, {"alpha": 0}, {"n_components": 2}, {"n_passes": 2}])
def test_one_cluster_is_lmnn(settings):
    X, y = overlapping(n=90, d=4)
    multi = sl.MultiMetricLMNN(n_clusters=1, tol=1e-6, **settings).fit(X, y)
    single = sl.LMNN(tol=1e-6, **settings).fit(X, y)
    assert multi.objective_ == pytest.approx(single.objective_, rel=1e-5)
    assert_allclose(multi.metric_.pairwise(X), single.metric_.pairwise(X), rtol=5e-3)


def test_the_metric_is_the_references():
    X, y = planted()
    metric = sl.MultiMetricLMNN().fit(X, np.array(list("abc"))[y]).metric_
    query, z = X[1] + 1, X[1] + 1 - X[0]
    for named, row in ((None, 0), ("a", 0), ("b", 1), ("c", 2)):
        expected = np.sqrt(z @ metric.matrices(X[[row]])[0] @ z)
        assert metric(query, X[0], reference_info=named) == pytest.approx(expected)
    with pytest.raises(ValueError, match="reference_info names 'd'"):
        metric(query, X[0], reference_info="d")


def test_references_can_be_added_with_or_without_labels():
    (X, y), (new, new_y) = planted(), planted(20, seed=1)
    search = sl.NeighborSearch(sl.MultiMetricLMNN()).fit(X, y)
    search.add(new[:10]).add(new[10:], reference_info=new_y[10:])
    info = [*y, *[None] * 10, *new_y[10:]]
    expected = sl.top_k(search.metric_, X + 1, np.r_[X, new], reference_info=info)[1]
    assert_array_equal(search.kneighbors(X + 1)[1], expected)


def test_labels_are_not_taken_for_clusters():
    X, y = planted()
    metric = sl.MultiMetricLMNN(n_clusters=3, random_state=0).fit(X, y).metric_
    assert_array_equal(metric.pairwise(X, X, reference_info=y), metric.pairwise(X, X))


def test_tasks_pass_the_labels_on_unless_the_learner_is_frozen():
    X, y = planted()
    X[1] = X[0]  # By position, both would get the first's metric.
    classifier = sl.NeighborsClassifier(sl.MultiMetricLMNN()).fit(X, y)
    values = classifier.index_.best(X[5:6], 150)
    by_row = values[0][0, np.argsort(values[1][0])]
    assert_allclose(by_row, classifier.metric_.pairwise(X[5:6], X, reference_info=y)[0])
    assert by_row[0] != by_row[1]

    other = X[::-1], y[::-1]
    frozen = sl.NeighborSearch(FrozenEstimator(classifier.learner_)).fit(*other)
    assert_array_equal(frozen.kneighbors(X)[1], sl.top_k(classifier.metric_, X, other[0])[1])
