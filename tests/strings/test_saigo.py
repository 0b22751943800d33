import sys
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import gumbel_r

import similearn as sl
from benchmarks.planted_items import planted_strings
from similearn._utils.parallel import Workers
from similearn.learners.strings.saigo import SaigoAlignment
from similearn.metrics import LocalAlignmentKernel, SmithWaterman

AMINO_ACIDS = list("ACDEFGHIKLMNPQRSTVWY")


def words(n, shortest, longest, symbols="abc", seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(symbols), k)) for k in rng.integers(shortest, longest + 1, n)]


def plain_log_k(x, y, scores, gap_open, gap_extend, t):
    M, X, Y = np.full((3, len(x) + 1, len(y) + 1), -np.inf)
    add, d, e = np.logaddexp.reduce, -t * gap_open, -t * gap_extend
    for i, j in product(range(1, len(x) + 1), range(1, len(y) + 1)):
        before = add([0, M[i - 1, j - 1], X[i - 1, j - 1], Y[i - 1, j - 1]])
        M[i, j] = t * scores.at[x[i - 1], y[j - 1]] + before
        X[i, j] = add([d + M[i - 1, j], e + X[i - 1, j]])
        Y[i, j] = add([d + M[i, j - 1], d + X[i, j - 1], e + Y[i, j - 1]])
    return add([0, *M.ravel()])


@pytest.mark.parametrize("correct_length", [False, True])
def test_objective_equals_a_plain_implementation(correct_length):
    X, rng = words(12, 0, 9), np.random.default_rng(0)
    indices = np.array([(q, r) for q in (0, 1) for r in range(2, 12)])
    similar, weights = indices[:, 1] % 3 == indices[:, 0], rng.uniform(0.5, 2, 20)
    flipped = np.where(similar[:, None], indices, indices[:, ::-1])  # A decoy on either side.
    init = SmithWaterman(match=2, mismatch=-1, gap_open=2, gap_extend=0.5)
    learner = SaigoAlignment(alpha=0.2, init=init, t=0.7, database_size=30, n_impostors=2)
    learner.set_params(correct_length=correct_length)
    learner.fit(X, sl.Pairs(flipped, similar, n_samples=12, weights=weights))

    scores, gaps = learner.score_table(), [learner.metric_.gap_open, learner.metric_.gap_extend]
    S = np.array([plain_log_k(X[q], X[r], scores, *gaps, 0.7) for q, r in indices])
    penalty = learner.metric_.length_penalty
    assert (penalty != 0) == correct_length
    S -= [0.7 * penalty * np.log((len(X[q]) + 1) * (len(X[r]) + 1)) for q, r in indices]
    assert_allclose(learner.metric_.pairwise(X)[*indices.T], S / 0.7)
    assert_allclose(learner.metric_.paired(*np.array(X)[indices.T]), S / 0.7)
    moved = (scores - init.score_table("abc")).to_numpy()[np.triu_indices(3)]
    expected = 0.2 / 2 * np.sum((0.7 * np.r_[moved, penalty / 10, gaps[0] - 2, gaps[1] - 0.5]) ** 2)
    assert expected > 0.01
    for pair in np.flatnonzero(similar):
        decoys = ~similar & (indices[:, 0] == indices[pair, 0])
        mean = np.average(S[decoys], weights=weights[decoys])
        variance = np.cov(S[decoys], aweights=weights[decoys], bias=True) + 0.01
        scale = np.sqrt(6 * variance) / np.pi
        E = 30 * gumbel_r.sf(S[pair], mean - np.euler_gamma * scale, scale)
        expected += weights[pair] * (1 - 1 / (1 + E))
    assert learner.objective_ == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("init", "length", "symbols", "overflows"),
    [
        (SmithWaterman({("a", "b"): 1}, match=2, gap_open=3), 30, "abc", False),
        (SmithWaterman(match=2, gap_open=3), 30, [chr(0x4E00 + i) for i in range(150)], False),
        (SmithWaterman(match=104, mismatch=100, gap_open=2, gap_extend=1), 14, "abc", True),
    ],
    ids=["lanes", "large alphabet", "wide numbers"],
)
def test_gradient(init, length, symbols, overflows):
    X = words(30, length - 2 if overflows else 4, length, symbols)
    X[0] = ""
    learner = SaigoAlignment(alpha=0.3, init=init, n_neighbors=3, n_impostors=22, random_state=0)
    rng = np.random.default_rng(0)
    with Workers(1) as workers:
        loss = learner._loss(X, np.arange(30) % 3, workers)
        point = loss.start + 0.05 * rng.normal(size=len(loss.start))
        if overflows:  # Some lanes of a task do, and some do not.
            assert 0.2 < np.mean(loss.metric_of(point).pairwise(X) > 2 * 620) < 0.95
        gradient = loss(point)[1]
        directions = [*rng.normal(size=(4, len(point))), *np.eye(3, len(point), len(point) - 3)]
        for direction in directions:
            rise = loss(point + 1e-5 * direction)[0] - loss(point - 1e-5 * direction)[0]
            assert rise / 2e-5 == pytest.approx(gradient @ direction, rel=1e-5)


