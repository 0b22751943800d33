import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import similearn as sl
from benchmarks.planted_items import planted
from similearn.metrics import BregmanDistance, Mahalanobis
from support.convex import assert_optimal, minimum, tiny
from support.oracles import numeric_gradient


def test_distance_is_the_sum_of_both_bregman_divergences():
    rng = np.random.default_rng(0)
    landmarks, weights, (a, b) = rng.normal(size=(5, 3)), rng.random(5), rng.normal(size=(2, 3))

    def phi(x):
        return weights @ np.exp(landmarks @ x)

    def divergence(x, z):
        return phi(x) - phi(z) - (x - z) @ numeric_gradient(phi, z)

    metric = BregmanDistance(landmarks, weights)
    assert metric(a, b) ** 2 == pytest.approx(divergence(a, b) + divergence(b, a))
    assert np.isfinite(metric(a, 1e6 * b))
    square = BregmanDistance(landmarks, weights, potential="square")
    assert square(a, b) == pytest.approx(Mahalanobis(landmarks.T * weights @ landmarks)(a, b))


@pytest.mark.parametrize("potential", ["exp", "square"])
@pytest.mark.parametrize("alpha", [0.003, 0.1])
def test_reaches_the_optimum_of_the_quadratic_program(alpha, potential):
    X, y = tiny("pairs")
    exact = {"scale": None, "whiten": False, "spread": 1, "tol": 1e-6, "max_iter": 20_000}
    model = sl.BregmanKMeans(alpha=alpha, potential=potential, **exact).fit(X, y)
    points = (X - X.mean(axis=0)) / np.linalg.norm(X - X.mean(axis=0), axis=1).max()
    products, (i, j), signs = points @ points.T, y.indices.T, 2.0 * y.similar - 1
    K, slopes = (np.exp(products),) * 2 if potential == "exp" else (products**2 / 2, products)
    w, b = cp.Variable(len(X), nonneg=True), cp.Variable()
    distances = ((slopes[i] - slopes[j]) * (products[i] - products[j])) @ w
    loss = y.weights @ cp.pos(1 - cp.multiply(signs, b - distances))
    best = minimum(loss + alpha / 2 * cp.quad_form(w, cp.psd_wrap(K)))

    fitted = model.metric_.metric
    inner = fitted.landmarks @ fitted.landmarks.T
    size = fitted.weights @ (np.exp(inner) if potential == "exp" else inner**2 / 2) @ fitted.weights
    excess = 1 - signs * (model.threshold_ - model.metric_.paired(X[i], X[j]) ** 2)
    assert_optimal(model, y.weights @ excess.clip(0) + alpha / 2 * size, best)


def test_similar_pairs_are_whitened_within_the_ball():
    X, y = planted(3000)
    points = sl.BregmanKMeans(spread=2, landmarks=20, random_state=0).fit(X, y).metric_.features(X)
    assert np.linalg.norm(points, axis=1).max() == pytest.approx(2)
    spectrum = np.linalg.eigvalsh(sum(np.cov(points[y == label].T) for label in range(3)))
    assert spectrum[-1] < 2 * spectrum[0]  # In X, the ratio is 100.


def test_a_few_pairs_reveal_the_clusters():
    (X, y), (X_new, y_new) = planted(300), planted(seed=1)
    model = sl.BregmanKMeans(n_clusters=3, random_state=0)
    labels = model.fit_predict(X, sl.sample_pairs(y, 150, random_state=0))
    assert adjusted_rand_score(y, KMeans(3, random_state=0).fit_predict(X)) < 0.1
    assert adjusted_rand_score(y, labels) > 0.85
    assert adjusted_rand_score(y_new, model.predict(X_new)) > 0.85

    squares = model.metric_.pairwise(X, model.cluster_centers_) ** 2
    assert_array_equal(labels, squares.argmin(axis=1))
    assert_array_equal(labels, model.predict(X))
    assert model.inertia_ == pytest.approx(squares.min(axis=1).sum())
    assert_allclose(model.cluster_centers_, [X[labels == c].mean(0) for c in range(3)], atol=0.1)


def test_unlabelled_rows_are_clustered_too():
    X, y = planted(300)
    with pytest.warns(sl.DataWarning, match="no label"):
        model = sl.BregmanKMeans(random_state=0).fit(X, np.where(np.arange(300) < 100, y, np.nan))
    assert adjusted_rand_score(y[100:], model.labels_[100:]) > 0.85


def test_more_clusters_than_distinct_rows():
    X, y = np.tile(np.eye(3), (4, 1)), np.tile([0, 0, 1], 4)
    with pytest.warns(sl.DataWarning, match="of 5 clusters"):
        sl.BregmanKMeans(n_clusters=5, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="n_samples=12"):
        sl.BregmanKMeans(n_clusters=13).fit(X, y)
