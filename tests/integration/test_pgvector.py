"""The manual's recipe, as it is printed there."""

import re
from pathlib import Path

import numpy as np
import pytest

from support.command import json_of, rows_of, run

PAGE = Path(__file__).parents[2] / "docs" / "command.md"


@pytest.mark.usefixtures("postgres")
def test_pgvector_finds_the_models_neighbours():
    rng, y = np.random.default_rng(0), np.arange(400) % 4
    X = rng.normal(size=(400, 6)) * [1, 1, 5, 20, 100, 1000] + np.outer(y, [2, 1, 0, 0, 0, 0])
    np.save("items.npy", X[:380])
    np.save("queries.npy", X[380:])
    np.savetxt("labels.txt", y[:380], "%d")
    run("fit items.npy --label-file labels.txt --form linear --max-candidates 2 -o model.slm")
    assert json_of("export model.slm -o L.npy")["compare_by"] == "l2"
    (recipe,) = re.findall(r"```py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    exec(recipe, names := {})
    expected = rows_of("search model.slm queries.npy -k 5")
    found = np.reshape(names["found"], (-1, 2))
    assert found[:, 0].tolist() == expected.reference.astype(int).tolist()
    assert found[:, 1] == pytest.approx(expected.distance.astype(float).tolist(), rel=1e-4)
