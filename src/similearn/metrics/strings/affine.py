"""The scores of the best global and the best local alignment, with affine gaps."""

from collections.abc import Hashable, Iterable
from typing import Any, ClassVar

import numpy as np

from similearn._kernels.nearest import push_block
from similearn._kernels.strings.affine import best_scores
from similearn._kernels.strings.affine_path import best_path
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real, warn

from .alignment import BOTH, QUERY_ONLY, REFERENCE_ONLY, Alignment
from .alphabet import Alphabet, Strings, check_strings, symbols_of
from .base import StringMetric
from .lane_tasks import LaneTasks
from .scores import as_score_table

#: No sum of scores this large overflows, which a path's way back relies on.
_LARGEST = 1e100


class AffineAlignment(StringMetric):
    """Scores for pairs of symbols, and a cost of gap_open + (g - 1) gap_extend for g gaps."""

    greater_is_closer = True
    _local: ClassVar[bool]
    _query_block = 32

    def __init__(
        self,
        scores: Any = None,
        *,
        match: float = 5.0,
        mismatch: float = -4.0,
        gap_open: float = 11.0,
        gap_extend: float = 1.0,
    ) -> None:
        self.match = check_real(match, "match", -_LARGEST, _LARGEST)
        self.mismatch = check_real(mismatch, "mismatch", -_LARGEST, _LARGEST)
        self.gap_open = _check_gap(gap_open, "gap_open")
        self.gap_extend = _check_gap(gap_extend, "gap_extend")
        table = as_score_table({} if scores is None else scores, "scores", match, mismatch)
        if abs(table.values).max() > _LARGEST:
            raise ValueError(f"scores must be at most {_LARGEST:g} in size.")
        self._table, self.scores = table, None if scores is None else table
        self._declare(
            symmetric=table.operations.is_symmetric(table.values), non_negative=self._local
        )

    @property
    def _alphabet(self) -> Alphabet:
        return self._table.operations.alphabet

    def _encode(self, items: Items, info: Items, *, query: bool) -> Any:
        strings, alphabet = super()._encode(items, info, query=query), self._alphabet
        if len(strings.codes) and strings.codes.min() >= alphabet.unseen and alphabet.symbols:
            found = symbols_of(check_strings(items))
            if all(isinstance(s, str) and s.upper() in alphabet.symbols for s in found):
                warn("The strings are in lower case and the scores in upper case, so none applies.")
        return strings

    def score_table(self, symbols: Iterable[Hashable] | None = None) -> Any:
        """The substitution scores, as a data frame with a row for each symbol of a query.

        It shows `symbols`, or by default those that `scores` names.
        """
        return self._table.operations.frame(self._table.values, symbols, gaps=False)

    def cost_table(self, symbols: Iterable[Hashable] | None = None) -> Any:
        """The negative of `score_table`."""
        return 0.0 - self.score_table(symbols)

    def align(self, query: Any, reference: Any) -> Alignment:
        """One of the alignments with the highest score."""
        both, strings = self._encode_two(query, reference)
        x, y = np.split(strings.codes, strings.starts[1:2])
        check_memory(
            (len(x) + 1) * (len(y) + 1),
            f"Aligning {len(x)} symbols with {len(y)}",
            "Align shorter pieces",
        )
        operations, scores = self._table.operations, self._table.values
        steps = np.empty(len(x) + len(y), np.intp)
        n_steps, i, j = best_path(
            x, y, operations.lookup, scores, self.gap_open, self.gap_extend, self._local,
            np.full((len(y) + 1, 3), -np.inf), np.empty((len(x) + 1, len(y) + 1), np.uint8), steps,
        )  # fmt: skip
        steps = steps[:n_steps][::-1]
        values = 0.0 - np.where(np.diff(steps, prepend=BOTH), self.gap_open, self.gap_extend)
        paired = steps == BOTH
        u = x[i - 1 + np.cumsum(steps != REFERENCE_ONLY)[paired]]
        v = y[j - 1 + np.cumsum(steps != QUERY_ONLY)[paired]]
        values[paired] = scores[operations.slots(u, v)]
        return Alignment._of_path(both[0], both[1], steps.tolist(), values, values.sum(), (i, j))


def _check_gap(cost: Any, name: str) -> float:
    if isinstance(cost, int | float) and cost < 0:
        raise ValueError(
            f"{name} is a cost, which is taken off the score: give {-cost}, not {cost}."
        )
    return check_real(cost, name, high=_LARGEST)


