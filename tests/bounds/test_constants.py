"""The constants against worst cases, and the counterexamples to two of the book's lemmas."""

import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from similearn import bounds
from similearn.bounds import HingeLoss
from similearn.bounds.partition_theorems import gaussian_distance
from similearn.bounds.rademacher_average import estimate_average
from similearn.metrics import RBFKernel

N, B, W = 40_000, 1.5, 2.0
CASES = list(itertools.product(["mahalanobis", "bilinear"], ["pairs", "triplets"]))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def into_ball(points, radius):
    return points / np.maximum(1, np.linalg.norm(points, axis=-1, keepdims=True) / radius)


def hinge(loss, M, points, sign):
    def score(a, b):
        if loss.form == "bilinear":
            return -np.einsum("ni,nij,nj->n", a, M, b)
        return np.einsum("ni,nij,nj->n", a - b, M, a - b)

    near = score(*points[:2])
    if loss.tuples == "triplets":
        return np.maximum(loss.margin + near - score(points[0], points[2]), 0)
    cut = loss.threshold if loss.form == "mahalanobis" else -loss.threshold
    return np.maximum(loss.margin + sign * (near - cut), 0)


@pytest.mark.parametrize(("form", "tuples"), CASES)
def test_hinge_constants_hold_and_are_nearly_reached(form, tuples):
    rng = np.random.default_rng(0)
    loss = HingeLoss(form=form, tuples=tuples, margin=0.7, threshold=0.4, radius=B)
    points, sign = B * unit(rng.normal(size=(3, N, 2))), rng.choice([-1, 1], N)
    left, right = unit(rng.normal(size=(2, N, 2)))
    M = W * np.einsum("ni,nj->nij", left, left if form == "mahalanobis" else right)
    values = hinge(loss, M, points, sign)
    assert 0.95 < values.max() / loss.loss_range(W) <= 1
    assert hinge(loss, 0 * M, points, sign).max() == pytest.approx(loss.loss_range(0))

    change = rng.normal(size=M.shape) * (rng.random((N, 1, 1)) < 0.5) + M
    change *= 1e-4 / np.linalg.norm(change, axis=(1, 2), keepdims=True)
    assert (
        0.65
        < abs(hinge(loss, M + change, points, sign) - values).max() / 1e-4 / loss.lipschitz
        <= 1
    )

    moved = into_ball(points + 1e-3 * unit(rng.normal(size=points.shape)), B)
    assert 0.4 < abs(hinge(loss, M, moved, sign) - values).max() / 1e-3 / loss.slope(W) <= 1


def test_gaussian_distance_is_that_of_the_feature_space():
    squared = 2 - 2 * RBFKernel(0.7)([0.0, 0.0], [0.3, 0.4])
    assert gaussian_distance(0.5, 0.7) ** 2 == pytest.approx(squared)


@pytest.mark.parametrize("similarity", ["bilinear", "mahalanobis", "rbf"])
def test_jsl_constants(similarity):
    def K(x, a, u):
        if similarity == "bilinear":
            return np.sum(x * a * u, axis=-1)
        squares = np.sum(a * (x - u) ** 2, axis=-1)
        return 1 - squares if similarity == "mahalanobis" else np.exp(-squares / (2 * 0.6**2))

    rng = np.random.default_rng(0)
    x, u = into_ball(2 * rng.normal(size=(2, N, 2)), B)
    a = rng.choice([0 if similarity == "rbf" else -1, 1], (N, 2))
    theorem = bounds.JSLBound(
        margin=1, n_features=2, similarity=similarity, sigma=0.6, radius=B, loss="hinge"
    )
    robust = theorem.robustness()
    assert 0.95 < abs(K(x, a, u)).max() / (robust.loss_range - 1) <= 1
    moved = into_ball(x + 1e-4 * unit(rng.normal(size=x.shape)), B)
    assert 0.9 < abs(K(moved, a, u) - K(x, a, u)).max() / 1e-4 / robust.slope <= 1

    values = K(x[:100, None], a[:1000], u[:1000])
    average = abs(rng.choice([-1, 1], (200, 100)) @ values / 100).max(axis=1).mean()
    assert 0.03 < 2 * average / theorem.terms(100)["complexity"] <= 1


