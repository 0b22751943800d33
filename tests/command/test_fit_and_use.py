import os
import subprocess
import sys
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file

import similearn as sl
from similearn.cli import COMMANDS
from similearn.cli.dataset import load_dataset
from similearn.cli.options import Columns, Reading, Supervision
from support.command import animals, json_of, mistake, random_pairs, rows_of, run

FIT = "fit data.csv --label species --method lmnn -o m.slm"


def features(table):
    colours = [table.colour == name for name in ("crème", "rouge")]
    return np.column_stack([table.length, table.mass, table.legs, *colours])


def test_it_equals_the_library():
    data, new = animals(), animals(30, seed=1)
    model = sl.NeighborsClassifier(sl.LMNN(random_state=0)).fit(features(data), data.species)
    run(FIT)
    predicted = rows_of("predict m.slm new.csv")
    assert predicted.id.tolist() == new.id.tolist()
    assert predicted.prediction.tolist() == model.predict(features(new)).tolist()
    assert set(predicted.prediction) == {"007", "07", "café"}
    points = rows_of("transform m.slm new.csv").drop(columns="id").astype(float)
    assert_allclose(points, model.learner_.transform(features(new)))
    values, rows = sl.top_k(model, features(new), features(data), k=2)
    for references in ("", "data.csv"):
        found = rows_of(f"search m.slm new.csv {references} -k 2")
        assert found.reference.tolist() == data.id[rows.ravel()].tolist()
        assert_allclose(found.distance.astype(float), values.ravel())
    assert sl.load("m.slm").predict(new).tolist() == predicted.prediction.tolist()


def test_the_race_is_the_default():
    found = json_of("fit data.csv --label species --max-candidates 2 -o m.slm")
    assert (len(found["leaderboard"]), found["kept_baseline"]) == (3, False)
    assert found["method"] == found["leaderboard"][0]["method"]
    assert "of 30 predictions agree" in run("predict m.slm new.csv").stderr


def test_new_files_are_matched_by_name():
    run(FIT)
    other = animals(30, seed=1).drop(columns="species").assign(remark="x").iloc[:, ::-1]
    other.rename(columns=str.upper).to_csv("other.csv", index=False, sep=";", decimal=",")
    ours, theirs = (rows_of(f"transform m.slm {name}.csv") for name in ("new", "other"))
    assert_array_equal(ours, theirs)
    other.drop(columns="mass").to_csv("other.csv", index=False)
    assert "needs the columns 'mass'" in mistake("predict m.slm other.csv")


@pytest.mark.parametrize("header", [True, False])
def test_pairs_by_id(header):
    pairs, rows = random_pairs(data := animals())
    pairs.to_csv("pairs.csv", index=False, header=header)
    run("fit data.csv --pairs pairs.csv --ignore species --method itml --set alpha=2 -o m.slm")
    itml = sl.ITML(alpha=2).fit(features(data), sl.Pairs(rows, pairs.similar, n_samples=90))
    assert_allclose(sl.load("m.slm")[-1].components_, itml.components_)
    assert "keeps no labels" in mistake("predict m.slm new.csv")


@pytest.mark.parametrize(
    "content",
    [
        "pair,i,j,similar\n0,0000,0003,1\n1,0000,0001,0",
        ",a,b,is_match,checked by\n7,0000,0003,yes,x\n3,0000,0001,no,x",
        "0,1,2\n0000,0003,1\n0000,0001,0",
        "0000 0 0003 1\n0000 0 0001 0",
        "Checked pairs\ndocument;query;label\n0003;0000;1.0\n0001;0000;0.0",
    ],
)
def test_layouts_of_pairs(content):
    Path("pairs.txt").write_text(content)
    y = load_dataset("data.csv", Reading(), Columns(), Supervision(pairs="pairs.txt")).y
    assert (y.indices.tolist(), y.similar.tolist()) == ([[0, 3], [0, 1]], [True, False])
    Path("pairs.txt").write_text("a,b,different\n0000,0003,0\n0000,0001,1")
    assert "unclear what 'different' says" in mistake("fit data.csv --pairs pairs.txt -o m.slm")


