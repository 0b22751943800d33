"""GESL against the Levenshtein distance on digits' contours, in one classifier and in 3-NN."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import similearn as sl

from .tables import print_header, print_row

SETS = ("usps_chain_codes",)
#: Training rows (None is all), landmarks (None is 3-NN), and random draws of both.
ROWS = (
    (None, 10, 10), (None, 30, 6), (None, 100, 2), (None, None, 1),
    (200, 10, 20), (200, 30, 20), (200, 200, 10), (200, None, 10),
)  # fmt: skip
LEARNERS = {
    "Levenshtein": None,
    "`GESL`": sl.GESL(),
    "`GESL(symmetric=True)`": sl.GESL(symmetric=True),
}
#: What is tuned for every metric: multiples of the median distance, and of the automatic α.
UNITS, ALPHAS = (0.25, 0.5, 1, 2, 4), (1, 0.2)
TUNING_ROWS = 1000, 2000


def read(name: str, folder: Path) -> list[np.ndarray]:
    table = pd.read_csv(folder / "strings" / f"{name}.tsv.gz", sep="\t")
    parts = [table[table.split == split] for split in ("train", "test")]
    return [array for p in parts for array in (p.sequence.to_numpy(object), p.label.to_numpy())]


def classifiers(metric, X, y, n_landmarks: int, seed: int, unit: float, alphas) -> list:
    """One for each multiple of α. The seed alone decides the landmarks."""
    similarity = sl.metrics.Bounded(metric, unit * np.median(metric.pairwise(X[:100])))

    def fit(alpha):
        settings = {"landmarks": n_landmarks, "scale": None, "random_state": seed}
        return sl.SimilarityClassifier(similarity, alpha=alpha, **settings).fit(X, y)

    automatic = fit("auto")
    return [automatic if alpha == 1 else fit(alpha * automatic.alpha_) for alpha in alphas]


def tune(metric_of, X, y, size: int, n_landmarks: int) -> tuple[float, float]:
    """The best unit and α on training rows that neither the metric nor the classifier has seen."""
    n_fit, n_check = min(size, TUNING_ROWS[0]), TUNING_ROWS[1]
    scores = np.zeros((len(UNITS), len(ALPHAS)))
    for seed in range(3 if n_landmarks <= 30 else 1):
        rows = np.random.default_rng(seed).permutation(len(y))
        fit, check, metric = rows[:n_fit], rows[-n_check:], metric_of(n_fit, seed)
        for place, unit in enumerate(UNITS):
            models = classifiers(metric, X[fit], y[fit], n_landmarks, seed, unit, ALPHAS)
            scores[place] += [model.score(X[check], y[check]) for model in models]
    best = np.unravel_index(scores.argmax(), scores.shape)
    return UNITS[best[0]], ALPHAS[best[1]]


def mistakes(learner, X, y, X_test, y_test, rows=ROWS) -> list[np.ndarray]:
    """For each of the table's rows, 100 at each draw and test string that is classified wrongly."""

    def drawn(size: int, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(len(y))[:size]

    @cache
    def fitted(size: int, seed: int):
        return learner.fit(X[drawn(size, seed)], y[drawn(size, seed)]).metric_

    def metric_of(size: int, seed: int):
        if learner is None:
            return sl.metrics.Levenshtein()
        return fitted(size, seed if size < len(y) else 0)

    results = []
    for size, n_landmarks, n_draws in rows:
        print(f"{learner}: {size} rows, {n_landmarks} landmarks", file=sys.stderr)
        size, wrong = size or len(y), []
        unit, alpha = tune(metric_of, X, y, size, n_landmarks) if n_landmarks else (0, 0)
        for seed in range(n_draws):
            metric, train = metric_of(size, seed), drawn(size, seed)
            if n_landmarks:
                (model,) = classifiers(metric, X[train], y[train], n_landmarks, seed, unit, [alpha])
            else:
                model = sl.NeighborsClassifier(metric, n_neighbors=3).fit(X[train], y[train])
            wrong.append(100.0 * (model.predict(X_test) != y_test))
        results.append(np.array(wrong))
    return results


def compared(errors: np.ndarray, baseline: np.ndarray) -> str:
    """The standard error is paired, and counts the draws' spread as well as the test strings'."""
    gains = baseline - errors
    means = [gains.mean(axis=axis) for axis in (0, 1)]
    error = np.sqrt(sum(mean.var(ddof=1) / len(mean) for mean in means if len(mean) > 1))
    return f"{errors.mean():.1f} ({gains.mean():+.1f} ± {error:.1f})"


def report(names: list[str], folder: Path) -> None:
    for name in names:
        data = read(name, folder)
        columns = [mistakes(learner, *data) for learner in LEARNERS.values()]
        title = f"Error on {name}, % (gain over Levenshtein ± s.e.)"
        print_header(title, "training rows", "classifier", *LEARNERS, n_text=2)
        for (size, n_landmarks, _), baseline, *others in zip(ROWS, *columns, strict=True):
            print_row(
                f"{size or len(data[1]):,}",
                f"{n_landmarks} landmarks" if n_landmarks else "3-NN",
                f"{baseline.mean():.1f}",
                *(compared(errors, baseline) for errors in others),
            )
