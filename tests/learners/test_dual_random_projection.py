import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import ortho_group

import similearn as sl
from benchmarks.highdim import planted_words
from similearn import DualRandomProjection
from similearn.learners.highdim._dual_projection import TripletPairs, gaussian_projection
from support.data import accuracy, overlapping


def tiny(d=4, seed=0):
    X, y = overlapping(d=d, seed=seed)
    indices = sl.sample_triplets(y, 30, random_state=seed).indices
    weights = np.random.default_rng(seed).uniform(0.2, 3, 30)
    return X, sl.Triplets(indices, n_samples=len(X), weights=weights)


def matrices(X, triplets):
    return np.array(
        [np.outer(a - c, a - c) - np.outer(a - b, a - b) for a, b, c in X[triplets.indices]]
    )


def convex_optimum(X, triplets, alpha):
    A, S = matrices(X, triplets), cp.Variable(X.shape[1] ** 2)
    loss = triplets.weights @ cp.huber(cp.pos(1 - A.reshape(len(A), -1) @ S)) / 2
    value = cp.Problem(cp.Minimize(loss + alpha * cp.sum_squares(S))).solve(solver=cp.CLARABEL)
    return value, S.value.reshape(A.shape[1:])


def positive_part(M, rank=None):
    values, vectors = np.linalg.eigh(M)
    values, vectors = np.maximum(values[::-1], 0)[:rank], vectors[:, ::-1][:, :rank]
    return vectors * values @ vectors.T


@pytest.mark.parametrize("alpha", [0.5, 20])
@pytest.mark.parametrize("projection", [100, ortho_group.rvs(4, random_state=0)])
def test_an_orthogonal_projection_gives_the_unconstrained_optimum_on_the_cone(projection, alpha):
    X, triplets = tiny()
    optimum, S = convex_optimum(X, triplets, alpha)
    assert np.linalg.eigvalsh(S)[0] < -1e-3
    for tol in (1e-2, 1e-9):
        model = DualRandomProjection(projection=projection, alpha=alpha, scale=None, tol=tol)
        model.fit(X, triplets)
        assert -1e-6 <= model.objective_ - optimum <= model.duality_gap_ + 1e-6
    assert model.objective_ == pytest.approx(optimum)
    assert_allclose(model.metric_.matrix(), positive_part(S), atol=2e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rank", [3, 25, None])
def test_recovers_from_the_projected_duals_and_the_original_rows(rank, container):
    X, triplets = tiny(d=130)
    R = np.random.default_rng(1).normal(size=(130, 5)) / np.sqrt(5)
    S = convex_optimum(X @ R, triplets, 5e4)[1]
    duals = triplets.weights * np.clip(1 - np.tensordot(matrices(X @ R, triplets), S), 0, 1)
    expected = positive_part(np.tensordot(duals, matrices(X, triplets), 1) / 1e5, rank)
    model = DualRandomProjection(n_components=rank, projection=R, alpha=5e4, scale=None, tol=1e-9)
    M = model.fit(container(X), triplets).metric_.matrix()
    assert_allclose(M, expected, atol=1e-3 * abs(expected).max())
    assert len(model.components_) == (rank or np.linalg.matrix_rank(expected))


def test_operator_is_the_explicit_matrix():
    X, triplets = tiny(d=9)
    duals = np.random.default_rng(0).random(30)
    product = TripletPairs(triplets).combination(sparse.csr_array(X), duals)
    assert_allclose(product(np.eye(9)), np.tensordot(duals, matrices(X, triplets), 1))


def test_projection_keeps_inner_products():
    X = sparse.random_array((6, 3000), density=0.05, rng=0, format="csr")
    projected, gram = gaussian_projection(X, 4000, np.random.default_rng(0)), (X @ X.T).toarray()
    assert_allclose(projected @ projected.T, gram, atol=0.08 * gram.max())


@pytest.mark.parametrize("scale", ["auto", None])
def test_automatic_alpha_can_be_given_back(scale):
    X, triplets = tiny(d=30)
    model = DualRandomProjection(projection=8, scale=scale, random_state=0).fit(7 * X, triplets)
    expected = model.metric_.matrix()
    model.set_params(alpha=model.alpha_).fit(7 * X, triplets)
    assert_allclose(model.metric_.matrix(), expected, atol=1e-6 * abs(expected).max())


def test_learns_from_wide_sparse_rows_without_a_dense_array():
    X, y = planted_words(1000, 200_000, n_words=30)
    halves = X[:700], y[:700], X[700:], y[700:]
    model = DualRandomProjection(n_components=3, random_state=0)
    model.fit(*planted_words(50, 500))  # Compiling is not to be traced.
    tracemalloc.start()
    model.fit(*halves[:2]).score(*halves[2:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # A hundred dense rows are 160 MB.
    assert accuracy(model.metric_, *halves) > accuracy(sl.metrics.Euclidean(), *halves) + 0.05


def test_says_when_it_collapses():
    with pytest.warns(sl.DataWarning, match="collapsed"):
        DualRandomProjection().fit([[0.0], [5], [1]], sl.Triplets([[0, 1, 2]], n_samples=3))


@pytest.mark.parametrize("projection", [0, 2.5, "gaussian", np.ones((3, 2))])
def test_bad_projection(projection):
    with pytest.raises((ValueError, TypeError), match="projection"):
        DualRandomProjection(projection=projection).fit(*tiny())