def test_triplets_go_by_the_names_of_their_columns():
    rows, data = np.c_[:80, 3:83, 1:81], animals()
    listing = pd.DataFrame(np.array(data.id)[rows], columns=["anchor", "positive", "negative"])
    listing.iloc[:, ::-1].to_csv("triplets.csv", index=False)
    run("fit data.csv --triplets triplets.csv --ignore species --method sml -o m.slm")
    expected = sl.SML().fit(features(data), sl.Triplets(rows, n_samples=90))
    assert_allclose(sl.load("m.slm")[-1].components_, expected.components_)


def test_verifying_pairs():
    run("fit data.csv --label species --method itml --task verify -o m.slm")
    pairs = random_pairs(animals(30, seed=1), 100)[0]
    pairs.to_csv("pairs.csv", index=False)
    judged = pd.DataFrame(json_of("predict m.slm new.csv --pairs pairs.csv"))
    assert (judged.same == pairs.similar).mean() > 0.85
    assert (
        judged.probability[pairs.similar].mean()
        > 0.7
        > 0.3
        > judged.probability[~pairs.similar].mean()
    )


def test_arrays_with_a_file_of_labels():
    data = animals()
    np.save("X.npy", X := features(data).astype(np.float32))
    Path("y.txt").write_text("\n".join(["label", data.species[0], "", *data.species[2:]]), "utf-8")
    assert (
        "1 rows have no label" in run("fit X.npy --label-file y.txt --method nca -o m.slm").stderr
    )
    assert (rows_of("predict m.slm X.npy").prediction == data.species).mean() > 0.95
    run("transform m.slm X.npy -o Z.npy")
    assert (np.load("Z.npy").shape, np.load("Z.npy").dtype) == (X.shape, np.float32)


def test_svmlight_files_of_other_widths():
    X = np.c_[np.eye(3)[np.arange(60) % 3], np.random.default_rng(0).random((60, 3)) / 9]
    for name, width in (("train", 5), ("narrow", 3), ("wide", 6)):
        dump_svmlight_file(X[:, :width], np.arange(60) % 3, f"{name}.svm")
    run("fit train.svm --method s2net -o m.slm")
    for name in ("narrow", "wide"):
        assert rows_of(f"predict m.slm {name}.svm").prediction.tolist() == list("012" * 20)


def test_sequences():
    rng, lines = np.random.default_rng(0), []
    for row in range(30):
        noise = "".join(rng.choice(list("ACGT"), 4))
        lines += [f">s{row} family{row % 2}", ("AAAACCCC", "GGTTGGTT")[row % 2] + noise]
    Path("s.fasta").write_text("\n".join(lines))
    run("fit s.fasta --label description --method oncinasebban -o m.slm")
    assert rows_of("predict m.slm s.fasta").prediction.tolist() == ["family0", "family1"] * 15
    assert "no coordinates" in mistake("transform m.slm s.fasta")
    assert "not one matrix" in mistake("export m.slm -o L.npy")


def test_a_model_from_python():
    columns, new = ["mass", "length"], animals(30, seed=1)
    model = sl.NeighborsClassifier(sl.NCA()).fit(animals()[columns], np.arange(90) % 3)
    sl.save(model, "m.slm")
    found = [row["prediction"] for row in json_of("predict m.slm new.csv")]
    assert found == model.predict(new[columns]).tolist()


@pytest.mark.parametrize(
    ("flags", "has_rows"),
    [
        ("--method lmnn", True),
        ("--method lmnn --task metric", False),
        ("--method gblmnn --task metric", False),
        ("--method kernelmetric --task metric", True),
        ("--method plml --task metric", True),
        ("--method jsl", True),
    ],
)
def test_inspect_says_whether_there_are_training_rows(flags, has_rows):
    run(f"fit data.csv --label species {flags} -o m.slm")
    assert json_of("inspect m.slm")["contains_training_rows"] is has_rows
    assert ("contains no training rows" in run("inspect m.slm").stdout) is not has_rows


