import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

import similearn as sl
from benchmarks.planted_items import planted, planted_views
from similearn import NRML, MultiviewNRML
from similearn.metrics import Euclidean, MultiviewMahalanobis
from support.data import accuracy, overlapping
from support.oracles import target_pairs
from support.properties import check_metric

PUBLISHED = {"scale": None, "whiten": False, "n_impostors": 3, "n_components": 2}
cut_short = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def kin(n=20, n_views=3, d=5, seed=0):
    """Views of n parents and of their children, in that order, and the pairs."""
    rng = np.random.default_rng(seed)
    parents = rng.normal(size=(n, n_views, d))
    X = np.r_[parents, parents + 0.6 * rng.normal(size=parents.shape)]
    X *= rng.uniform(2, 3, size=(n_views, d))
    return X, sl.Pairs(np.c_[np.arange(n), n + np.arange(n)], n_samples=2 * n)


def outer(X, i, j):
    return np.outer(X[i] - X[j], X[i] - X[j])


def closest(X, W, centre, candidates, k):
    return sorted(candidates, key=lambda j: np.linalg.norm((X[j] - X[centre]) @ W))[:k]


def published_scatter(X, W, k=3):
    n = len(X) // 2
    H = 0
    for i in range(n):
        for j in closest(X, W, n + i, set(range(n, 2 * n)) - {n + i}, k):
            H += outer(X, i, j) / (n * k)
        for j in closest(X, W, i, set(range(n)) - {i}, k):
            H += outer(X, j, n + i) / (n * k)
        H -= outer(X, i, n + i) / n
    return H


def published_iterates(X, n_steps, q=2, r=2):
    """The objective, W and β after each step."""
    views = list(X.swapaxes(0, 1))
    H = [published_scatter(view, np.eye(X.shape[2])) for view in views]
    beta = np.full(len(views), 1 / len(views))
    for _ in range(n_steps):
        W = np.linalg.eigh(sum(b * h for b, h in zip(beta, H, strict=True)))[1][:, -r:]
        beta = np.array([np.trace(W.T @ h @ W) ** (-1 / (q - 1)) for h in H])
        beta /= beta.sum()
        H = [published_scatter(view, W) for view in views]
        yield sum(b * np.trace(W.T @ h @ W) for b, h in zip(beta, H, strict=True)), W, beta


def extended_scatter(X, pairs, queries, references, alike, k=3):
    """H for the Euclidean neighbours, where `alike(i, j)` rows do not repulse each other."""
    H = 0
    for (x, z), similar, weight in zip(pairs.indices, pairs.similar, pairs.weights, strict=True):
        H += (-weight if similar else weight) * outer(X, x, z)
        for end, centre, side in [(x, z, references), (z, x, queries)] if similar else []:
            unlike = [j for j in side if j != end and not alike(end, j)]
            near = closest(X, np.eye(X.shape[1]), centre, unlike, k)
            H += weight * sum(outer(X, end, j) / len(near) for j in near)
    return H / pairs.weights[pairs.similar].sum()


def top_projector(H, r=2):
    W = np.linalg.eigh(H)[1][:, -r:]
    return W @ W.T


def first_step(X, y, **settings):
    return NRML(**PUBLISHED | settings, max_iter=1).fit(X, y).metric_.matrix()


@cut_short
@pytest.mark.parametrize("seed", [4, 11])
def test_follows_the_published_iteration(seed):
    X, pairs = kin(n_views=1, seed=seed)
    nrml = NRML(**PUBLISHED, max_iter=8, n_iter_no_change=8, tol=1e-9).fit(X[:, 0], pairs)
    objectives, directions, _ = zip(*published_iterates(X, nrml.n_iter_), strict=True)
    assert 0 < np.argmax(objectives) < nrml.n_iter_ - 1  # Neither the first nor the last will do.
    W = directions[np.argmax(objectives)]
    assert_allclose(nrml.objective_curve_, objectives)
    assert_allclose(nrml.objective_, max(objectives))
    assert_allclose(abs(nrml.components_ @ W[:, ::-1]), np.eye(2), atol=1e-9)
    assert_allclose(nrml.metric_.matrix(), W @ W.T, atol=1e-9)


