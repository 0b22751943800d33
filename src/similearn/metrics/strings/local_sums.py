"""log k for the local alignment kernel, and its gradient."""

from collections.abc import Iterator

import numpy as np

from similearn._kernels.strings.affine import STRIP, add_expected_counts, alignment_sums
from similearn._kernels.strings.affine_wide import BASE, add_wide_counts, wide_exp, wide_sum
from similearn._kernels.strings.slots import Lookup
from similearn._utils.typing import Array

from .lane_tasks import LaneTasks

#: Past this log k, a pair leaves the lanes for wide numbers. It leaves room to divide by k.
_LARGEST_LOG = 600.0
#: What the gradient stores for a cell of the longest query and the longest reference.
BYTES_PER_CELL = 128


class LocalSums:
    """`logs` has t times the score of each slot, and then of opening and of extending a gap."""

    def __init__(self, lookup: Lookup, logs: Array) -> None:
        with np.errstate(over="ignore"):
            weights = np.exp(logs)
        self._plain = lookup, weights, 0.0
        self._wide = lookup, wide_exp(logs)

    def log_sums(self, tasks: LaneTasks) -> Array:
        """log k, for each task and lane."""
        sums, scratch = tasks.empty_values(), tasks.scratch()
        for part in tasks.parts():
            alignment_sums(*tasks[part].arrays, self._plain, *scratch, sums[part])
        logs = np.log(sums)
        for place, x, y in _listed(tasks, ~(logs <= _LARGEST_LOG)):
            m, level = wide_sum(x, y, *self._wide, np.empty((len(y), 4)), np.empty((0, 0, 0)))
            logs[place] = np.log(m) + level * np.log(BASE)
        return logs

    def gradient(self, tasks: LaneTasks, log_sums: Array, slopes: Array) -> Array:
        """Of the sum of `slopes` times `log_sums`, in `logs`: a weighted sum of expected counts."""
        counts, plain = np.zeros(len(self._plain[1])), log_sums <= _LARGEST_LOG
        shares = np.where(plain, slopes * np.exp(-log_sums), 0.0)
        if len(busy := np.flatnonzero(shares.any(axis=1))):
            part = tasks[busy]
            height = part.heights.max() + 1
            marks = part.rows(2 * (height // STRIP + 1))
            room = part.rows(2), marks, part.rows(3 * STRIP), part.rows(height)
            add_expected_counts(
                *part.arrays, self._plain, *part.scratch(), room, shares[busy], counts
            )
        for place, x, y in _listed(tasks, ~plain & (slopes != 0)):
            scratch = np.empty((len(y), 4)), np.empty((len(x), len(y), 6))
            k = wide_sum(x, y, *self._wide, *scratch)
            add_wide_counts(x, y, *self._wide, *scratch, k, slopes[place], counts)
        return counts


def _listed(tasks: LaneTasks, chosen: Array) -> Iterator[tuple[tuple[int, int], Array, Array]]:
    """The place and the two strings of each chosen lane."""
    (xs, x_starts), (ys, y_starts) = tasks.queries.arrays, tasks.references.arrays
    for task, lane in np.argwhere(chosen).tolist():
        if (j := tasks.members[tasks.group[task], lane]) >= 0:
            i = tasks.query[task]
            yield (task, lane), xs[x_starts[i] : x_starts[i + 1]], ys[y_starts[j] : y_starts[j + 1]]
