"""Use an install with no extras, from an empty folder: `new_user.py README.md`."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import load_wine

import similearn as sl

COMMAND = Path(sys.executable).with_name("similearn")


def command(line: str) -> subprocess.CompletedProcess:
    return subprocess.run([COMMAND, *shlex.split(line)], capture_output=True, text=True)


def run_the_readme(text: str) -> None:
    table = load_wine(as_frame=True).frame.rename(columns={"target": "species"})
    table[::2].to_csv("data.csv", index=False)
    table[1::2].to_csv("new.csv", index=False)
    for line in re.findall(r"^similearn ([^#\n]*)", text, re.MULTILINE):
        done = command(line + " --time-budget 15" * line.startswith("fit"))
        assert done.returncode == 0, done.stderr
    assert len(Path("out.csv").read_text().splitlines()) == 1 + len(table[1::2])
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})


def check_that_extras_name_themselves() -> None:
    X, y = load_wine(return_X_y=True)
    Path("some.fasta").write_text(">a\nMKV\n")
    calls = {
        "torch": lambda: sl.DeepNCA().fit(X, y),
        "bio": lambda: sl.metrics.SmithWaterman("BLOSUM62")("MKV", "MKI"),
        "plot": lambda: sl.plot.embedding(sl.metrics.Euclidean(), X, y),
        "dask": lambda: sl.distributed.fit(sl.StochasticMetric(), X, y),
    }
    for extra, call in calls.items():
        try:
            call()
            said = "It ran."
        except ImportError as error:
            said = str(error)
        assert f"its {extra} extra" in said, said
    for extra, line in [
        ("plot", "report data.csv --label species -o report.html"),
        ("tables", "transform model.slm new.csv -o out.xlsx"),
        ("bio", "fit some.fasta -o other.slm"),
        ("text", "fit data.csv --label species --text hue --encoder some/model -o other.slm"),
        ("dask", "fit data.csv --label species --scheduler none -o other.slm"),
        ("torch", "compare wine --method DeepNCA"),
    ]:
        done = command(line)
        assert (done.returncode, f"its {extra} extra" in done.stderr) == (2, True), done.stderr


if __name__ == "__main__":
    assert not os.access(Path(sl.__file__).parent, os.W_OK), "The install should be read-only."
    run_the_readme(Path(sys.argv[1]).read_text("utf-8"))
    check_that_extras_name_themselves()
