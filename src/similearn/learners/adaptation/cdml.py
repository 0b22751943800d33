"""Consistent distance metric learning under covariate shift."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix, Seed
from similearn._utils.validation import check_real, check_weights
from similearn.learners._domains import target_rows
from similearn.learners._embedding import Embedding, OnlyForDistances
from similearn.learners._supervision import random_pairs
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description, MetricLearner, seeded_clone
from similearn.learners.mahalanobis.itml import ITML
from similearn.search.sampling import make_generator

from ._importance import log_density_ratios


class CDML(OnlyForDistances, Embedding, VectorLearner):
    """Any learner of weighted pairs, corrected for a target domain whose rows lie elsewhere.

    Under covariate shift, the domains have the same labels at the same place, but are dense in
    different places. The book's (6.6) weighs each pair of source rows by w(x) w(x'), where w is
    the target's density over the source's. The target rows need no labels; any that have one
    count with a w of 1.

    w is estimated directly, without either density. The paper uses KLIEP for that; here it is the
    odds of a cross-validated kernel logistic regression between the domains. It is then clipped,
    and scaled to a mean of 1 over the source rows.

    Parameters
    ----------
    learner : a learner that takes `Pairs` of vectors, default=ITML()
        It is cloned, and seeded if it has no seed of its own.
    max_ratio : float, default=10.0
        Before the last scaling, w is held between its mean over this and its mean times this. With
        1 the weights are equal, and this is the learner alone.
    n_constraints : int or "auto", default="auto"
        How many pairs to draw from labels, half of them similar. "auto" is ten for each labelled
        row, between 2,000 and 200,000.
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1, beside None and NaN.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns for the estimate of w; and for the default learner.
    random_state : int, RandomState or None
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : metric object
    learner_ : the fitted learner
    importances_ : array of shape (n_samples,)
        w.
    objective_, n_iter_
        The learner's.

    References
    ----------
    Cao, Ni, Sun, Wang and Yang, "Distance metric learning under covariate shift", IJCAI 2011.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.3.2.
    """

    description = Description(
        family="adaptation",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d + n p²) once for p = 200 landmarks, then the learner's",
        reference="Cao, Ni, Sun, Wang and Yang (2011)",
        exemptions=ITML.description.exemptions,
    )

    def __init__(
        self,
        learner: Any = None,
        *,
        max_ratio: float = 10.0,
        n_constraints: int | str = "auto",
        unlabeled_label: Any = None,
        scale: str | None = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.learner = learner
        self.max_ratio = max_ratio
        self.n_constraints = n_constraints
        self.unlabeled_label = unlabeled_label
        self.scale = scale
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, sample_domain: Any = None, importances: Any = None) -> Self:
        """Learn from the rows of both domains, and labels or `Pairs` of the source rows.

        `sample_domain` has an integer for each row: negative for the target domain. Known
        `importances`, one for each row, take the place of it and of the estimate.
        """
        check_real(self.max_ratio, "max_ratio", 1)
        learner = self._new_learner()
        vectors, kind = self._check_fit_input(X, y)
        n_rows = vectors.shape[0]
        rows = np.arange(n_rows)
        if kind == "labels":
            labels = self._partial_labels(y, self.unlabeled_label)
            self._warn_of_small_classes(labels, 2)
            y, rows = random_pairs(labels, self.n_constraints, self.random_state), labels.order

        with progress_bar("CDML", 1, show=self.verbose) as report:
            if importances is not None:
                self.importances_ = check_weights(importances, n_rows, "importances").copy()
            elif (is_target := target_rows(X, sample_domain, n_rows, "CDML")) is None:
                self.importances_ = np.ones(n_rows)
            else:
                self.importances_ = self._estimate(vectors, is_target)
            report("importance weights")
        rows = np.sort(rows)
        self.learner_ = learner.fit(vectors[rows], y._weighted_by_items(self.importances_)[rows])
        self.metric_ = learner.metric_
        self.objective_, self.n_iter_ = learner.objective_, learner.n_iter_
        return self

    def _estimate(self, X: Matrix, is_target: Array) -> Array:
        with Workers(1):
            logs = log_density_ratios(X, is_target, self.scale, make_generator(self.random_state))
        ratios = np.exp(logs[~is_target] - logs[~is_target].max())
        ratios = np.clip(ratios / ratios.mean(), 1 / self.max_ratio, self.max_ratio)
        importances = np.ones(len(logs))
        importances[~is_target] = ratios / ratios.mean()
        return importances

    def _new_learner(self) -> Any:
        given = ITML(scale=self.scale) if self.learner is None else self.learner
        if not (
            isinstance(given, MetricLearner)
            and given.description.input_kind in ("vector", "histogram")
            and "pairs" in given.description.supervision
        ):
            raise TypeError(
                "learner must learn from Pairs of vectors, as similearn.ITML() does; got "
                f"{given!r}. See the supervision of each in similearn.catalog()."
            )
        return seeded_clone(given, self.random_state, verbose=self.verbose)

    @property
    def _takes_sparse(self) -> bool:
        return self.learner is not None  # Which is then the judge.

    def _is_distance(self) -> bool:
        return self.learner is None or hasattr(self.learner, "transform")

    def _coordinates_of(self, X: Matrix) -> Array:
        return np.asarray(self.learner_.transform(X))

    @property
    def _n_features_out(self) -> int:
        return len(self.learner_.get_feature_names_out())
