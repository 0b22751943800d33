"""What is compared with what, on which data, at which settings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import euclidean_distances

import similearn as sl

from . import scoring
from .datasets import Split

DATASETS = {
    "LMNN": ("digits", "segment", "satellite", "letter", "fashion"),
    "NCA": ("digits", "segment", "letter-4000", "letter"),
    "ITML": ("digits", "segment"),
    "MMC": ("segment",),
    "SCML": ("segment",),
}
PUBLISHED = {"alpha": 0, "scale": None}


@dataclass(frozen=True)
class Entry:
    library: str
    settings: dict[str, Any]
    note: str = ""
    #: False where the entry solves another problem than the comparison's objective.
    same_problem: bool = True


@dataclass(frozen=True)
class Comparison:
    """The first entry is the one that the others' times are divided by."""

    entries: list[Entry]
    objective: Callable[[NDArray], float]
    extra_data: dict[str, NDArray] = field(default_factory=dict)


def lmnn(name: str, split: Split, seed: int) -> Comparison:
    entries = [
        Entry("similearn", PUBLISHED),
        Entry("pylmnn", {"n_neighbors": 3, "n_jobs": -1, "random_state": 0}),
        Entry("mlpack", {"k": 3, "optimizer": "lbfgs", "max_iterations": 50, "seed": 1}),
    ]
    if name in ("digits", "segment"):
        entries.append(Entry("metric-learn", {"n_neighbors": 3, "random_state": 0}))
    if name == "letter":
        entries.append(Entry("similearn", PUBLISHED | {"n_passes": 3}, "three passes", False))
    entries.append(Entry("similearn", {}, "defaults", False))
    return Comparison(entries, partial(scoring.lmnn_objective, split.X, split.y))


def nca(name: str, split: Split, seed: int) -> Comparison:
    entries = [Entry("similearn", PUBLISHED | {"max_iter": 50})]
    if name != "letter":  # There, each of scikit-learn's n x n arrays is 2 GB.
        entries.append(Entry("scikit-learn", {"max_iter": 50, "random_state": 0}))
    entries.append(Entry("similearn", {}, "defaults", False))
    return Comparison(entries, partial(scoring.nca_objective, split.X, split.y))


def default_pairs(split: Split, seed: int) -> sl.Pairs:
    """As many as metric-learn draws by default."""
    return sl.sample_pairs(split.y, 40 * len(np.unique(split.y)) ** 2, random_state=seed)


def itml(name: str, split: Split, seed: int) -> Comparison:
    pairs = default_pairs(split, seed)
    # metric-learn's default bounds: percentiles of plain, not squared, distances.
    items = np.unique(split.X[np.unique(pairs.indices)], axis=0)
    bounds = np.percentile(euclidean_distances(items), [5, 95]).tolist()
    entries = [
        Entry("similearn", {"alpha": 1, "scale": None, "bounds": bounds}),
        Entry("metric-learn", {"random_state": 0}),
        Entry("similearn", {"alpha": 1, "scale": None}, "own bounds", False),
        Entry("similearn", {}, "defaults", False),
    ]
    return Comparison(
        entries,
        partial(scoring.itml_objective, split.X, pairs.indices, pairs.similar, bounds),
        {"pairs": pairs.indices, "similar": pairs.similar},
    )


def mmc(name: str, split: Split, seed: int) -> Comparison:
    pairs = default_pairs(split, seed)
    entries = [
        Entry("similearn", PUBLISHED),
        Entry("metric-learn", {"random_state": 0}),
        Entry("similearn", {}, "defaults", False),
    ]
    return Comparison(
        entries,
        partial(scoring.mmc_objective, split.X, pairs.indices, pairs.similar),
        {"pairs": pairs.indices, "similar": pairs.similar},
    )


def scml(name: str, split: Split, seed: int) -> Comparison:
    """Each at its defaults. They make their own bases, so their objectives cannot be compared."""
    libraries = ("similearn", "metric-learn")
    entries = [Entry(library, {"random_state": seed}, "", False) for library in libraries]
    return Comparison(entries, lambda factor: np.nan)


BUILDERS = {"LMNN": lmnn, "NCA": nca, "ITML": itml, "MMC": mmc, "SCML": scml}
