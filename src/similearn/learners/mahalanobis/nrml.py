"""Neighbourhood repulsed metric learning."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Items
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis

from ._base import MahalanobisLearner
from ._repulsion import EXEMPTIONS, RepulsionLearner


class NRML(RepulsionLearner, MahalanobisLearner):
    """Neighbourhood repulsed metric learning: a projection learned from similar pairs alone.

    For N similar pairs (xᵢ, zᵢ), with d the distance ‖Wᵀx - Wᵀz‖, it maximises

        (1/Nk) Σᵢⱼ d²(xᵢ, zᵢⱼ)  +  (1/Nk) Σᵢⱼ d²(xᵢⱼ, zᵢ)  -  (1/N) Σᵢ d²(xᵢ, zᵢ)

    over WᵀW = I, where the zᵢⱼ are the k references closest to zᵢ, and the xᵢⱼ the k queries
    closest to xᵢ. The book (9.1) prints this without the minus sign and the constraint. It equals
    tr Wᵀ(H₁ + H₂ - H₃)W for the scatter matrices of the three sums, so W is the top eigenvectors.
    The neighbours are then picked again under W, and the step is repeated.

    `scale=None, whiten=False` solves that problem, within the span of X. But H₁ and H₂ both
    resemble H₃, so it favours the directions of large variance, even those in which similar pairs
    differ most. By default the data are therefore first whitened by H₃, which the paper does not
    do: an eigenvalue then compares the repulsed rows with the similar pairs.

    The alternation is not an ascent, and it often cycles. The paper waits for W to come to rest and
    returns the last. This also stops when the objective no longer gains, and returns the best W,
    each judged by the neighbours that it picks itself. That is often the first.

    These extend the paper, which has disjoint similar pairs:

    - Pairs have weights, and N is the total weight of the similar ones.
    - No row is repulsed from itself, or from a row that any pair says is similar to it.
    - A dissimilar pair is one more pair to repulse: it adds its weight times d²/N.
    - With class labels, each row is paired with its closest rows of the same class before
      learning, and the neighbours that are repulsed are the closest rows of other classes.

    The queries and references are the two sides of a `TwoSided` X. In any other X they are the
    rows that come first and second in some pair, and the other rows are not used.

    With few pairs and many more features than rows, the training rows spread out along W far more
    than new rows do, which misleads a search among them. Set a small `n_components` there.

    Parameters
    ----------
    n_impostors : int, default=5
        k. A pair with fewer candidates averages over those it has.
    n_components : int or float, optional
        The columns of W, which must be fewer than the rank of X: a square W is only a rotation.
        A float below 1 is a share of the positive spectrum of the first H₁ + H₂ - H₃. The default
        is the share 0.9, with each eigenvalue capped at ten times the median size. At least one
        direction is always dropped, which can cost accuracy when there are very few features.
    n_neighbors : int, default=5
        How many rows of its class each row is paired with, when y is labels.
    whiten : bool, default=True
        Whether to whiten the differences of the similar pairs first. It is folded into the metric.
    alpha : float or "auto", default="auto"
        α, above zero. For n paired rows, the whitening shrinks H₃ towards a sphere by α / (α + n).
        "auto" is r / √(1 + n / 100r) for X of rank r, times n_samples / n_features if that is
        below 1. Not used without `whiten`.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=100
        The most eigenvector steps.
    n_iter_no_change : int, default=3
        The fit ends after this many steps in a row without a gain on the best objective.
    tol : float, default=1e-3
        A gain below this share of the objective does not count. The fit also ends when the span
        of W moves by less than this.
    warm_start : bool, default=False
        Pick the first neighbours under the last fit, whose W is kept unless a step improves on it.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L: Wᵀ, after any scaling and whitening, with the largest eigenvalue first.
    objective_ : float
    objective_curve_ : array of shape (n_iter_,)
        The objective after each step.
    alpha_ : float, or None without `whiten`
    n_iter_ : int

    See Also
    --------
    MultiviewNRML : One W for several descriptions of each item.

    References
    ----------
    Lu, Hu, Zhou, Shang, Tan and Wang, "Neighborhood repulsed metric learning for kinship
    verification", CVPR 2012. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(n² d + n d² + d³)",
        reference="Lu, Hu, Zhou, Shang, Tan and Wang (2012)",
        exemptions=EXEMPTIONS,
        priority=1,
    )

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and `Pairs` of them, or their class labels, y."""
        vectors, _ = self._check_fit_input(X, y)
        rows, supervision = self._rows_in_use(X, vectors, y)
        factor, _ = self._learn(
            vectors[None, rows],
            supervision,
            standardise=self.scale == "auto",
            weigh_views=np.ones_like,
            start=(self.components_, np.ones(1)) if self._resumes else None,
        )
        self.metric_ = Mahalanobis(factor=factor)
        return self
