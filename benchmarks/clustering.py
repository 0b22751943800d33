"""k-means with and without learning: the adjusted Rand index on rows that no pair mentions."""

import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

import similearn as sl

from . import datasets
from .tables import print_header, print_row

SETS = ("iris", "wine")
N_PAIRS = 200


def scores(X: np.ndarray, y: np.ndarray, seed: int) -> dict[str, float]:
    """All the rows are clustered. The pairs come from half of them, and the rest are scored."""
    known = np.random.RandomState(seed).permutation(len(y)) < len(y) // 2
    pairs = sl.sample_pairs(np.where(known, y, np.nan), N_PAIRS, random_state=seed)
    methods = {
        "Euclidean": (None, False),
        "Euclidean, standardised": (
            sl.metrics.Mahalanobis(1 / StandardScaler().fit(X).var_),
            False,
        ),
        "Euclidean, pairs enforced": (None, True),
        "`MMC(form='diagonal')`": (sl.MMC(form="diagonal"), False),
        "`MMC`": (sl.MMC(), False),
        "`MMC`, pairs enforced": (sl.MMC(), True),
    }
    found = {}
    for label, (metric, constrain) in methods.items():
        model = sl.MetricClustering(
            metric, n_clusters=len(np.unique(y)), constrain=constrain, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=sl.DataWarning):
            found[label] = adjusted_rand_score(y[~known], model.fit_predict(X, pairs)[~known])
    for label, per_cluster in (("`MPCKMeans`", False), ("`MPCKMeans(per_cluster=True)`", True)):
        mpck = sl.MPCKMeans(
            n_clusters=len(np.unique(y)), per_cluster=per_cluster, random_state=seed
        )
        found[label] = adjusted_rand_score(y[~known], mpck.fit_predict(X, pairs)[~known])
    return found


def report(names: list[str], folder: Path, n_splits: int) -> None:
    cells = defaultdict(list)
    for name in names:
        runs = [scores(*datasets.read(name, folder), seed) for seed in range(n_splits)]
        for label in runs[0]:
            values = [run[label] for run in runs]
            error = np.std(values, ddof=1) / np.sqrt(n_splits)
            cells[label].append(f"{np.mean(values):.3f} ± {error:.3f}")
    print_header("Adjusted Rand index of k-means", "", *names, n_text=1)
    for label, row in cells.items():
        print_row(label, *row)
