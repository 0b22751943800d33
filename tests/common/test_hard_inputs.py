"""Inputs that break metric learners. Each gets a finite, repeatable result or a clear error."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import similearn as sl
from similearn.metrics import Euclidean
from support.data import (
    PENALISE_NORM,
    PENALISE_RANK,
    RECORDS,
    accuracy,
    as_classifier,
    fitted_accuracy,
    held_out_accuracy,
    is_linear,
    is_online,
    is_similarity,
    make,
    outputs,
    record_id,
    require,
)

pytestmark = pytest.mark.grid
#: Whole numbers serve as real values too.
OF_LABELLED_VECTORS = [
    r
    for r in RECORDS
    if r.input_kind == "vector" and {"labels", "values", "none"} & {*r.supervision}
]


@pytest.fixture(params=OF_LABELLED_VECTORS, ids=record_id)
def record(request):
    return request.param


@pytest.fixture
def learner(record):
    return make(record)


@pytest.fixture
def _of_classes(record):
    if "labels" not in record.supervision:
        pytest.skip("it knows no classes")


of_classes = pytest.mark.usefixtures("_of_classes")


def set_scale(learner, scale):
    if "scale" in learner.get_params():
        return learner.set_params(scale=scale)
    if scale:
        pytest.skip("it has no choice of scaling")
    return learner


def distances(learner, X, y):
    """For a classifier, its similarities, and beside them its decision values."""
    values = learner.fit(X, y).metric_.pairwise(X)
    return np.c_[values, learner.decision_function(X)] if is_classifier(learner) else values


def response(learner, X, step):
    """How far this step moves a row, beside how far apart the rows are."""
    if is_classifier(learner):
        decisions = learner.decision_function(X)
        return abs(learner.decision_function(X + step) - decisions).mean() / decisions.std()
    if is_similarity(learner):
        values = learner.metric_.pairwise(X)
        return abs(learner.metric_.pairwise(X + step, X) - values).mean() / values.std()
    metric = learner.metric_
    return (metric.paired(X, X + step) - metric.paired(X, X)).mean() / metric.pairwise(X).mean()


def assert_same_metric(actual, expected):
    """Equal to the solvers' default tolerance."""
    assert np.linalg.norm(actual - expected) < 0.03 * np.linalg.norm(expected)


def assert_as_accurate(learner, change, planted):
    """The held-out score after the change is within the spread over seeds before it."""
    (X, y), (X_test, y_test) = planted(), planted(600, seed=1)
    seeded = [clone(learner).set_params(random_state=seed) for seed in range(4)]
    before = [accuracy(model, X, y, X_test, y_test) for model in seeded]
    after = [accuracy(model, change(X), y, change(X_test), y_test) for model in seeded]
    assert abs(np.mean(after) - np.mean(before)) <= max(np.ptp(before), 0.01)


