"""Regression trees with vector leaves: finding splits on binned columns, and applying them."""

from numpy import uintp

from similearn._utils.typing import Array

from .compiler import kernel
from .simd import fill, lanes_of, load, store, total


@kernel
def best_splits(
    bins: Array,
    n_bins: Array,
    nodes: Array,
    targets: Array,
    min_leaf: int,
    first: int,
    stop: int,
    gains: Array,
    cuts: Array,
    sums: Array,
    counts: Array,
) -> None:
    """For the features `first:stop` and every node, the cut that lowers the squared error most.

    Row i is in node `nodes[i]`, has the bin `bins[feature, i]`, and its target is one vector.
    Bins up to `cuts[feature, node]` go left. `sums` and `counts` are scratch for the histograms.
    """
    lanes, n_nodes = lanes_of(targets), gains.shape[1]
    for feature in range(first, stop):
        width = n_bins[feature]
        for cell in range(n_nodes * width):
            store(sums, cell * lanes, fill(sums, 0))
            counts[cell] = 0
        for row in range(len(nodes)):
            cell = nodes[row] * width + bins[uintp(feature), row]
            store(sums, cell * lanes, load(sums, cell * lanes) + load(targets, row * lanes))
            counts[uintp(cell)] += 1
        for node in range(n_nodes):
            whole, n_whole = fill(sums, 0), 0
            for cell in range(node * width, (node + 1) * width):
                whole = whole + load(sums, cell * lanes)
                n_whole += counts[cell]
            left, n_left, best, best_cut = fill(sums, 0), 0, 0.0, 0
            for cut in range(width - 1):
                cell = node * width + cut
                if counts[cell]:
                    left, n_left = left + load(sums, cell * lanes), n_left + counts[cell]
                    if min_leaf <= n_left <= n_whole - min_leaf:
                        excess = left - whole * fill(sums, n_left / n_whole)
                        gain = total(excess * excess) * n_whole / (n_left * (n_whole - n_left))
                        if gain > best:
                            best, best_cut = gain, cut
            gains[feature, node], cuts[feature, node] = best, best_cut


@kernel
def add_trees(X: Array, features: Array, thresholds: Array, leaves: Array, out: Array) -> None:
    """Add every tree's leaf to `out`. The trees are complete: node n has 2n + 1 and 2n + 2."""
    n_inner = features.shape[1]
    for tree in range(len(features)):
        for row in range(len(X)):
            node = 0
            while node < n_inner:
                value = X[row, uintp(features[tree, uintp(node)])]
                node = 2 * node + 1 + (value > thresholds[tree, uintp(node)])
            leaf = uintp(node - n_inner)
            for column in range(out.shape[1]):
                out[row, column] += leaves[tree, leaf, column]
