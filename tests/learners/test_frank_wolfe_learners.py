"""MMC, DML-eig and BoostMetric."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.special import softmax
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import similearn as sl
from benchmarks.planted_items import planted
from support.convex import assert_optimal, excess, matrix_variable, minimum, squares, tiny

EXACT = {"scale": None, "tol": 1e-6}


def weighted_squares(X, y, M, *, similar):
    chosen = y.similar == similar
    return y.weights[chosen], squares(X, y.indices[chosen], M)


def budget(X, y, M, alpha):
    weights, values = weighted_squares(X, y, M, similar=True)
    return weights @ values + alpha * cp.trace(M)


def floor(X, y, M, alpha):
    """For any scale of M; at a budget of 1, this is M ⪰ cI."""
    identity = np.eye(X.shape[1])
    c = alpha * len(identity) / budget(X, y, identity, alpha).value ** 2
    return M >> c * budget(X, y, M, alpha) * identity


def spread(X, y, M):
    weights, values = weighted_squares(X, y, M, similar=False)
    return weights @ cp.sqrt(values)


@pytest.mark.parametrize("alpha", [0, 30])
@pytest.mark.parametrize("seed", range(3))
def test_mmc_reaches_the_optimum(seed, alpha):
    (X, y), M = tiny("pairs", seed, d=4), matrix_variable(4)
    best = minimum(-spread(X, y, M), [budget(X, y, M, alpha) == 1, floor(X, y, M, alpha)])
    model = sl.MMC(alpha=alpha, **EXACT).fit(X, y)
    assert_optimal(model, -spread(X, y, model.metric_.matrix()).value, best, sign=-1)
    assert budget(X, y, model.metric_.matrix(), alpha).value == pytest.approx(1)


@pytest.mark.parametrize("alpha", [0, 30])
@pytest.mark.parametrize("seed", range(3))
def test_diagonal_mmc_reaches_the_optimum_of_the_papers_form(seed, alpha):
    X, y = tiny("pairs", seed, d=4)

    def objective(M):
        return budget(X, y, M, alpha) - cp.log(spread(X, y, M))

    variable = matrix_variable(4, "diagonal")
    best = minimum(objective(variable), [floor(X, y, variable, alpha)])
    model = sl.MMC(form="diagonal", alpha=alpha, **EXACT).fit(X, y)
    assert_optimal(model, objective(model.metric_.matrix()).value, best, sign=-1)


@pytest.mark.parametrize("form", ["full", "diagonal"])
@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_mmc_improves_k_means(load, form):
    X, labels = load(return_X_y=True)
    X, first = np.unique(X, axis=0, return_index=True)
    pairs = sl.sample_pairs(labels[first], 150, random_state=0)
    plain, learned = (
        sl.MetricClustering(metric, n_clusters=3, constrain=False, random_state=0).fit(X, pairs)
        for metric in (None, sl.MMC(form=form))
    )
    scores = [adjusted_rand_score(labels[first], model.labels_) for model in (plain, learned)]
    assert scores[1] > scores[0] + 0.1


@pytest.mark.parametrize("temperature", [0, 0.05, 1])
@pytest.mark.parametrize(("seed", "alpha"), [(0, 0), (1, 0), (2, 10)])
def test_dml_eig_reaches_the_optimum(seed, alpha, temperature):
    (X, y), variable = tiny("pairs", seed, d=4), matrix_variable(4)
    mu = temperature / y.weights[y.similar].sum()

    def minus_minimum(M):
        weights, values = weighted_squares(X, y, M, similar=False)
        if not temperature:
            return -cp.min(values)
        return mu * cp.log_sum_exp(np.log(weights / weights.sum()) - values / mu)

    limits = [budget(X, y, variable, alpha) == 1, floor(X, y, variable, alpha)]
    best = minimum(100 * minus_minimum(variable), limits) / 100
    model = sl.DMLEig(temperature=temperature, alpha=alpha, **EXACT).fit(X, y)
    assert_optimal(model, minus_minimum(model.metric_.matrix()).value, best, sign=-1)
    assert budget(X, y, model.metric_.matrix(), alpha).value == pytest.approx(1)


@pytest.mark.parametrize(
    "learner", [sl.MMC(), sl.MMC(form="diagonal"), sl.DMLEig(), sl.DMLEig(temperature=0)], ids=repr
)
def test_the_gap_holds_far_from_the_optimum(learner):
    X, labels = planted(n_classes=8)
    y = sl.sample_pairs(labels, 300, random_state=0)
    best = learner.set_params(tol=1e-7, max_iter=1000).fit(X, y).objective_
    with pytest.warns(ConvergenceWarning):
        learner.set_params(max_iter=1).fit(X, y)
    assert 0 < abs(learner.objective_ - best) <= learner.duality_gap_
    assert 1e-7 < learner.residual_ < 1
    cold = learner.set_params(max_iter=1000).fit(X, y).n_iter_
    assert learner.set_params(warm_start=True, tol=1e-2).fit(X, y).n_iter_ < cold


def boost_objective(X, y, M, alpha, loss="exponential"):
    levels = excess(X, y, M, margin=0)
    if loss == "logistic":
        return y.weights @ cp.logistic(levels) + alpha * cp.trace(M)
    return cp.log_sum_exp(levels + np.log(y.weights)) + alpha * cp.trace(M)


@pytest.mark.parametrize("loss", ["exponential", "logistic"])
@pytest.mark.parametrize("alpha", ["auto", 0.05])
@pytest.mark.parametrize("kind", ["triplets", "quadruplets"])
def test_totally_corrective_boosting_reaches_the_optimum(kind, alpha, loss):
    X, y = tiny(kind, seed=1)
    model = sl.BoostMetric(loss=loss, alpha=alpha, **EXACT).fit(X, y)
    assert alpha == "auto" or model.alpha_ == pytest.approx(alpha)
    best = minimum(boost_objective(X, y, matrix_variable(3), model.alpha_, loss))
    found = boost_objective(X, y, model.metric_.matrix(), model.alpha_, loss).value
    assert_optimal(model, found, best)


def test_stage_wise_boosting_follows_the_published_rounds():
    X, y = tiny("triplets", seed=1, n=30, d=5, m=100)
    near, far = (X[y.indices[:, 0]] - X[y.indices[:, side]] for side in (1, 2))
    A = far[:, :, None] * far[:, None] - near[:, :, None] * near[:, None]
    M, alpha = np.zeros((5, 5)), 0.01
    for _ in range(4):
        u = softmax(np.log(y.weights) - np.sum(A * M, axis=(1, 2)))
        v = np.linalg.eigh(np.tensordot(u, A, 1))[1][:, -1]
        H = A @ v @ v
        M += brentq(lambda w, H=H, u=u: (H - alpha) @ (u * np.exp(-w * H)), 0, 2) * np.outer(v, v)
    model = sl.BoostMetric(totally_corrective=False, alpha=alpha, max_iter=4, **EXACT)
    with pytest.warns(ConvergenceWarning):
        assert_allclose(model.fit(X, y).metric_.matrix(), M, atol=1e-7 * M.max())

    stage_wise = model.set_params(max_iter=2000, tol=1e-3).fit(X, y).objective_
    best = model.set_params(totally_corrective=True).fit(X, y).objective_
    assert best < stage_wise < boost_objective(X, y, M, alpha).value
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_iter=3, tol=1e-12).fit(X, y)
    assert 0 < model.objective_ - best <= model.residual_


def test_a_warm_start_that_is_worse_than_zero_is_not_kept():
    X, y = tiny("triplets", seed=1, n=30, d=5, m=100)
    model = sl.BoostMetric(totally_corrective=False, alpha=0.5)
    cold = model.fit(X, y).objective_
    model.set_params(alpha=0.001).fit(X / 30, y)
    assert model.set_params(alpha=0.5, warm_start=True).fit(X, y).objective_ == pytest.approx(cold)


@pytest.mark.parametrize("totally_corrective", [True, False])
def test_separable_triplets_have_no_minimum_unless_alpha_is_auto(totally_corrective):
    X, labels = planted(30, n_noise=30)
    triplets = sl.sample_triplets(labels, 60, random_state=0)
    model = sl.BoostMetric(totally_corrective=totally_corrective)
    assert model.fit(X, triplets).score(X, triplets) > 0.9
    with pytest.warns(sl.DataWarning, match="no minimum"):
        assert model.set_params(alpha=1e-7).fit(X, triplets).score(X, triplets) == 1
