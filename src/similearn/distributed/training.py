"""The data of one fit, from the user's collections to shards."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from similearn._utils.checkpoint import checkpoint_of
from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Folder, Items
from similearn._utils.validation import check_count, check_vectors
from similearn.constraints import Constraints, Pairs

from .blocks import Blocks, blocks_of
from .cluster import ClusterShards, worker_threads
from .shuffle import Shard, shuffle_labelled, shuffle_tuples
from .tuples import Tuples, constraint_blocks

#: By default, there are enough shards for the rows of each to take about this many bytes.
_SHARD_BYTES = 2**28
_LEAST_LABELLED = 100


class Training:
    """`items` are checked block by block, and `head` is the first of them as they were given."""

    def __init__(
        self, client: Any, learner: Any, X: Any, y: Any, columns: Sequence[str] | None,
        n_shards: int | None, checkpoint: Folder,
    ) -> None:  # fmt: skip
        self._learner, self._name = learner, type(learner).__name__
        self._n_shards, self._folder = n_shards, checkpoint
        if n_shards is not None:
            check_count(n_shards, "n_shards")
        if y is None:
            raise ValueError(f"{self._name} requires y to be passed, but the target y is None.")
        given = blocks_of(client, X, "X", columns)
        if isinstance(y, Constraints | Tuples):
            self.kind, self._y = constraint_blocks(client, y, len(given))
        elif isinstance(y, str):
            self.kind, self._y = "labels", blocks_of(client, X, "X", [y]).map(sole_column)
            given = given.map(_without, y)
        else:
            self.kind, self._y = "labels", blocks_of(client, y, "y")
        if self.kind == "labels" and len(self._y) != len(given):
            raise ValueError(
                f"X and y have inconsistent lengths: X has {len(given)} rows, y {len(self._y)}."
            )
        if self.kind not in (accepted := learner.description.supervision):
            raise ValueError(f"{self._name} learns from {' or '.join(accepted)}, not {self.kind}.")
        self.head, self._is_vectors = given.head(), learner._input_kind == "vector"
        self.items: Blocks = given.map(dense_vectors if self._is_vectors else listed_items)

    @contextmanager
    def shards(self, *settings: Any) -> Iterator[ClusterShards]:
        """`Shard`s, with the checkpoint of this fit under these further settings."""
        if self.kind == "labels":
            seed = getattr(self._learner, "random_state", None)
            shards = shuffle_labelled(self.items, self._y, self._count_shards(), seed, self._name)
        else:
            shards = shuffle_tuples(self.items, self.kind, self._y, self._count_shards())
        is_kept = (self._folder or getattr(self._learner, "checkpoint", None)) is not None
        identity = (shards.gather(_digest), settings) if is_kept else ()
        with checkpoint_of(self._learner, *identity, folder=self._folder) as shards.checkpoint:
            yield shards

    def _count_shards(self) -> int:
        most = len(self._y) // _LEAST_LABELLED if self.kind == "labels" else len(self._y)
        if self._n_shards is not None:
            return max(1, min(self._n_shards, most))
        n_threads = len(worker_threads(self.items.client))
        row_bytes = 8 * np.shape(self.head)[1] if self._is_vectors else 256
        n_rows, n_tuples = len(self.items), 0 if self.kind == "labels" else len(self._y)
        count = n_threads
        while (min(n_rows, (3 * n_tuples or n_rows) / count) * row_bytes) + (
            40 * n_tuples / count
        ) > _SHARD_BYTES:
            count += n_threads
        return max(1, min(count, most))


def dense_vectors(part: Items, first_row: int) -> Array:
    if sparse.issparse(part):
        raise TypeError("A cluster takes dense rows. Reduce X with TruncatedSVD first.")
    return check_vectors(part, first_row=first_row)


def listed_items(part: Items, first_row: int = 0) -> list[Any]:
    part = sole_column(part) if hasattr(part, "columns") else part
    return list(part.tolist() if hasattr(part, "tolist") else part)


def sole_column(part: Items, first_row: int = 0) -> Items:
    if part.shape[1] != 1:
        raise ValueError(f"The items must be one column; got {list(part)}. Name it in columns=.")
    return part.iloc[:, 0]


def has_contrast(labels: Labels) -> bool:
    return len(labels.classes) > 1 and labels.sizes.max() > 1


def weights_by_sign(y: Any) -> Array:
    """Of the dissimilar pairs, and of all other constraints; zeros for None."""
    if y is None:
        return np.zeros(2)
    signs = y.similar if isinstance(y, Pairs) else np.ones(y.n_constraints, bool)
    return np.bincount(signs, y.weights, 2)


def require_weights(weights: Array, kind: str, purpose: str, signs: Sequence[bool]) -> None:
    """From the sum of the shards' `weights_by_sign`, after skipping what no metric can meet."""
    if not weights.any():
        cause = (
            "no shard has two classes" if kind == "labels" else "each has no weight or no length"
        )
        raise ValueError(f"{purpose} has nothing to learn from in these {kind}: {cause}.")
    for sign in signs if kind == "pairs" else ():
        if not weights[int(sign)]:
            name = "similar" if sign else "dissimilar"
            raise ValueError(f"{purpose} needs {name} pairs of items that differ, and y has none.")


def _without(label: str, part: Items, first_row: int) -> Items:
    return part.drop(columns=label, errors="ignore")


def _digest(shard: Shard, workers: Workers) -> str:
    y = shard.y.codes if isinstance(shard.y, Labels) else shard.y
    return str(joblib.hash([shard.items, shard.rows, y]))
