"""The benchmarks of the special settings, on generated data in the real files' layout."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import adaptation, histograms, multitask, ranking, semisupervised
from benchmarks.planted_items import planted, planted_histograms
from benchmarks.tuning import draw_by_class, paired_cell

pytestmark = pytest.mark.thorough


def save(folder, name, **arrays):
    (folder / name).parent.mkdir(exist_ok=True)
    np.savez(folder / name, **arrays)


def first_column(capsys):
    rows = [line[2:-2].split(" | ") for line in capsys.readouterr().out.splitlines()]
    return {row[0]: row[1:] for row in reversed(rows) if len(row) > 1}


def mean(cells, column=0):
    return float(cells[column].split()[0])


def test_parts_are_disjoint_and_gains_are_paired():
    y = np.arange(40) % 2
    parts = draw_by_class(y, [3, [1, 5]], np.random.default_rng(0))
    assert sorted(np.concatenate(parts)) == list(range(40))
    assert [np.bincount(y[part]).tolist() for part in parts] == [[3, 3], [1, 5], [16, 12]]
    assert paired_cell([9, 17], [10, 20], lower_is_better=True) == "13.0 (+2.0 ± 1.0)"


def test_multitask_table(tmp_path, capsys, monkeypatch):
    X, y = planted(300, n_classes=2)
    (tmp_path / "multitask").mkdir()
    table = pd.DataFrame(X).assign(task=np.arange(300) // 100, label=y)
    table.to_csv(tmp_path / "multitask" / "landmine.csv.gz", index=False)
    monkeypatch.setattr(multitask, "_COUNTS", {"landmine": 10})
    monkeypatch.setattr(multitask, "_COUPLINGS", (10,))
    multitask.report(["landmine"], tmp_path, n_splits=2)
    cells = first_column(capsys)
    assert mean(cells["`GPML`"]) < 3 < mean(cells["Euclidean"])


def test_ranking_table(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(ranking, "N_NOISE", 5)
    ranking.report(["wine"], tmp_path, n_splits=2)
    cells = first_column(capsys)
    assert mean(cells["Euclidean"]) < 90 < mean(cells["`MLR`"])


def test_semisupervised_table(tmp_path, capsys, monkeypatch):
    (X, y), (Z, truth) = planted(300, 18), planted(100, 18, seed=1)
    save(tmp_path, "vectors/usps.npz", X_train=X, y_train=y, X_test=Z, y_test=truth)
    monkeypatch.setattr(semisupervised, "LABELS_PER_CLASS", (20,))
    semisupervised.report(["usps"], tmp_path, n_splits=2)
    cells = first_column(capsys)
    assert mean(cells["`LRML`"]) < mean(cells["Euclidean"]) - 10


@pytest.fixture
def office(tmp_path):
    for seed, name in enumerate(("amazon", "dslr")):
        X, y = planted_histograms(90, seed=seed)
        save(tmp_path, f"histograms/office_caltech_surf_{name}.npz", X=np.roll(X, 2 * seed, 1), y=y)
    return tmp_path


def test_adaptation_table(office, capsys):
    adaptation.report(["amazon", "dslr"], office, n_splits=2)
    cells = first_column(capsys)
    assert mean(cells["mean"], cells[""].index("`ARCt`")) > mean(cells["mean"]) + 15


def test_histogram_tables(office, capsys, monkeypatch):
    histograms.report(["amazon"], office, n_splits=2)
    cells = first_column(capsys)
    assert mean(cells["`Chi2LMNN`"]) < mean(cells["χ²"]) - 5

    (X, y), (Z, truth) = planted_histograms(60, 5), planted_histograms(60, 5, seed=1)
    save(office, "vectors/usps.npz", X_train=X, y_train=y, X_test=Z, y_test=truth)
    monkeypatch.setattr(histograms, "_IMAGES", {"usps": ("usps.npz", 4, 1, 0)})
    monkeypatch.setattr(histograms, "_IMAGES_PER_CLASS", 20)
    histograms.report(["usps"], office, n_splits=2)
    cells = first_column(capsys)
    assert mean(cells["`EMDL`"]) < mean(cells["uniform ground"]) - 5
