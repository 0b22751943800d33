"""k-medoids, and k-means under links, against enumeration and scikit-learn."""

import pickle
import tracemalloc
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import similearn as sl
from benchmarks.planted_items import planted
from similearn.metrics import Bilinear, Cosine, Euclidean, FunctionMetric, Minkowski
from similearn.tasks.clustering.assignment import Assigner
from similearn.tasks.clustering.links import Links
from support.toys import EditDistance, LocalLearner

both_methods = pytest.mark.parametrize("method", ["kmeans", "kmedoids"])


def clustering(metric=None, n_clusters=3, **settings):
    return sl.MetricClustering(metric, n_clusters=n_clusters, random_state=0, **settings)


def noise(n, width=2, seed=0):
    return np.random.default_rng(seed).normal(size=(n, width))


def pairs_from(truth, n_pairs, seed=0, *, only_apart=False):
    """Random pairs that the partition `truth` satisfies."""
    rows = np.random.default_rng(seed).integers(len(truth), size=(n_pairs, 2))
    pairs = sl.Pairs(rows, truth[rows[:, 0]] == truth[rows[:, 1]], n_samples=len(truth))
    return pairs.select(~pairs.similar) if only_apart else pairs


def violations(labels, pairs):
    left, right = pairs.indices.T
    return ((labels[..., left] == labels[..., right]) != pairs.similar).sum(axis=-1)


def all_labellings(n, n_clusters):
    return np.array(list(product(range(n_clusters), repeat=n)))


