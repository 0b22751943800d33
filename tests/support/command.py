"""Running the command in this process, and a small table to run it on."""

import io
import json
import shlex

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from similearn.cli import app


def attempt(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


def run(line):
    result = attempt(line)
    assert result.exit_code == 0, result.stderr
    return result


def json_of(line):
    return json.loads(run(f"{line} --json").stdout)


def rows_of(line):
    """The printed CSV, as text."""
    return pd.read_csv(io.StringIO(run(line).stdout), dtype=str, keep_default_na=False)


def mistake(line):
    """The one line of error, after any notes."""
    result = attempt(line)
    *notes, last = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (2, "")
    assert last.startswith("Error: ")
    assert not any(line.startswith(("Error", "Traceback")) for line in notes)
    return last


def animals(n=90, seed=0):
    """`length` tells the species, and `mass` and `legs` are noise. Ids and labels look numeric."""
    rng, kinds = np.random.default_rng(seed), np.arange(n) % 3
    columns = {
        "id": [f"{seed}{row:03d}" for row in range(n)],
        "length": np.round(rng.normal(5 + 2 * kinds, 0.4), 2),
        "mass": np.round(rng.normal(2500, 500, n), 1),
        "legs": rng.integers(2, 9, n),
        "colour": rng.choice(["rouge", "crème"], n),
        "species": np.array(["007", "07", "café"])[kinds],
    }
    return pd.DataFrame(columns)


def random_pairs(table, n=300):
    rows = np.random.default_rng(0).integers(len(table), size=(n, 2))
    rows = rows[rows[:, 0] != rows[:, 1]]
    ids, species = (np.array(table[name])[rows] for name in ("id", "species"))
    return pd.DataFrame({"a": ids[:, 0], "b": ids[:, 1], "similar": np.equal(*species.T)}), rows
