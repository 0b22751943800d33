"""Every linear learner for k-NN on vectors, at its defaults: 3-NN error, time and memory."""

import sys
import time
import tracemalloc
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

import similearn as sl
from similearn.metrics import ColumnMap, Mapped, Metric

from . import datasets
from .scoring import knn_error
from .tables import print_header, print_row

SETS = (
    "iris", "wine", "breast_cancer", "balance", "ionosphere", "sonar", "vehicle", "segment",
    "letter",
)  # fmt: skip
#: These families have suites of their own.
OTHERS = (
    "classifiers",
    "nonlinear",
    "deep",
    "local",
    "multitask",
    "ranking",
    "semisupervised",
    "adaptation",
)
BASELINE = "Euclidean, standardised"
VARIANTS = (
    sl.MMC(form="diagonal"),
    sl.SchultzJoachims(form="diagonal"),
    sl.SML(penalty="l21"),
    sl.BoostMetric(totally_corrective=False),
)

# Iris and wine: Ying and Li (2012). Letter: Weinberger and Saul (2009), but for ITML Kedem et al.
# (2012), and for BoostMetric Shen et al. (2012).
PUBLISHED = {
    "Euclidean": {"iris": "5.11", "wine": "3.46", "letter": "4.68"},
    "`LMNN`": {"iris": "4.22", "wine": "3.08", "letter": "3.60"},
    "`ITML`": {"iris": "4.44", "wine": "1.15", "letter": "6.0"},
    "`BoostMetric`": {"iris": "3.56", "wine": "2.31", "letter": "3.06"},
    "`DMLEig`": {"iris": "3.11", "wine": "1.35"},
}


def learners() -> dict[str, object]:
    records = [r for r in sl.catalog() if r.input_kind == "vector" and r.family not in OTHERS]
    models = [record.cls() for record in records if "values" not in record.supervision]
    order = [type(model) for model in models]
    models = sorted([*models, *VARIANTS], key=lambda model: order.index(type(model)))
    return {f"`{repr(model).removesuffix('()')}`": model for model in models}


def fit(model, X: np.ndarray, y: np.ndarray, seed: int) -> tuple[Metric, float, bool]:
    """The metric, the seconds that it took, and whether the fit stopped short."""
    model = clone(model)
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    # A learner without `scale` expects standardised columns.
    maps = [] if "scale" in model.get_params() else [ColumnMap(1 / StandardScaler().fit(X).scale_)]
    X = maps[0].transform(X) if maps else X
    with warnings.catch_warnings(record=True, action="always") as caught:
        began = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - began
    is_short = any(w.category is ConvergenceWarning for w in caught)
    return Mapped(maps, model.metric_), seconds, is_short


def peak_megabytes(model, X: np.ndarray, y: np.ndarray) -> float:
    """What a fit allocates. The kernels allocate nothing themselves, so tracing sees it all."""
    tracemalloc.start()
    fit(model, X, y, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def report(names: list[str], folder: Path, n_splits: int) -> None:
    models, errors, seconds = learners(), defaultdict(list), defaultdict(list)
    n_short: dict[str, int] = defaultdict(int)
    for name in names:
        X, y = datasets.read(name, folder)
        for seed in range(n_splits):
            print(f"{name}: split {seed + 1} of {n_splits}", file=sys.stderr)
            split = datasets.random_split(X, y, seed)
            errors["Euclidean"].append(knn_error(split, np.eye(X.shape[1])))
            scales = 1 / StandardScaler().fit(split.X).scale_
            errors[BASELINE].append(knn_error(split, np.diag(scales)))
            for label, model in models.items():
                metric, took, is_short = fit(model, split.X, split.y, seed)
                classifier = sl.NeighborsClassifier(metric).fit(split.X, split.y)
                errors[label].append(100 - 100 * classifier.score(split.X_test, split.y_test))
                seconds[label].append(took)
                n_short[label] += is_short

    print_header("3-NN error, % (published)", "", *names, "mean", "gain ± s.e.", n_text=1)
    baseline = np.reshape(errors[BASELINE], (len(names), n_splits))
    for label, values in errors.items():
        table = np.reshape(values, baseline.shape)
        gains = (baseline - table).mean(axis=0)
        gain = f"{gains.mean():.2f} ± {gains.std(ddof=1) / np.sqrt(n_splits):.2f}"
        means = [f"{mean:.2f}" for mean in (*table.mean(axis=1), table.mean())]
        for name, figure in PUBLISHED.get(label, {}).items():
            if name in names:
                means[names.index(name)] += f" ({figure})"
        print_row(label, *means, "" if label == BASELINE else gain)

    sizes = len(split.X) // 2, len(split.X)
    memory = f"MB on {sizes[0]} / {sizes[1]} rows of {names[-1]}"
    print_header("Seconds to fit", "", *names, "slowest", "stopped short", memory, n_text=1)
    for label, model in models.items():
        medians = np.median(np.reshape(seconds[label], baseline.shape), axis=1)
        # The first fit of all may have compiled.
        times = [f"{value:.2g}" for value in (*medians, max(seconds[label][1:]))]
        peaks = [f"{peak_megabytes(model, split.X[:n], split.y[:n]):.0f}" for n in sizes]
        print_row(label, *times, str(n_short[label]), " / ".join(peaks))
