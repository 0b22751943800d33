"""SDML and LSML reach the optimum that CVXPY finds."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_iris

import similearn as sl
from similearn.optim.sparse_inverse import UnboundedError, sparse_inverse
from support.convex import matrix_variable, minimum, near_and_far, squares, tiny
from support.data import accuracy

PRIORS = ["identity", np.array([[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]])]


def divergence(M, prior):
    prior = np.eye(M.shape[0]) if isinstance(prior, str) else prior
    logs = np.linalg.slogdet(prior)[1] - cp.log_det(M)
    return cp.trace(np.linalg.inv(prior) @ M) + logs - len(prior)


def off_diagonal(M):
    return cp.sum(cp.abs(cp.multiply(1 - np.eye(M.shape[0]), M)))


@pytest.mark.parametrize("prior", PRIORS, ids=["identity", "given"])
@pytest.mark.parametrize(
    ("alpha", "beta", "sparsity"), [(500, 1, 0.01), (500, 1, 0.1), (5, "auto", 3), (1, 0, 0)]
)
def test_sdml_reaches_the_optimum(prior, alpha, beta, sparsity):
    X, pairs = tiny("pairs")
    settings = {"alpha": alpha, "dissimilar_weight": beta, "sparsity": sparsity, "prior": prior}
    model = sl.SDML(scale=None, tol=1e-10, **settings).fit(X, pairs)
    weights = pairs.weights * np.where(pairs.similar, 1, -model.dissimilar_weight_)

    def objective(M):
        penalty = divergence(M, prior) + sparsity * off_diagonal(M)
        return weights @ squares(X, pairs.indices, M) + alpha * penalty

    best, found = minimum(objective(matrix_variable(3))), objective(model.metric_.matrix()).value
    assert found == pytest.approx(best, abs=1e-5 * alpha)
    assert model.objective_ == pytest.approx(found)
    assert model.duality_gap_ < 1e-9 * alpha


@pytest.mark.parametrize("seed", range(8))
def test_the_graphical_lasso_on_both_sides_of_having_a_minimum(seed):
    """P is indefinite, so only the L1 term can hold M back."""
    rng, off = np.random.default_rng(seed), 1 - np.eye(6)
    P = np.eye(6) + off * np.cov(rng.normal(size=(6, 3))) * (-1 if seed % 2 else 3)
    assert np.linalg.eigvalsh(P)[0] < 0
    W = cp.Variable((6, 6), PSD=True)
    least = minimum(cp.max(cp.abs(W - P)), [cp.diag(W) == 1])
    with pytest.raises(UnboundedError):
        sparse_inverse(P, 0.98 * least * off, 1000, 1e-6, lambda *_: None)
    solution = sparse_inverse(P, 1.02 * least * off, 5000, 1e-6, lambda *_: None)
    M = matrix_variable(6)
    best = minimum(cp.trace(P @ M) - cp.log_det(M) + 1.02 * least * off_diagonal(M))
    assert solution.converged
    assert solution.objective == pytest.approx(best, abs=1e-3)


def test_sdml_converges_on_iris_and_says_when_there_is_no_minimum():
    X, y = load_iris(return_X_y=True)
    assert accuracy(sl.SDML(random_state=0), X[::2], y[::2], X[1::2], y[1::2]) > 0.94
    with pytest.raises(ValueError, match=r"no minimum.*raise alpha"):
        sl.SDML(alpha=2, dissimilar_weight=1, scale=None).fit(X, y)


def test_sparsity_empties_the_matrix():
    X, y = load_breast_cancer(return_X_y=True)
    counts = []
    for sparsity in (0, 1, 10, 1e4):
        M = sl.SDML(alpha=100, sparsity=sparsity, random_state=0).fit(X, y).metric_.matrix()
        counts.append(np.sum(abs(M) > 1e-10 * np.sqrt(np.outer(M.diagonal(), M.diagonal()))))
    assert 900 == counts[0] > counts[1] > counts[2] > counts[3] == 30


def test_sdml_acts_on_standardised_columns_and_keeps_a_given_prior():
    X, pairs = tiny("pairs")
    deviations, settings = X.std(axis=0), {"alpha": 5, "sparsity": 2}
    plain = sl.SDML(scale=None, **settings).fit(X / deviations, pairs).metric_.matrix()
    scaled = sl.SDML(**settings).fit(np.c_[X, np.ones(len(X))], pairs).metric_.matrix()
    assert_allclose(scaled, np.pad(plain / np.outer(deviations, deviations), (0, 1)), atol=1e-9)
    stiff = sl.SDML(alpha=1e12, sparsity=0, prior=PRIORS[1]).fit(X, pairs)
    assert_allclose(stiff.metric_.matrix(), PRIORS[1], atol=1e-6)


@pytest.mark.parametrize("prior", PRIORS, ids=["identity", "given"])
@pytest.mark.parametrize("kind", ["triplets", "quadruplets"])
@pytest.mark.parametrize("alpha", [0.1, 10])
def test_lsml_reaches_the_optimum(prior, kind, alpha):
    X, y = tiny(kind)
    model = sl.LSML(alpha=alpha, prior=prior, scale=None, tol=1e-7).fit(X, y)
    M, lesser = matrix_variable(3), cp.Variable(y.n_constraints)
    near, far = (squares(X, pairs, M) for pairs in near_and_far(y))
    # [√a - √b]₊² is the least (√a - √t)² over t ≤ b.
    roots = cp.hstack([cp.geo_mean(cp.hstack([a, t])) for a, t in zip(near, lesser, strict=True)])
    loss = y.weights @ (near + lesser - 2 * roots)
    best = minimum(loss + alpha * divergence(M, prior), [lesser <= far])

    near, far = (model.metric_.paired(*X[pairs.T]) for pairs in near_and_far(y))
    penalty = divergence(model.metric_.matrix(), prior).value
    found = y.weights @ np.maximum(near - far, 0) ** 2 + alpha * penalty
    assert found == pytest.approx(best, rel=1e-5)
    assert model.objective_ == pytest.approx(found)
    assert found - best <= model.duality_gap_ + 1e-6 * best


def test_lsml_keeps_a_prior_that_is_in_order():
    X = np.array([[0.0, 0], [1, 0], [0, 3]])
    with pytest.warns(sl.DataWarning, match="kept its prior"):
        model = sl.LSML(scale=None).fit(X, sl.Triplets([[0, 1, 2]], n_samples=3))
    assert_allclose(model.metric_.matrix(), np.eye(2), atol=1e-12)
