"""A learner from its name and settings."""

import ast
import difflib
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

import pandas as pd
from sklearn.base import is_classifier

from similearn._catalog import catalog
from similearn._utils.typing import Items
from similearn.tasks import AutoMetric, NeighborsClassifier, PairVerifier
from similearn.tasks.auto.candidates import Needs, configured

from .options import Form, Learning

_FORMS = {
    Form.coordinates: ["mahalanobis", "cosine", "embedding"],
    Form.linear: ["mahalanobis"],
}
#: What the command reads for these kinds of item. Trees are in bracket notation.
_READ_AS = {"histogram": "vector", "document": "vector", "series": "vector", "tree": "string"}
_WORDS = {"none": None, "true": True, "false": False, "inf": float("inf")}


class Task(StrEnum):
    classify = "classify"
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


def class_to_fit(name: str) -> Any:
    cls = class_named(name)
    if cls is not AutoMetric and cls.description.supervision == ("values",):
        raise ValueError(
            f"{cls.__name__} learns from a real target, and the command reads only classes and "
            "constraints. Use it from Python."
        )
    return cls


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
    learner = class_to_fit(learning.method)()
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


def learner_for(learning: Learning, X: Items, y: Any) -> Any:
    learner, needs = check_learning(learning), Needs.of(X, y)
    if not isinstance(learner, AutoMetric):
        check_kind(learner, needs)
    elif needs.input_kind == "vector" and learner.forms is None:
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


def fit_task(task: Task, learner: Any, X: Items, y: Any, learning: Learning) -> Any:
    if task == Task.verify:
        learner = PairVerifier(learner, random_state=learning.seed)
    elif task == Task.classify and not is_classifier(learner):
        if learning.neighbors > (n_labelled := int(pd.notna(y).sum())) > 1:
            raise ValueError(
                f"--neighbors is {learning.neighbors}, and {n_labelled} rows have a label."
            )
        learner = NeighborsClassifier(learner, n_neighbors=learning.neighbors)
    return learner.fit(X, y)
