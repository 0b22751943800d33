"""The benchmark's scoring is right, and its runner runs. Nothing is timed here."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import similearn as sl
from benchmarks import accuracy as accuracy_suite
from benchmarks import (
    adapter,
    classifiers,
    cluster,
    clustering,
    growth,
    jsl_speed,
    nonlinear,
    online,
    scale,
    scoring,
    text,
)
from benchmarks.__main__ import SPECIAL_SETTINGS
from benchmarks.datasets import Split
from benchmarks.planted_items import planted
from support import oracles
from support.data import accuracy, overlapping, rings


def test_scoring_equals_the_oracles():
    (X, y), L = overlapping(n=60), np.random.default_rng(0).normal(size=(3, 3))
    expected = oracles.lmnn_objective(X, y, L.T @ L, oracles.target_pairs(X, y, 3))
    assert scoring.lmnn_objective(X, y, L) == pytest.approx(expected)
    expected = oracles.nca_objective(X, y[:, None] == y, L)
    assert scoring.nca_objective(X, y, L) == pytest.approx(expected)
    split = Split(X[:30], y[:30], X[30:], y[30:])
    expected = 100 - 100 * accuracy(sl.metrics.Mahalanobis(factor=L), *split)
    assert scoring.knn_error(split, L) == pytest.approx(expected)
    pairs = sl.sample_pairs(y, 50, random_state=0)
    model = sl.ITML(alpha=1, scale=None, bounds=(1, 9)).fit(X, pairs)
    found = scoring.itml_objective(X, pairs.indices, pairs.similar, [1, 9], model.components_)
    assert found == pytest.approx(model.objective_, rel=1e-5)
    model = sl.MMC(alpha=0, scale=None).fit(X, pairs)
    found = scoring.mmc_objective(X, pairs.indices, pairs.similar, 3 * model.components_)
    assert found == pytest.approx(model.objective_)


@pytest.mark.thorough
def test_runner_prints_a_row_for_each_entry(tmp_path):
    options = ["--only", "NCA", "--sets", "digits", "--repeats", "1", "--no-peers"]
    output = subprocess.check_output(
        [sys.executable, "-m", "benchmarks", tmp_path, *options],
        cwd=Path(__file__).parents[1],
        text=True,
    )
    rows = [line.split(" | ") for line in output.splitlines() if line.startswith("| digits")]
    assert [row[1] for row in rows] == ["similearn", "similearn, defaults", "Euclidean"]
    assert 1250 < float(rows[0][5]) <= 1300


@pytest.mark.thorough
def test_accuracy_and_clustering_tables(tmp_path, capsys):
    accuracy_suite.report(["wine"], tmp_path, n_splits=2)
    clustering.report(["wine"], tmp_path, n_splits=2)
    errors, times, indices = (
        {row[2:].split(" | ")[0]: row.split(" | ")[1] for row in table.splitlines()[4:] if row}
        for table in capsys.readouterr().out.split("###")[1:]
    )
    records = [r for r in sl.catalog() if r.input_kind == "vector" and r.family != "classifiers"]
    elsewhere = set(map(nonlinear.label, nonlinear.models("letter")))
    records = [r for r in records if r.family not in SPECIAL_SETTINGS and "labels" in r.supervision]
    records = [r for r in records if r.name != "MkNN"]  # It is for verification, in faces.py.
    assert {f"`{record.name}`" for record in records} <= times.keys() | elsewhere
    assert float(errors["`NCA`"]) < 10 < float(errors["Euclidean"].split()[0])
    assert float(indices["`MMC`"].split()[0]) > float(indices["Euclidean"].split()[0])


@pytest.mark.parametrize("similarity", ["bilinear", "mahalanobis"])
def test_plain_alternation_solves_the_same_problem_as_jsl(similarity):
    X, y = overlapping(n=1000, d=6, n_classes=2)
    _, ours, _, _, plain, n_rounds = jsl_speed.compare(X / 3 + X[::-1], y, similarity, 20)
    assert ours == pytest.approx(plain, rel=0.01)
    assert n_rounds >= 1


@pytest.mark.thorough
def test_classifier_tables(tmp_path, capsys):
    classifiers.report(["wine"], tmp_path)
    accuracies, sparsity = (
        {
            row[2:].split(" | ")[0]: row.split(" | ")[1].split()
            for row in table.splitlines()[4:]
            if row
        }
        for table in capsys.readouterr().out.split("###")[1:]
    )
    assert {f"`{r.name}`" for r in sl.catalog() if r.family == "classifiers"} <= accuracies.keys()
    assert all(float(cell[0]) > 90 for cell in accuracies.values())
    assert float(sparsity["0.3"][2]) < float(sparsity["A = I"][2]) == 13


def test_few_labels_leave_the_other_rows_as_landmarks(tmp_path):
    _, split = next(classifiers.splits("iris", tmp_path))
    assert len(classifiers.fit(sl.JSL(), split, 5, seed=0).landmarks_) == 50
    assert len(classifiers.fit(sl.SLLC(), split, 5, seed=0).reasonable_rows_) == 15


def table_rows(capsys):
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    return [line[2:-2].split(" | ") for line in lines[2:]]


@pytest.mark.thorough
def test_nonlinear_tables(tmp_path, capsys, monkeypatch):
    (tmp_path / "vectors").mkdir()
    parts = dict(
        zip(("X_train", "y_train", "X_test", "y_test"), rings(240) + rings(200, 1), strict=True)
    )
    np.savez(tmp_path / "vectors" / "usps.npz", **parts)
    monkeypatch.setattr(nonlinear, "models", lambda name: [sl.KernelMetric(), sl.LMNN()])
    nonlinear._report_group(["usps"], tmp_path)
    [_, kernel], [_, lmnn], *_ = table_rows(capsys)
    error, gain, *_ = kernel.replace("(", "").split()
    assert float(lmnn) == pytest.approx(100 - 100 * accuracy(sl.LMNN(scale=None), *parts.values()))
    assert float(error) + float(gain) == pytest.approx(float(lmnn))
    assert float(gain) > 10


def test_plain_loops_reach_the_same_matrices(capsys):
    online.report(repeats=1, n_tuples=300)
    rows = table_rows(capsys)
    assert len(rows) == len(online.CASES)
    assert all(float(row[1]) > 10 and float(row[-1]) < 1e-7 for row in rows)


@pytest.mark.thorough
def test_text_table(tmp_path, capsys):
    X, y = planted(600)
    counts = sparse.csr_array(np.c_[np.maximum(X, 0), np.maximum(-X, 0)].repeat(2, axis=1))
    (tmp_path / "text").mkdir()
    arrays = {name: getattr(counts, name) for name in ("data", "indices", "indptr", "shape")}
    is_test = np.arange(600) >= 300
    np.savez(tmp_path / "text" / "webkb.npz", format="csr", y=y, is_test=is_test, **arrays)
    text.report(["webkb"], tmp_path)
    cells = {label: cell.replace("(", "").split() for label, cell, *_ in table_rows(capsys)}
    error, gain = map(float, cells["`S2Net`"][:2])
    assert gain > 10
    assert error + gain == pytest.approx(float(cells["cosine"][0]), abs=0.11)


def test_retrieval_table(tmp_path, capsys):
    rng = np.random.default_rng(0)
    documents, relevant = rng.normal(size=(40, 8)), np.c_[np.arange(100), np.arange(100) % 40]
    documents /= np.linalg.norm(documents, axis=1, keepdims=True)
    queries = documents[relevant[:, 1]] @ rng.normal(size=(8, 8))
    (tmp_path / "embeddings").mkdir()
    arrays = {"queries": queries, "documents": documents, "relevant": relevant}
    np.savez(tmp_path / "embeddings" / "cranfield_minilm.npz", **arrays)
    adapter.report(["cranfield"], tmp_path, None, repeats=1)
    [[cosine, adapted, *_]] = table_rows(capsys)
    assert float(cosine) < 0.5 < 0.8 < float(adapted)


@pytest.mark.thorough
def test_scale_table(capsys):
    scale.report(["NCA"], sizes=(300, 1500), tests=(2000, 2000), exact=False)
    euclidean, few, many = (float(row[7]) for row in table_rows(capsys))
    assert many < min(few, euclidean - 10)


def test_the_clusters_folder_is_sorted_by_class(tmp_path):
    X, triplets = cluster.sorted_folder(200, tmp_path / "rows")
    frame = pd.read_parquet(tmp_path / "rows")
    labels = frame.pop("label").to_numpy()
    assert (frame.to_numpy() == X).all()
    assert (np.diff(labels) >= 0).all()
    anchor, near, far = labels[triplets.indices.T]
    assert ((anchor == near) & (anchor != far)).all()


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_growth_table(capsys):
    growth.report(["ITML", "NCA"], factor=0.05)
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines() if "`" in line]
    assert [(row[0], row[1], row[6]) for row in rows] == [
        ("| `NCA`", "50", "100"),
        ("| `ITML`", "50", "10"),
    ]
