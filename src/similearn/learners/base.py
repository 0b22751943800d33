"""What every learner shares: its catalogue record, its supervision and its score."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

import similearn
from similearn._utils.labels import (
    Labels,
    encode_labels,
    is_indicator,
    label_indicator,
    warn_of_minus_one,
)
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import (
    check_count,
    check_features,
    check_option,
    check_real,
    is_auto,
    warn,
)
from similearn.constraints import Constraints
from similearn.constraints.checks import check_supervision
from similearn.evaluation import comparison_accuracy
from similearn.metrics import Metric


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a learner says of itself in `catalog()`.

    Attributes
    ----------
    family : str
    input_kind : str
        What an item is, such as "vector".
    also_takes : tuple of str
        Other kinds of item that it learns on.
    supervision : tuple of str
        What `fit` takes as y, of "labels", "multilabel", "pairs", "triplets", "quadruplets",
        "alignments" (`Pairs` whose values are paths), "distances" (`Pairs` whose values were
        measured), "values" (a real target for each row), "chunks" (ids, of which two may be of one
        class) and "none".
    form : str
        The form of the learned metric.
    global_optimum : bool
        Whether a fit at the default settings reaches the global optimum.
    cost : str
        The time of one iteration, for n rows of d features.
    reference : str
    exemptions : mapping
        Kinds of hard input that the method cannot serve, each with the reason.
    priority : int
        `AutoMetric` tries learners of higher priority first. 3 is for those that most often win.
    settings : tuple of mappings
        Parameters that `AutoMetric` tries besides the defaults, at one less in priority.
    """

    family: str
    input_kind: str
    also_takes: tuple[str, ...] = ()
    supervision: tuple[str, ...]
    form: str
    global_optimum: bool
    cost: str
    reference: str
    exemptions: Mapping[str, str] = field(default_factory=lambda: MappingProxyType({}), hash=False)
    priority: int = 0
    settings: tuple[Mapping[str, Any], ...] = field(default=(), hash=False)

    @property
    def input_kinds(self) -> tuple[str, ...]:
        return self.input_kind, *self.also_takes


