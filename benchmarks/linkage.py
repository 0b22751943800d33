"""Matching records of held-out entities with `PairVerifier`: learned against fixed metrics."""

import re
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
_RELATIVE = sl.metrics.FunctionMetric(Levenshtein.normalized_distance)
#: Each metric or learner, by its label and by what a symbol is.
MODELS = {
    ("Levenshtein", "letters"): sl.metrics.Levenshtein(),
    ("Levenshtein over the longer length", "letters"): _RELATIVE,
    ("Levenshtein over the longer length", "words"): _RELATIVE,
    ("cosine of 3-grams", "letters"): sl.metrics.SpectrumKernel(3, normalize=True),
    ("`RistadYianilos(per_symbol=True)`", "letters"): sl.RistadYianilos(per_symbol=True),
    ("`BilenkoMooney`", "letters"): sl.BilenkoMooney(),
    ("`EditCRF(symmetric=True)`", "words"): sl.EditCRF(symmetric=True, random_state=0),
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
        with warnings.catch_warnings():  # Some records have no match, and some are ambiguous.
            warnings.filterwarnings("ignore", "Fewer than|.* distance zero", sl.DataWarning)
            model, parts = clone(model).fit(texts[learn], entities[learn]).metric_, [calibrate]
    seconds = time.perf_counter() - began
    verifier = sl.PairVerifier(model, strategy="f_beta").fit(texts, pairs_within(entities, *parts))
    pairs = pairs_within(entities, test)
    return 100 * f1_score(pairs.similar, verifier.predict(*texts[pairs.indices.T])), seconds


def compare(texts: np.ndarray, entities: np.ndarray, n_deals: int) -> np.ndarray:
    """F1 and seconds, by model and test. Each third of a deal is tested once."""
    words = pd.Series([tuple(re.findall(r"\w+", text)) for text in texts]).to_numpy()
    items, results = {"letters": texts, "words": words}, []
    for deal in range(n_deals):
        print(f"deal {deal + 1} of {n_deals}", file=sys.stderr)
        parts = thirds(entities, np.random.default_rng(deal))
        for turn in range(3):
            roles = entities, *parts[turn:], *parts[:turn]
            results.append([f1(model, items[unit], *roles) for (_, unit), model in MODELS.items()])
    return np.transpose(results)


def report(names: list[str], folder: Path, n_deals: int = 3) -> None:
    is_fixed = np.array([not hasattr(model, "fit") for model in MODELS.values()])
    columns = "F1, %", "gain over the second row", "over the best fixed row", "seconds to fit"
    for name in names:
        scores, seconds = compare(*read(name, folder), n_deals)
        baselines = scores[1], max(scores[is_fixed], key=np.mean)
        print_header(f"Matching {name}", "metric", "on", *columns, n_text=2)
        for label, own, times, fixed in zip(MODELS, scores, seconds, is_fixed, strict=True):
            gains = [pd.Series(own - baseline) for baseline in baselines]
            cells = [f"{g.mean():+.1f} ± {g.sem():.1f}" for g in gains] + [
                f"{np.median(times):.2g}"
            ]
            print_row(*label, f"{own.mean():.1f}", *([""] * 3 if fixed else cells))
