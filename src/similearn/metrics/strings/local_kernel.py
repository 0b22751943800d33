"""The local alignment kernel."""

from typing import Any

import numpy as np

from similearn._utils.typing import Array
from similearn._utils.validation import check_flag, check_real

from .affine import AffineAlignment
from .alphabet import Strings
from .lane_tasks import LaneTasks
from .local_sums import LocalSums
from .normalized import NormalizableKernel


class LocalAlignmentKernel(NormalizableKernel, AffineAlignment):
    """A soft Smith-Waterman score, which sums over all local alignments π:

        k(x, y) = Σ_π exp(t · score(π)).

    k passes the range of floats on similar strings of a few hundred symbols, so the default value
    is log(k) / t. It falls to the `SmithWaterman` score as t grows, if `gap_open` is at least
    `gap_extend`. k is positive semi-definite if the matrix of exp(t · score) is, and its logarithm
    in general is not: for a true kernel at any length, set `log=False, normalize=True`.

    `align` gives the one alignment that weighs most, without the `length_penalty`.

    Parameters
    ----------
    scores, match, mismatch, gap_open, gap_extend
        As for `NeedlemanWunsch`.
    t : float, default=0.5
        The default suits scores of the size of BLOSUM62's. With a much smaller t · score, the many
        poor alignments outweigh the good ones, and k says little but the lengths.
    length_penalty : float, default=0
        Take this times log((|x| + 1)(|y| + 1)) off every score, since long strings score more by
        chance. It keeps k positive semi-definite, and `normalize` cancels it.
    log : bool, default=True
        Give log(k) / t in place of k.
    normalize : bool, default=False
        Divide k by sqrt(k(x, x) k(y, y)), before any logarithm.

    References
    ----------
    Saigo, Vert, Ueda and Akutsu, "Protein homology detection using string alignment kernels",
    Bioinformatics 20, 2004.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.1.2.

    Examples
    --------
    The empty alignment weighs 1, and "a" with "a" weighs e.

    >>> round(LocalAlignmentKernel(match=1, t=1, log=False)("a", "a"), 3)
    3.718
    """

    _local = True

    def __init__(
        self,
        scores: Any = None,
        *,
        match: float = 5.0,
        mismatch: float = -4.0,
        gap_open: float = 11.0,
        gap_extend: float = 1.0,
        t: float = 0.5,
        length_penalty: float = 0.0,
        log: bool = True,
        normalize: bool = False,
    ) -> None:
        super().__init__(
            scores, match=match, mismatch=mismatch, gap_open=gap_open, gap_extend=gap_extend
        )
        self.t = check_real(t, "t", high=1e100, closed="neither")
        self.length_penalty = check_real(length_penalty, "length_penalty", -1e100, 1e100)
        self.log, self.normalize = check_flag(log, "log"), check_flag(normalize, "normalize")
        logs = self.t * np.r_[self._table.values, -self.gap_open, -self.gap_extend]
        self._sums = LocalSums(self._table.operations.lookup, logs)
        self._declare(non_negative=not (log and (normalize or self.length_penalty > 0)))

    def _raw_paired(self, queries: Strings, references: Strings) -> Array:
        rows = np.arange(len(queries))
        tasks, places = LaneTasks.of_pairs(queries, references, np.c_[rows, rows])
        logs = self._sums.log_sums(tasks).ravel()[places]
        return logs - (self._penalties(queries) + self._penalties(references))

    def _raw_pairwise(self, queries: Strings, references: Strings) -> Array:
        tasks = LaneTasks.of_all(queries, references)
        logs = tasks.as_matrix(self._sums.log_sums(tasks))
        return logs - (self._penalties(queries)[:, None] + self._penalties(references))

    def _penalties(self, strings: Strings) -> Array:
        return self.t * self.length_penalty * np.log1p(strings.lengths)

    def _finish(self, raw: Array, own_query: Array, own_reference: Array) -> Array:
        logs = raw - (own_query + own_reference) / 2 if self.normalize else raw
        if self.log:
            return logs / self.t
        if logs.max(initial=0) > np.log(np.finfo(float).max):
            raise ValueError(
                f"The kernel reaches exp({logs.max():.0f}) on these strings, which no float holds. "
                "Set log=True or normalize=True, or lower t."
            )
        return np.exp(logs)
