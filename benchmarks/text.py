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
BASELINE = "cosine, k tuned"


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


def mistakes(classifier, split: Split) -> np.ndarray:
    return 100.0 * (classifier.fit(split.X, split.y).predict(split.X_test) != split.y_test)


def measure(name: str, folder: Path, models: list) -> dict[str, str]:
    """A cell for each row: the error, the gain with its paired standard error, and the time."""
    folds, cosine = list(splits(name, folder)), sl.NeighborsClassifier(sl.metrics.Cosine())
    tuned = GridSearchCV(cosine, {"n_neighbors": [1, 3, 5, 9, 15, 25, 45]})
    baseline = np.concatenate([mistakes(tuned, split) for split in folds])
    plain = np.concatenate([mistakes(cosine, split) for split in folds])
    cells = {"cosine": f"{plain.mean():.1f}", BASELINE: f"{baseline.mean():.1f}"}
    for model in models:
        label, errors, seconds = f"`{repr(model).removesuffix('()')}`", [], []
        print(f"{name}: {label}", file=sys.stderr)
        try:
            for split in folds:
                began = time.perf_counter()
                metric = clone(model).set_params(random_state=0).fit(split.X, split.y).metric_
                seconds.append(time.perf_counter() - began)
                errors.append(mistakes(sl.NeighborsClassifier(metric), split))
        except MemoryError:
            cells[label] = "too wide"
            continue
        gains = baseline - np.concatenate(errors)
        gain = f"{gains.mean():+.1f} ± {gains.std(ddof=1) / np.sqrt(len(gains)):.1f}"
        cells[label] = f"{np.concatenate(errors).mean():.1f} ({gain}), {np.median(seconds):.2g} s"
    return cells


def report(names: list[str], folder: Path) -> None:
    columns = [measure(name, folder, learners()) for name in names]
    print_header("Error on text, % (gain ± s.e.), and time to fit", "", *names, n_text=1)
    for label in columns[0]:
        print_row(label, *(column[label] for column in columns))
