"""Feature maps, and the metrics that are built on others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import KernelPCA

import similearn as sl
from similearn.metrics import (
    BallMap,
    Bilinear,
    Bounded,
    ColumnMap,
    Euclidean,
    KernelPCAMap,
    LinearKernel,
    Mapped,
    QuadraticSimilarity,
    RBFKernel,
)
from support.properties import check_metric

X = np.random.default_rng(0).normal(size=(30, 3)) * (np.arange(90).reshape(30, 3) % 4 > 0)
COLUMNS = ColumnMap([1, 2, 0], centre=[0, 1, 0], reach=[0.5, np.inf, np.inf])
MOVED = np.c_[X[:, 0].clip(-0.5, 0.5), 2 * (X[:, 1] - 1), np.zeros(30)]
SHORT = X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1)
WEIGHTS = np.array([1, -0.5, 0.25])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (Mapped([COLUMNS], Euclidean()), cdist(MOVED, MOVED)),
        (
            Mapped([BallMap(1.0, unit=2.0, constant=0.5)], LinearKernel()),
            (SHORT @ SHORT.T / 4 + 0.25) / 1.25,
        ),
        (Bounded(Euclidean(), 2.0), 2 * np.exp(-cdist(X, X) / 2) - 1),
        (Bounded(LinearKernel(), 2.0), (X @ X.T / 2).clip(-1, 1)),
        (QuadraticSimilarity(WEIGHTS), 1 - (X[:, None] - X) ** 2 @ WEIGHTS),
    ],
)
def test_values_properties_search_and_saving(metric, expected, container, tmp_path):
    assert_allclose(metric.pairwise(container(X)), expected, atol=1e-12)
    check_metric(metric, X)
    sign = -1 if metric.greater_is_closer else 1
    best = sign * np.sort(sign * expected)[:, :3]
    assert_allclose(sl.top_k(metric, container(X), container(X), k=3)[0], best, atol=1e-7)
    sl.save(metric, tmp_path / "metric.slm")
    assert_array_equal(sl.load(tmp_path / "metric.slm").pairwise(X), metric.pairwise(X))


def test_ball_shortens_rows_whose_squares_overflow():
    assert_allclose(BallMap(1.0).transform([[3e200, 4e200], [0, 0]]), [[0.6, 0.8], [0, 0]])


def test_kernel_pca_equals_scikit_learn_on_new_points():
    ours = KernelPCAMap.spanning(RBFKernel(2.0), X[:20], n_components=5).transform(X)
    theirs = KernelPCA(5, kernel="rbf", gamma=1 / 8).fit(X[:20]).transform(X)
    assert_allclose(ours * np.sign(ours[0] * theirs[0]), theirs, atol=1e-9)


def test_linear_kernel_pca_is_a_rotation():
    features = KernelPCAMap.spanning(LinearKernel(), X[:20] + 100).transform(X + 100)
    assert features.shape == (30, 3)
    assert_allclose(cdist(features, features), cdist(X, X), atol=1e-8)


def test_kernel_pca_of_what_is_no_kernel(monkeypatch):
    with pytest.warns(sl.DataWarning, match="not positive semi-definite"):
        assert KernelPCAMap.spanning(Bilinear(WEIGHTS), X).transform(X).shape == (30, 2)
    for metric in (Euclidean(), Bilinear(np.tri(3))):
        with pytest.raises(ValueError, match="symmetric similarity"):
            KernelPCAMap.spanning(metric, X)
    with pytest.raises(ValueError, match="cannot tell the items apart"):
        KernelPCAMap.spanning(RBFKernel(), 0 * X)
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e4")
    with pytest.raises(MemoryError, match="fewer landmarks"):
        KernelPCAMap.spanning(RBFKernel(), X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_learned_cosine_is_the_cosine_of_the_mapped_rows(container):
    rng = np.random.default_rng(0)
    X, L = rng.normal(size=(6, 4)), rng.normal(size=(2, 4))
    X[2] = 0
    M, metric = L.T @ L, sl.metrics.Cosine(factor=L)
    norms = np.sqrt(np.maximum(np.diag(X @ M @ X.T), 1e-30))
    assert_allclose(metric.pairwise(container(X)), X @ M @ X.T / np.outer(norms, norms))
    assert_allclose(metric.matrix(), M)
    with pytest.raises(ValueError, match="expects 4"):
        metric.pairwise(X[:, :3])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("size", [1e-200, 1.0, 1e200])
def test_sphere_map_at_any_size(container, size):
    X = container(size * np.array([[3.0, -4.0], [0, 0]]))
    for constant, expected in (
        (0, [[0.6, -0.8], [0, 0]]),
        (12 * size, [[3 / 13, -4 / 13, 12 / 13], [0, 0, 1]]),
    ):
        mapped = sl.metrics.SphereMap(constant=constant).transform(X)
        assert sparse.issparse(mapped) == sparse.issparse(X)
        assert_allclose(sparse.csr_array(mapped).toarray(), expected)


def test_each_side_has_its_own_maps():
    double, triple = sl.metrics.ColumnMap([2.0]), sl.metrics.ColumnMap([3.0])
    metric = sl.metrics.Mapped([double], sl.metrics.Euclidean(), reference_maps=[triple])
    assert_allclose(metric.pairwise([[1.0], [2.0]]), [[1, 4], [1, 2]])
    assert not metric.symmetric
    assert not metric.triangle_inequality


def test_a_cosine_takes_no_direction_from_rounding():
    factor = np.random.default_rng(0).normal(size=(3, 5))
    factor -= factor.mean(axis=1, keepdims=True)
    erased, kept = np.outer([0.3, 1.7], np.ones(5)), 1e-20 * np.eye(5)[:1]
    assert (erased @ factor.T).any()
    values = sl.metrics.Cosine(factor=factor).pairwise(np.r_[erased, kept])
    assert_allclose(values, np.diag([0, 0, 1]))
