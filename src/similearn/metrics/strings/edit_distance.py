"""The edit distance with a cost matrix."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, floyd_warshall

from similearn._kernels.strings.cheapest import edit_distances
from similearn._utils.memory import check_memory, cut_by_work
from similearn._utils.typing import Array

from .edit_metric import EditMetric
from .operations import EditTable, Operations, as_cost_table
from .references import PairBatch
from .weights import Weights


class EditDistance(EditMetric):
    """The cost of the cheapest alignment that turns the query into the reference.

    Each symbol takes part in one operation. Where the costs break the triangle inequality, a chain
    of operations could be cheaper, and `closure` gives the distance that allows those.

    Parameters
    ----------
    costs : data frame or mapping, optional
        The cost of turning u into v, in row u and column v or under the key `(u, v)`. "" is the
        gap, so `(u, "")` deletes u. u and v are single symbols: letters, if the items are text.
    insertion, deletion, substitution : float, default=1.0
        For the operations that `costs` leaves out. A match that it leaves out is free. With a
        learner's `cost_table()`, set them as high as its costs, or unknown symbols come cheap.

    Examples
    --------
    >>> ocr = EditDistance({("0", "O"): 0.1, ("5", "S"): 0.25})
    >>> ocr.pairwise(["H0U5E"], ["HOUSE", "MOUSE"])
    array([[0.35, 1.35]])
    """

    _summing = False

    def __init__(
        self,
        costs: Any = None,
        *,
        insertion: float = 1.0,
        deletion: float = 1.0,
        substitution: float = 1.0,
    ) -> None:
        self.costs = as_cost_table(costs, "costs", substitution, insertion, deletion)
        self.operations, values = self.costs.operations, self.costs.values
        self._declare(symmetric=self.operations.is_symmetric(values))

    def cost_table(self, symbols: Iterable[Hashable] | None = None) -> Any:
        """A data frame with the query's symbols as rows and the reference's as columns.

        "" is the gap. `symbols` picks some, or adds others.
        """
        return self.operations.frame(self.costs.values, symbols)

    def closure(self) -> "EditDistance":
        """The distance in which each operation costs its cheapest chain of operations."""
        operations, size = self.operations, self.operations.alphabet.unseen + 2
        check_memory(200 * size**2, f"The closure of {size - 3} symbols", "Use fewer symbols")
        codes = np.arange(size)  # Two unseen symbols stand for all of them.
        direct = self.costs.values[operations.slots(codes[:, None], codes)]
        chains = floyd_warshall(csgraph_from_dense(direct, null_value=np.inf))
        full = Operations(operations.symbols)
        # All that a shared slot still holds is the substitution of an unseen symbol.
        values = chains[np.where(full.query < 0, size - 1, full.query), full.reference]
        return EditDistance(EditTable(full, values))

    def _arguments(self) -> dict[str, Any]:
        return {"costs": self.costs}

    @cached_property
    def _costs(self) -> Weights:
        return Weights.memoryless(self.costs.values, 0.0)

    @cached_property
    def _weights(self) -> Weights:
        return Weights.memoryless(-self.costs.values)

    def _listed(self, batch: PairBatch) -> Array:
        row, out = np.empty(batch.m.max(initial=0) + 1), np.empty(len(batch))
        lookup, costs = self.operations.lookup, self.costs.values
        for part in cut_by_work(batch.cells):
            edit_distances(lookup, costs, batch.texts, batch.pairs[part], row, out[part])
        return out
