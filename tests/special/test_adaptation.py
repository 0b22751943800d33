import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

import similearn as sl
from benchmarks.planted_items import planted
from similearn.metrics import Euclidean, RBFKernel
from support.convex import LOSSES, assert_optimal, excess, matrix_variable, minimum, squares, tiny
from support.data import accuracy, overlapping


def hinges(values, is_similar, weights):
    misses = cp.multiply(np.where(is_similar, -1, 1), values - np.where(is_similar, 1.0, -0.5))
    return cp.sum(cp.multiply(weights, cp.square(cp.pos(misses))))


@pytest.mark.parametrize("kind", ["labels", "pairs"])
@pytest.mark.parametrize("kernel", [None, RBFKernel(2.0)])
def test_arct_reaches_the_convex_optimum(kind, kernel):
    (T, ours), (S, theirs) = overlapping(n=6, d=8), overlapping(n=12, d=3, seed=1)
    is_similar, weights, y = ours[:, None] == theirs, np.ones((6, 12)), np.r_[ours, theirs]
    if kind == "pairs":
        weights = np.random.default_rng(0).normal(size=(6, 12)).clip(0)
        listed, kept = np.argwhere(weights) + np.array([0, 6]), weights > 0
        y = sl.Pairs(listed, is_similar[kept], n_samples=18, weights=weights[kept])
    settings = {"alpha": 0.3, "bounds": (1.0, -0.5), "scale": None, "tol": 1e-9}
    model = sl.ARCt(kernel=kernel, **settings).fit(sl.TwoSided(T, S), y)
    left, right = (
        side if kernel is None else np.linalg.cholesky(rbf_kernel(side, gamma=1 / 8))
        for side in (T, S)
    )
    M = cp.Variable((left.shape[1], right.shape[1]))
    best = minimum(hinges(left @ M @ right.T, is_similar, weights) + 0.3 * cp.sum_squares(M))
    assert model.objective_ == pytest.approx(best, rel=1e-6)
    assert model.duality_gap_ < 1e-8 * best
    assert_allclose(model.metric_.pairwise(T, S), left @ M.value @ right.T, atol=1e-3)


def with_cue(n, seed):
    """The third column repeats the first, more or less: a cue that a domain can spoil."""
    X, y = planted(n, oblique=False, seed=seed)
    X[:, 2:] /= 3
    X[:, 2] = X[:, 0] + 0.2 * X[:, 2]
    return X, y


def two_domains(n_target=18):
    (S, theirs), (T, ours), (Z, truth) = (
        with_cue(n, seed) for seed, n in enumerate((150, n_target, 300))
    )
    for rows in (T, Z):
        rows[:, 2] = 3 - 3 * rows[:, 2]
    domains = np.repeat([1, -1], [150, n_target])
    return np.r_[S, T], np.r_[theirs, ours], domains, (S, theirs, Z, truth)


@pytest.mark.parametrize(
    "learner", [sl.ARCt(), sl.ARCt(kernel="rbf"), sl.CrossDomainITML(random_state=0)]
)
def test_a_few_target_labels_beat_the_source_alone(learner):
    X, y, domains, halves = two_domains()
    metric = learner.fit(X, y, sample_domain=domains).metric_
    rival = max(accuracy(Euclidean(), *halves), accuracy(sl.ITML(random_state=0), *halves))
    assert accuracy(metric, *halves) > rival + 0.15
    sides = sl.TwoSided(X[domains < 0], X[domains > 0], is_query=domains < 0)
    assert_allclose(learner.fit(sides, y).metric_.pairwise(X[:9]), metric.pairwise(X[:9]))
    with pytest.raises(ValueError, match="disagrees"):
        learner.fit(sides, y, sample_domain=-domains)


def test_arct_across_widths_is_saved(tmp_path):
    (S, theirs), (T, ours), (Z, truth) = planted(), planted(60, 1, seed=1), planted(99, 1, seed=2)
    model = sl.NeighborsClassifier(sl.ARCt()).fit(sl.TwoSided(T, S), np.r_[ours, theirs])
    sl.save(model, tmp_path / "model.slm")
    assert sl.load(tmp_path / "model.slm").score(Z, truth) > 0.9
    with pytest.raises(ValueError, match="features"):
        model.predict(S)


