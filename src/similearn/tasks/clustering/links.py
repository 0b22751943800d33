"""Must-links and cannot-links, and which kinds of y give them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from similearn._utils.labels import Labels, encode_labels, is_indicator, warn_of_minus_one
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Matrix
from similearn._utils.validation import warn
from similearn.constraints import Constraints, Pairs


@dataclass(frozen=True)
class Links:
    """Must-links as groups of rows that move together, and cannot-links between the groups.

    `groups[i]` is row i's group. A row of `apart` is two groups, or one group twice where the
    links contradict each other; it stands for `n_pairs` pairs of rows. `weights` are integers, so
    that sums of them tie exactly.
    """

    groups: Array
    apart: Array
    n_pairs: Array
    weights: Array

    @classmethod
    def from_pairs(cls, pairs: Pairs) -> Self:
        pairs = pairs.select(pairs.weights > 0)
        together = pairs.indices[pairs.similar]
        graph = sparse.coo_array((np.ones(len(together)), together.T), shape=(len(pairs),) * 2)
        groups = connected_components(graph, directed=False)[1].astype(np.intp)
        weights = pairs.weights[~pairs.similar]
        weights = np.ceil(weights / weights.max(initial=0) * 2**30).astype(np.int64)
        return cls(groups, groups[pairs.indices[~pairs.similar]], np.ones_like(weights), weights)

    @classmethod
    def from_labels(cls, labels: Labels) -> Self:
        n_classes, free = len(labels.classes), labels.codes < 0
        check_memory(
            100 * n_classes**2, f"Keeping {n_classes} classes apart", "Set constrain=False"
        )
        groups = np.where(free, n_classes + np.cumsum(free) - 1, labels.codes)
        apart = np.column_stack(np.triu_indices(n_classes, 1))
        n_pairs = labels.sizes[apart].prod(axis=1)
        return cls(groups, apart, n_pairs, n_pairs)

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    def membership(self) -> Matrix:
        """A sparse (groups, rows) matrix of zeros and ones."""
        n_rows = len(self.groups)
        return sparse.csr_array((np.ones(n_rows), (self.groups, np.arange(n_rows))))

    def broken(self, group_labels: Array) -> Array:
        """Which cannot-links lie inside a cluster."""
        return group_labels[self.apart[:, 0]] == group_labels[self.apart[:, 1]]

    def count_violated(self, row_labels: Array) -> int:
        """How many cannot-linked pairs of rows share a cluster. Warns if any does."""
        group_labels = np.empty(self.n_groups, np.intp)
        group_labels[self.groups] = row_labels
        n_violated = int(self.n_pairs[self.broken(group_labels)].sum())
        contradicted = int(self.n_pairs[self.apart[:, 0] == self.apart[:, 1]].sum())
        causes = []
        if contradicted:
            causes.append(f"{contradicted} contradict the must-links, which were kept: correct y")
        if n_violated > contradicted:
            causes.append(
                f"for {n_violated - contradicted}, the search found no way to keep them with the "
                "rest: raise n_clusters or n_init"
            )
        if causes:
            warn(f"{n_violated} cannot-links are violated; {'; '.join(causes)}.")
        return n_violated


def read_links(
    y: Any, constrain: bool | str, unlabeled_label: Any, *, learns: bool
) -> Links | None:
    """The links to enforce, if any. `learns` says whether a learner will use y."""
    if y is None:
        if constrain is True:
            raise ValueError("constrain=True needs Pairs or labels as y, but y is None.")
        return None
    if constrain is False:
        return None
    if isinstance(y, Pairs):
        return Links.from_pairs(y)
    if isinstance(y, Constraints) or is_indicator(y):
        if learns and constrain == "auto":
            return None
        kind = y.kind if isinstance(y, Constraints) else "several labels to a row"
        raise ValueError(
            f"y holds {kind}, which do not say what shares a cluster. Give Pairs or class labels; "
            "or give a learner that takes this y, and leave constrain at 'auto'."
        )
    try:
        labels = encode_labels(y, unlabeled_label)
    except ValueError:
        if learns and constrain == "auto":  # Real values, say: the learner is the judge.
            return None
        raise
    if not len(labels.classes):
        raise ValueError("y has no labelled row (all are NaN or None). Leave y out.")
    warn_of_minus_one(labels)
    if constrain is True or len(labels.order) < len(labels.codes):
        return Links.from_labels(labels)
    if not learns:
        warn(
            "y was not used: there is no learner to fit, and to enforce a label on every row would "
            "only return the classes. Leave y out, or set constrain to True or False."
        )
    return None
