"""Time, memory and error from ten thousand rows to a million. Each fit has its own process."""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import similearn as sl

from .crowds import crowd, stored_crowd
from .tables import print_header, print_row
from .worker import peak_bytes

SIZES = 10_000, 100_000, 1_000_000
EXACT = {"LMNN": {"max_samples": None}, "NCA": {"group_size": None}, "StochasticMetric": None}
N_REFERENCES, N_QUERIES = 20_000, 200_000


def run_elsewhere(name: str, settings: dict, n_rows: int, folder: Path) -> dict:
    stored_crowd(n_rows, folder)
    command = [sys.executable, "-m", __name__, name, json.dumps(settings), str(n_rows), folder]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def fit_elsewhere(name: str, settings: dict, n_rows: int, folder: Path) -> tuple[dict, object]:
    return run_elsewhere(name, settings, n_rows, folder), sl.load(folder / "model.slm").metric_


def mistakes(metric: object, n_references: int, n_queries: int) -> np.ndarray:
    queries, classes = crowd(n_queries, seed=2)
    voters = sl.NeighborsClassifier(metric, n_neighbors=3).fit(*crowd(n_references, seed=1))
    return voters.predict(queries) != classes


def change(ours: np.ndarray, theirs: np.ndarray) -> str:
    gaps = 100.0 * ours - 100.0 * theirs
    return f"{gaps.mean():+.2f} ± {gaps.std() / np.sqrt(len(gaps)):.2f}"


def report(
    names=tuple(EXACT), sizes=SIZES, tests=(N_REFERENCES, N_QUERIES), *, exact: bool = True
) -> None:
    columns = "seconds", "growth", "peak MB", "Ctrl-C, s", "iterations", "3-NN error, %"
    print_header("Scale", "", "rows", *columns, f"against {sizes[1]:,} rows", n_text=1)
    euclidean = mistakes(sl.metrics.Euclidean(), *tests)
    print_row("Euclidean", *[""] * 6, f"{100 * euclidean.mean():.2f}", "")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            runs = [({}, size) for size in sizes]
            runs += [(EXACT[name], sizes[1])] if exact and EXACT[name] else []
            fit_elsewhere(name, {}, 500, Path(scratch))  # Fills the compile cache.
            results = [fit_elsewhere(name, *run, Path(scratch)) for run in runs]
            wrong = [mistakes(metric, *tests) for _, metric in results]
            for place, ((settings, size), (costs, _)) in enumerate(zip(runs, results, strict=True)):
                growth = costs["seconds"] / results[place - 1][0]["seconds"]
                print_row(
                    f"`{name}`" + ", exact" * bool(settings), f"{size:,}",
                    f"{costs['seconds']:.1f}", f"{growth:.1f}" if place and not settings else "",
                    f"{costs['peak'] / 1e6:,.0f}", f"{costs['deaf']:.1f}", str(costs["n_iter"]),
                    f"{100 * wrong[place].mean():.2f}",
                    "" if place == 1 else change(wrong[place], wrong[1]),
                )  # fmt: skip


def report_search(sizes=SIZES) -> None:
    print_header("Search", "", "rows", "seconds", "peak MB", "Ctrl-C, s", n_text=1)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("top_k", "QueryAdapter"):
            for size in sizes:
                costs = run_elsewhere(name, {}, size, Path(scratch))
                print_row(
                    f"`{name}`", f"{size:,}", f"{costs['seconds']:.1f}",
                    f"{costs['peak'] / 1e6:,.0f}", f"{costs['deaf']:.1f}",
                )  # fmt: skip


def work(name: str, settings: dict, X: np.ndarray, y: np.ndarray) -> object:
    """A search has 1,000 queries, each a blurred and stretched row."""
    if name in EXACT:
        return getattr(sl, name)(random_state=0, **settings).fit(X, y)
    wanted = np.linspace(0, len(X) - 1, min(1000, len(X))).astype(int)
    queries = (X[wanted] + crowd(len(wanted), seed=4)[0]) * np.linspace(0.5, 2, X.shape[1])
    if name == "top_k":
        return sl.top_k(sl.metrics.Euclidean(), queries, X, k=10)
    sides = sl.TwoSided(queries.astype(X.dtype), X)
    pairs = np.c_[np.arange(len(wanted)), len(wanted) + wanted]
    return sl.QueryAdapter().fit(sides, sl.Pairs(pairs, n_samples=len(sides)))


def main() -> None:
    parser = argparse.ArgumentParser(description="One job, from a memory map.")
    for name, kind in {"name": str, "settings": json.loads, "n_rows": int, "folder": Path}.items():
        parser.add_argument(name, type=kind)
    given = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):  # Loads the kernels.
        work(given.name, given.settings, *crowd(500, seed=3))
    X, y = stored_crowd(given.n_rows, given.folder)
    # Python handles this signal when it would handle Ctrl-C.
    heard = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: heard.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    result = work(given.name, given.settings, X, y)
    signal.setitimer(signal.ITIMER_REAL, 0)
    gaps = np.diff([*heard, time.perf_counter()])
    costs = {"seconds": gaps.sum(), "deaf": gaps.max(), "peak": peak_bytes()}
    if given.name in EXACT:
        sl.save(result, given.folder / "model.slm")
    print(json.dumps(costs | {"n_iter": getattr(result, "n_iter_", 0)}))


if __name__ == "__main__":
    main()
