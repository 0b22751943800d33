"""Sums over edit scripts and their expected counts, in the lanes and with rescaling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln

from similearn._utils.parallel import Workers
from similearn.metrics.strings import lattice as lattice_module
from similearn.metrics.strings.affine_lattice import AffineWeights, kinds_of
from similearn.metrics.strings.alphabet import Strings
from similearn.metrics.strings.lattice import Lattice
from similearn.metrics.strings.operations import Operations
from similearn.metrics.strings.references import PairBatch, References
from similearn.metrics.strings.weights import Weights
from support.lattices import by_slot, machine_total, random_words, scripts, words

SHAPES = ["memoryless", "affine", "3 states", "4 states", "9 states in context"]
# The last is too large for a grid of slots, and lists few of its substitutions.
OPERATIONS = [Operations("ab"), Operations([*"ab", *range(2100)], [[1, 2], [5, 1]])]


def random_weights(shape, operations, rng):
    emits = rng.uniform(0.05, 0.3, len(operations))
    if shape == "memoryless":
        return Weights(emits[:, None], np.array([0.7]), np.array([[[0.9]]]))
    if shape == "affine":
        return AffineWeights(emits, rng.random((4, 4))).by_state(kinds_of(operations))
    n, n_contexts = int(shape[0]), 3 if "context" in shape else 1
    moves = rng.dirichlet(np.ones(n), (n_contexts, n))
    return Weights(rng.uniform(0.05, 0.3, (len(operations), n)), rng.random(n), moves)


def batch_of(operations, weights, queries, references, rng):
    queries, strings = map(operations.alphabet.encode, (queries, references))
    codes = rng.integers(len(weights.moves), size=(strings.lengths + 1).sum())
    contexts = Strings.of_lengths(codes, strings.lengths + 1)
    return PairBatch.crossed(queries, References(strings, contexts))


def counts(lattice, batch, shares, n_jobs=1):
    with Workers(n_jobs) as workers:
        totals, uses = lattice.expected_counts(batch, shares, workers)
    return totals, uses.flat()


def test_abb_and_aa_have_25_alignments():
    assert len(set(scripts("abb", "aa"))) == 25
    operations = Operations("ab")
    ones = Weights.memoryless(np.ones(len(operations)))
    batch = batch_of(operations, ones, ["abb"], ["aa"], np.random.default_rng(0))
    assert np.exp(Lattice(operations, ones).log_totals(batch)) == pytest.approx(25)


@pytest.mark.parametrize("operations", OPERATIONS, ids=["grid", "listed"])
@pytest.mark.parametrize("shape", SHAPES)
def test_totals_equal_enumeration(shape, operations):
    rng, texts = np.random.default_rng(0), [*words("ab", 2), "abb", "baba", "?", "a!?"]
    weights = random_weights(shape, operations, rng)
    batch, entry = batch_of(operations, weights, texts, texts, rng), by_slot(operations, weights[0])
    contexts = batch.references.contexts
    expected = [
        machine_total(entry, *weights[1:], texts[q], texts[r], contexts[r : r + 1].codes)
        for q, r in batch.pairs
    ]
    lattice = Lattice(operations, weights)
    assert (lattice._affine is not None) == (shape in SHAPES[:2])
    for totals in (
        lattice.log_totals(batch),
        lattice._scaled_totals(batch, None),
        counts(lattice, batch, np.ones(len(batch)))[0],
    ):
        assert_allclose(np.exp(totals), expected, rtol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_counts_are_the_gradient_in_the_logs(shape):
    rng, operations = np.random.default_rng(1), OPERATIONS[0]
    texts, weights = (
        ["", *random_words("ab?!", 6, 1, 9, rng)],
        random_weights(shape, operations, rng),
    )
    batch = batch_of(operations, weights, texts, texts, rng)
    shares = 1e40 * rng.normal(size=len(batch))

    def value(place, step):
        flat = weights.flat()
        flat[place] *= np.exp(step)
        return shares @ Lattice(operations, weights.like(flat)).log_totals(batch)

    slopes = [(value(at, 1e-5) - value(at, -1e-5)) / 2e-5 for at in range(weights.flat().size)]
    assert_allclose(counts(Lattice(operations, weights), batch, shares)[1], slopes, atol=1e33)


@pytest.mark.parametrize("size", [1e-3, 1.0, 30.0], ids=["underflows", "fits", "overflows"])
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_pairs_that_leave_the_lanes_are_counted_once(shape, size):
    rng, operations = np.random.default_rng(2), OPERATIONS[0]
    weights = random_weights(shape, operations, rng)
    lattice = Lattice(operations, weights._replace(operations=size * weights.operations))
    texts = [*random_words("ab", 8, 0, 260, rng), "ab" * 250, ""]
    batch, shares = batch_of(operations, weights, texts, texts, rng), rng.random(100)
    with Workers(1) as workers:
        expected, uses = lattice._scaled_counts(batch, shares, workers)
    found = counts(lattice, batch, shares, n_jobs=2)
    assert_allclose(lattice.log_totals(batch), expected, rtol=1e-12)
    assert_allclose(found[0], expected, rtol=1e-12)
    assert_allclose(found[1], uses.flat(), rtol=1e-9)


@pytest.mark.parametrize(("m", "n"), [(5000, 5000), (5000, 40), (3, 5000)])
def test_long_strings_have_their_closed_form(m, n):
    """With k pairs of symbols, there are (m + n - k)! / (k! (m - k)! (n - k)!) scripts."""
    operations, k = Operations("a"), np.arange(min(m, n) + 1)
    weights = Weights.memoryless(np.array([0.3, 1e-4, 0.02, 0.5])[kinds_of(operations)])
    logs = gammaln(m + n - k + 1) - gammaln(k + 1) - gammaln(m - k + 1) - gammaln(n - k + 1)
    logs += k * np.log(0.3) + (m - k) * np.log(1e-4) + (n - k) * np.log(0.02) + np.log(0.5)
    batch = batch_of(operations, weights, ["a" * m], ["a" * n], np.random.default_rng(0))
    found = Lattice(operations, weights).log_totals(batch)
    assert found == pytest.approx(np.logaddexp.reduce(logs), rel=1e-11)


def test_pairs_of_very_different_shapes_share_no_table():
    """Padded to one shape, these two would take minutes."""
    operations, long = Operations("a"), "a" * 200_000
    weights = Weights.memoryless(np.full(len(operations), 0.25))
    strings = operations.alphabet.encode([long, ""])
    batch = PairBatch(strings, References(strings), [[0, 1], [1, 0]])
    assert_allclose(Lattice(operations, weights).log_totals(batch), 200_001 * np.log(0.25))


def test_a_table_kept_in_stretches_gives_the_same_counts(monkeypatch):
    rng, operations = np.random.default_rng(3), OPERATIONS[0]
    weights, texts = random_weights(SHAPES[-1], operations, rng), random_words("ab", 5, 0, 70, rng)
    arguments = Lattice(operations, weights), batch_of(operations, weights, texts, texts, rng)
    whole = counts(*arguments, np.ones(25))[1]
    monkeypatch.setattr(lattice_module, "_CELLS_KEPT", 1)
    assert_allclose(counts(*arguments, np.ones(25))[1], whole, rtol=1e-12)
