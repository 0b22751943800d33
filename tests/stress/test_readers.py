"""Damaged files are read or clearly refused, within caps on memory and time."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.thorough

N_CASES = 50 * int(os.environ.get("N_EXAMPLES", 4))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("reader", ["models", "trees", "tables"])
def test_fuzzing(reader):
    tests = Path(__file__).parents[1]
    path = os.pathsep.join([str(tests), str(tests.parent), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-m", "stress.fuzz", reader, str(N_CASES)],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    last = done.stdout.splitlines()[-1:]
    assert done.returncode == 0, (last, done.stderr)
    assert 0.02 * N_CASES < int(last[0]) < 0.9 * N_CASES  # Both outcomes were tried.
