"""Matching records of held-out entities with `PairVerifier`: learned against fixed metrics."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein
from sklearn.base import clone
from sklearn.metrics import f1_score

import similearn as sl

from .tables import print_header, print_row

FIELDS = {
    "restaurants": ["name", "addr", "city", "type"],
    "cora_citations": [
        "author", "title", "venue", "editor", "volume", "pages", "institution", "publisher",
        "address", "month", "year", "note",
    ],
}  # fmt: skip
SETS = tuple(FIELDS)
BASELINE = "Levenshtein over the longer length"
MODELS = {
    "Levenshtein": sl.metrics.Levenshtein(),
    BASELINE: sl.metrics.FunctionMetric(Levenshtein.normalized_distance),
    "cosine of 3-grams": sl.metrics.SpectrumKernel(3, normalize=True),
    "`RistadYianilos(per_symbol=True)`": sl.RistadYianilos(per_symbol=True),
    "`OncinaSebban(per_symbol=True)`": sl.OncinaSebban(per_symbol=True),
    "`BilenkoMooney`": sl.BilenkoMooney(),
    "`EditCRF`": sl.EditCRF(random_state=0),
}


def read(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each record's fields as one string, and its entity."""
    path = folder / "strings" / f"{name}.tsv.gz"
    table = pd.read_csv(path, sep="\t", keep_default_na=False, dtype=str)
    texts = [" ".join(" ".join(row).split()) for row in table[FIELDS[name]].to_numpy()]
    return np.array(texts, object), table.label.to_numpy(int)


def thirds(entities: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Rows in three parts. Entities are dealt by size, so each has about a third of the matches."""
    _, codes, sizes = np.unique(entities, return_inverse=True, return_counts=True)
    parts = np.empty(len(sizes), int)
    turns = rng.permuted(np.tile(np.arange(3), (len(sizes), 1)), axis=1).ravel()
    parts[np.lexsort((rng.random(len(sizes)), -sizes))] = turns[: len(sizes)]
    return [np.flatnonzero(parts[codes] == part) for part in range(3)]


def pairs_within(entities: np.ndarray, *parts: np.ndarray) -> sl.Pairs:
    indices = np.vstack([rows[np.column_stack(np.triu_indices(len(rows), 1))] for rows in parts])
    return sl.Pairs(indices, np.equal(*entities[indices.T]), n_samples=len(entities))


def f1(model, texts, entities, learn, calibrate, test) -> tuple[float, float]:
    """F1 on all the pairs of `test`, and the seconds of the fit.

    A fixed metric has nothing to learn, so its threshold gets both of the other parts.
    """
    began, parts = time.perf_counter(), [learn, calibrate]
    if hasattr(model, "fit"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Fewer than", sl.DataWarning)  # Unmatched records.
            model, parts = clone(model).fit(texts[learn], entities[learn]).metric_, [calibrate]
    seconds = time.perf_counter() - began
    verifier = sl.PairVerifier(model, strategy="f_beta").fit(texts, pairs_within(entities, *parts))
    pairs = pairs_within(entities, test)
    return 100 * f1_score(pairs.similar, verifier.predict(*texts[pairs.indices.T])), seconds


def compare(texts, entities, n_deals: int, models: dict = MODELS) -> np.ndarray:
    """F1 and seconds, by deal, turn and model. Each third of a deal is tested once."""
    results = np.empty((n_deals, 3, len(models), 2))
    for deal in range(n_deals):
        print(f"deal {deal + 1} of {n_deals}", file=sys.stderr)
        parts = thirds(entities, np.random.default_rng(deal))
        for turn in range(3):
            roles = parts[turn:] + parts[:turn]
            results[deal, turn] = [f1(model, texts, entities, *roles) for model in models.values()]
    return results


def report(names: list[str], folder: Path, n_deals: int = 3) -> None:
    for name in names:
        scores, seconds = compare(*read(name, folder), n_deals).reshape(-1, len(MODELS), 2).T
        columns = "F1, %", "gain ± s.e.", "seconds to fit"
        print_header(f"Matching {name}", "metric", *columns, n_text=1)
        baseline = scores[list(MODELS).index(BASELINE)]
        for (label, model), own, times in zip(MODELS.items(), scores, seconds, strict=True):
            gains = pd.Series(own - baseline)
            gain = "" if label == BASELINE else f"{gains.mean():+.1f} ± {gains.sem():.1f}"
            took = f"{np.median(times):.2g}" if hasattr(model, "fit") else ""
            print_row(label, f"{own.mean():.1f}", gain, took)
