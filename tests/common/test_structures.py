"""Awkward input, for every learner on trees, graphs or series."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

import similearn as sl
from benchmarks.planted_items import SUPERVISION_FACTORIES, items_for
from support.data import RECORDS, accuracy, make, record_id

pytestmark = pytest.mark.grid
KINDS = ("tree", "graph", "series")


@pytest.fixture(params=[r for r in RECORDS if r.input_kind in KINDS], ids=record_id, scope="module")
def record(request):
    return request.param


def supervision(record, labels):
    return SUPERVISION_FACTORIES[record.supervision[0]](labels)


@pytest.fixture(scope="module")
def fitted(record):
    X, labels = items_for(record)(n=60)
    return make(record).fit(X, supervision(record, labels))


def only(record, *kinds):
    if record.input_kind not in kinds:
        pytest.skip(f"for {' and '.join(kinds)}")


def test_any_collection_will_do(record, planted, fitted):
    X, labels = planted(n=60)
    expected = fitted.metric_.pairwise(X[:12])
    spellings = [list(X), tuple(X), pd.Series(list(X), index=np.arange(60) + 7)]
    if record.input_kind == "tree":
        assert_array_equal(fitted.metric_.pairwise([*map(str, X[:12])]), expected)
    if record.input_kind == "series":
        spellings += X.tolist(), np.asfortranarray(X), [*map(pd.DataFrame, X)]
    for items in spellings:
        learner = make(record).fit(items, supervision(record, labels))
        assert_allclose(learner.metric_.pairwise(items[:12]), expected, rtol=1e-6)
    assert fitted.metric_.pairwise([], X).shape == (0, 60)
    assert fitted.metric_.pairwise(X, []).shape == (60, 0)
    assert fitted.metric_.paired([], []).shape == (0,)


@pytest.mark.parametrize("bad", [None, 3.5, "a(b", {"a": 1}])
def test_a_bad_item_is_named(record, planted, fitted, bad):
    X, labels = planted(n=60)
    spoilt = [*X[:37], bad, *X[38:]]
    with pytest.raises((TypeError, ValueError), match="Row 37"):
        make(record).fit(spoilt, supervision(record, labels))
    with pytest.raises((TypeError, ValueError), match="Row 37"):
        sl.top_k(fitted, spoilt, X)


def test_labels_that_teach_nothing(record, planted):
    if "labels" not in record.supervision:
        pytest.skip("does not take labels")
    X, y = planted(n=30)
    with pytest.raises(ValueError, match="class"):
        make(record).fit(X, np.zeros(30))
    with pytest.raises(ValueError, match=r"differ|very label"):
        make(record).fit(X, np.arange(30))
    with pytest.raises(ValueError, match=r"equal|the same"):
        make(record).fit([X[0][:1] if record.input_kind == "series" else X[0]] * 30, y)


def test_lone_unlabelled_and_repeated_rows(record, planted):
    if "labels" not in record.supervision:
        pytest.skip("does not take labels")
    (X, y), test = planted(n=90), planted(n=60, seed=1)
    with pytest.warns(sl.DataWarning, match="Fewer than"):
        lone = make(record).fit([*X, test[0][0]], [*y, 7])
    with pytest.warns(sl.DataWarning, match="2 rows have no label"):
        partial = sl.NeighborsClassifier(make(record)).fit([*X[:2], *X], [None, None, *map(str, y)])
    repeated = make(record).fit([*X, *X[:20]], [*y, *y[:20]])
    assert partial.score(test[0], test[1].astype(str)) > 0.85
    for learner in (lone, repeated):
        assert accuracy(learner.metric_, X, y, *test) > 0.85


def test_searches_are_exact_and_are_saved(planted, fitted, tmp_path):
    X, queries = planted(n=70)[0], planted(n=20, seed=1)[0]
    search = sl.NeighborSearch(fitted.metric_).fit(X[:50])
    search.add(X[50:])
    sl.save(search, tmp_path / "model.slm")
    values, rows = sl.load(tmp_path / "model.slm").kneighbors(queries, 6)
    every = fitted.metric_.pairwise(queries, X)
    assert_allclose(values, np.sort(every)[:, :6])
    assert_allclose(np.take_along_axis(every, rows, 1), values)


def test_in_a_grid_search_and_a_verifier(record, planted, fitted):
    X, labels = planted(n=60)
    pairs = sl.sample_pairs(labels, 300, random_state=0)
    assert sl.PairVerifier(fitted.metric_).fit(X, pairs).score(X, pairs) > 0.7
    if "pairs" in record.supervision:
        assert sl.PairVerifier(make(record), random_state=0).fit(X, labels).score(X, pairs) > 0.7
    if "labels" in record.supervision:
        grid = {"metric__n_jobs": [1, 2]}
        search = GridSearchCV(sl.NeighborsClassifier(make(record)), grid, cv=2).fit(list(X), labels)
        assert search.best_score_ > 0.7


def test_unseen_labels_match_themselves_best(record, planted, fitted):
    only(record, "tree", "graph")
    item = planted(n=3)[0][0]

    def relabelled(label):
        labels = [*item.labels[:1], label, *item.labels[2:]]
        return type(item)(**item._arguments() | {"labels": labels})

    query, *others = map(relabelled, ["Ω", "Ж", (1, None), ""])
    values = fitted.metric_.pairwise([query], [query, *others])[0]
    assert np.isfinite(values).all()
    assert values[0] < values[1:].min()
    table, mapping = fitted.cost_table(), fitted.align(query, others[0])
    assert (table.index.name, table.columns.name) == ("query", "reference")
    assert ("substitution", 1, 1) in [edit[:3] for edit in mapping.edits] or (
        1,
        1,
    ) not in mapping.pairs


def test_bare_and_empty_graphs(record):
    only(record, "graph")
    X = [shape(size) for size in range(3, 13) for shape in (nx.cycle_graph, nx.empty_graph)]
    X, y = [*X, nx.Graph()], np.r_[np.arange(20) % 2, 1]
    assert make(record).fit(X, y).score(X, y) > 0.6
    points = [sl.Graph(features=np.arange(size) % 3) for size in (0, 1, 2, 1, 7, 8, 9, 8)]
    assert np.isfinite(make(record).fit(points, np.arange(8) // 4).metric_.pairwise(points)).all()


def test_series_of_any_units_and_lengths(record, planted, fitted):
    only(record, "series")
    (X, labels), test = planted(n=60), planted(n=30, seed=1)
    y, expected = supervision(record, labels), accuracy(fitted.metric_, X, labels, *test)
    for change in (
        lambda X: X * 1e-6,
        lambda X: X * 1e6 + 1e8,
        lambda X: np.dstack([X, 0 * X + 3]),
        np.float32,
    ):
        metric = make(record).fit(change(X), y).metric_
        assert accuracy(metric, change(X), labels, change(test[0]), test[1]) >= expected - 0.04
    longer = [np.r_[x, x[-1:].repeat(row % 4, axis=0)] for row, x in enumerate(X)]
    assert accuracy(make(record).fit(longer, y).metric_, longer, labels, *test) > 0.85
    assert np.isfinite(fitted.metric_.pairwise([X[0][:1], np.tile(X[0], (9, 1))], longer)).all()


def test_series_that_cannot_be_read(record, planted, fitted):
    only(record, "series")
    X, labels = planted(n=60)
    gap, y = X.copy(), supervision(record, labels)
    gap[7, 5, 0] = np.nan
    for spoilt, message in (
        (np.ma.masked_invalid(gap), "Row 7.*masked"),
        (gap, "Row 7.*NaN at step 5, channel 0"),
        ([*X[:-1], X[-1].T], "Row 59.*transpose"),
        ([*X[:-1], []], "Row 59.*empty"),
    ):
        with pytest.raises(ValueError, match=message):
            make(record).fit(spoilt, y)
    with pytest.raises(ValueError, match="channels"):
        fitted.metric_.pairwise(np.dstack([X, X]))


def test_many_series_are_sampled(record, planted):
    if "max_samples" not in record.cls().get_params():
        pytest.skip("no such parameter")
    (X, y), test = planted(n=600), planted(n=60, seed=1)
    model = sl.NeighborsClassifier(make(record, max_samples=30)).fit(X, y)
    assert model.score(*test) > 0.85
