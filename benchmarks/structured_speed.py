"""The speed of the distances on series, trees and graphs beside their peers, on one thread."""

from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from dtaidistance import dtw, dtw_ndim

import similearn as sl
from similearn.metrics import DTW, GraphEditDistance, Selkow, ZhangShasha

from .edit_speed import in_turn, run_peer, timed
from .series import read_series
from .structures import read_graphs, read_trees
from .tables import print_header, print_row

SETS = ("gunpoint", "arrowhead", "japanese_vowels", "glycans_kingdom", "iam_letter_high", "mutag")
N_TREES, N_GRAPHS, N_PEER_PAIRS = 300, 90, 270


def report_warping(names: list[str], folder: Path, repeats: int) -> None:
    """Both fill half of the matrix, and mirror it."""
    columns = "dtaidistance, ms", "`pairwise`, ms", "ratio", "largest difference", "`top_k`, ms"
    print_header("DTW", "data", "band", *columns, n_text=2)
    for name in names:
        X = [np.array(one, float) for one in read_series(name, folder)[2]]
        peer, own = (dtw, [x.ravel() for x in X]) if X[0].shape[1] == 1 else (dtw_ndim, X)
        for band in (None, max(map(len, X)) // 10):
            metric, window = DTW(band, n_jobs=1), None if band is None else band + 1
            theirs = partial(peer.distance_matrix_fast, own, window=window, parallel=False)
            calls = theirs, partial(metric.pairwise, X), partial(sl.top_k, metric, X, k=1, n_jobs=1)
            times = in_turn(dict(enumerate(partial(timed, call) for call in calls)), repeats)
            slow, fast, search = (f"{1e3 * seconds:,.0f}" for seconds in times.values())
            gap = abs(theirs() - metric.pairwise(X)).max()
            ratio = f"{times[0] / times[1]:.1f}"
            print_row(name, str(band or "none"), slow, fast, ratio, f"{gap:.0e}", search)


def report_trees(folder: Path, environments: Path | None, repeats: int) -> None:
    trees = np.random.default_rng(0).permutation(read_trees(folder)[0])[:N_TREES]
    metrics = {"`ZhangShasha`": ZhangShasha(n_jobs=1), "`Selkow`": Selkow(n_jobs=1)}
    runs = {label: partial(timed, own.pairwise, trees, trees) for label, own in metrics.items()}
    task, gaps = {"trees": [(tree.labels, tree.children) for tree in trees]}, {}

    def peer() -> float:
        seconds, values = run_peer("edist", task, environments)
        gaps["`ZhangShasha`"] = f"{abs(ZhangShasha().pairwise(trees) - values).max():.0e}"
        return seconds

    times = in_turn(runs | ({"edist, unit costs": peer} if environments else {}), repeats)
    print_header("Glycans", "", "pairs a second", "ratio", "largest difference", n_text=1)
    for label, seconds in times.items():
        ratio = f"{times['edist, unit costs'] / seconds:.0f}" if label in gaps else ""
        print_row(label, f"{len(trees) ** 2 / seconds:,.0f}", ratio, gaps.get(label, ""))


def as_networkx(graph: sl.Graph) -> nx.Graph:
    made = nx.Graph()
    for node, (label, point) in enumerate(zip(graph.labels, graph.features, strict=True)):
        made.add_node(node, label=label, point=point)
    for ends, label in zip(graph.edges.tolist(), graph.edge_labels, strict=True):
        made.add_edge(*ends, label=label)
    return made


def first_approximation(x: nx.Graph, y: nx.Graph) -> float:
    if len(x.nodes[0]["point"]):
        costs = {"node_subst_cost": lambda a, b: np.hypot(*(a["point"] - b["point"]))}
    else:
        costs = dict.fromkeys(("node_match", "edge_match"), lambda a, b: a["label"] == b["label"])
    return next(nx.optimize_graph_edit_distance(x, y, **costs))


def report_graphs(name: str, folder: Path, repeats: int) -> None:
    """The peer takes a sample of the pairs, on which all the values are compared."""
    rng = np.random.default_rng(0)
    A, B = rng.permutation(read_graphs(name, folder)[0])[: 2 * N_GRAPHS].reshape(2, -1)
    rows, columns = rng.integers(len(A), size=(2, N_PEER_PAIRS))
    pairs = [(as_networkx(a), as_networkx(b)) for a, b in zip(A[rows], B[columns], strict=True)]
    metrics = {
        "assignment": GraphEditDistance(method="assignment", n_jobs=1),
        "assignment, `n_refinements=0`": GraphEditDistance(
            method="assignment", n_refinements=0, n_jobs=1
        ),
    }
    if max(map(len, (*A, *B))) <= 9:
        metrics["exact"] = GraphEditDistance(method="exact", n_jobs=1)

    def peer() -> np.ndarray:
        return np.array([first_approximation(*pair) for pair in pairs])

    runs = {"NetworkX": lambda: timed(peer) / len(pairs)}
    runs |= {k: lambda m=m: timed(m.pairwise, A, B) / len(A) / len(B) for k, m in metrics.items()}
    values = {"NetworkX": peer()} | {k: m.paired(A[rows], B[columns]) for k, m in metrics.items()}
    times, least = in_turn(runs, repeats), np.min(list(values.values()), axis=0)
    titles = "µs a pair", "ratio", "mean distance", "pairs at the least found, %"
    print_header(name, "", *titles, n_text=1)
    for label, seconds in times.items():
        ratio = f"{times['NetworkX'] / seconds:,.0f}" if label in metrics else ""
        quality = (
            f"{values[label].mean():.2f}",
            f"{100 * np.mean(values[label] < least + 1e-9):.0f}",
        )
        print_row(label, f"{1e6 * seconds:,.1f}", ratio, *quality)


def report(names: list[str], folder: Path, environments: Path | None, repeats: int) -> None:
    if series := [name for name in SETS[:3] if name in names]:
        report_warping(series, folder, repeats)
    if "glycans_kingdom" in names:
        report_trees(folder, environments, repeats)
    for name in filter(names.__contains__, SETS[4:]):
        report_graphs(name, folder, repeats)
