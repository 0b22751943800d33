"""The pruned search returns what a scan of every reference does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import similearn as sl
from similearn.metrics import EditDistance
from support.lattices import random_words

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

#: The second has more symbols than a node has bits.
ALPHABETS = {"few": "abcdefg", "many": "".join(map(chr, range(0x400, 0x400 + 150)))}
LEARNERS = {
    "joint": sl.RistadYianilos(),
    "conditional": sl.OncinaSebban(),
    "unsmoothed": sl.OncinaSebban(alpha=0),
    "per symbol": sl.OncinaSebban(per_symbol=True),
    "affine": sl.BilenkoMooney(),
    "machine": sl.ConstrainedStateMachine(n_states=5, max_iter=10, random_state=0),
}


def misspelt(texts, letters, rng, rate=0.25):
    """A letter may be lost, gain a companion, or become the next letter."""

    def typed(letter):
        fates = "", letter + rng.choice(list(letters)), letters[letters.index(letter) - 1]
        return fates[rng.integers(3)] if rng.random() < rate else letter

    return ["".join(map(typed, text)) for text in texts]


def metric_for(name, letters, rng):
    if name in LEARNERS:
        meant = random_words(letters, 400, 2, 8, rng)
        return LEARNERS[name].fit(*sl.stack_pairs(misspelt(meant, letters, rng), meant)).metric_
    symbols = ["", *letters]
    draw = {"real costs": lambda: rng.exponential(), "tied costs": lambda: rng.integers(3)}[name]
    return EditDistance({(u, v): draw() * (1 + (u != v)) for u in symbols for v in symbols})


def check_search(metric, queries, references, k):
    every = metric.pairwise(queries, references)
    values, rows = sl.NeighborSearch(metric, n_jobs=2).fit(references).kneighbors(queries, k)
    if len(metric._weights.start) == 4:  # Its scan sums in another order, so ties can differ.
        assert_allclose(values, np.sort(every)[:, :k], rtol=1e-12)
        assert (np.diff(np.sort(rows)) > 0).all()
    else:
        assert_array_equal(rows, np.argsort(every, axis=1, kind="stable")[:, :k])
    assert_allclose(values, np.take_along_axis(every, rows, 1), rtol=1e-12)
    best = np.array(references, object)[rows[:, 0]]
    assert_allclose(metric.paired(queries, best), values[:, 0], rtol=1e-12)


@pytest.mark.parametrize("letters", ALPHABETS.values(), ids=ALPHABETS)
@pytest.mark.parametrize("name", [*LEARNERS, "real costs", "tied costs"])
def test_equals_the_full_scan(name, letters):
    rng = np.random.default_rng(0)
    metric, stems = metric_for(name, letters, rng), random_words(letters, 300, 0, 11, rng)
    references = [*misspelt(stems * 8, letters, rng), *stems[:40], "", "?", letters[:3] + "!?"]
    queries = [*misspelt(stems[:40], letters, rng), "", "?", "!" + letters[:4]]
    for k in (1, 5, 200):
        check_search(metric, queries, references, k)
    check_search(metric, queries, references[:3], 3)
    check_search(metric, queries, ["", ""], 1)


@pytest.mark.parametrize("name", [*LEARNERS, "real costs"])
def test_long_strings_whose_bounds_or_totals_would_underflow(name):
    rng, letters = np.random.default_rng(1), ALPHABETS["many"]
    metric = metric_for(name, letters, rng)
    stems = [random_words(letters, 1, length, length, rng)[0] for length in range(20, 330, 40)]
    references = [*misspelt(stems, letters, rng, 0.1), *(stem[: len(stem) // 2] for stem in stems)]
    for k in (1, 3, len(references)):
        check_search(metric, stems, references, k)


@pytest.mark.parametrize("name", ["unsmoothed", "joint"])
def test_short_references_whose_bounds_or_totals_would_underflow(name):
    rng, letters = np.random.default_rng(1), ALPHABETS["many"]
    queries = [*random_words(letters, 30, 5, 250, rng), *("?" * n for n in range(1, 25, 2))]
    check_search(metric_for(name, letters, rng), queries, random_words(letters, 60, 0, 48, rng), 3)


def test_added_references_are_found():
    rng, letters = np.random.default_rng(3), ALPHABETS["few"]
    metric, references = metric_for("machine", letters, rng), random_words(letters, 200, 1, 8, rng)
    search = sl.NeighborSearch(metric).fit(references[:100])
    search.kneighbors(references[:20], 3)
    found = search.add(references[100:]).kneighbors(references[90:110], 3)[1]
    assert_array_equal(found, sl.top_k(metric, references[90:110], references, k=3)[1])
    assert_array_equal(found[:2], sl.top_k(metric, references[90:92], references, k=3)[1])
