from itertools import permutations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.labels import encode_labels
from similearn._utils.parallel import Workers
from similearn.evaluation import mean_average_precision
from similearn.learners.ranking._fixed_rank import FixedRank
from similearn.learners.ranking._lists import from_labels, from_pairs
from similearn.learners.ranking._structured_loss import MEASURES, RankingLoss
from similearn.optim.forms import FactorForm
from support.convex import assert_optimal, matrix_variable, minimum, squares
from support.data import overlapping
from support.oracles import squared_distances

K = 3
LEARNERS = [sl.MLR, sl.WARPMetric, sl.RankBasedMetric]


def score(measure, relevant):
    """Of a ranking, given which of its places hold relevant items."""
    ranks = 1 + np.flatnonzero(relevant)
    in_order = [np.sum(~relevant[rank:]) for rank in ranks]
    ideal = np.sum(1 / np.log2(2 + np.arange(min(K, len(ranks)))))
    return {
        "auc": np.mean(in_order) / np.sum(~relevant),
        "precision": np.mean(relevant[:K]),
        "map": np.mean((1 + np.arange(len(ranks))) / ranks),
        "mrr": 1 / ranks[0],
        "ndcg": np.sum(1 / np.log2(1 + ranks[ranks <= K])) / ideal,
        "knn": float(np.sum(relevant[:K]) > K / 2),
    }[measure]


def every_ranking(measure, relevant):
    """For each permutation, Δ and the coefficients of the items' d² in ⟨M, ψ - ψ*⟩."""
    best, rows = score(measure, np.sort(relevant)[::-1]), []
    for order in map(np.array, permutations(range(len(relevant)))):
        places = np.argsort(order)
        inverted = np.outer(relevant, ~relevant) & (places[:, None] > places)
        weights = 2 * (inverted.sum(axis=1) - inverted.sum(axis=0)) / relevant.sum()
        rows.append([best - score(measure, relevant[order]), *weights / np.sum(~relevant)])
    table = np.unique(rows, axis=0)
    return table[:, 0], table[:, 1:]


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("n_relevant", [1, 3, 5])
def test_the_oracle_equals_enumeration(measure, n_relevant):
    rng, relevant = np.random.default_rng(n_relevant), np.arange(7) < n_relevant
    shortfalls, coefficients = every_ranking(measure, relevant)
    pairs = sl.Pairs(np.c_[np.zeros(7), 1 + np.arange(7)], relevant, n_samples=8)
    lists = from_pairs(pairs, None, "MLR", None, rng)
    with Workers(1) as workers:
        for size in np.geomspace(0.02, 3, 30):
            X = size * rng.normal(size=(8, 2)).round(1)  # With ties.
            loss = RankingLoss(FactorForm(X, 2, workers), lists, measure, K, workers)
            values = shortfalls + coefficients @ squared_distances(X, np.eye(2))[0, 1:]
            found = loss.tangent(np.eye(2))
            assert found.value == pytest.approx(values.max(), abs=1e-12)
            elsewhere = shortfalls + coefficients @ squared_distances(X, np.diag([2, 0.1]))[0, 1:]
            assert found.value + np.diag(found.slope) @ [1, -0.9] <= elsewhere.max() + 1e-12


