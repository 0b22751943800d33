"""k-NN on trees and graphs, under fixed and learned edit costs."""

import gzip
import json
import time
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split

import similearn as sl
from similearn.metrics import GraphEditDistance, Selkow, ZhangShasha

from .tuning import best_of, print_paired, print_seconds, row_errors

SETS = ("glycans_kingdom", "iam_letter_high", "mutag")
TREE_BASELINE, GRAPH_BASELINE = "`ZhangShasha`", "`GraphEditDistance`"
TREE_MODELS = {
    TREE_BASELINE: ZhangShasha(),
    "`Selkow`": Selkow(),
    "`BernardTreeEdit`": sl.BernardTreeEdit(),
    "`BernardTreeEdit(conditional=False)`": sl.BernardTreeEdit(conditional=False),
    "`BoyerTreeEdit`": sl.BoyerTreeEdit(),
    "`DalviTreeEdit`": sl.DalviTreeEdit(),
    "`EmmsTreeEdit`": sl.EmmsTreeEdit(),
    "`GESL`": sl.GESL(),
}
GRAPH_MODELS = {
    GRAPH_BASELINE: [
        GraphEditDistance(node_gap=nodes, edge_gap=edges)
        for nodes, edges in product((1, 0.5), (1, 0.5, 2))
    ],
    "`NeuhausBunkeGraphEdit`": [
        sl.NeuhausBunkeGraphEdit(n_gaussians=parts, n_neighbors=k, conditional=own, random_state=0)
        for (parts, k), own in product(((8, 3), (2, 1), (16, 10)), (True, False))
    ],
    "`GESL`": [
        sl.GESL(symmetric=own, n_neighbors=k) for k, own in product((20, 5, 2), (False, True))
    ],
}


def records(path: Path) -> list[dict]:
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


def read_trees(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    rows = records(folder / "trees" / "glycans_kingdom.jsonl.gz")
    trees = [sl.Tree(row["nodes"], row["children"]) for row in rows]
    return np.array(trees), np.array([row["label"] for row in rows])


def read_graphs(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The graphs, their labels, and their parts of a given split."""
    rows = records(folder / "graphs" / f"{name}.jsonl.gz")
    graphs = [
        sl.Graph(row["edges"], labels=row["nodes"], edge_labels=row["edge_labels"])
        if "edge_labels" in row
        else sl.Graph(row["edges"], features=row["nodes"])
        for row in rows
    ]
    return np.array(graphs), *(
        np.array([row.get(key) for row in rows]) for key in ("label", "split")
    )


def fitted(model, X, y, label: str, seconds: dict[str, float]) -> sl.NeighborsClassifier:
    """`seconds` keeps each learner's longest fit."""
    began = time.perf_counter()
    classifier = sl.NeighborsClassifier(model).fit(X, y)
    if hasattr(model, "fit"):
        seconds[label] = max(seconds.get(label, 0), time.perf_counter() - began)
    return classifier


def tree_errors(X: np.ndarray, y: np.ndarray, seed: int, seconds: dict) -> dict[str, float]:
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    return {
        label: 100 * (1 - fitted(model, X, y, label, seconds).score(X_test, y_test))
        for label, model in TREE_MODELS.items()
    }


def graph_errors(X: np.ndarray, y: np.ndarray, parts: tuple, seconds: dict) -> list[dict]:
    """For each test row. The first setting is the default, and the validation rows choose one."""
    (train, validation, test), classifiers = parts, {}
    for label, models in GRAPH_MODELS.items():
        classifiers[label] = first = fitted(models[0], X[train], y[train], label, seconds)
        classifiers[f"{label}, tuned"] = best_of(
            [None, *models[1:]],
            lambda model, first=first: (
                fitted(model, X[train], y[train], "", {}) if model else first
            ),
            lambda classifier: -classifier.score(X[validation], y[validation]),
        )
    return row_errors(classifiers, X[test], y[test])


def graph_splits(y: np.ndarray, given: np.ndarray, n_folds: int) -> list[tuple]:
    if given[0] is not None:
        return [tuple(np.flatnonzero(given == part) for part in ("train", "validation", "test"))]
    return [
        (*train_test_split(rest, test_size=0.25, stratify=y[rest], random_state=0), test)
        for rest, test in StratifiedKFold(n_folds, shuffle=True, random_state=0).split(y, y)
    ]


def report(names: list[str], folder: Path, n_splits: int) -> None:
    if SETS[0] in names:
        (X, y), seconds = read_trees(folder), {}
        runs = {SETS[0]: [tree_errors(X, y, seed, seconds) for seed in range(n_splits)]}
        print_paired("3-NN error on trees, %", runs, TREE_BASELINE, lower_is_better=True)
        print_seconds([seconds])
    times, runs = {name: {} for name in SETS[1:] if name in names}, {}
    for name, seconds in times.items():
        X, y, given = read_graphs(name, folder)
        splits = graph_splits(y, given, n_splits)
        runs[name] = [row for parts in splits for row in graph_errors(X, y, parts, seconds)]
    if runs:
        print_paired("3-NN error on graphs, %", runs, GRAPH_BASELINE, lower_is_better=True)
        print_seconds(list(times.values()))
