import tracemalloc

import cvxpy as cp
import faiss
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

import similearn as sl
from benchmarks.planted_items import planted
from similearn import QueryAdapter
from similearn._utils.parallel import Workers
from similearn.evaluation import QueryKFold, hit_rate_at_k, ndcg
from similearn.learners.similarity._adapter_problem import Means
from similearn.learners.similarity._relevance import from_constraints
from similearn.metrics import DiagonalPlusLowRank, LinearKernel
from support.data import fitted_accuracy

EXACT = {"scale": None, "tol": 1e-12, "max_iter": 5000}


def two_sided(Q, D, judged, **columns):
    X = sl.TwoSided(Q, D)
    return X, sl.Pairs(np.add(judged, [0, Q.shape[0]]), n_samples=len(X), **columns)


def search_task(n=300, n_documents=120, widths=(16, 16), seed=0, noise=0.3):
    """Each query is a noisy, distorted copy of its document. Only the queries follow `seed`."""
    fixed, rng = np.random.default_rng(99), np.random.default_rng(seed)
    D = normalize(fixed.normal(size=(n_documents, widths[1])))
    distortion = np.eye(*widths[::-1]) + fixed.normal(size=widths[::-1]) / 3
    wanted = rng.integers(n_documents, size=n)
    Q = normalize(D[wanted] @ distortion + noise * rng.normal(size=(n, widths[0])) / 4)
    return two_sided(Q, D, np.c_[np.arange(n), wanted])


def graded_task(widths, n=7, n_documents=9):
    """Grades 0 to 3 for some of the documents; -1 is unjudged."""
    rng = np.random.default_rng(0)
    Q, D = rng.normal(size=(n, widths[0])), 2 + rng.normal(size=(n_documents, widths[1]))
    grades, weights = rng.integers(-3, 4, (n, n_documents)).clip(-1), rng.random((n, n_documents))
    judged = grades >= 0
    X, y = two_sided(
        Q, D, np.argwhere(judged),
        similar=grades[judged] > 0, values=grades[judged], weights=weights[judged],
    )  # fmt: skip
    return X, y, grades, weights


def loss_of(scores, grades, weights, log_sum_exp=logsumexp, stack=np.hstack):
    """The documented loss, a pair at a time. A grade of NaN is no candidate."""
    total = 0
    for i, p in np.argwhere(grades > 0):
        below = np.flatnonzero(grades[i] < grades[i, p])
        counts = np.where(grades[i, below] == 0, 1 + weights[i, below], 1)
        terms = stack([scores[i, p : p + 1], scores[i, below] + np.log(counts)])
        total += weights[i, p] * (log_sum_exp(terms) - scores[i, p])
    return total


def optimum(Q, D, grades, weights, alpha, temperature):
    M = cp.Variable((Q.shape[1], D.shape[1]))
    prior = np.eye(*M.shape) * (M.shape[0] == M.shape[1])
    loss = loss_of(Q @ M @ D.T / temperature, grades, weights, cp.log_sum_exp, cp.hstack)
    problem = cp.Problem(cp.Minimize(loss + alpha * cp.sum_squares((M - prior) / temperature)))
    return problem.solve(solver=cp.CLARABEL), M.value


def assert_optimal(model, Q, D, grades, weights):
    value, M = optimum(Q, D, grades, weights, model.alpha, model.temperature_)
    assert model.objective_ == pytest.approx(value, rel=1e-6)
    assert_allclose(model.metric_.matrix(), M, atol=2e-3 * model.temperature_)


@pytest.mark.parametrize("widths", [(4, 4), (3, 5), (12, 12)])
@pytest.mark.parametrize("is_factored", [False, True])
def test_optimum_with_grades_weights_and_judged_negatives(widths, is_factored):
    X, y, grades, weights = graded_task(widths)
    rank = min(widths) if is_factored else None
    model = QueryAdapter(alpha=0.3, temperature=2.0, n_components=rank, **EXACT).fit(X, y)
    assert_optimal(model, X.queries, X.references, grades, weights)


def test_optimum_on_sparse_sides():
    X, y, grades, weights = graded_task((6, 6))
    Q, D = (side * (np.sin(50 * side) > 0) for side in (X.queries, X.references))
    X = sl.TwoSided(sparse.csr_array(Q), sparse.csr_array(D))
    assert_optimal(QueryAdapter(alpha=0.3, **EXACT).fit(X, y), Q, D, grades, weights)


