"""How each learner's time and memory grow from n items to ten times as many, beside its cost."""

import multiprocessing
import re
import time
import warnings
from pathlib import Path

import similearn as sl

from .planted_items import SUPERVISION_FACTORIES, items_for
from .tables import print_header, print_row

#: A measured growth may be this many times the stated one: caches hold less of a larger problem.
_SLACK = 2.5
#: Less than this is the allocator's noise.
_LEAST_BYTES = 10e6


def usual_size(record) -> int:
    if record.form == "earth_movers":
        return 30
    return 100 if record.input_kind in ("tree", "graph", "series") else 1000


def stated_growth(record) -> int:
    """Of the time. The tuples that are drawn or mined number at most a multiple of n."""
    return 100 if re.search("n²|n n'|n m d|n s |all pairs", record.cost) else 10


def _status(field: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def fit_costs(name: str, n_items: int) -> tuple[float, int, int]:
    """Seconds, iterations, and the bytes that the fit added to the process at its peak."""
    record = next(record for record in sl.catalog() if record.name == name)
    X, labels = items_for(record)(n_items, 14)
    y, learner = SUPERVISION_FACTORIES[record.supervision[0]](labels), record.cls()
    learner.set_params(**{"random_state": 0} if "random_state" in learner.get_params() else {})
    before, began = _status("VmRSS"), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        learner.fit(X, y)
    return time.perf_counter() - began, learner.n_iter_, _status("VmHWM") - before


def report(names=None, factor: float = 1.0) -> None:
    columns = "n", "seconds", "at 10 n", "iterations", "growth", "stated", "MB", "at 10 n", "fits"
    print_header("Growth", "learner", *columns, n_text=1)
    for record in sl.catalog():
        if names and record.name not in names:
            continue
        fit_costs(record.name, 30)  # The forks find the kernels loaded.
        n_items, runs = int(factor * usual_size(record)), []
        for size in (n_items, 10 * n_items):
            with multiprocessing.get_context("fork").Pool(1) as pool:  # Its peak is its own.
                runs.append(pool.apply(fit_costs, (record.name, size)))
        (seconds, n_iter, memory), (later, more_iter, more_memory) = runs
        growth = later / seconds / max(more_iter / n_iter, 1)
        is_as_stated = growth < _SLACK * stated_growth(record) and (
            more_memory < _SLACK * 10 * max(memory, _LEAST_BYTES)
        )
        print_row(
            f"`{record.name}`", f"{n_items:,}", f"{seconds:.2g}", f"{later:.3g}",
            f"{n_iter}, {more_iter}", f"{growth:.0f}", str(stated_growth(record)),
            f"{memory / 1e6:.0f}", f"{more_memory / 1e6:.0f}", "yes" if is_as_stated else "NO",
        )  # fmt: skip
