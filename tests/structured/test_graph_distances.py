"""`Graph`, and its edit distance against enumeration and NetworkX."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import similearn as sl
from similearn import Graph
from similearn.metrics import GraphEditDistance
from support.properties import check_metric
from support.structures import edit_paths, path_cost, random_costs, random_graph


def test_every_source_gives_the_same_graph():
    expected = Graph([[0, 1], [1, 2]], labels="abc", features=[1, 2, 3], edge_features=[0.5, 2])
    matrix = np.array([[0, 0.5, 0], [0.5, 0, 2], [0, 2, 0]])
    named = nx.Graph()
    for name, label, size in zip(("x", (1, 2), 7), "abc", (1, 2, 3), strict=True):
        named.add_node(name, label=label, size=size)
    named.add_weighted_edges_from([("x", (1, 2), 0.5), (7, (1, 2), 2)])
    made = [Graph.from_networkx(named, features="size", edge_features=["weight"])]
    for own in (matrix, matrix.tolist(), sparse.coo_array(matrix)):
        made.append(
            Graph.from_adjacency(own, weighted=True, labels="abc", features=[[1], [2], [3]])
        )
    assert set(made) == {expected}
    assert Graph.from_networkx(named) == Graph([[1, 0], [1, 2]], labels="abc") != expected
    assert len(Graph.from_adjacency(matrix, directed=True).edges) == 4
    assert (len(Graph()), len(Graph([[0, 4]])), len(Graph(n_nodes=2))) == (0, 5, 2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Graph([[0, 1], [1, 3]], labels="abc"), "Edge 1 has the end 3, and there are 3"),
        (lambda: Graph([[0, -1]]), "Edge 0 has the end -1"),
        (lambda: Graph([[0, 1], [0.5, 1]]), "Edge 1 has the end 0.5"),
        (lambda: Graph([[0, 1], [2, 0], [1, 0]]), "Edges 0 and 2 both join"),
        (lambda: Graph([["a", "b"]]), "from_networkx"),
        (lambda: Graph(np.eye(3)), "from_adjacency"),
        (lambda: Graph([[0, 1], [2]]), "pairs of node numbers"),
        (lambda: Graph(labels="ab", features=[1]), "2 nodes, and 1 rows"),
        (lambda: Graph([[0, 1]], edge_labels="xy"), "1 edges, and 2 labels"),
        (lambda: Graph(features=[[0], [np.nan]]), "node 1 contain nan"),
        (lambda: Graph(features=["a"]), "as labels"),
        (lambda: Graph(labels=[[1.0, 2.0]]), "node 0 .* hashed"),
        (lambda: Graph.from_adjacency([[0, 1], [0, 0]]), r"differs at \(0, 1\)"),
        (lambda: Graph.from_adjacency([[0, np.nan], [0, 0]]), r"nan at \(0, 1\)"),
        (lambda: Graph.from_adjacency(np.ones((2, 3))), "square"),
        (lambda: Graph.from_networkx(nx.path_graph(2), labels="atom"), "Node 0 has no attribute"),
        (lambda: Graph.from_networkx(nx.MultiGraph([(0, 1), (0, 1)])), "an edge twice"),
    ],
)
def test_malformed_graphs_are_pointed_at(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def costs_and_metric(rng, **options):
    tables, weights = (random_costs(rng, "abc"), random_costs(rng, "xy")), (0.7, 1.3)

    def cost(kind, ours, theirs):
        apart = np.linalg.norm(ours[1] - theirs[1]) if ours and theirs else 0
        return tables[kind][(ours or [""])[0], (theirs or [""])[0]] + weights[kind] * apart

    return cost, GraphEditDistance(*tables, feature_weight=0.7, edge_feature_weight=1.3, **options)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("method", ["exact", "assignment"])
def test_against_enumeration(directed, method):
    rng, n_equal = np.random.default_rng(0), 0
    for trial in range(60):
        cost, metric = costs_and_metric(rng, method=method)
        shape = {"directed": directed, "loops": trial % 2, "width": trial % 3, "density": 0.35}
        x, y = (random_graph(rng, rng.integers(5), **shape) for _ in range(2))
        paths, found = list(edit_paths(x, y)), metric.align(x, y)
        least = min(path_cost(x, y, path, cost) for path in paths)
        edges = {e.query: e.reference for e in found.edge_edits if None not in e[1:3]}
        assert (dict(found.pairs), edges) in paths
        shown = sum(edit.value for edit in found.edits + found.edge_edits)
        assert_allclose(
            [path_cost(x, y, (dict(found.pairs), edges), cost), shown, found.value], metric(x, y)
        )
        assert found.value > least - 1e-9
        n_equal += found.value < least + 1e-9
    assert n_equal == 60 if method == "exact" else n_equal > 50


def as_networkx(graph):
    made = nx.DiGraph() if graph.directed else nx.Graph()
    made.add_nodes_from((v, {"label": label}) for v, label in enumerate(graph.labels))
    for ends, label in zip(graph.edges.tolist(), graph.edge_labels, strict=True):
        made.add_edge(*ends, label=label)
    return made


@pytest.mark.parametrize("directed", [False, True])
def test_agrees_with_networkx(directed):
    rng = np.random.default_rng(1)
    for _ in range(12):
        x, y = (
            as_networkx(random_graph(rng, rng.integers(4, 8 - directed), directed=directed))
            for _ in "xy"
        )
        expected = nx.graph_edit_distance(x, y, node_match=dict.__eq__, edge_match=dict.__eq__)
        assert GraphEditDistance()(x, y) == expected


def test_without_edges_the_assignment_is_exact():
    rng = np.random.default_rng(2)
    for _ in range(30):
        a, b = (rng.normal(size=(rng.integers(1, 40), 2)) for _ in range(2))
        gains = np.minimum(np.linalg.norm(a[:, None] - b, axis=2) - 0.6, 0)
        expected = 0.3 * (len(a) + len(b)) + gains[linear_sum_assignment(gains)].sum()
        metric = GraphEditDistance(node_gap=0.3, n_refinements=0)
        assert metric(Graph(features=a), Graph(features=b)) == pytest.approx(expected)


def test_refinement_tightens_the_bound():
    rng = np.random.default_rng(3)
    graphs = [random_graph(rng, rng.integers(7, 11), density=0.3) for _ in range(14)]
    exact = GraphEditDistance(method="exact", max_exact_nodes=10).pairwise(graphs)
    refined, plain = (
        GraphEditDistance(method="assignment", n_refinements=n).pairwise(graphs) for n in (10, 0)
    )
    assert ((exact <= refined) & (refined <= plain)).all()
    assert (refined - exact).mean() < 0.5 * (plain - exact).mean()
    assert not np.diag(plain).any()


@pytest.mark.parametrize("method", ["exact", "assignment"])
def test_properties_search_and_threads(method):
    rng = np.random.default_rng(4)
    largest = 8 if method == "exact" else 20
    graphs = [random_graph(rng, rng.integers(largest), density=0.3) for _ in range(70)]
    metric = GraphEditDistance(method=method)
    assert metric.triangle_inequality == (method == "exact")
    check_metric(metric, graphs[:25])
    values = metric.pairwise(graphs[:30], graphs)
    assert_array_equal(
        GraphEditDistance(method=method, n_jobs=1).pairwise(graphs[:30], graphs), values
    )
    found, rows = sl.top_k(metric, graphs[:30], graphs, k=4)
    assert_array_equal(rows, np.argsort(values, kind="stable")[:, :4])
    assert_array_equal(found, np.sort(values)[:, :4])
    for x, y in zip(graphs[:20], graphs[20:40], strict=True):
        assert sum(
            e.value for e in metric.align(x, y).edits + metric.align(x, y).edge_edits
        ) == metric(x, y)


def test_what_cannot_be_done_is_refused(monkeypatch):
    small, large = nx.path_graph(3), nx.path_graph(300)
    with pytest.raises(ValueError, match=r"300 nodes.*max_exact_nodes=9.*'assignment'"):
        GraphEditDistance(method="exact").pairwise([small, large])
    with pytest.raises(ValueError, match="14 at most"):
        GraphEditDistance(max_exact_nodes=15)
    assert GraphEditDistance()(small, large) == 2 * 297
    for other, message in ((small.to_directed(), "irected"), (Graph(features=[1]), "features")):
        for sides in ([[small], [other]], [[small, other]]):
            with pytest.raises(ValueError, match=message):
                GraphEditDistance().pairwise(*sides)
    with pytest.raises(ValueError, match="Rescale"):
        GraphEditDistance().pairwise([Graph(features=[1e200])])
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e6")
    with pytest.raises(MemoryError, match="300 and 300 nodes"):
        GraphEditDistance()(large, large)


def test_the_bound_finds_its_way_on_regular_graphs():
    numbers = np.random.default_rng(5).permutation(50)
    ring = Graph(np.c_[np.arange(50), np.roll(np.arange(50), 1)])
    assert GraphEditDistance()(ring, Graph(numbers[ring.edges])) == 0
