"""RegularizedPairMetric against CVXPY, naive loops and its a priori bounds."""

import itertools
import tracemalloc
import warnings

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import similearn as sl
from benchmarks.planted_items import planted
from similearn import RegularizedPairMetric
from similearn._utils.parallel import Workers
from similearn.metrics import LinearKernel, Metric, PolynomialKernel, RBFKernel
from similearn.optim.all_tuples import AllPairs, AllTriplets, Distances, Similarities
from similearn.optim.losses import rounded_hinge
from similearn.optim.norms import FROBENIUS, L1, L21, TRACE
from similearn.optim.penalties import FrobeniusNorm
from similearn.optim.terms import inner
from similearn.optim.unconstrained import SplitEntries, SquaredEntries
from support.convex import assert_optimal, minimum
from support.data import accuracy, overlapping
from support.norms import NORMS, penalty
from support.oracles import numeric_gradient, squared_distances

FORMS, TUPLES = ("mahalanobis", "bilinear"), ("pairs", "triplets")
every_loss = pytest.mark.parametrize(("form", "tuples"), list(itertools.product(FORMS, TUPLES)))


def tiny(n=11):
    X, y = overlapping(n)
    return X * [0.5, 1, 3] + 0.3, y


def listed(X, y, form, tuples, margin, threshold):
    """Tuple t misses its margin by offsets[t] + ⟨matrices[t], M⟩."""

    def farness(i, j):
        return np.outer(X[i] - X[j], X[i] - X[j]) if form == FORMS[0] else -np.outer(X[i], X[j])

    offsets, matrices = [], []
    for i, j in itertools.product(range(len(y)), repeat=2):
        if tuples == "pairs":
            sign = 1 if y[i] == y[j] else -1
            offsets.append(margin + sign * (-threshold if form == FORMS[0] else threshold))
            matrices.append(sign * farness(i, j))
        elif i != j and y[i] == y[j]:
            for k in np.flatnonzero(y != y[i]):
                offsets.append(margin)
                matrices.append(farness(i, j) - farness(i, k))
    return np.array(offsets), np.reshape(matrices, (len(offsets), -1))


def objective(model, X, y, M):
    offsets, matrices = listed(X, y, model.form, model.tuples, model.margin, model.threshold)
    risk = cp.mean(cp.pos(offsets + matrices @ cp.vec(M, order="C")))
    return risk + model.alpha * penalty(model.penalty, M)


def optimum(model, X, y):
    M = cp.Variable((X.shape[1],) * 2, PSD=model.form == "mahalanobis")
    return minimum(objective(model, X, y, M))


def precise(**settings):
    defaults = {"alpha": 0.05, "margin": 0.7, "threshold": 1.5, "tol": 5e-5}
    return RegularizedPairMetric(**(defaults | settings))


@every_loss
@pytest.mark.parametrize("norm", NORMS)
def test_reaches_the_optimum(norm, form, tuples):
    X, y = tiny()
    model = precise(penalty=norm, form=form, tuples=tuples).fit(X, y)
    M, best = cp.Constant(model.metric_.matrix()), optimum(model, X, y)
    assert_optimal(model, objective(model, X, y, M).value, best, tolerance=5e-5)
    assert model.norm_ > 0.01
    assert model.norm_ == pytest.approx(penalty(norm.removeprefix("squared_"), M).value)
    assert model.duality_gap_ < 1e-3 * best

    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(max_iter=8).fit(X, y)
    early = objective(model, X, y, cp.Constant(model.metric_.matrix())).value
    assert model.objective_ == pytest.approx(early)
    assert 1e-6 < early - best <= model.duality_gap_


@every_loss
@pytest.mark.parametrize("norm", ["squared_frobenius", "frobenius", "trace"])
def test_kernel_form_reaches_the_optimum_in_the_feature_space(norm, form, tuples):
    X, y = tiny(9)
    X = X[:, :2]
    (u, v), root = X.T, np.sqrt(2)
    features = np.c_[u**2, v**2, root * u * v, root * u, root * v, np.ones(len(X))]
    model = precise(penalty=norm, form=form, tuples=tuples, kernel=PolynomialKernel(), tol=1e-4)
    assert model.fit(X, y).exact_kernel_
    assert_optimal(model, model.objective_, optimum(model, features, y), tolerance=1e-4)

    values = model.metric_.pairwise(X)
    farness = values**2 if form == "mahalanobis" else -values
    threshold = model.threshold if form == "mahalanobis" else -model.threshold
    risk = np.maximum(excesses(farness, y, tuples, model.margin, threshold), 0).mean()
    power = 2 if norm == "squared_frobenius" else 1
    assert model.objective_ == pytest.approx(risk + model.alpha * model.norm_**power)


