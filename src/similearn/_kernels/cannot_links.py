"""Putting linked nodes in different clusters at low cost: graph colouring with preferences.

Node v is linked to `others[starts[v]:starts[v + 1]]`, and each link is listed at both of its ends.
`costs[v, c]` is the cost of node v in cluster c. `clashes` is scratch, an integer to a cluster.
"""

from similearn._utils.typing import Array

from .compiler import helper, kernel


@helper
def _best_cluster(
    node: int,
    starts: Array,
    others: Array,
    weights: Array,
    costs: Array,
    labels: Array,
    clashes: Array,
) -> int:
    """The cheapest of the clusters that break least weight; the node's own wins a tie."""
    for cluster in range(len(clashes)):
        clashes[cluster] = 0
    for link in range(starts[node], starts[node + 1]):
        if labels[others[link]] >= 0:
            clashes[labels[others[link]]] += weights[link]
    best = max(labels[node], 0)
    for cluster in range(len(clashes)):
        if clashes[cluster] < clashes[best] or (
            clashes[cluster] == clashes[best] and costs[node, cluster] < costs[node, best]
        ):
            best = cluster
    return int(best)


@kernel
def place_tightest_first(
    starts: Array,
    others: Array,
    weights: Array,
    costs: Array,
    labels: Array,
    clashes: Array,
    order: Array,
    barred: Array,
    n_barred: Array,
    tops: Array,
    entries: Array,
) -> None:
    """DSATUR: fill `labels`, all -1, always placing a node with the most clusters barred to it.

    `barred` (nodes, k) and `n_barred` start at zero. The nodes with b barred clusters wait on a
    stack whose top is `tops[b]`, at first -1; a row of `entries` is a node and the entry under it.
    """
    level = n_entries = n_begun = 0
    while level > 0 or n_begun < len(order):
        if level == 0:
            node = order[n_begun]
            n_begun += 1
        elif tops[level] < 0:
            level -= 1
            continue
        else:
            node, tops[level] = entries[tops[level], 0], entries[tops[level], 1]
        if labels[node] >= 0:
            continue
        cluster = _best_cluster(node, starts, others, weights, costs, labels, clashes)
        labels[node] = cluster
        for link in range(starts[node], starts[node + 1]):
            other = others[link]
            if labels[other] < 0 and not barred[other, cluster]:
                barred[other, cluster] = True
                n_barred[other] += 1
                entries[n_entries, 0], entries[n_entries, 1] = other, tops[n_barred[other]]
                tops[n_barred[other]] = n_entries
                n_entries += 1
                level = max(level, n_barred[other])


@kernel
def break_out(
    starts: Array,
    others: Array,
    pressures: Array,
    costs: Array,
    labels: Array,
    clashes: Array,
    order: Array,
    mirrors: Array,
    suspect: Array,
) -> bool:
    """One sweep of the breakout method; whether a link may still be broken.

    A node with a broken link goes to its best cluster under `pressures`. Links that stay broken
    press harder, until one end gives way. `mirrors[link]` is the same link at its other end.
    """
    unsettled = False
    for node in order:
        if not suspect[node]:
            continue
        suspect[node] = False
        cluster = _best_cluster(node, starts, others, pressures, costs, labels, clashes)
        if clashes[labels[node]] == 0:
            continue
        labels[node] = cluster
        for link in range(starts[node], starts[node + 1]):
            if labels[others[link]] == cluster:
                pressures[link] += 1
                pressures[mirrors[link]] += 1
                unsettled = suspect[node] = suspect[others[link]] = True
    return unsettled


@kernel
def descend(
    starts: Array,
    others: Array,
    weights: Array,
    costs: Array,
    labels: Array,
    clashes: Array,
    tried: Array,
    chained: Array,
    chain: Array,
) -> bool:
    """One sweep of moves that break less weight, or as much at less cost; whether any was made.

    A node moves alone, or with its Kempe chain: the nodes that it reaches within two clusters all
    change sides, which breaks no new link. `tried` (nodes, k) and `chained` start false.
    """
    moved = False
    for node in range(len(labels)):
        cluster = _best_cluster(node, starts, others, weights, costs, labels, clashes)
        moved |= cluster != labels[node]
        labels[node] = cluster
    for node in range(len(labels)):
        for there in range(len(clashes)):
            here = labels[node]
            # A chain that gains has a node that gains, so only those start one.
            if tried[node, there] or costs[node, there] >= costs[node, here]:
                continue
            chain[0], chained[node] = node, True
            length, done, gain, size = 1, 0, 0.0, 0.0
            while done < length:
                member = chain[done]
                done += 1
                gain += costs[member, labels[member]] - costs[member, here + there - labels[member]]
                size += abs(costs[member, labels[member]])
                for link in range(starts[member], starts[member + 1]):
                    other = others[link]
                    if not chained[other] and (labels[other] == here or labels[other] == there):
                        chain[length], chained[other] = other, True
                        length += 1
            for place in range(length):
                member = chain[place]
                opposite = here + there - labels[member]
                chained[member], tried[member, opposite] = False, True
                if gain > 1e-10 * size:
                    labels[member], moved = opposite, True
    return moved