def blobs(n, d, n_classes, separation, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    return rng.normal(size=(n, d)) + separation * rng.normal(size=(n_classes, d))[y], y


@pytest.mark.parametrize("scale", ["auto", None])
@pytest.mark.parametrize(
    ("column", "null_direction"),
    [
        (lambda X: np.full(len(X), 0.1), [0, 0, 1]),
        (lambda X: X[:, 0], [1, 0, -1]),
        (lambda X: X[:, 0] + X[:, 1], [1, 1, -1]),
    ],
    ids=["constant", "duplicate", "sum"],
)
def test_redundant_column(learner, column, null_direction, scale, planted):
    X, y = planted(300)
    X = np.c_[X[:, :2], column(X), X[:, 2:]]
    if is_classifier(learner):  # Or a constant column would rightly serve as the intercept.
        learner.set_params(constant=0.5)
    assert held_out_accuracy(set_scale(learner, scale), X, y) > 0.85
    assert response(learner.fit(X, y), X, np.r_[null_direction, np.zeros(4)]) < 1


@pytest.mark.parametrize(("n", "d", "separation"), [(30, 60, 0.5), (200, 20_000, 0.08)])
def test_more_features_than_rows(record, learner, n, d, separation):
    X, y = blobs(2 * n, d, 3, separation)
    if "wide" in record.exemptions and d > 1000:
        has_limit = is_online(learner) or record.name == "RFD"
        refusal = "at most 10000 features. Use" if has_limit else "20000 x 20000.*diagonal"
        with pytest.raises(MemoryError, match=refusal):
            learner.fit(X, y)
        return
    if record.name == "RFD":
        with pytest.warns(sl.DataWarning, match="learns little.*PCA"):
            assert held_out_accuracy(learner, X, y) > 0.55
        return
    if record.name == "JSL" and d > 1000:
        learner.set_params(tol=0.5)  # Its rounds are alike, and under tracing each is very slow.
    tracemalloc.start()
    learner.fit(X[:n], y[:n])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500e6  # One 20,000 x 20,000 matrix is 3.2 GB.
    halves = X[:n], y[:n], X[n:], y[n:]
    if "classes" in record.exemptions:
        assert fitted_accuracy(learner, *halves) > 0.55
        return
    if "dense signal" in record.exemptions and (d > 1000 or record.name == "HDSL"):
        assert fitted_accuracy(learner, *halves) > 0.55  # Chance is a third.
        if record.name == "HDSL":  # Selecting features is all that it does.
            return
        learner.set_params(learn_weights=False).fit(X[:n], y[:n])  # The documented cure.
    assert fitted_accuracy(learner, *halves) >= accuracy(Euclidean(), *halves) - 0.05
    if (
        is_classifier(learner)
        or ("piling" in record.exemptions and d > 1000)
        or record.form == "votes"
    ):
        return
    training = learner.metric_.pairwise(X[:n])
    # Two rows are one to a similarity if they have the same values against every row.
    training = pdist(training) if is_similarity(learner) else training[np.triu_indices(n, 1)]
    # In a few dimensions some two rows are always close. A third of the pairs lie within a class.
    closest = np.quantile(training, 0.1 if record.name in PENALISE_RANK else 0)
    assert closest > 0.01 * training.max()  # The classes have not collapsed to points.


def test_one_feature(record, learner):
    X, y = blobs(60, 1, 2, 3)
    if "one feature" in record.exemptions:
        with pytest.raises(ValueError, match="two features"):
            learner.fit(X, y)
        return
    if is_classifier(learner):
        assert learner.fit(X, y).score(X, y) >= LogisticRegression().fit(X, y).score(X, y) - 0.02
        return
    if is_similarity(learner):
        assert held_out_accuracy(learner, X, y) >= held_out_accuracy(Euclidean(), X, y) - 0.1
        return
    values = distances(learner, X, y)
    assert values.max() > 0
    if not is_linear(record):
        assert held_out_accuracy(learner, X, y) >= held_out_accuracy(Euclidean(), X, y) - 0.1
        return
    assert_allclose(values / values.max(), abs(X - X.T) / np.ptp(X), atol=1e-9)


@pytest.mark.parametrize("scale", ["auto", None])
@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e8), (1e-100, 0)])
def test_units_and_origin(record, learner, factor, shift, scale, planted):
    X, y = planted()
    set_scale(learner, scale)
    needs_radius = scale is None and "units" in record.exemptions
    if needs_radius and shift and is_classifier(learner):
        pytest.skip(record.exemptions["units"])
    if shift and is_similarity(learner) and (scale is None or "origin" in record.exemptions):
        pytest.skip("an inner product depends on the origin")
    declares = needs_radius and not shift
    learner.set_params(**{"radius": 15.0} if declares else {})
    expected = sl.top_k(learner.fit(X, y), X, k=3)[1]
    moved = X * factor + shift
    learner.set_params(**{"radius": 15.0 * factor} if declares else {})
    if factor == 1e-100 and record.name == "RegularizedPairMetric":
        with pytest.raises(ValueError, match="range of a float"):
            learner.fit(moved, y)
        return
    if "same digits" in record.exemptions:
        assert_as_accurate(learner, lambda X: X * factor + shift, planted)
        return
    assert np.mean(sl.top_k(learner.fit(moved, y), moved, k=3)[1] == expected) > 0.97


def test_units_with_tied_distances(record, learner):
    X, y = load_iris(return_X_y=True)
    declares = record.name == "RegularizedPairMetric"
    expected, scaled = (
        distances(learner.set_params(**{"radius": 15 * unit} if declares else {}), X * unit, y)
        for unit in (1, 1e6)
    )
    assert_same_metric(scaled / scaled.max(), expected / expected.max())


