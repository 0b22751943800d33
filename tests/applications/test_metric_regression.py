"""LocalMetricRegression and STRESS."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import similearn as sl
from similearn.evaluation import stress
from similearn.metrics import Euclidean, RegionalMahalanobis
from support.convex import assert_optimal, minimum, squares
from support.properties import check_metric

FACTORS = np.random.default_rng(9).normal(size=(2, 3, 3))


def measured(n_pairs=200, noise=0.0, seed=0):
    """Close pairs in two clouds, each with a metric of its own."""
    rng, cloud = np.random.default_rng(seed), np.arange(n_pairs) % 2
    first, steps = (
        rng.normal(size=(n_pairs, 3)) + 20 * cloud[:, None],
        rng.normal(size=(n_pairs, 3)),
    )
    values = np.linalg.norm(FACTORS[cloud] @ steps[:, :, None], axis=(1, 2))
    values *= rng.lognormal(0, noise, n_pairs)
    rows = np.arange(2 * n_pairs).reshape(2, -1).T
    y = sl.Pairs(rows, n_samples=2 * n_pairs, values=values, weights=rng.uniform(1, 2, n_pairs))
    return np.r_[first, first + steps], y


def test_planted_matrices_are_recovered():
    X, y = measured()
    metric = sl.LocalMetricRegression(n_clusters=2, tol=1e-5, random_state=0).fit(X, y).metric_
    assert_allclose(metric.matrices()[metric.regions(X[:2])], FACTORS.mT @ FACTORS, atol=1e-3)
    assert stress(metric, *measured(seed=1)) < 1e-3 < 0.2 < stress(Euclidean(), X, y)


@pytest.mark.parametrize(("prior", "alpha"), [("zero", 0.02), ("zero", 0), ("global", 0.05)])
def test_each_matrix_is_the_optimum(prior, alpha):
    X, y = measured(60, noise=0.4)
    rows = np.r_[y.indices, [[0, 1], [2, 3]]]  # These straddle the regions.
    y = sl.Pairs(rows, n_samples=120, values=[*y.values, 30, 40], weights=[*y.weights, 0.01, 0.01])
    model = sl.LocalMetricRegression(
        n_clusters=2,
        prior=prior,
        alpha=alpha,
        scale=None,
        tol=1e-6,
        max_iter=20_000,
        random_state=0,
    ).fit(X, y)
    matrices, regions = model.metric_.matrices(), model.metric_.regions(X)[rows]
    ratios = y.values**2 / np.sum((X[rows[:, 0]] - X[rows[:, 1]]) ** 2, axis=1)
    priors = np.array([matrices[2], matrices[2], np.median(ratios) * np.eye(3)]) * (
        prior == "global"
    )
    parts = [(regions == 0).all(axis=1), (regions == 1).all(axis=1), np.ones(62, bool)]

    def objective(M):
        return sum(
            y.weights[own]
            @ cp.abs(squares(X, rows[own], M[k]) - y.values[own] ** 2)
            / y.weights[own].sum()
            + alpha * cp.sum_squares(M[k] - priors[k])
            for k, own in enumerate(parts)
        )

    best = minimum(objective([cp.Variable((3, 3), PSD=True) for _ in parts]))
    assert_optimal(model, objective([*map(cp.Constant, matrices)]).value, best)


def test_the_metric_takes_the_global_matrix_across_regions():
    rng = np.random.default_rng(0)
    X, factors, P = rng.normal(size=(30, 4)), rng.normal(size=(4, 2, 3)), rng.normal(size=(3, 4))
    metric = RegionalMahalanobis(factors, X[:3], projection=P)
    regions = np.linalg.norm((X[:, None] - X[:3]) @ P.T, axis=2).argmin(axis=1)
    used = np.where(regions[:, None] == regions, regions, 3)
    expected = np.linalg.norm(factors[used] @ P @ (X[:, None] - X)[..., None], axis=(2, 3))
    assert_allclose(metric.pairwise(X), expected, atol=1e-9)
    check_metric(metric, X)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X * 1e-6,
        lambda X: X * [1e6, 1, 1e-3] + 1e8,
        lambda X: np.c_[X, np.full(len(X), 0.1), X[:, 0], X[:, 0] + X[:, 1]],
        lambda X: pd.DataFrame(X.astype(np.float32), columns=list("Lab")),
    ],
)
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_and_redundant_columns(change, unit):
    (X, y), (X_new, y_new) = measured(noise=0.05), measured(seed=1)
    y = sl.Pairs(y.indices, n_samples=len(y), values=y.values * unit)
    model = sl.LocalMetricRegression(n_clusters=2, random_state=0).fit(change(X), y)
    assert stress(model, change(X_new), y_new) < 0.1
    ours = model.metric_.paired(change(X_new)[:200], change(X_new)[200:])
    assert np.median(ours / y_new.values) == pytest.approx(unit, rel=0.05)


def test_one_feature_many_features_and_empty_regions():
    X, y = measured(20)
    wide = np.c_[X, np.random.default_rng(0).normal(size=(40, 60))]
    for items, n_clusters in ((X[:, :1], "auto"), (wide, "auto"), (X, 100)):
        model = sl.LocalMetricRegression(n_clusters=n_clusters, random_state=0).fit(items, y)
        assert stress(model, items, y) <= stress(Euclidean(), items, y) + 1e-9


def test_alpha_is_tuned_by_the_score():
    X, y = measured(400, noise=0.2)
    model = sl.LocalMetricRegression(random_state=0)
    search = GridSearchCV(model, {"alpha": [1e6, "auto"]}, cv=sl.ComponentKFold(2)).fit(X, y)
    stiff, free = search.cv_results_["mean_test_score"]
    assert free > max(0.8, stiff + 0.05)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (None, "learns from distances"),
        ([1, -1], "pair 1"),
        ([0, 0], "zero"),
        (["a", "b"], "number"),
    ],
)
def test_useless_measurements(values, message):
    with pytest.raises(ValueError, match=message):
        sl.LocalMetricRegression().fit(
            np.eye(3), sl.Pairs([[0, 1], [1, 2]], n_samples=3, values=values)
        )


def test_useless_items():
    y = sl.Pairs([[0, 1], [2, 3]], n_samples=4, values=[1, 2])
    with pytest.raises(ValueError, match="equal items"):
        sl.LocalMetricRegression().fit([[0.0], [0.0], [1.0], [1.0]], y)
    with pytest.raises(TypeError, match="sparse"):
        sl.LocalMetricRegression().fit(sparse.eye_array(4), y)
    with pytest.raises(ValueError, match="similarity"):
        stress(sl.metrics.Cosine(), np.eye(4), y)


def test_stress_is_the_published_index():
    X, y = measured(noise=0.3)
    y, ours = (
        sl.Pairs(y.indices, n_samples=400, values=y.values),
        Euclidean().paired(X[:200], X[200:]),
    )
    factor = np.sum(ours**2) / np.sum(ours * y.values)
    expected = np.sqrt(np.sum((ours - factor * y.values) ** 2) / np.sum((factor * y.values) ** 2))
    assert stress(Euclidean(), X, y) == pytest.approx(expected)
