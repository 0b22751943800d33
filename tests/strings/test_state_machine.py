"""A pass of `ConstrainedStateMachine`, against every script and every path through its states."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import xlogy

import similearn as sl
from benchmarks.planted_transducer import conditional
from support.lattices import scripts, words

SYMBOLS = ["", "a", "b"]


def next_symbol(reference, position):
    return reference[position : position + 1]


def tables_of(metric):
    """By state, the query's symbol and the reference's."""
    frames = (metric.cost_table(state=state) for state in range(len(metric.start)))
    return np.exp([-frame.loc[SYMBOLS, SYMBOLS].to_numpy() for frame in frames])


def enumerated(metric, pairs, weights):
    """The log-likelihood, and the expected uses of the tables, the start and the moves."""
    tables, likelihood = tables_of(metric), 0.0
    edits, starts, moves = map(np.zeros_like, (tables, metric.start, metric.moves))
    for (query, reference), weight in zip(pairs, weights, strict=True):
        runs = []
        for script in scripts(query, reference):
            ours, theirs = np.array([[*map(SYMBOLS.index, e)] for e in (*script, ("", ""))]).T
            ahead = [next_symbol(reference, at) for at in np.cumsum(theirs > 0)[:-1]]
            contexts = 1 + np.array([*map(metric.contexts.seen.index, ahead)], int)
            paths = np.array([*product(range(len(tables)), repeat=len(ours))])
            made, moved = (paths, ours, theirs), (contexts, paths[:, :-1], paths[:, 1:])
            chances = metric.start[paths[:, 0]] * tables[made].prod(1) * metric.moves[moved].prod(1)
            runs.append((chances, made, paths[:, :1], moved))
        total = sum(chances.sum() for chances, *_ in runs)
        likelihood += weight * np.log(total)
        for chances, *places in runs:
            for counts, used in zip((edits, starts, moves), places, strict=True):
                np.add.at(counts, used, weight * chances[:, None] / total)
    return likelihood, edits, starts, moves


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_states", [2, 4], ids=["free states", "states with roles"])
def test_a_pass_normalises_the_enumerated_counts(n_states):
    pairs = [(u, v) for u, v in product(words("ab", 2), repeat=2) if u != v]
    weights = np.random.default_rng(0).uniform(0.2, 2, len(pairs))
    X, y = sl.stack_pairs(*zip(*pairs, strict=True), weights=weights)
    settings = {"context": next_symbol, "unchanged": 0.25, "alpha": 0, "random_state": 0}
    before, after = (
        sl.ConstrainedStateMachine(n_states=n_states, max_iter=n, tol=1e-12, **settings).fit(X, y)
        for n in (2, 3)
    )

    # The references' copies make up a quarter of the weight.
    pairs, weights = [*pairs, *((v, v) for _, v in pairs)], np.r_[weights, weights / 3]
    likelihood, edits, starts, moves = enumerated(before.metric_, pairs, weights)
    assert before.objective_ == pytest.approx(-likelihood / weights.sum())
    assert_allclose(tables_of(after.metric_), [*map(conditional, edits)], atol=1e-10)
    assert_allclose(after.metric_.start, starts / starts.sum(), atol=1e-10)

    # The moves are only improved. Unpenalised, the best would be their frequencies.
    frequencies = moves / np.maximum(moves.sum(axis=2, keepdims=True), 1e-300)
    old, new, best = (
        xlogy(moves, T).sum() for T in (before.metric_.moves, after.metric_.moves, frequencies)
    )
    assert new - old > 0.8 * (best - old)
