"""Random trees and graphs, and their edit distances by plain enumeration."""

from functools import cache
from itertools import combinations, permutations, product

import numpy as np

import similearn as sl
from similearn.metrics.trees.encoding import Nodes, by_depth, in_postorder


def random_tree(rng, size, labels="abc"):
    """Its nodes are numbered in no order."""
    numbers, children = rng.permutation(size), [[] for _ in range(size)]
    for node in range(1, size):
        siblings = children[numbers[rng.integers(max(0, node - 4), node)]]
        siblings.insert(rng.integers(len(siblings) + 1), numbers[node])
    return sl.Tree([labels[k] for k in rng.integers(len(labels), size=size)], children)


def chain(labels):
    return sl.Tree(labels, [[node + 1] for node in range(len(labels) - 1)] + [[]])


def nested(tree, node=None):
    node = tree.root if node is None else node
    return (tree.labels[node], *(nested(tree, child) for child in tree.children[node]))


@cache
def forests(size, labels):
    """Every forest of this many nodes, as a tuple of nested tuples."""
    if not size:
        return [()]
    return [
        ((label, *below), *rest)
        for first in range(size)
        for label, below, rest in product(
            labels, forests(first, labels), forests(size - 1 - first, labels)
        )
    ]


def encode_forests(metric, some):
    """A forest is what hangs from the extra root, so a tree's own root can play that part."""
    nodes = Nodes.of(
        [sl.Tree.from_nested(("top", *forest)) for forest in some], metric.operations.alphabet
    )
    codes, kept = np.where(nodes.depths == 1, 0, nodes.codes), nodes.depths > 0
    starts = nodes.starts - np.arange(len(nodes.starts))
    nodes = Nodes(
        codes[kept], nodes.numbers[kept], nodes.sizes[kept], nodes.depths[kept] - 1, starts
    )
    return (by_depth if isinstance(metric, sl.metrics.StochasticSelkow) else in_postorder)(nodes)


def orders(tree):
    """The nodes in preorder and in postorder, and each one's parent."""
    before, after, parents = [], [], {tree.root: None}

    def visit(node):
        before.append(node)
        for child in tree.children[node]:
            parents[child] = node
            visit(child)
        after.append(node)

    visit(tree.root)
    return before, after, parents


def tai_mappings(x, y, top_down=False):
    """The matchings that keep both orders. With `top_down`, the parents must match too."""
    (before_x, after_x, parents_x), (before_y, after_y, parents_y) = orders(x), orders(y)
    for size in range(min(len(x), len(y)) + 1):
        for ours, theirs in product(combinations(before_x, size), combinations(before_y, size)):
            match = dict(zip(ours, theirs, strict=True))
            if [match[v] for v in after_x if v in match] != [w for w in after_y if w in theirs]:
                continue
            above = match | {None: None}
            if not top_down or all(
                above.get(parents_x[v], -1) == parents_y[match[v]] for v in ours
            ):
                yield match


def label_edits(ours, theirs, match):
    """ "" is the gap."""
    edits = [(label, theirs[match[v]] if v in match else "") for v, label in enumerate(ours)]
    return edits + [("", label) for w, label in enumerate(theirs) if w not in match.values()]


def random_costs(rng, labels, symmetric=False):
    """They obey no triangle inequality, and matches are not free."""
    table = rng.uniform(0.2, 2, (len(labels) + 1,) * 2) ** 2
    table = (table + table.T if symmetric else table) * (1 - 0.9 * np.eye(len(table)))
    symbols = ["", *labels]
    return {(u, v): table[i, j] for (i, u), (j, v) in product(enumerate(symbols), repeat=2)}


def random_graph(rng, size, *, directed=False, loops=False, width=0, density=0.45):
    slots = product(range(size), repeat=2)
    edges = [
        (a, b) if directed or rng.random() < 0.5 else (b, a)
        for a, b in slots
        if (a < b or (directed and a > b) or (loops and a == b)) and rng.random() < density
    ]
    return sl.Graph(
        edges,
        labels=rng.choice(list("abc"), size),
        edge_labels=rng.choice(list("xy"), len(edges)),
        features=rng.normal(size=(size, width)),
        edge_features=rng.normal(size=(len(edges), width // 2)),
        directed=directed,
    )


def edit_paths(x, y):
    """Each is the matches of the nodes and of the edges. Edges match only if their ends do."""
    numbers = {tuple(ends): f for f, ends in enumerate(y.edges.tolist())}
    numbers |= {} if y.directed else {ends[::-1]: f for ends, f in numbers.items()}
    for size in range(min(len(x), len(y)) + 1):
        for ours, theirs in product(
            combinations(range(len(x)), size), permutations(range(len(y)), size)
        ):
            nodes = dict(zip(ours, theirs, strict=True))
            images = [
                (e, (nodes.get(a), nodes.get(b))) for e, (a, b) in enumerate(x.edges.tolist())
            ]
            possible = [(e, numbers[ends]) for e, ends in images if ends in numbers]
            for count in range(len(possible) + 1):
                for edges in combinations(possible, count):
                    yield nodes, dict(edges)


def path_cost(x, y, path, cost):
    """`cost(kind, ours, theirs)` takes (label, features), or None for the gap."""
    total = 0.0
    for kind, match in enumerate(path):
        ours, theirs = (
            list(
                zip(*((g.labels, g.features), (g.edge_labels, g.edge_features))[kind], strict=True)
            )
            for g in (x, y)
        )
        total += sum(cost(kind, a or None, b or None) for a, b in label_edits(ours, theirs, match))
    return total


@cache
def warping_paths(n, m):
    if n == m == 1:
        return [((0, 0),)]
    sources = [(i, j) for i, j in ((n - 1, m), (n, m - 1), (n - 1, m - 1)) if i and j]
    return [(*path, (n - 1, m - 1)) for source in sources for path in warping_paths(*source)]
