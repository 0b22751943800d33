"""`similearn compare`: the learners beside the Euclidean distance."""

import json
import time
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Annotated, Any, NoReturn

import typer
from rich import box
from rich.console import Console
from rich.table import Table

import similearn as sl
from similearn._utils.progress import progress_bar

DATASETS = ("digits", "iris", "wine", "breast_cancer")
_SLOWER_FAMILIES = ("nonlinear", "deep", "local")


@dataclass(frozen=True)
class Result:
    method: str
    #: "neighbors", or "own" for a classifier, whose similarity is not learned for k-NN.
    rule: str
    error: float
    standard_error: float
    fit_seconds: float | None


def compare(
    data: Annotated[str, typer.Argument(help=f"One of: {', '.join(DATASETS)}.")],
    method: Annotated[
        list[str] | None,
        typer.Option(help="A learner, or 'all'; repeat for more. Default: the linear ones."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, max=20, help="Cross-validation folds.")] = 5,
    neighbors: Annotated[int, typer.Option(min=1, max=50, help="The k of k-NN.")] = 3,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For folds and learners.")] = 0,
    scale: Annotated[bool, typer.Option(help="Let the learners standardise the columns.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Compare held-out k-NN error under the Euclidean distance and each learned metric."""
    if data not in DATASETS:
        _fail(f"Unknown data set {data!r}. Choose from {', '.join(DATASETS)}.")
    learners = _choose_learners(method, random_state=seed, scale="auto" if scale else None)

    from sklearn import datasets

    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    results = list(_cross_validate(X, y, learners, folds, neighbors, seed))
    if as_json:
        summary = {"data": data, "folds": folds, "neighbors": neighbors, "seed": seed}
        typer.echo(json.dumps(summary | {"results": list(map(asdict, results))}, indent=2))
        return
    typer.echo(f"{data}: {len(X)} rows, {X.shape[1]} features, {len(set(y))} classes")
    typer.echo(f"{neighbors}-NN error over {folds} held-out folds (± one standard error)")
    Console().print(_table(results))


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(2)


def _choose_learners(names: list[str] | None, **settings: Any) -> dict[str, Any]:
    records = {
        record.name.lower(): record
        for record in sl.catalog()
        if record.input_kind == "vector" and "labels" in record.supervision
    }
    learners = {}
    if not names:
        names = [name for name, record in records.items() if record.family not in _SLOWER_FAMILIES]
    elif "all" in names:
        has_torch = find_spec("torch") is not None
        able = [name for name, record in records.items() if has_torch or record.family != "deep"]
        names = [*able, *(name for name in names if name != "all")]
    for name in names:
        if (record := records.get(name.lower())) is None:
            choices = ", ".join(record.name for record in records.values())
            _fail(f"Unknown method {name!r}. Choose from {choices}.")
        if record.family == "deep" and find_spec("torch") is None:
            _fail(f"{record.name} needs PyTorch: install similearn with its torch extra.")
        accepted = settings.keys() & record.cls().get_params()
        learners[record.name] = record.cls(**{key: settings[key] for key in accepted})
    return learners


def _cross_validate(
    X: Any, y: Any, learners: dict[str, Any], n_folds: int, k: int, seed: int
) -> Iterator[Result]:
    import numpy as np
    from sklearn.base import is_classifier
    from sklearn.model_selection import StratifiedKFold
    from sklearn.preprocessing import StandardScaler

    folds = list(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(X, y))
    fixed = {
        "Euclidean": lambda X: sl.metrics.Euclidean(),
        "Euclidean, standardised": lambda X: sl.metrics.Mahalanobis(
            factor=1 / StandardScaler().fit(X).scale_
        ),
    }
    n_steps = (len(fixed) + len(learners)) * (n_folds + 1)
    with progress_bar("Comparing", n_steps, show=True) as report:
        for name in (*fixed, *learners):
            report(f"{name}: starting (a first run compiles)")
            if name in learners:
                with warnings.catch_warnings(action="ignore"):  # Keeps compiling out of the times.
                    learners[name].fit(X[::5], y[::5])
            errors, seconds = [], []
            for number, (train, test) in enumerate(folds, start=1):
                began = time.perf_counter()
                if name in fixed:
                    metric = fixed[name](X[train])
                else:
                    metric = learners[name].fit(X[train], y[train]).metric_
                    seconds.append(time.perf_counter() - began)
                if own_rule := name in learners and is_classifier(learners[name]):
                    classifier = learners[name]
                else:
                    classifier = sl.NeighborsClassifier(metric, n_neighbors=k)
                    classifier.fit(X[train], y[train])
                errors.append(1 - classifier.score(X[test], y[test]))
                report(f"{name}: fold {number} of {n_folds}")
            spread = float(np.std(errors, ddof=1) / np.sqrt(n_folds))
            median = float(np.median(seconds)) if seconds else None
            yield Result(
                name, "own" if own_rule else "neighbors", float(np.mean(errors)), spread, median
            )


def _table(results: list[Result]) -> Table:
    table = Table("metric", box=box.SIMPLE)
    table.add_column("error, %", justify="right")
    table.add_column("fit, s", justify="right")
    for result in results:
        table.add_row(
            result.method + (", by its own rule" if result.rule == "own" else ""),
            f"{100 * result.error:.2f} ± {100 * result.standard_error:.2f}",
            "" if result.fit_seconds is None else f"{result.fit_seconds:.3f}",
        )
    return table
