"""k-NN on sparse word counts: the cosine, and each learner that takes them, at its defaults."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import normalize

import similearn as sl

from .datasets import Split
from .tables import print_header, print_row

SETS = ("dexter", "newsgroups_pcmac", "webkb")
NEIGHBOURS = {"k = 3": [3], "k tuned": [1, 3, 5, 9, 15, 25, 45]}


def learners() -> list:
    return [
        sl.HDSL(), sl.OASIS(), sl.AROMA(), sl.LORETA(), sl.SiLA(form="diagonal"), sl.S2Net(),
        sl.CSML(), sl.LowRankBilinear(), sl.DualRandomProjection(), sl.LowRankITML(),
    ]  # fmt: skip


def splits(name: str, folder: Path) -> Iterator[Split]:
    """The given split, or five folds. Every row has length 1, which leaves the cosine as it is."""
    path = folder / "text" / f"{name}.npz"
    X = sparse.csr_array(normalize(sparse.load_npz(path).astype(float)))
    with np.load(path) as file:
        y, is_test = file["y"], file["is_test"].astype(bool) if "is_test" in file else None
    if is_test is None:
        folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    else:
        folds = [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]
    for train, test in folds:
        yield Split(X[train], y[train], X[test], y[test])


def mistakes(metric, split: Split) -> list[np.ndarray]:
    """For each choice of k, 100 at each test row that k-NN gets wrong."""
    rules = [
        GridSearchCV(sl.NeighborsClassifier(metric), {"n_neighbors": ks})
        for ks in NEIGHBOURS.values()
    ]
    return [
        100.0 * (rule.fit(split.X, split.y).predict(split.X_test) != split.y_test) for rule in rules
    ]


def measure(name: str, folder: Path, models: list) -> dict[str, list[str]]:
    """For each row: the error and its gain with a paired standard error, twice; and the time."""
    folds = list(splits(name, folder))
    baseline = np.hstack([mistakes(sl.metrics.Cosine(), split) for split in folds])
    cells = {"cosine": [*(f"{error:.1f}" for error in baseline.mean(axis=1)), ""]}
    for model in models:
        label, errors, seconds = f"`{repr(model).removesuffix('()')}`", [], []
        print(f"{name}: {label}", file=sys.stderr)
        try:
            for split in folds:
                began = time.perf_counter()
                metric = clone(model).set_params(random_state=0).fit(split.X, split.y).metric_
                seconds.append(time.perf_counter() - began)
                errors.append(mistakes(metric, split))
        except MemoryError:
            cells[label] = ["too wide", "", ""]
            continue
        cells[label] = [*map(compared, np.hstack(errors), baseline), f"{np.median(seconds):.2g}"]
    return cells


def compared(errors: np.ndarray, baseline: np.ndarray) -> str:
    gains = baseline - errors
    return (
        f"{errors.mean():.1f} ({gains.mean():+.1f} ± {gains.std(ddof=1) / np.sqrt(len(gains)):.1f})"
    )


def report(names: list[str], folder: Path) -> None:
    columns = [measure(name, folder, learners()) for name in names]
    titles = [f"{name}, {title}" for name in names for title in (*NEIGHBOURS, "seconds")]
    print_header("Error on text, % (gain over the cosine ± s.e.)", "", *titles, n_text=1)
    for label in columns[0]:
        print_row(label, *(cell for column in columns for cell in column[label]))