def test_optimum_on_one_matrix_whose_rows_are_not_their_own_candidates():
    X = np.random.default_rng(0).normal(size=(7, 3))
    pairs = np.array([[0, 1], [1, 2], [2, 0], [3, 4], [3, 1]])
    grades = np.full((7, 7), -1.0)
    grades[tuple(pairs.T)], grades[:, 3] = 1, np.nan  # Row 3 is only a query.
    np.fill_diagonal(grades, np.nan)
    model = QueryAdapter(alpha=0.1, temperature=1.0, **EXACT).fit(X, sl.Pairs(pairs, n_samples=7))
    assert_optimal(model, X, X, grades, np.ones((7, 7)))


def test_optimum_from_labels():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(9, 3)), np.array([0, 0, 1, 1, 1, 2, 2, 2, 2])
    grades = np.where(y[:, None] == y, 1.0, -1) + np.diag(np.full(9, np.nan))
    weights = (grades > 0) / (grades > 0).sum(axis=1, keepdims=True)
    assert_optimal(QueryAdapter(alpha=0.1, **EXACT).fit(X, y), X, X, grades, weights)

    D, theirs = rng.normal(size=(5, 4)), np.array([0, 1, 1, 2, np.nan])
    grades = np.where(y[:, None] == theirs, 1.0, -1)
    model = QueryAdapter(alpha=0.1, **EXACT).fit(sl.TwoSided(X, D), np.r_[y, theirs])
    assert_optimal(model, X, D, grades, (grades > 0) / (grades > 0).sum(axis=1, keepdims=True))


def test_optimum_from_a_chain_of_triplets():
    X = graded_task((4, 4))[0]
    y = sl.Triplets([[0, 7, 8], [0, 8, 9], [1, 10, 7]], n_samples=len(X), weights=[1, 2, 3])
    grades, weights = np.full((7, 9), -1), np.zeros((7, 9))
    grades[0, :3], weights[0, :3] = [2, 1, 0], [1, 2, 2]
    grades[1, [3, 0]], weights[1, [3, 0]] = [1, 0], 3
    model = QueryAdapter(alpha=0.3, temperature=1.0, **EXACT).fit(X, y)
    assert_optimal(model, X.queries, X.references, grades, weights)


@pytest.mark.parametrize("rank", [None, 2])
@pytest.mark.parametrize("n_documents", [9, 400])
def test_gradient_by_finite_differences(rank, n_documents):
    X, y, *_ = graded_task((4, 4), n_documents=n_documents)
    y = y.select(y.indices[:, 1] < 30)
    model = QueryAdapter(n_components=rank, n_impostors=1, **EXACT)
    sides = model._check_sides(X, y)[0]
    with Workers(1) as workers:
        problem, folds = model._pose(sides, from_constraints(sides, y, ""), Means(workers))
        blocks = [block for fold in folds for block in fold]
        model._set_temperature(problem, blocks)
        point, step = np.random.default_rng(1).normal(size=(2, len(problem.start(blocks))))
        for f in (lambda at: problem.loss(blocks, at), problem.form.penalty):
            slope = (f(point + 1e-6 * step)[0] - f(point - 1e-6 * step)[0]) / 2e-6
            assert f(point)[1] @ step == pytest.approx(slope, rel=1e-5)


def test_temperature_is_the_best_for_the_identity():
    X, y = search_task(60)
    grades = np.full((60, 120), -1)
    grades[y.indices[:, 0], y.indices[:, 1] - 60] = 1
    model = QueryAdapter(alpha=np.inf).fit(X, y)
    scores = X.queries @ X.references.T / model.temperature_
    losses = [loss_of(t * scores, grades, np.ones(grades.shape)) for t in (0.95, 1, 1.05)]
    assert np.argmin(losses) == 1
    assert model.objective_ == pytest.approx(losses[1], rel=1e-5)


@pytest.mark.parametrize("rank", [None, 16])
def test_mined_negatives_give_the_optimum_of_the_full_softmax(rank):
    X, y = search_task(300, 2900)
    settings = {"alpha": 0.01, "temperature": 0.1, "n_components": rank}
    whole = QueryAdapter(tol=1e-6, **settings).fit(X, y)
    mined = QueryAdapter(n_impostors=9, tol=1e-4, **settings).fit(X, y)
    M = mined.metric_.matrix()
    scores = X.queries @ M @ X.references.T / 0.1
    loss = np.sum(logsumexp(scores, axis=1) - scores[np.arange(300), y.indices[:, 1] - 300])
    exact = loss + 0.01 * np.sum(((M - np.eye(16)) / 0.1) ** 2)
    assert mined.objective_ == pytest.approx(exact, rel=1e-3)
    assert whole.objective_ < exact < 1.005 * whole.objective_