def test_raw_wine(learner):
    scores = cross_val_score(as_classifier(learner), *load_wine(return_X_y=True))
    assert scores.mean() > 0.9


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int64, bool])
def test_integer_features(learner, dtype):
    if isinstance(learner, sl.QueryAdapter):  # Or it would rightly keep the identity.
        learner.set_params(alpha=1.0)
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = rng.integers(0, 256, (60, 30)) * (rng.random((60, 30)) < 0.3 + 0.3 * y[:, None])
    X = X.astype(dtype)
    assert_allclose(distances(learner, X, y), distances(learner, X.astype(float), y))


def test_array_layouts(learner, tmp_path, planted):
    X, y = planted()
    original, expected = X.copy(), distances(learner, X, y)
    assert_array_equal(X, original)
    np.save(tmp_path / "X.npy", X)
    read_only = X.copy()
    read_only.flags.writeable = y.flags.writeable = False
    for variant in (
        read_only,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        X.tolist(),
    ):
        assert_allclose(distances(learner, variant, y), expected, atol=1e-12)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_input(record, learner, container, planted):
    X, y = planted()
    if "sparse" in record.exemptions:
        with pytest.raises(TypeError, match=r"sparse.*TruncatedSVD"):
            learner.fit(container(X), y)
    elif "same digits" in record.exemptions:
        assert_as_accurate(learner, lambda X: container(X * 10.0 ** np.arange(6) + 1e8), planted)
    else:
        awkward = X * 10.0 ** np.arange(6) + 1e8
        expected = distances(learner, awkward, y)
        assert_same_metric(distances(learner, container(awkward), y), expected)
    assert_allclose(outputs(learner.fit(X, y), container(X)), outputs(learner, X))


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_non_finite_value_is_located(learner, value, word, planted):
    X, y = planted()
    learner.fit(X, y)
    X[17, 4] = value
    for call in (
        lambda: outputs(learner, X),
        lambda: learner.score(X, y),
        lambda: learner.fit(X, y),
    ):
        with pytest.raises(ValueError, match=f"{word} at row 17, column 4"):
            call()


@pytest.mark.parametrize(
    "recode",
    [
        lambda y: np.array(["a", "b"])[y],
        lambda y: [["no", "yes"][label] for label in y],
        lambda y: y == 1,
        lambda y: 2 * y - 1,
        lambda y: y.astype(float),
        lambda y: pd.Categorical(np.array(["a", "b"])[y], categories=["unused", "a", "b"]),
        lambda y: pd.Series(y, index=np.arange(len(y))[::-1], dtype="Int64"),
    ],
)
@of_classes
def test_label_types(learner, recode, planted):
    X, y = planted(n_classes=2)
    assert_array_equal(distances(learner, X, recode(y)), distances(learner, X, y))


@of_classes
def test_tiny_classes_warn_once(learner, planted):
    X, y = planted()
    y[:3] = 7, 8, 8
    with pytest.warns(sl.DataWarning, match="members") as caught:
        learner.fit(X, y)
    caught = [warning for warning in caught if "no sample_domain" not in str(warning.message)]
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert fitted_accuracy(learner, *planted(), *planted(seed=1)) > 0.85


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.zeros(150), "one class"),
        (np.arange(150), "Every label in y is different"),
        (np.linspace(0, 1, 150), "real-valued"),
        ([None] * 150, "no labelled row"),
        (["a", 1] * 75, "mixes"),
        (np.arange(149) % 2, "inconsistent lengths"),
    ],
)
@of_classes
def test_useless_labels(learner, labels, message, planted):
    with pytest.raises(ValueError, match=message):
        learner.fit(planted()[0], labels)


def test_all_rows_equal(learner):
    with pytest.raises(ValueError, match="rows of X are equal"):
        learner.fit(np.full((20, 3), 0.1), np.arange(20) % 2)


@pytest.mark.filterwarnings("ignore:.*distance zero:similearn.DataWarning")
def test_duplicate_rows(learner, planted):
    X, y = planted()
    repeated, labels = np.tile(X, (2, 1)), np.tile(y, 2)
    labels[:5] = (labels[:5] + 1) % 3
    learner.fit(repeated, labels)
    assert fitted_accuracy(learner, X, y, *planted(seed=1)) > 0.7


