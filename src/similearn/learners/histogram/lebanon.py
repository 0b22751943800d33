"""A Riemannian metric on the simplex, by maximum inverse volume."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import log_softmax

from similearn._kernels.simplex_volume import log_coefficient
from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_option
from similearn.learners._alpha import resolve_alpha
from similearn.learners.base import Description
from similearn.metrics import FisherGeodesic
from similearn.metrics.histogram import as_shares, check_histograms
from similearn.optim.lbfgs import minimize

from ._base import HistogramLearner, require_two_bins


class LebanonSimplex(HistogramLearner):
    """A weight for each term of documents, learned without labels, and a geodesic distance.

    A document x is its terms' shares, and its density is inversely proportional to the volume
    element of a metric with parameter λ on the simplex. For n documents of d terms, it maximises

        Σ k log λᵀx  -  n log c_k(λ)  +  α Σᵢ log(d λᵢ)

    where k is d / 2, rounded up, and c_k(λ) is the coefficient of zᵏ in Π (1 - λᵢ z)^(-3/2). The
    last term is not in the paper; without it rare terms get λ = 0. The problem is not convex. The
    book says that the method reduces the dimension, which it does not. Sparse counts stay sparse.

    Parameters
    ----------
    weighting : {"inverse", "direct"}, default="inverse"
        The distance is `FisherGeodesic` with the weights 1 / λ, or λ. The maximum puts a large λ on
        frequent terms, so it is 1 / λ that acts like an inverse document frequency.
    alpha : float or "auto", default="auto"
        α, above 0. "auto" is 5 n / √(1 + n / 100d).
    max_iter : int, default=500
        The most L-BFGS iterations.
    tol : float, default=1e-6
        The fit ends when five iterations together gain less than this share of n k.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : FisherGeodesic
    lambda_ : array of shape (n_features,)
        λ.
    objective_ : float
        The maximum found.
    alpha_ : float
    n_iter_ : int

    References
    ----------
    Lebanon, "Metric learning for text documents", IEEE Transactions on Pattern Analysis and Machine
    Intelligence, 2006. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.3.

    Examples
    --------
    >>> counts = [[9, 1, 0, 0], [8, 0, 2, 0], [9, 0, 0, 1]]
    >>> int(LebanonSimplex().fit(counts).metric_.weights.argmin())
    0
    """

    description = Description(
        family="histogram",
        input_kind="histogram",
        supervision=("none",),
        form="geodesic",
        global_optimum=False,
        cost="O(z + d²) for z non-zeros",
        reference="Lebanon (2006)",
    )

    def __init__(
        self,
        *,
        weighting: str = "inverse",
        alpha: float | str = "auto",
        max_iter: int = 500,
        tol: float = 1e-6,
        verbose: bool = False,
    ) -> None:
        self.weighting = weighting
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any = None) -> Self:
        """Learn from the counts in the rows of X. y is ignored."""
        check_option(self.weighting, "weighting", ("inverse", "direct"))
        X = self._check_vectors(X)
        require_two_bins(X)
        shares, (n_rows, n_terms) = sparse.csr_array(as_shares(check_histograms(X))), X.shape
        self.alpha_ = alpha = resolve_alpha(self.alpha, 5 * n_rows, n_rows, n_terms, positive=True)
        size = n_rows * -(-n_terms // 2)
        # The objective bends in a term's log λ about as much as the term has counts.
        units = 1 / np.sqrt(size * shares.mean(axis=0) + alpha + n_rows)

        def objective(variable: Array) -> tuple[float, Array]:
            value, gradient = log_posterior(shares, (variable - 1 / units) * units, alpha)
            return -value, -gradient * units

        with (
            Workers(1),
            progress_bar("LebanonSimplex", self.max_iter, show=self.verbose) as report,
        ):
            best, self.n_iter_, converged = minimize(
                objective, 1 / units, self.max_iter, self.tol, size, report
            )
        self._warn_if_short(converged, self.n_iter_, self.max_iter)
        self.lambda_, self.objective_ = np.exp(log_softmax(best.point * units)), -best.value
        weights = self.lambda_ if self.weighting == "direct" else 1 / self.lambda_
        self.metric_ = FisherGeodesic(weights / weights.sum())
        return self


def log_posterior(shares: Matrix, logits: Array, alpha: float) -> tuple[float, Array]:
    """The objective at λ = softmax(`logits`), and its gradient in those."""
    n_rows, n_terms = shares.shape
    logs, k = np.maximum(log_softmax(logits), -300), -(-n_terms // 2)
    weights = np.exp(logs)
    masses = shares @ weights
    log_normaliser, slopes = log_volume(weights, k)
    value = k * np.log(masses).sum() - n_rows * log_normaliser
    value += alpha * np.sum(logs + np.log(n_terms))
    gradient = k * weights * ((1 / masses) @ shares) - n_rows * slopes
    return float(value), gradient + alpha * (1 - n_terms * weights)


def log_volume(weights: Array, k: int) -> tuple[float, Array]:
    """log c_k(λ), and its gradient in log λ.

    c_k(t λ) is tᵏ c_k(λ). The t chosen makes c_k about the largest of the coefficients, so those
    that underflow do not matter.
    """
    relative = weights / weights.max()
    top = brentq(lambda t: 1.5 * np.sum(t * relative / (1 - t * relative)) - k, 0, k / (k + 1))
    slopes = np.empty(len(weights))
    value = log_coefficient(top * relative, np.zeros(k + 1), np.zeros(k + 1), slopes)
    return value - k * np.log(top / weights.max()), slopes
