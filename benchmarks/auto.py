"""AutoMetric at its budget, against standardised Euclidean 3-NN on rows that it has not seen."""

import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import similearn as sl

from . import datasets
from .datasets import Split
from .tables import print_header, print_row

#: The sets that come with a split: how many of their first rows are for training.
_FIRST_ROWS = {"letter": 16000, "satellite": 4435, "dna": 2000, "svmguide1": 3089}
_IMAGES = ("usps", "fashion_mnist")
SETS = (
    *("iris", "wine", "breast_cancer", "digits", "australian", "balance", "ionosphere", "liver"),
    *("pima", "sonar", "vehicle", "segment", *_FIRST_ROWS, *_IMAGES),
)
_LARGE = 1500


def splits(name: str, folder: Path, n_splits: int) -> Iterator[Split]:
    """The set's own split; or 70/30 splits, of which a large set needs only one."""
    if name in _IMAGES:
        with np.load(folder / "vectors" / f"{name}.npz") as file:
            X, X_test = file["X_train"].astype(float), file["X_test"].astype(float)
            yield Split(X, file["y_train"], X_test, file["y_test"])
        return
    X, y = load_digits(return_X_y=True) if name == "digits" else datasets.read(name, folder)
    if n := _FIRST_ROWS.get(name):
        yield Split(X[:n], y[:n], X[n:], y[n:])
        return
    for seed in range(1 if len(X) > _LARGE else n_splits):
        yield datasets.random_split(X, y, seed)


def mistakes(model: sl.AutoMetric | sl.PlainMetric, split: Split) -> tuple[np.ndarray, str, float]:
    """On each test row; and the winner's name, and the seconds of the fit."""
    began = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        classifier = sl.NeighborsClassifier(model).fit(split.X, split.y)
    seconds = time.perf_counter() - began
    board = getattr(classifier.learner_, "leaderboard_", None)
    name = "" if board is None else board.method[0]
    return 1.0 * (classifier.predict(split.X_test) != split.y_test), name, seconds


def report(names: list[str], folder: Path, n_splits: int) -> None:
    print("filling the compile cache", file=sys.stderr)
    mistakes(sl.AutoMetric(max_candidates=100), next(splits("iris", folder, 1)))
    columns = "baseline, %", "AutoMetric, %", "gain", "cut, %", "seconds", "of the budget"
    print_header("AutoMetric", "data", "most often chosen", *columns, n_text=2)
    cuts = []
    for name in names:
        budget, runs = 300 if name in _IMAGES else 60, []
        for split in splits(name, folder, n_splits):
            plain = mistakes(sl.PlainMetric(kind="standardised"), split)[0]
            runs.append((plain, *mistakes(sl.AutoMetric(time_budget=budget), split)))
        plain, ours, winners, seconds = zip(*runs, strict=True)
        # The splits overlap, so the error is that of one test set.
        spread = np.mean(
            [np.std(gains, ddof=1) / np.sqrt(len(gains)) for gains in np.subtract(plain, ours)]
        )
        before, after = np.mean(plain), np.mean(ours)
        cuts.append(1 - after / before)
        print_row(
            name,
            Counter(winners).most_common(1)[0][0],
            *(f"{100 * error:.2f}" for error in (before, after)),
            f"{100 * (before - after):+.2f} ± {100 * spread:.2f}",
            f"{100 * cuts[-1]:.0f}",
            f"{max(seconds):.0f}",
            f"{max(seconds) / budget:.2f}",
        )
    print_row("mean", *[""] * 4, f"{100 * np.mean(cuts):.1f}", "", "")
