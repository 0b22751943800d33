"""A matrix on the query side, for better search over frozen embeddings."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from similearn._device import accelerator
from similearn._utils.checkpoint import checkpoint_of
from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory, row_blocks
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.typing import Array, Folder, Items, Matrix
from similearn._utils.validation import check_real, is_auto, warn
from similearn.constraints import Pairs
from similearn.learners._maps import require_different_rows
from similearn.learners.base import Description
from similearn.metrics import Bilinear, DiagonalPlusLowRank
from similearn.metrics.matrices import map_rows
from similearn.optim.graded_softmax import Scorer
from similearn.optim.ridge_path import Outcome, RidgePath

from ._adapter_problem import Blocks, FullProblem, LowRankProblem, Means, Problem
from ._adapter_space import Space
from ._adapter_validation import MIN_QUERIES, choose_alpha, deal, first_few
from ._relevance import Relevance, from_constraints, from_labels, grades_of_pairs
from ._sides import Sides, TwoSidedLearner, compact

#: With more documents than this for each of `n_impostors`, mining is the cheaper way.
_DOCUMENTS_PER_IMPOSTOR = 300
_SPARSE_RANK, _WIDE = 32, 1000


class QueryAdapter(TwoSidedLearner):
    """Better search over frozen embeddings: a matrix for the queries, and the same index.

    A query q scores a document d by qᵀMd, the book's bilinear similarity. With s = qᵀMd / τ, and
    w the weight of a relevant pair (q, p), it minimises

        Σ w log(1 + Σⱼ exp(sⱼ - sₚ))  +  α ‖(M - I) / τ‖²

    where j runs over the candidates of lower grade than p. So this is a softmax over documents in
    which the query's other known positives take no part. If queries and documents differ in
    width, zero stands for I.

    The candidates are all the references of a `TwoSided` X, judged or not. In one matrix, they are
    the rows that are not only queries, and no row is its own.

    - `Pairs`: a similar pair's grade is its entry of `values`, or 1. A dissimilar pair, or one of
      grade 0, makes its document count as 1 + w unjudged ones. Equal rows count as one query or
      document, which takes its highest grade and the sum of its weights.
    - `Triplets`: near is relevant, and far a judged negative. A document that is both for one
      query is graded between the two.
    - Labels: the documents of a query's class are relevant, and share a weight of 1. Of a large
      class, an even sample serves as documents.

    Among many documents, each block of 64 queries is scored against a pool: its judged documents,
    its hardest negatives under the present M, and a weighted sample of the rest. Scans of all the
    documents refresh the pools until there is little left to gain. The optimum is then approximate,
    and nearer with more `n_impostors`.

    Parameters
    ----------
    n_components : int, optional
        The rank of M - I; the problem is then not convex. By default the rank is full, or 32 for
        sparse input.
    alpha : float or "auto", default="auto"
        α, above zero. "auto" holds out queries, and cross-validates if they are few. It takes the
        alpha of least loss there, or a stronger one whose nDCG@10 is clearly better. It keeps the
        identity, with a warning, unless that nDCG is at least the identity's and the loss is lower
        at the 5 % level.
    temperature : float or "auto", default="auto"
        τ. "auto" is the best for the identity, or 1 if the widths differ.
    n_impostors : int, default=10
        The hard negatives that a scan finds for each query. Up to 300 times this many documents,
        all are used instead.
    scale : "auto" or None, default="auto"
        "auto" measures M - I in standardised columns and rows of typical length 1, unless a side's
        rows have length 1 already, as embeddings do. M still takes the vectors as they are.
    max_iter : int, default=500
        The most L-BFGS iterations, for each alpha.
    tol : float, default=3e-3
        The fit ends when a step gains, and is expected to gain, less than about this share of the
        objective. The default ends a few per cent above the optimum, which ranks as well. Below
        1e-5, it works in float64 rather than float32.
    warm_start : bool, default=False
        Start from the last fit, and under "auto" keep its alpha.
    checkpoint : path, optional
        A folder in which the fit keeps its progress. If it is stopped, the same fit goes on from
        there.
    device : str, default="cpu"
        "cuda" scores dense documents on a GPU, through PyTorch.
    n_jobs : int, default=-1
        Threads; -1 is every core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : Bilinear
        Its matrix is a `DiagonalPlusLowRank` for `n_components` or sparse input, and past 1000
        features if that is the smaller form.
    kept_identity_ : bool
        Whether M is exactly I.
    alpha_ : float
        Infinite if the identity won.
    alphas_, validation_scores_ : arrays
        The alphas tried, from infinity down, and their held-out nDCG@10. Empty if alpha is given.
    temperature_ : float
    objective_ : float
        Over all the candidates, mined or not.
    residual_ : float
        What the solver expects further steps to gain. It is an estimate, and usually low.
    n_iter_ : int
        Of the last fit, on all the queries.
    widths_, column_names_ : pairs
        Of the queries and of the documents.

    References
    ----------
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.2.
    """

    description = Description(
        family="similarity",
        input_kind="vector",
        supervision=("labels", "pairs", "triplets"),
        form="bilinear",
        global_optimum=True,
        cost="O(n d² + n c d) for c candidates of a query",
        reference="Bellet, Habrard and Sebban (2015), 4.2, with a softmax loss",
        exemptions={
            "origin": "an inner product with the documents as they are cannot ignore a shift",
            "one feature": "one number ranks the documents in one order or in its reverse",
            "only dissimilar pairs": "the softmax needs a relevant document",
        },
        priority=1,
    )
    metric_: Bilinear
    kept_identity_: bool
    standardised_: bool

    def __init__(
        self,
        *,
        n_components: int | None = None,
        alpha: float | str = "auto",
        temperature: float | str = "auto",
        n_impostors: int = 10,
        scale: str | None = "auto",
        max_iter: int = 500,
        tol: float = 3e-3,
        warm_start: bool = False,
        checkpoint: Folder = None,
        device: Any = "cpu",
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.temperature = temperature
        self.n_impostors = n_impostors
        self.scale = scale
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.device = device
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from a `TwoSided` or one matrix X, and labels, `Pairs` or `Triplets` y."""
        for name, closed in (("alpha", "right"), ("temperature", "neither")):
            if not is_auto(getattr(self, name), name):
                check_real(getattr(self, name), name, closed=closed)
        sides, kind = self._check_sides(X, y)
        scorer = self._scorer(sides)
        n_values = sides.queries.size + sides.references.size
        check_memory(
            24 * n_values,
            f"Fitting on {n_values} values",
            "Use fewer rows, or reduce the features with PCA",
        )
        if kind == "labels":
            relevance = from_labels(sides, self._class_labels(sides, y, uses_every_reference=True))
        else:
            relevance = from_constraints(sides, y, "QueryAdapter")
        if self.widths_ == (1, 1):
            raise ValueError(
                "QueryAdapter needs two features at least, and X has 1 feature(s): "
                f"{self.description.exemptions['one feature']}."
            )

        with (
            Workers(self.n_jobs if isinstance(scorer, Scorer) else 1) as workers,
            checkpoint_of(self, sides.queries, sides.references, relevance) as checkpoint,
            progress_bar("QueryAdapter", self.max_iter, show=self.verbose) as report,
        ):
            problem, folds = self._pose(sides, relevance, Means(workers, scorer, checkpoint))
            blocks = [block for fold in folds for block in fold]
            # Under another `scale`, the last alpha is in other units.
            resumes = self._resumes and self.standardised_ == (self.scale == "auto")
            last = self._last_change(problem) if resumes else None
            self.temperature_ = self._set_temperature(problem, blocks)
            point, outcome = self._solve(problem, folds, last, report)
            self.metric_ = Bilinear(self._matrix(problem, point))
        self.kept_identity_, self.standardised_ = point is None, self.scale == "auto"
        self._warn_if_short(outcome.converged, outcome.n_iter, self.max_iter)
        self.objective_, self.residual_ = outcome.objective, outcome.residual
        self.n_iter_ = max(outcome.n_iter, 1)
        return self

    def score(self, X: Items, y: Any, sample_weight: Any = None) -> float:
        """As for any learner; and as in `fit`, a pair of grade 0 is dissimilar."""
        if isinstance(y, Pairs):
            y = y._replace(similar=grades_of_pairs(y) > 0)
        return super().score(X, y, sample_weight)

    def transform_queries(self, X: Items) -> Matrix:
        """X @ M: vectors to search an unchanged inner-product index of the documents with.

        They are dense and C-contiguous, as wide as the documents, and float32 if X is.
        """
        check_is_fitted(self)
        X, M = self._check_side(X, query=True), self.metric_._matrix
        shape = X.shape[0], M.shape[1]
        check_memory(
            X.dtype.itemsize * shape[0] * shape[1],
            f"A dense {shape[0]} x {shape[1]} matrix of adapted queries",
            "Pass fewer at a time, use top_k",
        )
        is_dense, adapted = isinstance(M, np.ndarray), np.empty(shape, X.dtype)
        transposed = M.T if is_dense else DiagonalPlusLowRank(M.diagonal, M.right, M.left)
        for rows in row_blocks(*shape):
            block = map_rows(X[rows], transposed)
            adapted[rows] = block.toarray() if sparse.issparse(block) else block
        return adapted

    def transform_references(self, X: Items) -> Matrix:
        """The documents as they are: an index of them need not be rebuilt."""
        check_is_fitted(self)
        return self._check_side(X, query=False)

    def _scorer(self, sides: Sides) -> Any:
        if (device := accelerator(self.device)) is None:
            return Scorer()
        if sparse.issparse(sides.queries) or sparse.issparse(sides.references):
            raise ValueError("QueryAdapter takes only dense rows on a GPU. Use device='cpu'.")
        from similearn._device.graded_softmax import DeviceScorer

        return DeviceScorer(device)

    def _pose(
        self, sides: Sides, relevance: Relevance, means: Means
    ) -> tuple[Problem, list[Blocks]]:
        """The objective, and the queries in folds."""
        workers = means.workers
        mines = len(relevance.document_rows) > _DOCUMENTS_PER_IMPOSTOR * self.n_impostors
        order, folds = deal(relevance, 64 if mines else 640)
        queries = compact(sides.queries[relevance.query_rows[order]])
        documents = compact(sides.references[relevance.document_rows])
        require_different_rows(documents)
        dtype = np.float32 if self.tol >= 1e-5 else np.float64
        spaces = [
            Space(X, standardise=self.scale == "auto", centre=centre, dtype=dtype, workers=workers)
            for X, centre in ((queries, False), (documents, True))
        ]
        if not all(space.squares.any() for space in spaces):
            raise ValueError("All the queries are zero, so no matrix can change their scores.")
        settings = spaces[0], spaces[1], self.n_impostors if mines else None, means
        if self.n_components is None and not any(space.is_sparse for space in spaces):
            return FullProblem(*settings), folds
        rank = min(self.n_components or _SPARSE_RANK, *self.widths_)
        return LowRankProblem(*settings, rank), folds

    def _set_temperature(self, problem: Problem, blocks: Blocks) -> float:
        """τ; and give the problem the identity's scores over it, unless the widths differ."""
        queries, documents = problem.queries, problem.documents
        if self.widths_[0] != self.widths_[1]:
            return 1.0 if self.temperature == "auto" else float(self.temperature)
        # In these units, scores are within the range of a float32.
        unit = float(np.prod([s.scales[s.scales > 0].min() for s in (queries, documents)]))
        lead = documents.from_features(queries.rows, unit).astype(queries.points.dtype, copy=False)
        if self.temperature == "auto":
            sample = first_few([[block] for block in blocks], 500)
            factor = problem.sharpness([block for [block] in sample], lead)
        else:
            factor = 1 / (float(self.temperature) * unit)
        lead *= factor
        problem.lead = lead
        return 1 / (factor * unit)

    def _solve(
        self, problem: Problem, folds: list[Blocks], last: Array | None, report: Report
    ) -> tuple[Array | None, Outcome]:
        """The optimum, or None for the identity. Sets `alpha_`."""
        blocks = [block for fold in folds for block in fold]
        # The solver's rows have length 1. Without `scale`, α refers to the rows as they are.
        unit = 1.0 if self.scale else float(problem.queries.scales[0] * problem.documents.scales[0])
        if self.alpha != "auto":
            self.alpha_ = float(self.alpha)
            self.alphas_, self.validation_scores_ = np.zeros(0), np.zeros(0)
        if self.alpha == "auto" and (last is None or not 0 < self.alpha_ < np.inf):
            alpha, path = self._validate(problem, folds, unit, report)
        else:
            alpha, point = self.alpha_ * unit * unit, problem.start(blocks)
            if last is not None:  # Unless the rows have changed too much for it.
                point = min(last, point, key=lambda start: problem.losses(blocks, start).sum())
            path = problem.path(blocks, point)
        if alpha == np.inf:
            if problem.lead is None:
                raise ValueError("alpha must be finite where there is no identity to keep.")
            loss = problem.losses(blocks, np.zeros_like(path.point)).sum()
            return None, Outcome(float(loss), 0.0, 0, True)
        path, outcome = problem.solve(path, blocks, alpha, self.tol, self.max_iter, report)
        if not problem.form.penalty(path.point)[0]:
            warn("QueryAdapter kept its start, since no step from it lowers the objective.")
            return (path.point if problem.lead is None else None), outcome
        return path.point, outcome

    def _validate(
        self, problem: Problem, folds: list[Blocks], unit: float, report: Report
    ) -> tuple[float, RidgePath]:
        """The solver's alpha, infinite for the identity, and where to start from."""
        if len(folds) < MIN_QUERIES:
            raise ValueError(
                f"alpha='auto' needs {MIN_QUERIES} different queries with a relevant document, "
                f"to hold some out, and there are {len(folds)}. Add queries, or give alpha."
            )
        alphas, scores, alpha, helps, path = choose_alpha(problem, folds, self.max_iter, report)
        if not helps and problem.lead is None:
            warn("QueryAdapter ranks the documents of held-out queries no better than chance.")
        elif not helps:
            alpha = np.inf
            warn(
                "QueryAdapter kept its start, the identity: no change did better on held-out "
                "queries. Add judgements, or give alpha to fit one regardless."
            )
        with np.errstate(over="ignore"):
            self.alphas_, self.alpha_ = alphas / unit / unit, alpha / unit / unit
        self.validation_scores_ = scores
        return alpha, path

    def _matrix(self, problem: Problem, point: Array | None) -> Any:
        """M = I + τW, in the columns of X."""
        rows, columns = self.widths_
        diagonal = np.ones(rows) if rows == columns else None
        is_compact = isinstance(problem, LowRankProblem) or max(rows, columns) > _WIDE
        if point is None:
            return DiagonalPlusLowRank(diagonal) if is_compact else np.eye(rows)
        A, B = problem.factors(point)
        root = np.sqrt(self.temperature_)
        left, right = problem.queries.to_features(A), problem.documents.to_features(B)
        left *= root
        right *= root
        M = DiagonalPlusLowRank(diagonal, left, right)
        is_smaller = left.size + right.size < rows * columns or isinstance(problem, LowRankProblem)
        return M if is_compact and is_smaller else M.toarray()

    def _last_change(self, problem: Problem) -> Array | None:
        """The last fit's (M - I) / τ, as a point of this problem."""
        M = self.metric_._matrix
        if self.kept_identity_:
            return None
        if isinstance(M, DiagonalPlusLowRank):
            left, right = M.left.T, M.right.T
        else:
            left, right = np.eye(len(M)), M - np.eye(*M.shape) * (M.shape[0] == M.shape[1])
        if isinstance(problem, LowRankProblem) and len(left) < problem.form.rank:
            return None  # No step would raise its rank.
        root = 1 / np.sqrt(self.temperature_)
        A, B = (
            problem.queries.from_features(left, root),
            problem.documents.from_features(right, root),
        )
        return problem.point_of(A.T, B.T)