@cut_short
@pytest.mark.parametrize("q", [2, 3.5])
def test_multiview_follows_the_published_iteration(q):
    X, pairs = kin(seed=3)
    model = MultiviewNRML(**PUBLISHED, exponent=q, max_iter=8, n_iter_no_change=8, tol=1e-9).fit(
        X, pairs
    )
    objectives, directions, weights = zip(*published_iterates(X, 8, q), strict=True)
    best = np.argmax(objectives)
    assert best > 0
    W, beta = directions[best], weights[best]
    assert_allclose(model.objective_curve_, objectives)
    assert_allclose(model.view_weights_, beta)
    assert_allclose(model.components_.T @ model.components_, W @ W.T, atol=1e-9)
    squares = np.sum(((X[:, None] - X[None]) @ W) ** 2, axis=3) @ beta
    assert_allclose(model.metric_.pairwise(X), np.sqrt(squares), atol=1e-9)


@cut_short
@pytest.mark.parametrize("r", [1, 3])
def test_eigen_step_reaches_the_convex_optimum(r):
    X, pairs = kin(n_views=1)
    H = published_scatter(X[:, 0], np.eye(5))
    M = cp.Variable((5, 5), PSD=True)
    problem = cp.Problem(cp.Maximize(cp.trace(H @ M)), [np.eye(5) >> M, cp.trace(M) == r])
    optimum = problem.solve(solver=cp.CLARABEL)
    found = first_step(X[:, 0], pairs, n_components=r)
    assert_allclose(np.trace(H @ found), optimum, rtol=1e-6)
    assert_allclose(found, M.value, atol=1e-3)


@cut_short
@pytest.mark.parametrize("q", [1.5, 2, 5])
def test_view_weights_minimise_and_so_favour_the_weakest_view(q):
    X, pairs = kin()
    X[:, 1] /= 2
    model = MultiviewNRML(**PUBLISHED, exponent=q, max_iter=1).fit(X, pairs)
    L = model.components_
    traces = np.array([np.trace(L @ published_scatter(X[:, p], np.eye(5)) @ L.T) for p in range(3)])
    found = minimize(
        lambda beta: beta**q @ traces, np.full(3, 1 / 3), method="SLSQP", bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda beta: beta.sum() - 1}, tol=1e-14,
    )  # fmt: skip
    assert_allclose(model.view_weights_, found.x, atol=1e-5)
    assert model.view_weights_.argmax() == traces.argmin() == 1


@cut_short
def test_weights_dissimilar_pairs_and_known_partners():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 4))
    # Row 0 is similar to all but two references, so its search must go deep and still falls short.
    indices = [(0, j) for j in range(3, 30)] + [(i, i + 1) for i in range(1, 29)] + [(9, 1)]
    similar = np.r_[np.ones(27), np.arange(28) % 4 > 0, 1].astype(bool)
    pairs = sl.Pairs(indices, similar, n_samples=40, weights=rng.uniform(0.2, 2, len(indices)))
    known = set(map(frozenset, pairs.indices[similar].tolist()))
    H = extended_scatter(X, pairs, *map(set, pairs.indices.T), lambda i, j: {i, j} in known)
    assert_allclose(first_step(X, pairs), top_projector(H), atol=1e-9)


@cut_short
def test_two_sided_rows_are_candidates_without_a_pair():
    X, pairs = kin(n_views=1)
    X, pairs = X[:, 0], pairs.select(slice(8))
    H = extended_scatter(X, pairs, range(20), range(20, 40), lambda i, j: abs(i - j) == 20)
    sides = sl.TwoSided(X[:20], X[20:])
    assert_allclose(first_step(sides, pairs), top_projector(H), atol=1e-9)
    with pytest.raises(ValueError, match="Row 20 of X is a reference"):
        NRML().fit(sides, sl.Pairs(pairs.indices[:, ::-1], n_samples=40))


