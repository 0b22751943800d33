"""Held-out certificates: what they count, how often they fail, and when they are estimates."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import similearn as sl
from similearn.bounds import ClopperPearsonBound, HeldOutBound, held_out_errors
from similearn.bounds.overlap import overlaps
from similearn.metrics import Bilinear, Euclidean, RBFKernel
from support.toys import EditDistance, LocalDistance, cross_modal


def blobs(n, seed=0, n_classes=3):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n)
    return rng.normal(size=(n, 3)) + 2 * np.eye(3)[y], y


def naive_triplet_error(farness, y):
    return np.mean(
        [
            (np.sign(farness[i, j] - farness[i, k]) + 1) / 2
            for i, j, k in itertools.permutations(range(len(y)), 3)
            if y[i] == y[j] != y[k]
        ]
    )


WORDS = ["cat", "cot", "cut", "cart", "dog", "dig", "dot", "dug", "bird", "bard", "card", "cog"]
X12, Y12 = blobs(12)[0], np.arange(12) // 4


@pytest.mark.parametrize(
    ("metric", "X", "info"),
    [
        (Euclidean(), X12.round(), None),
        (Euclidean(), sparse.csr_array(X12), None),
        (Bilinear(np.triu(np.ones((3, 3)))), X12, None),
        (EditDistance(), WORDS, None),
        (LocalDistance([1.0, 5.0, 0.5]), X12, np.arange(12) % 3),
    ],
)
def test_empirical_errors_match_naive_loops(metric, X, info):
    values = metric.pairwise(X, query_info=info)
    sign = -1 if metric.greater_is_closer else 1
    certificate = sl.certify(metric, X, Y12, sample_info=info)
    assert certificate.empirical == pytest.approx(naive_triplet_error(sign * values, Y12))
    assert certificate.bound == pytest.approx(
        certificate.empirical + sum(certificate.terms.values())
    )
    assert certificate.bound <= 1 + 1e-15

    wrong = [
        (sign * values[i, j] <= sign * 2) != (Y12[i] == Y12[j])
        for i, j in itertools.permutations(range(12), 2)
    ]
    certificate = sl.certify(metric, X, Y12, threshold=2, sample_info=info)
    assert certificate.empirical == pytest.approx(np.mean(wrong))
    assert certificate.bound == pytest.approx(HeldOutBound().certificate(np.mean(wrong), 12).bound)


def test_triplet_bound_is_a_ratio_of_two_limits():
    X, y = blobs(900)
    certificate, sizes = sl.certify(Euclidean(), X, y), np.bincount(y)
    share = np.sum(sizes * (sizes - 1) * (900 - sizes)) / (900 * 899 * 898)
    top, rest = (
        HeldOutBound(arity=1).certificate(mean, 300, 0.025).bound
        for mean in (certificate.empirical * share, 1 - share)
    )
    assert certificate.bound == pytest.approx(top / (1 - rest))
    assert certificate.empirical == pytest.approx(
        1 - sl.evaluation.comparison_accuracy(Euclidean(), X, y)
    )
    assert not certificate.vacuous
    assert certificate.theorem.certificate(certificate.empirical, certificate.n_needed - 1).vacuous


@pytest.mark.parametrize("options", [{}, {"threshold": 2.5}, {"stratified": True}])
def test_a_large_sorted_sample_is_compared_in_random_groups(options, monkeypatch):
    X, y = blobs(700)
    X, y = X[y.argsort()], np.sort(y)
    whole = sl.certify(Euclidean(), X, y, **options)
    monkeypatch.setattr(held_out_errors, "_GROUP", 120)
    grouped = sl.certify(Euclidean(), X, y, **options)
    assert grouped.empirical != whole.empirical
    assert grouped.bound == pytest.approx(whole.bound, abs=0.01)


def outliers(rng, n, share):
    """Two tight classes, and some items so far out that they spoil every tuple they are in."""
    y = rng.integers(2, size=n)
    X = np.c_[y, np.zeros(n)]
    X[:, 1] = (rng.random(n) < share) * 1e3 * 2.0 ** rng.permutation(n)
    return X, y


def violation_rates(certificates, truth, naive_size):
    """Of the certificates, and of bounds that would take every tuple as independent."""
    naive = [
        HeldOutBound(arity=1).excess(naive_size, 0.1, empirical=c.empirical) for c in certificates
    ]
    return (
        np.mean([c.bound < truth for c in certificates]),
        np.mean(
            [c.empirical + excess < truth for c, excess in zip(certificates, naive, strict=True)]
        ),
    )


def test_pair_bound_holds_under_strong_dependence():
    # One class: a pair is wrong as soon as either item is an outlier.
    rng, n, share = np.random.default_rng(0), 40, 0.1
    samples = (outliers(rng, n, share)[0] for _ in range(600))
    certificates = [sl.certify(Euclidean(), X, np.zeros(n), 0.1, threshold=2) for X in samples]
    ours, naive = violation_rates(certificates, 1 - (1 - share) ** 2, n * (n - 1) // 2)
    assert 0 < ours <= 0.1 < naive


@pytest.mark.parametrize(("n", "stratified"), [(300, False), (45, True)])
def test_triplet_bound_holds_under_strong_dependence(n, stratified):
    rng, flip = np.random.default_rng(0), 0.1

    def sample():
        y = np.arange(n) % 3 // 2 if stratified else rng.integers(2, size=n)
        return (y ^ (rng.random(n) < flip))[:, None] * 1.0, y

    # An item sits with the other class at rate f. So a pair belies its labels at rate 2f(1 - f),
    # and since a tie counts half, a triplet is wrong at that rate too.
    truth = 2 * flip * (1 - flip)
    certificates = [
        sl.certify(Euclidean(), *sample(), 0.1, stratified=stratified) for _ in range(30_000 // n)
    ]
    assert np.mean([c.empirical for c in certificates]) == pytest.approx(truth, abs=0.01)
    ours, naive = violation_rates(certificates, truth, n**3 // 4)
    assert ours <= 0.1 < naive
    assert not any(c.vacuous for c in certificates)


@pytest.mark.parametrize("sizes", [(4, 4, 4), (9, 3), (6, 5, 1)])
def test_stratified_triplets_are_limited_by_the_busiest_item(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    triplets = [t for t in itertools.permutations(range(12), 3) if y[t[0]] == y[t[1]] != y[t[2]]]
    n_independent = len(triplets) // np.bincount(np.ravel(triplets)).max()
    certificate = sl.certify(Euclidean(), X12, y, stratified=True)
    expected = HeldOutBound(arity=1).certificate(certificate.empirical, n_independent)
    assert certificate.bound == pytest.approx(expected.bound)
    assert "with these class sizes" in certificate.quantity
    assert "stratified=True" in str(sl.certify(Euclidean(), X12, y))
    assert "Within each class" in certificate.assumptions[0]


@pytest.mark.parametrize("arity", [2, 3])
def test_no_larger_number_of_independent_terms_would_do(arity):
    # A tuple is wrong if any item is bad, so the violation rate is a binomial sum.
    def worst_rate(theorem, n=60):
        bad = np.arange(n + 1)
        clean = np.prod([np.maximum(n - bad - i, 0) / (n - i) for i in range(arity)], axis=0)
        limits = 1 - clean + [theorem.excess(n, empirical=1 - share) for share in clean]
        return max(
            stats.binom.pmf(bad, n, p) @ (limits < 1 - (1 - p) ** arity - 1e-12)
            for p in np.linspace(0.002, 0.5, 250)
        )

    assert 0.04 < worst_rate(HeldOutBound(arity=arity)) <= 0.05
    assert worst_rate(HeldOutBound(arity=arity - 1)) > 0.1


def test_classifier_bound_fails_about_as_often_as_delta():
    rng, model = np.random.default_rng(0), LogisticRegression().fit([[-1.0], [1.0]], [0, 1])
    labels = rng.integers(2, size=(600, 200))
    limits = [sl.certify(model, rng.normal(2 * y - 1)[:, None], y, 0.1).bound for y in labels]
    assert 0.04 < np.mean(np.less(limits, stats.norm.cdf(-1))) <= 0.1


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), SVC()),
        GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5]}),
        sl.NeighborsClassifier(),
        sl.SLLC(),
    ],
)
def test_any_classifier_gets_clopper_pearson(model):
    names = np.array(["a", "b", "c"])
    (X, y), (X_new, y_new) = blobs(90), blobs(80, seed=1)
    model.fit(X, names[y])
    certificate = sl.certify(model, X_new, names[y_new], n_settings=5)
    expected = ClopperPearsonBound().certificate(1 - model.score(X_new, names[y_new]), 80, 0.01)
    assert certificate.bound == pytest.approx(expected.bound)
    assert not certificate.is_estimate
    assert sl.certify(model, X_new, names[y_new], 0.01, stratified=True).bound > certificate.bound
    with pytest.raises(ValueError, match="among the model's classes"):
        sl.certify(model, X_new, y_new)


def test_unlabelled_rows_are_left_out_and_new_classes_are_errors():
    X, y = blobs(60)
    model = LogisticRegression().fit(*blobs(60, seed=1, n_classes=2))
    certificate = sl.certify(model, X, [None] * 10 + y[10:].tolist())
    assert certificate.n_samples == 50
    assert certificate.empirical == pytest.approx(1 - model.score(X[10:], y[10:]))


def test_pipelines_and_verifiers():
    (X, y), (X_new, y_new) = blobs(90), blobs(60, seed=1)
    X, X_new = (pd.DataFrame(rows, columns=list("abc")) for rows in (X, X_new))
    pipeline = make_pipeline(StandardScaler(), sl.ITML(random_state=0)).fit(X, y)
    assert sl.certify(pipeline, X_new, y_new) == sl.certify(
        pipeline[-1].metric_, pipeline[0].transform(X_new), y_new
    )
    verifier = sl.PairVerifier(RBFKernel(), random_state=0).fit(X, y)
    i, j = np.triu_indices(60, 1)
    wrong = verifier.predict(X_new.iloc[i], X_new.iloc[j]) != (y_new[i] == y_new[j])
    assert sl.certify(verifier, X_new, y_new).empirical == pytest.approx(wrong.mean())


@pytest.mark.parametrize("kind", [sl.Triplets, sl.Quadruplets, sl.Pairs])
def test_listed_tuples_certify_only_if_disjoint_and_unweighted(kind):
    X, y = blobs(120)
    rows = np.arange(120).reshape(-1, kind.arity)
    options = {"threshold": 2.5} if kind is sl.Pairs else {}

    def certify(rows, **weights):
        signs = [y[rows[:, 0]] == y[rows[:, 1]]] if kind is sl.Pairs else []
        return sl.certify(Euclidean(), X, kind(rows, *signs, n_samples=120, **weights), **options)

    D = Euclidean().pairwise(X)
    near = D[rows[:, 0], rows[:, 1]]
    if kind is sl.Pairs:
        wrong = (near <= 2.5) != (y[rows[:, 0]] == y[rows[:, 1]])
    else:
        wrong = near > D[rows[:, 0 if kind is sl.Triplets else 2], rows[:, -1]]
    disjoint = certify(rows, weights=np.full(len(rows), 3.0))
    assert not disjoint.is_estimate
    assert disjoint.bound == pytest.approx(
        HeldOutBound(arity=kind.arity).certificate(wrong.mean(), 120).bound
    )
    shared = certify(np.r_[rows, (rows + 1) % 120])
    assert "share items" in shared.reasons[0]
    assert shared.n_samples == len(rows)
    assert str(shared).startswith("Estimate, not a guarantee")
    assert "weighted" in certify(rows, weights=np.arange(len(rows))).reasons[0]


def test_mined_pairs_are_an_estimate():
    X, y = blobs(60)
    assert sl.certify(Euclidean(), X, sl.mine_pairs(X, y)).is_estimate


def test_pairs_without_a_threshold_bound_the_auc_by_the_rarer_sign():
    queries, references = cross_modal(100)
    similar = np.arange(100) < 30
    references[~similar] = references[~similar][::-1]
    X, pairs = sl.stack_pairs(queries, references, similar)
    metric = Bilinear(queries[:30].T @ references[:30])
    certificate = sl.certify(metric, X, pairs)
    assert certificate.empirical == pytest.approx(1 - sl.evaluation.pair_auc(metric, X, pairs))
    assert (certificate.n_samples, certificate.is_estimate) == (30, False)


@pytest.mark.parametrize(
    "model",
    [
        sl.NeighborsClassifier(),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        make_pipeline(sl.LandmarkTransformer(), LogisticRegression(max_iter=1000)),
        SVC(),
        sl.JSL(random_state=0),
        sl.SLLC(kernel="rbf"),
        sl.SimilarityClassifier(landmarks=30, random_state=0),
    ],
)
def test_training_items_give_no_certificate(model):
    (X, y), (X_new, y_new) = blobs(90), blobs(90, seed=1)
    model.fit(X, y)
    assert "fitted on" in sl.certify(model, X[::-1], y[::-1]).reasons[0]
    assert sl.certify(model, np.r_[X[:60], X_new], np.r_[y[:60], y_new]).is_estimate
    assert not sl.certify(model, X_new, y_new).is_estimate


@pytest.mark.parametrize("n_values", [1, 2, 30, 150, 1000])
def test_discrete_items_that_merely_repeat_raise_no_alarm(n_values):
    rng = np.random.default_rng(0)
    for _ in range(30):
        kept, new = (
            rng.integers(n_values, size=(size, 1)) for size in (100, rng.choice([10, 100]))
        )
        assert not overlaps(kept, new)
    assert overlaps(kept, kept.copy()) == (n_values > 1)


def test_overlap_sees_through_containers():
    X = np.maximum(blobs(40)[0], 0)
    assert overlaps(sparse.csr_array(X), pd.DataFrame(X[::-1].astype(np.float32)))
    words = [a + b for a, b in itertools.product(WORDS, repeat=2)]
    assert overlaps(words, pd.Series(words[::3]))
    assert overlaps([{"name": word} for word in words], [{"name": word} for word in words[:40]])
    assert not overlaps(words[:70], words[70:])


PAIRS = sl.Pairs([[0, 1], [2, 3]], n_samples=12)
CLASSIFIER = LogisticRegression().fit(X12, Y12)


@pytest.mark.parametrize(
    ("model", "y", "options", "error", "message"),
    [
        (CLASSIFIER, PAIRS, {}, TypeError, "model.metric_"),
        (CLASSIFIER, Y12, {"threshold": 1}, TypeError, "no threshold"),
        (LogisticRegression(), Y12, {}, NotFittedError, "not fitted"),
        (sl.LMNN(), Y12, {}, NotFittedError, "not fitted"),
        (len, Y12, {}, TypeError, "FunctionMetric"),
        (Euclidean(), None, {}, ValueError, "needs y"),
        (Euclidean(), Y12[1:], {}, ValueError, "inconsistent lengths"),
        (Euclidean(), np.zeros(12), {}, ValueError, "only one class"),
        (Euclidean(), Y12, {"delta": 95}, ValueError, "delta"),
        (Euclidean(), Y12, {"n_settings": 0}, ValueError, "n_settings"),
        (Euclidean(), Y12, {"threshold": np.nan}, ValueError, "threshold"),
        (Euclidean(), Y12, {"sample_info": [0]}, ValueError, "sample_info"),
        (Euclidean(), PAIRS, {"stratified": True}, ValueError, "class labels"),
        (Euclidean(), PAIRS, {}, ValueError, "Give a threshold"),
        (
            Euclidean(),
            sl.Triplets([[0, 1, 2]], n_samples=12),
            {"threshold": 1},
            ValueError,
            "pairs",
        ),
    ],
)
def test_bad_input(model, y, options, error, message):
    with pytest.raises(error, match=message):
        sl.certify(model, X12, y, **options)


def test_tuples_that_repeat_an_item_in_rows_of_its_own_are_an_estimate():
    items, both = np.random.default_rng(0).normal(size=(20, 1)), np.array(np.triu_indices(20, 1)).T
    pairs = sl.Pairs(np.arange(380).reshape(-1, 2), np.arange(190) % 2, n_samples=380)
    certificate = sl.certify(Euclidean(), items[both.ravel()], pairs, threshold=1.0)
    assert certificate.is_estimate
    assert certificate.n_samples == 10
    sides = sl.TwoSided(*items[both.T], is_query=np.arange(380) % 2 == 0)
    assert sl.certify(Euclidean(), sides, pairs, threshold=1.0).is_estimate
    sides = sl.TwoSided(*np.random.default_rng(0).normal(size=(2, 190, 1)), is_query=sides.is_query)
    assert not sl.certify(Euclidean(), sides, pairs, threshold=1.0).is_estimate


def test_one_leaked_row_of_measurements_is_seen():
    X, y = np.random.default_rng(0).normal(size=(200, 20)), np.arange(200) % 2
    model = sl.NeighborsClassifier().fit(X[:100], y[:100])
    assert not sl.certify(model, X[100:], y[100:]).is_estimate
    assert sl.certify(model, X[99:], y[99:]).is_estimate


def test_a_regressor_is_refused():
    X, y = np.eye(4), [0, 1, 0, 1]
    with pytest.raises(TypeError, match="has neither"):
        sl.certify(Ridge().fit(X, y), X, y)
