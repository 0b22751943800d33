"""The cost of the Levenshtein script."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from similearn._kernels.nearest import push_block
from similearn._kernels.strings import script
from similearn._kernels.strings.slots import GAP
from similearn._utils.memory import CELLS_PER_CALL, check_memory, cut_by_work, slices
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_flag

from .alignment import BOTH, QUERY_ONLY, REFERENCE_ONLY, Alignment
from .alphabet import Alphabet, String, Strings, check_strings
from .base import StringMetric
from .operations import as_cost_table

_PAIRS_PER_CALL = 2**16
# A product may round to more than the sum that it bounds.
_BELOW = 1 - 1e-9


class ScriptDistance(StringMetric):
    """The cost, under any table, of the script that is shortest under unit costs.

        e_C(x, x') = Σ C[u, v] · #[u, v](x, x')

    where # counts the operations of the Levenshtein script, matches included. The script does not
    depend on C, so e_C is linear in it. `EditDistance` instead finds the cheapest script, and is
    never larger with the same table.

    Of the shortest scripts, it takes the one that is found from the strings' ends by preferring a
    match or substitution, then a deletion, then an insertion.

    Parameters
    ----------
    costs : data frame or mapping, optional
        C, which cannot be negative: rows are the query's symbols, and "" is the gap. A match that
        is not listed costs 0, and any other operation 1.
    symmetric : bool, default=False
        Take the mean of e_C(x, x') and e_C(x', x). They can differ even if C is symmetric, because
        of ties among scripts.
    max_length : int, optional
        Compare only this many symbols from the start of each string.

    References
    ----------
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.1.2.
    Myers, "A fast bit-vector algorithm for approximate string matching based on dynamic
    programming", Journal of the ACM 46, 1999.

    Examples
    --------
    >>> ScriptDistance({("b", "a"): 4, ("b", ""): 10})("abb", "aa")
    14.0
    """

    non_negative = True

    def __init__(
        self, costs: Any = None, *, symmetric: bool = False, max_length: int | None = None
    ) -> None:
        self.costs = as_cost_table(costs, "costs", 1, 1, 1)
        self._declare(symmetric=check_flag(symmetric, "symmetric"))
        self.max_length = None if max_length is None else check_count(max_length, "max_length")
        operations, values = self.costs.operations, self.costs.values
        is_gap = operations.is_insertion | operations.is_deletion
        is_edit = is_gap | (operations.is_substitution & (operations.multiplicity > 0))
        self._floors = _BELOW * values[is_gap].min(), _BELOW * values[is_edit].min()

    def cost_table(self, symbols: Iterable[Hashable] | None = None) -> Any:
        """C as a data frame, for these symbols or for all. Rows are the query's; "" is the gap."""
        return self.costs.operations.frame(self.costs.values, symbols)

    def align(self, query: Any, reference: Any) -> Alignment:
        """The script from the query to the reference, with the cost of each edit.

        A symmetric distance is the mean of its value and that of the opposite script.
        """
        both = shorten(self._encode_two(query, reference)[0], self.max_length)
        u, v = scripts(self._alphabet.encode(both), np.array([[0, 1]]))[0][::-1].T
        steps = np.select([u == GAP, v == GAP], [REFERENCE_ONLY, QUERY_ONLY], BOTH)
        costs = self.costs.values[self.costs.operations.slots(u, v)]
        return Alignment._of_path(both[0], both[1], steps.tolist(), costs, costs.sum())

    @property
    def _alphabet(self) -> Alphabet:
        return self.costs.operations.alphabet

    def _encode(self, items: Items, info: Items, *, query: bool) -> Strings:
        strings = check_strings(items, "queries" if query else "references")
        return self._alphabet.encode(shorten(strings, self.max_length))

    def _paired(self, queries: Strings, references: Strings) -> Array:
        rows, values = np.arange(len(queries)), np.empty(len(queries))
        limits = np.full(len(queries), np.inf)
        for part in cut_by_work(script_work(queries.lengths, references.lengths)):
            values[part] = self._listed(queries, references, rows[part], rows[part], limits)
        return values

    def _pairwise(self, queries: Strings, references: Strings) -> Array:
        limits = np.full(len(queries), np.inf)
        return self._block(queries, references, slice(0, len(references)), limits)

    def _push_best(
        self, queries: Strings, references: Strings, first_row: int, keys: Array, rows: Array
    ) -> None:
        """Each round is pruned by the worst value kept so far, and is as large as all before it."""
        start = 0
        while start < len(references):
            stop = min(len(references), max(2 * start, 64))
            block = self._block(queries, references, slice(start, stop), keys[:, 0].copy())
            push_block(block, first_row + start, keys, rows)
            start = stop

    def _block(self, queries: Strings, references: Strings, part: slice, limits: Array) -> Array:
        columns = np.arange(part.start, part.stop)
        values = np.empty(len(queries) * len(columns))
        most = script_work(queries.lengths.max(initial=0), references.lengths[part].max(initial=0))
        for pairs in slices(len(values), min(_PAIRS_PER_CALL, int(CELLS_PER_CALL // most))):
            left, places = np.divmod(np.arange(pairs.start, pairs.stop), len(columns))
            values[pairs] = self._listed(queries, references, left, columns[places], limits)
        return values.reshape(len(queries), len(columns))

    def _listed(
        self, queries: Strings, references: Strings, left: Array, right: Array, limits: Array
    ) -> Array:
        values, scratch = np.empty(len(left)), _scratch(queries, references, left, right)
        script.script_costs(
            queries.arrays, references.arrays, left, right, self.costs.operations.lookup,
            self.costs.values, 1 + self.symmetric, self._floors, limits, scratch, values,
        )  # fmt: skip
        return values


def shorten(strings: list[String], max_length: int | None) -> list[String]:
    return strings if max_length is None else [string[:max_length] for string in strings]


def script_work(n: Any, m: Any) -> Any:
    """The steps that finding a script takes, for strings of these lengths."""
    return (n // 64 + 1) * (n + m + 1)


def scripts(strings: Strings, pairs: Array) -> tuple[Array, Array]:
    """The edits of the pairs' scripts, last first, as rows of two codes; and where each starts."""
    left, right = (np.array(side, np.intp) for side in pairs.T)
    scratch, starts = _scratch(strings, strings, left, right), np.empty(len(pairs) + 1, np.intp)
    edits = np.empty((strings.lengths[pairs].sum(), 2), np.int32)
    script.write_scripts(strings.arrays, left, right, scratch, edits, starts)
    return edits[: starts[-1]], starts


def _scratch(queries: Strings, references: Strings, left: Array, right: Array) -> script.Scratch:
    n, m = (
        int((strings.starts[rows + 1] - strings.starts[rows]).max(initial=0))
        for strings, rows in ((queries, left), (references, right))
    )
    check_memory(
        script.scratch_bytes(n, m), f"The script of {n} symbols and {m}", "Set a smaller max_length"
    )
    return script.make_scratch(n, m)
