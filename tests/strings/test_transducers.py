"""The learners that run EM, against enumeration and against planted transducers."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma
from sklearn.base import clone

import similearn as sl
from benchmarks.planted_transducer import MARGINALS, conditional, corrupt, distances
from similearn.metrics import StochasticEditDistance
from similearn.metrics.strings.affine_lattice import kinds_of
from support.lattices import random_words, scripts, words

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

#: p(query | reference) over the gap, a and b. Each letter's column sums to 0.9, the end's weight.
PLANTED = np.array([[0.9, 0.09, 0.045], [0.06, 0.72, 0.225], [0.04, 0.09, 0.63]])
LEARNERS = [
    sl.RistadYianilos(),
    sl.RistadYianilos(symmetric=True),
    sl.OncinaSebban(),
    sl.BilenkoMooney(per_symbol=False),
    sl.BilenkoMooney(per_symbol=False, symmetric=False),
    sl.ConstrainedStateMachine(random_state=0),
    sl.ConstrainedStateMachine(n_states=2, context=(0,), random_state=0),
]


def sample(n, seed=0, shares=(0.8, 0.2), table=PLANTED, letters="ab", lengths=(1, 4)):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(lengths[0], lengths[1] + 1, n)
    meant = ["".join(rng.choice(list(letters), size, p=shares)) for size in sizes]
    return [corrupt(table, letters, word, rng) for word in meant], meant


def fitted(learner, pairs, **settings):
    return clone(learner).set_params(**settings).fit(*sl.stack_pairs(*pairs))


def table_of(learner, **options):
    return np.exp(-learner.cost_table(**options))


def enumerated(table, typed, meant):
    """The log-likelihood and the expected counts under a memoryless table."""
    entries, counts, likelihood = table.stack().to_dict(), Counter(), 0.0
    for pair in zip(typed, meant, strict=True):
        ended = [(*script, ("", "")) for script in scripts(*pair)]
        weights = np.array([np.prod([entries[edit] for edit in script]) for script in ended])
        likelihood += np.log(weights.sum())
        for script, share in zip(ended, weights / weights.sum(), strict=True):
            for edit in script:
                counts[edit] += share
    return likelihood, pd.Series(counts).unstack().to_numpy()


@pytest.mark.parametrize(
    ("learner", "update"),
    [
        (LEARNERS[0], lambda counts: counts / counts.sum()),
        (LEARNERS[1], lambda counts: (counts + counts.T) / 2 / counts.sum()),
        (LEARNERS[2], conditional),
    ],
)
def test_a_pass_is_the_published_update(learner, update):
    pairs = sample(60, lengths=(0, 3))
    before, after = (fitted(learner, pairs, alpha=0, max_iter=n, tol=1e-12) for n in (2, 3))
    likelihood, counts = enumerated(table_of(before), *pairs)
    assert_allclose(table_of(after), update(counts), rtol=1e-10)
    assert before.objective_ == pytest.approx(-likelihood / 60)
    assert before.metric_.paired(*pairs).sum() == pytest.approx(-likelihood)


@pytest.mark.parametrize("smoothing", ["map", "bayes"])
def test_smoothing_reaches_its_fixed_point(smoothing):
    """Takasu's E-step weighs an operation by exp E[log p] under the Dirichlet posterior."""
    pairs, learner = sample(25, lengths=(0, 3)), sl.RistadYianilos(smoothing=smoothing)
    prior = table_of(fitted(learner, pairs, alpha=1e12))
    mean = table_of(fitted(learner, pairs, alpha=3, tol=1e-15, max_iter=2000))
    pseudo, counts = 3 * 2 * prior, 0  # Two symbols. The unseen one holds the rest of the prior.
    for _ in range(150):
        size = 3 * 2 + np.sum(counts)
        weights = (pseudo + counts) / size
        if smoothing == "bayes":
            weights = np.exp(digamma(pseudo + counts) - digamma(size))
        counts = enumerated(weights, *pairs)[1]
    assert_allclose(mean, (pseudo + counts) / size, atol=1e-5)


@pytest.mark.parametrize("settings", [{"alpha": 0}, {}, {"smoothing": "bayes"}], ids=str)
@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_em_never_falls(learner, settings):
    curve = fitted(learner, sample(150), tol=1e-13, max_iter=40, **settings).objective_curve_
    assert len(curve) > 10
    assert (np.diff(curve) <= 1e-12 * curve[0]).all()
    assert curve[-1] < 0.97 * curve[0]


