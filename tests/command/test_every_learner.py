"""Every learner whose items a file can hold is fitted and used through the command."""

import numpy as np
import pandas as pd
import pytest

import similearn as sl
from benchmarks.planted_items import SUPERVISION_FACTORIES, items_for
from support.command import animals, json_of, mistake, rows_of, run

pytestmark = pytest.mark.thorough

IN_A_TABLE = ("vector", "histogram", "document", "series", "string", "tree")
RECORDS = [
    r for r in sl.catalog() if r.input_kind in IN_A_TABLE and "alignments" not in r.supervision
]


def write_distances(pairs, path="distances.csv"):
    left, right = pairs.indices.T
    pd.DataFrame({"a": left, "b": right, "distance": pairs.values}).to_csv(path, index=False)


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_fit_and_search(record):
    X, labels = items_for(record)(24)
    if record.input_kind in ("string", "tree"):
        table, flags = pd.DataFrame({"item": map(str, X)}), "--sequence item"
        table.to_csv(items := "items.csv", index=False)
    else:
        np.save(items := "items.npy", X.reshape(len(X), -1).astype(float))
        flags = ""
    if "distances" in record.supervision:
        write_distances(SUPERVISION_FACTORIES["distances"](labels))
        flags += " --distances distances.csv"
    elif "values" in record.supervision:
        pd.DataFrame(X).add_prefix("x").to_csv(items := "items.csv", index=False)
        flags += " --target x0"
    else:
        pd.DataFrame({"label": labels}).to_csv("labels.csv", index=False)
        flags += " --label-file labels.csv"
    found = json_of(f"fit {items} {flags} --method {record.name} -o m.slm")
    assert found["method"].startswith(record.name)
    assert len(rows_of(f"search m.slm {items} {items} -k 2")) == 48


def test_a_real_target_is_predicted():
    table = animals().assign(size=lambda own: np.round(10 * own.length).astype(int).astype(str))
    table.loc[3, "size"] = "n/a"
    table.to_csv("data.csv", index=False)
    result = run("fit data.csv --target size --ignore species --max-candidates 1 -o m.slm")
    assert "MLKR" in result.stdout
    assert "1 rows have no target" in result.stderr
    predicted = rows_of("predict m.slm new.csv").prediction.astype(float)
    assert abs(predicted - 10 * animals(30, seed=1).length).mean() < 3
    assert "similearn compare" in mistake("report m.slm data.csv -o report.html")
    table.assign(size="").to_csv("blank.csv", index=False)
    assert "two numbers that differ" in mistake("fit blank.csv --target size -o m.slm")
    results = json_of("compare data.csv --target size --ignore species")["results"]
    errors = {result["method"]: result["error"] for result in results}
    assert errors["MLKR"] < errors["Euclidean, standardised"] / 2


def test_measured_distances_are_matched():
    table, rows = animals().drop(columns="id"), np.random.default_rng(0).choice(90, (600, 2))
    table.to_csv("data.csv", index=False)
    rows = rows[rows[:, 0] != rows[:, 1]]
    gaps = abs(np.subtract(*table.length.to_numpy()[rows.T]))
    write_distances(sl.Pairs(rows, n_samples=90, values=gaps))
    run("fit data.csv --distances distances.csv --max-candidates 1 -o m.slm")
    found = rows_of("predict m.slm data.csv --pairs distances.csv").distance.astype(float)
    assert np.corrcoef(found, gaps)[0, 1] > 0.95
    assert json_of("compare data.csv --distances distances.csv")["measure"] == "STRESS²"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target mass --method nca", "NCA cannot learn from --target"),
        ("--label species --method LocalMetricRegression", "needs --distances"),
        ("--target colour", "is no number"),
        ("--target mass --label species", "only one of"),
        ("--target mass --task classify", "needs labels"),
        ("--label species --task regress", "needs --target"),
        ("--distances negative.csv", "line 3: A distance cannot be negative"),
        ("--distances bare.csv", "one column of distances"),
    ],
)
def test_mistakes(flags, message, folder):
    (folder / "negative.csv").write_text("a,b,distance\n0000,0001,2\n0000,0002,-1\n")
    (folder / "bare.csv").write_text("a,b\n0000,0001\n")
    assert message in mistake(f"fit data.csv {flags} -o m.slm")
