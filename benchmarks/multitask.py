"""Multi-task and transfer learners with few labels, beside separate and pooled LMNN."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import similearn as sl

from .tuning import best_of, draw_by_class, print_paired

SETS = ("isolet", "landmine")
SEPARATE, POOLED = "`LMNN`, each task alone", "`LMNN`, all tasks pooled"
#: Rows of each class of a task to train on, and as many to validate on.
_COUNTS = {"isolet": 5, "landmine": [35, 5]}
_ALPHAS = (0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)
_COUPLINGS = (10, 100, 1000)


def read(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if name == "isolet":
        with np.load(folder / "multitask" / "isolet_1_5.npz") as file:
            return file["X"].astype(float), file["y"], file["task"]
    table = pd.read_csv(folder / "multitask" / "landmine.csv.gz")
    y, tasks = table.pop("label").to_numpy(), table.pop("task").to_numpy()
    return table.to_numpy(float), y, tasks


def losses(name: str, X: np.ndarray, y: np.ndarray, tasks: np.ndarray, seed: int) -> dict:
    rng, parts = np.random.default_rng(seed), {}
    for task in np.unique(tasks).tolist():
        rows = np.flatnonzero(tasks == task)
        parts[task] = [rows[p] for p in draw_by_class(y[rows], [_COUNTS[name]] * 2, rng)]
    train = np.concatenate([rows for rows, _, _ in parts.values()])
    preparation = PCA(100, random_state=0) if name == "isolet" else StandardScaler()
    X = preparation.fit(X[train]).transform(X)
    # With a number for alpha, the prior is the identity. It suits neighbours that are 1 apart.
    X /= np.median(
        [sl.top_k(sl.metrics.Euclidean(), X[rows], k=3)[0] for rows, *_ in parts.values()]
    )

    def loss(metrics: dict, part: int) -> float:
        """The references of a task are its own training rows."""
        found = []
        for task, rows in parts.items():
            settings = {} if name == "isolet" else {"n_neighbors": 10, "weights": "distance"}
            model = sl.NeighborsClassifier(metrics[task], **settings).fit(X[rows[0]], y[rows[0]])
            Z, truth = X[rows[part]], y[rows[part]]
            is_auc = name == "landmine"
            found.append(
                roc_auc_score(truth, model.predict_proba(Z)[:, 1])
                if is_auc
                else model.score(Z, truth)
            )
        return 100 * (1 - float(np.mean(found)))

    def alone(make) -> dict:
        return {t: make(t).fit(X[rows], y[rows]).metric_ for t, (rows, _, _) in parts.items()}

    def tuned(settings, fit) -> dict:
        return best_of(settings, fit, lambda metrics: loss(metrics, 1))

    def together(cls, alphas, **settings) -> dict:
        def fit(pair):
            model = cls(alpha=pair[0], coupling=pair[1], scale=None, **settings)
            return model.fit(X[train], y[train], sample_task=tasks[train]).metrics_

        return tuned(product(alphas, _COUPLINGS), fit)

    def pooled(alpha, n_neighbors=3) -> dict:
        model = sl.LMNN(alpha=alpha, n_neighbors=n_neighbors, scale=None)
        return dict.fromkeys(parts, model.fit(X[train], y[train]).metric_)

    def transferred(task, coupling) -> sl.TML:
        sources = [metric for other, metric in separate.items() if other != task]
        return sl.TML(sources=sources if coupling else None, coupling=coupling, scale=None)

    separate = tuned(_ALPHAS, lambda alpha: alone(lambda _: sl.LMNN(alpha=alpha, scale=None)))
    found = {
        "Euclidean": dict.fromkeys(parts, sl.metrics.Euclidean()),
        SEPARATE: separate,
        POOLED: tuned(_ALPHAS, pooled),
        "the same, six targets": tuned(_ALPHAS, lambda alpha: pooled(alpha, 6)),
        "`MultiTaskLMNN`": together(sl.MultiTaskLMNN, (0.1, 1, 10)),
        "the same, `shared_classes`": together(sl.MultiTaskLMNN, (0.1, 1, 10), shared_classes=True),
        "`GPML`": together(sl.GPML, (1, 10, 100)),
        "`MLCS`": together(sl.MLCS, (1, 10, 100)),
        "`TML`, no sources": tuned([0], lambda c: alone(lambda task: transferred(task, c))),
        "`TML`": tuned([3], lambda c: alone(lambda task: transferred(task, c))),
    }
    return {label: loss(metrics, 2) for label, metrics in found.items()}


def report(names: list[str], folder: Path, n_splits: int) -> None:
    sets = {name: read(name, folder) for name in names}
    runs = {name: [losses(name, *sets[name], seed) for seed in range(n_splits)] for name in names}
    for baseline in (SEPARATE, POOLED):
        title = f"3-NN error (isolet) or 1 - AUC (landmine), % (gain over {baseline})"
        print_paired(title, runs, baseline, lower_is_better=True)
