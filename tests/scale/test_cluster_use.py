"""Models on a cluster, Parquet folders, and the command's --scheduler."""

import gc
import re
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import similearn as sl
from benchmarks.planted_items import planted, planted_strings
from similearn import distributed
from similearn.io.readers import folder as folders
from support.command import animals, json_of, mistake, random_pairs, rows_of, run

pytestmark = pytest.mark.thorough

X, LABELS = planted(300)
FRAME = pd.DataFrame(X, columns=list("abcdef"))


def write_folder(frame, folder, n_files=11):
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), n_files)):
        frame.iloc[rows].to_parquet(folder / f"part.{number}.parquet")
    return folder


def test_transform_takes_every_kind_of_collection(client, tmp_path):
    named = make_pipeline(StandardScaler(), sl.LMNN(n_components=2)).fit(FRAME, LABELS)
    folder = write_folder(FRAME.assign(kind=LABELS), tmp_path / "rows")
    for given in (folder, dd.from_pandas(FRAME, 3), FRAME):
        lazy = distributed.transform(named, given, client=client)
        assert lazy.shape == (300, 2)
        assert_allclose(client.compute(lazy).result(), named.transform(FRAME))

    rows, model = da.from_array(X.astype(np.float32), chunks=(70, 2)), sl.LMNN().fit(X, LABELS)
    found = client.compute(distributed.transform(model, rows[rows[:, 0] > 0], client=client))
    assert found.result().dtype == np.float32
    assert_allclose(found.result(), model.transform(X[X[:, 0] > 0]), atol=1e-4)


def test_a_similarity_transforms_each_side(client):
    model = sl.OASIS(max_iter=1, random_state=0).fit(X, LABELS)
    lazy = distributed.transform(model, da.from_array(X, (70, 6)), client=client, side="queries")
    assert_allclose(client.compute(lazy).result(), model.transform_queries(X))
    with pytest.raises(TypeError, match="Pass side="):
        distributed.transform(model, X, client=client)


@pytest.mark.parametrize("metric", [sl.metrics.Euclidean(), sl.metrics.LinearKernel()])
@pytest.mark.parametrize("own", [False, True])
def test_top_k_equals_that_of_a_single_process(client, metric, own):
    tied = np.random.default_rng(0).integers(3, size=(100, 3)).astype(float)
    references = da.from_array(tied, chunks=((2, 50, *[6] * 8), 3))
    given = (references, None) if own else (tied[:7], references)
    found = distributed.top_k(metric, *given, k=9, client=client)
    expected = sl.top_k(metric, *((tied, None) if own else (tied[:7], tied)), k=9)
    assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0])


def test_top_k_on_strings_and_its_mistakes(client, tmp_path):
    words, metric = list(planted_strings(40)[0]), sl.metrics.Levenshtein()
    folder = write_folder(pd.DataFrame({"word": words, "n": 1}), tmp_path / "words", 3)
    found = distributed.top_k(metric, words[:3], folder, client=client, columns=["word"])
    assert_array_equal(found, sl.top_k(metric, words[:3], words))
    with pytest.raises(ValueError, match="Name it in columns="):
        distributed.top_k(metric, words[:3], folder, client=client)
    with pytest.raises(ValueError, match="only 40 candidates"):
        distributed.top_k(metric, words[:3], words, k=41, client=client)


def read_whole(folder):
    return pd.concat([part.read() for part in folders.parquet_parts(folder)], ignore_index=True)


def test_a_folder_is_read_in_order_and_in_bounded_parts(tmp_path, monkeypatch):
    folder = write_folder(FRAME.set_axis(np.arange(300) ** 2), tmp_path / "rows")
    (folder / "README.txt").write_text("not data")
    (folder / "_SUCCESS").touch()
    FRAME[:0].to_parquet(folder / "part.99.parquet")
    pd.testing.assert_frame_equal(read_whole(folder), FRAME)

    monkeypatch.setattr(folders, "_PART_VALUES", 600)
    FRAME.to_parquet(tmp_path / "one.parquet", row_group_size=20)
    assert [part.n_rows for part in folders.parquet_parts(tmp_path / "one.parquet")] == [100] * 3


def test_subfolders_and_lists_give_columns(tmp_path):
    frame = pd.DataFrame({"v": list(X[:6, :2]), "kind": list("aaabbb")})
    frame.to_parquet(tmp_path / "rows", partition_cols=["kind"])
    found = read_whole(tmp_path / "rows")
    assert_array_equal(found[["v[0]", "v[1]"]], X[:6, :2])
    assert list(found.kind) == list("aaabbb")