def test_cross_domain_itml_reaches_the_optimum_over_the_crossing_pairs():
    (X, y), domains = overlapping(n=14), np.where(np.arange(14) < 5, -1, 2)
    settings = {"alpha": 2.0, "bounds": (1.0, 6.0), "loss": "hinge", "scale": None, "tol": 1e-7}
    model = sl.CrossDomainITML(**settings).fit(X, y, sample_domain=domains)
    pairs, M = np.argwhere((domains[:, None] < 0) & (domains > 0)), matrix_variable(3)
    is_similar, values = y[pairs[:, 0]] == y[pairs[:, 1]], squares(X, pairs, M)
    loss = cp.sum(cp.pos(values[is_similar] - 1)) + cp.sum(cp.pos(6 - values[~is_similar]))
    best = minimum(loss + 2 * (cp.trace(M) - cp.log_det(M) - 3))
    assert model.objective_ == pytest.approx(best, rel=1e-5)

    every = np.argwhere(np.tri(14, k=-1))
    given = sl.Pairs(every, y[every[:, 0]] == y[every[:, 1]], n_samples=14)
    with pytest.warns(sl.DataWarning, match="46 pairs lie within one domain"):
        assert model.fit(X, given, sample_domain=domains).objective_ == pytest.approx(
            best, rel=1e-5
        )


@pytest.mark.filterwarnings("ignore:.*rows have no label")
@pytest.mark.parametrize("cls", [sl.ARCt, sl.CrossDomainITML])
def test_the_target_needs_some_supervision(cls):
    X, y, domains, _ = two_domains()
    with pytest.raises(ValueError, match="use CDML or DAML"):
        cls().fit(X, np.where(domains < 0, np.nan, y), sample_domain=domains)
    with pytest.raises(ValueError, match="pairs of a target row and a source row"):
        cls().fit(
            X, sl.Pairs([[0, 1], [1, 2]], [True, False], n_samples=168), sample_domain=domains
        )


