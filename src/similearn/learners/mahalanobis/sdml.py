"""Sparse determinant metric learning."""

from typing import Any, Self

import numpy as np
from scipy import linalg

from similearn._utils.fitting import all_or_nothing
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import check_real, is_auto
from similearn.constraints import Pairs
from similearn.learners._alpha import resolve_alpha
from similearn.learners._embedding import fix_signs
from similearn.learners._scatter import scatter_of_pairs
from similearn.learners._supervision import random_pairs, rows_used, typical_square, usable
from similearn.learners.base import Description
from similearn.metrics import Mahalanobis
from similearn.optim.descent import whitening
from similearn.optim.projections import triangular_factor
from similearn.optim.sparse_inverse import UnboundedError, sparse_inverse

from ._base import MahalanobisLearner
from ._prior import PriorSpace
from ._space import WorkingSpace, along_principal_axes, check_solver_memory

#: Of the dissimilar_weight at which the objective stops having a minimum, what "auto" takes.
_SHARE_OF_LIMIT = 0.5
#: Beside a far row, the prior is lost in the rounding of the scatter. This keeps it definite.
_ROUNDING = 1e-13


class SDML(MahalanobisLearner):
    """Sparse determinant metric learning: a distance whose matrix has few entries.

    Over similar pairs S and dissimilar pairs D of weight w, it minimises

        Σ_S w d²  -  β Σ_D w d²  +  α (D_ld(M, M₀) + λ Σ |Mᵢⱼ|)

    where D_ld is the LogDet divergence (4.7), and the last sum is over the entries off the
    diagonal. The paper has β = 1 and α = 1/η. Unless η is tiny, its objective then has no minimum:
    some direction gains more from D than it costs, and M grows along it without end. So β is a
    parameter here, and by default is low enough.

    The paper's block coordinate descent is replaced by projected gradient on the dual.

    Parameters
    ----------
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum. That fills in its zeros.
    sparsity : float, default=0.01
        λ. It acts on M for the standardised columns, if they are standardised. Try values up to
        Σ_S w / α, near which M becomes diagonal.
    alpha : float or "auto", default="auto"
        α, above zero. "auto" is (Σw / n) t / √(1 + n / 100d), where t is the pairs' median d²
        under M₀.
    dissimilar_weight : float or "auto", default="auto"
        β. "auto" is half the most that leaves a minimum at λ = 0, and at most 1.
    prior : {"identity", "covariance"}, array or Mahalanobis, default="identity"
        M₀, as in `ITML`.
    n_constraints : int or "auto", default="auto"
        How many pairs to draw when y is labels, half of them similar.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=1000
        The most gradient steps.
    tol : float, default=1e-6
        The fit ends when the duality gap is below this share of α d.
    random_state : int, RandomState or None
        Draws the pairs when y is labels.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L. In LᵀL, the zeros of M are zero to rounding.
    objective_ : float
    duality_gap_ : float
        The objective is proven to be within this of the optimum.
    alpha_, dissimilar_weight_ : float
    n_iter_ : int

    References
    ----------
    Qi, Tang, Zha, Chua and Zhang, "An efficient sparse metric learning in high-dimensional space
    via L1-penalized log-determinant regularization", ICML 2009.
    """

    description = Description(
        family="mahalanobis",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(m d²) once for m pairs, then O(d³)",
        reference="Qi, Tang, Zha, Chua and Zhang (2009)",
        exemptions={
            "sparse": "the scatter of its pairs is a dense d x d matrix",
            "wide": "its model is a d x d matrix, in the basis of the features",
            "rounding noise": "its penalty is on the features' own entries, so it cannot drop a "
            "direction that is oblique to them, which keeps the weight of the prior",
        },
    )

    def __init__(
        self,
        *,
        n_components: float | None = None,
        sparsity: float = 0.01,
        alpha: float | str = "auto",
        dissimilar_weight: float | str = "auto",
        prior: Any = "identity",
        n_constraints: int | str = "auto",
        scale: str | None = "auto",
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.sparsity = sparsity
        self.alpha = alpha
        self.dissimilar_weight = dissimilar_weight
        self.prior = prior
        self.n_constraints = n_constraints
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels, or `Pairs` of them, y."""
        sparsity = check_real(self.sparsity, "sparsity")
        X, kind = self._check_fit_input(X, y)
        check_solver_memory(X.shape[1], X.shape[1], "Use MMC(form='diagonal')")
        if kind == "labels":
            X, labels = self._labelled_rows(X, y)
            y = random_pairs(labels, self.n_constraints, self.random_state)
        points, scales, prior = self._coordinates(X)
        pairs, width = usable(y, points), points.shape[1]
        unit = typical_square(points @ prior.T, *pairs.indices.T)
        strength = pairs.weights.sum() / rows_used(pairs) * unit
        alpha = resolve_alpha(self.alpha, strength, rows_used(pairs), width, positive=True)

        inverse = linalg.inv(prior)
        cost = inverse @ inverse.T + _scatter(points, pairs, similar=True) / alpha
        gain = _scatter(points, pairs, similar=False) / alpha
        cost += np.diag(_ROUNDING * cost.diagonal())
        beta = self._resolve_dissimilar_weight(cost, gain)
        with progress_bar("SDML", self.max_iter, show=self.verbose) as report:
            try:
                solution = sparse_inverse(
                    cost - beta * gain, sparsity * (1 - np.eye(width)), self.max_iter, self.tol,
                    report,
                )  # fmt: skip
            except UnboundedError:
                raise UnboundedError(
                    f"SDML's objective has no minimum at dissimilar_weight={beta:g}: a direction "
                    "gains more than it costs. Lower dissimilar_weight, or raise alpha."
                ) from None
        factor, n_rows = along_principal_axes(points, solution.factor, self.n_components)
        components = np.zeros((n_rows, X.shape[1]))
        components[: len(factor), scales > 0] = fix_signs(factor * scales[scales > 0])
        self.metric_ = Mahalanobis(factor=components)

        self._warn_if_short(solution.converged, solution.n_iter, self.max_iter)
        self.objective_ = alpha * (solution.objective + 2 * np.linalg.slogdet(prior)[1] - width)
        self.duality_gap_, self.n_iter_ = alpha * solution.duality_gap, solution.n_iter
        self.alpha_, self.dissimilar_weight_ = alpha, beta
        return self

    def _coordinates(self, X: Array) -> tuple[Array, Array, Array]:
        """The columns that count, centred; the factor of each of X's; and a square root of M₀."""
        standardise = self.scale == "auto"
        space = WorkingSpace(X, standardise=standardise, rotate=False)
        scales = space.column_scales if standardise else np.ones(X.shape[1])
        points = space.points[:, scales > 0] / (1 if standardise else space.column_scales)
        if isinstance(self.prior, str):
            within = PriorSpace(points, self.prior, standardise=False)
            return points, scales, within.prior_factor()
        prior = PriorSpace(X, self.prior, standardise=False).prior_factor()[:, scales > 0]
        return points, scales, triangular_factor(prior / scales[scales > 0])

    def _resolve_dissimilar_weight(self, cost: Array, gain: Array) -> float:
        if not is_auto(self.dissimilar_weight, "dissimilar_weight"):
            return check_real(self.dissimilar_weight, "dissimilar_weight")
        whitener = whitening(cost)[0]
        steepest = linalg.eigvalsh(whitener @ gain @ whitener.T)[-1]
        return float(_SHARE_OF_LIMIT / max(steepest, _SHARE_OF_LIMIT))


def _scatter(points: Array, pairs: Pairs, *, similar: bool) -> Array:
    chosen = pairs.similar == similar
    return scatter_of_pairs(points, pairs.indices[chosen], pairs.weights[chosen])
