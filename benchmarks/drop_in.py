"""`similearn.compat.metric_learn` beside metric-learn: the interface, the quality and the speed."""

import inspect
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import similearn as sl
from similearn.compat import metric_learn
from similearn.compat._alias import FOLDER

from .datasets import Split, random_split, read
from .environments import interpreter
from .scoring import knn_error
from .tables import print_header, print_row

SETS = "iris", "wine", "vehicle", "segment"
NAMES = sorted(set(metric_learn.__all__) - {"Constraints", "__version__"})
SAMPLERS = dict.fromkeys(("ITML", "MMC", "SDML"), sl.sample_pairs)
SAMPLERS |= {"SCML": sl.sample_triplets, "LSML": sl.sample_quadruplets}
#: The column of a data set that MLKR predicts from the others.
TARGET = 0


def run(script: str, python: str | None, *arguments: object) -> None:
    """Under the peer's Python, or with None under ours."""
    alias = {} if python else {"PYTHONPATH": os.pathsep.join([FOLDER, *sys.path])}
    command = [python or sys.executable, "-P", Path(__file__).with_name(script), *arguments]
    subprocess.run(command, env=os.environ | alias, check=True, stdout=subprocess.DEVNULL)


def observations(python: str | None) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        run("drop_in_script.py", python, target := Path(scratch, "seen.json"))
        return json.loads(target.read_text())


def fits(python: str | None, jobs: list[tuple]) -> list[dict]:
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "jobs"), Path(scratch, "results")
        source.write_bytes(pickle.dumps(jobs))
        run("drop_in_worker.py", python, source, target)
        return pickle.loads(target.read_bytes())


def report_interface(peer: str) -> None:
    ours, theirs, differences = observations(None), observations(peer), defaultdict(list)
    for key in filter(lambda key: ours[key] != theirs[key], theirs):
        name, probe = key.split(": ")
        differences[probe, theirs[key], ours[key]].append(name)
    print_header("Interface", "probe", "metric-learn", "similearn", "estimators", n_text=4)
    print_row(f"{sum(ours[key] == theirs[key] for key in theirs)} of {len(theirs)}", "same", "", "")
    for cells, names in sorted(differences.items()):
        print_row(*cells, "all" if len(names) == len(NAMES) else ", ".join(names))


def constraints(name: str, y: np.ndarray, seed: int) -> object:
    """As many tuples as metric-learn would draw from the labels."""
    count = 20 * len(np.unique(y)) ** 2 * (2 if SAMPLERS[name] is sl.sample_pairs else 1)
    return SAMPLERS[name](y, count, random_state=seed)


def job(name: str, split: Split, seed: int) -> tuple:
    given = [split.X, split.y]
    if name in SAMPLERS:
        drawn = constraints(name, split.y, seed)
        signs = [2 * drawn.similar - 1] if drawn.arity == 2 else []
        given = [split.X[drawn.indices], *signs]
    elif name == "MLKR":
        given = [np.delete(split.X, TARGET, axis=1), split.X[:, TARGET]]
    is_seeded = "random_state" in inspect.signature(getattr(metric_learn, name)).parameters
    return name, {"random_state": seed} if is_seeded else {}, [part.tolist() for part in given]


def error(name: str, split: Split, factor: np.ndarray) -> float:
    """In %: of tuples in the wrong order, 1 - AUC, 1 - R² of 5-NN, or else the error of 3-NN."""
    if name == "MLKR":
        seen, new = (np.delete(X, TARGET, axis=1) @ factor.T for X in (split.X, split.X_test))
        regressor = KNeighborsRegressor().fit(seen, split.X[:, TARGET])
        return 100 - 100 * regressor.score(new, split.X_test[:, TARGET])
    if name not in SAMPLERS:
        return knn_error(split, factor)
    drawn = SAMPLERS[name](split.y_test, 4000, random_state=0)
    points = (split.X_test @ factor.T)[drawn.indices]
    near = np.linalg.norm(points[:, 0] - points[:, 1], axis=1)
    if drawn.arity == 2:
        return 100 - 100 * roc_auc_score(drawn.similar, -near)
    far = np.linalg.norm(points[:, -1] - points[:, 0 if drawn.arity == 3 else 2], axis=1)
    return 100 * np.mean((near > far) + (near == far) / 2)


