import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

import similearn as sl
from support.convex import assert_optimal, minimum, near_and_far, squares, tiny
from support.data import overlapping

EXACT = {"scale": None, "tol": 1e-6, "max_iter": 20_000, "random_state": 0}


@pytest.mark.parametrize(("locality", "smoothness"), [(1.0, 100.0), (0.1, 0.5), (0.3, 0.0)])
def test_weights_reach_the_convex_optimum(locality, smoothness):
    X, y = overlapping(n=30)
    model = sl.PLML(n_anchors=4, locality=locality, smoothness=smoothness, **EXACT).fit(X, y)
    unit = np.sqrt(X.var(axis=0).sum())
    points, anchors = ((rows - X.mean(axis=0)) / unit for rows in (X, model.anchors_))
    graph = kneighbors_graph(X, 6).toarray()

    def objective(W):
        rough = sum(
            cp.quad_form(W[:, b], cp.psd_wrap(laplacian(graph + graph.T) / 2)) for b in range(4)
        )
        far = cp.sum(cp.multiply(W, cdist(points, anchors, "sqeuclidean")))
        return cp.sum_squares(points - W @ anchors) + locality * far + smoothness * rough

    W, ours = cp.Variable((30, 4), nonneg=True), model.metric_.local_weights(X)
    best = minimum(objective(W), [cp.sum(W, axis=1) == 1])
    assert_allclose(ours.sum(axis=1), 1)
    assert objective(cp.Constant(ours)).value == pytest.approx(best, rel=1e-5)
    assert model.weight_objective_ == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize(("n_anchors", "pull_weight"), [(3, 0.2), (3, 0.0), (1, 1.0)])
def test_bases_reach_the_convex_optimum(n_anchors, pull_weight):
    """With one basis, this is LMNN on the given triplets with a Frobenius penalty."""
    X, y = tiny("triplets")
    settings = {"n_anchors": n_anchors, "pull_weight": pull_weight, "alpha": 0.7, "smoothness": 0.1}
    model = sl.PLML(**settings, **EXACT).fit(X, y)
    W, (near, far) = model.metric_.local_weights(X), near_and_far(y)
    assert np.ptp(W, axis=0).max() > 0.5 or n_anchors == 1

    def objective(bases):
        def local(pairs):
            return sum(
                cp.multiply(W[pairs[:, 0], b], squares(X, pairs, M)) for b, M in enumerate(bases)
            )

        loss = y.weights @ cp.pos(1 + local(near) - local(far))
        pull = pull_weight * y.weights.mean() * cp.sum(local(np.unique(near, axis=0)))
        return loss + pull + 0.7 * sum(cp.sum_squares(M) for M in bases)

    best = minimum(objective([cp.Variable((3, 3), PSD=True) for _ in range(n_anchors)]))
    factors = model.metric_.factors @ model.metric_.projection
    assert_optimal(model, objective([cp.Constant(L.T @ L) for L in factors]).value, best)


def test_a_query_takes_the_metric_of_its_nearest_training_row():
    X, y = overlapping(n=60)
    metric = sl.PLML(smoothness=0.1, scale=None, random_state=0).fit(X, y).metric_
    queries = np.random.default_rng(1).normal(size=(10, 3))
    matrices = metric.matrices(X)[cdist(queries, X).argmin(axis=1)]
    z = queries[:, None] - X
    assert_allclose(metric.pairwise(queries, X) ** 2, np.einsum("qnd,qde,qne->qn", z, matrices, z))
