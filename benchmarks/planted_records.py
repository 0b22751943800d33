"""Two generated tables of people, in which the second holds noisy copies of some of the first."""

import numpy as np
import pandas as pd

_SYLLABLES = [c + v + e for c in "bdfghklmnprstvwz" for v in "aeiou" for e in ("", "n", "r", "l")]
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def _words(rng: np.random.Generator, n_words: int, n_rows: int) -> np.ndarray:
    """Drawn from a vocabulary by a law like Zipf's, so that many people share a name."""
    pieces = rng.choice(_SYLLABLES, (n_words, 3))
    vocabulary = ["".join(row[: 2 + number % 2]) for number, row in enumerate(pieces)]
    shares = 1 / (np.arange(n_words) + 10)
    return rng.choice(np.array(vocabulary, object), n_rows, p=shares / shares.sum())


def people(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    numbers = rng.integers(1, 200, n_rows).astype(str).astype(object)
    days = np.datetime64("1930-01-01") + rng.integers(80 * 365, size=n_rows)
    columns = {
        "given": _words(rng, 1000, n_rows),
        "family": _words(rng, 10_000, n_rows),
        "address": numbers + " " + _words(rng, 3000, n_rows) + " street",
        "town": _words(rng, 300, n_rows),
        "born": days.astype(str),
        "height": np.round(rng.normal(170, 10, n_rows)),
    }
    return pd.DataFrame(columns)


def _mistyped(text: str, rng: np.random.Generator) -> str:
    place = rng.integers(len(text) - 1)
    head, one, other, tail = text[:place], text[place], text[place + 1], text[place + 2 :]
    new = str(rng.integers(10)) if one.isdigit() else _LETTERS[rng.integers(26)]
    return head + (other, new + other, one + new + other, other + one)[rng.integers(4)] + tail


def noisy(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Of the text cells 40 % get a typo; of all cells 10 % are lost. Some people moved."""
    table, n_rows = table.copy(), len(table)
    moved, swapped = rng.random((2, n_rows)) < [[0.1], [0.05]]
    table.loc[moved, "address"] = rng.permutation(table.address.to_numpy())[moved]
    table.loc[swapped, ["given", "family"]] = table.loc[swapped, ["family", "given"]].to_numpy()
    table["address"] = [
        a.replace("street", "st") if rng.random() < 0.5 else a for a in table.address
    ]
    for name in ("given", "family", "address", "town", "born"):
        rate = 0.1 if name == "born" else 0.4
        table[name] = [
            _mistyped(text, rng) if rng.random() < rate else text for text in table[name]
        ]
    table["height"] += np.round(rng.normal(0, 1.5, n_rows))
    return table.mask(rng.random(table.shape) < 0.1)


def two_tables(
    n_rows: int, seed: int, overlap: float = 0.5
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """Both of `n_rows`; and the true matches, in a random order."""
    rng, n_shared = np.random.default_rng(seed), round(overlap * n_rows)
    everyone = people(2 * n_rows - n_shared, rng)
    chosen = rng.permutation(np.arange(n_rows - n_shared, len(everyone)))
    right = noisy(everyone.iloc[chosen].reset_index(drop=True), rng)
    matches = np.column_stack([chosen, np.arange(n_rows)])[chosen < n_rows]
    return everyone[:n_rows], right, matches
