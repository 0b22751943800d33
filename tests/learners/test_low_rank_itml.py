import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

import similearn as sl
from benchmarks.highdim import planted_words
from benchmarks.planted_items import planted
from similearn import LowRankITML
from similearn.metrics import DiagonalPlusLowRank, Mahalanobis
from similearn.search.index import ReferenceIndex
from support.data import overlapping

WHOLE = "identity_plus_low_rank"
FORMS = ["low_rank", WHOLE]


def tiny(d=5):
    X, y = overlapping(d=d)
    pairs = sl.sample_pairs(y, 30, random_state=0)
    weights = np.random.default_rng(0).uniform(0.2, 3, 30)
    return X, sl.Pairs(pairs.indices, pairs.similar, n_samples=len(X), weights=weights)


def convex_optimum(X, pairs, U, bounds, alpha, form):
    """The problem with a slack for each pair; its value, M, and how many pairs were dropped."""
    (d, k), z = U.shape, X[pairs.indices[:, 0]] - X[pairs.indices[:, 1]]
    rest = (np.eye(d) - U @ U.T) * (form == WHOLE)
    limits = np.where(pairs.similar, *bounds) - np.sum(z @ rest * z, axis=1)
    kept = limits > 0
    z, limits, signs = z[kept] @ U, limits[kept], np.where(pairs.similar, 1, -1)[kept]
    S, slacks = cp.Variable((k, k), PSD=True), cp.Variable(len(z))
    costs = pairs.weights[kept] @ (slacks / limits - cp.log(slacks / limits) - 1)
    problem = cp.Problem(
        cp.Minimize(costs + alpha * (cp.trace(S) - cp.log_det(S) - k)),
        [cp.multiply(signs, cp.sum(cp.multiply(z @ S, z), axis=1) - slacks) <= 0],
    )
    return problem.solve(solver=cp.CLARABEL), U @ S.value @ U.T + rest, np.sum(~kept)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("basis", ["lsa", "given"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_reaches_the_convex_optimum(form, basis, container):
    X, pairs = tiny()
    U = linalg.svd(X - X.mean(axis=0))[2][:3].T
    if basis == "given":
        basis = np.random.default_rng(0).normal(size=(5, 3))
        U = linalg.qr(basis, mode="economic")[0]
    model = LowRankITML(
        form=form, basis=basis, n_basis=3, alpha=2, bounds=(4, 25), scale=None, tol=1e-8
    ).fit(container(X), pairs)
    optimum, M, n_dropped = convex_optimum(X, pairs, U, (4, 25), 2, form)
    assert (n_dropped > 0) == (form == WHOLE)
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    assert_allclose(model.metric_.matrix(), M, atol=2e-3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scale", ["auto", None])
def test_a_full_basis_is_itml(form, scale):
    X, y = planted()
    settings = {"scale": scale, "tol": 1e-9, "random_state": 0}
    model, expected = LowRankITML(form=form, **settings).fit(X, y), sl.ITML(**settings).fit(X, y)
    assert_allclose(model.metric_.matrix(), expected.metric_.matrix(), rtol=1e-3, atol=1e-4)
    assert_allclose(model.bounds_, expected.bounds_)
    assert model.alpha_ == pytest.approx(expected.alpha_)


@pytest.mark.parametrize("basis", ["lsa", "class_means"])
def test_named_bases(basis):
    X, y = overlapping(n=60, d=80, n_classes=4)
    rows = X if basis == "lsa" else np.array([X[y == label].mean(axis=0) for label in range(4)])
    expected = linalg.svd(rows - rows.mean(axis=0))[2][: 6 if basis == "lsa" else 3]
    model = LowRankITML(basis=basis, n_basis=6, scale=None, random_state=0).fit(X, y)
    assert model.n_basis_ == len(expected)
    assert linalg.subspace_angles(model.components_.T, expected.T).max() < 1e-6


def test_identity_form_is_saved_and_resumes(tmp_path):
    X, y = overlapping(n=60, d=40)
    model = LowRankITML(form=WHOLE, n_basis=5, warm_start=True, tol=1e-6, random_state=0)
    sl.save(model.fit(X * np.arange(1, 41), y).metric_, tmp_path / "metric.slm")
    assert_array_equal(sl.load(tmp_path / "metric.slm").pairwise(X), model.metric_.pairwise(X))
    objective = model.objective_
    model.set_params(max_iter=1).fit(X * np.arange(1, 41), y)
    assert model.objective_ == pytest.approx(objective, rel=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_wide_sparse_rows_are_never_made_dense(form, monkeypatch):
    X, y = planted_words(400, 200_000, n_words=30)
    model = LowRankITML(form=form, n_basis=3, random_state=0)
    sl.top_k(model.fit(*planted_words(50, 500)), sparse.eye_array(9, 500))  # Compiling.
    tracemalloc.start()
    metric = model.fit(X, y).metric_
    assert not metric.paired(X, X).any()
    assert not np.diag(metric.pairwise(X)).any()
    assert model.score(X, y) > 0.5
    sl.NeighborsClassifier(metric).fit(X, y).predict(X)
    ReferenceIndex(metric, X).extended(X).best(X, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # The dense rows are 640 MB.
    if form == WHOLE:
        monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e8")
        with pytest.raises(MemoryError, match="400 x 200000"):
            model.transform(X)


def test_says_when_the_bounds_leave_too_little():
    X, pairs = tiny(d=12)
    with pytest.warns(sl.DataWarning, match="similar pairs were skipped"):
        LowRankITML(form=WHOLE, n_basis=2, bounds=(1, 80)).fit(X, pairs)
    with pytest.raises(ValueError, match="No pair is left"):
        LowRankITML(form=WHOLE, n_basis=2, bounds=(1e-3, 1e-2)).fit(X, pairs)
    with pytest.warns(sl.DataWarning, match="kept its prior"):
        LowRankITML(bounds=(1e3, 1e4)).fit(X, pairs.select(pairs.similar))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"basis": "class_means"}, "needs class labels"),
        ({"basis": "best"}, "basis"),
        ({"basis": np.ones((4, 2))}, "5 features"),
        ({"basis": np.zeros((5, 2))}, "do not differ"),
        ({"n_basis": 0}, "n_basis"),
        ({"form": WHOLE, "n_components": 2}, "full rank"),
        ({"bounds": (4, 1)}, "u <= v"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        LowRankITML(**settings).fit(*tiny())


@pytest.fixture
def factored():
    """A metric that shrinks one direction 1e8-fold; rows, some of which differ only along it."""
    rng = np.random.default_rng(0)
    U, scales = linalg.qr(rng.normal(size=(30, 3)), mode="economic")[0], rng.uniform(0.5, 2, 30)
    factor = DiagonalPlusLowRank(scales, U * [1e-8 - 1, 4, -0.5], U * scales[:, None])
    X = rng.normal(size=(20, 30)) * (rng.random((20, 30)) < 0.3)
    X[1], X[2], X[3] = X[0], X[0] + U[:, 0] / scales, X[0] * (1 + 1e-7)
    return Mahalanobis(factor=factor), X, X @ factor.toarray().T


@pytest.mark.parametrize(
    "containers",
    [(sparse.csr_array,) * 2, (sparse.csr_array, np.asarray), (np.asarray, sparse.csr_array)],
)
def test_factored_distances_survive_cancellation(factored, containers):
    metric, X, embedded = factored
    A, B = (container(X) for container in containers)
    expected = cdist(embedded, embedded)
    expected[expected < 1e-14] = 0
    assert expected[0, 2] == pytest.approx(1e-8, rel=1e-5)
    assert_allclose(metric.pairwise(A, B), expected, rtol=1e-5)
    assert_allclose(metric.paired(A[[0] * 20], B), expected[0], rtol=1e-5)
    assert_allclose(sl.top_k(metric, A, B, k=6)[0], np.sort(expected)[:, :6], rtol=1e-5)
    index = ReferenceIndex(metric, A[:9]).extended(B[9:])
    # BLAS can round a dense row differently in a batch of another size.
    assert_allclose(index.best(B, 6)[0], np.sort(expected)[:, :6], rtol=1e-5, atol=1e-14)


@pytest.mark.parametrize("method", ["kmeans", "kmedoids"])
def test_clustering_sees_the_same_metric_on_sparse_rows(factored, method):
    metric, X, _ = factored
    dense, lean = (
        sl.MetricClustering(metric, n_clusters=3, method=method, random_state=0).fit(rows)
        for rows in (X[3:], sparse.csr_array(X[3:]))
    )
    assert lean.inertia_ == pytest.approx(dense.inertia_)
    assert_array_equal(lean.predict(sparse.csr_array(X)), dense.predict(X))
