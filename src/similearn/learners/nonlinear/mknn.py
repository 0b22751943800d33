"""Marginalised k-nearest neighbours."""

from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing
from similearn._utils.progress import following
from similearn._utils.typing import Items, Seed
from similearn.learners._inner_product import InnerProductEmbedding
from similearn.learners._vectors import VectorLearner
from similearn.learners.base import Description, MetricLearner, seeded_clone
from similearn.learners.mahalanobis.lmnn import LMNN
from similearn.metrics import LinearKernel, Mapped, VoteMap


class MkNN(InnerProductEmbedding, VectorLearner):
    """Marginalised k-NN: the probability that two items are of one class, even of an unseen one.

    With n_c(x) the number of rows of class c among the k labelled rows nearest to x,

        p(x, x') = Σ_c n_c(x) n_c(x') / k²

    Two faces of a stranger are alike if they resemble the same known people, so it needs many
    classes. Neighbours are found under a learned metric. A training row is not its own neighbour.

    Parameters
    ----------
    learner : learner on labelled vectors, default=LMNN()
        It is cloned and fitted. For a fixed metric, use `metrics.VoteMap`.
    n_neighbors : int or "auto", default="auto"
        k. "auto" is 2√n, but at most a quarter of the n labelled rows.
    random_state : int, RandomState or None
        For the learner, if it has no seed of its own.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Mapped
        p, a similarity. `transform_queries` gives each class's share of the neighbours.
    learner_ : the fitted learner
    classes_ : array of shape (n_classes,)
    n_neighbors_ : int
    objective_ : float
        The learner's, as is `n_iter_`.
    n_iter_ : int

    References
    ----------
    Guillaumin, Verbeek and Schmid, "Is that you? Metric learning approaches for face
    identification", ICCV 2009. Bellet, Habrard and Sebban, *Metric Learning*, 2015, 9.1.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> MkNN().fit(X, y).metric_.pairwise(X[[0]], X[[1, 100]]).round(2)
    array([[1., 0.]])
    """

    description = Description(
        family="nonlinear",
        input_kind="vector",
        supervision=("labels",),
        form="votes",
        global_optimum=True,
        cost="the learner's",
        reference="Guillaumin, Verbeek and Schmid (2009)",
        exemptions={
            "sparse": "LMNN, its default learner, makes every row dense",
            "piling": "rows whose neighbours are all of one class are the same to it",
        },
    )
    _automatic_counts = ("n_neighbors",)
    _sparse_alternative = "Use MkNN(NCA())"

    def __init__(
        self,
        learner: Any = None,
        *,
        n_neighbors: int | str = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.learner = learner
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from the rows of X and their class labels y."""
        learner = self._new_learner()
        X, _ = self._check_fit_input(X, y)
        labels = self._encode_labels(y)
        X, codes = X[labels.codes >= 0], labels.codes[labels.codes >= 0]
        automatic = max(1, min(round(2 * np.sqrt(len(codes))), len(codes) // 4))
        self.n_neighbors_ = automatic if self.n_neighbors == "auto" else int(self.n_neighbors)
        with following("MkNN", getattr(learner, "max_iter", 1), show=self.verbose):
            self.learner_ = learner.fit(X, labels.classes[codes])
        votes = VoteMap(learner.metric_, X, codes, self.n_neighbors_)
        self.metric_, self.classes_ = Mapped([votes], LinearKernel()), labels.classes
        self.objective_, self.n_iter_ = learner.objective_, learner.n_iter_
        return self

    def _new_learner(self) -> Any:
        given = LMNN() if self.learner is None else self.learner
        if not (isinstance(given, MetricLearner) and "labels" in given.description.supervision):
            raise TypeError(
                f"learner must learn from class labels, as similearn.LMNN() does; got {given!r}."
            )
        return seeded_clone(given, self.random_state, verbose=False)

    @property
    def _takes_sparse(self) -> bool:
        return self.learner is not None  # Which is then the judge.
