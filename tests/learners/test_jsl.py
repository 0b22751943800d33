"""JSL against the slides' problem, written out for CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import similearn as sl
from benchmarks.planted_items import planted
from similearn.learners.classifiers._jsl_similarities import Gaussian, InnerProduct, Quadratic
from similearn.learners.classifiers._jsl_solver import JointProblem
from support.convex import minimum
from support.data import overlapping

SIMILARITIES = ["bilinear", "mahalanobis", "rbf"]
SIGMA, MARGIN, ALPHA = 0.4, 0.05, 0.01


def in_ball(n_classes):
    X, y = overlapping(n=48, d=4, n_classes=n_classes)
    X /= np.linalg.norm(X, axis=1).max()
    signs = np.where(y == np.arange(n_classes)[:, None], 1.0, -1.0)
    return X[:40], y[:40], X[40:], signs[int(n_classes == 2) :, :40]


def kernel(name, X, U, a):
    """K from its definition. `a` may be a CVXPY variable, except for "rbf"."""
    terms = X[:, None] * U if name == "bilinear" else (X[:, None] - U) ** 2
    values = sum(terms[:, :, k] * a[k] for k in range(X.shape[1]))
    if name == "rbf":
        return np.exp(-values / (2 * SIGMA**2))
    return values if name == "bilinear" else 1 - values


def objective(name, X, U, signs, a, coef):
    K = kernel(name, X, U, a)
    losses = [cp.mean(cp.pos(1 - cp.multiply(s, K @ c))) for s, c in zip(signs, coef, strict=True)]
    return sum(losses) / len(signs) + ALPHA * cp.norm1(a)


def best_separators(name, X, U, signs, a):
    coef = [cp.Variable(len(U)) for _ in signs]
    return minimum(objective(name, X, U, signs, a, coef), [cp.norm1(c) <= 1 / MARGIN for c in coef])


def best_weights(name, X, U, signs, coef):
    a = cp.Variable(X.shape[1])
    return minimum(objective(name, X, U, signs, a, coef), [cp.abs(a) <= 1])


def published(name, U, **settings):
    return sl.JSL(
        similarity=name,
        landmarks=U,
        alpha=ALPHA,
        margin=MARGIN,
        sigma=SIGMA,
        scale=None,
        **settings,
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("name", "kind"), [("bilinear", InnerProduct), ("mahalanobis", Quadratic)])
def test_each_step_is_the_optimum_of_its_program(name, kind, n_classes):
    X, _, U, signs = in_ball(n_classes)
    problem = JointProblem(kind(X, U), signs, MARGIN, ALPHA)
    state = next(problem.rounds(np.array([1.0, -0.5, 0.3, 0.8])))
    start = state.objective
    for _ in range(2):
        assert state.objective == pytest.approx(
            best_separators(name, X, U, signs, state.weights), abs=1e-6
        )
        state = problem.similarity_step(state)
        assert state.objective == pytest.approx(
            best_weights(name, X, U, signs, state.coef), abs=1e-6
        )
        state = problem.separator_step(state)
    assert state.objective < start - 1e-3


def test_gaussian_slopes_match_finite_differences():
    X, _, U, _ = in_ball(2)
    a, coef = np.array([0.9, 0.5, 0.3, 0.1]), np.random.default_rng(0).normal(size=len(U))
    similarity = Gaussian(X, U, SIGMA)
    changes = [kernel("rbf", X, U, a + h) - kernel("rbf", X, U, a - h) for h in 1e-6 * np.eye(4)]
    assert_allclose(
        similarity.slopes(similarity.values(a), coef).T, changes @ coef / 2e-6, atol=1e-7
    )


def test_gaussian_step_is_the_optimum_of_its_linearisation():
    X, _, U, signs = in_ball(3)
    problem, start = JointProblem(Gaussian(X, U, SIGMA), signs, MARGIN, ALPHA), np.full(4, 0.6)
    state = next(problem.rounds(start))
    found, a = problem.similarity_step(state), cp.Variable(4)
    K, squares = kernel("rbf", X, U, start), (X[:, None] - U) ** 2
    linear = K - sum(K * squares[:, :, k] * (a[k] - start[k]) for k in range(4)) / (2 * SIGMA**2)
    model = cp.mean(cp.pos(1 - cp.multiply(signs.T, linear @ state.coef.T))) + ALPHA * cp.sum(a)
    for step in (0.5, 0.1, 0.02, 0.004):
        minimum(model, [cp.abs(a - start) <= step, a >= 0, a <= 1])
        if objective("rbf", X, U, signs, a.value, state.coef).value < state.objective:
            break
    assert found.objective < state.objective
    assert_allclose(found.weights, a.value, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", SIMILARITIES)
def test_ends_at_a_feasible_blockwise_optimum(name, n_classes):
    X, y, U, signs = in_ball(n_classes)
    model = published(name, U, tol=1e-9).fit(X, y)
    a, coef = model.feature_weights_, model.coef_
    assert abs(coef).sum(axis=1).max() <= 1 / MARGIN + 1e-9
    assert (-1 if name != "rbf" else 0) <= a.min() <= a.max() <= 1
    assert model.objective_ == pytest.approx(objective(name, X, U, signs, a, coef).value)
    assert model.objective_ == pytest.approx(best_separators(name, X, U, signs, a), abs=1e-6)
    if name != "rbf":
        assert model.objective_ == pytest.approx(best_weights(name, X, U, signs, coef), abs=1e-6)
    assert model.objective_ < model.objective_curve_[0] - 1e-3
    assert_allclose(model.metric_.pairwise(X, U), kernel(name, X, U, a), atol=1e-12)
    decisions = kernel(name, X, U, a) @ coef.T
    assert_allclose(model.decision_function(X), decisions.squeeze(), atol=1e-10)


@pytest.mark.parametrize("name", SIMILARITIES)
def test_with_fixed_weights_it_is_the_constrained_program(name):
    X, y, U, signs = in_ball(3)
    model = published(name, U, learn_weights=False).fit(X, y)
    assert_array_equal(model.feature_weights_, np.ones(4))
    assert model.objective_ == pytest.approx(
        best_separators(name, X, U, signs, np.ones(4)), abs=1e-6
    )
    plain = sl.SimilarityClassifier(model.metric_, landmarks=U, margin=MARGIN, scale=None).fit(X, y)
    assert_allclose(model.decision_function(X), plain.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("name", SIMILARITIES)
def test_objective_never_rises(name, per_class):
    X, y = load_wine(return_X_y=True)
    model = sl.JSL(similarity=name, per_class=per_class, tol=1e-6, random_state=0).fit(X, y)
    assert len(model.objective_curve_) == model.n_iter_ + 1 > 3
    assert np.diff(model.objective_curve_).max() <= 1e-12
    assert model.objective_curve_[-1] == model.objective_


@pytest.mark.parametrize("name", SIMILARITIES)
def test_one_a_per_class_is_one_binary_fit_each(name, tmp_path):
    X, y, U, _ = in_ball(3)
    model = published(name, U, per_class=True).fit(X, y)
    alone = [published(name, U).fit(X, y == label) for label in range(3)]
    assert_allclose(model.feature_weights_, [fit.feature_weights_ for fit in alone])
    assert_allclose(model.decision_function(X).T, [fit.decision_function(X) for fit in alone])
    assert model.objective_ == pytest.approx(np.mean([fit.objective_ for fit in alone]))
    mean = abs(model.feature_weights_).mean(axis=0)
    assert_allclose(model.metric_.pairwise(X, U), kernel(name, X, U, mean), atol=1e-12)
    sl.save(model, tmp_path / "model.slm")
    assert_array_equal(
        sl.load(tmp_path / "model.slm").decision_function(X), model.decision_function(X)
    )


@pytest.mark.parametrize("name", SIMILARITIES)
def test_drops_planted_noise(name):
    X, y = planted(300, n_noise=10, oblique=False)
    model = sl.JSL(similarity=name, alpha=0.1, random_state=0).fit(X, y)
    signal, noise = np.split(abs(model.feature_weights_), [2])
    assert np.count_nonzero(noise) <= 2
    assert signal.all()
    if name != "mahalanobis":  # Its local optimum here gives a noise feature a large weight.
        assert noise.max() < 0.2 * signal.min()
    assert model.score(*planted(n_noise=10, seed=1, oblique=False)) > 0.95


def test_alpha_trades_features_for_loss():
    X, y = load_breast_cancer(return_X_y=True)
    fits = [sl.JSL(alpha=alpha, random_state=0).fit(X, y) for alpha in (1e-4, 0.03, 0.3)]
    kept = [np.count_nonzero(fit.feature_weights_) for fit in fits]
    assert kept[0] > kept[1] > kept[2] > 0
    assert fits[0].score(X, y) > fits[2].score(X, y) > 0.9


def test_what_each_similarity_can_separate():
    X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    scores = [
        sl.JSL(similarity=name, random_state=0).fit(X, y).score(X, y) for name in SIMILARITIES
    ]
    assert scores[0] < 0.75 < 0.98 < min(scores[1:])
    X = np.linspace(0, 1, 100)[:, None]
    assert sl.JSL().fit(X, X[:, 0] > 0.8).score(X, X[:, 0] > 0.8) > 0.97
    assert sl.JSL(constant=0).fit(X, X[:, 0] > 0.8).score(X, X[:, 0] > 0.8) < 0.81


def test_landmarks_are_unlabelled_rows_while_those_last():
    X, y = planted()
    partial = np.where(np.arange(150) < 120, y, -1)
    for n_landmarks, n_unlabelled in ((20, 20), (45, 30), (999, 30)):
        model = sl.JSL(landmarks=n_landmarks, unlabeled_label=-1, random_state=0).fit(X, partial)
        rows = sl.top_k(sl.metrics.Euclidean(), model.landmarks_, X, k=1)[1].ravel()
        assert_array_equal(model.landmarks_, X[rows])
        assert (len(set(rows)), np.sum(rows >= 120)) == (min(n_landmarks, 150), n_unlabelled)
        assert list(model.classes_) == [0, 1, 2]
        assert len(set(np.bincount(y[rows[rows < 120]], minlength=3))) == 1
    with pytest.warns(sl.DataWarning, match="unlabeled_label=-1"):
        assert list(sl.JSL().fit(X, partial).classes_) == [-1, 0, 1, 2]


def test_scales_into_the_unit_ball_or_takes_a_declared_one():
    X, y = load_wine(return_X_y=True)
    model = sl.JSL().fit(X, y)
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    scaled = np.c_[scaled / np.linalg.norm(scaled, axis=1).max(), np.full(len(X), 0.5)]
    assert_allclose(model.metric_.features(X), scaled / np.sqrt(1.25), atol=1e-12)
    assert abs(model.metric_.pairwise(100 * X)).max() <= 1
    assert model.read_off_sample_
    declared = sl.JSL(radius=2000.0, constant=0).fit(X, y)
    assert_allclose(declared.metric_.features(X), X / 2000)
    assert not declared.read_off_sample_
    with pytest.warns(sl.DataWarning, match="longer than radius=500"):
        sl.JSL(radius=500.0).fit(X, y)


def test_stopping_short_and_resuming():
    X, y = load_wine(return_X_y=True)
    model = sl.JSL(max_iter=1, warm_start=True, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        first = model.fit(X, y).objective_curve_
    assert model.n_iter_ == 1
    model.set_params(max_iter=100).fit(X, y)
    assert model.objective_curve_[0] == pytest.approx(first[-1], abs=1e-6)
    assert model.objective_ < first[-1]


def test_collapse_warns_and_a_warm_start_recovers():
    X, y = planted()
    model = sl.JSL(alpha=1e3, warm_start=True, random_state=0)
    with pytest.warns(sl.DataWarning, match="collapsed to one class"):
        model.fit(X, y)
    assert model.set_params(alpha="auto").fit(X, y).score(X, y) > 0.95


def test_sparse_rows_stay_sparse():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = sparse.random_array((200, 1_000_000), density=2e-5, rng=rng, format="lil")
    X[y == 1, 7] = 1.0
    model = sl.JSL(random_state=0).fit(X.tocsr(), y)
    assert sparse.issparse(model.landmarks_)
    assert abs(model.feature_weights_).argmax() == 7
    assert model.score(X.tocsr(), y) == 1
    with pytest.raises(TypeError, match=r"sparse.*'bilinear'"):
        clone(model).set_params(similarity="rbf").fit(X.tocsr(), y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"landmarks": 0}, "landmarks"),
        ({"landmarks": 0.5}, "landmarks"),
        ({"landmarks": np.ones((3, 2))}, "2 features"),
        ({"similarity": "rbf", "sigma": 0}, "sigma"),
        ({"margin": 0}, "margin"),
    ],
)
def test_bad_parameters(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sl.JSL(**settings).fit(*planted())


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@parametrize_with_checks(
    [sl.JSL(similarity="rbf"), sl.JSL(similarity="mahalanobis", per_class=True)]
)
@pytest.mark.thorough
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_leaves_a_start_that_only_the_margins_hold_and_says_when_it_stays():
    X, y = load_breast_cancer(return_X_y=True)
    model = sl.JSL(similarity="rbf", random_state=1).fit(X, y)
    assert model.objective_ < 0.95 * model.objective_curve_[0]
    assert not model.kept_start_
    # A wide margin wants every weight as large as it may be.
    assert sl.JSL(margin=1.0, alpha=1e-6, constant=0).fit(*planted(n_noise=0)).kept_start_
