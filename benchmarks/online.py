"""Steps per second of each online learner at d = 32, beside a plain NumPy loop of its update."""

import time
from functools import partial

import numpy as np

import similearn as sl

from . import plain_updates as plain
from .tables import print_header, print_row

N_ROWS, WIDTH, N_TUPLES = 2000, 32, 100_000
_BAND = {"threshold": 1.9, "margin": 0.3}
CASES = (
    (sl.OASIS, plain.oasis, {"alpha": 10}),
    (sl.AROMA, plain.aroma, {"alpha": 1}),
    (sl.LEGO, plain.lego, {"alpha": 40, "bounds": (1.2, 2.5)}),
    (sl.LORETA, plain.loreta, {"alpha": 30, "n_components": 12}),
    (sl.SiLA, plain.sila, {"alpha": 1, "form": "full"}),
    (sl.GCosLA, plain.gcosla, {"alpha": 20, "threshold": 0.2, "margin": 0.2}),
    (sl.POLA, plain.pola, {"alpha": 3}),
    (sl.RDML, plain.rdml, {"alpha": 100, "step": "shortened", **_BAND}),
    (sl.RDML, plain.rdml, {"alpha": 100, "step": "projected", **_BAND}),
)


def task(cls: type, n_tuples: int) -> tuple[np.ndarray, object, tuple]:
    """Unit rows of ten overlapping classes; the supervision, and the same as plain arrays."""
    rng, labels = np.random.default_rng(0), np.arange(N_ROWS) % 10
    X = rng.normal(size=(N_ROWS, WIDTH)) + 0.5 * rng.normal(size=(10, WIDTH))[labels]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    if "triplets" in cls.description.supervision:
        y = sl.sample_triplets(labels, n_tuples, random_state=0)
        return X, y, (y.indices.tolist(), y.weights.tolist())
    if "pairs" in cls.description.supervision:
        y = sl.sample_pairs(labels, n_tuples, random_state=0).select(rng.permutation(n_tuples))
        return X, y, (y.indices.tolist(), np.where(y.similar, 1, -1), y.weights.tolist())
    return X, labels, (labels,)


def timed(function) -> tuple[float, object]:
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def report(repeats: int, n_tuples: int = N_TUPLES) -> None:
    columns = "steps that update, %", "steps a second", "NumPy loop", "ratio", "difference in M"
    print_header("Online updates", "learner", *columns, n_text=1)
    for cls, loop, settings in CASES:
        X, y, arrays = task(cls, n_tuples)
        own = dict(settings)
        if rank := own.pop("n_components", None):
            own["start"] = np.linalg.svd(X, full_matrices=False)[2][:rank].T
        learner = partial(cls, scale=None, random_state=0, **settings)
        learner().partial_fit(X, y)  # Compiles.
        ours, theirs = [], []
        for _ in range(repeats):
            seconds, model = timed(partial(learner().partial_fit, X, y))
            ours.append(model.n_steps_ / seconds)
            seconds, (M, _) = timed(partial(loop, X, *arrays, **own))
            theirs.append(model.n_steps_ / seconds)
        print_row(
            f"`{cls.__name__}`" + (f", {settings['step']}" if "step" in settings else ""),
            f"{100 * model.n_updates_ / model.n_steps_:.0f}",
            f"{np.median(ours):,.0f}",
            f"{np.median(theirs):,.0f}",
            f"{np.median(ours) / np.median(theirs):.1f}",
            f"{np.linalg.norm(model.metric_.matrix() - M) / np.linalg.norm(M):.0e}",
        )
