"""HDSL on planted words among up to a million features: memory, time and error."""

import json
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import similearn as sl

from .tables import print_header, print_row

WIDTHS = (10**4, 10**5, 10**6)
N_TRAIN, N_TEST = 10_000, 2000


def planted_words(n_rows, width, n_words=100, n_classes=4, seed=0):
    """Rows of ones. Each class has a topic of 50 words, at random columns.

    A row has three words of its class's topic and three of any topic. The others are drawn
    uniformly from all the columns, so that the columns in use grow with `width`.
    """
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    topics = rng.choice(width, (n_classes, 50), replace=False)
    own = topics[y[:, None], rng.integers(50, size=(n_rows, 3))]
    words = np.c_[own, rng.choice(topics.ravel(), (n_rows, 3))]
    words = np.c_[words, rng.integers(width, size=(n_rows, n_words - 6))].astype(np.int32)
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), n_words)
    X = sparse.csr_array((np.ones(words.size), (rows, words.ravel())), shape=(n_rows, width))
    return X.minimum(1), y


def _timed_fit(X, y, **settings):
    start = time.perf_counter()
    model = sl.HDSL(random_state=0, **settings).fit(X, y)
    return time.perf_counter() - start, model


def _peak_bytes() -> int:
    # Linux's getrusage starts from the peak of the parent process.
    if (status := Path("/proc/self/status")).exists():
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _measure(seed: int) -> list[float]:
    """Peak megabytes, seconds, steps, atoms, both errors, and their paired standard error."""
    sl.HDSL().fit(*planted_words(100, 1000))  # Loads the kernels.
    X, y = planted_words(N_TRAIN + N_TEST, WIDTHS[-1], seed=seed)
    train, test = (X[:N_TRAIN], y[:N_TRAIN]), (X[N_TRAIN:], y[N_TRAIN:])
    seconds, model = _timed_fit(*train)
    ours, cosine = (
        100.0 * (sl.NeighborsClassifier(metric).fit(*train).predict(test[0]) != test[1])
        for metric in (model.metric_, sl.metrics.Cosine())
    )
    errors = ours.mean(), cosine.mean(), np.std(ours - cosine, ddof=1) / np.sqrt(N_TEST)
    return [_peak_bytes() / 1e6, seconds, model.n_iter_, len(model.atoms_), *errors]


def _step_seconds(X, y) -> float:
    """From two fits of different lengths, so that the work done once cancels."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        (short, few), (long, many) = (_timed_fit(X, y, max_iter=n, tol=1e-9) for n in (50, 550))
    return (long - short) / (many.n_iter_ - few.n_iter_)


def report(repeats: int) -> None:
    print_header(
        f"HDSL at its defaults: {N_TRAIN:,} rows of 100 words among {WIDTHS[-1]:,} features",
        "seed", "peak memory (MB)", "fit (s)", "steps", "atoms", "3-NN error (%)", "cosine (%)",
        "paired SE", n_text=1,
    )  # fmt: skip
    for seed in range(repeats):
        command = [sys.executable, "-m", __name__, str(seed)]
        output = subprocess.check_output(command, cwd=Path(__file__).parents[1])
        cells = zip(json.loads(output), (0, 1, 0, 0, 1, 1, 1), strict=True)
        print_row(str(seed), *(f"{value:.{digits}f}" for value, digits in cells))

    print_header(
        "HDSL's time per step, with the rows and non-zeros fixed",
        "features", "features in use", "step (ms)",
        n_text=1,
    )  # fmt: skip
    sl.HDSL().fit(*planted_words(100, 1000))
    for width in WIDTHS:
        X, y = planted_words(N_TRAIN, width)
        seconds = np.median([_step_seconds(X, y) for _ in range(repeats)])
        print_row(f"{width:,}", f"{len(np.unique(X.indices)):,}", f"{1000 * seconds:.2f}")


if __name__ == "__main__":
    print(json.dumps(_measure(int(sys.argv[1]))))