@pytest.mark.filterwarnings("ignore:.*(kept its|no minimum):similearn.DataWarning")
@pytest.mark.parametrize("alpha", ["auto", 1e-3])
@pytest.mark.parametrize("separation", [100, 1e5])
def test_far_apart_classes_do_not_collapse(record, learner, separation, alpha):
    X, y = blobs(60, 4, 3, separation)
    if alpha != "auto":
        require(learner, "alpha")
        learner.set_params(alpha=alpha)
    values = distances(learner, X, y)
    if is_classifier(learner):
        assert learner.score(X, y) == 1
        return
    if is_similarity(learner):
        same = y[:, None] == y
        assert np.all(
            np.where(same, values, np.inf).min(1) > np.where(same, -np.inf, values).max(1)
        )
        return
    least = 0.1 if record.name in ("LRML", "MDML", "SDML") else 0.5  # Their M shrinks with alpha.
    ratio = 0 if "classes" in record.exemptions else 5
    assert values[y[:, None] != y].min() > max(least, ratio * values[y[:, None] == y].max())


def test_few_rows_for_the_dimension(record, learner):
    if "classes" in record.exemptions:
        pytest.skip(record.exemptions["classes"])
    X, y = blobs(1250, 90, 15, 0.45)
    X = StandardScaler().fit_transform(X)
    halves = X[:250], y[:250], X[250:], y[250:]
    if isinstance(learner, sl.RFD):  # Exempt from a dense signal; this is the documented cure.
        learner = make_pipeline(sl.NCM(n_components=14), learner)
    assert accuracy(learner, *halves) > accuracy(Euclidean(), *halves) - 0.02


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
@of_classes
def test_unlabelled_rows(record, learner, missing, planted):
    (X, y), (X_test, y_test), names = planted(300), planted(seed=1), np.array(list("abc"))
    partial = [missing if row % 2 else "abc"[label] for row, label in enumerate(y)]
    if record.name in ("JSL", "ARCt") or record.family == "semisupervised":  # These use them.
        learner.fit(X, partial)
    elif record.name in ("CDML", "DAML"):
        learner.fit(X, partial, sample_domain=-(np.arange(300) % 2))
    else:
        with pytest.warns(sl.DataWarning, match="150 rows have no label"):
            learner.fit(np.where(np.arange(300)[:, None] % 2, X * [1, 1, 1, 1, 1, 1e3], X), partial)
    assert fitted_accuracy(learner, X, names[y], X_test, names[y_test]) > 0.85


@pytest.mark.parametrize("record", RECORDS, ids=record_id)
def test_row_order(record, planted):
    if "labels" not in record.supervision:
        pytest.skip("does not take labels")
    if "row order" in record.exemptions:
        pytest.skip(record.exemptions["row order"])
    X, y = planted()
    order = np.random.default_rng(0).permutation(len(X))
    if "pairs" in record.supervision:  # Drawing pairs from labels is not deterministic.
        y = sl.sample_pairs(y, 500, random_state=0)
    settings = {"landmarks": X[:50]} if record.name == "JSL" else {}  # Nor is drawing these.
    shuffled = make(record, **settings).fit(X[order], y[order]).metric_.pairwise(X)
    assert_same_metric(shuffled, make(record, **settings).fit(X, y).metric_.pairwise(X))


def test_data_frames(learner, planted):
    X, y = planted()
    frame = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(150) + 1000)
    if not hasattr(learner, "transform"):
        assert list(learner.fit(frame, y).feature_names_in_) == list(frame.columns)
    else:
        output = learner.set_output(transform="pandas").fit(frame, y).transform(frame)
        assert list(output.index) == list(frame.index)
        assert list(output.columns) == list(learner.get_feature_names_out())
    reordered = frame[list("bacdef")]
    for call in (outputs, lambda learner, X: learner.score(X, y), sl.top_k):
        with pytest.raises(ValueError, match="same order"):
            call(learner, reordered)


def test_job_past_the_memory_limit_is_refused(record, learner, monkeypatch):
    X, y = blobs(600 if is_classifier(learner) else 300, 300, 3, 1)  # These need less memory.
    is_lean = record.family in ("online", "similarity", "highdim", "deep")  # And these less still.
    is_lean |= record.form in ("codes", "bregman") or record.name == "DAML"
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e6" if is_lean else "1e7")
    with pytest.raises(MemoryError, match=r"needs [\d.]+ MB.*PCA"):
        learner.fit(X, y)


