"""`similearn report`."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer
from scipy.special import ndtri

import similearn
from similearn._utils.extras import import_extra
from similearn._utils.items import take
from similearn.bounds import Certificate
from similearn.bounds.overlap import has_seen
from similearn.cli.dataset import load_dataset
from similearn.cli.learners import check_learning
from similearn.cli.model import Model, learner_of, race_of
from similearn.cli.options import Columns, Json, Learning, NewColumns, Reading, Supervision, option
from similearn.cli.page import examples, pictures
from similearn.cli.page.trial import Trial, fresh_trial, saved_trial
from similearn.cli.results import check_output, print_json, say
from similearn.io.writers import write_bytes
from similearn.tasks import NeighborsRegressor
from similearn.tasks.auto.plain import name_of
from similearn.tasks.auto.scores import Estimate

_Z = float(ndtri(0.975))
_MOST_FEATURES, _LEADERS = 15, 8
_UNFIT = "The report takes labels, pairs or triplets. For the rest, use `similearn compare`."
_FILES = "A data file; or a model file, and then rows that it has not seen."


def run(
    paths: Annotated[list[str], typer.Argument(metavar="[MODEL] DATA", help=_FILES)],
    output: Annotated[Path, option("", "FILE", "The page to write.", "--output", "-o")],
    *,
    taught: Supervision,
    learning: Learning,
    columns: Columns,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Write one HTML page on how a metric does on held-out rows, against the baseline.

    Without a model, it fits one as `fit` would, on about two thirds of the data.
    """
    if len(paths) > 2 or (len(paths) == 1 and paths[0].lower().endswith(".slm")):
        raise ValueError("Name a data file; or a model file, and then one of held-out rows.")
    if taught.target or taught.distances:
        raise ValueError(_UNFIT)
    check_output(output, *paths, *taught.files)
    jinja, _ = (import_extra(module, "plot", "The report") for module in ("jinja2", "matplotlib"))
    check_learning(learning)
    if len(paths) == 1:
        trial = fresh_trial(load_dataset(paths[0], reading, columns, taught), columns, learning)
        last = trial.model
    else:
        chosen = (
            replace(learning, seed=0, neighbors=3),
            replace(columns, id=None, missing=None, encoder=None),
        )
        if chosen != (Learning(), Columns()):
            raise ValueError("A saved model has its method and its columns. Leave out those flags.")
        fitted = Model(Path(paths[0]), NewColumns(columns.id, columns.missing, columns.encoder))
        if taught == Supervision():
            if isinstance(fitted.last, NeighborsRegressor):
                raise ValueError(_UNFIT)
            taught = Supervision(label=fitted.source.get("label"))
        dataset = load_dataset(paths[1], reading, columns, taught, fitted.source.get("id"))
        trial, last = saved_trial(fitted, dataset, learning), fitted.last
    certificate, shares = trial.certificate(), examples.influences(trial, learning.seed)
    found = _findings(trial, last, certificate) | {"features": shares[:_MOST_FEATURES].to_dict()}
    board = getattr(race_of(last), "leaderboard_", None)
    environment = jinja.Environment(
        autoescape=True, undefined=jinja.StrictUndefined, trim_blocks=True
    )
    template = files("similearn.cli.page").joinpath("report.html.jinja").read_text("utf-8")
    page = environment.from_string(template).render(
        found,
        bound=isinstance(certificate, Certificate) and pictures.of_bound(certificate),
        influence=len(shares) and pictures.of_influences(shares[:_MOST_FEATURES]),
        pictures=list(pictures.of_metric(trial)),
        neighbours=examples.neighbours(trial, learning.seed),
        race=board is not None and board[board.last_round > 0][:_LEADERS].to_dict("records"),
        notes=trial.notes,
        version=similearn.__version__,
    )
    write_bytes(page.encode(errors="replace"), output)
    if as_json:
        print_json({"output": str(output), **found})
    else:
        say(found["verdict"], found["certificate"]["text"], f"Wrote {output}.")


def _findings(trial: Trial, last: Any, certificate: Certificate | str) -> dict[str, Any]:
    estimates, n_tests = trial.scores()
    scores = {name: _interval(found, n_tests, name == "gain") for name, found in estimates.items()}
    stated: dict[str, Any] = {"text": str(certificate)}
    if isinstance(certificate, Certificate):
        names = "error_bound", "empirical", "delta", "is_estimate", "vacuous", "assumptions"
        stated |= {name: getattr(certificate, name) for name in names}
    race, measure = race_of(last), trial.exam.measure
    before, after = (f"{100 * scores[name]['value']:.1f} %" for name in ("baseline", "learned"))
    if race is not None and race.kept_baseline_:
        verdict = f"No learner clearly beat the baseline, whose held-out {measure} is {after}."
    else:
        gain = scores["gain"]
        word = "better" if gain["low"] > 0 else "worse" if gain["high"] < 0 else None
        verdict = f"The held-out {measure} is {after}, against the baseline's {before}: " + (
            f"clearly {word}." if word else "these rows cannot tell the two apart."
        )
    if has_seen(trial.model, take(trial.exam.X, trial.held)):
        verdict += " But the data repeats training rows, so the scores are too high."
    return {
        "data": Path(trial.dataset.table.name).name,
        "n_rows": len(trial.dataset.y),
        "supervision": trial.dataset.supervision,
        "method": name_of(learner_of(last)),
        "baseline_name": name_of(trial.baseline),
        "measure": measure,
        "design": trial.design,
        "n_tests": n_tests,
        "scores": scores,
        "verdict": verdict,
        "certificate": stated,
    }


def _interval(found: Estimate, n_tests: int, is_gain: bool) -> dict[str, float]:
    """Wilson's for a share; either way it keeps a width where every test has the same mark."""
    value, pull = found.value, _Z**2 / n_tests
    centre = value if is_gain else (value + pull / 2) / (1 + pull)
    width = (_Z**2 * found.standard_error**2 + pull**2 / 4) ** 0.5 / (1 if is_gain else 1 + pull)
    low, high = max(centre - width, -1.0 if is_gain else 0.0), min(centre + width, 1.0)
    return {"value": value, "standard_error": found.standard_error, "low": low, "high": high}