def splits(name: str, folder: Path, n_splits: int) -> list[Split]:
    """Standardised, unless the name ends in ", raw"."""
    made = [random_split(*read(name.split(",")[0], folder), seed) for seed in range(n_splits)]
    if name.endswith("raw"):
        return made
    scalers = [StandardScaler().fit(split.X) for split in made]
    return [
        split._replace(X=scaler.transform(split.X), X_test=scaler.transform(split.X_test))
        for split, scaler in zip(made, scalers, strict=True)
    ]


def results(names: list[str], parts: list[Split], python: str | None) -> dict[str, list[dict]]:
    """Each estimator's fits, in one process, after one on a few rows that loads its code."""
    few = splits("iris", Path(), 1)[0]
    jobs = [job(name, split, seed) for name in names for seed, split in enumerate([few, *parts])]
    found = iter(fits(python, jobs))
    return {name: list(islice(found, len(parts) + 1))[1:] for name in names}


def compared(name: str, parts: list[Split], *sides: list[dict]) -> str:
    """Our error, and what it gains on metric-learn's, with the paired standard error."""
    ours, theirs = (
        np.array([
            error(name, split, np.array(fit["factor"])) if "factor" in fit else np.nan
            for split, fit in zip(parts, own, strict=True)
        ])
        for own in sides
    )  # fmt: skip
    cell, gains = f"{ours.mean():.1f}", (theirs - ours)[~np.isnan(theirs)]
    if len(gains) > 1:
        cell += f" ({gains.mean():+.1f} ± {gains.std(ddof=1) / np.sqrt(len(gains)):.1f})"
    failures = [fit["failure"] for fit in sides[1] if "failure" in fit]
    return cell + (f"; {failures[0]} in {len(failures)}" if failures else "")


def report_speed(ours: dict[str, list[dict]], theirs: dict[str, list[dict]]) -> None:
    print_header("Seconds on segment", "", "metric-learn", "similearn", "ratio", n_text=1)
    for name in NAMES:
        peer, own = ([fit.get("seconds", np.nan) for fit in side[name]] for side in (theirs, ours))
        peer = [seconds for seconds in peer if not np.isnan(seconds)]
        peer, own = np.median(peer or np.nan), np.median(own)
        cells = ("fails", "") if np.isnan(peer) else (f"{peer:.3g}", f"{peer / own:.1f}")
        print_row(f"`{name}`", cells[0], f"{own:.2g}", cells[1])


def report_equality(peer: str) -> None:
    """On wine, whose columns differ in scale by 1,000."""
    X, y = read("wine", Path())
    chunks = metric_learn.Constraints(y).chunks(30, 4, random_state=0)
    chunks[np.flatnonzero(chunks < 0)[:2]] = 30, 31  # Of one row each.
    jobs = [("Covariance", {}, [X.tolist()])]
    jobs += [("RCA", own, [X.tolist(), chunks.tolist()]) for own in ({}, {"n_components": 3})]
    print_header("Relative differences", "", "M", "L", n_text=1)
    for (name, settings, _), *sides in zip(jobs, fits(None, jobs), fits(peer, jobs), strict=True):
        ours, theirs = (np.array(side["factor"]) for side in sides)
        gaps = (
            np.linalg.norm(a - b) / np.linalg.norm(b)
            for a, b in ((ours.T @ ours, theirs.T @ theirs), (ours, theirs))
        )
        print_row(f"`{getattr(metric_learn, name)(**settings)}`", *(f"{gap:.1g}" for gap in gaps))


def report(names: list[str], folder: Path, environments: Path | None, n_splits: int) -> None:
    if environments is None:
        return
    peer = interpreter("metric-learn", environments)
    report_interface(peer)
    report_equality(peer)
    columns, rows = [*names, "wine, raw"], defaultdict(list)
    for column in columns:
        parts = splits(column, folder, 3 if column == "segment" else n_splits)
        ours, theirs = (results(NAMES, parts, python) for python in (None, peer))
        for name in NAMES:
            rows[name].append(compared(name, parts, ours[name], theirs[name]))
        if column == "segment":
            report_speed(ours, theirs)
    print_header("Held-out error, %", "", *columns, n_text=1)
    for name, cells in rows.items():
        print_row(f"`{name}`", *cells)
