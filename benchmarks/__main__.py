"""Time similearn and its peers in turn, each fit in a new process, and print Markdown tables."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

import numpy as np

from . import (
    accuracy,
    adaptation,
    adapter,
    auto,
    chain_codes,
    classifiers,
    cluster,
    clustering,
    colour,
    datasets,
    descriptors,
    documents,
    drop_in,
    edit_speed,
    encoder,
    faces,
    growth,
    highdim,
    histograms,
    jsl_speed,
    linkage,
    matching,
    multitask,
    nonlinear,
    online,
    overheads,
    planted_transducer,
    proteins,
    ranking,
    scale,
    scoring,
    semisupervised,
    series,
    spelling,
    structured_speed,
    structures,
    tagging,
    text,
)
from .comparisons import BUILDERS, DATASETS, Entry
from .environments import interpreter
from .tables import print_header, print_row

HEADER = ("data", "library", "seconds", "ratio", "peak MB", "objective", "3-NN error, %")
SPECIAL_SETTINGS = {
    "multitask": multitask,
    "ranking": ranking,
    "semisupervised": semisupervised,
    "adaptation": adaptation,
    "histograms": histograms,
}
APPLICATIONS = {
    "tagging": tagging,
    "descriptors": descriptors,
    "colour": colour,
    "documents": documents,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    suites = [*BUILDERS, "JSL", "accuracy", "clustering", "classifiers"]
    suites += ["adapter", "online", "text", "highdim", "nonlinear", "auto", "matching", "encoder"]
    suites += ["spelling", "edit-speed", "linkage", "chain-codes", "proteins", "planted"]
    suites += [*SPECIAL_SETTINGS, "structures", "series", "structured-speed"]
    suites += ["faces", *APPLICATIONS, "drop-in", "scale", "cluster", "growth", "overheads"]
    with_sets = classifiers, adapter, text, spelling, linkage, chain_codes, proteins, nonlinear
    with_sets += auto, matching, structures, series, drop_in, *SPECIAL_SETTINGS.values()
    with_sets += faces, *APPLICATIONS.values()
    lists = *(suite.SETS for suite in with_sets), *DATASETS.values()
    every_set = sorted(set(accuracy.SETS).union(*lists))
    parser.add_argument("data", type=Path, help="the folder that holds vectors/letter.csv.gz etc.")
    parser.add_argument("--only", nargs="+", choices=suites, default=suites)
    parser.add_argument("--sets", nargs="+", choices=every_set, default=every_set)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--splits", type=int, default=10, help="where the splits are random")
    parser.add_argument("--timeout", type=float, default=300, help="seconds allowed for one fit")
    parser.add_argument("--no-peers", action="store_true", help="run similearn alone")
    parser.add_argument("--environments", type=Path, default=Path(".peers"))
    arguments = parser.parse_args()
    needs_folder = set(arguments.sets) - {"digits", *datasets.BUNDLED}
    if needs_folder and not (arguments.data / "vectors").is_dir():
        parser.error(f"{arguments.data} has no folder 'vectors'; see docs/benchmarks.md")
    if arguments.repeats < 1 or arguments.splits < 2:
        parser.error("--repeats must be at least 1, and --splits at least 2")
    return arguments


def run_once(entry: Entry, method: str, source: Path, options: argparse.Namespace) -> dict | str:
    """The worker's results, or why there are none."""
    target = source.with_name("result.npz")
    python = interpreter(entry.library, options.environments)
    worker = Path(__file__).with_name("worker.py")
    command = [python, "-P", worker, entry.library, method, json.dumps(entry.settings)]
    try:
        done = subprocess.run(
            [*command, source, target], capture_output=True, text=True, timeout=options.timeout
        )
    except subprocess.TimeoutExpired:
        return f"over {options.timeout:g}"
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return "failed"
    with np.load(target) as result:
        return dict(result)


