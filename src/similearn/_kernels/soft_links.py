"""MPCK-means' assignment step."""

from similearn._utils.typing import Array

from .compiler import kernel


@kernel
def move_rows(
    costs: Array,
    order: Array,
    offsets: Array,
    partners: Array,
    is_must: Array,
    fines: Array,
    labels: Array,
    totals: Array,
) -> int:
    """Give each row of `order` in turn its cheapest cluster, the others held. Returns the moves.

    Row i's links are `offsets[i]:offsets[i + 1]`. `fines[link, h]` is what a cannot-link costs
    inside cluster h, and what a must-link costs for each end in h once it is split; one column
    serves all the clusters. A label of -1 is a row that is not placed yet.
    """
    n_moves, n_clusters, step = 0, len(totals), min(1, fines.shape[1] - 1)
    for row in order:
        for h in range(n_clusters):
            totals[h] = costs[row, h]
        for link in range(offsets[row], offsets[row + 1]):
            theirs = labels[partners[link]]
            if theirs >= 0 and is_must[link]:
                for h in range(n_clusters):
                    if h != theirs:
                        totals[h] += fines[link, h * step] + fines[link, theirs * step]
            elif theirs >= 0:
                totals[theirs] += fines[link, theirs * step]
        best = max(labels[row], 0)
        for h in range(n_clusters):
            if totals[h] < totals[best]:
                best = h
        n_moves += best != labels[row]
        labels[row] = best
    return n_moves