@pytest.mark.parametrize("cls", [sl.ARCt, sl.CrossDomainITML, sl.CDML, sl.DAML])
def test_mistakes_with_domains(cls):
    X, y, domains, _ = two_domains()
    with pytest.warns(sl.DataWarning, match="no sample_domain"):
        cls().fit(X, y)
    for wrong, message in [
        (domains[1:], "each of the 168 rows"),
        (np.where(domains < 0, "target", "source"), "an integer"),
        (abs(domains), "both target rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            cls().fit(X, y, sample_domain=wrong)


def test_cdml_reaches_the_optimum_of_the_weighted_problem():
    (X, y), importances = tiny("pairs"), np.geomspace(0.2, 5, 14)
    settings = {
        "penalty": "squared_frobenius",
        "alpha": 1.0,
        "threshold": 3.0,
        "scale": None,
        "tol": 1e-7,
    }
    model = sl.CDML(sl.RegularizedMahalanobis(**settings)).fit(X, y, importances=importances)
    weights, M = y.weights * importances[y.indices].prod(axis=1), matrix_variable(3)
    best = minimum(weights @ cp.pos(excess(X, y, M, threshold=3)) + cp.sum_squares(M))
    assert model.objective_ == pytest.approx(best, rel=1e-5)
    assert_allclose(model.components_.T @ model.components_, M.value, atol=1e-3)


@pytest.mark.parametrize("learner", [sl.ITML(), sl.LDML(), sl.CSML(random_state=0)])
def test_constant_weights_give_the_learner_alone(learner):
    X, y, domains, _ = two_domains()
    pairs = sl.sample_pairs(np.where(domains < 0, np.nan, y), 500, random_state=0)
    model = sl.CDML(learner, max_ratio=1, random_state=0).fit(X, pairs, sample_domain=domains)
    assert_array_equal(model.importances_, 1)
    assert_allclose(model.metric_.pairwise(X), learner.fit(X, pairs).metric_.pairwise(X))
    assert hasattr(model, "transform") == hasattr(learner, "transform")


@pytest.mark.parametrize("shift", [0.0, 1.0])
def test_cdml_estimates_the_density_ratio(shift):
    X, domains = np.random.default_rng(0).normal(size=(2000, 2)), np.repeat([1, -1], 1000)
    X[1000:, 0] += shift
    y = np.where(domains < 0, np.nan, X[:, 1] > 0)
    found = sl.CDML(random_state=0).fit(X, y, sample_domain=domains).importances_
    truth = np.exp(shift * X[:1000, 0] - shift**2 / 2).clip(0.1, 10)
    assert np.mean(abs(np.log(found[:1000] / truth))) < 0.15
    assert found[:1000].mean() == pytest.approx(1)
    assert_array_equal(found[1000:], 1)


def test_cdml_learns_what_matters_where_the_target_lies():
    rng = np.random.default_rng(0)
    X, domains = rng.normal(size=(900, 3)), np.repeat([1, -1], [600, 300])
    is_east = np.r_[rng.random(600) < 0.2, np.ones(300, bool)]
    y, X[:, 2] = np.where(is_east, X[:, 1], X[:, 0]) > 0, X[:, 2] / 2 + 3 * is_east
    known = np.where(domains < 0, np.nan, y)
    model = sl.CDML(sl.LDML(), random_state=0).fit(X, known, sample_domain=domains)
    plain = sl.LDML(random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > plain.score(X[600:], y[600:]) + 0.1


def test_cdml_refuses_a_learner_without_pairs():
    with pytest.raises(TypeError, match="learn from Pairs"):
        sl.CDML(sl.LMNN()).fit(*planted())


@pytest.mark.parametrize("kernel", [None, RBFKernel(3.0)])
def test_daml_reaches_the_convex_optimum(kernel):
    (X, y), domains = tiny("triplets", n=9, m=20), np.where(np.arange(9) % 3, 1, -1)
    settings = {"alpha": 0.5, "mmd_weight": 4.0, "scale": None, "tol": 1e-7}
    model = sl.DAML(kernel=kernel, **settings).fit(X, y, sample_domain=domains)
    features = X
    if kernel is not None:
        centring = np.eye(9) - 1 / 9
        spectrum, axes = np.linalg.eigh(centring @ rbf_kernel(X, gamma=1 / 18) @ centring)
        features = axes[:, 1:] * np.sqrt(spectrum[1:])
    compared = np.unique(np.sort(np.r_[y.indices[:, :2], y.indices[:, ::2]]), axis=0)
    features = features / np.sqrt(
        np.median(np.sum(np.diff(features[compared], axis=1) ** 2, axis=2))
    )
    gap, width = features[domains > 0].mean(0) - features[domains < 0].mean(0), features.shape[1]

    def objective(M):
        loss = y.weights @ LOSSES["hinge"](excess(features, y, M))
        return loss + 0.5 * (cp.trace(M) - cp.log_det(M) - width) + 4 * gap @ M @ gap

    images = model.transform(X)
    L = np.linalg.lstsq(features - features[0], images - images[0])[0].T
    reached = objective(cp.Constant(L.T @ L)).value
    assert_optimal(model, reached, minimum(objective(matrix_variable(width))))


@pytest.mark.parametrize("kernel", [None, "rbf"])
def test_daml_ignores_a_cue_that_moves_between_the_domains(kernel):
    (S, theirs), (T, ours) = with_cue(200, 0), with_cue(200, 1)
    S[:, 2], T[:, 2] = theirs + S[:, 5] / 20, ours + T[:, 5] / 20 + 1
    X, y, domains = np.r_[S, T], np.r_[theirs, np.full(200, np.nan)], np.repeat([1, -1], 200)
    scores = [
        accuracy(model.fit(X, y, sample_domain=domains).metric_, S, theirs, T, ours)
        for model in (sl.DAML(kernel=kernel, mmd_weight=0), sl.DAML(kernel=kernel))
    ]
    assert scores[1] > scores[0] + 0.05


def test_arct_classifies_a_target_of_another_width_among_source_rows():
    (source, y), (target, truth) = planted(90), planted(90, n_noise=1, seed=1)
    for scale in ("auto", None):
        metric = sl.ARCt(scale=scale).fit(sl.TwoSided(target, source), np.r_[truth, y]).metric_
        classifier = sl.NeighborsClassifier(metric).fit(source, y)
        assert classifier.score(target, truth) > 0.8
        with pytest.raises(ValueError, match="features"):
            classifier.predict(source)
