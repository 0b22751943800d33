"""EditCRF against enumeration, finite differences and a plain optimiser."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.special import expit, logsumexp

import similearn as sl
from similearn._utils.parallel import Workers
from similearn.learners.strings.edit_crf import _Loss
from similearn.metrics import EditLogOdds
from similearn.metrics.strings.operations import Operations
from support.lattices import by_slot, random_words, scripts, words

TEXTS = [*words("ab", 2), "abb", "baba", "?", "a!?"]


def step_of(u, v):
    return 2 * (not u) + (not v)


def score(script, entry, transitions):
    steps = [3, *(step_of(*edit) for edit in script), 3]
    return sum(entry(*edit) for edit in script) + transitions[steps[:-1], steps[1:]].sum()


def random_metric(size, seed=0):
    rng, operations = np.random.default_rng(seed), Operations("ab")
    shapes = (2, len(operations)), (2, 4, 4)
    return EditLogOdds(operations, *(size * rng.normal(size=shape) for shape in shapes))


def noisy_pairs(n, seed):
    """A match may change a to b, which a non-match does less often than other changes."""
    rng = np.random.default_rng(seed)
    left, right = (random_words("ab", n, 0, 3, rng) for _ in range(2))
    similar = rng.random(n) < 0.5
    right = np.where(similar, [text.replace("a", "b", 1) for text in left], right)
    keep = [a != b for a, b in zip(left, right, strict=True)]
    return np.array(left)[keep].tolist(), right[keep].tolist(), similar[keep]


@pytest.mark.parametrize("size", [0.5, 15])
def test_log_odds_and_alignments_equal_enumeration(size):
    metric = random_metric(size)
    models = [(by_slot(metric.operations, metric.scores[z]), metric.transitions[z]) for z in (0, 1)]
    values = metric.pairwise(TEXTS)
    for (row, column), value in np.ndenumerate(values):
        pair = TEXTS[row], TEXTS[column]
        no, yes = (np.array([score(s, *model) for s in scripts(*pair)]) for model in models)
        assert value == pytest.approx(logsumexp(yes) - logsumexp(no), abs=1e-10)
        alignment = metric.align(*pair)
        chosen = scripts(*pair).index(tuple(edit[1:3] for edit in alignment.edits))
        assert yes[chosen] == pytest.approx(yes.max())
        assert alignment.value == pytest.approx(yes[chosen] - no[chosen])


def test_equal_classes_give_one_half():
    metric, learner = random_metric(1), sl.EditCRF()
    learner.metric_ = EditLogOdds(
        metric.operations, metric.scores[[0, 0]], metric.transitions[[0, 0]]
    )
    texts = [*TEXTS, "ab" * 600]
    assert_array_equal(learner.match_probability(texts, texts[::-1]), 0.5)


@pytest.mark.filterwarnings("ignore:.*contradictory:similearn.DataWarning")
@pytest.mark.parametrize("symmetric", [False, True])
def test_gradient(symmetric):
    rng, (left, right, similar) = np.random.default_rng(0), noisy_pairs(30, 0)
    X, y = sl.stack_pairs(left, right, similar, weights=rng.random(len(left)))
    training = sl.EditCRF()._training_pairs(X, y, (True, False))
    with Workers(1) as workers:
        loss = _Loss(training, training.operations(), symmetric, 0.3, workers)
        point = loss.point_of(loss.prior + rng.normal(0, 0.3, loss.prior.shape))
        steps = 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
        slopes = [(loss(point + step)[0] - loss(point - step)[0]) / 2e-5 for step in steps]
        assert_allclose(loss(point)[1].ravel(), slopes, atol=1e-7)


@pytest.mark.filterwarnings("ignore:.*contradictory:similearn.DataWarning")
def test_reaches_the_optimum_of_the_enumerated_objective():
    (left, right, similar), alpha = noisy_pairs(40, 1), 5.0

    def features(script):
        steps = [3, *(step_of(*edit) for edit in script), 3]
        kinds = [
            "match" if u == v else ("swap", "delete", "insert")[step_of(u, v)] for u, v in script
        ]
        return Counter([*script, *kinds, *pairwise(steps), "bias"])

    counts = [
        [features(script) for script in scripts(*pair)] for pair in zip(left, right, strict=True)
    ]
    names = list(dict.fromkeys(name for pair in counts for own in pair for name in own))
    tables = [np.array([[own[name] for name in names] for own in pair]) for pair in counts]
    start = {"match": (-1, -0.5), "swap": (-1, -2), "delete": (-2, -2.5), "insert": (-2, -2.5)}
    prior = np.array([start.get(name, (0, 0)) for name in names], float)
    is_symbols = [isinstance(name, tuple) and isinstance(name[0], str) for name in names]
    shares = np.where(is_symbols, 1, np.where([name == "bias" for name in names], 0.001, 0.1))

    def log_odds(theta):
        return np.array([np.logaddexp.reduce(table @ theta) @ [-1, 1] for table in tables])

    def objective(flat):
        theta = flat.reshape(prior.shape)
        losses = np.logaddexp(0, np.where(similar, -1, 1) * log_odds(theta))
        return losses.sum() + alpha / 2 * shares @ ((theta - prior) ** 2).sum(axis=1)

    best = optimize.minimize(objective, prior.ravel(), method="BFGS", options={"gtol": 1e-4})
    crf = sl.EditCRF(alpha=alpha, tol=1e-10).fit(*sl.stack_pairs(left, right, similar))
    assert crf.objective_ == pytest.approx(best.fun, rel=1e-6)
    expected = expit(log_odds(best.x.reshape(prior.shape)))
    assert_allclose(crf.match_probability(left, right), expected, atol=2e-3)


def test_negative_pairs_teach_which_edits_matter():
    """Matches differ in a letter and others in a digit, which Levenshtein cannot tell."""

    def pairs(seed):
        rng = np.random.default_rng(seed)
        letters, digits = (random_words(symbols, 300, 4, 4, rng) for symbols in ("abcd", "0123"))
        similar, shift = rng.random(300) < 0.5, str.maketrans("abcd0123", "bcda1230")
        left = [a + b for a, b in zip(letters, digits, strict=True)]
        places = np.where(similar, 0, 4) + rng.integers(4, size=300)
        right = [
            s[:at] + s[at].translate(shift) + s[at + 1 :]
            for s, at in zip(left, places, strict=True)
        ]
        return left, right, similar

    crf, (left, right, similar) = sl.EditCRF().fit(*sl.stack_pairs(*pairs(0))), pairs(1)
    assert_array_equal(crf.match_probability(left, right) > 0.5, similar)
    assert crf.cost_table().loc["a", "b"] < crf.cost_table().loc["0", "1"]


@pytest.mark.filterwarnings("ignore:.*contradictory:similearn.DataWarning")
def test_probabilities_are_calibrated():
    left, right, similar = noisy_pairs(3000, 2)
    crf = sl.EditCRF(alpha=0.1).fit(*sl.stack_pairs(left, right, similar))
    left, right, similar = noisy_pairs(3000, 3)
    predicted = crf.match_probability(left, right)
    for chosen in (predicted < 0.5, predicted >= 0.5):
        assert predicted[chosen].mean() == pytest.approx(similar[chosen].mean(), abs=0.03)
    assert similar[predicted >= 0.5].mean() > 0.85


@pytest.mark.filterwarnings("ignore:.*contradictory:similearn.DataWarning")
def test_symmetric():
    X, y = sl.stack_pairs(*noisy_pairs(100, 4))
    metric = sl.EditCRF(symmetric=True).fit(X, y).metric_
    assert metric.symmetric
    assert_allclose(metric.pairwise(TEXTS, TEXTS), metric.pairwise(TEXTS, TEXTS).T, atol=1e-12)
    assert not sl.EditCRF().fit(X, y).metric_.symmetric


def test_arrays_that_would_mislead_a_kernel_are_refused():
    metric = random_metric(1)
    for scores, message in ((metric.scores[:, 1:], "2 x"), (metric.scores * np.inf, "finite")):
        with pytest.raises(ValueError, match=message):
            EditLogOdds(metric.operations, scores, metric.transitions)
