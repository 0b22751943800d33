"""The string benchmarks score correctly, and run. Nothing is timed here."""

import numpy as np
import pandas as pd
import pytest

import similearn as sl
from benchmarks import edit_speed, linkage, spelling
from support.lattices import random_words


def rows_of(capsys):
    lines = capsys.readouterr().out.splitlines()
    return [line[2:-2].split(" | ") for line in lines if line.startswith("| ")]


@pytest.fixture
def folder(tmp_path):
    """Words whose a is typed as b; and records whose second copy has lost its last word."""
    rng = np.random.default_rng(0)
    (tmp_path / "strings").mkdir()
    meant = random_words("abcde", 400, 3, 6, rng)
    table = pd.DataFrame({"misspelling": [w.replace("a", "B") for w in meant], "correct": meant})
    table.to_csv(tmp_path / "strings" / "misspellings_norvig.tsv.gz", sep="\t")
    names, streets = (random_words("abcdefgh", 45, 4, 6, rng) * 2 for _ in range(2))
    fields = {"name": names, "addr": streets, "city": "ny", "type": ["a diner"] * 45 + [""] * 45}
    table = pd.DataFrame(fields | {"label": [*range(45)] * 2})
    table.to_csv(tmp_path / "strings" / "restaurants.tsv.gz", sep="\t")
    return tmp_path


def test_ties_share_the_credit():
    words = np.array(["bat", "cat", "cut", "dog"], object)
    typed, meant = np.array(["cot", "cot", "dig", "bit", "at"]), words[[2, 0, 3, 1, 1]]
    found = spelling.credits(sl.metrics.Levenshtein(), typed, meant, words)
    assert found.tolist() == [50, 0, 100, 0, 50]


def test_no_held_out_word_is_trained_on(folder, capsys):
    data = spelling.read(folder)
    X, y = data.training(damping=0.5)
    assert not {X[row] for row in y.indices[:, 1]} & set(data.meant[data.held_out])
    spelling.compare(data, {"learned": (sl.OncinaSebban(), 0.0)})
    fixed, learned = rows_of(capsys)[2:]
    assert float(learned[1]) > float(fixed[1]) + 20


def test_speed_tables(folder, capsys, monkeypatch):
    monkeypatch.setattr(edit_speed, "N_WORDS", 600)
    monkeypatch.setattr(edit_speed, "N_QUERIES", 10)
    edit_speed.report([], folder, None, repeats=1)
    labels = [row[0] for row in rows_of(capsys)]
    assert labels.count("`OncinaSebban`") == 2
    assert "`EditDistance`, `pairwise`" in labels


def test_thirds_keep_entities_whole():
    entities = np.repeat(np.arange(30), [1] * 18 + [2] * 9 + [9] * 3)
    parts = linkage.thirds(entities, np.random.default_rng(0))
    assert sorted(np.concatenate(parts)) == list(range(len(entities)))
    assert [len(set(entities[rows])) for rows in parts] == [10] * 3
    assert [linkage.pairs_within(entities, rows).similar.sum() for rows in parts] == [39] * 3


def test_linkage_table(folder, capsys):
    linkage.report(["restaurants"], folder, n_deals=1)
    scores = {row[0]: float(row[2]) for row in rows_of(capsys)[2:]}
    assert scores["Levenshtein"] < 50 < 90 < scores["`BilenkoMooney`"]