def spread(X, labels, method):
    """The objective of a partition at its best centres."""
    parts = [X[labels == label] for label in set(labels)]
    if method == "kmeans":
        return sum(((part - part.mean(axis=0)) ** 2).sum() for part in parts)
    return sum(cdist(part, part).sum(axis=0).min() for part in parts)


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@parametrize_with_checks(
    [sl.MetricClustering(n_init=2), sl.MetricClustering(method="kmedoids", n_init=2)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


METRICS = [
    Euclidean(),
    Cosine(),
    Bilinear([[1.0, 2.0], [-3.0, 0.5]]),
    FunctionMetric(lambda a, b: np.maximum(a - b, 0.1 * (b - a)).sum() - 5),
]


def cost_table(metric, X):
    return -metric.pairwise(X) if metric.greater_is_closer else metric.pairwise(X)


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: type(metric).__name__)
@pytest.mark.parametrize("n_clusters", [1, 2, 3])
def test_medoids_are_the_best_of_all_sets(metric, n_clusters):
    X = noise(13)
    costs = cost_table(metric, X)
    best = min(costs[:, rows].min(axis=1).sum() for rows in combinations(range(13), n_clusters))
    model = clustering(metric, n_clusters, method="kmedoids").fit(X)
    assert model.inertia_ == pytest.approx(best)
    assert costs[np.arange(13), model.medoid_indices_[model.labels_]].sum() == pytest.approx(best)


@pytest.mark.parametrize("max_samples", [60, 15])
@pytest.mark.parametrize("metric", METRICS[::3], ids=["symmetric", "asymmetric"])
def test_no_single_swap_improves_one_start(metric, max_samples):
    X = noise(60, seed=1)
    model = clustering(metric, 7, method="kmedoids", n_init=1, max_samples=max_samples).fit(X)
    costs, medoids = cost_table(metric, X), model.medoid_indices_
    assert costs[:, medoids].min(axis=1).sum() == pytest.approx(model.inertia_)
    for slot in range(7):
        others = costs[:, np.delete(medoids, slot)].min(axis=1, keepdims=True)
        assert np.minimum(costs, others).sum(axis=0).min() > model.inertia_ - 1e-8


def test_a_sample_needs_no_square_of_memory_and_misses_no_far_cluster():
    X = np.vstack([make_blobs(5997, centers=4, random_state=2)[0], noise(3) + 1000])
    model = clustering(n_clusters=5, method="kmedoids", max_samples=50, n_jobs=1)
    model.fit(X[::100])  # Compiling allocates too.
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 / 4
    assert model.medoid_indices_.max() >= 5997
    assert model.inertia_ == pytest.approx(cdist(X, X[model.medoid_indices_]).min(axis=1).sum())


def test_strings():
    words = ["cat", "cart", "card", "dog", "dot", "doge"]
    model = clustering(EditDistance(), 2).fit(pd.Series(words, index=range(10, 16)))
    assert sorted(model.medoid_indices_) == [1, 3]
    assert_array_equal(model.predict(["cast", "log"]), model.labels_[[0, 3]])
    labels = model.fit_predict(words, sl.Pairs([[0, 4], [1, 3]], [True, False], n_samples=6))
    assert labels[0] == labels[4]
    assert labels[1] != labels[3]


def test_medoids_carry_their_side_information():
    (X, y), queries = planted(), planted(seed=1)[0]
    factors = np.array([1, 5, 0.5])[y]
    model = clustering(LocalLearner()).fit(X, y)
    medoids = model.medoid_indices_
    values = cdist(queries, X[medoids]) * factors[medoids]
    assert_array_equal(model.predict(queries), values.argmin(axis=1))
    costs = cdist(X, X[medoids]) * factors[medoids]
    assert model.inertia_ == pytest.approx(costs.min(axis=1).sum())
    given = clustering(model.metric_).fit(X, reference_info=y)
    assert_array_equal(given.medoid_indices_, medoids)


@pytest.mark.parametrize("learner", [sl.LMNN(), make_pipeline(StandardScaler(), sl.LMNN())])
def test_kmeans_is_scikit_learns_in_the_embedding(learner):
    (X, y), queries = planted(), planted(seed=1)[0]
    ours = clustering(learner).fit(X, y)
    theirs = KMeans(3, n_init=10, random_state=0).fit(ours.learner_.transform(X))
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    expected = theirs.predict(ours.learner_.transform(queries))
    assert adjusted_rand_score(ours.predict(queries), expected) == 1


def test_a_metric_learned_from_pairs_finds_the_classes():
    X, y = planted()
    pairs = sl.sample_pairs(y, 400, random_state=0)
    free = clustering(sl.ITML(), constrain=False).fit_predict(X, pairs)
    assert adjusted_rand_score(y, free) > 0.8
    assert adjusted_rand_score(y, clustering().fit_predict(X)) < 0.3


@both_methods
@pytest.mark.parametrize("seed", range(4))
def test_the_best_of_all_feasible_partitions(method, seed):
    X, pairs = noise(8, seed=seed), pairs_from(np.arange(8) % 3, 9, seed)
    labellings = all_labellings(8, 3)
    feasible = labellings[(violations(labellings, pairs) == 0) & (labellings[:, 0] == 0)]
    best = min(spread(X, labels, method) for labels in feasible)
    model = clustering(method=method, n_init=30).fit(X, pairs)
    assert violations(model.labels_, pairs) == model.n_violated_ == 0
    assert model.inertia_ == pytest.approx(best)
    assert spread(X, model.labels_, method) == pytest.approx(best)
    assert clustering(method=method, constrain=False).fit(X, pairs).inertia_ < best


@both_methods
def test_a_group_counts_for_all_its_rows(method):
    """Alone, each row at 4 would give way to the row at 3. The five together do not."""
    X = np.repeat([4, 3, 0, 10], [5, 1, 50, 50])[:, None]
    pairs = sl.Pairs([[0, row] for row in range(1, 6)], [1, 1, 1, 1, 0], n_samples=len(X))
    labels = clustering(None, 2, method=method).fit_predict(X, pairs)
    assert labels[0] == labels[6] != labels[5] == labels[-1]


@pytest.mark.parametrize("seed", range(5))
def test_assignment_to_two_clusters_is_exact(seed):
    costs, pairs = noise(12, seed=seed), pairs_from(np.arange(12) % 2, 18, seed, only_apart=True)
    labellings = all_labellings(12, 2)
    totals = costs[np.arange(12), labellings[violations(labellings, pairs) == 0]].sum(axis=1)
    labels = Assigner(Links.from_pairs(pairs)).assign(costs, None)
    assert costs[np.arange(12), labels].sum() == pytest.approx(totals.min())


def test_assignment_is_never_worse_than_the_previous_one():
    labellings, rows = all_labellings(8, 3), np.arange(8)
    for seed in range(40):
        costs, pairs = noise(8, 3, seed), pairs_from(rows % 3, 14, seed, only_apart=True)
        feasible = labellings[violations(labellings, pairs) == 0]
        best = feasible[costs[rows, feasible].sum(axis=1).argmin()]
        assert_array_equal(Assigner(Links.from_pairs(pairs)).assign(costs, best), best)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@both_methods
def test_the_objective_never_rises(method):
    X, pairs = noise(300), pairs_from(np.arange(300) % 6, 150)
    fits = [clustering(None, 6, method=method, n_init=1, max_iter=i) for i in range(1, 9)]
    path = [spread(X, model.fit_predict(X, pairs), method) for model in fits]
    assert np.diff(path).max() <= 1e-9
    assert path[-1] < path[0]


def test_links_that_defeat_placing_one_row_at_a_time():
    ring = np.random.default_rng(0).permutation(1000)
    pairs = sl.Pairs(np.column_stack([ring, np.roll(ring, 1)]), False, n_samples=1000)
    assert violations(clustering(None, 2, n_init=1).fit_predict(noise(1000), pairs), pairs) == 0
    pairs = pairs_from(np.arange(300) % 4, 1500, only_apart=True)
    assert violations(clustering(None, 4, n_init=1).fit_predict(noise(300), pairs), pairs) == 0


@both_methods
def test_impossible_links_are_counted(method):
    X, model = noise(6), clustering(None, 2, method=method)
    triangle = [[0, 1], [1, 2], [0, 2]]
    with pytest.warns(sl.DataWarning, match="1 contradict the must-links"):
        model.fit(X, sl.Pairs(triangle, [True, True, False], n_samples=6))
    assert model.n_violated_ == len(set(model.labels_[:3])) == 1
    for lightest, (left, right) in enumerate(triangle):
        weights = np.where(np.arange(3) == lightest, 0.5, 1)
        with pytest.warns(sl.DataWarning, match="raise n_clusters"):
            model.fit(X, sl.Pairs(triangle, False, n_samples=6, weights=weights))
        assert model.n_violated_ == 1
        assert model.labels_[left] == model.labels_[right]
    with pytest.warns(sl.DataWarning, match="2 cannot-links are violated"):
        model.fit(X, ["a", "b", "b", "c", "c", None])
    with pytest.warns(sl.DataWarning, match="Only 1 of 2 clusters.*must-links"):
        model.fit(X, sl.Pairs([[0, row] for row in range(1, 6)], n_samples=6))
    model.fit(X, sl.Pairs(triangle, [True, True, False], n_samples=6, weights=[1, 1, 0]))
    assert model.n_violated_ == 0


@both_methods
def test_partial_labels_are_their_pairs(method):
    X, y = noise(40), np.where(np.arange(40) < 9, np.arange(40) % 3, np.nan)
    rows = np.array(list(combinations(range(9), 2)))
    pairs = sl.Pairs(rows, y[rows[:, 0]] == y[rows[:, 1]], n_samples=40)
    model = clustering(method=method).fit(X, y)
    assert violations(model.labels_, pairs) == 0
    assert model.inertia_ == pytest.approx(clustering(method=method).fit(X, pairs).inertia_)


class AnyLearner(BaseEstimator):
    def fit(self, X, y):
        self.metric_, self.y_ = Euclidean(), y
        return self


def test_full_labels_and_triplets_bind_nothing_unless_asked():
    X, y = noise(30), np.arange(30) % 3
    free = clustering().fit_predict(X)
    for metric in (None, FrozenEstimator(AnyLearner().fit(X, y))):
        with pytest.warns(sl.DataWarning, match="y was not used"):
            clustering(metric).fit(X, y)
    assert_array_equal(clustering(constrain=False).fit_predict(X, y), free)
    assert adjusted_rand_score(y, clustering(constrain=True).fit_predict(X, y)) == 1
    for given in (y, sl.sample_triplets(y, 50, random_state=0), X[:, 0], np.eye(3)[y]):
        model = clustering(AnyLearner())
        assert_array_equal(model.fit_predict(X, given), free)
        assert model.learner_.y_ is given
    with pytest.warns(sl.DataWarning, match="-1 counts as a class"):
        clustering(AnyLearner()).fit(X, y - 1)


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (clustering(Cosine(), method="kmeans"), noise(5), None, "method='kmedoids'"),
        (clustering(method="pam"), noise(5), None, "method must be"),
        (clustering(constrain="yes"), noise(5), None, "constrain must be"),
        (clustering(constrain=True), noise(5), None, "y is None"),
        (clustering(n_clusters=6), noise(5), None, "n_samples=5"),
        (clustering(), noise(5), sl.Triplets([[0, 1, 2]], n_samples=5), "triplets"),
        (clustering(), noise(5), sl.Pairs([[0, 1]], n_samples=4), "inconsistent"),
        (clustering(), noise(5), [None] * 5, "no labelled row"),
        (clustering(), noise(5), noise(5)[:, 0], "continuous"),
        (clustering(), [[0], [1], [np.nan]], None, "NaN at row 2"),
        (clustering(), noise(5) * 1e200, None, "Rescale"),
        (clustering(), sl.TwoSided(noise(5), noise(5)), None, "stacked"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(model, X, y, message):
    before = dict(vars(model))
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(X, y)
    assert vars(model) == before


@both_methods
@pytest.mark.parametrize("y", [None, pairs_from(np.arange(60) % 3, 20)], ids=["free", "linked"])
def test_other_forms_of_the_same_items(method, y):
    X = (noise(60, 3) * 1024).round() / 1024  # Exact in float32, and when shifted.
    model = clustering(method=method, n_init=3)
    expected = model.fit_predict(X, y)
    forms = sparse.csr_array(X), pd.DataFrame(X), X.astype(np.float32), X + 1e8, X * 1e-6
    for form in forms:
        assert adjusted_rand_score(model.fit_predict(form, y), expected) == 1


@both_methods
@pytest.mark.parametrize("n_distinct", [1, 2])
def test_too_few_distinct_items(method, n_distinct):
    X = np.repeat(noise(n_distinct), 5, axis=0)
    with pytest.warns(sl.DataWarning, match=f"Only {n_distinct} of 3"):
        model = clustering(method=method).fit(X)
    assert model.inertia_ == pytest.approx(0)
    labels = model.fit_predict(X, sl.Pairs([[0, 1]], False, n_samples=len(X)))
    assert labels[0] != labels[1]


@both_methods
@pytest.mark.parametrize("y", [None, pairs_from(np.arange(900) % 9, 300)], ids=["free", "linked"])
def test_threads_change_nothing_and_stopping_short_warns(method, y):
    X, settings = noise(900, 40), {"method": method, "n_init": 3, "max_samples": 700}
    one, two = (clustering(None, 9, n_jobs=n, **settings).fit(X, y) for n in (1, 2))
    assert one.inertia_ == two.inertia_
    assert_array_equal(one.labels_, two.labels_)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        clustering(None, 9, max_iter=1, **settings).fit(X[:, :2], y)


def test_saving_and_refitting(tmp_path, capsys):
    (X, y), queries = planted(), planted(seed=1)[0]
    model = clustering(sl.ITML(), verbose=True)
    for method, absent in (("kmeans", "medoid_indices_"), ("kmedoids", "cluster_centers_")):
        model.set_params(method=method).fit(X, pairs_from(y, 80))
        assert not hasattr(model, absent)
        sl.save(model, tmp_path / "model.slm")
        for copy in (sl.load(tmp_path / "model.slm"), pickle.loads(pickle.dumps(model))):
            assert_array_equal(copy.predict(queries), model.predict(queries))
            assert_allclose(copy.inertia_, model.inertia_)
    assert "MetricClustering" in capsys.readouterr().err
    assert clustering(Minkowski(1)).fit(X).method_ == "kmedoids"
