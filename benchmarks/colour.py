"""Perceived colour differences: a learned distance beside CIELAB's and CIEDE2000."""

from pathlib import Path

import numpy as np
import pandas as pd
from skimage.color import deltaE_ciede2000
from sklearn.model_selection import GroupKFold

import similearn as sl
from similearn.evaluation import stress
from similearn.metrics import Euclidean, FunctionMetric

from .tuning import print_paired

SETS = ("colour_differences",)
BASELINE = "CIELAB"
#: The side of a cube of CIELAB, whose pairs are held out together.
_CUBE = 10


def stresses(X: np.ndarray, train: sl.Pairs, test: sl.Pairs) -> dict[str, float]:
    models = {
        BASELINE: Euclidean(),
        "CIEDE2000": FunctionMetric(lambda a, b: float(deltaE_ciede2000(a, b))),
        "one learned matrix": sl.LocalMetricRegression(n_clusters=1).fit(X, train),
        "`LocalMetricRegression`": sl.LocalMetricRegression(random_state=0).fit(X, train),
    }
    return {label: 100 * stress(model, X, test) for label, model in models.items()}


def report(names: list[str], folder: Path) -> None:
    table = pd.read_csv(folder / "colour" / f"{SETS[0]}.csv.gz")
    first, second = (table[[f"L{k}", f"a{k}", f"b{k}"]].to_numpy() for k in (1, 2))
    X, rows = np.r_[first, second], np.arange(2 * len(table)).reshape(2, -1).T
    pairs = sl.Pairs(rows, n_samples=len(X), values=table.label.to_numpy())
    cubes = np.unique((first + second) // (2 * _CUBE), axis=0, return_inverse=True)[1]
    columns = {}
    for title, groups in (("held-out pairs", rows[:, 0]), ("held-out regions", cubes)):
        folds = GroupKFold(5, shuffle=True, random_state=0).split(rows, groups=groups)
        columns[title] = [stresses(X, pairs.select(a), pairs.select(b)) for a, b in folds]
    print_paired("STRESS, %", columns, BASELINE, lower_is_better=True)
