"""The command with a real sentence encoder, on model-written texts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import similearn as sl
from support.command import json_of, mistake, rows_of, run

THINGS = {
    "desk 1": ["dog", "cat", "horse", "rabbit", "sheep", "goat", "parrot", "hamster"],
    "desk 2": ["car", "truck", "bus", "van", "tractor", "scooter", "bicycle", "taxi"],
    "desk 3": ["guitar", "piano", "violin", "flute", "drum", "cello", "harp", "trumpet"],
}
FORMS = ["I have a question about my {}", "where can I buy a {}", "the {} is too old"]
#: None has a noun of the training texts, so only its meaning can place it.
NEW = ["my puppy is ill", "the lorry will not start", "how do I tune a banjo"]


@pytest.fixture
def asked():
    rows = [(f.format(t), desk) for desk, things in THINGS.items() for t in things for f in FORMS]
    table = pd.DataFrame(rows, columns=["text", "desk"])
    table.to_csv("asked.csv", index=False)
    pd.DataFrame({"text": NEW}).to_csv("new.csv", index=False)
    return table


@pytest.mark.usefixtures("asked")
def test_fit_goes_by_meaning_and_saves_the_name_alone(encoder):
    run(f"fit asked.csv --label desk --encoder {encoder} --max-candidates 1 -o m.slm")
    assert rows_of("predict m.slm new.csv").prediction.tolist() == list(THINGS)
    assert encoder in run("inspect m.slm").stdout
    assert Path("m.slm").stat().st_size < 5e6  # The weights are 90 MB.


def test_adapt_on_texts_is_adapt_on_their_vectors(encoder, asked):
    from sentence_transformers import SentenceTransformer

    (model := SentenceTransformer(encoder)).save("encoder")
    pd.DataFrame({"text": list(THINGS)}).to_csv("desks.csv", index=False)
    pairs = pd.Series(pd.factorize(asked.desk)[0], name="document").rename_axis("query")
    pairs.to_csv("pairs.csv")
    for name, texts in {"asked": asked.text, "desks": THINGS, "new": NEW}.items():
        np.save(name, model.encode(list(texts), normalize_embeddings=True))
    flags = "--relevant pairs.csv --set alpha=0.01"
    found = json_of(f"adapt asked.csv desks.csv {flags} --text text --encoder encoder -o text.slm")
    recall = found["results"]["recall@1"]
    assert recall["before"] < 0.7 < 0.9 < recall["after"]
    run(f"adapt asked.npy desks.npy {flags} -o vectors.slm")
    assert_allclose(*(sl.load(f"{n}.slm").metric_.matrix() for n in ("text", "vectors")), atol=0.01)
    assert rows_of("search text.slm new.csv desks.csv -k 1").reference.tolist() == ["0", "1", "2"]


@pytest.mark.usefixtures("asked")
def test_a_folder_that_holds_no_model():
    Path("empty").mkdir()
    assert "Cannot load the encoder" in mistake(
        "fit asked.csv --label desk --encoder empty -o m.slm"
    )
