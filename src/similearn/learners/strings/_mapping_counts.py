"""How often each operation occurs in the fixed mappings of pairs of trees or graphs."""

from typing import Any

import numpy as np
from scipy import sparse

from similearn._utils.parallel import Workers
from similearn._utils.typing import Array, Matrix
from similearn.learners._mappings import MappedPairs
from similearn.metrics.mapping import MappingMetric, feature_rows
from similearn.metrics.strings.operations import Operations

from ._script_counts import Counts


def count_mappings(
    items: list[Any], pairs: Array, base: MappingMetric, symmetric: bool, n_jobs: Any
) -> Counts:
    """With `symmetric`, a row is the mean over both mappings of the pair and their opposites."""
    training = MappedPairs(items, pairs)
    sides, ways = training.sides(base), (1, -1)[: 1 + symmetric]
    with Workers(n_jobs) as workers:
        found = [
            training.scripts(base, sides, training.pairs[:, ::way], workers)[1] for way in ways
        ]
    tables, blocks, lengths = [], [], np.zeros((len(pairs), len(training.codes)))
    for kind, scripts in enumerate(zip(*found, strict=True)):
        codes, features = training.codes[kind], feature_rows(training.items, kind)
        rows = np.concatenate([script.pairs for script in scripts for _ in ways])
        edits = np.hstack([script.codes(codes, codes)[::way] for script in scripts for way in ways])
        operations = Operations(training.alphabets[kind].symbols, edits.T[edits.all(axis=0)])
        seen, columns = np.unique(operations.slots(*edits), return_inverse=True)
        shares = np.full(len(rows), 1 / len(ways) ** 2)
        tables.append((operations, seen))
        blocks.append(sparse.csr_array((shares, (rows, columns)), (len(pairs), len(seen))))
        for script in scripts:
            own = np.bincount(script.pairs, script.lengths(features, features), len(pairs))
            lengths[:, kind] += own / len(ways)
    units = np.array([getattr(base, name, 0) for name in ("feature_weight", "edge_feature_weight")])
    units = units[: len(tables)]
    table: Matrix = sparse.hstack([*blocks, sparse.csr_array(lengths * units)], format="csr")
    return Counts(tables, units, table)
