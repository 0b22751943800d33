"""What every learner in the catalogue promises."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import similearn as sl
from benchmarks.planted_items import SUPERVISION_FACTORIES
from similearn.evaluation import comparison_accuracy
from support.data import (
    PENALISE_NORM,
    accuracy,
    fitted_accuracy,
    is_online,
    is_similarity,
    make,
    plain_metric,
    require,
)
from support.properties import check_metric

_FITS = {}


@pytest.fixture
def data(record, planted):
    X, labels = planted()
    return X, SUPERVISION_FACTORIES[record.supervision[0]](labels)


@pytest.fixture
def fitted(record, data, capsys):
    """Tests that only read a learner share one fit, which prints nothing."""
    if record not in _FITS:
        _FITS[record] = make(record).fit(*data)
        assert capsys.readouterr() == ("", "")
    return _FITS[record]


def values(learner, X):
    pairwise = learner.metric_.pairwise(X[:20])
    return (
        np.c_[pairwise, learner.decision_function(X[:20])] if is_classifier(learner) else pairwise
    )


def unfit_checks(estimator):
    if estimator.description.input_kind != "histogram":
        return {}
    empty = "estimators_dtypes estimator_sparse_tag estimator_sparse_array estimator_sparse_matrix"
    reasons = dict.fromkeys(empty.split(), "its data has an empty histogram")
    if "n_components" in estimator.get_params():
        one_bin = "dont_overwrite_parameters fit2d_predict1d methods_subset_invariance"
        one_bin += " methods_sample_order_invariance"
        reasons |= dict.fromkeys(one_bin.split(), "it asks for histograms of one bin")
    return {f"check_{name}": reason for name, reason in reasons.items()}


# scikit-learn's tiny random data sets rightly draw warnings about small classes.
@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@parametrize_with_checks(
    [
        r.cls()
        for r in sl.catalog()
        if r.input_kind in ("vector", "histogram", "document") and "distances" not in r.supervision
    ],
    expected_failed_checks=unfit_checks,
)
@pytest.mark.grid
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::similearn.DataWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("cls", [r.cls for r in sl.catalog() if r.input_kind == "histogram"])
def test_what_the_unfit_checks_ask_holds_on_valid_histograms(cls, dtype):
    counts = np.random.default_rng(0).integers(1, 6, (24, 4)).astype(dtype)
    learner = cls()
    settings = learner.get_params()
    values = learner.fit(counts, np.arange(24) % 2).metric_.pairwise(counts)
    assert learner.get_params() == settings
    assert np.isfinite(values).all()
    assert get_tags(learner).input_tags.sparse
    from_sparse = cls().fit(sparse.csr_array(counts), np.arange(24) % 2).metric_
    assert np.isfinite(from_sparse.pairwise(counts)).all()
    np.testing.assert_allclose(
        learner.metric_.pairwise(sparse.csr_array(counts)), values, atol=1e-5
    )
    rows = [7, 2, 19, 3]
    part = learner.metric_.pairwise(counts[rows])
    np.testing.assert_allclose(part, values[np.ix_(rows, rows)], atol=1e-5)
    if hasattr(learner, "transform"):
        whole = learner.transform(counts)
        np.testing.assert_allclose(learner.transform(counts[rows]), whole[rows], atol=1e-5)
        with pytest.raises(ValueError, match=r"(?i)reshape|dimension|2-?D"):
            learner.transform(counts[0])


def test_record_is_complete(record):
    assert getattr(sl, record.name) is record.cls
    assert all([record.family, record.form, record.cost, record.reference, record.supervision])
    assert is_classifier(record.cls()) == (record.family == "classifiers")
    assert is_online(record.cls()) == (record.family == "online")
    for name, parameter in inspect.signature(record.cls).parameters.items():
        assert parameter.kind is parameter.KEYWORD_ONLY or name == "learner"  # A wrapper's.
        assert f"{name} : " in record.cls.__doc__


@pytest.mark.parametrize("kind", SUPERVISION_FACTORIES)
def test_learns_from_what_it_declares_and_refuses_the_rest(record, kind, planted, request):
    X, labels = planted()
    y = SUPERVISION_FACTORIES[kind](labels)
    if kind in ("alignments", "distances") and kind not in record.supervision:
        pytest.skip("to other learners they are pairs")
    if (kind == "none") != ("none" in record.supervision):
        pytest.skip("a learner either needs y or ignores it")
    if kind == "labels" and "values" in record.supervision:
        pytest.skip("whole numbers are values too")
    if kind == "values" and kind not in record.supervision:
        is_refused_as_labels = "labels" in record.supervision
        with pytest.raises(ValueError, match="MLKR" if is_refused_as_labels else "learns from"):
            make(record).fit(X, y)
        return
    if kind not in record.supervision:
        peers = [
            other
            for other in sl.catalog()
            if record.cls.description.input_kind in other.input_kinds
        ]
        able = [other.name for other in peers if kind in other.supervision]
        with pytest.raises(ValueError, match=able[0] if able else "No learner"):
            make(record).fit(X, y)
        return
    is_usual = kind == record.supervision[0]
    learner = request.getfixturevalue("fitted") if is_usual else make(record).fit(X, y)
    # It weighs bins by their frequency alone, which finds only part of the planted signal.
    is_blind = record.name == "LebanonSimplex"
    test, least = planted(seed=1), 0.8 if is_blind else 0.85
    baseline = accuracy(plain_metric(X), X, labels, *test)
    assert fitted_accuracy(learner, X, labels, *test) > max(least, baseline + 0.2)
    least = comparison_accuracy(plain_metric(X), X, y) + 0.05 if is_blind else 0.7
    assert least < learner.score(X, labels if kind == "alignments" else y) <= 1


def test_fitted_state(fitted, data):
    assert fitted.n_iter_ >= 1
    assert np.isfinite(fitted.objective_)
    check_metric(fitted.metric_, data[0][:25])


def test_components_give_the_metric(record, fitted, data):
    if record.form != "mahalanobis":
        pytest.skip("not a linear map")
    learner, X = fitted, data[0]
    L = learner.components_
    assert_allclose(learner.metric_.matrix(), L.T @ L)
    assert_allclose(learner.transform(X), X @ L.T)
    assert_allclose(learner.metric_(X[0], X[1]), np.linalg.norm(L @ (X[0] - X[1])))
    assert (L[np.arange(len(L)), abs(L).argmax(axis=1)] > 0).all()
    assert_allclose(learner.feature_weights_, np.diag(L.T @ L))
    assert learner.transform(X.astype(np.float32)).dtype == np.float32


def test_vectors_for_an_index_give_the_similarity(record, fitted, data):
    learner, X = fitted, data[0]
    assert is_similarity(learner) == (
        record.form in ("bilinear", "cosine", "votes") and not is_classifier(learner)
    )
    if not is_similarity(learner):
        pytest.skip("not a similarity for search")
    products = learner.transform_queries(X[:9]) @ learner.transform_references(X).T
    products = products.toarray() if sparse.issparse(products) else products
    assert_allclose(products, learner.metric_.pairwise(X[:9], X), atol=1e-12)
    assert learner.transform_queries(X.astype(np.float32)).dtype == np.float32
    assert not hasattr(learner, "transform")


def test_unfitted(record, data):
    with pytest.raises(NotFittedError):
        make(record).score(*data)


def test_copyable(fitted, data, tmp_path):
    learner = fitted
    sl.save(learner, tmp_path / "model.slm")
    loaded = sl.load(tmp_path / "model.slm")
    assert vars(loaded).keys() == vars(learner).keys()
    assert loaded.get_params() == learner.get_params()
    for copy in (pickle.loads(pickle.dumps(learner)), loaded):
        assert_array_equal(values(copy, data[0]), values(learner, data[0]))


@pytest.mark.grid
def test_threads_do_not_change_the_result(record, planted):
    require(record.cls(), "n_jobs")
    is_slow = record.form == "earth_movers" or record.input_kind in ("tree", "graph", "series")
    X, labels = planted(n=60 if is_slow else 1500, n_noise=80)
    y = SUPERVISION_FACTORIES[record.supervision[0]](labels)
    one, three = (make(record, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(values(one, X), values(three, X))


def test_stopping_short_warns(record, data):
    require(record.cls(), "max_iter")
    if record.family == "online" or record.name in ("WARPMetric", "DynamicLMNN"):
        pytest.skip("it makes the passes that it is asked for, and has no optimum to fall short of")
    if record.name in ("JSL", "MDML", "MPCKMeans"):
        pytest.skip("two rounds end at a fixed point here; the learner's own tests cover this")
    # Two rounds of Frank-Wolfe can reach the default tol.
    strict = {"tol": 1e-12} if record.name in ("MMC", "DMLEig") else {}
    strict |= {"tol": 1e-15, "sparsity": 1.0} if record.name == "SDML" else {}
    strict |= {"n_passes": 1} if record.name == "GBLMNN" else {}
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        learner = make(record, max_iter=2, **strict).fit(*data)
    assert learner.n_iter_ == 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_warm_start_resumes(record, data):
    require(record.cls(), "warm_start")
    if record.family == "online":
        pytest.skip("test_online.py holds it to more")
    learner = make(record, warm_start=True).fit(*data)
    objective = learner.objective_
    cold = make(record, max_iter=1, tol=1e-9).fit(*data)
    if record.name in ("MMC", "DMLEig", "MultiviewNRML", "JSL"):
        pytest.skip("one iteration is a whole fit here; the learner's own tests cover this")
    learner.set_params(max_iter=1, tol=1e-9).fit(*data)
    assert abs(learner.objective_ - objective) < abs(cold.objective_ - objective) / 5


def test_a_verbose_clone_shows_progress_and_repeats_the_fit(record, fitted, data, capsys):
    again = clone(fitted).set_params(verbose=True).fit(*data)
    printed = capsys.readouterr()
    assert record.name in printed.err
    assert not printed.out
    assert_array_equal(values(again, data[0]), values(fitted, data[0]))


@pytest.mark.filterwarnings("ignore:.*(kept its|collapsed to (zero|one)):similearn.DataWarning")
@pytest.mark.grid
def test_alpha_regularises_and_auto_fades(record, planted):
    require(record.cls(), "alpha")
    if {"alignments", "distances"} & {*record.supervision}:
        pytest.skip("its own tests tune alpha")
    (X, y), test = planted(), planted(seed=1)
    weak = 1e-4 if record.family == "classifiers" else 0.1  # Their loss is a mean, not a sum.
    free, stiff = (make(record, alpha=alpha).fit(X, y) for alpha in (weak, 1e6))
    if record.name in PENALISE_NORM:
        share = 0.25 if record.name == "WARPMetric" else 0.1  # Its steps have a fixed length.
        assert values(stiff, X).max() < share * values(free, X).max()
    else:
        assert stiff.score(*test) < free.score(*test) - 0.1
    if record.name == "QueryAdapter":  # Held-out queries choose its alpha.
        return
    is_slow = record.form == "earth_movers" or record.input_kind in ("tree", "graph")
    sizes = (60, 300) if is_slow else (300, 1500)
    few, many = (make(record).fit(*planted(n=n)).alpha_ / n for n in sizes)
    assert many < few


@pytest.mark.grid
def test_n_components_as_a_count_or_a_share(record, planted):
    X, y = planted(n_classes=5)
    if record.form != "mahalanobis":
        pytest.skip("not a linear map")
    if record.name == "RegularizedPairMetric":
        pytest.skip("its bounds are about the whole optimum")
    require(record.cls(), "n_components")
    if record.family == "online":
        pytest.skip("the spectrum of a stream is not known until it ends")
    assert make(record, n_components=2).fit(X, y).transform(X).shape == (150, 2)
    small, large = (make(record, n_components=s).fit(X, y).transform(X) for s in (0.2, 0.95))
    assert 1 <= small.shape[1] < large.shape[1]
    if record.name in (
        "NRML",
        "LDM",
        "LFDA",
        "Covariance",
    ):  # Their spectrum is not that of the embedding.
        return
    whole = make(record).fit(X, y).transform(X)
    held = np.cumsum(np.linalg.eigvalsh(np.cov(whole.T))[::-1]) / whole.var(axis=0, ddof=1).sum()
    assert large.shape[1] == 1 + np.count_nonzero(held < 0.95)
    assert_allclose(large, whole[:, : large.shape[1]], atol=1e-9)
