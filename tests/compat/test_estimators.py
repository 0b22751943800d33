"""The arguments of metric-learn's estimators mean what they should, and its faults are gone."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import similearn as sl
from benchmarks.planted_items import planted
from similearn.compat import metric_learn as ml
from support import oracles
from support.data import accuracy, overlapping

pytestmark = pytest.mark.filterwarnings("ignore:.*SDML's objective has no minimum")
NAMES = [name for name in ml.__all__ if name not in ("Constraints", "__version__")]


def make(name, **settings):
    model = getattr(ml, name)(**settings)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def arguments(name, X, y):
    if name in ("ITML", "MMC", "SDML"):
        pairs = sl.sample_pairs(y, 400, random_state=0)
        return X[pairs.indices], 2 * pairs.similar - 1
    if name in ("SCML", "LSML"):
        sample = sl.sample_triplets if name == "SCML" else sl.sample_quadruplets
        return (X[sample(y, 400, random_state=0).indices],)
    return X, y


@pytest.mark.parametrize("name", NAMES)
def test_each_learns_even_on_singular_data(name):
    (X, y), (X_test, y_test) = planted(), planted(seed=1)
    X, X_test = (np.c_[rows, rows[:, 0] + rows[:, 1], np.ones(150)] for rows in (X, X_test))
    model = make(name).fit(*arguments(name, X, y))
    assert model.components_.shape == (8, model.n_features_in_) == (8, 8)
    plain = accuracy(sl.metrics.Euclidean(), X, y, X_test, y_test)
    assert accuracy(model.metric_, X, y, X_test, y_test) > plain + 0.2


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@pytest.mark.parametrize("name", NAMES)
def test_more_features_than_rows(name):
    X, y = overlapping(n=24, d=40)
    factor = make(name).fit(*arguments(name, X, y)).components_
    assert factor.shape == (40, 40)
    assert np.isfinite(factor).all()
    assert factor.any()


@pytest.mark.parametrize("name", NAMES)
def test_every_way_to_measure_agrees(name):
    X, y = planted()
    rows, *rest = arguments(name, np.arange(150), y)
    model = make(name, preprocessor=X).fit(rows, *rest)
    assert_allclose(model.components_, make(name).fit(X[rows], *rest).components_)
    gap = X[0] - X[7]
    square = gap @ model.get_mahalanobis_matrix() @ gap
    function = pickle.loads(pickle.dumps(model.get_metric()))
    found = [
        model.pair_distance([[0, 7]])[0],
        -model.pair_score(X[None, [0, 7]])[0],
        np.linalg.norm(np.subtract(*model.transform([0, 7]))),
        function(X[0], X[7]),
        np.sqrt(function(X[0], X[7], squared=True)),
        model.metric_(X[0], X[7]),
    ]
    assert_allclose(found, np.sqrt(square))
    with pytest.warns(FutureWarning, match="pair_distance"):
        assert_allclose(model.score_pairs([[0, 7]]), found[0])


def test_a_failed_fit_leaves_the_last_one():
    X, y = planted()
    model = ml.NCA(preprocessor=X).fit(np.arange(150), y)
    expected = model.transform([3])
    with pytest.raises(ml.exceptions.PreprocessorError, match="IndexError") as caught:
        model.set_params(preprocessor=X[:2]).fit(np.arange(150), y)
    assert_array_equal(model.transform([3]), expected)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_old_names_set_the_new_ones():
    with pytest.warns(FutureWarning, match="n_neighbors") as caught:
        model = ml.LMNN(k=5)
    assert caught[0].filename == __file__
    assert clone(model).n_neighbors == 5
    with pytest.warns(FutureWarning, match="n_neighbors"):
        assert model.set_params(k=2).get_params() == ml.LMNN(n_neighbors=2).get_params()


def test_lmnn_weighs_its_pull_by_regularization():
    X, y = overlapping(n=30)
    ours = ml.LMNN(n_neighbors=2, regularization=0.8).fit(X, y).get_mahalanobis_matrix()
    native = sl.LMNN(n_neighbors=2, push_weight=0.2, alpha=0, scale=None).fit(X, y)
    assert_allclose(ours, native.metric_.matrix(), atol=1e-4)
    even = ml.LMNN().fit(X, y).get_mahalanobis_matrix()
    targets = oracles.target_pairs(X, y, 3)
    assert oracles.lmnn_objective(X, y, even, targets) < oracles.lmnn_objective(X, y, ours, targets)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("settings", [{"n_neighbors": 10}, {"regularization": 1}, {"max_iter": 0}])
def test_the_limits_that_metric_learn_allows(settings):
    factor = ml.LMNN(**settings).fit(*overlapping(n=30)).components_
    assert np.isfinite(factor).all()
    assert factor.any()


def test_covariance_and_rca_give_the_usual_roots():
    X, y = load_wine(return_X_y=True)
    expected = np.linalg.cholesky(np.linalg.inv(np.cov(X.T))).T
    assert_allclose(ml.Covariance().fit(X).components_, expected, atol=1e-8)
    for chunks in (np.where(y == 1, -1, y), np.where(y == 1, 4, -1)):
        offsets = np.vstack([X[chunks == c] - X[chunks == c].mean(0) for c in set(chunks) - {-1}])
        L = ml.RCA().fit(X, chunks).components_
        assert_allclose(L, L.T, atol=1e-9)
        assert_allclose(L @ (offsets.T @ offsets / len(offsets)) @ L, np.eye(13), atol=1e-7)


def test_lfda_does_not_depend_on_the_units_of_the_columns():
    X, y = load_wine(return_X_y=True)
    raw, even = (pdist(ml.LFDA().fit_transform(Z, y)) for Z in (X, X / X.std(axis=0)))
    assert_allclose(raw, even, rtol=1e-6)


def test_orthonormalized_lfda_is_an_orthonormal_basis_of_the_plain_directions():
    X, y = load_wine(return_X_y=True)
    L, plain = (
        ml.LFDA(2, embedding_type=kind).fit(X, y).components_
        for kind in ("orthonormalized", "plain")
    )
    assert_allclose(L @ L.T, np.eye(2), atol=1e-12)
    assert_allclose(plain @ L.T @ L, plain, atol=1e-12)


def test_lfda_does_not_depend_on_the_order_of_the_rows():
    X, y = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    assert_allclose(ml.LFDA().fit(X[order], y[order]).components_, ml.LFDA().fit(X, y).components_)


@pytest.mark.parametrize("name", ["SDML_Supervised", "RCA_Supervised"])
def test_the_defaults_fit_iris(name):
    pipeline = make_pipeline(make(name), KNeighborsClassifier())
    assert cross_val_score(pipeline, *load_iris(return_X_y=True)).mean() > 0.94


def test_sdml_solves_the_given_problem_if_it_can():
    pairs, signs = arguments("SDML", *planted())
    gaps = pairs[:, 0] - pairs[:, 1]
    expected = np.linalg.inv(np.eye(6) + 1e-4 * (gaps.T * signs) @ gaps)
    model = ml.SDML(balance_param=1e-4, sparsity_param=0).fit(pairs, signs)
    assert_allclose(model.get_mahalanobis_matrix(), expected, atol=1e-9)
    with pytest.warns(sl.DataWarning, match="no minimum"):
        ml.SDML().fit(pairs, signs)


@pytest.mark.parametrize("prior", ["identity", "covariance", np.diag(np.arange(1.0, 7))])
def test_itml_stays_at_its_prior_and_bounds_squared_distances(prior):
    pairs, signs = arguments("ITML", *planted())
    model = ml.ITML(gamma=1e-9, prior=prior).fit(pairs, signs)
    points = np.unique(pairs.reshape(-1, 6), axis=0)
    named = {"identity": np.eye(6), "covariance": np.linalg.inv(np.cov(points.T))}
    expected = named[prior] if isinstance(prior, str) else prior
    assert_allclose(model.get_mahalanobis_matrix(), expected, atol=1e-4)
    assert_allclose(model.bounds_, np.percentile(model.pair_distance(pairs) ** 2, [5, 95]), 0.2)


def test_itmls_default_bounds_are_not_those_of_the_widest_column():
    pairs, signs = arguments("ITML", *load_wine(return_X_y=True))
    assert ml.ITML().fit(pairs[::2], signs[::2]).score(pairs[1::2], signs[1::2]) > 0.94


def unevenly_spaced_classes():
    rng, y = np.random.default_rng(0), np.arange(300) % 6
    return rng.normal(size=(6, 4))[y] + 0.3 * rng.normal(size=(300, 4)), y


@pytest.mark.parametrize(
    ("data", "percentile"), [(load_wine(return_X_y=True), 95), (unevenly_spaced_classes(), 25)]
)
def test_itml_takes_the_upper_bound_that_is_better_on_new_pairs(data, percentile):
    X, y = scale(data[0]), data[1]
    drawn = sl.sample_pairs(y, 4000, random_state=0)
    pairs, signs = X[drawn.indices], 2 * drawn.similar - 1
    squares = np.sum((pairs[::2, 0] - pairs[::2, 1]) ** 2, axis=1)
    model = ml.ITML().fit(pairs[::2], signs[::2])
    assert_allclose(model.bounds_, np.percentile(squares, [5, percentile]), rtol=0.01)
    other = ml.ITML().fit(pairs[::2], signs[::2], np.percentile(squares, [5, 120 - percentile]))
    assert model.score(pairs[1::2], signs[1::2]) > other.score(pairs[1::2], signs[1::2])


def test_supervised_itml_keeps_dissimilar_pairs_past_the_first_quartile():
    X, y = load_wine(return_X_y=True)
    model = ml.ITML_Supervised(n_constraints=2000, random_state=0).fit(X := scale(X), y)
    squares = np.sum(np.subtract(*X[sl.sample_pairs(y, 4000, random_state=1).indices.T]) ** 2, 1)
    assert_allclose(model.bounds_, np.percentile(squares, [5, 25]), rtol=0.1)


def test_itml_without_slack_meets_bounds_that_can_be_met():
    pairs = np.array([[[0, 0], [2, 0.1]], [[0, 0], [0.1, 1]]])
    model = ml.ITML(gamma=np.inf).fit(pairs, [1, -1], bounds=(1, 4))
    assert_allclose(model.pair_distance(pairs), [1, 2], rtol=1e-3)


def test_the_size_of_mmcs_matrix():
    pairs, signs = arguments("MMC", *planted())
    plain = np.sum((pairs[signs > 0, 0] - pairs[signs > 0, 1]) ** 2)
    full = ml.MMC(init=3 * np.eye(6)).fit(pairs, signs)
    assert np.sum(full.pair_distance(pairs[signs > 0]) ** 2) == pytest.approx(3 * plain / 100)
    # At the least of Σ d² - c log Σ d, the first sum is c / 2.
    diagonal = ml.MMC(diagonal=True, diagonal_c=5).fit(pairs, signs)
    assert np.sum(diagonal.pair_distance(pairs[signs > 0]) ** 2) == pytest.approx(2.5)
    assert_array_equal(diagonal.A_, np.diag(diagonal.A_.diagonal()))


def test_lsml_uses_its_weights_and_leaves_them_alone():
    (quadruplets,) = arguments("LSML", *planted())
    weights = np.r_[np.full(100, 7.0), np.zeros(300)]
    weighted = ml.LSML(tol=1e-7).fit(quadruplets, weights)
    assert_allclose(
        weighted.components_, ml.LSML(tol=1e-7).fit(quadruplets[:100]).components_, atol=1e-3
    )
    assert weights.sum() == 700
    assert_allclose(weighted.w_, weights / 700)


def test_ties_among_triplets_and_quadruplets():
    X, y = planted()
    triplets, quadruplets = (make(n).fit(*arguments(n, X, y)) for n in ("SCML", "LSML"))
    ordered = X[[[0, 0, 1], [0, 1, 1], [0, 1, 0]]]
    assert triplets.predict(ordered).tolist() == [1, -1, -1]
    assert triplets.score(ordered) == pytest.approx(1 / 3)
    assert quadruplets.predict(ordered[:, [0, 1, 0, 2]]).tolist() == [1, 0, -1]
    assert quadruplets.score(ordered[:, [0, 1, 0, 2]]) == 0.5


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("strategy", ["accuracy", "f_beta", "max_tpr", "max_tnr"])
def test_calibration_finds_the_best_of_all_thresholds(strategy, seed):
    model, rng = ml.ITML().fit(*arguments("ITML", *planted())), np.random.default_rng(seed)
    lengths = rng.integers(1, 9, 40)
    pairs = lengths[:, None, None] * np.array([np.zeros(6), np.ones(6)])
    similar = lengths + rng.normal(0, 3, 40) < 4

    def merit():
        said = model.predict(pairs) == 1
        tpr, tnr = said[similar].mean(), (~said[~similar]).mean()
        return {
            "accuracy": np.mean(said == similar),
            "f_beta": 5 * np.sum(said & similar) / (4 * similar.sum() + said.sum()),
            "max_tpr": tpr if tnr >= 0.8 else -1,
            "max_tnr": tnr if tpr >= 0.8 else -1,
        }[strategy]

    best = max(model.set_threshold(t) and merit() for t in [-1, *model.pair_distance(pairs)])
    model.calibrate_threshold(pairs, 2 * similar - 1, strategy, min_rate=0.8, beta=2)
    assert merit() == best


def test_pairs_of_one_sign_get_a_finite_threshold():
    pairs, signs = arguments("ITML", *planted())
    for sign in (1, -1):
        model = ml.ITML().fit(pairs[signs == sign], signs[signs == sign])
        assert np.isfinite(model.threshold_)
        assert (model.predict(pairs[signs == sign]) == sign).all()


@pytest.mark.parametrize("name", ["ITML", "MMC", "SDML"])
def test_pair_learners_are_classifiers_to_scikit_learn(name):
    pairs, signs = arguments(name, *planted())
    scores = cross_val_score(make(name), pairs, signs, scoring="roc_auc")
    assert_allclose(scores, cross_val_score(make(name), pairs, signs))
    assert scores.mean() > 0.8
    search = GridSearchCV(make(name), {"verbose": [False]}, scoring="accuracy").fit(pairs, signs)
    assert search.best_score_ > 0.7
    chances = CalibratedClassifierCV(make(name)).fit(pairs, signs).predict_proba(pairs)[:, 1]
    assert chances[signs > 0].mean() > chances[signs < 0].mean() + 0.3
