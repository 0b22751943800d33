"""RecordMatcher on held-out entities beside recordlinkage, and on two large generated tables."""

import json
import multiprocessing
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import similearn as sl

from .environments import interpreter
from .linkage import FIELDS, pairs_within, thirds
from .planted_records import two_tables
from .tables import print_header, print_row
from .worker import peak_bytes

SETS = (*FIELDS, "planted_records")
_FEW = 30


def precision_recall_f1(found: np.ndarray, truth: np.ndarray) -> tuple[float, float, float]:
    n_right = len({*map(tuple, found)} & {*map(tuple, truth)})
    scores = (
        n_right / max(len(found), 1),
        n_right / len(truth),
        2 * n_right / (len(found) + len(truth)),
    )
    return tuple(100 * score for score in scores)


def true_pairs(entities: np.ndarray, rows: np.ndarray) -> np.ndarray:
    pairs = pairs_within(entities, rows)
    return pairs.indices[pairs.similar]


def ours(
    table: pd.DataFrame,
    entities: np.ndarray,
    sides: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
) -> Iterator[tuple[str, np.ndarray]]:
    """Each way to use the matcher, and the pairs of rows that it finds. `sides` is 0, then 1."""

    def items(rows: np.ndarray) -> pd.DataFrame | sl.TwoSided:
        if not sides.any():
            return table.iloc[rows]
        return sl.TwoSided(*(table.iloc[rows[sides[rows] == side]] for side in (0, 1)))

    def matches(matcher: sl.RecordMatcher) -> np.ndarray:
        found = matcher.match(items(test))[["left", "right"]].to_numpy()
        return test[np.add(found, [0, np.sum(sides[test] == 0) * sides.any()])]

    matcher = sl.RecordMatcher().fit(items(train), entities[train])
    yield "defaults", matches(matcher)
    if sides.any():
        yield "`one_to_one=True`", matches(matcher.set_params(one_to_one=True))
    else:
        yield "`cluster`", test[true_pairs(matcher.cluster(items(test)), np.arange(len(test)))]
    known = true_pairs(entities[train], np.arange(len(train)))
    few = sl.Pairs(np.random.default_rng(0).permutation(known)[:_FEW], n_samples=len(train))
    yield f"from {_FEW} example pairs", matches(sl.RecordMatcher().fit(items(train), few))


def theirs(job: dict, environments: Path) -> dict[str, list]:
    python = interpreter("recordlinkage", environments)
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "input.json")).write_text(json.dumps(job))
        command = [python, "-P", Path(__file__).with_name("matching_peer.py"), source]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def real(name: str, folder: Path, environments: Path | None, n_deals: int) -> None:
    path = folder / "strings" / f"{name}.tsv.gz"
    table = pd.read_csv(path, sep="\t", keep_default_na=False, dtype=str)
    table = table.sort_values("source", kind="stable") if "source" in table else table
    sides = pd.factorize(table.source)[0] if "source" in table else np.zeros(len(table), int)
    table, entities, splits = table[FIELDS[name]], table.label.to_numpy(int), []
    for deal in range(n_deals):
        for test in thirds(entities, np.random.default_rng(deal)):
            splits.append((np.setdiff1d(np.arange(len(table)), test), test))
    found = defaultdict(list)
    for split in splits:
        for label, pairs in ours(table, entities, sides, *split):
            found["`RecordMatcher`", label].append(pairs)
    if environments is not None:
        job = {"fields": table.to_numpy().T.tolist(), "entities": entities.tolist()}
        job |= {"sides": sides.tolist(), "splits": [[r.tolist() for r in s] for s in splits]}
        found |= {("recordlinkage", label): own for label, own in theirs(job, environments).items()}
    columns = "precision, %", "recall, %", "F1, %", "less the first row's"
    print_header(f"Matching {name}", "library", "setting", *columns, n_text=2)
    first = None
    for label, results in found.items():
        truths = (true_pairs(entities, test) for _, test in splits)
        scores = np.array(list(map(precision_recall_f1, results, truths)))
        gap = None if first is None else pd.Series(scores[:, 2] - first)
        first = scores[:, 2] if first is None else first
        shown = "" if gap is None else f"{gap.mean():+.1f} ± {gap.sem():.1f}"
        print_row(*label, *(f"{score:.1f}" for score in scores.mean(axis=0)), shown)


def planted(n_rows: int, n_examples: int = 200) -> list[str]:
    left, right, truth = two_tables(n_rows, seed=0)
    examples = sl.Pairs(np.add(truth[:n_examples], [0, n_rows]), n_samples=2 * n_rows)
    began = time.perf_counter()
    matcher = sl.RecordMatcher(one_to_one=True).fit(sl.TwoSided(left, right), examples)
    fitted = time.perf_counter()
    found = matcher.match(left, right)[["left", "right"]].to_numpy()
    seconds = fitted - began, time.perf_counter() - fitted
    kept = np.isin(truth @ [n_rows, 1], matcher.candidates(left, right) @ [n_rows, 1]).mean()
    shares = (f"{share:.1f}" for share in (100 * kept, *precision_recall_f1(found, truth)))
    return [f"{n_rows:,}", *shares, *(f"{s:.0f}" for s in seconds), f"{peak_bytes() / 1e6:.0f}"]


def report(names: list[str], folder: Path, environments: Path | None, n_deals: int) -> None:
    for name in filter(FIELDS.__contains__, names):
        real(name, folder, environments, n_deals)
    if "planted_records" in names:
        shares = "matches among the candidates, %", "precision, %", "recall, %", "F1, %"
        print_header(
            "Generated people", "rows in each", *shares, "fit, s", "match, s", "peak MB", n_text=0
        )
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            for n_rows in (10_000, 100_000):
                print_row(*pool.apply(planted, [n_rows]))
