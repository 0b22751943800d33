"""Folds of queries, and the choice of QueryAdapter's alpha on them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn.optim.graded_softmax import QueryBlock
from similearn.optim.ridge_path import RidgePath

from ._adapter_problem import Blocks, Problem, weight_of
from ._relevance import Relevance

MIN_QUERIES = _MIN_FOLDS = 5
_LARGEST_FOLD = 1200
#: Folds are held out in turn until they have this many queries between them.
_ENOUGH_HELD_OUT = 250
_STEP, _MAX_ALPHAS, _DEPTH = 4.0, 10, 10
#: Telling one alpha from the next needs only rough solutions.
_PATH_TOL, _PATH_ROUNDS = 1e-2, 2
#: A gain counts if it is this many standard errors: the one-sided 5 % level.
_SIGNIFICANT = 1.645


def deal(relevance: Relevance, block_size: int) -> tuple[Array, list[Blocks]]:
    """An order of the queries, and its blocks by fold. Copies of a query stay together."""
    groups = relevance.query_groups
    n_folds = min(max(_MIN_FOLDS, len(groups) // _LARGEST_FOLD), groups[-1] + 1)
    n_blocks = min(n_folds * -(-len(groups) // (n_folds * block_size)), groups[-1] + 1)
    order = np.argsort(groups % n_blocks, kind="stable")
    judgements = relevance.in_order(order)
    edges = np.searchsorted(groups[order] % n_blocks, np.arange(n_blocks + 1)).tolist()
    n_documents = len(relevance.document_rows)
    blocks = [QueryBlock(slice(*ends), judgements, n_documents) for ends in pairwise(edges)]
    return order, [blocks[fold::n_folds] for fold in range(n_folds)]


def first_few(groups: list[Blocks], n_queries: int) -> list[Blocks]:
    """The first groups of blocks that have so many queries between them, or else all."""
    sizes = [sum(block.rows.stop - block.rows.start for block in group) for group in groups]
    return groups[: np.searchsorted(np.cumsum(sizes), n_queries) + 1]


class Choice(NamedTuple):
    """`alphas` fall from infinity, which is the start; `scores` are their held-out nDCG@10."""

    alphas: Array
    scores: Array
    alpha: float
    helps: bool
    #: A solution near that for all the queries, at `alpha`.
    path: RidgePath


def _lead(values: Array, others: Array, n_errors: float) -> float:
    """The mean difference, less so many of its standard errors."""
    differences = values - others
    return float(differences.mean() - n_errors * differences.std(ddof=1) / np.sqrt(len(values)))


def choose_alpha(problem: Problem, folds: list[Blocks], max_iter: int, report: Report) -> Choice:
    """Walk a grid of alphas, each solved from the last, until the held-out loss rises.

    The loss is the steadier guide, but it goes on falling after the top of a ranking has suffered.
    So a stronger alpha wins if its nDCG is better by more than a standard error.
    """
    held_out = first_few(folds, _ENOUGH_HELD_OUT)
    training = [[b for fold in folds if fold is not held for b in fold] for held in held_out]
    starts = [problem.path(blocks, problem.start(blocks)) for blocks in training]

    def validate(paths: list[RidgePath]) -> Array:
        pairs = zip(held_out, paths, strict=True)
        return np.vstack([problem.losses_and_ndcg(b, path.point, _DEPTH) for b, path in pairs]).T

    start_losses, start_scores = validate(starts)
    weight, n_queries = sum(map(weight_of, folds)), problem.queries.points.shape[0]
    first = weight / n_queries * min(1.0, 300 / n_queries) / 2
    paths: dict[int, list[RidgePath]] = {}
    losses: dict[int, Array] = {}
    scores: dict[int, Array] = {}
    step = lowest = best = 0
    while len(losses) < _MAX_ALPHAS:
        nearest = paths.get(step - 1) or paths.get(step + 1) or starts
        paths[step] = [
            problem.solve(
                path, blocks, first / _STEP**step, _PATH_TOL, max_iter, report, _PATH_ROUNDS
            )[0]
            for path, blocks in zip(nearest, training, strict=True)
        ]
        losses[step], scores[step] = validate(paths[step])
        # A gain that is negligible beside the loss at the start is not worth a weaker penalty.
        if losses[step].sum() < losses[lowest].sum() - 1e-3 * start_losses.sum():
            lowest = step
        best = max(
            (s for s in scores if s <= lowest),
            key=lambda s: (_lead(scores[s], scores[lowest], 1), s),
        )
        paths = {s: paths[s] for s in (lowest, best, step) if s in paths}
        if not (untried := [near for near in (lowest + 1, best - 1) if near not in losses]):
            break
        step = untried[0]

    steps, is_real = sorted(losses), _lead(start_losses, losses[best], _SIGNIFICANT) > 0
    return Choice(
        np.r_[np.inf, first / _STEP ** np.array(steps)],
        np.mean([start_scores, *(scores[s] for s in steps)], axis=1),
        first / _STEP**best,
        is_real and _lead(scores[best], start_scores, 0) >= 0,
        (paths.get(best) or starts)[0].branch(weight / weight_of(training[0])),
    )