@cut_short
def test_labels_pair_targets_and_repulse_other_classes():
    X, y = overlapping(n=30, d=4)
    pairs = sl.Pairs(target_pairs(X, y, 2), n_samples=30)
    H = extended_scatter(X, pairs, range(30), range(30), lambda i, j: y[i] == y[j])
    assert_allclose(first_step(X, y, n_neighbors=2), top_projector(H), atol=1e-9)


@cut_short
def test_whitening_is_the_published_problem_on_whitened_rows():
    X, pairs = kin(n=21, n_views=1)
    X = X[:, 0]
    differences = X[:21] - X[21:]
    sphere = np.median(np.sum(differences**2, axis=1)) / 5 * np.eye(5)
    A = linalg.inv(linalg.sqrtm((42 * differences.T @ differences / 21 + 7 * sphere) / 49))
    expected = A @ top_projector(published_scatter(X @ A, np.eye(5))) @ A
    assert_allclose(first_step(X, pairs, whiten=True, alpha=7), expected, atol=1e-9)


@cut_short
@pytest.mark.parametrize("share", [0.3, 0.7, 0.999])
def test_share_of_the_spectrum_stays_below_the_rank(share):
    X, pairs = kin(n_views=1)
    spectrum = np.linalg.eigvalsh(published_scatter(X[:, 0], np.eye(5)))[::-1]
    needed = np.count_nonzero(spectrum.cumsum() < share * spectrum.sum()) + 1
    assert_allclose(np.trace(first_step(X[:, 0], pairs, n_components=share)), min(needed, 4))


@pytest.mark.parametrize("settings", [{}, {"scale": None}, {"whiten": False}, PUBLISHED])
@pytest.mark.parametrize("from_pairs", [False, True])
def test_one_view_is_nrml(settings, from_pairs):
    X, y = planted()
    y = sl.sample_pairs(y, 300, random_state=0) if from_pairs else y
    single, multiple = NRML(**settings).fit(X, y), MultiviewNRML(**settings).fit(X[:, None], y)
    assert multiple.view_weights_.tolist() == [1]
    assert_allclose(multiple.objective_curve_, single.objective_curve_)
    assert_allclose(multiple.metric_.pairwise(X[:, None]), single.metric_.pairwise(X), atol=1e-9)


def test_a_cycle_ends_without_a_warning():
    X, pairs = kin(n_views=1)
    objectives = [objective for objective, _, _ in published_iterates(X, 16)]
    assert objectives[-1] == pytest.approx(objectives[-3])
    assert objectives[-1] != pytest.approx(objectives[-2])
    nrml = NRML(**PUBLISHED).fit(X[:, 0], pairs)
    assert nrml.n_iter_ == nrml.objective_curve_.argmax() + 4
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        nrml.set_params(max_iter=nrml.n_iter_ - 1).fit(X[:, 0], pairs)


def test_a_fixed_point_ends_at_once():
    X, pairs = kin(n_views=1)
    every_row_is_a_neighbor = PUBLISHED | {"n_impostors": 10**9}
    assert NRML(**every_row_is_a_neighbor, max_iter=2).fit(X[:, 0], pairs).n_iter_ == 2


@cut_short
@pytest.mark.parametrize("cls", [NRML, MultiviewNRML])
def test_warm_start_takes_the_next_step_and_keeps_the_best(cls):
    X, y = planted() if cls is NRML else planted_views()
    cold = cls(max_iter=2).fit(X, y)
    warm = cls(max_iter=1, warm_start=True).fit(X, y).fit(X, y)
    assert_allclose(warm.objective_curve_, cold.objective_curve_[1:])
    assert_allclose(warm.metric_.pairwise(X), cold.metric_.pairwise(X), atol=1e-9)
    assert len(warm.set_params(n_components=1).fit(X, y).components_) == 1


