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
from similearn._utils.validation import check_count, check_flag, check_option, check_real, warn
from similearn.constraints import Pairs
from similearn.learners._alpha import resolve_alpha
from similearn.learners.base import Description
from similearn.metrics import Levenshtein, MappingDistance, Metric, ScriptDistance, ZhangShasha
from similearn.metrics.graphs.edit_distance import plain_graph_distance
from similearn.metrics.mapping import MappingMetric
from similearn.metrics.strings.alphabet import String, check_strings
from similearn.metrics.strings.operations import EditTable
from similearn.metrics.strings.script import shorten
from similearn.optim.count_costs import CountProblem, fit_costs
from similearn.structures import Graph, Tree
from similearn.structures.graph import check_graphs
from similearn.structures.kinds import structure_kind
from similearn.structures.tree import check_trees

from ._base import StringLearner
from ._extreme_pairs import extreme_pairs
from ._mapping_counts import count_mappings
from ._script_counts import Counts, count_scripts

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

    The items may also be `Tree` or `Graph` objects, or NetworkX graphs. The script is then the best
    mapping under `base`. Graphs get a table for nodes and one for edges and, as an extension of the
    paper, a cost for each unit of distance between matched features.

    Parameters
    ----------
    base : ZhangShasha, Selkow or GraphEditDistance, optional
        For trees or graphs, the fixed distance that gives the scripts and the neighbours. By
        default it is `ZhangShasha()`, or `GraphEditDistance` on features of unit spread.
    alpha : float or "auto", default="auto"
        α, the book's β; above zero. "auto" follows the size of the scripts, and fades with more
        strings.
    margin : float, default=0.15
        η. It asks for K_C ≥ γ and K_C ≤ -γ, with γ = tanh(η/2), up to a shift of both B.
    pairing : {"neighbors", "all"}, default="neighbors"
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
        For strings, a length declared beforehand for `bounds.uniform`. Later symbols are ignored.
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
    metric_ : ScriptDistance, or for trees and graphs MappingDistance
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
        also_takes=("tree", "graph"),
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
        base: Any = None,
        alpha: float | str = "auto",
        margin: float = 0.15,
        pairing: str = "neighbors",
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
        self.base = base
        self.alpha = alpha
        self.margin = margin
        self.pairing = pairing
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
        """Learn from strings, trees or graphs, and their labels or `Pairs` of both signs."""
        check_option(self.pairing, "pairing", ("neighbors", "all"))
        if self.n_candidates is not None:
            check_count(self.n_candidates, "n_candidates", minimum=2)
        margin = check_real(self.margin, "margin")
        check_flag(self.symmetric, "symmetric")
        if self.base is None and structure_kind(X) not in self.description.also_takes:
            training = self._training_pairs(self._shortened(X), y, signs=(True, False))
            pairs, base = training.pairs, None
            counted = count_scripts(training, self.symmetric, self.n_jobs)
        else:
            items = self._structures(X)
            pairs, base = self._pairs_to_fit(items, y, (True, False)), self._base_for(items)
            counted = count_mappings(items, pairs.indices, base, self.symmetric, self.n_jobs)

        counts = counted.matrix
        weights = pairs.weights / pairs.weights.sum()
        strength = _STRENGTH * (weights @ counts.power(2)).sum()
        n_items = len(np.unique(pairs.indices))
        self.alpha_ = resolve_alpha(self.alpha, strength, n_items, 1, positive=True)
        problem = CountProblem(
            counts=counts,
            signs=np.where(pairs.similar, 1.0, -1.0),
            weights=weights,
            half_margin=margin / 2,
            thresholds=(max(0, LN_2 - margin) + margin / 2, LN_2 + margin / 2),
            ridge=self.alpha_,
        )
        is_warm = self.warm_start and hasattr(self, "metric_")
        start = self._last_point(counted, base) if is_warm else _start(problem, counted)
        bar = progress_bar(type(self).__name__, self.max_iter, show=self.verbose)
        with bar as report, Workers(1):
            optimum = fit_costs(problem, start, self.max_iter, self.tol, report, is_warm=is_warm)
        self._warn_if_short(optimum.converged, optimum.n_iter, self.max_iter)

        self.metric_ = self._metric(counted, optimum.point[:-1], base)
        self.threshold_, self.n_iter_ = float(optimum.point[-1]), optimum.n_iter
        self.objective_, self.duality_gap_ = optimum.objective, optimum.duality_gap
        self.settings_ = plain_settings(self)
        self.all_pairs_ = self.pairing == "all" and not isinstance(y, Pairs)
        self.read_off_sample_ = () if self.max_length else ("the maximum length",)
        return self

    def _shortened(self, X: Items) -> list[String]:
        strings = check_strings(X)
        if self.max_length is not None:
            check_count(self.max_length, "max_length")
        lengths = np.array([len(string) for string in strings])
        if self.max_length and (n_cut := np.sum(lengths > self.max_length)) > len(lengths) / 4:
            warn(
                f"{n_cut / len(lengths):.0%} of the strings are longer than "
                f"max_length={self.max_length}, and were cut to it. The longest has "
                f"{lengths.max()} symbols: declare a larger max_length."
            )
        return shorten(strings, self.max_length)

    def _structures(self, X: Items) -> list[Any]:
        if not (self.base is None or isinstance(self.base, MappingMetric)):
            raise TypeError(f"base must be an edit distance of trees or graphs; got {self.base!r}.")
        if self.max_length is not None:
            raise ValueError("max_length is for strings. Leave it out for trees and graphs.")
        kind = structure_kind(X) if self.base is None else self.base.input_kind
        return check_trees(X) if kind == "tree" else check_graphs(X)

    def _base_for(self, items: list[Any]) -> Any:
        if self.base is not None:
            return self.base
        if isinstance(items[0], Graph):
            return plain_graph_distance(items, self.n_jobs)
        return ZhangShasha(n_jobs=self.n_jobs) if isinstance(items[0], Tree) else Levenshtein()

    def _pairs_of_labels(self, items: list[Any], labels: Labels) -> Pairs:
        if self.pairing == "all":
            rows = np.sort(labels.order)
            check_memory(
                200 * len(rows) ** 2, f"All pairs of {len(rows)} items", "Use pairing='neighbors'"
            )
            indices = rows[np.argwhere(~np.eye(len(rows), dtype=bool))]
            return Pairs(indices, np.equal(*labels.codes[indices.T]), n_samples=len(items))
        mined = extreme_pairs(
            self._base_for(items), items, labels, self.n_neighbors, self.n_candidates, self.n_jobs
        )
        if self.symmetric:
            return mined
        # Far partners tend to be long, so in one order only insertions would seem to tell classes.
        indices = np.vstack([mined.indices, mined.indices[:, ::-1]])
        return Pairs(indices, np.tile(mined.similar, 2), n_samples=len(items))

    def _last_point(self, counted: Counts, base: Any) -> Array:
        last = self.metric_
        if last.input_kind != ("string" if base is None else base.input_kind):
            raise ValueError("The last fit was on other kinds of item. Set warm_start=False.")
        tables = [last.costs] if base is None else [last.node_costs, last.edge_costs]
        pieces = [
            old.on(new)[seen] for old, (new, seen) in zip(tables, counted.tables, strict=False)
        ]
        weights = [] if base is None else [last.feature_weight, last.edge_feature_weight]
        pieces += [[w / (unit or 1) for w, unit in zip(weights, counted.units, strict=False)]]
        return np.concatenate([*pieces, [self.threshold_]])

    def _metric(self, counted: Counts, costs: Array, base: Any) -> Metric:
        if not costs.any():
            warn(
                "GESL's costs collapsed to zero: the similar pairs outweigh the dissimilar ones "
                "in every operation. Lower margin, or check the labels."
            )
        *parts, weights = np.split(costs, np.cumsum([len(seen) for _, seen in counted.tables]))
        tables = []
        for (operations, seen), own in zip(counted.tables, parts, strict=True):
            values = np.where(operations.is_match, 0.0, costs.max())
            values[0], values[seen] = 0.0, own
            if self.symmetric:  # The optimum is so already, but for rounding.
                values = (values + values[operations.mirror()]) / 2
            tables.append(EditTable(operations, values))
        if base is None:
            return ScriptDistance(tables[0], symmetric=self.symmetric, max_length=self.max_length)
        named = zip(
            ("feature_weight", "edge_feature_weight"), weights * counted.units, strict=False
        )
        return MappingDistance(base, *tables, **dict(named), symmetric=self.symmetric)


def _start(problem: CountProblem, counted: Counts) -> Array:
    """Unit costs, scaled to put the mean pair at the threshold."""
    edits = [~operations.is_match[seen] for operations, seen in counted.tables]
    unit = np.concatenate([*edits, np.ones(len(counted.units))])
    threshold = np.mean(problem.thresholds)
    return np.r_[unit * threshold / (problem.weights @ problem.counts @ unit or 1), threshold]
