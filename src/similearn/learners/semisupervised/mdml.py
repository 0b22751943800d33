"""Semi-supervised metric learning with the graphs of auxiliary metrics."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_real, is_auto
from similearn.learners._scatter import scatter_of_pairs
from similearn.learners._sources import source_metrics
from similearn.learners.base import Description
from similearn.optim.projections import onto_simplex
from similearn.search.graph import neighbour_edges

from ._laplacian import EXEMPTIONS, LaplacianLearner, Supervised


class MDML(LaplacianLearner):
    """M-DML: `LRML` with a neighbour graph from each of several metrics, and a weight for each.

    Over M and weights βₖ ≥ 0 that sum to 1, it lowers

        λ Σₖ βₖ Σ_(edges of graph k) d²  +  Σ_S w d²  -  γ Σ_D w d²  +  α D_ld(M, I)  +  η ‖β‖²

    with the symbols of `LRML`. The book has no last term, and its weights would all go to one
    graph. M and β take turns, each in closed form, from equal weights to a local minimum.

    Parameters
    ----------
    sources : list, optional
        The auxiliary metrics on the columns of X, each as a metric object, a matrix M, a fitted
        model, or the path of a saved one. By default there are two: the Euclidean metric, and
        that which y alone gives.
    evenness : float or "auto", default="auto"
        η. Larger keeps the weights closer to equal. With "auto", of two graphs one gets all the
        weight if its edges cost about a quarter less than the other's.
    smoothness : float or "auto", default="auto"
        λ.
    dissimilar_weight : float or "auto", default="auto"
        γ. It must leave a minimum under each graph alone.
    alpha : float or "auto", default="auto"
        α. For "auto" in these three, see `LRML`.
    n_graph_neighbors : int, default=6
        Two rows are joined if either is among this many nearest of the other.
    n_components : int or float, optional
        Cut the result down to this many principal axes of the embedding, or to this share of
        its spectrum.
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1, beside None and NaN.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    max_iter : int, default=200
        The most turns.
    tol : float, default=1e-4
        The fit ends when no weight moves by more than this.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    source_weights_ : array of shape (n_sources,)
        β.
    objective_ : float
    alpha_, smoothness_, dissimilar_weight_, evenness_ : float
    n_iter_ : int

    References
    ----------
    Zha, Mei, Wang, Wang and Hua, "Robust distance metric learning with auxiliary knowledge",
    IJCAI 2009. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 6.3.1.
    """

    description = Description(
        family="semisupervised",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=False,
        cost="O(s n² d) for the graphs of s sources, then O(s d² + d³)",
        reference="Zha, Mei, Wang, Wang and Hua (2009)",
        exemptions=EXEMPTIONS,
    )

    def __init__(
        self,
        *,
        sources: list[Any] | None = None,
        evenness: float | str = "auto",
        smoothness: float | str = "auto",
        dissimilar_weight: float | str = "auto",
        alpha: float | str = "auto",
        n_graph_neighbors: int = 6,
        n_components: float | None = None,
        unlabeled_label: Any = None,
        scale: str | None = "auto",
        max_iter: int = 200,
        tol: float = 1e-4,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.sources = sources
        self.evenness = evenness
        self.smoothness = smoothness
        self.dissimilar_weight = dissimilar_weight
        self.alpha = alpha
        self.n_graph_neighbors = n_graph_neighbors
        self.n_components = n_components
        self.unlabeled_label = unlabeled_label
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from all the rows of X, and labels of some of them or `Pairs`."""
        with Workers(self.n_jobs), progress_bar("MDML", self.max_iter, show=self.verbose) as report:
            X, given = self._supervised(X, y)
            graphs = self._graphs(X, given)
            self.smoothness_ = float(np.mean([self._resolve_smoothness(given, g) for g in graphs]))
            costs = [self.smoothness_ * scatter_of_pairs(given.space.points, g) for g in graphs]
            self.dissimilar_weight_ = self._resolve_dissimilar_weight(given, costs)
            weights, n_iter, converged = np.full(len(costs), 1 / len(costs)), 0, False
            while True:
                cost = np.tensordot(weights, costs, 1)
                factor, objective = self._optimum(given, cost, self.dissimilar_weight_)
                lengths = np.tensordot(costs, factor.T @ factor)
                if not n_iter:
                    self.evenness_ = self._resolve_evenness(lengths)
                objective += self.evenness_ * float(weights @ weights)
                if converged or n_iter == self.max_iter:
                    break
                last, weights = weights, onto_simplex(-lengths / (2 * self.evenness_))
                n_iter, converged = n_iter + 1, abs(weights - last).max() <= self.tol
                report("objective", objective)
            self._keep(given, factor)

        self._warn_if_short(converged, n_iter, self.max_iter)
        self.source_weights_, self.objective_, self.n_iter_ = weights, objective, n_iter
        return self

    def _graphs(self, X: Array, given: Supervised) -> list[Array]:
        if metrics := source_metrics(self.sources):
            return [neighbour_edges(m, X, self.n_graph_neighbors, self.n_jobs) for m in metrics]
        points, alone = given.space.points, self._optimum(given, 0 * given.similar, 0.0)[0]
        return [self._euclidean_edges(points), self._euclidean_edges(points @ alone.T)]

    def _resolve_evenness(self, lengths: Array) -> float:
        if is_auto(self.evenness, "evenness"):
            return float(lengths.mean() / 7) or 1.0
        return check_real(self.evenness, "evenness", closed="neither")