@pytest.mark.parametrize("cls", [NRML, MultiviewNRML])
def test_learns_from_disjoint_similar_pairs(cls):
    def families(seed):
        """Kin share two directions of eight, and those vary least."""
        rng = np.random.default_rng(seed)
        shared = np.tile(rng.normal(size=(150, 2, 2)), (2, 1, 1))
        X = np.dstack([shared + 0.1 * rng.normal(size=shared.shape), rng.normal(0, 3, (300, 2, 6))])
        X = X @ np.linalg.qr(np.random.default_rng(9).normal(size=(8, 8)))[0]
        X = X[:, 0] if cls is NRML else X
        return sl.stack_pairs(X[:150], X[150:])

    X, pairs = families(1)
    assert sl.evaluation.comparison_accuracy(Euclidean(), X.reshape(300, -1), pairs) < 0.65
    assert cls().fit(*families(0)).score(X, pairs) > 0.85
    # The published problem takes the directions of large variance, which here are noise.
    assert cls(**PUBLISHED).fit(*families(0)).score(X, pairs) < 0.6


def test_the_projection_finds_what_whitening_alone_does_not():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    X = rng.normal(size=(900, 40)) + 2 * np.eye(3, 40)[y]  # White within each class already.
    halves = X[:600], y[:600], X[600:], y[600:]
    assert accuracy(NRML(n_components=2), *halves) > accuracy(Euclidean(), *halves) + 0.08


