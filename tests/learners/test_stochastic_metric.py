"""StochasticMetric against a plain loop of the same descent, and against CVXPY."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine

import similearn as sl
from benchmarks.planted_items import planted
from similearn import StochasticMetric
from similearn._kernels.stochastic import add_gradient
from similearn.learners.online._stochastic import Descent, Settings, kernel_points, new_state
from similearn.learners.online._stream import as_tuples
from similearn.optim.losses import MARGIN_LOSSES
from support.data import accuracy, outputs, overlapping
from support.oracles import numeric_gradient

KINDS = pytest.mark.parametrize("kind", ["distance", "similarity"])
FORMS = pytest.mark.parametrize("form", ["full", "low_rank", "diagonal"])
TUPLES = pytest.mark.parametrize("tuples", ["pairs", "triplets"])
CONTAINERS = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])


def instance(tuples, count=60, d=24):
    """Most entries are zero, so that most features sit out most steps."""
    rng = np.random.default_rng(0)
    X, labels = overlapping(30, d)
    X *= (rng.random(X.shape) < 0.08) | (np.arange(d) == np.arange(30)[:, None] % d)
    y = getattr(sl, f"sample_{tuples}")(labels, count, random_state=0)
    y = y.select(rng.permutation(count))
    return X, y._replace(weights=rng.uniform(0.5, 2, count))


def matrix_of(W, kind, form):
    if form != "low_rank":
        return W if form == "full" else np.diag(W[:, 0])
    U, V = (W, W) if kind == "distance" else np.split(W, 2)
    return U @ V.T


def loss_and_gradient(W, b, X, y, kind, form, loss="hinge", margin=0.3):
    """Σ weight · loss, and its gradients in W and in b."""
    M, total, in_M, in_b = matrix_of(W, kind, form), 0, 0, 0
    side = 1 if kind == "distance" else -1

    def apart(i, j):
        """The gradient in M of d², or of -s."""
        return np.outer(X[i] - X[j], X[i] - X[j]) if side == 1 else -np.outer(X[i], X[j])

    for t, (i, j, *far) in enumerate(y.indices):
        sign = 1 if far or y.similar[t] else -1
        A = apart(i, j) - apart(i, *far) if far else sign * apart(i, j)
        of_b = 0 if far or loss == "contrastive" else -sign * side
        level = np.sum(A * M) + of_b * b
        if loss == "contrastive":
            value, slope = (level, 1) if sign > 0 else MARGIN_LOSSES["hinge"](margin + level)
        else:
            value, slope = MARGIN_LOSSES[loss](margin + level)
        w = y.weights[t]
        total, in_M, in_b = total + w * value, in_M + w * slope * A, in_b + w * slope * of_b
    if form != "low_rank":
        return total, in_M if form == "full" else np.diag(in_M)[:, None], in_b
    if kind == "distance":
        return total, 2 * in_M @ W, in_b
    U, V = np.split(W, 2)
    return total, np.vstack([in_M @ V, in_M.T @ U]), in_b


def plain_descent(start, X, y, kind, form, loss, alpha, rate, size):
    W, b, squares, b_squares, suffered = start, float(kind == "distance"), 0, 0, 0
    for first in range(0, y.n_constraints, size):
        batch = y.select(slice(first, first + size))
        total, g, g_b = loss_and_gradient(W, b, X, batch, kind, form, loss)
        g, g_b, suffered = g / size, g_b / size, suffered + total
        squares, b_squares = squares + np.sum(g**2, axis=1, keepdims=True), b_squares + g_b**2
        shared = squares.mean() if (kind, form) == ("distance", "full") else squares
        step = rate / np.sqrt(np.where(shared > 0, shared, np.inf))
        W = (W - step * g + step * alpha * start) / (1 + step * alpha)
        b -= rate * g_b / np.sqrt(b_squares or 1)
        if (kind, form) == ("distance", "full"):
            values, axes = np.linalg.eigh(W)
            W = axes @ np.diag(np.maximum(values, 0)) @ axes.T
        elif (kind, form) == ("distance", "diagonal"):
            W = np.maximum(W, 0)
    return matrix_of(W, kind, form), b, suffered


def check_against_plain_descent(kind, form, tuples, container, loss):
    X, y = instance(tuples)
    rank = 3 if form == "low_rank" else None
    learner = StochasticMetric(
        kind=kind, form=form, n_components=rank, loss=loss, alpha=0.05, learning_rate=0.8,
        margin=0.3, batch_size=7, scale=None, max_iter=1, shuffle=False, random_state=0,
    ).fit(container(X), y)  # fmt: skip
    start = {"full": np.eye(24), "diagonal": np.ones((24, 1))}.get(form, learner.state_["prior"])
    M, b, suffered = plain_descent(start, X, y, kind, form, loss, 0.05, 0.8, 7)
    assert abs(M - matrix_of(start, kind, form)).max() > 0.1
    assert_allclose(learner.metric_.matrix(), M, atol=1e-9)
    assert learner.cumulative_loss_[-1] == pytest.approx(suffered)
    has_threshold = tuples == "pairs" and loss != "contrastive"
    assert learner.threshold_ == (pytest.approx(b) if has_threshold else None)


@KINDS
@FORMS
@TUPLES
@CONTAINERS
def test_equals_a_plain_loop(kind, form, tuples, container):
    check_against_plain_descent(kind, form, tuples, container, "hinge")


@FORMS
@pytest.mark.parametrize("loss", ["smooth_hinge", "squared_hinge", "logistic", "contrastive"])
def test_the_other_losses_equal_a_plain_loop(form, loss):
    check_against_plain_descent("distance", form, "pairs", sparse.csr_array, loss)


@KINDS
@FORMS
@TUPLES
def test_gradient_of_a_mini_batch_by_finite_differences(kind, form, tuples):
    X, y = instance(tuples, 8, 4)
    X = X + np.random.default_rng(2).normal(size=X.shape)
    shape = {"full": (4, 4), "diagonal": (4, 1)}.get(form, (4 if kind == "distance" else 8, 2))
    W = np.random.default_rng(1).normal(size=shape)
    is_symmetric = (kind, form) == ("distance", "full")
    W = W @ W.T if is_symmetric else W
    settings = Settings(form, kind == "distance", "logistic", 0.3, 0.0, 1.0, 8)
    descent = Descent(new_state(W, form, threshold=0.4), settings)
    add_gradient(
        descent.model, kernel_points(X), *as_tuples(y)[:3], np.empty(8), descent.gradient,
        descent.scratch,
    )  # fmt: skip

    def loss(W, b=0.4):
        return loss_and_gradient(W, b, X, y, kind, form, "logistic")[0]

    G, in_b = descent.gradient.parameters, descent.gradient.threshold
    assert_allclose((G + G.T) / 2 if is_symmetric else G, numeric_gradient(loss, W), atol=1e-6)
    assert_allclose(in_b, numeric_gradient(lambda b: loss(W, b[0]), np.array([0.4])), atol=1e-6)
    assert_array_equal(descent.model.parameters, W)


@KINDS
@TUPLES
@pytest.mark.parametrize("form", ["full", "diagonal"])
@pytest.mark.parametrize(
    ("loss", "batch_size", "slack"), [("hinge", 20, 1e-2), ("squared_hinge", 40, 1e-5)]
)
def test_approaches_the_optimum_that_cvxpy_finds(kind, form, tuples, loss, batch_size, slack):
    """A mini-batch of all 40 tuples has no noise."""
    X, labels = overlapping()
    y, alpha = getattr(sl, f"sample_{tuples}")(labels, 40, random_state=0), 0.1
    is_distance, b = kind == "distance", cp.Variable()
    if form == "full":
        M = cp.Variable((3, 3), PSD=is_distance)
    else:
        M = cp.diag(cp.Variable(3, nonneg=is_distance))

    def objective(M, b):
        def apart(column):
            A, B = X[y.indices[:, 0]], X[y.indices[:, column]]
            A, B = (A - B, A - B) if is_distance else (A, -B)
            return cp.sum(cp.multiply(A @ M, B), axis=1)

        if tuples == "triplets":
            levels = apart(1) - apart(2)
        else:
            levels = cp.multiply(2 * y.similar - 1, apart(1) - (b if is_distance else -b))
        return cp.mean(
            cp.pos(1 + levels) ** (1 if loss == "hinge" else 2)
        ) + alpha / 2 * cp.sum_squares(M - np.eye(3))

    optimum = cp.Problem(cp.Minimize(objective(M, b))).solve()
    learner = StochasticMetric(
        kind=kind, form=form, loss=loss, margin=1, alpha=alpha, batch_size=batch_size, scale=None,
        max_iter=1000, random_state=0,
    ).fit(X, y)  # fmt: skip
    assert objective(np.eye(3), float(is_distance)).value > optimum + 3 * slack
    reached = objective(learner.metric_.matrix(), learner.threshold_).value
    assert reached == pytest.approx(optimum, abs=slack)


@KINDS
@FORMS
@TUPLES
def test_chunks_cut_inside_a_mini_batch_equal_one_pass(kind, form, tuples, tmp_path):
    X, y = instance(tuples, 100)
    X = sparse.csr_array(X)
    learner = StochasticMetric(kind=kind, form=form, alpha=0.05, batch_size=8, random_state=0)
    whole = clone(learner).set_params(max_iter=1, shuffle=False).fit(X, y)
    for cut in (slice(1), slice(1, 3), slice(3, 16), slice(16, 61), slice(61, 100)):
        sl.save(learner.partial_fit(X, y.select(cut)), tmp_path / "model.slm")
        learner = sl.load(tmp_path / "model.slm")
    assert_allclose(learner.metric_.pairwise(X), whole.metric_.pairwise(X), atol=1e-7)
    assert_allclose(learner.cumulative_loss_, whole.cumulative_loss_)


VARIANTS = [
    {"form": "low_rank", "n_components": 3},
    {"form": "low_rank", "init": "random"},
    {"form": "diagonal"},
    {"n_components": 2},
    {"loss": "contrastive"},
    {"kind": "similarity"},
    {"kind": "similarity", "form": "low_rank", "n_components": 3, "loss": "logistic"},
    {"kind": "similarity", "form": "diagonal", "loss": "squared_hinge"},
]


@pytest.mark.parametrize("settings", VARIANTS, ids=lambda s: "-".join(map(str, s.values())))
@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X,
        lambda X: np.c_[X, np.full(len(X), 0.1), X[:, 0], X[:, 1] + X[:, 2]],
        lambda X: X * 1e-6,
        lambda X: X + 1e8,
        lambda X: X.astype(np.float32),
        lambda X: np.c_[X, np.random.default_rng(0).normal(size=(len(X), 90)) + X[:, [6]]],
        lambda X: np.r_[np.full((1, 13), 1e9), X[1:]],
        sparse.csr_array,
    ],
    ids=["raw", "redundant", "tiny", "shifted", "float32", "wide", "far row", "sparse"],
)
def test_variants_learn_on_wine(settings, spoil):
    X, y = load_wine(return_X_y=True)
    X, learner = spoil(X), StochasticMetric(random_state=0, **settings)
    assert accuracy(learner, X[::2], y[::2], X[1::2], y[1::2]) > 0.8


@KINDS
@pytest.mark.parametrize("form", ["low_rank", "diagonal"])
def test_very_wide_sparse_rows_take_little_memory(kind, form):
    rng, width, y = np.random.default_rng(0), 200_000, np.arange(1200) % 3
    telling = 100 + 6 * y[:, None] + rng.integers(6, size=(1200, 3))
    words = np.c_[telling, rng.integers(100, size=(1200, 30))]
    places = np.repeat(np.arange(1200), 33), 1000 * words.ravel()
    X = sparse.csr_array((np.ones(words.size), places), shape=(1200, width))
    rank = 4 if form == "low_rank" else None
    learner = StochasticMetric(kind=kind, form=form, n_components=rank, random_state=0)
    learner.fit(X[:30, ::1000], y[:30])  # Compiles.
    halves = X[:600], y[:600], X[600:], y[600:]
    tracemalloc.start()
    learned = accuracy(learner.fit(*halves[:2]).metric_, *halves)
    assert learner.score(*halves[2:]) > 0.75
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # Half of X as a dense array is 960 MB.
    assert learned > accuracy(sl.metrics.Cosine(), *halves) + 0.15


@KINDS
@pytest.mark.parametrize("form", ["low_rank", "diagonal"])
def test_steps_leave_alone_the_features_that_they_do_not_read(kind, form):
    X, y = instance("triplets")
    learner = StochasticMetric(kind=kind, form=form, alpha=0.1, batch_size=1, scale=None)
    learner.set_params(random_state=0).fit(X, y)
    before, descent = learner.state_["parameters"], learner._descent(learner.state_)
    descent.update(kernel_points(sparse.csr_array(X)), as_tuples(y.select([0, 1, 2])), np.empty(3))
    unread = np.resize(~X[y.indices[:3].ravel()].any(axis=0), len(before))
    assert_array_equal(descent.model.parameters[unread], before[unread])
    assert (descent.state()["parameters"][unread] != before[unread]).any()


@FORMS
def test_each_kind_has_its_own_methods(form):
    X, y = planted()
    distance, similarity = (
        StochasticMetric(kind=kind, form=form, random_state=0).fit(X, y)
        for kind in ("distance", "similarity")
    )
    assert not any(hasattr(distance, f"transform_{side}") for side in ("queries", "references"))
    assert not any(
        hasattr(similarity, name) for name in ("transform", "fit_transform", "components_")
    )
    products = outputs(similarity, X) @ similarity.transform_references(X).T
    assert_allclose(products, similarity.metric_.pairwise(X), atol=1e-12)
    frame = distance.set_output(transform="pandas").transform(X)
    assert np.linalg.norm(frame.iloc[0] - frame.iloc[1]) == pytest.approx(distance.metric_(*X[:2]))


def test_a_full_distance_is_cut_to_its_leading_eigenvectors():
    X, y = planted()
    whole, cut = (
        StochasticMetric(n_components=rank, alpha=0.01, scale=None, random_state=0).fit(X, y)
        for rank in (None, 2)
    )
    values, axes = np.linalg.eigh(whole.metric_.matrix())
    assert_allclose(cut.metric_.matrix(), axes[:, -2:] * values[-2:] @ axes[:, -2:].T, atol=1e-9)


def test_a_pass_without_loss_does_not_end_the_fit():
    X, y = planted(n_classes=2)
    with pytest.warns(sl.DataWarning, match="kept its starting metric"):
        learner = StochasticMetric(max_iter=3, random_state=0).fit(X + 100 * y[:, None], y)
    assert learner.n_iter_ == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "best"}, "kind"),
        ({"kind": "similarity", "loss": "contrastive"}, "for a distance"),
        ({"loss": "contrastive"}, "for pairs or labels"),
        ({"form": "diagonal", "n_components": 2}, "n_components cannot apply"),
        ({"form": "low_rank", "n_components": 0.5}, "not a share"),
    ],
)
def test_settings_that_do_not_go_together(settings, message):
    with pytest.raises(ValueError, match=message):
        StochasticMetric(**settings).fit(*instance("triplets"))


def test_the_form_cannot_change_in_mid_stream():
    learner = StochasticMetric().partial_fit(*planted())
    with pytest.raises(ValueError, match="form was 'full' when learning began"):
        learner.set_params(form="diagonal").partial_fit(*planted())