@pytest.mark.parametrize("smoothing", ["map", "bayes"])
@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_probabilities_sum_to_one(learner, smoothing):
    """One letter and one unseen symbol keep the strings few. What is left out is longer."""
    table = np.array([[0.97, 0.1], [0.03, 0.87]])
    pairs = sample(3000, shares=[1], table=table, letters="a", lengths=(0, 1))
    metric = fitted(learner, pairs, smoothing=smoothing, max_iter=5).metric_
    texts = [*words("a?", 5), *("a" * n for n in range(6, 40))]
    if isinstance(learner, sl.RistadYianilos | sl.BilenkoMooney):
        totals = np.exp(-metric.pairwise(texts)).sum()
    else:
        totals = np.exp(-metric.pairwise(texts, ["", "a"])).sum(axis=0)
    assert_allclose(totals, 1, atol=2e-4)
    assert np.max(totals) < 1 + 1e-9


@pytest.mark.parametrize("learner", LEARNERS[2:3] + LEARNERS[5:], ids=repr)
def test_conditional_probabilities_sum_to_one_for_any_reference(learner):
    metric = fitted(learner, sample(400)).metric_
    totals = np.exp(-metric.pairwise(words("ab?", 10), ["", "ba", "bbb"])).sum(axis=0)
    assert_allclose(totals, 1, atol=2e-4)


def test_the_planted_transducer_is_recovered():
    learned = table_of(fitted(sl.OncinaSebban(), sample(6000), tol=1e-7))
    assert abs(learned - PLANTED).max(axis=None) < 0.02


def test_the_joint_model_implies_the_conditional_one():
    pairs, strict = sample(300), {"alpha": 0, "tol": 1e-15, "max_iter": 3000}
    joint = table_of(fitted(sl.RistadYianilos(), pairs, **strict)).to_numpy()
    own = table_of(fitted(sl.OncinaSebban(), pairs, **strict))
    assert_allclose(conditional(joint), own, atol=1e-5)


@pytest.mark.parametrize("marginal", MARGINALS)
def test_figure_7_2(marginal):
    """Only the conditional model finds its target whatever the references' letters are."""
    (joint_few, few), (joint, many) = distances(60, marginal), distances(4000, marginal)
    assert many < min(0.025, few / 3)
    assert joint < min(0.03, joint_few / 3) if marginal == MARGINALS[0] else joint > 0.25


def test_a_pair_hmm_with_equal_rows_is_memoryless():
    memoryless = fitted(sl.RistadYianilos(), sample(100)).metric_
    operations, table = memoryless.operations, memoryless.probabilities
    kinds = np.eye(4)[kinds_of(operations)]
    row = (table[:, 0] * operations.multiplicity) @ kinds
    hmm = StochasticEditDistance(operations, table * kinds / row, row, np.tile(row, (1, 4, 1)))
    assert_allclose(hmm.pairwise(words("ab?", 3)), memoryless.pairwise(words("ab?", 3)))


def test_a_pass_of_the_pair_hmm_normalises_the_enumerated_counts():
    pairs, learner = sample(40, lengths=(0, 3)), sl.BilenkoMooney(alpha=0, symmetric=False)
    before, after = (fitted(learner, pairs, max_iter=n, tol=1e-12) for n in (2, 3))
    tables = [table_of(before, state=state).stack().to_dict() for state in range(4)]
    moves = np.vstack([before.metric_.moves[0, :3], before.metric_.start])
    turns, uses = np.zeros((4, 4)), [Counter() for _ in range(4)]
    for pair in zip(*pairs, strict=True):
        paths = [
            ([(not u) * 2 + (not v) for u, v in ended], ended)
            for ended in ((*script, ("", "")) for script in scripts(*pair))
        ]
        steps = [list(zip([3, *states], states, edits, strict=False)) for states, edits in paths]
        weights = np.array([np.prod([moves[s, t] * tables[t][e] for s, t, e in p]) for p in steps])
        for path, share in zip(steps, weights / weights.sum(), strict=True):
            for last, state, edit in path:
                turns[last, state] += share
                uses[state][edit] += share
    found = np.vstack([after.metric_.moves[0, :3], after.metric_.start])
    assert_allclose(found, turns / turns.sum(axis=1, keepdims=True), atol=1e-12)
    for state, own in enumerate(uses):
        table = table_of(after, state=state)
        assert_allclose([table.loc[e] for e in own], np.array([*own.values()]) / own.total())


def test_the_pair_hmm_learns_that_gaps_come_in_runs():
    rng = np.random.default_rng(0)
    meant = random_words("abcdefgh", 200, 12, 12, rng)
    pairs = [word[:4] + word[9:] for word in meant], meant
    reference, run, scattered = "abcdefghabcd", "abcdabcd", "abdeghbc"
    gains = [
        np.diff(fitted(learner, pairs).metric_.pairwise([run, scattered], [reference]).ravel())
        for learner in (LEARNERS[3], LEARNERS[0])
    ]
    assert gains[0] > gains[1] + 4


@pytest.mark.parametrize("learner", [LEARNERS[1], LEARNERS[3]], ids=repr)
def test_symmetric_models(learner):
    metric, texts = fitted(learner, sample(100)).metric_, words("ab?", 3)
    assert metric.symmetric
    assert_allclose(metric.pairwise(texts, texts), metric.pairwise(texts, texts).T)


