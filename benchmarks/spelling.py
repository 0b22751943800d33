"""Correcting Norvig's misspellings: each string learner against the Levenshtein distance."""

import sys
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

import similearn as sl

from .tables import print_header, print_row

SETS = ("misspellings_norvig",)
#: Each learner, and the damping of its pairs. The last row's settings were chosen on the training
#: words whose checksum leaves 1, after fitting on the others.
LEARNERS = {
    "`RistadYianilos`": (sl.RistadYianilos(), 0.0),
    "`OncinaSebban`": (sl.OncinaSebban(), 0.0),
    '`OncinaSebban(smoothing="bayes")`': (sl.OncinaSebban(smoothing="bayes"), 0.0),
    "`ConstrainedStateMachine`": (sl.ConstrainedStateMachine(random_state=0), 0.0),
    "the same, `unchanged=0`": (sl.ConstrainedStateMachine(unchanged=0, random_state=0), 0.0),
    "the same, `unchanged=0, n_states=16, alpha=0.6`, damped": (
        sl.ConstrainedStateMachine(unchanged=0, n_states=16, alpha=0.6, random_state=0),
        0.35,
    ),
}


class Misspellings(NamedTuple):
    typed: np.ndarray
    meant: np.ndarray
    held_out: np.ndarray
    words: np.ndarray

    def training(self, damping: float = 0.0) -> tuple:
        """A word with k misspellings gives each the weight k to the power of -`damping`."""
        typed, meant = self.typed[~self.held_out], self.meant[~self.held_out]
        _, word, counts = np.unique(meant, return_inverse=True, return_counts=True)
        return sl.stack_pairs(typed, meant, weights=counts[word] ** -damping)


def read(folder: Path) -> Misspellings:
    path = folder / "strings" / f"{SETS[0]}.tsv.gz"
    table = pd.read_csv(path, sep="\t", keep_default_na=False)
    typed, meant = table.misspelling.str.lower(), table.correct.str.lower()
    kept = typed.str.fullmatch("[a-z]+") & meant.str.fullmatch("[a-z]+") & (typed != meant)
    typed, meant = typed[kept].to_numpy(object), meant[kept].to_numpy(object)
    held_out = np.array([zlib.crc32(word.encode()) % 5 == 0 for word in meant])
    return Misspellings(typed, meant, held_out, np.unique(meant))


def credits(metric, typed: np.ndarray, meant: np.ndarray, words: np.ndarray) -> np.ndarray:
    """100 where the word meant is the nearest, shared among the words that tie with it."""
    values, rows = sl.top_k(metric, typed, words, k=2)
    earned = 100.0 * (words[rows[:, 0]] == meant)
    tied = np.flatnonzero(values[:, 0] == values[:, 1])
    for part in np.array_split(tied, 1 + len(tied) // 1000):
        every = metric.pairwise(typed[part], words)
        best = every == every.min(axis=1, keepdims=True)
        right = best[np.arange(len(part)), np.searchsorted(words, meant[part])]
        earned[part] = 100 * right / best.sum(axis=1)
    return earned


def gain(differences: np.ndarray, meant: np.ndarray) -> str:
    """The standard error takes the misspellings of one word together."""
    mean = differences.mean()
    by_word = pd.Series(differences - mean).groupby(meant).sum()
    return f"{mean:+.2f} ± {np.linalg.norm(by_word) / len(differences):.2f}"


def compare(data: Misspellings, learners: dict = LEARNERS) -> None:
    task = data.typed[data.held_out], data.meant[data.held_out], data.words
    title = f"Correcting {len(task[0]):,} misspellings of held-out words, among {len(task[2]):,}"
    columns = "top-1, %", "gain ± s.e.", "right words kept, %", "seconds to fit"
    print_header(title, "metric", *columns, n_text=1)
    right = np.unique(task[1])
    baseline = credits(sl.metrics.Levenshtein(), *task)
    print_row("Levenshtein", f"{baseline.mean():.1f}", "", "", "")
    for label, (learner, damping) in learners.items():
        print(label, file=sys.stderr)
        training, began = data.training(damping), time.perf_counter()
        metric = clone(learner).fit(*training).metric_
        seconds, own = time.perf_counter() - began, credits(metric, *task)
        kept = credits(metric, right, right, data.words).mean()
        cells = f"{own.mean():.1f}", gain(own - baseline, task[1]), f"{kept:.0f}", f"{seconds:.2g}"
        print_row(label, *cells)


def report(names: list[str], folder: Path) -> None:
    compare(read(folder))
