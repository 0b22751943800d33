"""Verifying people who were not in training, from labelled faces and from captioned groups."""

from itertools import product
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GroupKFold

import similearn as sl
from similearn.evaluation import comparison_accuracy
from similearn.metrics import Cosine, Euclidean

from .tuning import best_of, print_paired

SETS = ("orl", "yale")
BASELINE = "PCA, Euclidean"
DIMENSIONS = (10, 20, 40, 60)
MODELS = {
    BASELINE: Euclidean(),
    "PCA, cosine": Cosine(),
    "`LDML`": sl.LDML(scale=None, random_state=0),
    "`LMNN`": sl.LMNN(scale=None),
    "`RCA`": sl.RCA(scale=None),
    "`MkNN`": sl.MkNN(sl.LMNN(scale=None)),
}
CAPTIONED = "`MildML`, from captions of two faces"


def pair_auc(metric, X: np.ndarray, people: np.ndarray) -> float:
    """Over all pairs, in %."""
    rows = np.column_stack(np.triu_indices(len(X), 1))
    pairs = sl.Pairs(rows, people[rows[:, 0]] == people[rows[:, 1]], n_samples=len(X))
    return 100 * comparison_accuracy(metric, X, pairs)


def fitted(label: str, X: np.ndarray, people: np.ndarray):
    if label != CAPTIONED:
        model = MODELS[label]
        return clone(model).fit(X, people).metric_ if hasattr(model, "fit") else model
    rows = np.random.default_rng(0).permutation(len(X))[: len(X) // 2 * 2].reshape(-1, 2)
    captions = (people[rows, None] == np.unique(people)).any(axis=1)
    return sl.MildML(scale=None, random_state=0).fit(X[rows], captions).metric_.local


def aucs(pixels: np.ndarray, people: np.ndarray, seed: int) -> dict[str, float]:
    """Two thirds of the people train. Three folds of them choose each method's PCA dimension."""
    names = np.random.default_rng(seed).permutation(np.unique(people))
    known = np.flatnonzero(np.isin(people, names[: round(2 * len(names) / 3)]))
    folds = [(known[a], known[b]) for a, b in GroupKFold(3).split(known, groups=people[known])]
    folds.append((known, np.setdiff1d(np.arange(len(people)), known)))
    most = min(max(DIMENSIONS), *(len(train) for train, _ in folds), pixels.shape[1])
    spaces = [PCA(most, random_state=0).fit(pixels[train]).transform(pixels) for train, _ in folds]

    def auc(label: str, width: int, fold: int) -> float:
        X, (train, test) = spaces[fold][:, :width], folds[fold]
        return pair_auc(fitted(label, X[train], people[train]), X[test], people[test])

    def tuned(label: str) -> float:
        width = best_of(DIMENSIONS, int, lambda d: -sum(auc(label, d, k) for k in range(3)))
        return auc(label, width, 3)

    return {label: tuned(label) for label in (*MODELS, CAPTIONED)}


def report(names: list[str], folder: Path, n_splits: int) -> None:
    runs = {name: [] for name in names}
    for name, seed in product(names, range(2 * n_splits)):
        with np.load(folder / "faces" / f"{name}.npz") as file:
            runs[name].append(aucs(file["X"].astype(float), file["y"], seed))
    print_paired("AUC on new people, %", runs, BASELINE, lower_is_better=False)
