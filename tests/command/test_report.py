import base64
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.stats import binomtest

import similearn as sl
from similearn.cli.commands import report
from support.command import animals, json_of, mistake, random_pairs, rows_of, run


def page():
    return BeautifulSoup(Path("r.html").read_text("utf-8"), "html.parser")


def sections():
    return [section["id"] for section in page().find_all("section")]


def test_from_data():
    found = json_of("report data.csv --label species --max-candidates 2 -o r.html")
    assert (found["n_tests"], next(iter(found["features"]))) == (30, "length")
    assert found["scores"]["learned"]["value"] > max(0.9, found["scores"]["baseline"]["value"])
    assert found["certificate"]["error_bound"] > 1 - found["scores"]["learned"]["value"]
    assert sections() == [
        *("result", "certificate", "features", "pictures", "neighbours", "race", "preparation")
    ]
    assert found["verdict"] in page().text
    assert len(images := page().find_all("img")) >= 5
    assert all(image["src"].startswith("data:image/svg+xml") for image in images)
    assert not page().find_all(["script", "link", "a"])


def test_the_held_out_rows_shape_nothing(monkeypatch):
    trials, fresh = [], report.fresh_trial
    monkeypatch.setattr(report, "fresh_trial", lambda *a: trials.append(fresh(*a)) or trials[-1])
    animals().sort_values("species").assign(n=range(90)).to_csv("sorted.csv", index=False)
    run("report sorted.csv --label species --method lmnn -o r.html")
    (trial,) = trials
    assert not np.isin(trial.held, trial.seen).any()
    assert len(trial.model.index_) == 60
    assert trial.encoder.roles_["n"] == "id"
    assert (
        trial.encoder.states_["mass"]["median"]
        == pd.read_csv("sorted.csv").mass[trial.seen].median()
    )


def test_from_a_model():
    run("fit data.csv --label species --method lmnn -o m.slm")
    found = json_of("report m.slm new.csv -o r.html")
    n_right = sum(rows_of("predict m.slm new.csv").prediction == animals(30, seed=1).species)
    interval, learned = (
        binomtest(n_right, 30).proportion_ci(method="wilson"),
        found["scores"]["learned"],
    )
    assert learned["value"] == pytest.approx(n_right / 30)
    assert (learned["low"], learned["high"]) == pytest.approx(interval, abs=0.005)
    expected = sl.certify(sl.load("m.slm"), new := animals(30, seed=1), new.species)
    assert found["certificate"]["error_bound"] == pytest.approx(expected.error_bound)
    assert "repeats training rows" not in found["verdict"]
    assert "repeats training rows" in json_of("report m.slm data.csv -o r.html")["verdict"]


@pytest.mark.parametrize("only_similar", [False, True])
def test_from_pairs(only_similar):
    pairs = random_pairs(animals(), 900)[0]
    pairs[pairs.similar | (not only_similar)].to_csv("pairs.csv", index=False)
    found = json_of(
        "report data.csv --pairs pairs.csv --ignore species --max-candidates 1 -o r.html"
    )
    assert found["measure"] == ("nDCG@10" if only_similar else "AUC")
    assert ("error_bound" in found["certificate"]) is not only_similar
    assert "neighbours" in sections()


@pytest.mark.parametrize("flags", ["lmnn --task metric", "itml --task verify", "sllc", None])
def test_from_other_models(flags):
    if flags is None:
        sl.save(sl.LMNN().fit(animals()[["length", "mass"]], np.arange(90) % 3), "m.slm")
    else:
        run(f"fit data.csv --label species --method {flags} -o m.slm")
    found = json_of("report m.slm new.csv --label species -o r.html")
    assert (found["n_tests"], next(iter(found["features"]))) == (30, "length")


def test_users_text_stays_text():
    hostile = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', r"$\frac$ {{ 7*7 }}"]
    table = animals().assign(species=hostile * 30, id=lambda table: "<b>" + table.id)
    table.rename(columns={"length": "</svg>$_$"}).to_csv("a&b.csv", index=False)
    run("report 'a&b.csv' --label species --method lmnn -o r.html")
    assert not page().find_all("script") + page().find_all(onerror=True)
    assert all(text in page().text for text in [*hostile, "</svg>$_$", "<b>0"])
    drawn = "".join(
        base64.b64decode(i["src"].split(",")[1]).decode() for i in page().find_all("img")
    )
    assert "&lt;/svg&gt;$_$" in drawn
    assert not re.search("<script|<img", drawn)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "plot extra" in mistake("report data.csv --label species -o r.html")
