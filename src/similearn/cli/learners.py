"""A learner from its name and settings."""

import ast
import difflib
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from similearn._catalog import catalog
from similearn._utils.items import take
from similearn._utils.typing import Items
from similearn.constraints import Constraints
from similearn.tasks import AutoMetric, NeighborsClassifier, NeighborsRegressor, PairVerifier
from similearn.tasks.auto.candidates import Needs, configured

from .dataset import declared_kind
from .messages import note
from .options import Form, Learning

_FORMS = {
    Form.coordinates: ["mahalanobis", "cosine", "embedding"],
    Form.linear: ["mahalanobis"],
}
#: What the command reads for these kinds of item. Trees are in bracket notation.
_READ_AS = {"histogram": "vector", "document": "vector", "series": "vector", "tree": "string"}
_MEASURED = {"values": "--target", "distances": "--distances"}
_WORDS = {"none": None, "true": True, "false": False, "inf": float("inf")}


class Task(StrEnum):
    classify = "classify"
    regress = "regress"
    verify = "verify"
    metric = "metric"


def class_named(name: str) -> Any:
    classes = {record.name.lower(): record.cls for record in catalog()}
    classes |= {"auto": AutoMetric, "autometric": AutoMetric}
    if name.lower() not in classes:
        close = difflib.get_close_matches(name.lower(), classes, n=1)
        hint = f"Is it {classes[close[0]].__name__}? " if close else ""
        raise ValueError(f"Unknown method {name!r}. {hint}Choose from `similearn methods`.")
    return classes[name.lower()]


def with_settings(estimator: Any, settings: Sequence[str] | None) -> Any:
    """A value is a Python literal, the name of a learner, or else text."""
    for setting in settings or ():
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as alpha=0.1; got {setting!r}.")
        if (name := name.replace("-", "_")) not in (known := estimator.get_params()):
            raise ValueError(
                f"{type(estimator).__name__} has no parameter {name!r}. It has {', '.join(known)}."
            )
        try:
            value = _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
        except (ValueError, SyntaxError):
            value = class_named(text)() if name == "learner" else text
        estimator.set_params(**{name: value})
    return estimator


def check_learning(learning: Learning) -> Any:
    """The learner, as far as it can be built before the data is read."""
    learner = class_named(learning.method)()
    if isinstance(learner, AutoMetric):
        learner.set_params(
            time_budget=learning.time_budget,
            max_candidates=learning.max_candidates,
            n_neighbors=learning.neighbors,
            random_state=learning.seed,
        )
    elif (learning.time_budget, learning.max_candidates, learning.form) != (
        None,
        None,
        Form.coordinates,
    ):
        raise ValueError(
            "--time-budget, --max-candidates and --form are for the race. Leave out --method."
        )
    learner.set_params(**{"verbose": True} if "verbose" in learner.get_params() else {})
    return with_settings(configured(learner, learning.seed, n_jobs=-1), learning.settings)


def needs_of(X: Items, y: Any) -> Needs:
    return Needs.of(X, y, supervision=declared_kind(y))


def learner_for(learning: Learning, X: Items, y: Any) -> Any:
    learner, needs = check_learning(learning), needs_of(X, y)
    if not isinstance(learner, AutoMetric):
        check_kind(learner, needs)
        return learner
    learner.set_params(supervision=declared_kind(y))
    if needs.supervision == "distances" and learning.form == Form.coordinates:
        return learner  # Their one learner has none.
    if needs.input_kind == "vector" and learner.forms is None:
        learner.set_params(forms=_FORMS.get(learning.form))
    elif learning.form == Form.linear and needs.input_kind != "vector":
        raise ValueError("Strings have no linear metric. Leave out --form.")
    return learner


def check_kind(learner: Any, needs: Needs) -> None:
    taken = _READ_AS.get(learner._input_kind, learner._input_kind)
    if taken not in (needs.input_kind, "any"):
        cure = {"string": " Name their column with --sequence."}.get(taken, "")
        raise ValueError(
            f"{type(learner).__name__} takes items of the kind {learner._input_kind!r}, and these "
            f"are {needs.input_kind}s.{cure} See `similearn methods --input {needs.input_kind}`."
        )
    accepted = learner.description.supervision
    for kind, flag in _MEASURED.items():
        if (kind in accepted) != (kind == needs.supervision) and "none" not in accepted:
            verb = "needs" if kind in accepted else "cannot learn from"
            raise ValueError(
                f"{type(learner).__name__} {verb} {flag}. See `similearn methods --supervision "
                f"{needs.supervision}`."
            )


def task_for(y: Any, wanted: Task | None) -> Task:
    """The usual one for this supervision, unless another is wanted that it allows."""
    if declared_kind(y) == "values":
        allowed = [Task.regress]
    elif isinstance(y, Constraints):
        allowed = [Task.metric] + [Task.verify] * (declared_kind(y) == "auto")
    else:
        allowed = [Task.classify, Task.verify]
    if wanted is not None and wanted not in (Task.metric, *allowed):
        needed = {Task.classify: "labels", Task.regress: "--target"}.get(
            wanted, "labels or --pairs"
        )
        raise ValueError(f"--task {wanted} needs {needed}.")
    return wanted or allowed[0]


def fit_task(task: Task, learner: Any, X: Items, y: Any, learning: Learning) -> Any:
    if task == Task.verify:
        learner = PairVerifier(learner, random_state=learning.seed)
    elif task != Task.metric and not is_classifier(learner):
        if learning.neighbors > (n_labelled := int(pd.notna(y).sum())) > 1:
            raise ValueError(
                f"--neighbors is {learning.neighbors}, and {n_labelled} rows have a label."
            )
        voter = NeighborsClassifier if task == Task.classify else NeighborsRegressor
        learner = voter(learner, n_neighbors=learning.neighbors)
        if task == Task.regress and n_labelled < len(y):
            note(f"{len(y) - n_labelled} rows have no target, and are left out.")
            X, y = take(X, np.flatnonzero(pd.notna(y))), y[pd.notna(y)]
    return learner.fit(X, y)
