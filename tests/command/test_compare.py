import json
import sys

import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score

import similearn as sl
from support.command import animals, attempt, json_of, mistake, random_pairs

ON_VECTORS = [
    r for r in sl.catalog() if r.input_kind == "vector" and {"labels", "none"} & {*r.supervision}
]
USUAL = ("mahalanobis", "similarity", "online", "highdim", "classifiers")


def run(*arguments):
    return attempt(" ".join(arguments))


@pytest.mark.parametrize("data", ["digits", "iris", "wine", "breast_cancer"])
@pytest.mark.thorough
def test_table_on_standard_output_and_progress_on_standard_error(data):
    result = run("compare", data, "--folds", "2")
    assert result.exit_code == 0
    families = [record.family for record in ON_VECTORS]
    n_linear = sum(family in USUAL for family in families)
    assert result.stdout.count("±") == 1 + 2 + n_linear
    assert "Comparing" in result.stderr
    assert "Comparing" not in result.stdout


@pytest.mark.filterwarnings("ignore:.*kept its untrained start")
@pytest.mark.thorough
def test_all_methods():
    result = run("compare", "wine", "--folds", "2", "--method", "all", "--json")
    errors = {row["method"]: row["error"] for row in json.loads(result.stdout)["results"][2:]}
    records = [r for r in ON_VECTORS if r.family not in ("multitask", "adaptation")]
    assert list(errors) == [record.name for record in records]
    assert max(errors.values()) < 0.2


def test_a_learner_for_regression_is_explained():
    assert "needs --target" in run("compare", "iris", "--method", "mlkr").stderr


def test_without_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = run("compare", "iris", "--method", "lsmd")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "torch extra" in result.stderr


def test_errors_are_held_out_errors():
    results = json.loads(run("compare", "wine", "--method", "nca", "--json").stdout)["results"]
    assert [row["method"] for row in results] == ["Euclidean", "Euclidean, standardised", "NCA"]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for row, metric in ((results[0], None), (results[2], sl.NCA())):
        scores = cross_val_score(
            sl.NeighborsClassifier(metric), *load_wine(return_X_y=True), cv=folds
        )
        assert row["error"] == pytest.approx(1 - scores.mean())
    assert results[2]["fit_seconds"] > 0


def test_a_classifier_is_scored_by_its_own_predictions():
    row = json.loads(run("compare", "wine", "--method", "sllc", "--json").stdout)["results"][2]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_score(sl.SLLC(), *load_wine(return_X_y=True), cv=folds)
    assert (row["rule"], row["error"]) == ("own", pytest.approx(1 - scores.mean()))


def test_a_file_with_pairs():
    random_pairs(animals())[0].to_csv("pairs.csv", index=False)
    found = json_of("compare data.csv --pairs pairs.csv --ignore species --method itml")
    _, plain, learned = (row["error"] for row in found["results"])
    assert found["measure"] == "1 - AUC"
    assert learned < 0.05 < 0.15 < plain


def test_a_method_that_fails_or_is_too_slow_is_listed():
    random_pairs(animals())[0].to_csv("pairs.csv", index=False)
    failed = json_of("compare data.csv --pairs pairs.csv --method ncm")["results"][-1]
    assert failed["error"] is None
    assert "labels" in failed["failure"]
    slow = json_of("compare wine --method lmnn --time-limit 0")["results"][-1]
    assert "needs over 0 s" in slow["failure"]


def test_an_unknown_method():
    assert "Is it LMNN?" in mistake("compare iris --method lmn")
