"""Fits on a cluster of one-thread worker processes: their speed, their equality, and faults."""

import multiprocessing
import os
import signal
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import similearn as sl
from similearn._utils import checkpoint
from similearn._utils.progress import watching
from similearn.search.sampling import sample_triplets

from .crowds import crowd
from .tables import print_header, print_row

#: The rows of the large job; the other has a tenth of them. Each has four triplets for a row.
N_ROWS = 1_000_000
N_STEPS = 50


@contextmanager
def cluster(n_workers: int) -> Iterator:
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **settings) as own,
        Client(own) as client,
    ):
        for learner in (sl.StochasticMetric(max_iter=1), sl.RegularizedMahalanobis(tol=0.5)):
            sl.distributed.fit(learner, *crowd(400, seed=3))  # Loads the kernels.
        yield client


def sorted_folder(n_rows: int, folder: Path) -> tuple[np.ndarray, sl.Triplets]:
    """It is written in the order of the classes."""
    X, y = crowd(n_rows, seed=0)
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    frame = pd.DataFrame(X).add_prefix("x").assign(label=y)
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(n_rows), 10)):
        frame.iloc[rows].to_parquet(folder / f"part.{number}.parquet", use_dictionary=False)
    return X, sample_triplets(y, 4 * n_rows, random_state=0)


def fit(learner: object, folder: Path, y: object, **options) -> object:
    columns = [f"x{number}" for number in range(50)]
    with warnings.catch_warnings(action="ignore"):
        return sl.distributed.fit(clone(learner), folder, y, columns=columns, n_shards=2, **options)


def loopback_bytes() -> int:
    import psutil

    counters = psutil.net_io_counters(pernic=True)
    return next(own.bytes_sent for name, own in counters.items() if name.startswith("lo"))


def timed(learner: object, folder: Path, y: object, **options) -> tuple[float, ...]:
    """Seconds in all, and to the first step; and a step's median seconds and bytes."""
    marks = [(time.perf_counter(), loopback_bytes())]
    with watching(lambda note, _: note and marks.append((time.perf_counter(), loopback_bytes()))):
        fit(learner, folder, y, **options)
    gaps = np.diff(marks, axis=0)
    return time.perf_counter() - marks[0][0], gaps[0, 0], *np.median(gaps[1:], axis=0)


def report_speed(folder: Path, triplets: sl.Triplets) -> None:
    jobs = {}
    for share, staleness in ((1, 0), (10, 0), (100, 0), (100, 2)):
        size = len(triplets) // share
        sgd = sl.StochasticMetric(max_iter=1, batch_size=size, n_constraints=N_STEPS * size)
        name = "the same, `staleness=2`" if staleness else f"SGD, {N_STEPS} steps of {size:,}"
        jobs[name] = sgd.set_params(random_state=0), "label", staleness
    jobs["exact gradients, 10 iterations"] = sl.RegularizedMahalanobis(max_iter=10), triplets, 0
    columns = "seconds", "speed-up", "to the first step", "ms a step", "kB a step"
    print_header("Workers", "", "workers", *columns, n_text=1)
    results = {}
    for n_workers in (1, 2):
        with cluster(n_workers):
            for name, (learner, y, staleness) in jobs.items():
                results[name, n_workers] = timed(learner, folder, y, staleness=staleness)
    for name in jobs:
        for n_workers in (1, 2):
            seconds, first, step, n_bytes = results[name, n_workers]
            print_row(
                name, str(n_workers), f"{seconds:.1f}", f"{results[name, 1][0] / seconds:.2f}",
                f"{first:.1f}", f"{1e3 * step:.0f}", f"{n_bytes / 1e3:.0f}",
            )  # fmt: skip


@contextmanager
def killing(process: int, step: int) -> Iterator[None]:
    steps = []

    def watcher(note: str, value: float | None) -> None:
        steps.extend(note[:1])
        if note and len(steps) == step:
            os.kill(process, signal.SIGKILL)

    with watching(watcher):
        yield
    if len(steps) <= step:
        raise RuntimeError("The fit ended before the kill.")


def fit_until_killed(address: str | None, learner: object, data: tuple, folder: Path) -> None:
    from distributed import Client

    checkpoint.INTERVAL = 0.0
    with killing(os.getpid(), 10):
        if address is None:
            learner.set_params(checkpoint=folder).fit(*data)
        else:
            fit(learner, *data, client=Client(address), checkpoint=folder)


def kill_a_fit(*arguments) -> None:
    process = multiprocessing.get_context("spawn").Process(target=fit_until_killed, args=arguments)
    process.start()
    process.join()
    if process.exitcode != -signal.SIGKILL or not any(arguments[-1].glob("*/*.npz")):
        raise RuntimeError("The fit was not killed, or left no checkpoint.")


def compare(title: str, ours: object, theirs: object) -> None:
    gap = np.linalg.norm(ours.metric_.matrix() - (matrix := theirs.metric_.matrix()))
    changes = abs(ours.objective_ / theirs.objective_ - 1), gap / np.linalg.norm(matrix)
    print_row(title, *(f"{change:.1g}" for change in changes))


def report_equality(folder: Path, X: np.ndarray, triplets: sl.Triplets) -> None:
    print_header("Relative differences", "", "objective", "M", n_text=1)
    sgd = sl.StochasticMetric(batch_size=len(X) // 5, max_iter=5, shuffle=False, random_state=0)
    batch, kept = sl.RegularizedMahalanobis(loss="logistic"), folder.with_name("progress")
    with cluster(2) as client:
        whole, stale = (fit(sgd, folder, triplets, staleness=lag) for lag in (0, 2))
        exact = fit(batch, folder, triplets)
        compare("SGD, against one process", whole, clone(sgd).fit(X, triplets))
        compare("exact gradients, against one process", exact, clone(batch).fit(X, triplets))
        compare("`staleness=2`, against synchronous SGD", stale, whole)
        for name, learner, expected, lag in (
            ("SGD", sgd, whole, 0),
            ("`staleness=2`", sgd, stale, 2),
            ("exact gradients", batch, exact, 0),
        ):
            with killing(min(client.run(os.getpid).values()), 10):
                found = fit(learner, folder, triplets, staleness=lag)
            compare(f"{name}, a worker killed", found, expected)
            client.wait_for_workers(2)
        kill_a_fit(client.scheduler.address, sgd, (folder, triplets), kept)
        compare("SGD, killed and resumed", fit(sgd, folder, triplets, checkpoint=kept), whole)
    data = crowd(len(X) // 4, seed=0)
    for learner in (sl.LMNN(), sl.NCA(group_size=1000)):
        kill_a_fit(None, learner, data, kept)
        resumed = clone(learner).set_params(checkpoint=kept).fit(*data)
        name = f"`{type(learner).__name__}` in one process, killed and resumed"
        compare(name, resumed, learner.fit(*data))


def report(n_rows: int = N_ROWS) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        large, small = Path(scratch, "large"), Path(scratch, "small")
        report_speed(large, sorted_folder(n_rows, large)[1])
        report_equality(small, *sorted_folder(n_rows // 10, small))