def compare(method: str, name: str, options: argparse.Namespace, scratch: Path) -> None:
    split = datasets.load(name, options.data)
    source = scratch / "input.npz"
    runs: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    failures: dict[str, str] = {}
    for repeat in range(options.repeats):
        comparison = BUILDERS[method](name, split, repeat)
        np.savez(source, X=split.X, y=split.y, **comparison.extra_data)
        if repeat == 0:  # Fills the compile cache, so that no timed process holds the compiler's.
            run_once(comparison.entries[0], method, source, options)
        for entry in comparison.entries:
            label = ", ".join(filter(None, (entry.library, entry.note)))
            if label in failures or (options.no_peers and entry.library != "similearn"):
                continue
            if isinstance(result := run_once(entry, method, source, options), str):
                failures[label] = result
                continue
            objective = comparison.objective(result["factor"]) if entry.same_problem else np.nan
            error = scoring.knn_error(split, result["factor"])
            runs[label].append((float(result["seconds"]), result["peak"] / 1e6, objective, error))

    ours = None
    for label, results in runs.items():
        seconds, peaks, objectives, errors = zip(*results, strict=True)
        ours = ours or median(seconds)
        ratio = "" if label.startswith("similearn") else f"{median(seconds) / ours:.1f}"
        shown = "" if np.isnan(objectives[0]) else f"{mean(objectives):.6g}"
        timing = f"{median(seconds):.3g}", ratio, f"{max(peaks):.0f}"
        print_row(name, label, *timing, shown, f"{mean(errors):.2f}")
    for label, reason in failures.items():
        print_row(name, label, reason, *[""] * 4)
    euclidean = scoring.knn_error(split, np.eye(split.X.shape[1]))
    print_row(name, "Euclidean", *[""] * 4, f"{euclidean:.2f}")


def main() -> None:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        for method in filter(options.only.__contains__, BUILDERS):
            print_header(method, *HEADER, n_text=2)
            for name in filter(options.sets.__contains__, DATASETS[method]):
                compare(method, name, options, Path(scratch))
    with_peers = None if options.no_peers else options.environments, options.repeats
    for title, suite, settings in (
        ("JSL", jsl_speed, ()),
        ("accuracy", accuracy, (options.splits,)),
        ("clustering", clustering, (options.splits,)),
        ("classifiers", classifiers, ()),
        ("adapter", adapter, with_peers),
        ("text", text, ()),
        ("nonlinear", nonlinear, ()),
        ("auto", auto, (options.repeats,)),
        ("matching", matching, with_peers),
        ("encoder", encoder, ()),
        ("spelling", spelling, ()),
        ("edit-speed", edit_speed, with_peers),
        ("linkage", linkage, ()),
        ("chain-codes", chain_codes, ()),
        ("proteins", proteins, ()),
        *((title, suite, (options.splits,)) for title, suite in SPECIAL_SETTINGS.items()),
        ("structures", structures, (options.splits,)),
        ("series", series, ()),
        ("structured-speed", structured_speed, with_peers),
        ("faces", faces, (options.splits,)),
        *((title, suite, ()) for title, suite in APPLICATIONS.items()),
        ("drop-in", drop_in, (with_peers[0], options.splits)),
    ):
        names = [name for name in suite.SETS if name in options.sets]
        if title in options.only and names:
            suite.report(names, options.data, *settings)
    for title, suite in (("online", online), ("highdim", highdim), ("planted", planted_transducer)):
        if title in options.only:
            suite.report(options.repeats)
    if "scale" in options.only:
        scale.report()
        scale.report_search()
    if "cluster" in options.only:
        cluster.report()
    if "growth" in options.only:
        growth.report()
    if "overheads" in options.only:
        print_header("Overheads", "step", "seconds", n_text=1)
        for step, seconds in overheads.measure():
            print_row(step, f"{seconds:.3g}")


if __name__ == "__main__":
    main()
