import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

import similearn as sl
from similearn import metrics as m
from support.properties import check_metric

RNG = np.random.default_rng(0)
X = RNG.random((14, 5)) * (RNG.random((14, 5)) < 0.7) + np.eye(5)[np.arange(14) % 5]
W, U, V, D = RNG.normal(size=(5, 5)), RNG.normal(size=(5, 2)), RNG.normal(size=(5, 2)), X[0] + 1
FULL = np.diag(D) + U @ V.T


def norm(z):
    return np.sqrt(z @ z)


def chi_squared(a, b):
    a, b = a / a.sum(), b / b.sum()
    return sum((p - q) ** 2 / (p + q) for p, q in zip(a, b, strict=True) if p + q) / 2


CASES = [
    (m.Euclidean(), lambda a, b: norm(a - b)),
    (m.Minkowski(1), lambda a, b: abs(a - b).sum()),
    (m.Minkowski(3), lambda a, b: (abs(a - b) ** 3).sum() ** (1 / 3)),
    (m.Minkowski(0.5), lambda a, b: np.sqrt(abs(a - b)).sum() ** 2),
    (m.Minkowski(np.inf), lambda a, b: abs(a - b).max()),
    (m.Mahalanobis(W.T @ W), lambda a, b: norm(W @ (a - b))),
    (m.Mahalanobis(U @ U.T), lambda a, b: norm((a - b) @ U)),
    (m.Mahalanobis(D), lambda a, b: np.sqrt(D @ (a - b) ** 2)),
    (m.Mahalanobis(factor=U.T), lambda a, b: norm((a - b) @ U)),
    (m.Mahalanobis(factor=sparse.csr_array(W)), lambda a, b: norm(W @ (a - b))),
    (m.Mahalanobis(factor=m.DiagonalPlusLowRank(D, U, V)), lambda a, b: norm(FULL @ (a - b))),
    (m.Cosine(), lambda a, b: a @ b / norm(a) / norm(b)),
    (m.LinearKernel(), lambda a, b: a @ b),
    (m.PolynomialKernel(3), lambda a, b: (a @ b + 1) ** 3),
    (m.RBFKernel(0.7), lambda a, b: np.exp(-((a - b) @ (a - b)) / (2 * 0.7**2))),
    (m.Bilinear(W), lambda a, b: a @ W @ b),
    (m.Bilinear(W + W.T), lambda a, b: a @ (W + W.T) @ b),
    (m.Bilinear(D), lambda a, b: a @ (D * b)),
    (m.Bilinear(sparse.csr_matrix(W)), lambda a, b: a @ W @ b),
    (m.Bilinear(m.DiagonalPlusLowRank(left=U, right=V)), lambda a, b: a @ U @ V.T @ b),
    (m.Bilinear(m.DiagonalPlusLowRank(D, U, V)), lambda a, b: a @ FULL @ b),
    (m.ChiSquared(), chi_squared),
    (m.ChiSquared(root=True), lambda a, b: np.sqrt(chi_squared(a, b))),
]


@pytest.mark.parametrize(("metric", "formula"), CASES, ids=[repr(case[0]) for case in CASES])
class TestFixedMetrics:
    @pytest.mark.parametrize("left", [np.asarray, sparse.csr_matrix])
    @pytest.mark.parametrize("right", [np.asarray, sparse.coo_array])
    def test_formula_and_search(self, metric, formula, left, right):
        expected = np.array([[formula(a, b) for b in X] for a in X[:6]])
        assert_allclose(metric.pairwise(left(X[:6]), right(X)), expected, atol=1e-7)
        assert_allclose(metric.paired(left(X[:6]), right(X[1:7])), np.diag(expected, 1), atol=1e-7)
        values, rows = sl.top_k(metric, left(X[:6]), right(X), k=4)
        sign = -1 if metric.greater_is_closer else 1
        assert_allclose(values, sign * np.sort(sign * expected)[:, :4], atol=1e-7)
        assert_allclose(np.take_along_axis(expected, rows, 1), values, atol=1e-7)

    def test_declared_properties(self, metric, formula):
        check_metric(metric, X)
        assert metric.symmetric == np.isclose(formula(X[0], X[1]), formula(X[1], X[0]))

    def test_copies(self, metric, formula, tmp_path):
        sl.save(metric, tmp_path / "metric.slm")
        for copy in (sl.load(tmp_path / "metric.slm"), pickle.loads(pickle.dumps(metric))):
            assert_array_equal(copy.pairwise(X), metric.pairwise(X))
            with pytest.raises(AttributeError, match="immutable"):
                copy.greater_is_closer = None