def test_one_state_is_oncina_sebban():
    pairs, strict = sample(200), {"tol": 1e-15, "max_iter": 3000}
    machine = fitted(sl.ConstrainedStateMachine(n_states=1, unchanged=0), pairs, **strict)
    assert_allclose(table_of(machine), table_of(fitted(LEARNERS[2], pairs, **strict)), atol=1e-5)


def inside_ph(reference, position):
    return reference[max(position - 1, 0) : position + 1] == "ph"


@pytest.mark.parametrize("context", [(-1, 0, 1), inside_ph])
def test_the_state_machine_learns_a_rule_of_context(context):
    """An h is lost after p, and only there."""
    meant = random_words("aph", 600, 3, 7, np.random.default_rng(0))
    pairs = [word.replace("ph", "p") for word in meant], meant
    machine = fitted(
        sl.ConstrainedStateMachine(context=context, unchanged=0, random_state=0), pairs
    )
    typed, meant = ["apaa", "paaa"], ["aphaa", "pahaa"]
    expected, unexpected = machine.metric_.paired(typed, meant)
    assert expected < 0.5 < 4 < unexpected
    assert abs(np.diff(fitted(LEARNERS[2], pairs).metric_.paired(typed, meant))) < 0.5


def test_unchanged_sets_the_chance_of_an_exact_copy():
    meant = random_words("aph", 300, 4, 7, np.random.default_rng(0))
    for share in (0, 0.3, 0.5):
        learner = sl.ConstrainedStateMachine(unchanged=share, random_state=0)
        metric = fitted(learner, ([word[:-1] for word in meant], meant)).metric_
        assert np.exp(-metric.paired(meant, meant)).mean() == pytest.approx(share, abs=0.05)


def test_an_unseen_window_counts_as_its_nearest_part():
    metric = fitted(LEARNERS[5], (["ab", "bc"], ["abc", "bca"]), max_iter=1).metric_
    codes = metric._encode(["acab"], None, query=False).contexts.codes
    windows = [[0, 1, -1], [-1, 3, -1], [3, 1, -1], [1, 2, -1], [-1, 0, -1]]
    assert metric.contexts.seen[codes - 1].tolist() == windows
    assert metric.contexts.features()[codes].sum(axis=1).tolist() == [3, 1, 3, 3, 1]


@pytest.mark.parametrize("change", [{"context": (0,)}, {"n_states": 3}])
def test_a_warm_start_refuses_another_model(change):
    learner = fitted(LEARNERS[5], sample(30), warm_start=True)
    with pytest.raises(ValueError, match="changed since the last fit"):
        learner.set_params(**change).fit(*sl.stack_pairs(*sample(30)))


def test_whole_texts_as_tokens_are_noticed():
    with pytest.warns(sl.DataWarning, match="single token"):
        sl.OncinaSebban().fit([["fone"], ["phone"]], sl.Pairs([[0, 1]], n_samples=2))


def test_a_function_as_context_is_not_saved(tmp_path):
    machine = fitted(sl.ConstrainedStateMachine(context=inside_ph, random_state=0), sample(30))
    with pytest.raises((TypeError, ValueError), match="function"):
        sl.save(machine, tmp_path / "model.slm")


def test_weights_count_as_repeats():
    typed, meant = sample(40)
    repeats = np.arange(40) % 3
    weighted = sl.OncinaSebban().fit(*sl.stack_pairs(typed, meant, weights=repeats))
    repeated = fitted(LEARNERS[2], (np.repeat(typed, repeats), np.repeat(meant, repeats)))
    assert_allclose(weighted.cost_table(), repeated.cost_table())


def test_the_alignment_is_the_likeliest_script():
    learner = fitted(LEARNERS[2], sample(100))
    costs = learner.cost_table().stack().to_dict()
    for pair in zip(*sample(20, seed=1), strict=True):
        least = min(sum(costs[edit] for edit in script) for script in scripts(*pair))
        alignment = learner.align(*pair)
        assert alignment.value == pytest.approx(least + costs["", ""])
        assert sum(costs[edit[1:3]] for edit in alignment.edits) == pytest.approx(least)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("probabilities", lambda values: values[1:]),
        ("probabilities", lambda values: values * np.nan),
        ("probabilities", lambda values: -values),
        ("probabilities", lambda values: values + 1),
        ("start", lambda values: values[1:]),
        ("moves", lambda values: values[1:]),
        ("moves", lambda values: 2 * values),
        ("occupancy", lambda values: values[1:]),
    ],
)
def test_arrays_that_would_mislead_a_kernel_are_refused(name, spoil):
    arguments = fitted(LEARNERS[-1], sample(30), max_iter=1).metric_._arguments()
    with pytest.raises(ValueError, match=r"(?i)weights|probabilities|moves|occupancy"):
        StochasticEditDistance(**arguments | {name: spoil(arguments[name])})
