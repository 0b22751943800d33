import datetime
import hashlib
import io
import json
import os
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import similearn as sl
from benchmarks.planted_items import planted
from similearn.metrics import Cosine, FunctionMetric, Mahalanobis

X, Y = planted()
FRAME = pd.DataFrame(X, columns=list("abcdef"))
NAMES = pd.Series(np.array(["ñ", "007", "c"])[Y])


@pytest.fixture
def path(tmp_path):
    sl.save(Mahalanobis(factor=np.eye(2)), tmp_path / "model.slm")
    return tmp_path / "model.slm"


def round_trip(model, path):
    sl.save(model, path)
    return sl.load(path)


def rewrite(path, change, *, reseal=True, compression=zipfile.ZIP_STORED):
    """Edit the manifest and the other members, as a careless or a careful forger would."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
        checksum = archive.comment
    manifest = json.loads(parts["manifest.json"])
    change(manifest, parts)
    parts["manifest.json"] = json.dumps(manifest).encode()
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
        archive.comment = checksum
    if reseal:
        body = path.read_bytes()[:-64]
        path.write_bytes(body + hashlib.sha256(body).hexdigest().encode())


@pytest.mark.parametrize(
    ("model", "target", "use"),
    [
        (sl.NeighborsClassifier(sl.LMNN(), rule="energy"), NAMES, lambda m: m.predict(FRAME)),
        (sl.NeighborsRegressor(Cosine()), X[:, 0], lambda m: m.predict(FRAME)),
        (sl.NeighborSearch(sl.NCA()), Y, lambda m: m.add(FRAME[:2]).kneighbors(FRAME[:9])[0]),
        (sl.LandmarkTransformer(landmarks=FRAME[:4]), None, lambda m: m.transform(FRAME)),
        (sl.PairVerifier(sl.ITML()), NAMES, lambda m: m.predict_proba(FRAME, FRAME[::-1])),
        (
            make_pipeline(sl.NCA(), sl.NeighborsClassifier()).set_output(transform="pandas"),
            NAMES,
            lambda m: np.c_[m.predict(FRAME), m[0].transform(FRAME)["nca0"]],
        ),
    ],
)
def test_tasks_and_pipelines(model, target, use, path):
    loaded = round_trip(model.fit(FRAME, target), path)
    assert vars(loaded).keys() == vars(model).keys()
    assert_array_equal(use(loaded), use(model))


def test_parameters_of_every_kind(path):
    model = sl.ITML(
        prior=Mahalanobis(np.ones(6)), bounds=(1, 9.0), random_state=np.random.RandomState(3)
    )
    loaded = round_trip(model, path)
    assert loaded.bounds == (1, 9.0)
    assert_array_equal(loaded.fit(X, Y).components_, model.fit(X, Y).components_)
    task = sl.NeighborSearch(FrozenEstimator(model)).fit(sparse.csr_array(X))
    assert_array_equal(round_trip(task, path).kneighbors(), task.kneighbors())


def test_plain_data_that_later_models_need(path):
    model = sl.LMNN()
    model.alphabet_ = {("a", 1): np.float32(0.5), "\0\ud800": None, b"\xff": -np.inf, 2: 10**30}
    model.layers_ = [
        {"weight": np.asfortranarray(np.ones((2, 3), np.float16)), "bias": np.empty(0)}
    ]
    model.tokens_ = np.array([["a", "b"], [], None], object)
    loaded = round_trip(model, path)
    for name in ("alphabet_", "layers_", "tokens_"):
        assert repr(getattr(loaded, name)) == repr(getattr(model, name))


def test_equal_models_give_equal_files_that_numpy_can_read(path):
    first = path.read_bytes()
    round_trip(sl.load(path), path)
    assert path.read_bytes() == first
    with np.load(path) as archive:
        assert_array_equal(archive["arrays/0"], np.eye(2))


class Subclass(sl.LMNN):
    pass


@pytest.mark.parametrize(
    "model", [FunctionMetric(max), make_pipeline(StandardScaler(), sl.NCA()), Subclass()]
)
def test_code_is_not_saved_and_the_old_file_survives(model, path):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="holds no code"):
        sl.save(model, path)
    assert path.read_bytes() == before


def test_an_interrupted_write_leaves_the_old_file(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sl.save(Cosine(), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_bad_destinations(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        sl.save(Cosine(), tmp_path / "missing" / "model.slm")
    with pytest.raises(OSError, match="not a file"):
        sl.save(Cosine(), tmp_path)


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(sl.ModelFileError, match="truncated"):
            sl.load(path)


def test_every_changed_byte_is_refused(path):
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(sl.ModelFileError):
            sl.load(path)


def test_altered_newer_compressed_and_oversized_files(path):
    with pytest.raises(sl.ModelFileError, match=r"too large.*max_bytes"):
        sl.load(path, max_bytes=100)
    rewrite(path, lambda manifest, parts: manifest.update(written_by="x"), reseal=False)
    with pytest.raises(sl.ModelFileError, match="checksum"):
        sl.load(path)
    rewrite(path, lambda manifest, parts: manifest.update(format_version=2), reseal=False)
    with pytest.raises(sl.ModelFileError, match=r"newer format version 2.*Upgrade"):
        sl.load(path)
    rewrite(path, lambda manifest, parts: None, compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(sl.ModelFileError, match="not compressed"):
        sl.load(path)


def built(name, **fields):
    return {"object": {"class": name, "arguments": {}} | fields}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (built("os.system"), "does not build"),
        (built("FunctionMetric"), "does not build"),
        (built("LMNN", fitted={"__class__": 1}), "not a fitted attribute"),
        (built("LMNN", fitted={"fit": 1}), "not a fitted attribute"),
        (built("Minkowski", arguments={"p": -1}), "p == -1"),
        (built("Pipeline", arguments={"steps": [], "memory": "cache"}), "cache folder"),
        ({"csr": [[1.0], [99], [0, 1], {"tuple": [1, 2]}]}, "damaged"),
        ({"random_state": {"tuple": ["MT19937", [1] * 624, 10**6, 0, 0.0]}}, "random state"),
        ({"array": 5}, "damaged"),
        ({"pickle": "..."}, "unknown kind"),
    ],
)
def test_only_known_things_are_built(path, model, message):
    rewrite(path, lambda manifest, parts: manifest.update(model=model))
    with pytest.raises(sl.ModelFileError, match=message):
        sl.load(path)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"descr": "|O", "shape": (1,)}, "forbidden"),
        ({"descr": "<f8", "shape": (10**12,)}, "shape"),
    ],
)
def test_array_headers_are_not_trusted(path, header, message):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, header | {"fortran_order": False})
    forged = {"arrays/0.npy": buffer.getvalue() + bytes(8)}
    rewrite(path, lambda manifest, parts: parts.update(forged))
    with pytest.raises(sl.ModelFileError, match=message):
        sl.load(path)


@pytest.mark.parametrize(
    "labels", [pd.cut(X[:, 0], 3), [datetime.date(2020, 1, 1 + int(label)) for label in Y]]
)
def test_unusual_labels(labels, path):
    model = sl.NeighborsClassifier(make_pipeline(sl.NCA(), sl.LMNN())).fit(X, labels)
    assert_array_equal(round_trip(model, path).predict(X), model.predict(X))


def test_data_frames_survive_whole(path):
    columns = {
        0: pd.array([2**60 + 1, None], dtype="Int64"),
        1: pd.Categorical(["b", None], ["b", "a"], ordered=True),
        2: ["x", None],
        3: [0.5, np.nan],
    }
    index = pd.to_datetime(["2020-01-01", "2021-06-01"]).tz_localize("Europe/Paris")
    frame = pd.DataFrame(columns, index).set_axis(["a", "a", "b", 7], axis=1)
    loaded = round_trip(sl.TwoSided(frame, frame["b"]), path)
    pd.testing.assert_frame_equal(loaded.queries, frame)
    pd.testing.assert_series_equal(loaded.references, frame["b"])


def test_a_generator_that_cannot_be_restored_is_refused(path):
    with pytest.raises(TypeError, match="integer seed"):
        sl.save(sl.ITML(random_state=np.random.RandomState(np.random.PCG64(0))), path)