@pytest.mark.parametrize("metric", [m.ChiSquared(), m.Minkowski(0.5)])
def test_triangle_inequality_is_not_claimed_where_it_fails(metric):
    a, b, c = [1, 0], ([0.5, 0.5] if isinstance(metric, m.ChiSquared) else [0, 0]), [0, 1]
    assert metric(a, b) + metric(b, c) < metric(a, c)
    assert not metric.triangle_inequality


def test_matrices_are_built_on_request():
    assert_allclose(m.Mahalanobis(factor=m.DiagonalPlusLowRank(D, U, V)).matrix(), FULL.T @ FULL)
    assert_allclose(m.Bilinear(m.DiagonalPlusLowRank(D, U, V)).matrix(), FULL)
    scaled = (W.T @ W) * np.outer(*[10.0 ** np.arange(-8, 12, 4)] * 2)
    assert_allclose(m.Mahalanobis(scaled).matrix(), scaled, rtol=1e-9)


def test_a_million_features_keep_their_structure():
    rows = sparse.random_array((4, 10**6), density=1e-5, rng=0, format="csr")
    metric = m.Mahalanobis(np.full(10**6, 4.0))
    assert_allclose(metric.pairwise(rows), 2 * m.Euclidean().pairwise(rows))
    with pytest.raises(MemoryError, match=r"8\.0 TB"):
        metric.matrix()
    with pytest.raises(MemoryError, match="top_k"):
        m.Euclidean().pairwise(np.zeros((10**6, 1)))


def test_rectangular_bilinear():
    assert_allclose(m.Bilinear(U).pairwise(X, X[:, :2]), X @ U @ X[:, :2].T)


def test_no_cancellation_or_wrap_around():
    far = np.array([[0, 0], [1e8, 1e8], [1e8 + 0.25, 1e8]])
    assert m.Euclidean().pairwise(far)[1].tolist()[1:] == [0, 0.25]
    assert m.Minkowski(1)(np.uint8([3]), np.uint8([250])) == 247
    assert m.Cosine()([0, 0], [1, 2]) == 0
    assert m.Cosine().pairwise(X).max() == 1
    assert_allclose(m.Minkowski(100).pairwise([[0, 0]], [[1e-6, 2e-6]]), 2e-6)


def test_fits_a_metric_argument():
    metric = m.Mahalanobis(factor=W)
    rows = NearestNeighbors(n_neighbors=3, metric=metric).fit(X).kneighbors()[1]
    assert_array_equal(rows, sl.top_k(metric, X, k=3)[1])


def test_the_callers_matrix_is_copied():
    factor = W.copy()
    metric = m.Mahalanobis(factor=factor)
    factor[:] = 0
    assert_array_equal(metric.factor, W)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: m.Minkowski(0), "p == 0"),
        (lambda: m.RBFKernel(0), "sigma"),
        (lambda: m.Mahalanobis(), "either"),
        (lambda: m.Mahalanobis(W), "symmetric"),
        (lambda: m.Mahalanobis([1e7, -1]), "semi-definite"),
        (lambda: m.Mahalanobis(np.diag([1e7, -1])), "semi-definite"),
        (lambda: m.Mahalanobis([[1, 2], [2, 1]]), "semi-definite"),
        (lambda: m.DiagonalPlusLowRank(D[:3], U, V), "different shapes"),
        (lambda: m.Mahalanobis(D).pairwise(X[:, :2]), "2 features"),
        (lambda: m.Cosine().pairwise(X, X[:, :2]), "5 features"),
        (lambda: m.Cosine().paired(X, X[:2]), "as many"),
        (lambda: m.Cosine().pairwise(sparse.csr_array([[0, 0], [0, np.nan]])), "row 1, column 1"),
        (lambda: m.ChiSquared().pairwise([[1, 1], [1, -1]]), "row 1, column 1"),
        (lambda: m.ChiSquared().pairwise([[1, 1], [0, 0]]), "Row 1 of queries is an empty"),
        (lambda: m.FunctionMetric(lambda a, b: np.nan).pairwise(["a"]), "gave NaN"),
        (lambda: m.Euclidean().pairwise(X, query_info=[1]), "1 entries for 14"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
