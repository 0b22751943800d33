"""Kernels that count shared pieces of two strings, and the edit kernel."""

from abc import abstractmethod
from itertools import product
from math import comb
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_scalar

from similearn._kernels.strings.subsequences import shared_neighbours, shared_subsequences
from similearn._utils.items import concatenate
from similearn._utils.memory import cut_by_work
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_flag, check_real
from similearn.metrics.base import Metric, Searcher

from .alphabet import Alphabet, Strings
from .normalized import Measured, NormalizableKernel
from .unit_cost import Levenshtein


def _check_between(value: Any, name: str, low: int, high: int) -> int:
    return int(check_scalar(value, name, Integral, min_val=low, max_val=high))


class _CountsPieces(NormalizableKernel):
    symmetric = non_negative = True

    def __init__(self, length: int, normalize: bool) -> None:
        self.length = _check_between(length, "length", 1, 1000)
        self.normalize, self._tokens = check_flag(normalize, "normalize"), Alphabet()

    @property
    def _alphabet(self) -> Alphabet:
        return self._tokens


class SpectrumKernel(_CountsPieces):
    """The inner product of the counts of all substrings of one length.

    Parameters
    ----------
    length : int, default=3
    normalize : bool, default=False
        Give the cosine. It is zero for a string shorter than `length`.

    References
    ----------
    Leslie, Eskin and Noble, "The spectrum kernel", Pacific Symposium on Biocomputing, 2002.

    Examples
    --------
    >>> SpectrumKernel(2)("banana", "nan")
    4.0
    """

    _query_block = 256

    def __init__(self, length: int = 3, *, normalize: bool = False) -> None:
        super().__init__(length, normalize)

    def _raw_paired(self, queries: Strings, references: Strings) -> Array:
        values = np.empty(len(queries))
        for part in cut_by_work(queries.lengths + references.lengths + 1, 200_000):
            own = references[:0] if queries is references else references[part]
            left, right = self._counts(queries[part], own, compact=False)
            values[part] = left.multiply(left if queries is references else right).sum(axis=1)
        return values

    def _raw_pairwise(self, queries: Strings, references: Strings) -> Array:
        left, right = self._counts(queries, references, compact=True)
        return (left @ right.T).toarray()

    def _counts(
        self, queries: Strings, references: Strings, compact: bool
    ) -> tuple[Matrix, Matrix]:
        """A column for each substring; if `compact`, at the price of a sort, for no other."""
        both = concatenate([queries, references])
        rows = np.repeat(np.arange(len(both)), both.lengths)
        places = np.flatnonzero(np.arange(len(rows)) + self.length <= both.starts[rows + 1])
        numbers, base = np.zeros(len(places), np.int64), int(both.codes.max(initial=0)) + 1
        for offset in range(self.length):
            if (int(numbers.max(initial=0)) + 1) * base >= 2**63:
                numbers = np.unique(numbers, return_inverse=True)[1]
            numbers = numbers * base + both.codes[places + offset]
        columns = np.unique(numbers, return_inverse=True)[1] if compact else numbers
        shape = len(both), int(columns.max(initial=0)) + 1
        counts = sparse.csr_array((np.ones(len(places)), (rows[places], columns)), shape)
        return counts[: len(queries)], counts[len(queries) :]


class _PairByPair(_CountsPieces):
    @abstractmethod
    def _fill(
        self, queries: Strings, references: Strings, left: Array, right: Array, out: Array
    ) -> None: ...

    def _raw_paired(self, queries: Strings, references: Strings) -> Array:
        rows = np.arange(len(queries))
        return self._listed(queries, references, rows, rows)

    def _raw_pairwise(self, queries: Strings, references: Strings) -> Array:
        left, right = np.indices(shape := (len(queries), len(references)))
        return self._listed(queries, references, left.ravel(), right.ravel()).reshape(shape)

    def _listed(self, queries: Strings, references: Strings, left: Array, right: Array) -> Array:
        values = np.empty(len(left))
        for part in cut_by_work(queries.lengths[left] * references.lengths[right] * self.length):
            self._fill(queries, references, left[part], right[part], values[part])
        return values


class SubsequenceKernel(_PairByPair):
    """The inner product over all subsequences of one length, which need not be contiguous.

    An occurrence that spans s symbols, from its first to its last, counts `decay` to the power s.

    Parameters
    ----------
    length : int, default=3
    decay : float, default=0.5
        Above 0 and at most 1.
    normalize : bool, default=False
        Give the cosine. It is zero for a string shorter than `length`.

    References
    ----------
    Lodhi, Saunders, Shawe-Taylor, Cristianini and Watkins, "Text classification using string
    kernels", JMLR 2, 2002.

    Examples
    --------
    >>> SubsequenceKernel(2)("cat", "car") == 0.5**4
    True
    """

    def __init__(self, length: int = 3, *, decay: float = 0.5, normalize: bool = False) -> None:
        super().__init__(length, normalize)
        self.decay = check_real(decay, "decay", high=1, closed="right")
        if self.decay ** (2 * self.length) < 1e-290:
            raise ValueError("decay ** (2 * length) is too small for a float. Raise decay.")

    def _fill(
        self, queries: Strings, references: Strings, left: Array, right: Array, out: Array
    ) -> None:
        rows = np.empty((self.length, references.lengths.max() + 1))
        shared_subsequences(queries.arrays, references.arrays, left, right, self.decay, rows, out)
        if not np.isfinite(out).all():
            raise ValueError("The kernel is too large for a float here. Lower decay or length.")


