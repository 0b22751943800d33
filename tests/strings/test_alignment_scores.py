"""Needleman-Wunsch, Smith-Waterman and the local alignment kernel."""

import sys
from itertools import combinations, groupby, pairwise, product
from math import comb, log

import numpy as np
import pandas as pd
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from Bio.Seq import Seq
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

import similearn as sl
from similearn.metrics import Levenshtein, LocalAlignmentKernel, NeedlemanWunsch, SmithWaterman
from similearn.metrics.strings.lane_tasks import LaneTasks

SKEWED = dict(zip(product("abc", repeat=2), np.random.default_rng(0).normal(0, 2, 9), strict=True))
SKEWED |= {(u, u): 2.1 + i for i, u in enumerate("abc")}
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"


def words(n, shortest, longest, symbols="abc", seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(symbols), k)) for k in rng.integers(shortest, longest + 1, n)]


def scripts(x, y):
    """Every global alignment, as a list of pairs of symbols."""
    if not x and not y:
        yield []
    for i, j in ((1, 1), (1, 0), (0, 1)):
        if i <= len(x) and j <= len(y):
            yield from ([(x[:i], y[:j]), *rest] for rest in scripts(x[i:], y[j:]))


def score_of(script, gap_open, gap_extend):
    runs = groupby(script, lambda pair: (pair[0] == "", pair[1] == ""))
    return sum(
        -gap_open - (len(list(run)) - 1) * gap_extend if any(gap) else sum(map(SKEWED.get, run))
        for gap, run in runs
    )


def parts(x):
    return {x[i:j] for i in range(len(x) + 1) for j in range(i, len(x) + 1)}


def local_scores(x, y, gap_open, gap_extend):
    """The score of every pair of equally long sets of positions."""
    for size in range(min(len(x), len(y)) + 1):
        for I, J in product(*(combinations(range(len(s)), size) for s in (x, y))):  # noqa: E741
            gaps = [b - a - 1 for places in (I, J) for a, b in pairwise(places) if b > a + 1]
            matched = sum(SKEWED[x[i], y[j]] for i, j in zip(I, J, strict=True))
            yield matched - sum(gap_open + (g - 1) * gap_extend for g in gaps)


@pytest.mark.parametrize("gaps", [(1.3, 0.4), (0.2, 1.5), (0, 0)])
@pytest.mark.parametrize("cls", [NeedlemanWunsch, SmithWaterman])
def test_best_score_equals_enumeration(cls, gaps):
    metric = cls(SKEWED, gap_open=gaps[0], gap_extend=gaps[1])
    A, B = ["", "acca", *words(4, 1, 4)], ["", "aa", *words(8, 1, 4, seed=1)]
    pieces = parts if cls is SmithWaterman else lambda x: [x]
    for (i, x), (j, y) in product(enumerate(A), enumerate(B)):
        pairs = product(pieces(x), pieces(y))
        best = max(score_of(script, *gaps) for pair in pairs for script in scripts(*pair))
        found = metric.align(x, y)
        script = [(edit.query, edit.reference) for edit in found.edits]
        values = metric.pairwise(A, B)[i, j], metric(x, y), found.value, score_of(script, *gaps)
        assert_allclose(values, best, atol=1e-12)
        u, v = ("".join(pair[side] for pair in script) for side in (0, 1))
        assert x.startswith(u, found.query_start)
        assert y.startswith(v, found.reference_start)
        assert cls is SmithWaterman or (u, v) == (x, y)


@pytest.mark.parametrize("gaps", [(11, 1), (4.3, 0.7), (1, 3)])
@pytest.mark.parametrize(("cls", "mode"), [(NeedlemanWunsch, "global"), (SmithWaterman, "local")])
def test_equals_biopython(cls, mode, gaps):
    matrix = substitution_matrices.load("PAM250")
    peer = PairwiseAligner(
        mode=mode, substitution_matrix=matrix, open_gap_score=-gaps[0], extend_gap_score=-gaps[1]
    )
    A, B = words(5, 1, 90, AMINO_ACIDS), words(37, 1, 90, AMINO_ACIDS, seed=1)
    expected = np.array([[peer.score(x, y) for y in B] for x in A])
    for scores in ("PAM250", matrix, cls(matrix).score_table()):
        metric = cls(scores, gap_open=gaps[0], gap_extend=gaps[1])
        assert_allclose(metric.pairwise(A, B), expected, atol=1e-10)
    assert_allclose([metric.align(A[0], y).value for y in B], expected[0], atol=1e-10)


def test_linear_gaps_give_minus_an_edit_distance():
    many = [chr(0x4E00 + 64 * i) for i in range(6)]  # They collide in the kernel's cache.
    A = words(40, 0, 30, [*many, "\0", "🙂"])
    metric = NeedlemanWunsch(match=0, mismatch=-1, gap_open=1, gap_extend=1)
    assert_array_equal(metric.pairwise(A, A), -Levenshtein().pairwise(A))


def test_sums_too_large_for_single_precision_stay_exact():
    assert NeedlemanWunsch(match=2**20 + 1).pairwise(["a" * 99])[0, 0] == 99 * (2**20 + 1)


@pytest.mark.parametrize("t", [0.3, 2, 90, 1000])  # The last two overflow floats.
def test_kernel_equals_enumeration(t):
    A, B = ["", *words(5, 1, 6)], ["", *words(10, 1, 6, seed=1)]
    logs = [[logsumexp(t * np.array([*local_scores(x, y, 1.3, 0.4)])) for y in B] for x in A]
    kernel = LocalAlignmentKernel(SKEWED, gap_open=1.3, gap_extend=0.4, t=t)
    assert_allclose(t * kernel.pairwise(A, B), logs, rtol=1e-12, atol=1e-12)
    assert_allclose(t * kernel.paired(A, B[:6]), np.diag(logs), rtol=1e-12, atol=1e-12)


