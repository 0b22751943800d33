"""Domain adaptation between the four domains of Office-Caltech."""

import warnings
from itertools import permutations, product
from pathlib import Path

import numpy as np
from sklearn.preprocessing import StandardScaler

import similearn as sl
from similearn.metrics import Cosine, Euclidean

from .tables import print_header, print_row
from .tuning import best_of, draw_by_class, paired_cell

SETS = ("amazon", "caltech", "dslr", "webcam")
BASELINE = "source only"
_SOURCE_ROWS = {"amazon": 20, "caltech": 20, "dslr": 8, "webcam": 8}
_TARGET_ROWS, _VALIDATION_ROWS, _NEIGHBOURS = 3, 2, (1, 3, 7)


def read_counts(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(folder / "histograms" / f"office_caltech_surf_{name}.npz") as file:
        return file["X"].astype(float), file["y"]


def accuracies(source: tuple, target: tuple, n_source: int, seed: int) -> dict[str, float]:
    """Target rows are classified by their neighbours among the source rows."""
    (T, truth), rng = target, np.random.default_rng(seed)
    rows = draw_by_class(source[1], [n_source], rng)[0]
    S, y = source[0][rows], source[1][rows]
    known, validation, test = draw_by_class(truth, [_TARGET_ROWS, _VALIDATION_ROWS], rng)
    labelled = sl.TwoSided(T[known], S), np.r_[truth[known], y]
    unlabelled = sl.TwoSided(T, S), np.r_[np.full(len(T), np.nan), y]

    def accuracy(models: list, data: tuple, references: tuple = (S, y)) -> float:
        """With the model and the number of neighbours that suit the validation rows."""
        with warnings.catch_warnings(action="ignore", category=sl.DataWarning):
            metrics = [model.fit(*data).metric_ if data else model for model in models]
        chosen = best_of(
            product(metrics, _NEIGHBOURS),
            lambda pair: sl.NeighborsClassifier(pair[0], n_neighbors=pair[1]).fit(*references),
            lambda model: -model.score(T[validation], truth[validation]),
        )
        return 100 * chosen.score(T[test], truth[test])

    plain, alphas = [Cosine(), Euclidean()], (0.1, "auto")
    seeded = {"scale": None, "random_state": seed}
    return {
        BASELINE: accuracy(plain, ()),
        "with the target's labels": accuracy(plain, (), (np.r_[T[known], S], labelled[1])),
        "`ITML` on the source": accuracy([sl.ITML(alpha=a, **seeded) for a in alphas], (S, y)),
        "`ARCt`": accuracy([sl.ARCt(), sl.ARCt(kernel="rbf")], labelled),
        "`CrossDomainITML`": accuracy(
            [sl.CrossDomainITML(alpha=a, **seeded) for a in alphas], labelled
        ),
        "`CDML`": accuracy(
            [sl.CDML(sl.ITML(alpha=a, scale=None), **seeded) for a in alphas], unlabelled
        ),
        "`DAML`": accuracy([sl.DAML(landmarks=500, **seeded)], unlabelled),
    }


def report(names: list[str], folder: Path, n_splits: int) -> None:
    domains = {}
    for name in names:
        X, y = read_counts(name, folder)
        domains[name] = StandardScaler().fit_transform(X / X.sum(axis=1, keepdims=True)), y
    rows = {}
    for source, target in permutations(names, 2):
        runs = [
            accuracies(domains[source], domains[target], _SOURCE_ROWS[source], seed)
            for seed in range(n_splits)
        ]
        rows[f"{source} → {target}"] = np.array([list(run.values()) for run in runs]).T
    if not rows:
        return
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    print_header(f"k-NN accuracy, % (gain over {BASELINE})", "", *runs[0], n_text=1)
    for label, table in rows.items():
        baseline, *others = table
        cells = [paired_cell(own, baseline, lower_is_better=False) for own in (baseline, *others)]
        print_row(label, *cells)