@pytest.mark.parametrize("form", FORMS)
def test_wide_rows_reach_the_optimum_over_all_their_features(form):
    X, y = overlapping(n=6, d=14, n_classes=2)
    model = precise(form=form, alpha=2.0).fit(X, y)
    value = objective(model, X, y, cp.Constant(model.metric_.matrix())).value
    assert_optimal(model, value, optimum(model, X, y), tolerance=5e-5)


def test_the_books_hinge_without_a_margin():
    X, y = tiny()
    model = precise(margin=0.0, threshold=1.0).fit(X, y)
    value = objective(model, X, y, cp.Constant(model.metric_.matrix())).value
    assert_optimal(model, value, optimum(model, X, y), tolerance=5e-5)


@pytest.mark.parametrize("form", FORMS)
def test_separable_classes_at_a_minute_alpha_get_the_least_norm(form):
    X, y = overlapping(n=12, n_classes=2)
    X[:, 0] += 40 * (y - 0.5)
    model = precise(form=form, alpha=1e-9, tol=1e-4).fit(X, y)
    offsets, matrices = listed(X, y, form, "pairs", model.margin, model.threshold)
    M = cp.Variable((3, 3), PSD=form == "mahalanobis")
    least = minimum(1e3 * cp.norm(M, "fro"), [offsets + matrices @ cp.vec(M, order="C") <= 0]) / 1e3
    assert model.norm_ == pytest.approx(least, rel=1e-3)
    assert model.objective_ == pytest.approx(1e-9 * model.norm_**2, rel=1e-6, abs=0)
    assert model.objective_ - model.duality_gap_ <= 1e-9 * least**2 * (1 + 1e-5)


def excesses(farness, y, tuples, margin, threshold):
    same = y[:, None] == y
    if tuples == "pairs":
        return (margin + np.where(same, 1, -1) * (farness - threshold)).ravel()
    mates = same & ~np.eye(len(y), dtype=bool)
    parts = [margin + farness[i, mates[i], None] - farness[i, ~same[i]] for i in range(len(y))]
    return np.concatenate([part.ravel() for part in parts])


def loss_and_point(X, y, form, tuples, width, workers):
    values = (Distances if form == "mahalanobis" else Similarities)(X)
    point = np.random.default_rng(1).integers(-2, 3, (X.shape[1],) * 2) / 4
    arguments = values, y, 0.5, width, 1e-3, workers
    loss = AllPairs(*arguments, threshold=1.0) if tuples == "pairs" else AllTriplets(*arguments)
    return loss, point if form == "mahalanobis" else point.ravel()


@every_loss
@pytest.mark.parametrize("width", [0.25, 1e-7])
def test_blocks_and_sorting_agree_with_listing_every_tuple(form, tuples, width):
    """Over several blocks, with tied values, and with a class of one."""
    X, y = overlapping(n=400 if tuples == "triplets" else 600, n_classes=25)
    X, y[0] = np.round(2 * X) / 2, 25
    with Workers(2) as workers:
        loss, point = loss_and_point(X, y, form, tuples, width, workers)
        value, (exact, slope, slack) = loss(point)[0], loss.tangent(point)
    is_distance = form == "mahalanobis"
    farness = (
        squared_distances(X, point.T @ point) if is_distance else -X @ point.reshape(3, 3) @ X.T
    )
    excess = excesses(farness, y, tuples, 0.5, 1.0)
    rounded, duals = rounded_hinge(excess, width)
    assert exact == pytest.approx(np.maximum(excess, 0).mean(), rel=1e-10)
    assert value == pytest.approx(rounded.mean(), rel=1e-10)
    assert exact - slack == pytest.approx(np.mean(duals * excess), rel=1e-10)
    at_zero = np.mean(duals * excesses(0 * farness, y, tuples, 0.5, 1.0))
    assert exact - slack - inner(slope, point) == pytest.approx(at_zero, rel=1e-7)


@every_loss
def test_gradients(form, tuples):
    with Workers(1) as workers:
        loss, point = loss_and_point(*overlapping(n=300), form, tuples, 0.3, workers)
        assert_allclose(loss(point)[1], numeric_gradient(lambda p: loss(p)[0], point), atol=1e-6)


