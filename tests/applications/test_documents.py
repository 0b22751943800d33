"""CentroidCosine and LebanonSimplex."""

import tracemalloc
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import gammaln, softmax
from sklearn.preprocessing import normalize

import similearn as sl
from benchmarks.planted_items import planted_documents
from similearn.learners.histogram.lebanon import log_posterior, log_volume
from similearn.metrics import FisherGeodesic
from support.convex import minimum
from support.data import accuracy
from support.oracles import numeric_gradient


def documents(n=18, d=7, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 4 % 3
    return rng.poisson(rng.gamma(1, 3, (3, d))[y]) + np.eye(d)[np.arange(n) % d], y


@pytest.mark.parametrize(("per_class", "contrast"), list(product([False, True], repeat=2)))
def test_centroid_cosine_is_the_regularised_maximum(per_class, contrast):
    X, y = documents()
    model = sl.CentroidCosine(per_class=per_class, contrast=contrast, alpha=0.4).fit(X, y)
    units = normalize(X)
    targets = normalize([units[y == c].mean(axis=0) for c in y])
    ours, theirs = (own - contrast * own.mean(axis=0) for own in (units, targets))
    sums = [ours[y == c].T @ theirs[y == c] / np.sum(y == c) for c in range(3)]
    sums = [(A + A.T) / 2 for A in (sums if per_class else [ours.T @ theirs])]
    weight, total = 1.4 * np.linalg.eigvalsh(sums).max(), 0
    for label, A in enumerate(sums):
        M = cp.Variable((7, 7), PSD=True)
        total -= minimum(weight * (cp.trace(M) - cp.log_det(M) - 7) - cp.trace(A @ M))
        expected = units @ M.value @ units.T / np.linalg.det(M.value) ** (1 / 7)
        found = model.metric_.pairwise(X, X, reference_info=[label] * 18)
        assert_allclose(found, expected, atol=2e-3)
    assert model.objective_ == pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize("per_class", [False, True])
def test_centroid_cosine_predicts_and_stays_sparse(per_class, tmp_path):
    (X, y), (new, y_new), names = (
        planted_documents(),
        planted_documents(seed=1),
        np.array(list("cab")),
    )
    dense = sl.CentroidCosine(per_class=per_class).fit(X, names[y])
    assert np.mean(dense.predict(new) == names[y_new]) > 0.95
    guessed = dense.metric_.pairwise(X, new, reference_info=dense.predict(new))
    assert_allclose(dense.metric_.pairwise(X, new), guessed)

    X, new = (sparse.hstack([own, sparse.csr_array((150, 50_000))]).tocsr() for own in (X, new))
    tracemalloc.start()
    model = sl.NeighborsClassifier(sl.CentroidCosine(per_class=per_class)).fit(X, y)
    score, peak = model.score(new, y_new), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score > accuracy(sl.metrics.Cosine(), X, y, new, y_new) + 0.2
    assert peak < 50e6  # X as an array is 60 MB.
    sl.save(model, tmp_path / "model.slm")
    assert_array_equal(sl.load(tmp_path / "model.slm").predict(new), model.predict(new))


def test_centroid_cosine_with_empty_or_equal_documents():
    X, y = documents()
    X[0] = 0
    assert not sl.CentroidCosine().fit(X, y).metric_.pairwise(X)[0].any()
    with pytest.warns(sl.DataWarning, match="plain cosine"):
        model = sl.CentroidCosine().fit(np.tile(X[1], (18, 1)), y)
    assert_allclose(model.metric_.pairwise(X), sl.metrics.Cosine().pairwise(X), atol=1e-3)


def dirichlet_moment(weights, k):
    """The mean of (λᵀx)ᵏ under Dirichlet(3/2), by the multinomial theorem."""
    powers = np.array([p for p in product(range(k + 1), repeat=len(weights)) if sum(p) == k])
    logs = (
        powers * np.log(weights) + gammaln(1.5 + powers) - gammaln(1.5) - gammaln(powers + 1)
    ).sum(1)
    return np.exp(
        logs + gammaln(k + 1) + gammaln(1.5 * len(weights)) - gammaln(1.5 * len(weights) + k)
    ).sum()


def test_the_normaliser_is_a_dirichlet_moment():
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.ones(6))
    moment = np.exp(log_volume(weights, 3)[0] + gammaln(4) + gammaln(9) - gammaln(12))
    assert moment == pytest.approx(dirichlet_moment(weights, 3))
    assert moment == pytest.approx(np.mean((rng.dirichlet([1.5] * 6, 10**5) @ weights) ** 3), 1e-2)


def test_the_normaliser_of_many_terms_neither_overflows_nor_underflows():
    """With equal weights, or two values of them, the coefficients are negative binomial."""

    def logs(weight, n_terms, k):
        return (
            k * np.log(weight)
            + gammaln(1.5 * n_terms + k)
            - gammaln(1.5 * n_terms)
            - gammaln(k + 1)
        )

    value, slopes = log_volume(np.full(6000, 1 / 6000), 3000)
    assert value == pytest.approx(logs(1 / 6000, 6000, 3000))
    assert_allclose(slopes, 0.5)
    shares = np.arange(3001)
    terms = logs(0.1, 3, shares) + logs(1e-4, 5997, 3000 - shares)
    value, slopes = log_volume(np.r_[[0.1] * 3, [1e-4] * 5997], 3000)
    assert value == pytest.approx(np.logaddexp.reduce(terms))
    assert slopes[:3].sum() == pytest.approx(softmax(terms) @ shares)


@pytest.mark.parametrize("d", [5, 6])
def test_lebanon_maximises_the_inverse_volume_likelihood(d):
    shares = normalize(documents(d=d)[0], "l1")
    constant = gammaln(4) + gammaln(1.5 * d) - gammaln(1.5 * d + 3)

    def objective(logits):
        weights = softmax(logits)
        likelihood = np.log((shares @ weights) ** 3 / dirichlet_moment(weights, 3)) + constant
        return likelihood.sum() + 0.5 * np.log(d * weights).sum()

    logits = np.random.default_rng(0).normal(size=d)
    value, gradient = log_posterior(shares, logits, 0.5)
    assert value == pytest.approx(objective(logits))
    assert_allclose(gradient, numeric_gradient(objective, logits), atol=1e-6)
    model = sl.LebanonSimplex(alpha=0.5, tol=1e-12).fit(shares)
    assert model.objective_ == pytest.approx(objective(np.log(model.lambda_)))
    assert_allclose(numeric_gradient(objective, np.log(model.lambda_)), 0, atol=1e-4)
    assert model.lambda_.argmax() == shares.mean(axis=0).argmax()


@pytest.mark.parametrize(("weighting", "power"), [("direct", 1), ("inverse", -1)])
def test_lebanon_distance_is_the_geodesic(weighting, power):
    X = documents()[0]
    model = sl.LebanonSimplex(weighting=weighting).fit(sparse.csr_array(X))
    roots = np.sqrt(normalize(X * model.lambda_**power, "l1"))
    expected = np.arccos(np.minimum(roots @ roots.T, 1))
    for items in (X, sparse.csr_array(X)):
        assert_allclose(model.metric_.pairwise(items), expected, atol=1e-7)
        assert_allclose(sl.top_k(model, items, items, k=4)[0], np.sort(expected)[:, :4], atol=1e-7)


def test_lebanon_refuses_what_is_no_histogram():
    with pytest.raises(ValueError, match="Row 1 of X is an empty"):
        sl.LebanonSimplex().fit([[1, 2], [0, 0]])
    with pytest.raises(ValueError, match="above zero"):
        FisherGeodesic([1, 0])
