"""A working set of impostors, and LMNN's pull and push terms over it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from similearn._kernels.impostors import hinge_triplets
from similearn._kernels.simd import aligned_zeros
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.search.impostors import View, find_impostors, share_room
from similearn.search.targets import Neighborhoods

from ._space import principal_axes

#: The most (anchor, impostor) pairs held at once, about 300 MB. Beyond it they are sampled.
MAX_PAIRS = 2**23
_PILOT_ANCHORS = 32


def view_of(embedding: Array, rows: Array | None = None) -> View:
    """With the most variance first, where the scan gives up on far pairs soonest."""
    axes = principal_axes(embedding[:: 1 + len(embedding) // 1024])
    rows = np.arange(len(embedding)) if rows is None else rows
    return embedding @ axes.astype(embedding.dtype), rows


class Scan(NamedTuple):
    """How the impostors are looked for."""

    device: Any = None
    #: The rising rows that may be impostors; None for all.
    candidates: Array | None = None
    #: How many rows each candidate stands for.
    weight: float = 1.0


class ImpostorSet:
    """The pairs (`left`, `right`) of class-sorted rows: first the targets, then the impostors.

    It knows no form of metric, only the squared distances of its pairs.
    """

    def __init__(
        self, class_starts: Array, targets: Neighborhoods, push_weight: float, workers: Workers,
        scan: Scan | None = None,
    ) -> None:  # fmt: skip
        self.class_starts, self.targets, self.workers = class_starts, targets, workers
        self.push_weight, self.n_rows = push_weight, int(class_starts[-1])
        self._codes = np.repeat(np.arange(len(class_starts) - 1), np.diff(class_starts))
        self.scan, self._has_targets = scan or Scan(), np.diff(targets.offsets) > 0
        self.n_anchors, self._push = int(self._has_targets.sum()), push_weight * self.scan.weight
        #: The impostors of each row at the last scan, kept or not.
        self.counts: Array | None = None

    def refresh(
        self,
        views: Callable[[], Iterable[View]],
        target_values: Array,
        width: float,
        guards: float,
        budget: int,
    ) -> None:
        """Scan all pairs for the impostors, and about `guards` more for each anchor.

        The guards are the pairs that are closest to becoming impostors. They keep the next
        steps from opening violations that the working set cannot see.
        """
        offsets, has_targets = self.targets.offsets, self._has_targets
        reaches = np.zeros(self.n_rows)
        farthest = np.maximum.reduceat(target_values, offsets[:-1][has_targets])
        reaches[has_targets] = 1 + width + farthest
        reaches *= self._stretch(views(), reaches, guards)

        rivals = (self.n_rows - np.diff(self.class_starts)[self._codes]) * has_targets
        wanted = rivals if self.counts is None else np.minimum(rivals, 3 * self.counts + 64)
        room = share_room(wanted, min(budget, MAX_PAIRS))
        impostors, counts = find_impostors(
            views(), self.class_starts, reaches, room, self.workers, self.scan.device
        )
        self.counts, self._impostor_offsets = counts, impostors.offsets + len(target_values)
        self._multiplicities = np.maximum(counts / np.maximum(room, 1), 1.0)
        self.left = np.concatenate([self.targets.anchors, impostors.anchors])
        self.right = np.concatenate([self.targets.others, impostors.others])
        self.is_sampled = bool(self._multiplicities.max() > 1)
        #: The objective's relative sampling error, once the working set can grow no further.
        self.noise = 0.0
        if self.is_sampled and budget >= MAX_PAIRS and room.sum() > MAX_PAIRS // 2:
            self.noise = 4 / np.sqrt(MAX_PAIRS)

    def _stretch(self, views: Iterable[View], reaches: Array, guards: float) -> float:
        """By how much to lengthen every reach to take in the guards, judged on a few anchors."""
        anchors = np.flatnonzero(reaches)
        anchors = anchors[:: -(-len(anchors) // _PILOT_ANCHORS)]
        parts = []
        for embedding, rows in views:
            ours, theirs = embedding[anchors], embedding[rows]
            ratios = np.einsum("ij,ij->i", theirs, theirs) - 2 * ours @ theirs.T
            ratios += np.einsum("ij,ij->i", ours, ours)[:, None]
            ratios /= reaches[anchors, None]
            parts.append(ratios[(ratios > 1) & (self._codes[anchors, None] != self._codes[rows])])
        if not len(outside := np.concatenate(parts)):
            return 2.0
        place = min(int(guards * len(anchors)), len(outside) - 1)
        return 1.01 * float(np.partition(outside, place)[place])

    def loss(self, values: Array, width: float) -> tuple[float, float]:
        """Pull plus push: with the hinge rounded over ±`width`, and with the exact hinge."""
        slopes, losses = np.empty_like(values), np.empty((self.n_rows, 2))
        self.workers.run(
            lambda rows: hinge_triplets(
                values, self.targets.offsets, self._impostor_offsets, self._multiplicities,
                width, rows.start, rows.stop, slopes, losses, aligned_zeros(1, 1, values.dtype),
            ),
            self.workers.share(self.n_rows, 16 * len(values)),
            16 * len(values),
        )  # fmt: skip
        self._push_slopes = slopes
        pull = (1 - self.push_weight) * values[: len(self.targets.anchors)].sum(dtype=np.float64)
        rounded, exact = losses.sum(axis=0)
        return float(pull + self._push * rounded), float(pull + self._push * exact)

    def slopes(self) -> Array:
        """The derivatives of the last rounded loss in the values."""
        slopes = self._push * self._push_slopes
        slopes[: len(self.targets.anchors)] += 1 - self.push_weight
        return slopes

    def count_violators(self) -> int:
        """The impostors that have a slope in the last loss."""
        return int(np.count_nonzero(self._push_slopes[len(self.targets.anchors) :]))

    def tangent_of_push(self) -> tuple[float, Array]:
        """An offset and slopes in the values that bound the whole push term from below."""
        # Any slopes in [0, 1] give a tangent below the hinge, so sampling weights must go.
        slopes = self._push * self._push_slopes / self._multiplicities[self.left]
        return float(slopes[: len(self.targets.anchors)].sum()), slopes
