"""Laplacian regularised metric learning."""

from typing import Any, Self

from similearn._utils.fitting import all_or_nothing
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Items
from similearn.learners._scatter import scatter_of_pairs
from similearn.learners.base import Description

from ._laplacian import EXEMPTIONS, LaplacianLearner


class LRML(LaplacianLearner):
    """Laplacian regularised metric learning: few labels or pairs, and many rows without.

    A graph joins each row, supervised or not, to its nearest rows. Over its edges, and the similar
    and dissimilar pairs S and D of weight w, it minimises

        λ Σ_edges d²  +  Σ_S w d²  -  γ Σ_D w d²  +  α D_ld(M, I)

    The first term is the book's (6.4). The first three are linear, ⟨C, M⟩, so alone they have a
    minimum of zero or none. With the LogDet divergence it is M = (I + C/α)⁻¹, as long as γ leaves
    that positive definite. Labels give all their pairs, which are summed without being listed.

    I is the Euclidean metric at the scale where a typical similar pair has a d² of 1. With
    `scale=None` and a number for `alpha` it is the identity.

    Parameters
    ----------
    smoothness : float or "auto", default="auto"
        λ. With "auto", the graph weighs as much as the similar pairs of 2d labelled rows would,
        50 at most, and less unless the rows outnumber the features by as many.
    dissimilar_weight : float or "auto", default="auto"
        γ. "auto" is half of that at which the minimum ceases to exist, whatever is added to
        the automatic α.
    alpha : float or "auto", default="auto"
        α. "auto" is twice the weight of the similar pairs for each row, and fades as the n rows
        with supervision outnumber the features.
    n_graph_neighbors : int, default=6
        Two rows are joined if either is among this many nearest of the other.
    n_components : int or float, optional
        Cut the optimum down to this many principal axes of the embedding, or to this share of
        its spectrum. The axes are those of all the rows, and with few labels much of the gain
        comes from this: try twice the number of classes.
    unlabeled_label : optional
        One more label that means "unlabelled", such as -1, beside None and NaN.
    scale : "auto" or None, default="auto"
        Whether to standardise the columns first. The metric still takes X as it is.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False

    Attributes
    ----------
    metric_ : Mahalanobis
    components_ : array of shape (n_components, n_features)
        L.
    objective_ : float
    alpha_, smoothness_, dissimilar_weight_ : float
    n_iter_ : int
        1.

    See Also
    --------
    RegularizedMahalanobis : The same graph beside a margin loss, with `penalty="laplacian"`.

    References
    ----------
    Hoi, Liu and Chang, "Semi-supervised distance metric learning for collaborative image
    retrieval and clustering", ACM TOMCCAP 6, 2010. Bellet, Habrard and Sebban, *Metric Learning*,
    2015, 6.3.1.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> few = [label if row % 10 == 0 else None for row, label in enumerate(y)]
    >>> LRML().fit(X, few).score(X, y) > 0.85
    True
    """

    description = Description(
        family="semisupervised",
        input_kind="vector",
        supervision=("labels", "pairs"),
        form="mahalanobis",
        global_optimum=True,
        cost="O(n² d) for the graph, and O(n d² + d³) once",
        reference="Hoi, Liu and Chang (2010)",
        exemptions=EXEMPTIONS,
    )

    def __init__(
        self,
        *,
        smoothness: float | str = "auto",
        dissimilar_weight: float | str = "auto",
        alpha: float | str = "auto",
        n_graph_neighbors: int = 6,
        n_components: float | None = None,
        unlabeled_label: Any = None,
        scale: str | None = "auto",
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.smoothness = smoothness
        self.dissimilar_weight = dissimilar_weight
        self.alpha = alpha
        self.n_graph_neighbors = n_graph_neighbors
        self.n_components = n_components
        self.unlabeled_label = unlabeled_label
        self.scale = scale
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from all the rows of X, and labels of some of them or `Pairs`."""
        with Workers(self.n_jobs), progress_bar("LRML", 1, show=self.verbose) as report:
            _, given = self._supervised(X, y)
            edges = self._euclidean_edges(given.space.points)
            self.smoothness_ = self._resolve_smoothness(given, edges)
            cost = self.smoothness_ * scatter_of_pairs(given.space.points, edges)
            self.dissimilar_weight_ = self._resolve_dissimilar_weight(given, [cost])
            factor, self.objective_ = self._optimum(given, cost, self.dissimilar_weight_)
            self._keep(given, factor)
            report("objective", self.objective_)
        self.n_iter_ = 1
        return self
