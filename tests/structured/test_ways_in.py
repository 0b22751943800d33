"""Trees, graphs and series through `AutoMetric`, the command and the benchmarks."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

import similearn as sl
from benchmarks import series, structured_speed, structures
from benchmarks.planted_items import planted_graphs, planted_series, planted_trees
from similearn.tasks.auto.items import input_kind
from support.command import attempt
from support.data import accuracy


def ragged_series(n, seed=0):
    X, y = planted_series(n, seed=seed)
    return [x[: 40 - row % 3, 0] for row, x in enumerate(X)], y


@pytest.mark.parametrize(
    ("planted", "kind"),
    [(planted_trees, "tree"), (planted_graphs, "graph"), (ragged_series, "series")],
)
@pytest.mark.thorough
def test_auto_metric_beats_the_plain_distance(planted, kind):
    (X, y), test = planted(75), planted(60, seed=1)
    assert input_kind(X) == sl.PlainMetric().fit(X).metric_.input_kind == kind
    auto = sl.AutoMetric(max_candidates=2, random_state=0).fit(X, y)
    assert kind in auto.best_estimator_.description.input_kinds
    assert accuracy(auto.metric_, X, y, *test) > accuracy(sl.PlainMetric(), X, y, *test) + 0.15


def test_lists_of_whole_numbers_are_tokens_and_equal_lengths_are_tables():
    kinds = [
        [[1, 2], [3]],
        [[1.0, 2.0], [3.0, 4.0]],
        [np.ones((2, 3))] * 2,
        [np.ones((2, 3), int), np.ones((4, 3), int)],
    ]
    assert [*map(input_kind, kinds)] == ["string", "vector", "views", "series"]


@pytest.mark.parametrize("method", ["dalvitreeedit --sequence tree", "weighteddtw"])
def test_the_command(method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("train.csv", "new.csv")):
        trees, y = planted_trees(90, seed=seed)
        table = pd.DataFrame(planted_series(90, seed=seed)[0][:, :, 0]).add_prefix("t")
        table = pd.DataFrame({"tree": map(str, trees)}) if "tree" in method else table
        table.assign(kind=y).to_csv(name, index=False)
    assert attempt(f"fit train.csv --label kind --method {method} -o model.slm").exit_code == 0
    assert attempt("predict model.slm new.csv -o out.csv").exit_code == 0
    assert np.mean(pd.read_csv("out.csv")["prediction"] == y) > 0.9


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))


@pytest.fixture
def folder(tmp_path):
    trees, graphs = zip(*planted_trees(90), strict=True), zip(*planted_graphs(72), strict=True)
    write(
        tmp_path / "trees" / "glycans_kingdom.jsonl.gz",
        [{"nodes": t.labels, "children": t.children, "label": int(c)} for t, c in trees],
    )
    rows = [
        {
            "nodes": g.labels,
            "edges": g.edges.tolist(),
            "edge_labels": g.edge_labels,
            "label": int(c),
        }
        for g, c in graphs
    ]
    write(tmp_path / "graphs" / "mutag.jsonl.gz", rows)
    (X, y), (Z, truth) = planted_series(30), planted_series(30, seed=1)
    (tmp_path / "timeseries").mkdir()
    np.savez(tmp_path / "timeseries" / "gunpoint.npz", X_train=X, y_train=y, X_test=Z, y_test=truth)
    rng, rows = np.random.default_rng(0), []
    notes = rng.normal(size=(15, 4))
    for pianist in range(8):
        lengths = rng.integers(1, 5, 15)
        played = {"series": notes.repeat(lengths, axis=0).tolist(), "beats": [*range(15)]}
        rows.append(
            played
            | {"piece": 0, "pianist": pianist, "frames": (lengths.cumsum() - lengths).tolist()}
        )
    write(tmp_path / "alignment" / "vienna4x22_chroma.jsonl.gz", rows)
    return tmp_path


def figures(capsys, column=1):
    rows = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()]
    return {row[0]: row[column].split()[0] for row in rows if len(row) > column and row[column]}


@pytest.mark.thorough
def test_accuracy_tables(folder, capsys, monkeypatch):
    monkeypatch.setattr(
        structures, "GRAPH_MODELS", {k: v[:2] for k, v in structures.GRAPH_MODELS.items()}
    )
    structures.report(["glycans_kingdom", "mutag"], folder, n_splits=2)
    series.report(["gunpoint"], folder)
    found = figures(capsys)
    assert float(found["`DalviTreeEdit`"]) < float(found["`ZhangShasha`"]) - 10
    assert float(found["`GESL`, tuned"]) < float(found["`GraphEditDistance`, tuned"]) - 10
    assert float(found["`WeightedDTW`"]) < float(found["`DTW`"]) - 10
    series.report(["vienna4x22_chroma"], folder)
    found = figures(capsys, column=2)
    assert float(found["`MLTSA`, tuned"]) < float(found["`DTW`"]) / 2


def test_speed_tables(folder, capsys, monkeypatch):
    monkeypatch.setattr(structured_speed, "N_GRAPHS", 10)
    monkeypatch.setattr(structured_speed, "N_PEER_PAIRS", 20)
    structured_speed.report(["gunpoint"], folder, None, repeats=1)
    assert float(figures(capsys, column=5)["gunpoint"]) < 1e-9
    structured_speed.report(["glycans_kingdom", "mutag"], folder, None, repeats=1)
    assert figures(capsys, column=4)["exact"] == "100"


def test_series_of_two_lengths_are_stacked_and_told_from_tokens():
    X, y = sl.stack_pairs(*(np.random.default_rng(0).normal(size=(3, n, 2)) for n in (8, 9)))
    assert [[len(X[row]) for row in pair] for pair in y.indices] == [[8, 9]] * 3
    assert input_kind([[1, 2, 3], [0.5, 1]]) == input_kind([np.arange(2), np.arange(3)]) == "series"
    with pytest.raises(TypeError, match=r"metrics\.DTW"):
        sl.NeighborSearch().fit(X)