class MetricLearner(BaseEstimator):
    """A scikit-learn estimator whose `fit(X, y)` sets `metric_`."""

    description: ClassVar[Description]
    #: The shared counts, such as `n_passes`, that may be "auto".
    _automatic_counts: ClassVar[tuple[str, ...]] = ()
    metric_: Metric

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """The share of comparisons in y that the metric orders correctly (for pairs, the AUC).

        See `similearn.evaluation.comparison_accuracy`.
        """
        return comparison_accuracy(self, X, y, sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "metric_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = "none" not in self.description.supervision
        tags.target_tags.multi_output = "multilabel" in self.description.supervision
        return tags

    @property
    def _input_kind(self) -> str:
        """The description's, unless the parameters allow other items."""
        return self.description.input_kind

    def _check_shared_parameters(self) -> None:
        """Those of the library's shared names that this learner has, whether or not y uses them."""
        given = self.get_params(deep=False)
        for name in ("max_iter", "n_neighbors", "n_impostors", "n_passes"):
            if name in given and not (
                name in self._automatic_counts and is_auto(given[name], name)
            ):
                check_count(given[name], name)
        if "n_constraints" in given and not is_auto(given["n_constraints"], "n_constraints"):
            check_count(given["n_constraints"], "n_constraints", minimum=2)
        if "scale" in given:
            check_option(given["scale"], "scale", ("auto", None))
        if "tol" in given:
            check_real(given["tol"], "tol", closed="neither")

    def _refuse_sparse(self, X: Items, alternative: str) -> None:
        if sparse.issparse(X):
            raise TypeError(
                f"{type(self).__name__} does not take sparse input: "
                f"{self.description.exemptions['sparse']}. {alternative}, reduce X with "
                "TruncatedSVD first, or pass X.toarray()."
            )

    def _record_columns(self, X: Items, *, is_vectors: bool) -> Items:
        """Check vectors and note their columns; for other items, forget those of an earlier fit."""
        if is_vectors:
            return check_features(self, X, reset=True)
        for stale in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        return X

    def _check_supervision(self, X: Items, y: Any) -> str:
        """Which kind y is. If this learner cannot use it, name those that can."""
        name, accepted = type(self).__name__, self.description.supervision
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if isinstance(y, Constraints):
            kind = y.kind
        else:
            kind = "multilabel" if is_indicator(y) else "labels"
        if kind == "pairs" and y.values is not None:
            kind = next((own for own in ("alignments", "distances") if own in accepted), kind)
        if kind == "labels" and "values" in accepted:  # Whole numbers could be either.
            kind = "values"
        if kind not in accepted:
            # The catalogue imports the learners, so it is reached at call time.
            others = [
                record.name
                for record in similearn.catalog()
                if kind in record.supervision and self.description.input_kind in record.input_kinds
            ]
            given = "a two-dimensional (multilabel) y" if kind == "multilabel" else kind
            raise ValueError(
                f"{name} learns from {' or '.join(accepted)}, and {given} cannot be turned into "
                "that without changing the meaning. "
                + (f"Use {', '.join(others)}." if others else "No learner here takes them.")
            )
        check_supervision(X, y)
        return kind

    def _partial_labels(self, y: Any, unlabeled_label: Any) -> Labels:
        """For a learner that uses the unlabelled rows too."""
        labels = encode_labels(y, unlabeled_label)
        labels.require_contrast()
        warn_of_minus_one(labels)
        return labels

    def _encode_labels(self, y: Any, unlabeled_label: Any = None) -> Labels:
        labels = encode_labels(y, unlabeled_label)
        labels.require_contrast()
        self._warn_of_unlabelled(len(labels.codes) - len(labels.order))
        return labels

    def _labels_by_class(
        self, y: Any, needed: int = 2, unlabeled_label: Any = None
    ) -> tuple[Array, Labels]:
        """The labelled rows in class order, and their labels. Warns of classes below `needed`."""
        labels = self._encode_labels(y, unlabeled_label)
        self._warn_of_small_classes(labels, needed)
        return labels.order, Labels(labels.classes, labels.codes[labels.order])

    def _sort_by_label(self, y: Any, kind: str) -> tuple[Array, Matrix]:
        """The labelled rows in class order, and their labels as an indicator matrix."""
        if kind == "labels":
            rows, labels = self._labels_by_class(y)
            return rows, labels.indicator()
        indicator = label_indicator(y)
        rows = np.flatnonzero(np.diff(indicator.indptr))
        uses = indicator.sum(axis=0)
        if uses.max() < 2 or np.all((uses == 0) | (uses == len(rows))):
            raise ValueError(
                "y needs two rows that share a label and two that differ; it has only one class, "
                "or every label is different."
            )
        self._warn_of_unlabelled(indicator.shape[0] - len(rows))
        rows = rows[np.argsort(indicator.indices[indicator.indptr[rows]], kind="stable")]
        return rows, indicator[rows]

    def _warn_of_unlabelled(self, n_rows: int) -> None:
        if n_rows:
            warn(f"{n_rows} rows have no label, and {type(self).__name__} does not use them.")

    def _warn_of_small_classes(self, labels: Labels, needed: int) -> None:
        if len(small := labels.classes[labels.sizes < needed]):
            shown = ", ".join(map(repr, small[:5].tolist())) + (", ..." if len(small) > 5 else "")
            warn(
                f"Fewer than {needed} members in {len(small)} of the classes ({shown}). Their rows "
                "get fewer similar neighbours, and still serve as dissimilar rows for the others."
            )

    def _warn_if_short(self, converged: bool, n_iter: int, max_iter: int) -> None:
        if not converged:
            cure = (
                "Raise max_iter or tol" if n_iter >= max_iter else "Rounding stalled it: raise tol"
            )
            warn(
                f"{type(self).__name__} stopped after {n_iter} iterations without reaching tol. "
                f"{cure}.",
                ConvergenceWarning,
            )


def check_warm_width(last: int, width: int) -> None:
    if last != width:
        raise ValueError(
            f"warm_start needs the {last} features of the last fit, and X has {width}. "
            "Set warm_start=False."
        )


def warn_of_clipping(lengths: Array, radius: float) -> None:
    """A declared radius is meant to hold for nearly every row."""
    if (share := np.mean(lengths > radius * (1 + 1e-6))) > 0.25:
        warn(
            f"{share:.0%} of the rows are longer than radius={radius:g}, and were shortened to it. "
            f"The longest is {lengths.max():.3g}: declare a larger radius."
        )


def seeded_clone(learner: Any, random_state: Seed, *, verbose: bool, **settings: Any) -> Any:
    """For a wrapper: with its seed if the learner has none, and any `settings` that it takes."""
    own = learner.get_params(deep=False)
    settings["verbose"] = verbose or own.get("verbose")
    if own.get("random_state") is None:
        settings["random_state"] = random_state
    return clone(learner).set_params(**{name: settings[name] for name in settings.keys() & own})
