"""Correcting Norvig's misspellings: each string learner against the Levenshtein distance."""

import sys
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from rapidfuzz import distance, process

import similearn as sl

from .tables import print_header, print_row

SETS = ("misspellings_norvig",)
#: Ties are counted among this many of the best words.
DEPTH = 2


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