class _BestAlignment(AffineAlignment):
    def _paired(self, queries: Strings, references: Strings) -> Array:
        rows = np.arange(len(queries))
        tasks, places = LaneTasks.of_pairs(queries, references, np.c_[rows, rows])
        return self._run(tasks).ravel()[places]

    def _pairwise(self, queries: Strings, references: Strings) -> Array:
        tasks = LaneTasks.of_all(queries, references, self._exact_dtype(queries, references))
        return tasks.as_matrix(self._run(tasks))

    def _push_best(
        self, queries: Strings, references: Strings, first_row: int, keys: Array, rows: Array
    ) -> None:
        """Skips the groups whose lengths rule them out. Rows arrive in order, for the ties."""
        # The first references of all only set the bar.
        lead = max(512, 4 * keys.shape[1]) if first_row == 0 else len(references)
        pieces = [(0, references)]
        if 2 * lead < len(references):
            pieces = [(0, references[:lead]), (lead, references[lead:])]
        for offset, piece in pieces:
            tasks = LaneTasks.of_all(queries, piece, self._exact_dtype(queries, piece))
            hopeful = (self._ceilings(tasks) >= -keys[:, 0]).ravel()
            values = tasks.empty_values()
            values[:] = -np.inf
            values[hopeful] = self._run(tasks[hopeful])
            block = np.negative(tasks.as_matrix(values), dtype=np.float64)
            push_block(block, first_row + offset, keys, rows)

    def _ceilings(self, tasks: LaneTasks) -> Array:
        """For each group and query, a score that no member passes, with room for rounding."""
        n, longest = tasks.queries.lengths, tasks.widths[:, None]
        gain = self._table.values.max() * np.minimum(n, longest)
        if self._local:
            return gain * (1 + 1e-9)
        shortest = np.r_[tasks.references.lengths, longest.max()][tasks.members].min(axis=1)
        gaps = np.maximum(shortest[:, None] - n, n - longest)
        least = self.gap_open + (gaps - 1) * min(self.gap_open, self.gap_extend)
        return gain * (1 + 1e-9) - np.where(gaps > 0, least, 0) * (1 - 1e-9)

    def _exact_dtype(self, queries: Strings, references: Strings) -> Any:
        """float32, with twice the lanes, if it holds every sum exactly."""
        quarters = 4 * np.r_[self._table.values, self.gap_open, self.gap_extend]
        steps = 2 + queries.lengths.max(initial=0) + references.lengths.max(initial=0)
        exact = (quarters % 1 == 0).all() and abs(quarters).max() * steps < 2**24
        return np.float32 if exact else np.float64

    def _run(self, tasks: LaneTasks) -> Array:
        values, (cache, rows) = tasks.empty_values(), tasks.scratch()
        lookup, scores = self._table.operations.lookup, self._table.values
        for part in tasks.parts():
            queries, references, listed = tasks[part].arrays
            best_scores(
                queries, references, listed, lookup, scores, self.gap_open, self.gap_extend,
                self._local, cache, rows, values[part],
            )  # fmt: skip
        return values


class NeedlemanWunsch(_BestAlignment):
    """The score of the best alignment of two whole strings.

    An alignment scores the sum over its pairs of symbols, less gap_open + (g - 1) gap_extend for
    each run of g gaps in one string. Gaps at the ends cost the same as others.

    Parameters
    ----------
    scores : str, Biopython matrix, data frame or mapping, optional
        A name such as "BLOSUM62" or "PAM250" needs the `bio` extra, though a saved model does
        not. A data frame has a row for each symbol of a query; a mapping has keys such as
        ("a", "b"), in that order only. Upper and lower case are different symbols.
    match, mismatch : float, default=5 and -4
        The scores of the pairs that `scores` leaves out. Another metric's `scores` leave none out.
    gap_open, gap_extend : float, default=11 and 1
        Costs, so not negative. BLAST's "existence 11, extension 1" is 12 and 1 here.

    Examples
    --------
    >>> metric = NeedlemanWunsch(match=1, mismatch=-1, gap_open=2, gap_extend=0.5)
    >>> metric("GATTACA", "GACA")
    1.0
    >>> print(metric.align("GCTTACA", "GACA"))
    G C T T A C A
    |       | | |
    G - - - A C A
    """

    _local = False


class SmithWaterman(_BestAlignment):
    """The score of the best alignment of a part of one string with a part of the other.

    The parameters are those of `NeedlemanWunsch`. The empty alignment scores zero. A longer
    reference scores more by chance, about in proportion to the log of its length.

    Examples
    --------
    >>> SmithWaterman(match=1)("the metric", "geometry")
    4.0
    >>> SmithWaterman(match=1).align("the metric", "geometry").query_start
    4
    """

    _local = True