def test_similar_pairs_alone_teach_which_symbols_stand_for_each_other():
    left = words(80, 8, 14, "abcdefgh")
    right = [word.translate(str.maketrans("abcd", "badc")) for word in left]
    learner = SaigoAlignment(random_state=0).fit(*sl.stack_pairs(left, right))
    table = learner.score_table("abcdefghz")
    for u, v in ("ab", "ba", "cd", "dc"):
        assert table.at[u, v] > table.loc[u].drop([u, v]).max() + 2
    assert table.loc["z"].tolist() == [-4] * 8 + [5]
    assert learner.metric_.symmetric


def test_repeated_pairs_count_as_weights():
    X, labels = planted_strings(n=30)
    pairs = sl.sample_pairs(labels, 100, random_state=0)
    rows = np.r_[np.arange(100), np.arange(0, 100, 3)]
    repeated = sl.Pairs(pairs.indices[rows], pairs.similar[rows], n_samples=30)
    weighted = sl.Pairs(pairs.indices, pairs.similar, n_samples=30, weights=np.bincount(rows))
    a, b, c = (SaigoAlignment(random_state=0).fit(X, y) for y in (repeated, weighted, pairs))
    assert_allclose(a.score_table(), b.score_table())
    assert abs(a.score_table() - c.score_table()).max(axis=None) > 0.01


def test_starts_from_blosum62_for_proteins_only(monkeypatch):
    proteins, labels = words(12, 20, 30, AMINO_ACIDS), np.arange(12) % 3
    stiff = SaigoAlignment(alpha=1e9, random_state=0)
    blosum = SmithWaterman("BLOSUM62").score_table()
    assert_allclose(stiff.fit(proteins, labels).score_table(), blosum, atol=1e-5)
    monkeypatch.setitem(sys.modules, "Bio.Align", None)
    monkeypatch.setitem(sys.modules, "Bio.Align.substitution_matrices", None)
    for symbols in ("ACGT", [*AMINO_ACIDS, *"BOU"]):
        table = stiff.fit(words(12, 20, 30, symbols), labels).score_table()
        assert_allclose(table, 9 * np.eye(len(symbols)) - 4, atol=1e-5)
    with pytest.raises(ImportError, match="bio"):
        stiff.fit(proteins, labels)


def test_a_large_alphabet_keeps_what_init_lists():
    X = np.random.default_rng(0).integers(5000, size=(30, 20)).tolist()
    init = LocalAlignmentKernel({("x", "y"): 2.5}, match=3, mismatch=-2, gap_open=7)
    metric = SaigoAlignment(init=init, alpha=1e9, random_state=0).fit(X, np.arange(30) % 3).metric_
    symbols = ["x", "y", X[0][0], X[0][1], "new", "other"]
    assert_allclose(metric.score_table(symbols), init.score_table(symbols), atol=1e-5)
    assert metric.gap_open == pytest.approx(7)


def test_long_strings_are_cut_around_what_they_share():
    shared, junk = words(1, 20, 20, "abcd")[0], "x" * 300
    X = [junk + shared + "xx", "yy" + shared + junk.replace("x", "y")]
    with Workers(1) as workers:
        learner = SaigoAlignment(window=20, random_state=0)
        panels = learner._loss(X, sl.Pairs([[0, 1]], n_samples=2), workers).panels
    codes = ["abcd".index(symbol) + 1 for symbol in shared]
    assert_array_equal(panels.queries.codes, codes)
    assert_array_equal(panels.references[panels.reference[:1]].codes, codes)
    assert panels.references.lengths.max() == 20


@pytest.mark.parametrize("name", ["t", "database_size", "max_samples", "window"])
def test_bad_parameters(name):
    with pytest.raises(ValueError, match=f"{name} == 0"):
        SaigoAlignment(**{name: 0}).fit(*planted_strings(n=12))


def test_gap_costs_that_start_at_zero_are_learned():
    learner = SaigoAlignment(init=SmithWaterman(gap_open=0, gap_extend=0), random_state=0)
    metric = learner.fit(*planted_strings()).metric_
    assert metric.gap_open + metric.gap_extend > 1
