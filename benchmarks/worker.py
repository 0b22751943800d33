"""Time one fit in this process: `worker.py LIBRARY METHOD SETTINGS_JSON INPUT.npz OUTPUT.npz`.

It runs in each library's own environment, so it imports only NumPy and that library.
"""

import json
import resource
import sys
import time
import types
from pathlib import Path
from typing import Any

import numpy as np


def fit(library: str, method: str, settings: dict[str, Any], data: dict[str, Any]) -> Any:
    """The learned L, with M = LᵀL."""
    X, y = data["X"], data["y"]
    if library == "similearn":
        import similearn as sl

        if method in ("ITML", "MMC"):
            y = sl.Pairs(data["pairs"], data["similar"], n_samples=len(X))
        return getattr(sl, method)(**settings).fit(X, y).components_
    if library == "metric-learn":
        import metric_learn

        if method in ("ITML", "MMC"):
            X, y = X[data["pairs"]], np.where(data["similar"], 1, -1)
        method = "SCML_Supervised" if method == "SCML" else method
        return getattr(metric_learn, method)(**settings).fit(X, y).components_
    if library == "pylmnn":
        unused = types.SimpleNamespace(BayesianOptimization=None)
        sys.modules.update({"GPyOpt": unused, "GPyOpt.methods": unused})
        from pylmnn import LargeMarginNearestNeighbor

        return LargeMarginNearestNeighbor(**settings).fit(X, y).components_
    if library == "mlpack":
        import mlpack

        # It returns its matrix transposed, as it does the data.
        return mlpack.lmnn(input_=X.copy(), labels=y.astype(np.int64), **settings)["output"].T
    from sklearn.neighbors import NeighborhoodComponentsAnalysis

    return NeighborhoodComponentsAnalysis(**settings).fit(X, y).components_


def warm_up_data() -> dict[str, Any]:
    rng = np.random.RandomState(0)
    y, pairs = np.arange(60) % 2, np.column_stack([np.arange(40), np.arange(40) * 2 % 19 + 40])
    X = rng.randn(60, 4) + y[:, None]
    return {"X": X, "y": y, "pairs": pairs, "similar": y[pairs[:, 0]] == y[pairs[:, 1]]}


def peak_bytes() -> int:
    # On Linux, ru_maxrss starts from the parent's size.
    if (status := Path("/proc/self/status")).exists():
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(library: str, method: str, settings: str, source: str, target: str) -> None:
    data = dict(np.load(source))
    fit(library, method, json.loads(settings), warm_up_data())  # Imports, and compiled code.
    began = time.perf_counter()
    factor = fit(library, method, json.loads(settings), data)
    np.savez(target, factor=factor, seconds=time.perf_counter() - began, peak=peak_bytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
