"""Texts as sets of hashed words or letter triples, weighted by rarity.

A model file holds counts under these hashes, so they must never change.
"""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from similearn._utils.typing import Array, Matrix

N_HASHES = 2**21
_ACCENTS, _BREAKS = re.compile("[\u0300-\u036f]"), re.compile(r"[\s!-/:-@\[-`{-~\u2010-\u2027]+")
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def simplified(text: str) -> str:
    """Without case, accents and punctuation."""
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return _BREAKS.sub(" ", text.casefold()).strip()


def words(texts: Sequence[str]) -> Matrix:
    parts = [text.split() for text in texts]
    codes, distinct = pd.factorize(np.array(list(chain.from_iterable(parts)), object))
    hashes = [zlib.crc32(word.encode(errors="replace")) % N_HASHES for word in distinct]
    return _sets(np.array(hashes, np.int32)[codes], list(map(len, parts)))


def triples(texts: Sequence[str]) -> Matrix:
    """One centred on each letter, with spaces beyond the ends."""
    joined = f" {' '.join(texts)} ".encode("utf-32-le", errors="replace")
    letters = np.frombuffer(joined, "<u4").astype(np.uint64)
    mixed = (letters[:-2] << 42 | letters[1:-1] << 21 | letters[2:]) * _MIXER
    lengths = np.array(list(map(len, texts)), int)
    hashes = np.delete((mixed >> 43).astype(np.int32), np.cumsum(lengths + 1)[:-1] - 1)
    return _sets(hashes, lengths)


def _sets(hashes: Array, sizes: Sequence[int] | Array) -> Matrix:
    starts = np.cumsum([0, *sizes], dtype=np.int32)
    entries = np.ones(len(hashes), np.float32), hashes, starts
    return as_sets(sparse.csr_array(entries, shape=(len(sizes), N_HASHES)))


def as_sets(counts: Matrix) -> Matrix:
    counts.sum_duplicates()
    counts.data[:] = 1
    return counts


def rarities(hashes: Array, counts: Array, n_rows: int) -> Array:
    """The idf of every hash, from the counts of those that occur."""
    idf = np.full(N_HASHES, np.log(n_rows + 1) + 1, np.float32)
    idf[hashes] -= np.log(np.maximum(counts, 1))
    return idf


def weighted(sets: Matrix, idf: Array) -> Matrix:
    return sparse.csr_array((idf[sets.indices], sets.indices, sets.indptr), shape=sets.shape)


def squared_lengths(rows: Matrix) -> Array:
    return sparse.csr_array((rows.data**2, rows.indices, rows.indptr), rows.shape).sum(axis=1)