class MismatchKernel(_PairByPair):
    """The spectrum kernel, with each substring also counted as every word that is close to it.

    There is a feature for every word of `length` symbols over the alphabet: the number of
    substrings that differ from it in at most `mismatches` places. The features are never listed,
    since what two substrings share depends only on their Hamming distance.

    Parameters
    ----------
    length : int, default=5
    mismatches : int, default=1
    alphabet_size : int
        How many symbols there could be, such as 4 for DNA. The values depend on it.
    normalize : bool, default=False
        Give the cosine. It is zero for a string shorter than `length`.

    References
    ----------
    Leslie, Eskin, Weston and Noble, "Mismatch string kernels for SVM protein classification",
    NIPS, 2002.

    Examples
    --------
    >>> MismatchKernel(3, alphabet_size=4)("ACG", "ACT")
    4.0
    """

    def __init__(
        self, length: int = 5, *, mismatches: int = 1, alphabet_size: int, normalize: bool = False
    ) -> None:
        super().__init__(length, normalize)
        self.mismatches = _check_between(mismatches, "mismatches", 0, min(self.length, 16))
        self.alphabet_size = _check_between(alphabet_size, "alphabet_size", 2, 2**31)
        self._shared = np.zeros(self.length + 1)
        for distance in range(min(self.length, 2 * self.mismatches) + 1):
            self._shared[distance] = float(self._close_to_both(distance))

    def _close_to_both(self, distance: int) -> int:
        """How many words are within `mismatches` of two substrings at this Hamming distance."""
        size, total = self.alphabet_size, 0
        # Where the two agree, the word differs in i places. Where they do not, it follows the
        # first in a places, the second in b, and neither in the rest.
        for i, a, b in product(range(self.mismatches + 1), repeat=3):
            if a + b <= distance and i + distance - min(a, b) <= self.mismatches:
                places = comb(self.length - distance, i) * comb(distance, a) * comb(distance - a, b)
                total += places * (size - 1) ** i * (size - 2) ** (distance - a - b)
        return total

    def _check_compatible(self, queries: Measured, references: Measured) -> None:
        sides = np.unique(queries.strings.codes), np.unique(references.strings.codes)
        if (found := len(np.union1d(*sides))) > self.alphabet_size:
            raise ValueError(
                f"The strings have {found} different symbols, and alphabet_size is "
                f"{self.alphabet_size}. Raise it."
            )

    def _fill(
        self, queries: Strings, references: Strings, left: Array, right: Array, out: Array
    ) -> None:
        shared_neighbours(queries.arrays, references.arrays, left, right, self._shared, out)


class EditKernel(Metric):
    """exp(-t · d), for an edit distance d.

    It is not positive semi-definite in general. A larger t brings it closer to being so. A search
    ranks by d, even where the values round to the same number.

    Parameters
    ----------
    distance : metric object, optional
        A distance on strings, such as a learner's `metric_`; by default `Levenshtein`.
    t : float, default=1

    References
    ----------
    Li and Jiang, "A class of edit kernels for SVMs to predict translation initiation sites in
    eukaryotic mRNAs", RECOMB, 2004.

    Examples
    --------
    >>> round(EditKernel(t=0.5)("abb", "aa"), 3)
    0.368
    """

    greater_is_closer = non_negative = True
    input_kind = "string"

    def __init__(self, distance: Metric | None = None, *, t: float = 1.0) -> None:
        distance = Levenshtein() if distance is None else distance
        is_distance = isinstance(distance, Metric) and not distance.greater_is_closer
        if not is_distance or distance.input_kind not in ("string", "any"):
            raise TypeError(
                "distance must be a metric object that is a distance on strings, such as "
                f"Levenshtein(); got {distance!r}."
            )
        self.distance, self.t = distance, check_real(t, "t", closed="neither")
        vars(self).update(
            {
                name: getattr(distance, name)
                for name in ("symmetric", "_thread_safe", "_query_block")
            }
        )

    def _check_whole(self, items: Items, name: str) -> Items:
        return self.distance._check_whole(items, name)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Items:
        return self.distance._encode(items, info, query=query)

    def _check_compatible(self, queries: Items, references: Items) -> None:
        self.distance._check_compatible(queries, references)

    def _paired(self, queries: Items, references: Items) -> Array:
        return np.exp(-self.t * self.distance._paired(queries, references))

    def _pairwise(self, queries: Items, references: Items) -> Array:
        return np.exp(-self.t * self.distance._pairwise(queries, references))

    def _push_best(
        self, queries: Items, references: Items, first_row: int, keys: Array, rows: Array
    ) -> None:
        """By the distance, which may prune, and still ranks where the kernel rounds to zero."""
        self.distance._push_best(queries, references, first_row, keys, rows)

    def _searcher(self, references: Items) -> Searcher | None:
        return self.distance._searcher(references)

    def _values_of_keys(self, keys: Array) -> Array:
        return np.exp(-self.t * self.distance._values_of_keys(keys))
