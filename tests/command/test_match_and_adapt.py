import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import similearn as sl
from benchmarks.planted_records import two_tables
from support.command import json_of, mistake, rows_of, run


@pytest.fixture
def links():
    left, right, truth = two_tables(150, seed=0)
    left.assign(id=[f"{row:04d}" for row in range(150)]).to_csv("left.csv", index=False)
    right = right.assign(key=[f"r{row}" for row in range(150)])
    right.rename(columns={"town": "city"}).to_excel("right.xlsx", index=False)
    links = [(f"{a:04d}", f"r{b}") for a, b in truth]
    pd.DataFrame(links[:25], columns=["id", "key"])[["key", "id"]].to_csv("known.csv", index=False)
    return set(links)


def test_linking_two_tables_and_reusing_the_matcher(links):
    both = "match left.csv right.xlsx --id id --id key --one-to-one"
    found = rows_of(f"{both} --pairs known.csv --save m.slm")
    assert len(links ^ set(zip(found.left, found.right, strict=True))) < 0.1 * len(links)
    assert rows_of(f"{both} --model m.slm").equals(found)
    assert "town" not in json_of("inspect m.slm")["columns"]
    run(f"{both} --pairs known.csv --field family --field town=city --save m.slm")
    assert sl.load("m.slm").fields_ == {"family": "family", "town": "city"}
    assert "match --model" in mistake("search m.slm left.csv")


def test_duplicates_from_a_partly_filled_column():
    left, right, truth = two_tables(100, seed=0)
    entities = np.arange(200.0)
    entities[100 + truth[:, 1]] = truth[:, 0]
    table = pd.concat([left, right]).assign(person=np.where(entities % 2, entities, np.nan))
    table.to_csv("all.csv", index=False)
    found = rows_of("match all.csv --label person --clusters").entity.to_numpy()
    assert (
        np.mean((found[:, None] == found).sum(1) == (entities[:, None] == entities).sum(1)) > 0.93
    )
    assert "Give one of" in mistake("match all.csv")


def test_adapting_vectors():
    rng = np.random.default_rng(0)
    documents, answers = rng.normal(size=(20, 8)), rng.integers(20, size=300)
    queries = np.roll(documents[answers], 1, axis=1) + rng.normal(0, 0.1, (300, 8))
    np.save("q.npy", queries)
    np.save("d.npy", documents)
    pd.Series(answers, name="document").rename_axis("query").to_csv("pairs.csv")
    found = json_of("adapt q.npy d.npy --relevant pairs.csv -o m.slm")
    assert found["n_held_out"] == 60
    assert (
        found["results"]["recall@1"]["before"] < 0.3 < 0.9 < found["results"]["recall@1"]["after"]
    )
    y = sl.Pairs(np.c_[:300, 300 + answers], n_samples=320)
    expected = sl.QueryAdapter().fit(sl.TwoSided(queries, documents), y)
    assert_allclose(sl.load("m.slm").metric_.matrix(), expected.metric_.matrix())
    run("transform m.slm q.npy -o adapted.npy")
    assert_allclose(np.load("adapted.npy"), expected.transform_queries(queries))


def test_adapting_text_without_an_encoder(monkeypatch):
    topics = {"refund": "money back", "pin": "secret code", "travel": "going abroad"}
    answers = np.array(list(topics))[np.arange(90) % 3]
    texts = [f"question {row % 41} on {topics[answer]}" for row, answer in enumerate(answers)]
    pd.DataFrame({"id": np.arange(90), "text": texts}).to_csv("q.csv", index=False)
    documents = {"doc_id": list(topics), "title": [f"{name} {name} help" for name in topics]}
    pd.DataFrame(documents).assign(body=lambda d: "about the " + d.doc_id).to_csv(
        "d.csv", index=False
    )
    pd.DataFrame({"q": np.arange(90), "d": answers, "grade": 2}).to_csv("pairs.csv", index=False)
    line = "adapt q.csv d.csv --relevant pairs.csv -o m.slm"
    assert "nDCG@10" in run(line).stdout
    assert rows_of("search m.slm q.csv d.csv -k 1").reference.tolist() == answers.tolist()
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert "text extra" in mistake(f"{line} --encoder some/model")
