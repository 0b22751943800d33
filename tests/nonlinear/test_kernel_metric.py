import warnings

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import KernelPCA
from sklearn.model_selection import GridSearchCV

import similearn as sl
from benchmarks.planted_items import planted
from similearn.metrics import (
    EditKernel,
    FunctionMetric,
    KernelSum,
    LinearKernel,
    LocalAlignmentKernel,
    MismatchKernel,
    PolynomialKernel,
    RBFKernel,
    SpectrumKernel,
    SubsequenceKernel,
)
from support.convex import minimum
from support.data import accuracy, overlapping, rings
from support.oracles import target_pairs
from support.properties import check_metric


@pytest.mark.parametrize("scale", ["auto", None])
@pytest.mark.parametrize(
    "learner",
    [
        sl.LMNN(tol=1e-6),
        sl.ITML(tol=1e-7, random_state=0),
        sl.SchultzJoachims(tol=1e-6),
        sl.NCA(tol=1e-9),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_linear_kernel_gives_the_linear_learner(learner, scale):
    (X, y), new = overlapping(n=45, d=4), overlapping(n=10, d=4, seed=1)[0]
    X, new = X * [1, 2, 3, 4] + 1e6, new * [1, 2, 3, 4] + 1e6
    wrapped = sl.KernelMetric(learner, kernel=LinearKernel(), scale=scale).fit(X, y)
    plain = learner.set_params(scale=scale).fit(X, y)
    assert_allclose(wrapped.metric_.pairwise(new, X), plain.metric_.pairwise(new, X), rtol=5e-3)
    assert wrapped.objective_ == pytest.approx(plain.objective_, rel=1e-4)


def test_reaches_the_optimum_in_the_kernels_own_feature_space():
    X, y = overlapping(d=2)
    a, b = X.T
    lifted = np.c_[a * a, b * b, 2**0.5 * a * b, 2**0.5 * a, 2**0.5 * b]
    kernel = PolynomialKernel(2)
    assert_allclose(kernel.pairwise(X), lifted @ lifted.T + 1)
    M = cp.Variable((5, 5), PSD=True)
    objective = 0
    for i, j in target_pairs(lifted, y, 3):
        near, far = lifted[i] - lifted[j], lifted[i] - lifted[y != y[i]]
        squares = cp.sum(cp.multiply(far @ M, far), axis=1)
        objective += (near @ M @ near + cp.sum(cp.pos(1 + near @ M @ near - squares))) / 2
    model = sl.KernelMetric(sl.LMNN(alpha=0, tol=1e-6), kernel=kernel, scale=None).fit(X, y)
    assert model.objective_ == pytest.approx(minimum(objective), rel=1e-4)


def test_coordinates_are_kernel_pca():
    X, y = overlapping(n=40)
    model = sl.KernelMetric(kernel=RBFKernel(1.0), n_axes=5, scale=None).fit(X, y)
    expected = KernelPCA(5, kernel="rbf", gamma=0.5).fit(X).transform(X + 0.3)
    assert_allclose(abs(model.metric_.features(X + 0.3)), abs(expected), atol=1e-9)
    images = model.transform(X)
    assert_allclose(model.metric_(X[0], X[1]), np.linalg.norm(images[0] - images[1]))


def test_nystrom_holds_a_sample_and_loses_little():
    (X, y), test = rings(600), rings(600, seed=1)
    model = sl.KernelMetric(landmarks=40, random_state=0).fit(X, y)
    assert len(model.metric_.maps[-1].landmarks) == 40
    assert accuracy(model.metric_, X, y, *test) > 0.98


@pytest.mark.parametrize(
    "kernel", [SpectrumKernel(1), [SpectrumKernel(1), SubsequenceKernel(2)]], ids=["one", "two"]
)
def test_string_kernels(kernel, tmp_path):
    def words(seed):
        """Whether "a" or "b" is the commoner, among many other letters."""
        letters = np.random.default_rng(seed).choice(list("aabbcdefghij"), (100, 24))
        return list(map("".join, letters)), (letters == "a").sum(1) > (letters == "b").sum(1)

    (X, y), test = words(0), words(1)
    model = sl.KernelMetric(kernel=kernel, random_state=0).fit(list(X), y)
    assert accuracy(model.metric_, X, y, *test) > 0.1 + accuracy(
        sl.metrics.Levenshtein(), X, y, *test
    )
    assert sl.PairVerifier(model, random_state=0).fit(X, y).metric_.input_kind == "string"
    sl.save(model, tmp_path / "model.slm")
    assert_array_equal(sl.load(tmp_path / "model.slm").transform(test[0]), model.transform(test[0]))


@pytest.mark.parametrize("kind", ["pairs", "triplets"])
def test_kernel_weights_are_optimal(kind):
    X, labels = overlapping(n=40)
    y = getattr(sl, f"sample_{kind}")(labels, 200, random_state=0)
    kernels = [LinearKernel(), RBFKernel(0.7), RBFKernel(2.0)]
    model = sl.KernelMetric(kernel=kernels, scale=None).fit(X, y)

    grams = np.array([kernel.pairwise(X) for kernel in kernels])
    own = np.einsum("kii->ki", grams)
    squares = own[:, :, None] + own[:, None] - 2 * grams
    rows = y.indices
    pairs = np.unique(np.sort(np.vstack([rows[:, :2], rows[:, [0, -1]]])), axis=0)
    squares /= squares[:, pairs[:, 0], pairs[:, 1]].mean(axis=1)[:, None, None]
    weights = cp.Variable(3, nonneg=True)
    near, far = (weights @ squares[:, rows[:, 0], rows[:, at]] for at in (1, -1))
    excess = (
        near - far if kind == "triplets" else cp.multiply(2 * y.similar - 1, near - cp.Variable())
    )
    minimum(cp.mean(cp.square(cp.pos(1 + excess))) + 1e-3 * cp.sum_squares(weights))
    assert_allclose(model.kernel_weights_, weights.value / weights.value.sum(), atol=2e-3)


def test_a_useless_kernel_gets_no_weight():
    X, y = planted(oblique=False)
    signal, noise = (
        FunctionMetric(lambda a, b, at=at: a[at] @ b[at], greater_is_closer=True)
        for at in (slice(2), slice(2, None))
    )
    model = sl.KernelMetric(kernel=[noise, signal], random_state=0).fit(X[:60], y[:60])
    assert model.kernel_weights_[1] > 0.9


@pytest.mark.parametrize(
    "kernel", [EditKernel(), MismatchKernel(alphabet_size=4), LocalAlignmentKernel()], ids=repr
)
def test_other_string_kernels_find_a_motif(kernel):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    flanks = ["".join(letters) for letters in rng.choice(list("ACGT"), (120, 4))]
    X = [flanks[i] + ("ACCAGTTA", "TGGTCAAT")[y[i]] + flanks[60 + i] for i in range(60)]
    with warnings.catch_warnings(action="ignore", category=sl.DataWarning):  # Some are indefinite.
        assert sl.KernelMetric(kernel=kernel).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.85


def test_tasks_are_refused():
    with pytest.raises(ValueError, match="learns one metric"):
        sl.KernelMetric(sl.SCML()).fit(*planted(), sample_task=np.arange(150) % 2)


def test_kernel_sum():
    X, kernels = overlapping()[0], [LinearKernel(), RBFKernel()]
    total = KernelSum(kernels, [2, 3])
    check_metric(total, X)
    assert_allclose(total.pairwise(X), 2 * X @ X.T + 3 * kernels[1].pairwise(X))
    with pytest.raises(ValueError, match="same items"):
        KernelSum([LinearKernel(), SpectrumKernel()])


def test_around_a_similarity():
    X, y = planted()
    model = sl.KernelMetric(sl.OASIS(), random_state=0).fit(X, y)
    assert not hasattr(model, "transform")
    products = model.transform_queries(X[:9]) @ model.transform_references(X).T
    assert_allclose(products, model.metric_.pairwise(X[:9], X), atol=1e-12)


def test_the_learners_parameters_can_be_searched():
    search = GridSearchCV(sl.KernelMetric(sl.LMNN()), {"learner__alpha": [1e6, 0.1]}, cv=2)
    assert search.fit(*planted()).best_params_ == {"learner__alpha": 0.1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learner": sl.SLLC()}, "metric on vectors"),
        ({"learner": sl.OncinaSebban()}, "metric on vectors"),
        ({"learner": sl.LMNN}, "metric on vectors"),
        ({"learner": sl.NCA()}, "NCA learns from labels"),
        ({"kernel": []}, "kernel must be"),
        ({"kernel": ["rbf", "best"]}, "kernel must be"),
    ],
)
def test_mistakes(settings, message):
    X, y = planted()
    with pytest.raises((TypeError, ValueError), match=message):
        sl.KernelMetric(**settings).fit(X, sl.sample_pairs(y, 100))
