"""The nonlinear, deep and local learners: 3-NN error, and the time and memory of a fit."""

import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

import similearn as sl

from . import datasets
from .datasets import Split
from .tables import print_header, print_row
from .worker import peak_bytes

SETS = ("letter", "segment", "vehicle", "satellite", "usps", "fashion")
#: The sets that come without a split are split at random this many times.
N_SPLITS = 5
_FILES = {"usps": "usps.npz", "fashion": "fashion_mnist.npz"}
_TRAINING_ROWS = {"letter": 16000, "satellite": 4435}


class Outcome(NamedTuple):
    is_wrong: np.ndarray
    fit_seconds: float
    search_seconds: float
    peak_megabytes: float
    stopped_short: bool


def models(name: str) -> list:
    """The baselines come first. None is the Euclidean distance."""
    if name == "fashion":
        return [
            None,
            sl.LMNN(n_components=100),
            sl.DeepNCA(network="conv"),
            sl.LSMD(network="conv"),
        ]
    return [
        None, sl.LMNN(), sl.LMNN(n_passes=3), sl.KernelMetric(), sl.GBLMNN(), sl.HDML(), sl.LSMD(),
        sl.DeepNCA(), sl.DDML(), sl.MultiMetricLMNN(), sl.PLML(), sl.SCML(), sl.SCML(form="local"),
        sl.BregmanKMeans(), sl.RFD(),
    ]  # fmt: skip


def splits(name: str, folder: Path) -> list[Split]:
    """Pixels as they are; other columns standardised on the training rows."""
    if name in _FILES:
        with np.load(folder / "vectors" / _FILES[name]) as file:
            return [Split(*(file[key] for key in ("X_train", "y_train", "X_test", "y_test")))]
    X, y = datasets.read(name, folder)
    found = [datasets.random_split(X, y, seed) for seed in range(N_SPLITS)]
    if cut := _TRAINING_ROWS.get(name):
        found = [Split(X[:cut], y[:cut], X[cut:], y[cut:])]
    scalers = [StandardScaler().fit(split.X) for split in found]
    return [
        split._replace(X=scaler.transform(split.X), X_test=scaler.transform(split.X_test))
        for split, scaler in zip(found, scalers, strict=True)
    ]


def measure(model, name: str, folder: Path) -> Outcome:
    """Over the set's splits. The seconds are medians."""
    settings = {"scale": None} if name in _FILES else {}
    is_wrong, seconds, every = [], [], splits(name, folder)
    with warnings.catch_warnings(record=True, action="always") as caught:
        # A first small fit loads the compiled code.
        for seed, split in enumerate([Split(*(part[:200] for part in every[0])), *every], start=-1):
            caught[:] = caught if seed > 0 else []
            began, metric = time.perf_counter(), None
            if model is not None:
                known = (settings | {"random_state": max(seed, 0)}).items()
                learner = clone(model)
                learner.set_params(**{k: v for k, v in known if k in learner.get_params()})
                metric = learner.fit(split.X, split.y).metric_
            fitted = time.perf_counter()
            predicted = sl.NeighborsClassifier(metric).fit(split.X, split.y).predict(split.X_test)
            is_wrong.append(predicted != split.y_test)
            seconds.append((fitted - began, time.perf_counter() - fitted))
    is_short = any(w.category is ConvergenceWarning for w in caught)
    timing = np.median(seconds[1:], axis=0)
    return Outcome(np.concatenate(is_wrong[1:]), *timing, peak_bytes() / 1e6, is_short)


def label(model) -> str:
    return "Euclidean" if model is None else f"`{repr(model).removesuffix('()')}`"


def report(names: list[str], folder: Path) -> None:
    for group in ([n for n in names if n != "fashion"], [n for n in names if n == "fashion"]):
        if group:
            _report_group(group, folder)
    if "usps" in names:
        report_codes(folder)


def report_codes(folder: Path) -> None:
    """HDML's error on usps varies with the seed by a good part of its distance from Euclidean."""
    [split] = splits("usps", folder)
    print_header("HDML on usps: 3-NN error, %", "", "mean", "least", "most", n_text=1)
    for settings in ({}, {"hidden_layer_sizes": ()}, {"init": "random"}):
        errors = []
        for seed in range(N_SPLITS):
            classifier = sl.NeighborsClassifier(sl.HDML(scale=None, random_state=seed, **settings))
            errors.append(100 - 100 * classifier.fit(*split[:2]).score(*split[2:]))
        cells = (f"{summary(errors):.2f}" for summary in (np.mean, min, max))
        print_row(label(sl.HDML(**settings)), *cells)


def _report_group(names: list[str], folder: Path) -> None:
    table: dict[str, list[Outcome]] = {}
    for model in models(names[0]):
        for name in names:
            # A new process for each, so that the peak memory is its own.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                outcome = pool.submit(measure, model, name, folder).result()
            table.setdefault(label(model), []).append(outcome)
            print(label(model), name, outcome.is_wrong.mean(), *outcome[1:], file=sys.stderr)

    lmnn = list(table.values())[1]
    print_header("3-NN error, % (gain over LMNN ± s.e.)", "", *names, n_text=1)
    for title, outcomes in table.items():
        print_row(title, *map(_error_cell, outcomes, lmnn))
    print_header("Seconds to fit / seconds to search / peak MB", "", *names, n_text=1)
    for title, outcomes in table.items():
        cells = [
            f"{o.fit_seconds:.1f}{'*' * o.stopped_short} / {o.search_seconds:.1f} / "
            f"{o.peak_megabytes:.0f}"
            for o in outcomes
        ]
        print_row(title, *cells)


def _error_cell(outcome: Outcome, baseline: Outcome) -> str:
    """The standard error is that of the paired differences, over the test rows."""
    error, gains = 100 * outcome.is_wrong.mean(), 100.0 * baseline.is_wrong - 100 * outcome.is_wrong
    if outcome is baseline:
        return f"{error:.2f}"
    return f"{error:.2f} ({gains.mean():+.1f} ± {gains.std(ddof=1) / np.sqrt(len(gains)):.1f})"
