"""Remote homology in SCOP40: learned substitution scores against BLOSUM62, and speed.

Proteins of one superfamily but different families are remote homologues, and proteins of different
folds are not. A query's AUC is the chance that the first kind outscores the second.
"""

import gzip
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import similearn as sl
from similearn.metrics import LocalAlignmentKernel, NeedlemanWunsch, SmithWaterman

from .tables import print_header, print_row

SETS = ("scop40",)
N_UNRELATED = 320
#: The baselines' grid.
GAP_OPEN, GAP_EXTEND, T = (4, 5, 6, 7, 8, 9), (0.5, 1, 1.5, 2.5), (0.35, 0.42, 0.5, 0.6)
#: Multiples of the log of a reference's length, to take off its score.
CORRECTIONS = 0, 3, 5, 7, 9, 11, 14, 17, 21, 26, 32, 40


def read(folder: Path) -> pd.DataFrame:
    with gzip.open(folder / "proteins" / "scop40.fasta.gz", "rt") as file:
        records = [record.split() for record in file.read().split(">")[1:]]
    table = pd.DataFrame({"family": [r[1] for r in records]})
    table["sequence"] = ["".join(r[2:]) for r in records]
    table["superfamily"] = table.family.str.rsplit(".", n=1).str[0]
    table["fold"] = table.superfamily.str.rsplit(".", n=1).str[0]
    return table


