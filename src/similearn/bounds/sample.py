"""A labelled sample, and sums over all its pairs or triplets in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from similearn._utils.items import count, take
from similearn._utils.labels import Labels, encode_labels
from similearn._utils.typing import Array, Items
from similearn.constraints import Constraints, TwoSided
from similearn.constraints.checks import check_supervision
from similearn.metrics import Metric
from similearn.search import ReferenceIndex


@dataclass(frozen=True)
class Sample:
    """Labelled items. `rows` are their places in the X that they came from."""

    items: Items
    labels: Labels
    rows: Array
    info: Items = None

    @classmethod
    def of(cls, X: Items, y: Any, model: Any = None, sample_info: Items = None) -> "Sample":
        """The rows of X that have a label, as `model` understands labels."""
        if y is None or isinstance(y, Constraints):
            raise TypeError(
                f"y must be class labels; got {y!r}. The theorem is about independent items, of "
                "which listed tuples are no sample. For those, use certify on held-out items."
            )
        if isinstance(X, TwoSided):
            raise TypeError("Labels need one collection of items. Pass X.queries or X.stacked().")
        check_supervision(X, y)
        if sample_info is not None and count(sample_info) != count(X):
            raise ValueError(f"sample_info has {count(sample_info)} entries for {count(X)} items.")
        labels = encode_labels(y, getattr(model, "unlabeled_label", None))
        if not len(labels.order):
            raise ValueError("y has no labelled row (all are NaN or None).")
        whole = cls(X, labels, np.arange(count(X)), sample_info)
        return whole if len(labels.order) == count(X) else whole.part(np.sort(labels.order))

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, rows: Array) -> "Sample":
        labels = Labels(self.labels.classes, self.labels.codes[rows])
        return Sample(take(self.items, rows), labels, self.rows[rows], take(self.info, rows))

    def codes_in(self, classes: Array) -> Array:
        """Each item's place among a model's classes, or -1."""
        places = {label: place for place, label in enumerate(classes.tolist())}
        known = np.array([places.get(label, -1) for label in self.labels.classes.tolist()])
        return known[self.labels.codes]

    def blocks(self, metric: Metric) -> Iterator[tuple[slice, Array]]:
        """Slices of the items, each with its values against all of them."""
        return ReferenceIndex(metric, self.items, self.info).blocks(None)

    def n_tuples(self, arity: int, *, repeats: bool = False) -> float:
        """How many ordered tuples there are; with `repeats`, an item may occur twice in one."""
        n = float(len(self))
        return n**arity if repeats else float(np.prod(n - np.arange(arity)))

    def admissible_share(self, *, repeats: bool = False) -> float:
        """The share of triplets whose second item, and not their third, has the first's label."""
        sizes = self.labels.sizes.astype(float)
        n_admissible = np.sum(sizes * (sizes - (not repeats)) * (len(self) - sizes))
        return float(n_admissible / self.n_tuples(3, repeats=repeats))

    def busiest_share(self) -> float:
        """The share of all triplets that are admissible and hold the item that is in the most."""
        sizes = self.labels.sizes[self.labels.sizes > 0].astype(float)
        alike = sizes * (sizes - 1)
        uses = 2 * (sizes - 1) * (len(self) - sizes) + alike.sum() - alike
        return float(uses.max() / self.n_tuples(3))

    def pair_mean(
        self, metric: Metric, total: Callable[[Array, Array], Any], *, repeats: bool = False
    ) -> Any:
        """The mean over ordered pairs of what `total(farness, similar)` sums over some of them.

        Farness is a distance, or minus a similarity.
        """
        result = sum(
            total(farness[counted], similar[counted])
            for farness, similar, counted in self._compared(metric, repeats)
        )
        return result / self.n_tuples(2, repeats=repeats)

    def triplet_mean(
        self, metric: Metric, total: Callable[[Array, Array], Any], *, repeats: bool = False
    ) -> Any:
        """The mean over all triplets of what `total(near, far)` sums over those of one anchor.

        `near` and `far` are the sorted farness of the items with and without the anchor's label.
        An inadmissible triplet counts as zero.
        """
        result = sum(
            total(np.sort(farness[similar & counted]), np.sort(farness[~similar]))
            for block in self._compared(metric, repeats)
            for farness, similar, counted in zip(*block, strict=True)
        )
        return result / self.n_tuples(3, repeats=repeats)

    def _compared(self, metric: Metric, repeats: bool) -> Iterator[tuple[Array, Array, Array]]:
        codes, places = self.labels.codes, np.arange(len(self))
        for block, values in self.blocks(metric):
            counted = (places[block, None] != places) | repeats
            farness = -values if metric.greater_is_closer else values
            yield farness, codes[block, None] == codes, counted
