"""The speed of EM, of scoring and of search on words, each on one thread."""

import json
import os
import subprocess
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import similearn as sl
from similearn.metrics.strings.prefix_tree import Candidates

from . import spelling
from .environments import interpreter
from .tables import print_header, print_row

SETS = spelling.SETS
N_WORDS, N_QUERIES, N_PASSES = 100_000, 200, 10


def dictionary(words: np.ndarray, size: int, rng: np.random.Generator) -> list[str]:
    """The words, and made-up ones in which each letter follows two others as it does in a word."""
    followers = defaultdict(list)
    for word in words:
        for at, letter in enumerate(f"{word}$"):
            followers[f"^^{word}"[at : at + 2]].append(letter)
    found, longest = dict.fromkeys(words), max(map(len, words))
    while len(found) < size:
        word = "^^"
        while word[-1] != "$":
            choices = followers[word[-2:]]
            word += choices[rng.integers(len(choices))]
        if len(word) - 3 <= longest:
            found[word[2:-1]] = None
    return rng.permutation(list(found)).tolist()


def timed(function: Callable, *arguments) -> float:
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def in_turn(runs: dict[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """The median of each. They take turns, so that a slow spell of the machine is shared."""
    rounds = [[run() for run in runs.values()] for _ in range(repeats + 1)][1:]
    return dict(zip(runs, map(median, zip(*rounds, strict=True)), strict=True))


def run_peer(library: str, task: dict, environments: Path) -> tuple[float, list]:
    python, script = interpreter(library, environments), Path(__file__).with_name("edit_peer.py")
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "input.json")).write_text(json.dumps(task))
        one_thread = os.environ | {"RAYON_NUM_THREADS": "1"}
        output = subprocess.check_output([python, "-P", script, library, source], env=one_thread)
    return json.loads(output)


def report_em(data: spelling.Misspellings, environments: Path | None, repeats: int) -> None:
    X, y = data.training()

    def per_pass(learner) -> float:
        """A whole fit, with its checks and encoding, over the passes that it made."""
        model = clone(learner).set_params(max_iter=N_PASSES, tol=1e-12, n_jobs=1)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            return timed(model.fit, X, y) / model.n_iter_ / y.n_constraints

    learners = sl.RistadYianilos(), sl.OncinaSebban(), sl.BilenkoMooney()
    runs = {f"`{type(own).__name__}`": lambda own=own: per_pass(own) for own in learners}
    runs["`ConstrainedStateMachine`"] = lambda: per_pass(sl.ConstrainedStateMachine(random_state=0))
    if environments:
        some = np.array(X, object)[y.indices[:: y.n_constraints // 1000]]
        task = {"typed": some[:, 0].tolist(), "meant": some[:, 1].tolist()}
        runs["maxwell"] = lambda: run_peer("maxwell", task, environments)[0] / len(some)
    times = in_turn(runs, repeats)
    print_header("A pass of EM", "", "ms for 1,000 pairs", "ratio", n_text=1)
    for label, seconds in times.items():
        ratio = f"{times['maxwell'] / seconds:,.0f}" if environments and label != "maxwell" else ""
        print_row(label, f"{1e6 * seconds:,.2f}", ratio)


def report_scoring(metrics: dict, queries, words, environments: Path | None, repeats: int) -> None:
    aligned, runs, differences = np.resize(np.array(queries, object), len(words)), {}, {}
    for name, metric in metrics.items():
        runs[f"{name}, `pairwise`"] = lambda m=metric: (
            timed(m.pairwise, queries, words) / len(queries)
        )
        runs[f"{name}, `paired`"] = lambda m=metric: timed(m.paired, aligned, words)
    fixed = metrics["`EditDistance`"]
    costs = [(*symbols, cost) for symbols, cost in fixed.cost_table().stack().items()]
    task = {"queries": queries[::10], "words": list(words), "costs": costs}

    def peer(library: str) -> float:
        seconds, values = run_peer(library, task, environments)
        differences[library] = f"{abs(fixed.pairwise(task['queries'], words) - values).max():.0e}"
        return seconds / len(task["queries"])

    peers = ("weighted-levenshtein", "ocr-stringdist") if environments else ()
    times = in_turn(runs | {library: lambda own=library: peer(own) for library in peers}, repeats)
    columns = "million pairs a second", *(f"over {library}" for library in peers)
    print_header("Scoring", "", *columns, "largest difference", n_text=1)
    for label, seconds in times.items():
        ratios = ("" if label in peers else f"{times[library] / seconds:.0f}" for library in peers)
        print_row(label, f"{len(words) / seconds / 1e6:.3g}", *ratios, differences.get(label, ""))


def search_times(metric, queries: list[str], words: list[str], repeats: int) -> dict[str, float]:
    """The scan is given the dictionary already encoded and sorted, and selects nothing."""
    search = sl.NeighborSearch(metric, n_jobs=1)
    times = {"index": timed(lambda: search.fit(words).kneighbors(queries[:1], 5))}
    candidates = Candidates(metric._encode(words, None, query=False))

    def scan() -> None:
        for first in range(0, len(queries), 10):
            metric._scan(metric._encode(queries[first : first + 10], None, query=True), candidates)

    runs = {
        "scan": lambda: timed(scan),
        "together": lambda: timed(search.kneighbors, queries, 5),
        "singly": lambda: timed(lambda: [search.kneighbors([query], 5) for query in queries]),
    }
    return times | {name: total / len(queries) for name, total in in_turn(runs, repeats).items()}


def report_search(metrics: dict, queries: list[str], words: list[str], repeats: int) -> None:
    columns = "full scan, ms", "search, ms", "ratio", "one call each, ms", "ratio", "index, s"
    print_header(f"The best 5 of {len(words):,} words, for each query", "", *columns, n_text=1)
    for name, (metric, step) in metrics.items():
        times = search_times(metric, queries[::step], words, repeats)
        cells = [f"{1e3 * times['scan']:.3g}"]
        for way in ("together", "singly"):
            cells += f"{1e3 * times[way]:.3g}", f"{times['scan'] / times[way]:.1f}"
        print_row(name, *cells, f"{times['index']:.2g}")


def report(names: list[str], folder: Path, environments: Path | None, repeats: int) -> None:
    data, rng = spelling.read(folder), np.random.default_rng(0)
    report_em(data, environments, repeats)
    queries = rng.choice(data.typed[data.held_out], N_QUERIES, replace=False).tolist()
    learned = sl.OncinaSebban().fit(*data.training()).metric_
    # The peers have no cost for a match.
    costs = learned.cost_table().stack()
    fixed = sl.metrics.EditDistance({(u, v): cost * (u != v) for (u, v), cost in costs.items()})
    metrics = {"`EditDistance`": fixed, "`OncinaSebban`": learned}
    report_scoring(metrics, queries, data.words, environments, repeats)
    searched = {name: (metric, 1) for name, metric in metrics.items()}
    for learner in (sl.BilenkoMooney(), sl.ConstrainedStateMachine(random_state=0)):
        searched[f"`{type(learner).__name__}`"] = learner.fit(*data.training()).metric_, 10
    report_search(searched, queries, dictionary(data.words, N_WORDS, rng), repeats)
