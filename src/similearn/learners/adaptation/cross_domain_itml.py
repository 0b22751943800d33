"""Information-theoretic metric learning on the pairs that cross two domains."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.labels import Labels
from similearn._utils.progress import following
from similearn._utils.typing import Array, Items, Seed
from similearn.constraints import Pairs
from similearn.learners._domains import crossing, require_common_class, target_rows
from similearn.learners._supervision import count_to_draw, random_pairs
from similearn.learners.base import Description
from similearn.learners.mahalanobis._base import MahalanobisLearner
from similearn.learners.mahalanobis.itml import ITML
from similearn.search.sampling import draw_from_ranges, make_generator


class CrossDomainITML(MahalanobisLearner):
    """`ITML` on pairs of a target row and a source row alone: Saenko's symmetric adaptation.

    It learns one distance in which a class of one domain lies close to the same class of the
    other. The domains must have the same columns; otherwise use `ARCt`. Give them as one X with
    `sample_domain`, or as `TwoSided(target, source)`. Both need some labels.

    Parameters
    ----------
    n_components : int or float, optional
    alpha : float or "auto", default="auto"
    prior : {"identity", "covariance"}, array or Mahalanobis, default="identity"
    bounds : "auto" or (float, float), default="auto"
    loss : {"logdet", "hinge"}, default="logdet"
        These five are as in `ITML`.
    n_constraints : int or "auto", default="auto"
        How many pairs across the domains to draw from labels, half of them similar. "auto" is ten
        for each labelled row, between 2,000 and 200,000.
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1, beside None and NaN.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first, over both domains together.
    max_iter : int, default=1000
    tol : float, default=1e-3
        The fit ends when the duality gap is within this share of the objective.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    random_state : int, RandomState or None
        Draws the pairs.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_, duality_gap_, bounds_, alpha_, n_iter_
        Those of `ITML`.

    References
    ----------
    Saenko, Kulis, Fritz and Darrell, "Adapting visual category models to new domains", ECCV 2010.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.3.2.
    """

    description = Description(
        family="adaptation",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n d² + m d + d³) for m pairs",
        reference="Saenko, Kulis, Fritz and Darrell (2010)",
        exemptions=ITML.description.exemptions,
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        alpha: float | str = "auto",
        prior: Any = "identity",
        bounds: Any = "auto",
        loss: str = "logdet",
        n_constraints: int | str = "auto",
        unlabeled_label: Any = None,
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_jobs: int | None = -1,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.prior = prior
        self.bounds = bounds
        self.loss = loss
        self.n_constraints = n_constraints
        self.unlabeled_label = unlabeled_label
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any, *, sample_domain: Any = None) -> Self:
        """Learn from two domains, and labels in both or `Pairs` across them.

        `sample_domain` has an integer for each row: negative for the target domain.
        """
        vectors, kind = self._check_fit_input(X, y)
        if kind == "labels":
            labels = self._encode_labels(y, self.unlabeled_label)
            self._warn_of_small_classes(labels, 2)
        is_target = target_rows(X, sample_domain, len(vectors), "CrossDomainITML")
        if kind == "pairs":
            y = y if is_target is None else crossing(y, is_target, "CrossDomainITML")
        else:
            if is_target is None:
                y = random_pairs(labels, self.n_constraints, self.random_state)
            else:
                y = self._pairs_across(labels, is_target)
            vectors, y = vectors[labels.codes >= 0], y[labels.codes >= 0]

        settings = self.get_params() | {"verbose": False}
        del settings["unlabeled_label"]
        with following("CrossDomainITML", self.max_iter, show=self.verbose):
            fitted = ITML(**settings).fit(vectors, y)
        for name in ("metric_", "objective_", "duality_gap_", "bounds_", "alpha_", "n_iter_"):
            setattr(self, name, getattr(fitted, name))
        return self

    def _pairs_across(self, labels: Labels, is_target: Array) -> Pairs:
        require_common_class(labels, is_target, "CrossDomainITML")
        targets, sources = (labels.order[side[labels.order]] for side in (is_target, ~is_target))
        first, stop = (
            np.searchsorted(labels.codes[sources], labels.codes[targets], side)
            for side in ("left", "right")
        )
        rng, wanted = (
            make_generator(self.random_state),
            count_to_draw(len(labels.order), self.n_constraints),
        )
        parts = []
        # The sources of other classes are those after the target's own class, round the circle.
        for start, sizes in ((first, stop - first), (stop, len(sources) - (stop - first))):
            chosen, step = draw_from_ranges(sizes, wanted // 2, rng)
            parts.append(np.c_[targets[chosen], sources[(start[chosen] + step) % len(sources)]])
        similar = np.repeat([True, False], list(map(len, parts)))
        return Pairs(np.vstack(parts), similar, n_samples=len(is_target))
