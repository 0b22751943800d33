"""1-NN on time series, and aligning performances of a piece."""

import time
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.base import clone

import similearn as sl
from similearn.evaluation import alignment_error
from similearn.metrics import DTW

from .structures import records
from .tuning import best_of, print_paired, print_seconds, row_errors

CLASSIFIED = ("gunpoint", "arrowhead", "italy_power_demand", "japanese_vowels")
SETS = (*CLASSIFIED, "vienna4x22_chroma")
BASELINE = "`DTW`"
MODELS = {
    "`DTW(band=0)`": DTW(0),
    BASELINE: DTW(),
    "one learned width": sl.LearnedBandDTW(per_class=False, n_segments=1, scale=None),
    "`LearnedBandDTW`": sl.LearnedBandDTW(scale=None),
    "`WeightedDTW`": sl.WeightedDTW(scale=None),
    "`DiscriminativeMatching`": sl.DiscriminativeMatching(scale=None),
}
#: The noise's smoothing, in frames. None is no noise.
NOISES = {"as it is": None, "white noise": 0, "drifting noise": 5}
_N_NOISE, _LOUDNESS = 12, 3


def read_series(name: str, folder: Path) -> tuple:
    if (path := folder / "timeseries" / f"{name}.npz").exists():
        with np.load(path) as file:
            return tuple(file[key] for key in ("X_train", "y_train", "X_test", "y_test"))
    rows, parts = records(path.with_suffix(".jsonl.gz")), []
    for split in ("train", "test"):
        own = [row for row in rows if row["split"] == split]
        parts += [np.array(row["series"]) for row in own], np.array([row["label"] for row in own])
    return tuple(parts)


def classification_errors(name: str, folder: Path, seconds: dict) -> list[dict]:
    (X, y, *test), classifiers = read_series(name, folder), {}
    for label, model in MODELS.items():
        began = time.perf_counter()
        classifiers[label] = sl.NeighborsClassifier(model, n_neighbors=1).fit(X, y)
        if hasattr(model, "fit"):
            seconds[label] = time.perf_counter() - began
    return row_errors(classifiers, *test)


def performances(rows: list[dict], smoothing: float | None) -> list[np.ndarray]:
    series, rng = [np.array(row["series"], float) for row in rows], np.random.default_rng(0)
    if smoothing is None:
        return series
    noises = [rng.normal(size=(len(one), _N_NOISE)) for one in series]
    noises = [gaussian_filter1d(one, smoothing, axis=0) for one in noises] if smoothing else noises
    gain = _LOUDNESS * np.concatenate(series).std() / np.concatenate(noises).std()
    return [np.c_[one, gain * noise] for one, noise in zip(series, noises, strict=True)]


def aligned_pairs(rows: list[dict], pianists: list) -> sl.Pairs:
    """In each piece, each of these pianists with the next."""
    places, pairs, times = {(r["piece"], r["pianist"]): n for n, r in enumerate(rows)}, [], []
    for piece, two in product(sorted({row["piece"] for row in rows}), pairwise(pianists)):
        pairs.append([places[piece, pianist] for pianist in two])
        a, b = (rows[place] for place in pairs[-1])
        _, ours, theirs = np.intersect1d(a["beats"], b["beats"], return_indices=True)
        times.append(np.c_[np.take(a["frames"], ours), np.take(b["frames"], theirs)])
    return sl.Pairs(pairs, True, n_samples=len(rows), values=times)


def alignment_errors(rows: list[dict], smoothing: float | None, seconds: dict) -> list[dict]:
    """For each test pair. Half the pianists train, and half of those validate for tuning."""
    X, pianists = performances(rows, smoothing), sorted({row["pianist"] for row in rows})
    known, new = pianists[: len(pianists) // 2], pianists[len(pianists) // 2 :]
    parts = known, new, known[: len(known) // 2], known[len(known) // 2 :]
    train, test, inner, validation = (aligned_pairs(rows, part) for part in parts)
    variances = np.concatenate([X[row] for row in np.unique(train.indices)]).var(axis=0)
    models = {BASELINE: DTW(), "`DTW`, standardised": DTW(local=1 / variances)}
    settings = []
    for label, loss in (("`MLTSA`", "area"), ('`MLTSA(loss="hamming")`', "hamming")):
        began = time.perf_counter()
        models[label] = model = sl.MLTSA(loss=loss).fit(X, train)
        seconds[label] = time.perf_counter() - began
        settings += [clone(model).set_params(alpha=s * model.alpha_) for s in (1, 10, 0.1, 0.01)]
    best = best_of(settings, lambda own: own.fit(X, inner), lambda own: -own.score(X, validation))
    models["`MLTSA`, tuned"] = best.fit(X, train)
    return [
        {label: 100 * alignment_error(own, X, test.select([pair])) for label, own in models.items()}
        for pair in range(test.n_constraints)
    ]


def report(names: list[str], folder: Path) -> None:
    if times := {name: {} for name in CLASSIFIED if name in names}:
        runs = {name: classification_errors(name, folder, own) for name, own in times.items()}
        print_paired("1-NN error, %", runs, BASELINE, lower_is_better=True)
        print_seconds(list(times.values()))
    if SETS[-1] in names:
        rows = records(folder / "alignment" / f"{SETS[-1]}.jsonl.gz")
        times = {name: {} for name in NOISES}
        runs = {name: alignment_errors(rows, NOISES[name], own) for name, own in times.items()}
        print_paired("Alignment error, ms", runs, BASELINE, lower_is_better=True)
        print_seconds(list(times.values()))