@pytest.mark.parametrize(
    ("method", "compare_by"),
    [
        ("lmnn", "l2"),
        ("csml --set scale=None", "cosine"),
        ("queryadapter --set alpha=1", "inner_product"),
    ],
)
def test_the_exported_matrix_gives_the_same_neighbours_in_faiss(method, compare_by):
    X, Q = np.random.default_rng(0).normal(size=(2, 60, 4))
    np.savez("data.npz", X=X, y=X[:, 0] > 0)
    np.save("Q.npy", Q)
    run(f"fit data.npz --method {method} -o m.slm")
    assert json_of("export m.slm -o L.npy")["compare_by"] == compare_by
    run("export m.slm -o L.csv")
    assert_array_equal(L := np.load("L.npy"), np.loadtxt("L.csv", delimiter=","))
    vectors = np.float32(X if compare_by == "inner_product" else X @ L.T)
    if compare_by == "cosine":
        faiss.normalize_L2(vectors)
    index = (faiss.IndexFlatL2 if compare_by == "l2" else faiss.IndexFlatIP)(vectors.shape[1])
    index.add(vectors)
    expected = rows_of("search m.slm Q.npy -k 1").reference.astype(int)
    values, found = index.search(np.float32(Q @ L.T), 2)
    is_clear = ~np.isclose(*values.T, rtol=1e-6, atol=0)  # FAISS works in float32.
    assert is_clear.mean() > 0.8
    assert_array_equal(found[is_clear, 0], expected[is_clear])
    if compare_by != "inner_product":
        run("transform m.slm data.npz -o X.npy")
        run("transform m.slm Q.npy -o Z.npy")
        assert_array_equal(cdist(np.load("Z.npy"), np.load("X.npy")).argmin(axis=1), expected)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv -o m.slm", "absent.csv: No such file"),
        ("fit data.csv -o m.slm", "--label, one of 'id'"),
        ("fit data.csv --label specis -o m.slm", "Is it 'species'?"),
        ("fit data.csv --label mass -o m.slm", "holds measurements"),
        ("fit data.csv --label species --pairs new.csv -o m.slm", "only one of"),
        ("fit data.csv --pairs new.csv -o m.slm", "has no id '5.14'"),
        ("fit data.csv --label species -o data.csv", "would be lost"),
        ("fit data.csv --label species -o nowhere/m.slm", "no folder"),
        ("fit data.csv --label species --method gesl -o m.slm", "--sequence"),
        ("fit data.csv --label species --time-budget -1 -o m.slm", "--time-budget"),
        (f"{FIT} --set alhpa=1", "no parameter 'alhpa'"),
        (f"{FIT} --set alpha=-1", "alpha"),
        (f"{FIT} --numeric colour", "--categorical 'colour'"),
        (f"{FIT} --lable x", "--lable"),
        ("fit data.csv", "--output"),
        ("fit data.csv --label species -o new.csv", "no name for a model"),
        ("fit data.csv --label id -o m.slm", "holds no classes"),
        (f"{FIT} --form linear", "for the race"),
        ("predict data.csv new.csv", "Cannot load data.csv"),
        ("predict absent.slm new.csv", "absent.slm"),
        ("predict absent.slm new.csv -o out.docx", ".csv"),
        ("fitt", "fitt"),
        ("methods --input song", "string, tree, vector"),
    ],
)
def test_a_mistake_gets_one_line(line, cause):
    assert cause in mistake(line)
    assert sorted(os.listdir()) == ["data.csv", "new.csv"]


@pytest.mark.parametrize("line", [FIT, "predict m.slm new.csv -o out.csv"])
def test_an_interrupted_run_leaves_earlier_output_whole(line, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    run(FIT)
    Path("out.csv").write_text("earlier")
    before = {path.name: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(AssertionError):
        run(line)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == before


def test_methods():
    assert [row["name"] for row in json_of("methods")] == [record.name for record in sl.catalog()]
    shown = run("methods --input string --supervision pairs").stdout
    assert ("OncinaSebban" in shown, "LMNN" in shown) == (True, False)
    assert "push_weight" in run("methods lmnn").stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_help(name):
    assert COMMANDS[name].split()[0] in run("").stdout
    assert "json" in run(f"{name} --help").stdout


def test_as_a_process_in_a_pipe():
    run(FIT)
    command = [sys.executable, "-m", "similearn", "predict", "m.slm", "-"]
    done = subprocess.run(command, input=Path("new.csv").read_bytes(), capture_output=True)
    assert done.stdout.decode() == run("predict m.slm new.csv").stdout
    assert run("--version").stdout == f"similearn {sl.__version__}\n"
