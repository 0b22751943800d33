"""The neighbour and landmark tasks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import similearn as sl
from benchmarks.planted_items import planted
from similearn.metrics import Cosine, Euclidean, FunctionMetric, LinearKernel, RBFKernel
from support.data import overlapping
from support.toys import CrossLearner, EditDistance, LocalLearner, cross_modal

WORDS = ["cat", "cart", "card", "dog", "dot", "doge"]


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@parametrize_with_checks(
    [
        sl.NeighborsClassifier(),
        sl.NeighborsClassifier(sl.NCA(), weights="distance"),
        sl.NeighborsRegressor(),
        sl.NeighborSearch(Cosine()),
        sl.LandmarkTransformer(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_equal_scikit_learn_where_nothing_ties(weights):
    (X, y), queries = overlapping(n=80, n_classes=2), overlapping(seed=1)[0]
    queries[0] = X[0]
    ours = sl.NeighborsClassifier(n_neighbors=5, weights=weights).fit(X, y)
    theirs = neighbors.KNeighborsClassifier(5, weights=weights).fit(X, y)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    ours = sl.NeighborsRegressor(n_neighbors=5, weights=weights).fit(X, X[:, :2])
    theirs = neighbors.KNeighborsRegressor(5, weights=weights).fit(X, X[:, :2])
    assert_allclose(ours.predict(queries), theirs.predict(queries))


def test_a_tied_vote_goes_to_the_nearest_tied_class():
    X, y = np.arange(1, 6)[:, None], ["a", "c", "b", "b", "c"]
    classifier = sl.NeighborsClassifier(n_neighbors=5).fit(X, y)
    assert classifier.predict([[0], [3.1]]).tolist() == ["c", "b"]
    assert classifier.predict_proba([[0], [3.1]]).argmax(axis=1).tolist() == [2, 1]


def test_strings_and_similarities():
    classifier = sl.NeighborsClassifier(EditDistance()).fit(pd.Series(WORDS), list("cccddd"))
    assert classifier.predict(["cast", "log"]).tolist() == ["c", "d"]
    regressor = sl.NeighborsRegressor(LinearKernel(), n_neighbors=1).fit([[1], [5]], [10, 50])
    assert regressor.predict([[1], [-1]]).tolist() == [50, 10]


def test_learners_are_cloned_and_metrics_are_not():
    X, y = planted()
    learner = sl.LMNN()
    assert sl.NeighborsClassifier(learner).fit(X, y).learner_ is not learner
    assert not hasattr(learner, "metric_")
    metric = learner.fit(X, y).metric_
    for given in (metric, FrozenEstimator(learner)):
        assert sl.NeighborsClassifier(given).fit(X[:9], y[:9]).metric_ is metric


@pytest.mark.parametrize(
    "learner", [LocalLearner(), make_pipeline(StandardScaler(with_std=False), LocalLearner())]
)
def test_a_local_learner_supplies_its_references_side_information(learner):
    (X, y), queries = planted(), planted(seed=1)[0]
    expected = y[np.argmin(cdist(queries, X) * np.array([1, 5, 0.5])[y], axis=1)]
    classifier = sl.NeighborsClassifier(learner, n_neighbors=1).fit(X, y)
    assert_array_equal(classifier.predict(queries), expected)


def test_references_are_copied_and_unlabelled_ones_left_out():
    X = np.array([[0.0], [1], [5]])
    classifier = sl.NeighborsClassifier(n_neighbors=1).fit(X, ["a", None, "b"])
    X[:] = X[::-1]
    assert classifier.predict([[1.0]]).tolist() == ["a"]


@pytest.mark.filterwarnings("ignore:Fewer than:similearn.DataWarning")
def test_energy_rule_equals_its_definition():
    (X, y), queries = overlapping(n=40), 1.5 * overlapping(n=80, seed=1)[0]
    y[:2] = 3
    learner = sl.LMNN(push_weight=0.7)
    classifier = sl.NeighborsClassifier(learner, rule="energy").fit(X, y)
    train = classifier.metric_.pairwise(X) ** 2
    targets = [np.sort(train[i, y == y[i]])[1:4] for i in range(40)]

    def energy(squares, label):
        own, others = np.sort(squares[y == label])[:3], np.flatnonzero(y != label)
        pushes = sum(max(0, 1 + t - squares[i]) for t in own for i in others)
        invades = sum(max(0, 1 + t - squares[i]) for i in others for t in targets[i])
        return (0.3 * own.sum() + 0.7 * pushes) * 3 / len(own) + 0.7 * invades

    expected = [
        np.argmin([energy(squares, label) for label in range(4)])
        for squares in classifier.metric_.pairwise(queries, X) ** 2
    ]
    assert_array_equal(classifier.predict(queries), expected)
    assert (sl.NeighborsClassifier(learner).fit(X, y).predict(queries) != expected).any()
    assert not hasattr(classifier, "predict_proba")


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (sl.NeighborsClassifier(sl.NCA(), rule="energy"), "LMNN"),
        (sl.NeighborsClassifier(Cosine(), weights="distance"), "non-negative distance"),
        (sl.NeighborsClassifier("cosine"), "metric object"),
        (sl.NeighborsClassifier(sl.LMNN), "metric object"),
        (sl.LandmarkTransformer(landmarks=np.eye(2)), "6 features"),
        (sl.LandmarkTransformer(landmarks=0), "landmarks"),
    ],
)
def test_bad_settings(task, message):
    with pytest.raises((ValueError, TypeError), match=message):
        task.fit(*planted())


def test_adding_equals_indexing_at_once():
    X, y = planted()
    search = sl.NeighborSearch(sl.NCA()).fit(X[:100], y[:100]).add(X[100:120]).add(X[120:])
    assert search.n_references_ == 150
    assert_allclose(search.kneighbors(), sl.top_k(search.metric_, X))
    with pytest.raises(ValueError, match="features"):
        search.add(X[:, :2])
    words = sl.NeighborSearch(EditDistance()).fit(WORDS).add(["zebra"])
    assert words.kneighbors(["zebu"], 1)[1].tolist() == [[6]]


def test_radius_queries_and_graphs():
    X = overlapping(n=60)[0]
    ours, theirs = sl.NeighborSearch().fit(X), neighbors.NearestNeighbors().fit(X)
    for queries in (None, X[:7] + 0.1):
        expected = theirs.radius_neighbors(queries, radius=1, sort_results=True)
        for found, wanted in zip(ours.radius_neighbors(queries, radius=1), expected, strict=True):
            assert list(map(len, found)) == list(map(len, wanted))
            assert_allclose(np.concatenate(found), np.concatenate(wanted))
        assert_allclose(
            ours.kneighbors_graph(queries, mode="value").toarray(),
            theirs.kneighbors_graph(queries, mode="distance").toarray(),
        )
        assert_array_equal(
            ours.radius_neighbors_graph(queries, radius=1).toarray(),
            theirs.radius_neighbors_graph(queries, radius=1).toarray(),
        )


def test_the_radius_of_a_similarity_is_a_floor():
    search = sl.NeighborSearch(LinearKernel()).fit([[1], [3], [2]])
    assert search.radius_neighbors([[1]], radius=2)[1][0].tolist() == [1, 2]


def test_search_across_two_sides():
    queries, references = cross_modal()
    search = sl.NeighborSearch(CrossLearner()).fit(*sl.stack_pairs(queries[:100], references[:100]))
    rows = search.add(references[100:]).kneighbors(queries, 1)[1].ravel()
    assert np.mean(rows == np.arange(120)) > 0.8


def test_landmarks_feed_precomputed_estimators():
    (X, y), queries = planted(), planted(seed=1)[0]
    pipeline = make_pipeline(sl.LandmarkTransformer(RBFKernel(2)), SVC(kernel="precomputed"))
    assert_array_equal(
        pipeline.fit(X, y).predict(queries), SVC(gamma=1 / 8).fit(X, y).predict(queries)
    )
    pipeline = make_pipeline(
        sl.LandmarkTransformer(EditDistance()),
        neighbors.KNeighborsClassifier(3, metric="precomputed"),
    )
    assert pipeline.fit(WORDS, list("cccddd")).predict(["cast"]).tolist() == ["c"]


def test_chosen_landmarks(monkeypatch):
    X = planted()[0]
    for landmarks in (7, X[:7] + 1):
        transformer = sl.LandmarkTransformer(Euclidean(), landmarks=landmarks, random_state=0).fit(
            X
        )
        assert_allclose(transformer.transform(X), cdist(X, transformer.landmarks_))
        assert len(transformer.get_feature_names_out()) == 7
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1000")
    with pytest.raises(MemoryError, match="fewer landmarks"):
        transformer.transform(X)


def test_a_pipeline_as_the_learner():
    (X, y), queries = planted(), planted(seed=1)[0]
    pipeline = make_pipeline(StandardScaler(), sl.NCA(scale=None))
    found = sl.NeighborSearch(pipeline).fit(X, y).kneighbors(queries)
    assert_allclose(found, sl.top_k(pipeline.fit(X, y), queries, X))
    verifier = sl.PairVerifier(pipeline, random_state=0).fit(X + 50, y)
    assert verifier.predict(queries + 50, queries + 50).all()


def test_reordered_columns_never_pass():
    X, y = planted()
    frame = pd.DataFrame(X, columns=list("abcdef"))
    reordered, learner = frame[list("bacdef")], sl.NCA().fit(frame, y)
    for call in (
        lambda: sl.NeighborsClassifier(FrozenEstimator(learner)).fit(reordered, y),
        lambda: sl.NeighborSearch(FunctionMetric(np.dot)).fit(frame).kneighbors(reordered),
        lambda: sl.NeighborSearch().fit(sl.TwoSided(frame, frame)).kneighbors(reordered),
        lambda: sl.top_k(learner.metric_, frame, reordered),
        lambda: Cosine().paired(frame, reordered),
    ):
        with pytest.raises(ValueError, match="same order"):
            call()


def test_a_failed_refit_changes_nothing():
    X, y = planted()
    classifier = sl.NeighborsClassifier().fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        classifier.set_params(metric=Cosine()).fit(X * np.nan, y)
    assert isinstance(classifier.metric_, Euclidean)


def test_a_neighbour_is_within_its_own_distance():
    X = np.random.default_rng(0).normal(size=(60, 5)).round(1)
    search = sl.NeighborSearch(n_neighbors=3).fit(X[30:])
    for query, values, rows in zip(X[:30], *search.kneighbors(X[:30]), strict=True):
        assert set(rows) <= set(search.radius_neighbors([query], radius=values[-1])[1][0])


def test_two_sided_scores_are_of_the_queries():
    X = sl.TwoSided([[0.1], [0.8]], [[0.0], [1.0]])
    assert sl.NeighborsClassifier(n_neighbors=1).fit(X, list("aaab")).score(X, list("aaab")) == 0.5
    regressor = sl.NeighborsRegressor(n_neighbors=1).fit(X, [np.nan, np.nan, 3, 7])
    assert regressor.score(X, [3, 7, 3, 7]) == 1


def test_nullable_integer_labels_stay_integers():
    y = pd.array([2**60, 2**60 + 1, None], dtype="Int64")
    assert sl.NeighborsClassifier().fit(np.eye(3), y).classes_.tolist() == [2**60, 2**60 + 1]
