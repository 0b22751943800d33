"""Rows held out of a fit, and the decision to stop when their score no longer rises."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_real
from similearn.constraints import Constraints, Pairs
from similearn.evaluation import comparison_accuracy
from similearn.metrics import Metric
from similearn.search import ReferenceIndex

#: A share of few rows is raised towards this many, up to a quarter of them.
_ENOUGH = 50
_MAX_QUERIES, _MAX_REFERENCES, _MANY_CLASSES = 4000, 20_000, 8
_VOTES = np.array([7, 6, 5, 3, 2, 1, 1]) / 25
#: A lead of this share of the votes counts as a sure win.
_SURE_LEAD = 0.3


@dataclass(frozen=True)
class HeldOutLabels:
    """`rows` are the held-out queries and then the references; `codes` are their classes."""

    rows: Array
    codes: Array
    n_queries: int

    def score(self, metric: Metric, items: Items, n_jobs: int | None) -> float:
        """The accuracy of k-NN on the items at `rows`, but with part marks for a close vote."""
        n, k = self.n_queries, min(len(_VOTES), len(self.rows) - self.n_queries)
        found = ReferenceIndex(metric, items[n:]).best(items[:n], k, n_jobs=n_jobs)[1]
        voters = self.codes[n + found]
        support = (voters[:, :, None] == voters[:, None]) @ _VOTES[:k]
        is_right = voters == self.codes[:n, None]
        leads = (support * is_right).max(axis=1) - (support * ~is_right).max(axis=1)
        return float(np.clip(0.5 + leads / (2 * _SURE_LEAD), 0, 1).mean())


@dataclass(frozen=True)
class HeldOutConstraints:
    """`constraints` are over the items at `rows`."""

    rows: Array
    constraints: Constraints

    def score(self, metric: Metric, items: Items, n_jobs: int | None) -> float:
        return comparison_accuracy(metric, items, self.constraints)


HeldOut = HeldOutLabels | HeldOutConstraints


def hold_out(y: Any, share: float | None, rng: np.random.Generator) -> tuple[Any, HeldOut | None]:
    """The `Labels` or constraints that are left to fit, and those held out, if any can be."""
    if share is None:
        return y, None
    check_real(share, "validation_fraction", 0, 1, closed="neither")
    return (_hold_out_labels if isinstance(y, Labels) else _hold_out_constraints)(y, share, rng)


def _count(share: float, total: int) -> int:
    return round(max(share * total, min(_ENOUGH, total / 4)))


def _hold_out_labels(
    labels: Labels, share: float, rng: np.random.Generator
) -> tuple[Labels, HeldOut | None]:
    """Evenly from the classes, each of which keeps two rows; if they are too small, whole ones."""
    rows = rng.permutation(labels.order)
    rows = rows[np.argsort(labels.codes[rows], kind="stable")]
    ranks = np.arange(len(rows)) - labels.starts[labels.codes[rows]]
    spare, linked = rows[ranks >= 2], np.flatnonzero(labels.sizes > 1)
    count = min(_count(share, len(rows)), _MAX_QUERIES)
    if len(spare) < count and len(linked) >= _MANY_CLASSES:
        chosen = rng.choice(linked, min(-(-count // 2), len(linked) - 2), replace=False)
        is_held = np.isin(labels.codes[rows], chosen)
        queries, mates = rows[is_held & (ranks == 0)], rows[is_held & (ranks > 0)]
    elif (count := min(count, len(spare))) > 1:
        queries, mates = spare[np.linspace(0, len(spare) - 1, count).round().astype(int)], rows[:0]
    else:
        return labels, None
    codes = labels.codes.copy()
    codes[queries] = codes[mates] = -1
    others = rng.permutation(np.flatnonzero(codes >= 0))[:_MAX_REFERENCES]
    rows = np.r_[queries, rng.permutation(np.r_[mates, others])]
    return Labels(labels.classes, codes), HeldOutLabels(rows, labels.codes[rows], len(queries))


def _hold_out_constraints(
    y: Constraints, share: float, rng: np.random.Generator
) -> tuple[Constraints, HeldOut | None]:
    """By item: every constraint in which a held-out item appears."""
    items = np.unique(y.indices)
    held = rng.choice(items, _count(share, len(items)) // y.indices.shape[1], replace=False)
    is_held = np.isin(y.indices, held).any(axis=1)
    parts = y.select(~is_held), y.select(rng.permutation(np.flatnonzero(is_held))[:_MAX_REFERENCES])
    for part in parts:
        if not part.n_constraints or (isinstance(part, Pairs) and len(set(part.similar)) < 2):
            return y, None
    rows = np.unique(parts[1].indices)
    return parts[0], HeldOutConstraints(rows, parts[1][rows])


class EarlyStopping:
    """Of equal scores the last is the best: a few rows are all right long before the rest."""

    def __init__(self, n_iter_no_change: int, tol: float) -> None:
        self._patience, self._tol = check_count(n_iter_no_change, "n_iter_no_change"), tol
        self.scores: list[float] = []
        #: How many scores have come since the last that beat all before it by `tol`.
        self.n_stale = 0

    def is_best(self, score: float) -> bool:
        """Record the next score."""
        best = max(self.scores, default=-np.inf)
        self.n_stale = 0 if score > best + self._tol else self.n_stale + 1
        self.scores.append(score)
        return score >= best

    @property
    def is_done(self) -> bool:
        return self.n_stale >= self._patience
