"""Good edit similarity learning."""

import math
from typing import Any, Self

import numpy as np

from similearn._utils.fitting import all_or_nothing, plain_settings
from similearn._utils.labels import Labels
from similearn._utils.memory import check_memory
from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_option, check_real, warn
from similearn.constraints import Pairs
from similearn.learners.base import Description, resolve_alpha
from similearn.metrics import ScriptDistance
from similearn.metrics.strings.alphabet import String, check_strings
from similearn.metrics.strings.operations import EditTable, Operations
from similearn.metrics.strings.script import shorten
from similearn.optim.count_costs import CountProblem, fit_costs

from ._base import StringLearner
from ._extreme_pairs import extreme_pairs
from ._script_counts import count_scripts

_STRENGTH = 1e-5
#: The e_C at which K_C is zero.
LN_2 = math.log(2)


class GESL(StringLearner):
    """Edit costs that make a good similarity for a linear classifier, by a convex programme.

    The distance e_C is the cost under C of the Levenshtein script (`metrics.ScriptDistance`), and
    the similarity is K_C = 2 exp(-e_C) - 1. Over the pairs, it solves

        minimise  mean ℓ + α ‖C‖²,   ℓ = [e_C - B₂]₊ if similar, and [B₁ - e_C]₊ if not,

    with C ≥ 0, B₁ - B₂ = η, and 0 ≤ B₂ ≤ ln 2 ≤ B₁. The book omits C ≥ 0, without which K_C can
    exceed 1. Matches have costs too, so a string need not be at distance zero from itself.

    That leaves free whatever no training script does. So afterwards, such a match costs 0, and any
    other such operation gets the largest learned cost.

    `SimilarityClassifier(GESL(), scale=None)` classifies with K_C. The method is for a few
    large classes. With many small ones, as in spelling or record matching, edits can come to cost
    less than matches, and it ranks worse than Levenshtein: use `OncinaSebban` or `EditCRF` there.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        α, the book's β; above zero. "auto" follows the size of the scripts, and fades with more
        strings.
    margin : float, default=0.15
        η. It asks for K_C ≥ γ and K_C ≤ -γ, with γ = tanh(η/2), up to a shift of both B.
    pairs : {"neighbors", "all"}, default="neighbors"
        The pairs to make of labels. "neighbors" pairs each string with the closest of its class and
        the *farthest* of other classes, by Levenshtein distance, as the paper does; here each
        pair is taken in both orders. "all" is every ordered pair of two different rows, which
        `bounds.uniform` needs.
    n_neighbors : int, default=20
        How many of each.
    n_candidates : int or None, default=30
        Partners come from at most this many strings of each class, spread over its lengths. None
        is all of them, as in the paper; but the extremes of a large class are so far apart that
        any costs separate them.
    symmetric : bool, default=False
        Tie C to its transpose, and take the mean over a pair's scripts in both directions.
    max_length : int, optional
        A length declared beforehand, for `bounds.uniform`. The metric ignores any later symbols.
    max_iter : int, default=5000
    tol : float, default=1e-3
        Stop when the duality gap is at most this share of the objective.
    warm_start : bool, default=False
        Start from the last fit's costs.
    n_jobs : int, default=-1
        Threads for finding the pairs and their scripts.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    metric_ : ScriptDistance
        e_C.
    threshold_ : float
        Midway between B₂ and B₁.
    objective_, duality_gap_ : float
        Of the programme, before unseen operations get their costs.
    alpha_ : float
    n_iter_ : int
    all_pairs_ : bool
        Whether it was fitted on all the pairs of a labelled sample.
    settings_ : dict
        The parameters at the time of the fit.
    read_off_sample_ : tuple of str
        What a bound would have to take from the sample, and so cannot guarantee.

    References
    ----------
    Bellet, Habrard and Sebban, "Good edit similarity learning by loss minimization", Machine
    Learning 89, 2012.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 7.1.2.
    """

    description = Description(
        family="strings",
        input_kind="string",
        supervision=("labels", "pairs"),
        form="edit",
        global_optimum=True,
        cost="O(l) a pair, for strings of length l",
        reference="Bellet, Habrard and Sebban (2012)",
        exemptions={
            "one sign": "zero costs satisfy similar pairs, and dissimilar ones alone only say "
            "that every edit is dear"
        },
        priority=2,
        settings=({"symmetric": True},),
    )

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        margin: float = 0.15,
        pairs: str = "neighbors",
        n_neighbors: int = 20,
        n_candidates: int | None = 30,
        symmetric: bool = False,
        max_length: int | None = None,
        max_iter: int = 5000,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.margin = margin
        self.pairs = pairs
        self.n_neighbors = n_neighbors
        self.n_candidates = n_candidates
        self.symmetric = symmetric
        self.max_length = max_length
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Items, y: Any) -> Self:
        """Learn from strings, and their labels or `Pairs` of both signs."""
        check_option(self.pairs, "pairs", ("neighbors", "all"))
        if self.n_candidates is not None:
            check_count(self.n_candidates, "n_candidates", minimum=2)
        margin = check_real(self.margin, "margin")
        shape = ScriptDistance(symmetric=self.symmetric, max_length=self.max_length)
        training = self._training_pairs(self._shortened(X), y, signs=(True, False))
        operations, seen, counts = count_scripts(training, shape.symmetric, self.n_jobs)

        pairs = training.pairs
        weights = pairs.weights / pairs.weights.sum()
        strength = _STRENGTH * (weights @ counts.power(2)).sum()
        n_strings = len(np.unique(pairs.indices))
        self.alpha_ = resolve_alpha(self.alpha, strength, n_strings, 1, positive=True)
        problem = CountProblem(
            counts=counts,
            signs=np.where(pairs.similar, 1.0, -1.0),
            weights=weights,
            half_margin=margin / 2,
            thresholds=(max(0, LN_2 - margin) + margin / 2, LN_2 + margin / 2),
            ridge=self.alpha_,
        )
        is_warm = self.warm_start and hasattr(self, "metric_")
        start = self._last_point(operations, seen) if is_warm else _start(problem, operations, seen)
        bar = progress_bar(type(self).__name__, self.max_iter, show=self.verbose)
        with bar as report, Workers(1):
            optimum = fit_costs(problem, start, self.max_iter, self.tol, report, is_warm=is_warm)
        self._warn_if_short(optimum.converged, optimum.n_iter, self.max_iter)

        table = self._completed(operations, seen, optimum.point[:-1])
        self.metric_ = ScriptDistance(table, symmetric=self.symmetric, max_length=self.max_length)
        self.threshold_, self.n_iter_ = float(optimum.point[-1]), optimum.n_iter
        self.objective_, self.duality_gap_ = optimum.objective, optimum.duality_gap
        self.settings_ = plain_settings(self)
        self.all_pairs_ = self.pairs == "all" and not isinstance(y, Pairs)
        self.read_off_sample_ = () if self.max_length else ("the maximum length",)
        return self

    def _shortened(self, X: Items) -> list[String]:
        strings = check_strings(X)
        lengths = np.array([len(string) for string in strings])
        if self.max_length and (n_cut := np.sum(lengths > self.max_length)) > len(lengths) / 4:
            warn(
                f"{n_cut / len(lengths):.0%} of the strings are longer than "
                f"max_length={self.max_length}, and were cut to it. The longest has "
                f"{lengths.max()} symbols: declare a larger max_length."
            )
        return shorten(strings, self.max_length)

    def _pairs_of_labels(self, items: list[String], labels: Labels) -> Pairs:
        if self.pairs == "all":
            rows = np.sort(labels.order)
            check_memory(
                200 * len(rows) ** 2, f"All pairs of {len(rows)} strings", "Use pairs='neighbors'"
            )
            indices = rows[np.argwhere(~np.eye(len(rows), dtype=bool))]
            return Pairs(indices, np.equal(*labels.codes[indices.T]), n_samples=len(items))
        mined = extreme_pairs(items, labels, self.n_neighbors, self.n_candidates, self.n_jobs)
        if self.symmetric:
            return mined
        # Far partners tend to be long, so in one order only insertions would seem to tell classes.
        indices = np.vstack([mined.indices, mined.indices[:, ::-1]])
        return Pairs(indices, np.tile(mined.similar, 2), n_samples=len(items))

    def _last_point(self, operations: Operations, seen: Array) -> Array:
        return np.r_[self.metric_.costs.on(operations)[seen], self.threshold_]

    def _completed(self, operations: Operations, seen: Array, costs: Array) -> EditTable:
        if not costs.any():
            warn(
                "GESL's costs collapsed to zero: the similar pairs outweigh the dissimilar ones "
                "in every operation. Lower margin, or check the labels."
            )
        values = np.where(operations.is_match, 0.0, costs.max())
        values[0], values[seen] = 0.0, costs
        if self.symmetric:  # The optimum is so already, but for rounding.
            values = (values + values[operations.mirror()]) / 2
        return EditTable(operations, values)


def _start(problem: CountProblem, operations: Operations, seen: Array) -> Array:
    """Unit costs, scaled to put the mean pair at the threshold."""
    unit, threshold = 1.0 * ~operations.is_match[seen], np.mean(problem.thresholds)
    return np.r_[unit * threshold / (problem.weights @ problem.counts @ unit), threshold]