def test_one_far_class_does_not_hide_the_other_directions(record, learner, planted):
    if "far rows" in record.exemptions:
        pytest.skip(record.exemptions["far rows"])
    X, y = planted()
    X[y == 0] += 1e7
    halves = X[y > 0][:50], y[y > 0][:50], X[y > 0][50:], y[y > 0][50:]
    assert fitted_accuracy(learner.fit(X, y), *halves) > 0.85


@pytest.mark.parametrize("rounded", [lambda X: (X + 1000).astype(np.float32), lambda X: X.round(5)])
def test_rounding_noise_is_not_a_direction(record, learner, rounded, planted):
    if "rounding noise" in record.exemptions:
        pytest.skip(record.exemptions["rounding noise"])
    X, y = planted()
    X = rounded(np.c_[X, X[:, 0] + X[:, 1]])
    if "origin" in record.exemptions and X.min() > 0:
        pytest.skip(record.exemptions["origin"])
    # Online, alpha is the inverse of a step, and all the passes run.
    if "alpha" in learner.get_params() and not is_online(learner):
        learner.set_params(alpha=1e-9, **{"kernel": None} if record.name == "DAML" else {})
        if "max_iter" in learner.get_params() and record.name != "WARPMetric":
            learner.set_params(max_iter=5000)
    learner.fit(X, y)
    # A dominant diagonal cannot ignore an oblique direction, but it must not magnify it.
    limit = 2 if "oblique signal" in record.exemptions else 1
    assert response(learner, X, np.array([1.0, 1, 0, 0, 0, 0, -1])) < limit


def test_a_failed_refit_changes_nothing(learner, planted):
    X, y = planted()
    frame = pd.DataFrame(X, columns=list("abcdef"))
    expected = outputs(learner.fit(frame, y), frame)
    with pytest.raises(ValueError, match=r"one class|one value|rows of X are equal"):
        learner.fit(0 * frame[list("fedcba")], 0 * y)
    assert_array_equal(outputs(learner, frame), expected)


def test_warm_start_on_other_shapes(record, learner):
    require(learner, "warm_start")
    X, y = blobs(40, 60, 3, 0.5)
    learner.set_params(warm_start=True).fit(X[:30], y[:30]).fit(X, y)
    assert fitted_accuracy(learner, X, y, X, y) > 0.9
    # These choose their own rank.
    if record.name not in {*PENALISE_NORM, "NRML"} and hasattr(learner, "transform"):
        assert learner.transform(X).shape[1] >= (
            40 if record.name in ("LMNN", "NCA", "KNCA", "ITML") else 39
        )
    with pytest.raises(ValueError, match="warm_start"):
        learner.fit(X[:, :9], y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("sentinel", [1e7, 1e9])
def test_one_far_row(record, learner, sentinel, planted):
    # Far from the cosine, the largest inner products miss iris's middle class, outlier or not.
    is_product = record.name in ("QueryAdapter", "LowRankBilinear", "ARCt")
    X, y = planted(300) if is_product else load_iris(return_X_y=True)
    X[0], least = sentinel, 0.85 if "far rows" in record.exemptions else 0.92
    assert fitted_accuracy(learner.fit(X, y), X[1::2], y[1::2], X[2::2], y[2::2]) > least


def test_rows_that_are_mostly_copies(record, learner):
    """It finds the one feature that matters, or says why it cannot."""
    if "classes" in record.exemptions:
        pytest.skip(record.exemptions["classes"])
    rng = np.random.default_rng(0)
    X = rng.random((500, 4)) < 0.5
    y = X[:, 0] ^ (rng.random(500) < 0.1)
    if is_classifier(learner):
        assert_array_equal(learner.fit(X, y).predict(X), X[:, 0])
        return
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            learner.fit(X, y)
            flips = [flip * (1 - 2 * X) for flip in np.eye(4)]
            weights = (
                np.array([response(learner, 1.0 * X, flip) for flip in flips])
                if is_similarity(learner) or not is_linear(record)
                else learner.feature_weights_
            )
        except ValueError as error:
            warnings.warn(str(error), stacklevel=1)
    assert any("duplicate rows" in str(w.message) for w in caught) or weights.argmax() == 0


def test_warm_start_after_a_change_of_units(learner, planted):
    require(learner, "warm_start")
    X, y = planted()
    learner.set_params(warm_start=True).fit(X / 100, y).fit(X, y)
    assert fitted_accuracy(learner, X, y, *planted(seed=1)) > 0.85
