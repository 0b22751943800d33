"""QueryAdapter on sentence embeddings, and beside a PyTorch linear layer on the same objective."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

import similearn as sl
from similearn._utils.parallel import thread_count
from similearn.evaluation import hit_rate_at_k, ndcg

from .environments import interpreter
from .tables import print_header, print_row

SETS = ("banking77", "cranfield")
#: The peer may stop this far short of the default fit's top-1 accuracy.
TOLERANCE = 0.002
_RATES = [3e-3, 1e-2, 3e-2, 1e-3]
#: The peer's grids. A decay is the epochs in which the rate falls to zero, or None.
GRIDS = {
    "Adam's default rate": {"rates": [1e-3], "decays": [None]},
    "best constant rate": {"rates": _RATES, "decays": [None]},
    "best linear decay": {"rates": _RATES, "decays": [8, 5, 3, 2, 15]},
}


def read(name: str, folder: Path) -> dict[str, NDArray]:
    with np.load(folder / "embeddings" / f"{name}_minilm.npz") as file:
        return {k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in file.items()}


def task(queries: NDArray, documents: NDArray, relevant: NDArray) -> tuple[sl.TwoSided, sl.Pairs]:
    X = sl.TwoSided(queries, documents)
    return X, sl.Pairs(np.add(relevant, [0, len(queries)], dtype=np.intp), n_samples=len(X))


def timed(model: sl.QueryAdapter, data: tuple, repeats: int) -> float:
    """The median seconds of a fit, after one that loads the compiled code."""
    seconds = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        model.fit(*data)
        seconds.append(time.perf_counter() - began)
    return median(seconds[1:])


def run_peer(arrays: dict[str, NDArray], problem: dict, environments: Path) -> dict:
    python, script = interpreter("torch", environments), Path(__file__).with_name("adapter_peer.py")
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(source := Path(scratch, "input.npz"), **arrays)
        command = [python, "-P", script, source, json.dumps(problem)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def banking77(folder: Path, environments: Path | None, repeats: int) -> None:
    data = read("banking77", folder)
    train, test = (
        task(data[f"X_{part}"], data["documents"], np.array([*enumerate(data[f"y_{part}"])]))
        for part in ("train", "test")
    )
    columns = "method", "top-1, %", "seconds", "over the default fit", "over the fit at alpha"
    print_header("QueryAdapter on banking77", *columns, n_text=1)
    print_row("cosine", f"{100 * hit_rate_at_k(sl.metrics.Cosine(), *test):.2f}", "", "", "")

    def measure(label: str, model: sl.QueryAdapter) -> float:
        seconds = timed(model, train, repeats)
        print_row(label, f"{100 * hit_rate_at_k(model, *test):.2f}", f"{seconds:.3g}", "", "")
        return seconds

    ours = [measure("default, with the choice of alpha", model := sl.QueryAdapter())]
    ours.append(measure(f"alpha={model.alpha_:.2g}", sl.QueryAdapter(alpha=model.alpha_)))
    if environments is None:
        return
    arrays = {"queries": data["X_train"], "documents": data["documents"], "test": data["X_test"]}
    arrays |= {"labels": np.int64(data["y_train"]), "test_labels": np.int64(data["y_test"])}
    problem = {"alpha": model.alpha_, "temperature": model.temperature_, "repeats": repeats}
    problem |= {"target": hit_rate_at_k(model, *test) - TOLERANCE, "threads": thread_count(-1)}
    for schedule, grid in GRIDS.items():
        best = run_peer(arrays, problem | grid, environments)
        if best["seconds"] == np.inf:
            print_row(f"PyTorch, {schedule}", "", "never reached", "", "")
            continue
        setting = "batch {batch_size}, rate {rate:g}, {epochs:.1f} epochs".format(**best)
        cells = f"{100 * best['accuracy']:.2f}", f"{best['seconds']:.3g}"
        ratios = (f"{best['seconds'] / seconds:.1f}" for seconds in ours)
        print_row(f"PyTorch, {schedule}: {setting}", *cells, *ratios)


def cranfield(folder: Path) -> None:
    data = read("cranfield", folder)
    X, y = task(data["queries"], data["documents"], data["relevant"])
    scores, seconds, n_kept = [], [], 0
    for fold in range(5):
        held_out = X.query_rows[fold::5]
        rows = np.setdiff1d(np.arange(len(X)), held_out)
        seconds.append(timed(model := sl.QueryAdapter(), (X[rows], y[rows]), 1))
        n_kept += model.kept_identity_
        for query in held_out:
            own = y.select(y.indices[:, 0] == query)
            scores.append([ndcg(sl.metrics.Cosine(), X, own), ndcg(model, X, own)])
    plain, adapted = np.transpose(scores)
    error = np.std(adapted - plain, ddof=1) / np.sqrt(len(plain))
    columns = "cosine", "adapted", "gain ± standard error", "folds that kept I", "seconds a fold"
    print_header("QueryAdapter on Cranfield, nDCG@10", *columns, n_text=0)
    gain = f"{np.mean(adapted - plain):.4f} ± {error:.4f}"
    means = f"{plain.mean():.4f}", f"{adapted.mean():.4f}"
    print_row(*means, gain, str(n_kept), f"{median(seconds):.3g}")


def report(names: list[str], folder: Path, environments: Path | None, repeats: int) -> None:
    if "banking77" in names:
        banking77(folder, environments, repeats)
    if "cranfield" in names:
        cranfield(folder)
