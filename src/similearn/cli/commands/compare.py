"""`similearn compare`."""

import warnings
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from typing import Annotated, Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import StratifiedKFold

from similearn._catalog import catalog
from similearn._utils.items import take
from similearn._utils.progress import Report, progress_bar
from similearn._utils.timing import OutOfTimeError, time_limit
from similearn.cli.dataset import declared_kind, load_dataset
from similearn.cli.files import BUNDLED
from similearn.cli.learners import check_kind, class_named, needs_of
from similearn.cli.messages import note
from similearn.cli.options import (
    Columns,
    Json,
    Names,
    Neighbors,
    Reading,
    Seed,
    Supervision,
    file_argument,
    option,
)
from similearn.cli.results import print_json, print_table, say
from similearn.tasks import AutoMetric, PlainMetric
from similearn.tasks.auto.candidates import NEED_SIDE_INFORMATION, Needs, configured
from similearn.tasks.auto.exams import Exam, Fold, LabelExam
from similearn.tasks.auto.plain import name_of, usual_kind
from similearn.tasks.auto.supervision import exam_for

_SPECIAL_FAMILIES = ("nonlinear", "deep", "local", "ranking", "semisupervised", "histogram")
_PLAIN = {"standardised": ("euclidean", "standardised"), "cosine": ("euclidean", "cosine")}
_METHOD = "A learner, auto or all; repeat for more. By default, the general linear ones."


@dataclass
class Result:
    method: str
    #: "neighbors", or "own" for a classifier, whose similarity is not learned for k-NN.
    rule: str
    #: One less the score.
    error: float | None = None
    standard_error: float | None = None
    fit_seconds: float | None = None
    #: Why there is no score.
    failure: str | None = None


def run(
    data: Annotated[str, file_argument(f"A file, or one of {', '.join(BUNDLED)}.")],
    *,
    taught: Supervision,
    method: Annotated[Names, option("Learning", "NAME", _METHOD)] = None,
    folds: Annotated[int, option("Learning", "N", "Of cross-validation.", min=2, max=20)] = 5,
    neighbors: Neighbors = 3,
    seed: Seed = 0,
    scale: Annotated[
        bool, option("Learning", None, "Let learners standardise the columns.")
    ] = True,
    seconds: Annotated[
        float, option("Learning", "SECONDS", "For each method.", "--time-limit", min=0)
    ] = 60,
    columns: Columns,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Compare the held-out error of the plain metrics and of each learner.

    The columns are prepared once, from all the rows but without their labels.
    """
    named = [class_named(name) for name in method or () if name != "all"]
    if find_spec("torch") is None and any(_family(cls) == "deep" for cls in named):
        raise ImportError("The deep learners need PyTorch: install similearn with its torch extra.")
    dataset = load_dataset(data, reading, columns, taught)
    X = dataset.encoded(columns)[1]
    exam = exam_for(X, dataset.y, neighbors, folds, seed, declared_kind(dataset.y))
    classes = _classes(named, method is None, "all" in (method or ()), needs_of(X, dataset.y))
    learners = {
        name_of(plain): plain
        for plain in (PlainMetric(kind=k) for k in _PLAIN.get(usual_kind(X), [usual_kind(X)]))
    }
    for cls in classes:
        wanted: dict[str, Any] = {} if scale else {"scale": None}
        wanted |= {"time_budget": 0.8 * seconds / folds, "supervision": declared_kind(dataset.y)}
        accepted = wanted.keys() & cls().get_params()
        learners[cls.__name__] = configured(cls(**{n: wanted[n] for n in accepted}), seed, -1)
    parts = _folds(exam, folds, seed)
    with progress_bar("Comparing", len(learners) * len(parts), show=True) as report:
        results = [_score(*named, exam, parts, seconds, report) for named in learners.items()]
    if all(result.failure for result in results):
        raise ValueError(f"Nothing could be scored: {results[0].failure}")
    measure = f"1 - {exam.measure}".removeprefix("1 - 1 - ")
    measure = f"{neighbors}-NN error" if isinstance(exam, LabelExam) else measure
    if as_json:
        summary = {"data": data, "folds": len(parts), "neighbors": neighbors, "seed": seed}
        print_json(summary | {"measure": measure, "results": list(map(asdict, results))})
        return
    width = f"{X.shape[1]} features" if hasattr(X, "shape") else "strings"
    say(f"{data}: {len(dataset.y)} rows, {width}, {dataset.supervision}")
    say(f"{measure} over {len(parts)} held-out folds (± one standard error)")
    print_table(("metric", "error, %", "fit, s"), map(_row, results))
    for result in results:
        if result.failure:
            note(f"{result.method}: {result.failure}")


def _family(cls: Any) -> str:
    return "" if cls is AutoMetric else cls.description.family


def _classes(named: list[Any], usual: bool, every: bool, needs: Needs) -> list[Any]:
    left_out = {
        *NEED_SIDE_INFORMATION,
        *(_SPECIAL_FAMILIES if usual and needs.supervision != "distances" else ()),
    }
    left_out |= set() if find_spec("torch") else {"deep"}
    able = [r.cls for r in catalog() if r.family not in left_out and needs.are_met_by(r.cls())]
    for cls in set(named) - {AutoMetric}:
        check_kind(cls(), needs)
    return list(dict.fromkeys([*(able if usual or every else ()), *named]))


def _folds(exam: Exam, n_folds: int, seed: int) -> list[Fold]:
    """For labels they are scikit-learn's, so that the figures can be had in Python too."""
    if not isinstance(exam, LabelExam) or exam.labels.sizes.max() < n_folds:
        return [exam.fold(number) for number in range(min(n_folds, exam.n_folds))]
    rows, splitter = exam.items, StratifiedKFold(n_folds, shuffle=True, random_state=seed)
    splits = splitter.split(rows, exam.labels.codes[rows])
    return [Fold(rows[train], take(exam.y, rows[train]), rows[test]) for train, test in splits]


def _score(
    name: str, learner: Any, exam: Exam, folds: list[Fold], budget: float, report: Report
) -> Result:
    result = Result(name, "own" if is_classifier(learner) else "neighbors")
    errors, seconds, is_plain = [], list[float](), isinstance(learner, PlainMetric)
    try:
        for number, fold in enumerate(folds, start=1):
            report(f"{name}: fold {number} of {len(folds)}")
            left = np.inf if is_plain else budget - sum(seconds)
            with time_limit(left) as watch, warnings.catch_warnings(action="ignore"):
                model = clone(learner).fit(take(exam.X, fold.rows), fold.y)
            seconds.append(watch.seconds)
            if (marks := exam.marks(model, fold)).weights.any():
                errors.append(1 - marks.estimate().value)
        if len(errors) < 2:
            raise ValueError("The held-out items have too little to score.")
    except OutOfTimeError:
        result.failure = f"It needs over {budget:g} s. Raise --time-limit."
    except (ValueError, TypeError, MemoryError) as error:
        result.failure = str(error)
    else:
        result.error = float(np.mean(errors))
        result.standard_error = float(np.std(errors, ddof=1) / np.sqrt(len(errors)))
        result.fit_seconds = None if is_plain else float(np.median(seconds))
    return result


def _row(result: Result) -> tuple[str, str, str]:
    name = result.method + (", by its own rule" if result.rule == "own" else "")
    if result.error is None or result.standard_error is None:
        return name, "no result", ""
    seconds = "" if result.fit_seconds is None else f"{result.fit_seconds:.3f}"
    return name, f"{100 * result.error:.2f} ± {100 * result.standard_error:.2f}", seconds
