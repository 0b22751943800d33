"""A model and the baseline, with rows that the model has not seen."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from similearn._utils.items import column_names, concatenate, count, take
from similearn._utils.typing import Array, Items
from similearn.bounds import Certificate, certify
from similearn.cli.dataset import Dataset, naming
from similearn.cli.learners import Task, fit_task, learner_for
from similearn.cli.messages import note
from similearn.cli.model import Model
from similearn.cli.options import Columns, Learning
from similearn.constraints import Constraints, Pairs
from similearn.search.resolve import resolve_metric
from similearn.tables import TableEncoder
from similearn.tables.cells import as_text
from similearn.tables.names import listed
from similearn.tasks import NeighborsClassifier, PairVerifier, PlainMetric
from similearn.tasks.auto.exams import Exam, Fold, LabelExam, OrderExam
from similearn.tasks.auto.scores import Estimate, Marks
from similearn.tasks.auto.supervision import exam_for


@dataclass
class Trial:
    """The rows of `exam.X` from `first_row` on are the data file's; the others are the model's."""

    dataset: Dataset
    exam: Exam
    folds: list[Fold]
    #: A fitted task or learner, which takes the rows of `exam.X`.
    model: Any
    baseline: PlainMetric
    encoder: TableEncoder | None
    ids: Array
    #: The rows that the model was fitted on.
    seen: Array
    #: How the rows were split, in words.
    design: str
    first_row: int = 0
    notes: list[str] = field(default_factory=list)
    #: Those of the columns of `exam.X`, if there is no encoder.
    names: list[Any] | None = None

    @property
    def held(self) -> Array:
        return np.unique(np.concatenate([fold.held for fold in self.folds]))

    @property
    def metric(self) -> Any:
        return resolve_metric(self.model)[0]

    def scores(self) -> tuple[dict[str, Estimate], int]:
        """The baseline's, the model's and the paired gain; and the number of tests."""
        plain, learned = (
            Marks.joined([self.exam.marks(model, fold) for fold in self.folds])
            for model in (self.baseline, self.model)
        )
        if len(np.unique(learned.items)) < 2:
            raise ValueError("The held-out rows have too little to score. Give more data.")
        found = {"baseline": plain.estimate(), "learned": learned.estimate()}
        return found | {"gain": learned.gain_over(plain)}, len(learned.items)

    def tests(self) -> tuple[Items, Any]:
        """The held-out items and their supervision."""
        X, y = self.exam.X, self.exam.y
        if not isinstance(y, Constraints):
            return take(X, self.held), take(y, self.held)
        is_held = np.isin(y.indices, self.held)
        tested = y.select(
            is_held.all(axis=1) if isinstance(self.exam, OrderExam) else is_held[:, 0]
        )
        rows = np.unique(tested.indices)
        return take(X, rows), tested[rows]

    def certificate(self) -> Certificate | str:
        """Or why there is none."""
        X, y = self.tests()
        if isinstance(y, Pairs) and y.similar.all():
            return "A certificate needs dissimilar pairs too."
        try:
            is_stratified = isinstance(self.exam, LabelExam) and len(self.seen) > self.first_row
            return certify(self.model, X, y, stratified=is_stratified)
        except ValueError as error:
            return str(error)


def fresh_trial(dataset: Dataset, columns: Columns, learning: Learning) -> Trial:
    """About a third of the supervision is kept from the preparation, the race and the fit."""
    y, n_rows = dataset.y, len(dataset.y)
    exam = exam_for(dataset.raw, y, learning.neighbors, 3, learning.seed)
    fold, encoder = exam.fold(0), dataset.encoder(columns)
    exam.X = dataset.raw if encoder is None else _encoded(dataset, encoder, fold.rows)
    for said in (notes := [] if encoder is None else encoder.notes_):
        note(said)
    X = take(exam.X, fold.rows)
    task = Task.classify if isinstance(exam, LabelExam) else Task.metric
    model = fit_task(task, learner_for(learning, X, fold.y), X, fold.y, learning)
    design = f"It was fitted on {len(fold.rows):,} of the {n_rows:,} rows, and tested on others."
    parts = exam, [fold], model, PlainMetric().fit(X), encoder
    return Trial(dataset, *parts, dataset.ids, fold.rows, design, notes=notes)


def _encoded(dataset: Dataset, encoder: TableEncoder, rows: Array) -> Items:
    """All the rows say what a column is. Only the given ones set its median or its words."""
    others = np.setdiff1d(np.arange(len(dataset.raw)), rows)
    with naming(dataset.table):
        table, roles = encoder._parse(dataset.raw)
        known = encoder._fit_parsed(table.iloc[rows], roles)
        new, notes = encoder._encode(table.iloc[others])
    encoder.notes_ += [f"In the held-out rows: {said}" for said in notes]
    X = concatenate([known, new])
    return take(X, np.argsort(np.r_[rows, others]))


def saved_trial(fitted: Model, dataset: Dataset, learning: Learning) -> Trial:
    """Every row of the data is taken to be new to the model."""
    if "sides" in fitted.source:
        raise ValueError(f"{fitted.path} is an adapter. `similearn adapt` prints its scores.")
    metric, last, y, ids = fitted.metric, fitted.last, dataset.y, dataset.ids
    X, none = fitted.items(dataset.table, dataset.id, unused=[dataset.label]), np.zeros(0, int)
    design = "The model must not have seen these rows, in training or in tuning."
    has_labels = not isinstance(y, Constraints)
    if names := column_names(X):  # They are in order by now.
        X = X.to_numpy()
        for part in (last, fitted.learner):
            vars(part).pop("feature_names_in_", None)
    if has_labels and hasattr(last, "classes_") and hasattr(last, "predict"):
        y = _as_classes(y, last.classes_)
    if has_labels and isinstance(last, NeighborsClassifier):
        own, labels = last.index_.items, last.classes_[last.codes_].astype(object)
        X, seen = concatenate([own, last._keep(X)]), np.arange(count(own))
        exam = exam_for(X, np.r_[labels, y], last.n_neighbors, 2, learning.seed)
        fold = Fold(seen, labels, len(seen) + np.flatnonzero(pd.notna(y)))
        ids = np.r_[fitted.training_ids().astype(object), ids]
        parts = exam, [fold], last, PlainMetric().fit(own), fitted.table_encoder
        return Trial(dataset, *parts, ids, seen, design, len(seen), names=names)
    exam = exam_for(X, y, learning.neighbors, 5, learning.seed)
    folds = [Fold(none, None, exam.items)]
    if has_labels:
        folds = [exam.fold(number) for number in range(exam.n_folds)]
        design += " For k-NN, each row's neighbours come from the other four fifths of them."
    has_own_rule = isinstance(last, PairVerifier) and isinstance(y, Pairs)
    has_own_rule |= has_labels and hasattr(last, "fit") and is_classifier(last)
    models = last if has_own_rule else metric, PlainMetric().fit(X)
    return Trial(
        dataset, exam, folds, *models, fitted.table_encoder, ids, none, design, names=names
    )


def _as_classes(labels: Array, classes: Array) -> Array:
    known = {as_text(name): name for name in classes.tolist()}
    found = np.array([known.get(label) for label in labels], object)
    if pd.isna(found).all():
        raise ValueError(f"No row is of the model's classes, {listed(classes)}.")
    if n_new := np.count_nonzero(pd.isna(found) & pd.notna(labels)):
        note(f"{n_new} rows are of classes that the model does not know, and are not scored.")
    return found
