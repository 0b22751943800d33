"""The suites of the book's chapter 9 run on planted folders, and find what was planted."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from benchmarks import colour, descriptors, documents, faces, tagging
from benchmarks.planted_items import planted, planted_documents

pytestmark = pytest.mark.thorough


def figures(capsys):
    """The first number in each row of the table."""
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    rows = [line[2:-2].split(" | ") for line in lines[2:]]
    return {row[0]: float(row[1].split()[0]) for row in rows}


def store(folder, path, **arrays):
    (folder / path).parent.mkdir()
    np.savez(folder / path, **arrays)


def halves(X, y, name="y"):
    keys = "X_train", "X_test", f"{name}_train", f"{name}_test"
    return dict(zip(keys, [*np.split(X, 2), *np.split(y, 2)], strict=True))


def test_faces(tmp_path, capsys, monkeypatch):
    X, y = planted(120, n_classes=12)
    store(tmp_path, "faces/orl.npz", X=X, y=y)
    monkeypatch.setattr(faces, "DIMENSIONS", (2, 6))
    faces.report(["orl"], tmp_path, n_splits=1)
    aucs = figures(capsys)
    assert min(aucs["`LDML`"], aucs[faces.CAPTIONED]) > aucs[faces.BASELINE] + 10


def test_tagging(tmp_path, capsys):
    X, y = planted(200)
    store(tmp_path, "multilabel/scene.npz", **halves(X, np.eye(3)[y], "Y"))
    tagging.report(["scene"], tmp_path)
    precisions = figures(capsys)
    assert precisions["`TagProp`"] > precisions[tagging.BASELINE] + 10


def test_descriptors(tmp_path, capsys):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    images = rng.normal(size=(40, 256)) * (1 + y[:, None] * (np.arange(256) % 2))
    store(tmp_path, "vectors/usps.npz", **halves(images, y))
    descriptors.report(["usps"], tmp_path)
    errors = figures(capsys)
    assert errors["`ImageToClass`"] < errors[descriptors.BASELINE] - 10


def test_colour(tmp_path, capsys):
    rng = np.random.default_rng(0)
    first, steps = rng.uniform(0, 60, (150, 3)), rng.normal(size=(150, 3))
    table = pd.DataFrame(np.c_[first, first + steps], columns=["L1", "a1", "b1", "L2", "a2", "b2"])
    (tmp_path / "colour").mkdir()
    table["label"] = np.linalg.norm(steps * [3, 1, 0.3], axis=1)
    table.to_csv(tmp_path / "colour" / "colour_differences.csv.gz")
    colour.report(colour.SETS, tmp_path)
    stresses = figures(capsys)
    assert stresses["`LocalMetricRegression`"] < 1 < 20 < stresses[colour.BASELINE]


def test_documents(tmp_path, capsys, monkeypatch):
    X, y = planted_documents(120)
    X[:, 120:] *= 3  # The words that all share now hide the topics from the cosine.
    arrays = {n: getattr(sparse.csr_array(X), n) for n in ("data", "indices", "indptr", "shape")}
    store(tmp_path, "text/webkb.npz", format="csr", y=y, is_test=np.arange(120) >= 60, **arrays)
    monkeypatch.delitem(documents.ON_TFIDF, "`S2Net`")
    documents.report(documents.SETS, tmp_path)
    errors = figures(capsys)
    assert errors["`CentroidCosine`"] < errors[documents.BASELINE] - 5