def test_a_bad_folder_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="no such file or folder"):
        folders.parquet_parts(tmp_path / "absent")
    with pytest.raises(ValueError, match="holds no files"):
        folders.parquet_parts(tmp_path)
    folder = write_folder(FRAME, tmp_path / "rows", 2)
    with pytest.raises(ValueError, match="no column 'z'"):
        folders.parquet_parts(folder)[0].read(["z"])
    FRAME.drop(columns="c").to_parquet(folder / "part.2.parquet")
    with pytest.raises(ValueError, match=r"part\.2\.parquet: Only it or .* has 'c'"):
        folders.parquet_parts(folder)
    (folder / "part.2.parquet").write_bytes((folder / "part.0.parquet").read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"Cannot read .*part\.2\.parquet"):
        folders.parquet_parts(folder)


@pytest.fixture
def flag(client, tmp_path, monkeypatch):
    """In a folder with the same table as data.csv, and as rows/, sorted by class."""
    monkeypatch.chdir(tmp_path)
    table = animals(300).sort_values("species", ignore_index=True)
    table.to_csv("data.csv", index=False)
    write_folder(table, tmp_path / "rows", 3)
    random_pairs(table)[0].to_csv("pairs.csv", index=False)
    return f"--scheduler {client.scheduler.address}"


def test_the_command_fits_transforms_and_searches_a_folder(flag):
    learning = "--method StochasticMetric --set batch_size=1000 --set max_iter=5"
    run(f"fit rows --label species {learning} -o model.slm {flag}")
    model = sl.load("model.slm")
    weights = dict(zip(model[0].get_feature_names_out(), model[1].feature_weights_, strict=True))
    assert set(weights) == {"length", "mass", "legs", "colour=rouge", "colour=crème"}
    table = animals(90, seed=1)
    assert model.score(table, table.species) > 0.95

    expected = rows_of("transform model.slm data.csv").set_index("id").astype(float)
    printed = rows_of(f"transform model.slm rows {flag}").set_index("id").astype(float)
    assert json_of(f"transform model.slm rows -o out {flag}")["n_rows"] == 300
    for found in (printed, pd.read_parquet("out").set_index("id")):
        pd.testing.assert_frame_equal(found, expected, check_index_type=False)
    assert "would be lost" in mistake(f"transform model.slm rows -o out {flag}")

    found, alone = (
        rows_of(f"search model.slm data.csv {where} -k 2") for where in (f"rows {flag}", "data.csv")
    )
    pd.testing.assert_frame_equal(found.drop(columns="distance"), alone.drop(columns="distance"))


@pytest.mark.parametrize("data", ["rows", "data.csv"])
def test_the_command_on_pairs_equals_a_single_process(flag, data):
    line = "--pairs pairs.csv --ignore species --method StochasticMetric --set shuffle=false"
    line += " --set batch_size=500"
    run(f"fit {data} {line} -o spread.slm {flag}")
    run(f"fit data.csv {line} -o alone.slm")
    assert_allclose(*(sl.load(f"{name}.slm")[1].metric_.matrix() for name in ("spread", "alone")))


def test_the_command_races_on_the_cluster(flag, client):
    def n_trials(dask_scheduler):
        steps = dask_scheduler.transition_log
        return sum("trial" in str(step.key) and step.finish == "memory" for step in steps)

    run(f"fit data.csv --label species --max-candidates 2 -o model.slm {flag}")
    assert client.run_on_scheduler(n_trials) >= 2
    assert len(rows_of("predict model.slm data.csv")) == 300


def test_the_command_explains_mistakes(flag):
    fit = "fit rows --label species -o model.slm"
    assert "with --scheduler" in mistake(fit)
    assert "name a --method" in mistake(f"{fit} {flag}")
    assert "cannot fit LMNN" in mistake(f"{fit} --method LMNN {flag}")
    fit += " --method StochasticMetric"
    assert "Drop --task" in mistake(f"{fit} --task classify {flag}")
    assert "Cannot reach a scheduler" in mistake(f"{fit} --scheduler nowhere://127.0.0.1:0")
    gc.collect()  # Collected while another client starts, the failed one would wait for its lock.
    run("fit data.csv --label species --method LMNN -o model.slm")
    assert "name a Parquet folder" in mistake(f"search model.slm data.csv {flag}")
    assert "Cannot read data.csv" in mistake(f"transform model.slm data.csv {flag}")


def test_the_manuals_example(client, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "scale.md").read_text("utf-8")
    (code,) = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    folder = write_folder(FRAME.assign(label=LABELS), tmp_path / "rows")
    code = code.replace("tcp://scheduler:8786", client.scheduler.address)
    names = {"queries": FRAME[:4]}
    exec(code.replace('"rows/"', repr(str(folder))), names)
    names["client"].close()
    assert names["rows"][:, 0].tolist() == [0, 1, 2, 3]