def judged(seed=0, n_queries=8, n_items=5):
    """Weighted queries, for each of which the closer items under a hidden metric are relevant."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, 3)) * [1, 2, 0.7]
    items = np.array(
        [n_queries + rng.permutation(20 - n_queries)[:n_items] for _ in range(n_queries)]
    )
    hidden = squared_distances(X, np.diag([1, 0.05, 1]))[np.arange(n_queries)[:, None], items]
    grades = np.argsort(np.argsort(-hidden * rng.uniform(0.5, 2, hidden.shape))).clip(2) - 2
    weights, queries = rng.uniform(0.5, 2, n_queries), np.repeat(np.arange(n_queries), n_items)
    y = sl.Pairs(
        np.c_[queries, items.ravel()], grades.ravel() > 0,
        n_samples=20, weights=weights[queries], values=grades.ravel(),
    )  # fmt: skip
    return X, y, weights


@pytest.mark.parametrize(
    ("measure", "alphas"), [*((m, (0.01, 0)) for m in MEASURES), ("map", (0.01, 0.05))]
)
def test_mlr_reaches_the_convex_optimum(measure, alphas):
    X, y, weights = judged()
    settings = {"penalty": ("trace", "l21"), "alpha": alphas, "scale": None}
    model = sl.MLR(loss=measure, k=K, tol=1e-5, **settings).fit(X, y)

    def objective(M):
        total = alphas[0] * cp.trace(M) + alphas[1] * cp.sum(cp.norm(M, axis=1))
        for query, share in enumerate(weights / weights.sum()):
            own = y.indices[:, 0] == query
            shortfalls, coefficients = every_ranking(measure, y.similar[own])
            total += share * cp.max(shortfalls + coefficients @ squares(X, y.indices[own], M))
        return total

    best, reached = minimum(objective(matrix_variable(3))), objective(model.metric_.matrix()).value
    assert model.objective_ == pytest.approx(reached, rel=1e-7)
    assert -1e-7 < reached - best <= model.duality_gap_ + 1e-7 < 2e-5 * best
    loose = sl.MLR(loss=measure, k=K, **settings).fit(X, y)
    assert loose.objective_ - best < min(0.01 * best, loose.duality_gap_ + 1e-7)


def test_r_mlr_drops_the_noise_columns():
    (X, y), test = planted(90, 30, oblique=False), planted(300, 30, seed=1, oblique=False)
    robust, plain = sl.MLR(penalty=("trace", "l21")).fit(X, y), sl.MLR().fit(X, y)
    assert robust.feature_weights_[:2].all()
    assert not robust.feature_weights_.all()
    assert robust.feature_weights_[2:].sum() < 0.3 * plain.feature_weights_[2:].sum()
    assert mean_average_precision(robust, *test) > mean_average_precision(plain, *test) + 0.01


def test_mlr_says_when_the_top_of_the_ranking_cannot_be_learned():
    with pytest.warns(sl.DataWarning, match="collapsed to zero.*'auc'"):
        sl.MLR(loss="knn").fit(*overlapping(n=200, seed=2))


def test_sampled_lists_keep_the_share_of_relevant_items():
    labels = encode_labels(np.repeat([0, 1, 2], [600, 390, 10]))
    lists = from_labels(labels, None, 100, np.random.default_rng(0))
    assert_array_equal(np.diff(lists.offsets), 100)
    assert_array_equal((lists.splits - lists.offsets[:-1])[[0, 600, 990]], [60, 39, 9])
    assert_array_equal(labels.codes[lists.anchors] == labels.codes[lists.items], lists.grades > 0)
    assert len(np.unique(lists.anchors * 1000 + lists.items)) == len(lists.items)
    assert not np.any(lists.anchors == lists.items)
    assert len(np.unique(lists.items)) == 1000


def test_a_warp_step_has_the_expected_loss_and_gradient():
    (X, y), rng = overlapping(n=12), np.random.default_rng(0)
    factor, lists = 0.8 * rng.normal(size=(2, 3)), from_labels(encode_labels(y), None, None, rng)
    model = sl.WARPMetric(batch_size=400_000, max_draws=5)
    model.alpha_ = 0.3
    loss, vectors, slopes = model._sample(X, lists, factor, rng)

    values, expected, gradient = squared_distances(X, factor.T @ factor), 0, np.zeros((3, 3))
    harmonic = np.r_[0, np.cumsum(1 / np.arange(1, 9))]
    for q, near in np.argwhere((y[:, None] == y) & ~np.eye(12, dtype=bool)):
        violators = np.flatnonzero((y != y[q]) & (1 + values[q, near] - values[q] > 0))
        chance, own = len(violators) / 8, np.outer(X[q] - X[near], X[q] - X[near])
        weight = sum(chance * (1 - chance) ** (t - 1) * harmonic[8 // t] for t in range(1, 6))
        expected, gradient = expected + 0.3 * values[q, near], gradient + 0.3 * own
        for far in violators:
            expected += weight / len(violators) * (1 + values[q, near] - values[q, far])
            gradient += weight / len(violators) * (own - np.outer(X[q] - X[far], X[q] - X[far]))
    assert loss == pytest.approx(expected / 36, rel=0.01)
    assert_allclose(
        (vectors.T * slopes) @ vectors, gradient / 36, atol=0.01 * abs(gradient).max() / 18
    )


@pytest.mark.parametrize("max_draws", [1, 8])
def test_warp_ends_at_the_convex_optimum_for_its_own_ranks(max_draws):
    """A step takes the ranks as given. With one draw, the hinges' weights do not depend on M."""
    X, y = overlapping(n=24)
    settings = {"alpha": 0.3, "batch_size": 1024, "max_iter": 100, "random_state": 0}
    model = sl.WARPMetric(max_draws=max_draws, **settings).fit(X, y)
    queries, near = np.nonzero((y[:, None] == y) & ~np.eye(24, dtype=bool))
    far = np.array([np.flatnonzero(y != y[query]) for query in queries])
    outer = np.einsum("ijk,ijl->ijkl", X[:, None] - X, X[:, None] - X).reshape(24, 24, 9)
    gaps, M = outer[queries, near, None] - outer[queries[:, None], far], model.metric_.matrix()

    # The chance that draw t is the first to violate, and is a given one of the 16 irrelevant items.
    misses, draws = np.mean(1 + gaps @ M.ravel() <= 0, axis=1), np.arange(1, max_draws + 1)
    chances = misses[:, None] ** (draws - 1) / 16
    weights = chances @ [np.sum(1 / np.arange(1, 16 // t + 1)) for t in draws]

    def objective(M):
        entries = cp.vec(M, order="C")
        hinges = weights.repeat(16) @ cp.pos(1 + gaps.reshape(-1, 9) @ entries)
        return (hinges + 0.3 * outer[queries, near].sum(axis=0) @ entries) / len(queries)

    reached = objective(M).value
    assert model.objective_ == pytest.approx(reached, rel=0.03)
    assert reached == pytest.approx(minimum(objective(matrix_variable(3))), rel=1e-3)


@pytest.mark.parametrize("rank", [2, 5])
def test_the_step_is_the_nearest_matrix_of_its_rank(rank):
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(8, rank)))[0]
    start, vectors = FixedRank(axes, 1 + rng.random(rank)), rng.normal(size=(6, 8))
    amounts, outside = 0.2 * rng.normal(size=6), null_space(axes.T) @ null_space(axes.T).T
    step = (vectors.T * amounts) @ vectors
    step -= outside @ step @ outside if 2 * rank < 8 else 0
    spectrum, turns = np.linalg.eigh(start.factor.T @ start.factor + step)
    expected = (turns * spectrum.clip(0))[:, -rank:] @ turns[:, -rank:].T
    factor = start.moved(vectors, amounts).factor
    assert_allclose(factor.T @ factor, expected, atol=1e-12)


def test_the_step_agrees_with_the_published_retraction_to_second_order():
    rng = np.random.default_rng(0)
    start = FixedRank(np.linalg.qr(rng.normal(size=(8, 2)))[0], np.array([1.0, 2.0]))
    Y, V, errors = start.factor.T, rng.normal(size=(8, 2)), []
    for amounts in ([1e-2, -1e-2], [1e-3, -1e-3]):
        U = V * amounts
        a, b = np.linalg.pinv(Y) @ U, np.linalg.pinv(Y) @ V
        published = Y + (U - Y @ a / 2 + (3 * Y @ a / 8 - U / 2) @ b.T @ a) @ b.T
        factor = start.moved(V.T, np.array(amounts)).factor
        errors.append(abs(factor.T @ factor - published @ published.T).max())
    assert errors[1] < errors[0] / 500


@pytest.mark.parametrize("depth", [None, 3])
def test_rank_based_metric_reaches_the_convex_optimum(depth):
    (X, y, weights), prior = judged(), np.diag([1.0, 0.5, 2.0]) + 0.2
    settings = {"alpha": 0.8, "prior": prior, "scale": None, "tol": 1e-7}
    model = sl.RankBasedMetric(n_candidates=depth, **settings).fit(X, y)
    before, rows = squared_distances(X, prior), []
    for query in range(8):
        own = np.flatnonzero(y.indices[:, 0] == query)
        own = own[np.argsort(before[query, y.indices[own, 1]])]
        kept = {*own[:depth], own[y.similar[own]][0], own[~y.similar[own]][0]}
        rows += [(a, b) for a in kept for b in kept if y.values[a] > y.values[b]]
    near, far = y.indices[np.transpose(rows)]

    def objective(M):
        divergence = cp.trace(np.linalg.inv(prior) @ M) - cp.log_det(M) - 3
        hinges = cp.pos(1 + squares(X, near, M) - squares(X, far, M))
        return weights[near[:, 0]] @ hinges + 0.8 * (divergence + np.linalg.slogdet(prior)[1])

    reached = objective(cp.Constant(model.metric_.matrix())).value
    assert_optimal(model, reached, minimum(objective(matrix_variable(3))))


@pytest.mark.parametrize("cls", LEARNERS)
@pytest.mark.parametrize("kind", ["labels", "pairs"])
def test_queries_rank_every_reference_of_a_two_sided_x(cls, kind):
    (Q, ours), (R, theirs), test = planted(60), planted(90, seed=2), planted(seed=1)
    X, y = sl.TwoSided(Q, R), np.r_[ours, theirs]
    if kind == "pairs":
        y = sl.Pairs(np.argwhere(ours[:, None] == theirs) + np.array([0, 60]), n_samples=150)
    assert mean_average_precision(cls().fit(X, y), *test) > 0.8


@pytest.mark.parametrize("cls", LEARNERS)
def test_nothing_to_rank(cls):
    X = planted()[0]
    with pytest.raises(ValueError, match="nothing to rank"):
        cls().fit(X, sl.Pairs([[0, 1], [2, 3]], [True, False], n_samples=150))
    with pytest.raises(ValueError, match="is a reference, but a constraint uses it as a query"):
        cls().fit(sl.TwoSided(X[:9], X[9:]), sl.Pairs([[20, 30]], n_samples=150))