def test_memory_is_linear_despite_a_hub():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    indices = np.r_[np.c_[np.zeros(300, int), 1500:1800], np.c_[1:1500, 1501:3000]]
    NRML().fit(*planted())  # Compiling is not part of the measure.
    tracemalloc.start()
    NRML().fit(X, sl.Pairs(indices, n_samples=3000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # One 3000 x 3000 matrix is 72 MB.


def test_problems_with_nothing_to_learn():
    X, y = planted()
    for data, labels, settings, message in [
        (X[:, :1], y, {}, "two features.*n_features = 1"),
        (np.c_[X[:, 0], 2 * X[:, 0]], y, {}, "two features"),
        (np.c_[X, X[:, 0]], y, {"n_components": 6}, "only rotate.*below 6"),
        (X, sl.Pairs([[0, 1], [2, 3]], False, n_samples=150), {}, "needs similar pairs"),
        (X, sl.Pairs([[0, 1], [0, 2]], n_samples=150), {}, "no row to repulse"),
    ]:
        with pytest.raises(ValueError, match=message):
            NRML(**settings).fit(data, labels)


def test_similar_pairs_of_equal_rows_still_repulse():
    X = np.tile(np.random.default_rng(0).normal(size=(20, 3)) * [1, 1, 0.01], (2, 1))
    L = NRML(scale=None, n_components=2).fit(X, kin()[1]).components_
    assert abs(L[:, 2]).max() < 0.05 * abs(L).max()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("exponent", 1),
        ("exponent", np.inf),
        ("whiten", "no"),
        ("n_neighbors", 0),
        ("n_iter_no_change", 0),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        MultiviewNRML(**{name: value}).fit(*planted_views())


def test_views_work_in_searches_and_tasks():
    (X, y), (X_test, y_test) = planted_views(), planted_views(seed=1)
    model = MultiviewNRML().fit(X, y)
    check_metric(model.metric_, X[:20])
    values = model.metric_.pairwise(X_test, X)
    assert_allclose(Euclidean().pairwise(model.transform(X_test), model.transform(X)), values)
    assert model.transform(X).shape[1] == len(model.get_feature_names_out())
    assert model.transform(X.astype(np.float32)).dtype == np.float32
    assert_array_equal(sl.top_k(model, X_test, list(X), k=3)[1], values.argsort(axis=1)[:, :3])

    assert accuracy(Euclidean(), X.reshape(150, -1), y, X_test.reshape(150, -1), y_test) < 0.7
    assert cross_val_score(sl.NeighborsClassifier(MultiviewNRML()), X, y, cv=3).min() > 0.9
    pairs = sl.sample_pairs(y, 1500, random_state=0)
    assert cross_val_score(MultiviewNRML(), list(X), pairs, cv=3).min() > 0.9
    verifier = sl.PairVerifier(MultiviewNRML(), random_state=0).fit(X, pairs)
    assert verifier.score(X_test, sl.sample_pairs(y_test, 500, random_state=0)) > 0.85


def test_views_are_saved(tmp_path):
    X, y = planted_views()
    classifier = sl.NeighborsClassifier(MultiviewNRML()).fit(X, y)
    sl.save(classifier, tmp_path / "model.slm")
    loaded = sl.load(tmp_path / "model.slm")
    assert_array_equal(loaded.learner_.transform(X), classifier.learner_.transform(X))
    assert_array_equal(loaded.predict(X + 1), classifier.predict(X + 1))


def test_views_in_any_container_or_units():
    X, y = planted_views()
    X = (10 * X + 128).clip(0, 255).round()
    original, expected = X.copy(), MultiviewNRML().fit(X, y).metric_.pairwise(X)
    assert_array_equal(X, original)
    units = np.array([[1e-6], [1e6]]) * np.arange(1, 7)
    moved, padded = X * units + np.array([[0], [1e14]]), np.dstack([X, np.ones((150, 2))])
    for variant in (X.tolist(), list(X), np.asfortranarray(X), X.astype(np.uint8), moved, padded):
        found = MultiviewNRML().fit(variant, y).metric_.pairwise(variant)
        assert_allclose(found, expected, atol=1e-5)


def test_two_sided_views():
    X, pairs = kin()
    sides = MultiviewNRML().fit(*sl.stack_pairs(X[:20], X[20:], two_sided=True))
    assert_allclose(sides.transform(X), MultiviewNRML().fit(X, pairs).transform(X))


def test_malformed_views():
    X, y = planted_views()
    model = MultiviewNRML().fit(X, y)
    expected, missing, infinite = model.transform(X), X.copy(), X.copy()
    missing[17, 1, 4], infinite[3, 0, 2] = np.nan, np.inf
    for bad, message in [
        (X[:, 0], r"\(n_samples, n_views, n_features\); got \(150, 6\).*np.stack"),
        (sparse.csr_array(X[:, 0]), "sparse"),
        ([*X[:-1], X[0, :1]], r"Row 149 of \w+ has shape \(1, 6\)"),
        ([[a, b[:4]] for a, b in X], r"row 0 of \w+ differ in width: \[6, 4\]"),
        (missing, "NaN at row 17, view 1, column 4"),
        (infinite, "infinity at row 3, view 0, column 2"),
    ]:
        for call in (model.transform, model.metric_.pairwise, lambda X: model.fit(X, y)):
            with pytest.raises((ValueError, TypeError), match=message):
                call(bad)
    with pytest.raises(ValueError, match=r"\(1, 6\), but .* expects \(2, 6\)"):
        model.transform(X[:, :1])
    with pytest.raises(ValueError, match="warm_start"):
        model.set_params(warm_start=True).fit(X[:, :1], y)
    assert_array_equal(model.transform(X), expected)


def test_views_that_have_no_weight():
    X, pairs = kin(n_views=2)
    X[:, 1] = 7
    with pytest.raises(ValueError, match="View 1 is the same for every item"):
        MultiviewNRML().fit(X, pairs)
    # View 1 varies only along the column that W drops.
    X[:, 0, 4], X[:, 1, 4] = 0, 1e-3 * np.arange(40)
    with pytest.raises(ValueError, match=r"View 1 .* positive trace"):
        MultiviewNRML(**PUBLISHED).fit(X, pairs)


def test_metric_checks_its_arguments():
    with pytest.raises(ValueError, match="view_weights must be finite and non-negative"):
        MultiviewMahalanobis(np.eye(2), [1, -1])
    with pytest.raises(ValueError, match=r"scales must have shape .* \(3, 2\)"):
        MultiviewMahalanobis(np.eye(2), [1, 1, 1], np.ones((2, 3)))
