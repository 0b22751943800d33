"""The learners of the catalogue that suit some data, the most promising first."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier

from similearn._catalog import LearnerRecord, catalog
from similearn._utils.typing import Items
from similearn._utils.validation import check_vectors
from similearn.constraints import Pairs, TwoSided
from similearn.learners.similarity._sides import TwoSidedLearner

from .items import input_kind
from .plain import PlainMetric, usual_kind
from .supervision import supervision_kind

#: Past `_WIDE` features, the best learners are also tried at this rank; past `_VERY_WIDE`, only so.
_RANK, _WIDE, _VERY_WIDE = 64, 128, 400
_HIGH_PRIORITY = 2
#: Without tasks, sources or domains, these only repeat other learners.
NEED_SIDE_INFORMATION = ("multitask", "adaptation")


@dataclass(frozen=True)
class Needs:
    """What a learner must be able to take."""

    input_kind: str
    supervision: str
    is_sparse: bool
    width: int
    only_similar: bool
    #: Whether queries and references have different widths.
    sides_differ: bool
    #: Whether the rows are non-negative, and all have the same sum.
    are_histograms: bool = False
    #: Whether the rows are sparse or of length 1, so that their angles matter.
    are_documents: bool = False

    @classmethod
    def of(cls, X: Items, y: Any, kind: str | None = None, supervision: str = "auto") -> "Needs":
        """`kind` and `supervision` overrule what X and y seem to be."""
        kind, items = kind or input_kind(X), X.references if isinstance(X, TwoSided) else X
        return cls(
            kind,
            supervision_kind(y, supervision),
            sparse.issparse(items),
            getattr(items, "shape", (0,))[-1] if kind == "vector" else 0,
            isinstance(y, Pairs) and bool(y.similar.all()),
            isinstance(X, TwoSided)
            and kind == "vector"
            and np.shape(X.queries)[1:] != np.shape(X.references)[1:],
            kind == "vector" and _are_histograms(items),
            kind == "vector" and usual_kind(items) == "cosine",
        )

    def are_met_by(self, learner: Any) -> bool:
        description = learner.description
        kinds = {"string" if learner._input_kind == "any" else learner._input_kind}
        kinds |= {*description.also_takes, *["views"] * ("series" in kinds)}  # Both are 3-D arrays.
        kinds |= {"vector"} if self.are_histograms and "histogram" in kinds else set()
        kinds |= {"vector"} if self.are_documents and "document" in kinds else set()
        inner = getattr(learner, "learner", None)
        return (
            self.input_kind in kinds
            and (self.supervision in description.supervision or "none" in description.supervision)
            and (inner is None or self.supervision in inner.description.supervision)
            and not (self.is_sparse and "sparse" in description.exemptions)
            and not (self.only_similar and "one sign" in description.exemptions)
            and (not self.sides_differ or isinstance(learner, TwoSidedLearner))
        )


def _are_histograms(items: Items) -> bool:
    vectors = check_vectors(items, allow_empty=True)
    if not (vectors.shape[0] and vectors.shape[1] > 1 and vectors.min() >= 0):
        return False
    totals = vectors.sum(axis=1)
    return bool(np.ptp(totals) < 1e-3 * totals.max())


def from_catalogue(
    needs: Needs, *, forms: Collection[str] | None, share_units: bool, with_deep: bool
) -> list[Any]:
    """Unfitted learners. With `share_units`, they are first tried without standardising."""
    ranked = [
        entry
        for record in catalog()
        if (forms is None or record.form in forms) and (with_deep or record.family != "deep")
        # A classifier's similarity is learned for its own rule, not for neighbours.
        if not is_classifier(record.cls()) and record.family not in NEED_SIDE_INFORMATION
        for entry in _variants(record, needs, share_units)
    ]
    if needs.input_kind in ("vector", "views") and not (needs.are_documents or needs.sides_differ):
        ranked.insert(0, (4 if share_units else 0, PlainMetric(kind="euclidean")))
        if needs.supervision != "distances" and (forms is None or "cosine" in forms):
            ranked.insert(1, (0, PlainMetric(kind="cosine")))
    return [learner for _, learner in sorted(ranked, key=lambda entry: -entry[0])]


def _variants(record: LearnerRecord, needs: Needs, share_units: bool) -> Iterator[tuple[int, Any]]:
    defaults, usual = record.cls().get_params(deep=False), {}
    settings = list(record.settings)
    is_favoured = record.priority >= _HIGH_PRIORITY
    if "scale" in defaults and needs.input_kind != "string":
        usual["scale"] = None if share_units else "auto"
        if record.priority > _HIGH_PRIORITY and not needs.is_sparse:
            settings.append({"scale": "auto" if share_units else None})
    has_full_rank = defaults.get("n_components", 0) is None and record.form != "cosine"
    if is_favoured and has_full_rank and needs.width > _VERY_WIDE:
        usual["n_components"] = _RANK  # type: ignore[assignment]
    elif is_favoured and has_full_rank and needs.width > _WIDE:
        settings.append({"n_components": _RANK})
    for number, setting in enumerate([{}, *settings]):
        if needs.are_met_by(learner := clone(record.cls(**usual | dict(setting)))):
            yield record.priority - (number > 0), learner


def first_learners(candidates: Sequence[Any], most: int | None) -> list[Any]:
    """Plain metrics are not counted."""
    places = [n for n, one in enumerate(candidates) if not isinstance(one, PlainMetric)]
    return list(candidates if most is None or most >= len(places) else candidates[: places[most]])


def configured(learner: Any, seed: int, n_jobs: int | None) -> Any:
    """A clone that has the race's threads, and its seed unless it has one."""
    learner, own = clone(learner), learner.get_params()
    wanted = {name: seed for name in own if name.endswith("random_state") and own[name] is None}
    return learner.set_params(**wanted | {name: n_jobs for name in own if name.endswith("n_jobs")})