def test_alpha_is_chosen_as_well_with_mining():
    data, test = search_task(300, 1500), search_task(300, 1500, seed=1)
    whole, mined = (ndcg(QueryAdapter(n_impostors=k).fit(*data), *test) for k in (10, 4))
    assert mined > max(whole - 0.02, ndcg(LinearKernel(), *test) + 0.3)


def test_a_large_corpus_fits_in_bounded_memory():
    X, y = search_task(600, 100_000, noise=0.1)
    tracemalloc.start()
    model = QueryAdapter(alpha=1e-3, n_jobs=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120e6  # All the scores are 240 MB of float32.
    test = search_task(60, 100_000, seed=1, noise=0.1)
    assert ndcg(model, *test) > ndcg(LinearKernel(), *test) + 0.4


@pytest.mark.parametrize("n_impostors", [1, 10])
def test_known_positives_are_never_negatives(n_impostors):
    """A positive among the negatives would cost at least log 2 for each of them."""
    rng = np.random.default_rng(0)
    others = normalize(np.c_[np.zeros((400, 2)), rng.normal(size=(400, 3))])
    close = normalize(np.c_[np.ones(2), [0.01, -0.01], np.zeros((2, 3))])
    Q, D = np.eye(5)[[0, 0]], np.vstack([close, close, others])
    # The query is there twice, each with one of the positives, and each positive has a copy.
    model = QueryAdapter(alpha=np.inf, temperature=0.04, n_impostors=n_impostors)
    assert model.fit(*two_sided(Q, D, [[0, 0], [1, 1]])).objective_ < 1e-6
    assert model.fit(*two_sided(Q, D, [[0, 0]])).objective_ == pytest.approx(np.log(2), rel=1e-4)


def test_a_higher_grade_ranks_higher():
    def task(seed):
        D = normalize(np.random.default_rng(9).normal(size=(10, 12)))
        best = np.arange(200) % 10
        Q = normalize(D[best] + np.random.default_rng(seed).normal(size=(200, 12)) / 20)
        judged = np.c_[np.tile(np.arange(200), 2), np.r_[best, (best + 1) % 10]]
        return two_sided(Q, D, judged, values=np.repeat([1, 2], 200))

    X, y = task(1)
    rows = sl.top_k(QueryAdapter().fit(*task(0)), X.queries, X.references, k=2)[1]
    assert_array_equal(rows, y.indices[:, 1].reshape(2, -1).T[:, ::-1] - 200)


@pytest.mark.parametrize(("rank", "widths"), [(None, (16, 16)), (8, (16, 16)), (None, (24, 16))])
def test_faiss_returns_the_ranking_of_the_metric(rank, widths):
    model = QueryAdapter(n_components=rank).fit(*search_task(widths=widths))
    X, y = search_task(widths=widths, seed=1)
    Q, D = X.queries.astype(np.float32), X.references.astype(np.float32)
    index = faiss.IndexFlatIP(16)
    index.add(D)
    adapted = model.transform_queries(np.asfortranarray(Q))
    assert adapted.dtype == np.float32
    assert adapted.flags.c_contiguous
    assert_array_equal(model.transform_references(D), D)
    values, rows = sl.top_k(model, Q, D, k=5)
    found = index.search(adapted, 5)
    assert_array_equal(found[1], rows)
    assert_allclose(found[0], values, atol=1e-5 * values.max())
    assert hit_rate_at_k(model, X, y) > (0.7 if rank else 0.9)
    if rank:
        assert model.metric_._matrix.left.shape == (16, rank)
        assert_array_equal(model.metric_._matrix.diagonal, 1)


@pytest.mark.parametrize("rank", [None, 3])
def test_keeps_the_identity_on_noise(rank):
    X, y = search_task()
    X = sl.TwoSided(np.random.default_rng(0).permutation(X.queries), X.references)
    with pytest.warns(sl.DataWarning, match="kept its"):
        model = QueryAdapter(n_components=rank).fit(X, y)
    assert model.kept_identity_
    assert model.alpha_ == np.inf
    assert_array_equal(model.metric_.matrix(), np.eye(16))
    assert_array_equal(model.transform_queries(X.queries), X.queries)


def test_keeps_an_identity_that_is_already_right():
    rng = np.random.default_rng(0)
    D = normalize(rng.normal(size=(200, 32)))
    X, y = two_sided(normalize(D + rng.normal(size=D.shape) / 3), D, np.c_[:200, :200])
    with pytest.warns(sl.DataWarning, match="kept its"):
        assert QueryAdapter().fit(X, y).kept_identity_


def test_validation_scores_are_of_held_out_queries():
    X, y = search_task(100, 300, (40, 40), noise=1.5)
    model = QueryAdapter().fit(X, y)
    assert not model.kept_identity_
    assert model.alphas_[0] == np.inf
    assert model.validation_scores_[0] == pytest.approx(ndcg(LinearKernel(), X, y))
    [score] = model.validation_scores_[model.alphas_ == model.alpha_]
    assert score == pytest.approx(ndcg(model, *search_task(500, 300, (40, 40), 1, 1.5)), abs=0.15)
    assert score < ndcg(model, X, y) - 0.1


def test_rectangular_noise_says_so():
    X, y = search_task(widths=(20, 16))
    X = sl.TwoSided(np.random.default_rng(0).permutation(X.queries), X.references)
    with pytest.warns(sl.DataWarning, match="no better than chance"):
        assert not QueryAdapter().fit(X, y).kept_identity_


def test_grid_search_and_model_file(tmp_path):
    X, y = search_task(widths=(20, 16))
    search = GridSearchCV(QueryAdapter(), {"alpha": [1e3, 1e-2]}, cv=QueryKFold(3)).fit(X, y)
    assert search.best_params_ == {"alpha": 1e-2}
    sl.save(search.best_estimator_, tmp_path / "model.slm")
    expected = search.best_estimator_.transform_queries(X.queries)
    assert_array_equal(sl.load(tmp_path / "model.slm").transform_queries(X.queries), expected)


def test_stacked_pairs_and_shuffled_sides_agree():
    X, y = search_task(400, 20)
    expected = QueryAdapter().fit(X, y).metric_.matrix()
    order = np.random.default_rng(0).permutation(len(X))
    stacked = sl.stack_pairs(X.queries, X.references[y.indices[:, 1] - 400])
    for data in (stacked, (X[order], y[order])):
        assert_allclose(QueryAdapter().fit(*data).metric_.matrix(), expected)


def test_each_side_keeps_its_own_columns():
    X, y = search_task(widths=(5, 4))
    Q, D = (
        pd.DataFrame(X.queries, columns=[*"abcde"]),
        pd.DataFrame(X.references, columns=[*"wxyz"]),
    )
    model = QueryAdapter().fit(sl.TwoSided(Q, D), y)
    assert_allclose(model.transform_queries(Q) @ D.to_numpy().T, model.metric_.pairwise(Q, D))
    with pytest.raises(ValueError, match="same order"):
        model.transform_references(D[[*"xwyz"]])
    with pytest.raises(ValueError, match="queries have 4 features, and had 5"):
        model.transform_queries(X.references)


def test_wide_sparse_input_is_never_dense():
    rng, width, topics = np.random.default_rng(0), 200_000, np.arange(300) % 6

    def texts(first_word):
        words = np.c_[first_word + topics, rng.integers(100, width, (300, 10))]
        return sparse.csr_array((np.ones(3300), words.ravel(), 11 * np.arange(301)), (300, width))

    X, labels = sl.TwoSided(texts(0), texts(50)), np.tile(topics, 2)
    tracemalloc.start()
    model = QueryAdapter(n_components=6).fit(X, labels)
    found = sl.top_k(model, texts(0), texts(50), k=1)[1][:, 0]
    assert model.score(X, labels) > 0.99
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # One side would be 480 MB.
    assert np.mean(topics[found] == topics) > 0.95


def test_wide_dense_input_keeps_factors():
    model = QueryAdapter(alpha=0.1).fit(*search_task(30, 20, (1200, 1200)))
    assert isinstance(model.metric_._matrix, DiagonalPlusLowRank)
    assert model.metric_._matrix.left.shape[1] <= 20


def test_a_far_row_does_not_spoil_the_rest():
    X, y = planted()
    X[0] = 1e9
    assert fitted_accuracy(QueryAdapter().fit(X, y), X[1:], y[1:], *planted(seed=1)) > 0.85


def test_supervision_that_says_too_little():
    X, y = search_task(4)
    for columns, message in (
        ({}, "needs 5 different queries"),
        ({"values": [0, 0, 0, 0]}, "nothing to rank"),
        ({"values": [1, -1, 1, 1]}, "non-negative"),
        ({"similar": False}, "needs similar pairs"),
    ):
        with pytest.raises(ValueError, match=message):
            QueryAdapter().fit(X, sl.Pairs(y.indices, n_samples=len(X), **columns))
    with pytest.raises(ValueError, match="uses it as a query"):
        QueryAdapter().fit(X, sl.Pairs(y.indices[:, ::-1], n_samples=len(X)))
    one = QueryAdapter(alpha=0.01).fit(X, y.select([0]))
    assert hit_rate_at_k(one, X, y.select([0])) == 1