def test_kernel_falls_to_smith_waterman():
    A = words(12, 20, 60, AMINO_ACIDS)
    best = SmithWaterman("BLOSUM62").pairwise(A)
    excess = [LocalAlignmentKernel("BLOSUM62", t=t).pairwise(A) - best for t in (0.2, 1, 1e4)]
    assert (np.diff(excess, axis=0) < 1e-9).all()
    assert excess[0].min() > 1
    assert_allclose(excess[-1], 0, atol=1e-3)


def test_kernel_keeps_an_alignment_that_starts_behind_and_overtakes():
    short, long = words(2, 2000, 2000, AMINO_ACIDS)[0], words(1, 3000, 3000, "abcdefgh")[0]
    kernel = LocalAlignmentKernel()
    assert kernel(short + long, long + short) == pytest.approx(kernel(long, long), abs=1)
    assert 15_000 < kernel(long, long) < 15_500


def test_kernel_with_free_gaps_counts_subsets():
    """Every weight is just under one, so only the additions make the sum overflow."""
    kernel = LocalAlignmentKernel(match=-0.1, gap_open=1e-13, gap_extend=1e-13, t=1)
    logs = [log(comb(900, size) * comb(700, size)) - 0.1 * size for size in range(701)]
    assert kernel("a" * 900, "a" * 700) == pytest.approx(logsumexp(logs), rel=1e-12)


def test_kernel_forms():
    A = words(15, 0, 12)
    k = LocalAlignmentKernel(log=False).pairwise(A)
    cosine = k / np.sqrt(np.outer(np.diag(k), np.diag(k)))
    assert_allclose(LocalAlignmentKernel().pairwise(A), 2 * np.log(k))
    assert_allclose(LocalAlignmentKernel(log=False, normalize=True).pairwise(A), cosine)
    assert_allclose(LocalAlignmentKernel(normalize=True).pairwise(A), 2 * np.log(cosine), atol=1e-9)
    assert np.linalg.eigvalsh(cosine)[0] > -1e-12
    with pytest.raises(ValueError, match="log=True or normalize=True"):
        LocalAlignmentKernel(log=False)("ab" * 200, "ab" * 200)


@pytest.mark.parametrize(
    "metric",
    [
        NeedlemanWunsch(match=0, mismatch=-1, gap_open=1, gap_extend=1),
        NeedlemanWunsch(match=0.1, mismatch=-0.1, gap_open=0.1, gap_extend=0.7),
        NeedlemanWunsch(SKEWED, gap_open=3, gap_extend=0.5),
        SmithWaterman(),
    ],
    ids=repr,
)
def test_search_skips_candidates_and_stays_exact(metric, monkeypatch):
    queries, references = ["", *words(30, 1, 9)], words(9000, 0, 12, seed=1)
    values = metric.pairwise(queries, references)
    expected = np.argsort(-values, axis=1, kind="stable")[:, :7]
    run, scored = type(metric)._run, []
    monkeypatch.setattr(type(metric), "_run", lambda *a: scored.append(run(*a)) or scored[-1])
    best, rows = sl.top_k(metric, queries, references, k=7)
    assert_array_equal(rows, expected)
    assert_array_equal(best, np.take_along_axis(values, expected, 1))
    assert sum(part.size for part in scored) < 0.9 * values.size
    both = [metric._encode(side, None, query=True) for side in (queries, references)]
    tasks = LaneTasks.of_all(*both)
    assert (tasks.as_matrix(np.repeat(metric._ceilings(tasks), 8)) >= values).all()


def test_tables():
    metric = SmithWaterman({("a", "b"): 1}, match=3, mismatch=-2)
    assert not metric.symmetric
    assert metric.score_table("abz").to_numpy().tolist() == [[3, 1, -2], [-2, 3, -2], [-2, -2, 3]]
    pd.testing.assert_frame_equal(metric.cost_table(), -metric.score_table("ab"))
    assert SmithWaterman("blosum62").score_table().loc["W", "W"] == 11


def test_only_a_named_matrix_needs_biopython(tmp_path, monkeypatch):
    sl.save(SmithWaterman("BLOSUM62"), tmp_path / "model.slm")
    monkeypatch.setitem(sys.modules, "Bio.Align.substitution_matrices", None)
    assert sl.load(tmp_path / "model.slm")("WC", "WC") == 20
    with pytest.raises(ImportError, match="bio extra"):
        SmithWaterman("BLOSUM62")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": "BLOSUM63"}, "BLOSUM62"),
        ({"scores": np.eye(3)}, "scores must be a data frame"),
        ({"scores": {("a", ""): -1}}, "gap_open"),
        ({"scores": {("a", "b"): 1e300}}, "scores must be at most"),
        ({"gap_open": -11}, "give 11"),
        ({"gap_extend": np.inf}, "gap_extend"),
        ({"match": np.nan}, "match"),
        ({"t": 0}, "t == 0"),
        ({"log": "no"}, "log must be"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        LocalAlignmentKernel(**arguments)


def test_biopython_sequences_and_lower_case():
    metric = SmithWaterman("BLOSUM62")
    assert metric(Seq("WWW"), "WWW") == 33
    for own in (metric, LocalAlignmentKernel("BLOSUM62")):
        with pytest.warns(sl.DataWarning, match="lower case"):
            own("mkw", "MKW")
