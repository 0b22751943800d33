"""The comparison script sees under our import what it saw under metric-learn's.

metric_learn_0.7.0.json is the output of benchmarks/drop_in_script.py under metric-learn 0.7.0 and
scikit-learn 1.4.2.
"""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import drop_in
from similearn.compat import metric_learn
from support.data import overlapping

#: Where metric-learn is wrong or fails, what is seen here instead starts with this.
CORRECTED = {
    "CalibratedClassifierCV": "float[177, 2]",
    "Pipeline": "float >= 0",
    "a repeated column": "float[5, 5]",
    "classes in chunks": "'[0 1 2]'",
    "clone of a pickle": tuple(drop_in.NAMES),
    "defaults": "float[4, 4]",
    "get_metric pickled": "float >= 0",
    "init='lda'": "float[4, 4]",
    "n_features_in_, its value": "'4'",
    "num_constraints": "(int[20] >= 0",
    "triplets are of labelled rows": "'True'",
} | {
    f"basis {kind}": "float[4, 4]" for kind in ("asymmetric", "definite", "indefinite", "singular")
}


def python(code, **variables):
    command = [sys.executable, *code] if isinstance(code, list) else [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.thorough
def test_shapes_types_signs_and_errors_are_metric_learns():
    theirs = json.loads(Path(__file__).with_name("metric_learn_0.7.0.json").read_text())
    ours = drop_in.observations(None)
    assert ours.keys() == theirs.keys()
    for key in filter(lambda key: ours[key] != theirs[key], theirs):
        assert ours[key].startswith(CORRECTED.get(key.split(": ")[1], ())), key
    assert not [key for key, seen in ours.items() if "not finite" in seen or "complex" in seen]


@pytest.mark.thorough
def test_the_alias_needs_a_request_and_reaches_workers(tmp_path):
    (tmp_path / "legacy.py").write_text(
        "from metric_learn.base_metric import BaseMetricLearner\n"
        "import metric_learn.nca\n"
        "def home():\n"
        "    return issubclass(metric_learn.NCA, BaseMetricLearner) and metric_learn.nca.__name__"
    )
    done = python(
        "import importlib.util, joblib, similearn.compat\n"
        "print(importlib.util.find_spec('metric_learn'))\n"
        "similearn.compat.alias_metric_learn()\n"
        "similearn.compat.alias_metric_learn()\n"
        "import legacy\n"
        "print(legacy.home(), *joblib.Parallel(2)([joblib.delayed(legacy.home)()]))",
        PYTHONPATH=str(tmp_path),
    )
    assert done.stdout.split() == ["None", *["similearn.compat.metric_learn.nca"] * 2], done.stderr


@pytest.mark.thorough
def test_the_printed_folder_serves_on_pythonpath():
    folder = python(["-m", "similearn.compat"]).stdout.strip()
    code = (
        "from metric_learn.lmnn import LMNN; import metric_learn as m; print(m.LMNN is LMNN, LMNN)"
    )
    assert python(code, PYTHONPATH=folder).stdout.startswith("True <class 'similearn.compat")


@pytest.mark.thorough
def test_a_pickle_under_metric_learns_names_opens(tmp_path):
    X, y = overlapping()
    model = metric_learn.NCA(preprocessor=X).fit(X, y)
    theirs = pickle.dumps(model, protocol=0).replace(b"similearn.compat.", b"")
    assert b"cmetric_learn._util" in theirs
    (path := tmp_path / "old.pickle").write_bytes(theirs)
    code = (
        f"import pickle; print(pickle.load(open({str(path)!r}, 'rb')).pair_distance([[0, 1]])[0])"
    )
    assert float(python(code, PYTHONPATH=drop_in.FOLDER).stdout) == model.pair_distance([[0, 1]])


@pytest.mark.thorough
def test_the_alias_is_refused_after_another_metric_learn(tmp_path):
    (tmp_path / "metric_learn.py").touch()
    code = "import metric_learn, similearn.compat; similearn.compat.alias_metric_learn()"
    assert "ImportError: metric_learn is already" in python(code, PYTHONPATH=str(tmp_path)).stderr


@pytest.mark.parametrize("name", ["ITML", "LSML", "SCML", "MLKR", "LMNN"])
def test_the_benchmarks_error_tells_a_learned_metric_from_noise(name):
    (split,) = drop_in.splits("iris", Path(), 1)
    _, settings, given = drop_in.job(name, split, 0)
    factor = getattr(metric_learn, name)(**settings).fit(*given).components_
    sepal_width = np.eye(len(factor))[[1 - (name == "MLKR")]]
    assert drop_in.error(name, split, factor) < 25 < drop_in.error(name, split, sepal_width)