@pytest.mark.parametrize("norm", ["frobenius", "trace", "l1", "l21"])
def test_rademacher_average_by_enumeration(norm):
    points = into_ball(np.random.default_rng(0).normal(size=(10, 3)), 1)
    sums = np.array(list(itertools.product([-1, 1], repeat=10))) @ points / 10
    exact = np.linalg.norm(sums, np.inf if norm[0] == "l" else 2, axis=1).mean()
    theorem = bounds.RademacherBound(max_norm=1, margin=1, norm=norm, n_features=3)
    estimate, error = estimate_average(points, theorem, 0.05, 20_000, 0)
    assert estimate / math.sqrt(10) == pytest.approx(exact, rel=0.02)
    assert exact < (estimate + error) / math.sqrt(10) <= theorem.terms(10)["complexity"] / 4


def test_estimated_average_allows_for_long_items_that_the_sample_missed():
    rng, n, rare = np.random.default_rng(0), 1000, 0.002
    theorem = bounds.RademacherBound(max_norm=1, margin=1)
    draws = rng.choice([-1, 0, 1], (3000, n), p=[rare / 2, 1 - rare, rare / 2])
    truth = abs(draws.sum(axis=1)).mean() / math.sqrt(n)
    results = np.array(
        [estimate_average(1.0 * row[:, None], theorem, 0.05, 100, 0) for row in draws[:200]]
    )
    assert np.mean(results[:, 0] < truth) > 0.3
    assert np.mean(results.sum(axis=1) < truth) <= 0.05
    assert np.median(results.sum(axis=1)) < 1


def argmin(objective):
    return minimize_scalar(objective, bounds=(0, 20), options={"xatol": 1e-10}).x


def test_lemma_8_12_is_false():
    # x = ±1 with different labels: two of the four ordered pairs cost [c - 4M]₊.
    threshold, alpha = 0.5, 8.0
    M = argmin(lambda M: max(threshold - 4 * M, 0) / 2 + alpha * M**2)
    assert pytest.approx(1 / 8, abs=1e-6) == M
    assert threshold / alpha < M <= HingeLoss(margin=0, threshold=threshold).max_norm(alpha)


@pytest.mark.parametrize(("n_reasonable", "move"), [(10, 0.108), (100, 0.0198)])
def test_lemma_8_32_is_false(n_reasonable, move):
    def fit(y, reasonable):
        return argmin(lambda M: np.maximum(1 - y * M * reasonable.mean(), 0).mean() + M**2)

    y, flipped = np.ones(100), np.r_[-1, np.ones(99)]
    claimed, before = 1 / 100, fit(y, y[:n_reasonable])
    assert before - fit(flipped, flipped[:n_reasonable]) == pytest.approx(move, abs=1e-6)
    assert move > claimed
    # With the reasonable points fixed, the claim holds and is reached.
    stability = bounds.SLLCBound(alpha=1, margin=1, method="stability").terms(100)["stability"]
    assert before - fit(flipped, y[:n_reasonable]) == pytest.approx(stability, abs=1e-6)


def test_error_of_the_estimated_average_by_hand():
    """One row of length ½ and 399 of zero: every draw of the signs gives ‖Σσx‖ = ½."""
    points = np.eye(400, 1) / 2
    theorem = bounds.RademacherBound(max_norm=1.0, margin=1.0)
    estimate, error = estimate_average(points, theorem, 2 / np.e**2, 16, 0)
    # ln(2/δ) = 2. The draws add ½·√(2·2/16) = ¼, and EZ - √(2·2·EZ) ≤ ¾ solves to (1 + √1.75)².
    assert estimate == pytest.approx(0.5 / 20)
    assert estimate + error == pytest.approx((1 + np.sqrt(1.75)) ** 2 / 20)
