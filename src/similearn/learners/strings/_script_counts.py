"""How often each operation occurs in the Levenshtein scripts of pairs."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from similearn._kernels.strings.slots import GAP
from similearn._utils.memory import check_memory, cut_by_work
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix
from similearn.metrics.strings.operations import Operations
from similearn.metrics.strings.script import script_work, scripts

from ._base import StringPairs

# The edits of a block are written out in full before they are counted.
_WORK_PER_BLOCK = 1_000_000


class Counts(NamedTuple):
    """`matrix` has a row for each pair, and a column for each slot that occurs, table by table.

    For trees and graphs, each kind of element then has a column for the distances between matched
    features, multiplied by its entry of `units`.
    """

    #: For each kind of element, the operations and the slots of those that occur.
    tables: list[tuple[Operations, Array]]
    units: Array
    matrix: Matrix


def count_scripts(training: StringPairs, symmetric: bool, n_jobs: Any) -> Counts:
    """With `symmetric`, a row is the mean over both scripts of the pair and their opposites."""
    pairs, size = training.pairs.indices, training.alphabet.unseen
    lengths = training.strings.lengths[pairs]
    most_entries = np.minimum(lengths.max(axis=1), size**2).sum() * (1 + 3 * symmetric)
    check_memory(
        40 * most_entries + 100 * len(pairs), f"Counting {len(pairs)} scripts", "Use fewer pairs"
    )

    def count(part: slice) -> Matrix:
        """In column u · size + v."""
        tables, shape = [], (part.stop - part.start, size**2)
        for way in (1, -1)[: 1 + symmetric]:
            edits, starts = scripts(training.strings, pairs[part, ::way])
            for u, v in (edits.T, edits.T[::-1])[: 1 + symmetric]:
                entries = np.ones(len(u)), u * np.int64(size) + v, starts.copy()
                tables.append(sparse.csr_array(entries, shape))
                tables[-1].sum_duplicates()
        return sum(tables[1:], tables[0]) / len(tables)

    work = script_work(*lengths.T)
    with Workers(n_jobs) as workers:
        blocks = workers.map(count, cut_by_work(work, _WORK_PER_BLOCK), 10 * work.sum())
        counts = sparse.vstack(list(blocks), format="csr")
    keys = np.unique(counts.indices)
    entries = counts.data, keys.searchsorted(counts.indices), counts.indptr
    codes = np.column_stack(np.divmod(keys, size))
    operations = Operations(training.alphabet.symbols, codes[(codes != GAP).all(axis=1)])
    matrix = sparse.csr_array(entries, (len(pairs), len(keys)))
    return Counts([(operations, operations.slots(*codes.T))], np.empty(0), matrix)
