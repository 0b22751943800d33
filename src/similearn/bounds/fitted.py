"""What the training-sample bounds ask of any fitted model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import plain_settings
from similearn._utils.typing import Items
from similearn._utils.validation import check_count
from similearn.learners.classifiers.guo_ying import GuoYing
from similearn.learners.classifiers.jsl import JSL
from similearn.learners.classifiers.sllc import SLLC
from similearn.learners.mahalanobis.regularized_pair import RegularizedPairMetric
from similearn.learners.strings.gesl import GESL
from similearn.metrics import Metric
from similearn.search.resolve import resolve_metric, unwrap
from similearn.tasks import SimilarityClassifier

from .overlap import preparation_has_seen
from .sample import Sample

_FROZEN = "The pipeline's earlier steps were fitted on other items."
_FUNCTIONS = {
    RegularizedPairMetric: "bounds.uniform",
    GESL: "bounds.uniform",
    SLLC: "bounds.sllc",
    JSL: "bounds.jsl",
    GuoYing: "bounds.rademacher",
    SimilarityClassifier: "bounds.similarity_classifier",
}


@dataclass(frozen=True)
class Fitted:
    """A model out of its wrappers, and the sample as it reaches the model.

    Attributes
    ----------
    read_off : tuple of str
        What was taken from the sample, and should have been fixed beforehand.
    n_settings : int
        Among how many models this one was chosen.
    assumptions : tuple of str
        What the wrappers add to those of the theorem.
    """

    model: Any
    sample: Sample
    read_off: tuple[str, ...]
    n_settings: int
    assumptions: tuple[str, ...]

    @classmethod
    def of(
        cls,
        wrapped: Any,
        X: Items,
        y: Any,
        theorem: str,
        covered: tuple[Any, ...],
        n_settings: int,
        sample_info: Items = None,
    ) -> Self:
        """Refuse a model that `theorem` does not cover, and name what does."""
        preparation, model = unwrap(wrapped)
        if not issubclass(type(model), covered):
            raise TypeError(_why_not_covered(model, theorem, covered))
        sample = Sample.of(resolve_metric(wrapped, X)[1], y, model, sample_info)
        now = plain_settings(model)
        if changed := [name for name, value in model.settings_.items() if now[name] != value]:
            raise ValueError(f"{changed[0]} has changed since the fit. Fit the model again.")
        read_off, n_tried = list(model.read_off_sample_), 1
        steps = [step for part in preparation for _, step in part.steps]
        steps = [step for step in steps if not (step is None or isinstance(step, str))]
        if not all(isinstance(step, FrozenEstimator) for step in steps) or (
            preparation_has_seen(preparation, X)
        ):
            read_off.append("the pipeline's preprocessing")
        for search in _searches(wrapped):
            n_tried *= len(search.cv_results_["params"])
            if not isinstance(search, GridSearchCV | RandomizedSearchCV):
                read_off.append("the settings that the search tried")
        n_tried *= check_count(n_settings, "n_settings")
        return cls(model, sample, tuple(read_off), n_tried, (_FROZEN,) if steps else ())

    def also_read_off(self, phrase: str) -> Self:
        return replace(self, read_off=(*self.read_off, phrase))

    def reasons(self, unused: Iterable[str] = ()) -> list[str]:
        """Why the result is an estimate, if it is. The theorem has no need of what is `unused`."""
        phrases = [phrase for phrase in dict.fromkeys(self.read_off) if phrase not in unused]
        if not phrases:
            return []
        listed = ", ".join([*phrases[:-2], " and ".join(phrases[-2:])])
        return [f"{listed} came from the sample, where the theorem needs a choice made beforehand"]

    def check_objective(self, recomputed: float) -> None:
        """Stability is a property of the fit on the very sample."""
        if not np.isclose(recomputed, self.model.objective_, rtol=1e-7, atol=1e-9):
            raise ValueError(
                f"Stability needs the sample that the model was fitted on, and the objective here "
                f"is {recomputed:.9g}, not the fitted {self.model.objective_:.9g}. Pass the "
                "training sample; for held-out items, use similearn.certify."
            )


def check_minimiser_norm(norm: float, limit: float, gap: float, alpha: float) -> None:
    """Strong convexity keeps a fit within √(gap/λ) of the minimiser, whose norm is limited."""
    if norm > (limit + np.sqrt(gap / alpha)) * (1 + 1e-6):
        raise ValueError(
            f"The fitted norm is {norm:.4g}, but no minimiser's exceeds {limit:.4g}, so stability "
            "does not apply. Fit the model again, or use the uniform bound."
        )


def _why_not_covered(model: Any, theorem: str, covered: tuple[Any, ...]) -> str:
    if hasattr(model, "fit") and not isinstance(model, type):
        check_is_fitted(model)
    own = next((name for kind, name in _FUNCTIONS.items() if isinstance(model, kind)), None)
    if own:
        cure = f". Use {own}, or"
    elif isinstance(getattr(model, "learner_", None), covered):
        cure = ". Pass its learner_, or use"
    elif isinstance(model, Metric):
        cure = ". Pass the learner itself, or use"
    else:
        cure = ", and not for mined or sampled constraints. Use"
    return (
        f"bounds.{theorem} is stated for the objective of "
        f"{' or '.join(kind.__name__ for kind in covered)}, not for {type(model).__name__}{cure} "
        "similearn.certify on held-out items, which covers any model."
    )


def _searches(model: Any) -> list[Any]:
    if isinstance(model, FrozenEstimator | Pipeline):
        return _searches(model[-1] if isinstance(model, Pipeline) else model.estimator)
    return [model, *_searches(model.best_estimator_)] if hasattr(model, "best_estimator_") else []