def halves(table: pd.DataFrame, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split by fold, which also keeps every family and superfamily on one side."""
    folds = np.random.default_rng(seed).permutation(sorted(set(table.fold)))
    first = table.fold.isin(folds[::2])
    return table[first].reset_index(drop=True), table[~first].reset_index(drop=True)


def representatives(table: pd.DataFrame) -> pd.DataFrame:
    """One protein of each family, so that two of a superfamily are always remote."""
    return table.sample(frac=1, random_state=0).drop_duplicates("family").reset_index(drop=True)


def remote_pairs(table: pd.DataFrame, n_queries: int = 1500) -> sl.Pairs:
    """Queries from all superfamilies alike, each with 8 remote homologues and 16 unrelated."""
    rng = np.random.default_rng(0)
    family, superfamily, fold = (table[c].factorize()[0] for c in ("family", "superfamily", "fold"))
    n_families = table.groupby("superfamily").family.transform("nunique").to_numpy()
    per_family = 1 / np.bincount(family)[family]

    def draw(chances: np.ndarray, most: int) -> np.ndarray:
        size = min(most, np.count_nonzero(chances))
        return rng.choice(len(table), size, replace=False, p=chances / chances.sum())

    indices = []
    for query in draw((n_families > 1) * per_family / n_families, n_queries):
        remote = (superfamily == superfamily[query]) & (family != family[query])
        others = np.r_[draw(remote * per_family, 8), draw((fold != fold[query]) * per_family, 16)]
        indices += [(query, other) for other in others]
    left, right = np.transpose(indices)
    return sl.Pairs(indices, superfamily[left] == superfamily[right], n_samples=len(table))


class Task:
    """Each family that has relatives is a query, against one protein of each related family."""

    def __init__(self, table: pd.DataFrame, n_unrelated: int = N_UNRELATED) -> None:
        table = representatives(table)
        self.queries = table[table.duplicated("superfamily", keep=False)]
        self.unrelated = table.sample(n_unrelated, random_state=1)

    def aucs(self, metric, corrections: tuple = (0,)) -> pd.DataFrame:
        """Each superfamily's mean AUC, after each correction times the reference's log length."""
        found, weights = {}, np.reshape(corrections, (-1, 1, 1))

        def corrected(queries: pd.Series, references: pd.Series) -> np.ndarray:
            logs = np.log(references.str.len().to_numpy(float))
            return metric.pairwise(queries, references) - weights * logs

        scores = corrected(self.queries.sequence, self.unrelated.sequence)
        for name, rows in self.queries.groupby("superfamily").indices.items():
            group = self.queries.iloc[rows]
            related = corrected(group.sequence, group.sequence)[:, ~np.eye(len(rows), dtype=bool)]
            unrelated = scores[:, rows][..., self.unrelated.fold != group.fold.iloc[0]]
            leads = related.reshape(len(weights), len(rows), -1, 1) - unrelated[:, :, None]
            found[name] = 50 * (np.sign(leads).mean(axis=(1, 2, 3)) + 1)
        return pd.DataFrame(found, corrections).T


def tuned(candidates: list, task: Task) -> list[tuple]:
    """The best candidate for raw scores; and the best with a correction, with that correction."""
    means = np.array([task.aucs(metric, CORRECTIONS).mean() for metric in candidates])
    best, column = np.unravel_index(means.argmax(), means.shape)
    return [(candidates[means[:, 0].argmax()], 0), (candidates[best], CORRECTIONS[column])]


def report_accuracy(table: pd.DataFrame) -> None:
    train, test = halves(table)
    tuning, testing = Task(train, N_UNRELATED // 4), Task(test)
    pairs = remote_pairs(train)
    print("scop40: SaigoAlignment", file=sys.stderr)
    fits = []
    for correct_length in (False, True):
        learner = sl.SaigoAlignment(correct_length=correct_length, random_state=0)
        began = time.perf_counter()
        fits.append((learner.fit(train.sequence, pairs).metric_, time.perf_counter() - began))
    print("scop40: tuning the baselines", file=sys.stderr)
    gaps = [{"gap_open": d, "gap_extend": e} for d, e in product(GAP_OPEN, GAP_EXTEND)]
    grids = {
        "Smith-Waterman, BLOSUM62": [SmithWaterman("BLOSUM62")],
        "the same, tuned": [SmithWaterman("BLOSUM62", **pair) for pair in gaps],
        "local alignment kernel, BLOSUM62, tuned": [
            LocalAlignmentKernel("BLOSUM62", t=t, **pair) for pair in gaps for t in T
        ],
    }
    chosen = zip(*(tuned(grid, tuning) for grid in grids.values()), strict=True)
    kinds = "raw", "corrected for length"
    for scores, baselines, (learned, seconds) in zip(kinds, chosen, fits, strict=True):
        winners = [*baselines, (learned, 0)]
        labels = [*grids, f"`SaigoAlignment`, fitted in {seconds:.0f} s"]
        aucs = [testing.aucs(metric, (weight,))[weight] for metric, weight in winners]
        title = f"Remote homology, {scores}: {len(testing.queries)} queries in {len(aucs[0])}"
        columns = "open", "extend", "t", "correction", "AUC, %", "gain of the learned ± s.e."
        print_header(f"{title} superfamilies of held-out folds", "", *columns, n_text=1)
        for label, (metric, weight), auc in zip(labels, winners, aucs, strict=True):
            leads, penalty = aucs[-1] - auc, weight + getattr(metric, "length_penalty", 0)
            gain = "" if metric is learned else f"{leads.mean():+.2f} ± {leads.sem():.2f}"
            settings = (
                f"{metric.gap_open:.3g}",
                f"{metric.gap_extend:.2g}",
                getattr(metric, "t", ""),
            )
            print_row(label, *map(str, (*settings, f"{penalty:.3g}")), f"{auc.mean():.2f}", gain)


def pairs_per_second(score, queries: list[str], references: list[str]) -> tuple[float, np.ndarray]:
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        values = score(queries, references)
        seconds.append(time.perf_counter() - began)
    return values.size / min(seconds), values


def biopython(mode: str):
    from Bio.Align import PairwiseAligner, substitution_matrices  # The other suites do without.

    matrix = substitution_matrices.load("BLOSUM62")
    peer = PairwiseAligner(
        mode=mode, substitution_matrix=matrix, open_gap_score=-11, extend_gap_score=-1
    )
    return lambda A, B: np.array([[peer.score(x, y) for y in B] for x in A])


def report_speed(table: pd.DataFrame) -> None:
    sequences = table.sequence.sample(530, random_state=0).tolist()
    sides = sequences[:30], sequences[30:]
    columns = "similearn", "Biopython", "ratio", "largest difference"
    print_header("Pairs of proteins a second, on one thread", "", *columns, n_text=1)
    for cls, mode in (NeedlemanWunsch, "global"), (SmithWaterman, "local"):
        ours, values = pairs_per_second(cls("BLOSUM62").pairwise, *sides)
        theirs, expected = pairs_per_second(biopython(mode), *sides)
        cells = f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.0f}"
        print_row(f"`{cls.__name__}`", *cells, f"{abs(values - expected).max():g}")
    ours = pairs_per_second(LocalAlignmentKernel("BLOSUM62").pairwise, *sides)[0]
    print_row("`LocalAlignmentKernel`", f"{ours:,.0f}", "", "", "")


def report(names: list[str], folder: Path) -> None:
    table = read(folder)
    report_accuracy(table)
    report_speed(table)