@pytest.mark.parametrize(
    ("term", "shape"),
    [(FrobeniusNorm(0.3), (2, 3)), (SquaredEntries(0.3), 9)]
    + [(SplitEntries(0.3, norm, 3), 9) for norm in (FROBENIUS, L1, L21, TRACE)],
)
def test_gradients_of_the_norms(term, shape):
    point = 0.2 * np.random.default_rng(0).normal(size=shape)
    assert_allclose(term(point)[1], numeric_gradient(lambda p: term(p)[0], point), atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_a_linear_kernel_changes_nothing(form):
    (X, y), new = tiny(30), np.random.default_rng(1).normal(size=(9, 3))
    expected = precise(form=form).fit(X, y).metric_.pairwise(new)
    for items in (X, sparse.csr_array(X)):
        model = precise(form=form, kernel=LinearKernel()).fit(items, y)
        assert_allclose(model.metric_.pairwise(new), expected, atol=5e-3)


@every_loss
@pytest.mark.parametrize("norm", NORMS)
def test_the_norm_is_within_its_a_priori_bound(norm, form, tuples):
    """Two opposite points come close to the bound, so one that was wrong would be exceeded."""
    X, y = np.array([[1.0], [1.0], [-1.0], [-1.0]]), np.array([0, 0, 1, 1])
    shares, threshold = [], 2.0 if form == "mahalanobis" else 0.0
    for alpha in (0.3, 0.9, 1.9, 3.9, 8.0):
        model = RegularizedPairMetric(penalty=norm, form=form, tuples=tuples, alpha=alpha)
        model.set_params(threshold=threshold)
        with warnings.catch_warnings(action="ignore", category=sl.DataWarning):
            model.fit(X, y)
        at_zero = model.margin + model.threshold_
        bound = np.sqrt(at_zero / (2 * alpha)) if norm == "squared_frobenius" else at_zero / alpha
        shares.append(model.norm_ / bound)
    assert 0.4 < max(shares) <= 1.01


@pytest.mark.parametrize("kernel", [None, RBFKernel(2.0)])
def test_rows_are_shortened_to_the_radius_and_not_divided(kernel):
    X, y = tiny(30)
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    radius = np.quantile(lengths, 0.8)
    clipped = X * np.minimum(1, radius / lengths)
    model = precise(radius=radius, kernel=kernel, alpha=0.01).fit(X, y)
    plain = precise(kernel=kernel, alpha=0.01).fit(clipped, y)
    assert_allclose(model.metric_.pairwise(X), plain.metric_.pairwise(clipped), atol=5e-3)
    assert_allclose(pdist(model.transform(X)), pdist(plain.transform(clipped)), atol=5e-3)
    assert (model.read_off_sample_, plain.read_off_sample_) == ((), ("the radius",))
    with pytest.warns(sl.DataWarning, match="declare a larger radius"):
        model.set_params(radius=radius / 3).fit(X, y)


@pytest.mark.parametrize("norm", ["squared_frobenius", "trace"])
def test_auto_follows_the_declared_radius_and_never_the_sample(norm):
    X, y = planted()
    model = RegularizedPairMetric(penalty=norm, radius=15.0)
    expected, alpha = model.fit(X, y).metric_.pairwise(X), model.alpha_
    assert model.fit(X / 2, y).alpha_ == alpha
    for unit in (1e-6, 1e6):
        model.set_params(radius=15 * unit).fit(unit * X, y)
        assert_allclose(model.metric_.pairwise(unit * X), expected, atol=0.03)


class SharedLetters(Metric):
    input_kind, greater_is_closer, symmetric = "string", True, True

    def _paired(self, queries, references):
        return np.array([len(set(a) & set(b)) for a, b in zip(queries, references, strict=True)])

    def _pairwise(self, queries, references):
        return np.array([[float(len(set(a) & set(b))) for b in references] for a in queries])


def test_a_kernel_on_strings():
    words, y = ["ax", "ay", "az", "bx", "by", "bz"], [0, 0, 0, 1, 1, 1]
    model = RegularizedPairMetric(kernel=SharedLetters()).fit(words, y)
    assert model.metric_("axy", "az") < 0.5 * model.metric_("axy", "bxy")
    assert len(model.transform(["ab"])) == 1
    assert not hasattr(model, "feature_weights_")
    with pytest.raises(ValueError, match="radius=None"):
        model.set_params(radius=1.0).fit(words, y)


def test_a_sample_of_landmarks_and_a_fitted_width_are_declared():
    X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    model = RegularizedPairMetric(kernel="rbf", landmarks=30, random_state=0).fit(X, y)
    assert not model.exact_kernel_
    assert model.read_off_sample_ == ("the radius", "the kernel's width")
    assert model.score(X, y) > 0.95


@every_loss
def test_learns_at_its_defaults_on_any_number_of_threads(form, tuples):
    X, y = planted(700)
    one, two = (RegularizedPairMetric(form=form, tuples=tuples, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.metric_.matrix(), two.metric_.matrix())
    assert accuracy(one.metric_, X, y, *planted(seed=1)) > 0.9
    assert hasattr(one, "transform") == hasattr(one, "components_") == (form == "mahalanobis")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("norm", ["l1", "l21"])
def test_sparse_norms_drop_exactly_the_features_that_the_optimum_drops(norm, form):
    X, y = planted(n=24, n_classes=2, oblique=False)
    X /= X.std(axis=0)
    model = precise(penalty=norm, form=form, alpha=0.6 if form == "mahalanobis" else 0.15).fit(X, y)
    M = cp.Variable((6, 6), PSD=form == "mahalanobis")
    minimum(objective(model, X, y, M))
    is_kept = abs(M.value).max(axis=0) > 1e-6
    assert 0 < is_kept.sum() < 6
    assert_array_equal(model.metric_.matrix().any(axis=0), is_kept)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("norm", NORMS)
def test_a_collapse_warns(norm, form):
    with pytest.warns(sl.DataWarning, match="collapsed to zero"):
        model = RegularizedPairMetric(penalty=norm, form=form, alpha=1e14).fit(*tiny())
    assert model.norm_ < 1e-12


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("form", FORMS)
def test_warm_start_resumes(form):
    X, y = planted()
    model = RegularizedPairMetric(form=form, radius=20.0, warm_start=True).fit(X, y)
    best = model.objective_
    cold = RegularizedPairMetric(form=form, radius=20.0, max_iter=1).fit(X, y)
    assert (
        abs(model.set_params(max_iter=1).fit(X, y).objective_ - best)
        < (cold.objective_ - best) / 20
    )
    with pytest.raises(ValueError, match="warm_start"):
        model.fit(X[:, :3], y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("tuples", TUPLES)
def test_memory_is_linear_in_the_rows(tuples):
    model = RegularizedPairMetric(tuples=tuples, max_iter=1, n_jobs=1).fit(*tiny())
    tracemalloc.start()
    model.fit(*overlapping(n=2500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6  # One value for each pair takes 50 MB.


@pytest.mark.parametrize("norm", ["l1", "l21"])
def test_wide_rows_are_refused_under_a_norm_that_needs_the_features(norm, monkeypatch):
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "4e9")
    with pytest.raises(MemoryError, match=r"20000 x 20000.*Frobenius"):
        RegularizedPairMetric(penalty=norm).fit(*overlapping(n=9, d=20_000))


def test_a_similarity_refuses_rows_that_are_all_but_parallel():
    X, y = tiny()
    with pytest.raises(ValueError, match="Centre X"):
        RegularizedPairMetric(form="bilinear").fit(X + 1e8, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty": "l2"}, "penalty"),
        ({"form": "full"}, "form"),
        ({"tuples": "quadruplets"}, "tuples"),
        ({"kernel": "poly"}, "kernel"),
        ({"kernel": LinearKernel(), "penalty": "l1"}, "depends on the basis"),
        ({"landmarks": 0}, "landmarks"),
        ({"alpha": 0}, "alpha"),
        ({"alpha": 1e-200}, "Rescale X"),
        ({"margin": -1}, "margin"),
        ({"margin": 0, "tuples": "triplets"}, "margin"),
        ({"threshold": -1}, "threshold"),
        ({"threshold": "learned"}, "threshold"),
        ({"radius": 0}, "radius"),
        ({"radius": 1e200}, "radius"),
    ],
)
def test_bad_parameters_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        RegularizedPairMetric(**settings).fit(*tiny())


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@pytest.mark.parametrize(
    "settings", [{}, {"form": "bilinear"}, {"kernel": "rbf", "landmarks": 10, "random_state": 0}]
)
@pytest.mark.thorough
def test_scikit_learn_checks(settings):
    check_estimator(RegularizedPairMetric(**settings), on_skip=None)


@pytest.mark.parametrize(
    "settings", [{"kernel": "rbf"}, {"form": "bilinear", "tuples": "triplets", "radius": 15.0}]
)
def test_variants_are_saved_whole(settings, tmp_path):
    X, y = planted(60)
    model = sl.RegularizedPairMetric(**settings).fit(X, y)
    sl.save(model, tmp_path / "model.slm")
    loaded = sl.load(tmp_path / "model.slm")
    assert (loaded.metric_.pairwise(X) == model.metric_.pairwise(X)).all()
    assert sl.bounds.uniform(loaded, X, y).bound == sl.bounds.uniform(model, X, y).bound
