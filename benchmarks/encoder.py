"""The command on banking77's raw text with a sentence encoder, against its stored embeddings."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from .adapter import read
from .tables import print_header, print_row

SETS = ("banking77",)
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def write_files(folder: Path, scratch: Path) -> tuple[np.ndarray, np.ndarray]:
    """Also the test rows' documents by number, and the documents' labels."""
    table, stored = pd.read_csv(folder / "text" / "banking77.csv.gz"), read("banking77", folder)
    for part in ("train", "test"):
        table[table.split == part][["text", "label"]].to_csv(scratch / f"{part}.csv", index=False)
        np.save(scratch / f"{part}.npy", stored[f"X_{part}"])
    names = pd.Series(stored["names"], name="text")
    names.str.lower().str.replace("_", " ").to_csv(scratch / "documents.csv", index=False)
    np.save(scratch / "documents.npy", stored["documents"])
    pairs = pd.Series(stored["y_train"], name="document").rename_axis("query")
    pairs.to_csv(scratch / "pairs.csv")
    return stored["y_test"], stored["names"]


def report(names: list[str], folder: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        truth, labels = write_files(folder, scratch := Path(name))

        def run(line: str) -> float:
            began, command = time.perf_counter(), [sys.executable, "-m", "similearn", *line.split()]
            subprocess.run(command, cwd=scratch, stdout=sys.stderr, check=True)
            return time.perf_counter() - began

        print_header(
            "The command on banking77", "command", "input", "top-1, %", "seconds", n_text=2
        )
        for label, suffix, flags in (
            ("the stored embeddings", "npy", ""),
            ("text, `--encoder`", "csv", f"--text text --encoder {ENCODER}"),
            ("text, as tf-idf", "csv", "--text text"),
        ):
            files = f"train.{suffix} documents.{suffix}"
            seconds = run(f"adapt {files} --relevant pairs.csv {flags} -o m.slm")
            run(f"search m.slm {files.replace('train', 'test')} -k 1 -o out.csv")
            right = pd.read_csv(scratch / "out.csv").reference == truth
            print_row("`adapt`", label, f"{100 * right.mean():.2f}", f"{seconds:.0f}")
        for label, flags in (
            ("text, `--encoder`", f"--encoder {ENCODER}"),
            ("text, as tf-idf", ""),
        ):
            seconds = run(f"fit train.csv --label label {flags} -o m.slm")
            run("predict m.slm test.csv -o out.csv")
            right = pd.read_csv(scratch / "out.csv").prediction == labels[truth]
            print_row("`fit`", label, f"{100 * right.mean():.2f}", f"{seconds:.0f}")
