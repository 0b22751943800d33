"""Constraints that are too many for one machine."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from similearn._utils.typing import Array
from similearn.constraints import Constraints, Pairs, Quadruplets, Triplets

from .blocks import Blocks, blocks_of, later

KINDS: dict[str, Any] = {own.kind: own for own in (Pairs, Triplets, Quadruplets)}


@dataclass(frozen=True, eq=False)
class Tuples:
    """`Pairs`, `Triplets` or `Quadruplets` in Dask arrays.

    Parameters
    ----------
    indices : array of shape (m, 2), (m, 3) or (m, 4)
        Row numbers of X.
    similar : bool or array of shape (m,), default=True
        For pairs.
    weights : array of shape (m,), optional
    """

    indices: Any
    similar: Any = True
    weights: Any = None


def constraint_blocks(client: Any, y: Constraints | Tuples, n_rows: int) -> tuple[str, Blocks]:
    """Their kind, and blocks that are `Constraints` on all the rows."""
    if isinstance(y, Constraints):
        if y.n_samples != n_rows:
            raise ValueError(
                f"X and y have inconsistent lengths: X has {n_rows} rows, y n_samples={len(y)}."
            )
        if not y.n_constraints:
            raise ValueError(f"y has no {y.kind}.")
        y = Tuples(y.indices, getattr(y, "similar", True), y.weights)
    indices = blocks_of(client, y.indices, "indices")
    shape = np.shape(indices.head())
    kind = next((name for name, own in KINDS.items() if shape[1:] == (own.arity,)), None)
    if kind is None:
        raise ValueError(f"indices must have 2, 3 or 4 columns; got rows of shape {shape[1:]}.")
    if kind != "pairs" and y.similar is not True:
        raise ValueError(f"similar is for pairs, and the indices are {kind}.")
    columns = [_beside(indices, getattr(y, name), name) for name in ("similar", "weights")]
    parts = map(later(constraints_of, kind, n_rows), indices.parts, *columns)
    return kind, Blocks(client, list(parts), np.diff(indices.starts).tolist())


def constraints_of(kind: str, n_rows: int, indices: Array, similar: Any, weights: Any) -> Any:
    signs = {"similar": similar} if kind == "pairs" else {}
    return KINDS[kind](indices, **signs, n_samples=n_rows, weights=weights)


def _beside(indices: Blocks, column: Any, name: str) -> list[Any]:
    if column is None or np.isscalar(column):
        return [column] * len(indices.parts)
    blocks = blocks_of(indices.client, column, name)
    if len(blocks) != len(indices):
        raise ValueError(f"{name} has {len(blocks)} entries for {len(indices)} tuples.")
    return blocks.cut_like(indices).parts
