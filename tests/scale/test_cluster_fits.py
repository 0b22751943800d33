"""Fits on a cluster, against those of a single process."""

import os

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import similearn as sl
from benchmarks.planted_items import planted, planted_graphs, planted_strings, planted_trees
from similearn import distributed
from similearn._utils.parallel import Workers
from similearn.distributed import batch, sgd
from similearn.distributed.cycles import ListedCycle, taken_by
from similearn.distributed.loss import ClusterLoss
from similearn.distributed.training import Training
from similearn.learners import _paired
from similearn.learners._edits import EMLearner
from similearn.learners.online._stream import Tuples
from similearn.search.sampling import sample_pairs, sample_quadruplets, sample_triplets
from support.cluster import at_step, interrupted_at, local_client, losing_a_worker
from support.data import accuracy

pytestmark = pytest.mark.thorough

X, LABELS = planted(600)
X, LABELS = X[np.argsort(LABELS, kind="stable")], np.sort(LABELS)
SPREAD = da.from_array(X, chunks=(170, 4))
Y = {
    "pairs": sample_pairs(LABELS, 701, random_state=0),
    "triplets": sample_triplets(LABELS, 701, random_state=0),
    "quadruplets": sample_quadruplets(LABELS, 701, random_state=0),
}
Y["pairs"] = Y["pairs"].select(np.random.default_rng(0).permutation(701))
Y = {kind: y._replace(weights=1.0 + np.arange(701) % 3) for kind, y in Y.items()}


def values(learner, items=X[::25]):
    return learner.metric_.pairwise(items, items)


def stochastic(**settings):
    return sl.StochasticMetric(**{"batch_size": 150, "max_iter": 3, "random_state": 0} | settings)


def as_dask(y):
    similar = da.from_array(y.similar, chunks=77) if y.kind == "pairs" else True
    return distributed.Tuples(da.from_array(y.indices, chunks=(200, -1)), similar, y.weights)


@pytest.mark.parametrize(
    ("kind", "form", "tuples", "n_shards"),
    [
        ("distance", "full", "triplets", 2),
        ("distance", "full", "pairs", 10),
        ("distance", "low_rank", "pairs", 3),
        ("distance", "diagonal", "triplets", 1),
        ("similarity", "full", "pairs", 2),
        ("similarity", "low_rank", "triplets", 3),
    ],
)
def test_synchronous_sgd_equals_a_single_process(client, kind, form, tuples, n_shards):
    learner, y = stochastic(kind=kind, form=form, shuffle=False, warm_start=True), Y[tuples]
    alone = clone(learner)
    for given in (y, as_dask(y)):  # The second goes on inside an unfinished mini-batch.
        alone.fit(X, y)
        assert distributed.fit(learner, SPREAD, given, client=client, n_shards=n_shards) is learner
        assert_allclose(values(learner), values(alone), rtol=1e-9, atol=1e-9)
        for name in ("objective_", "n_steps_", "n_updates_", "n_iter_", "alpha_", "threshold_"):
            assert (getattr(learner, name) or 0) == pytest.approx(getattr(alone, name) or 0, 1e-9)
        assert learner.cumulative_loss_[-1] == pytest.approx(alone.cumulative_loss_[-1])


@pytest.mark.parametrize("staleness", [1, 4, 100])
def test_a_stale_gradient_is_that_of_the_parameters_so_many_steps_ago(client, staleness):
    """The docstring's step on a diagonal, written out."""
    y, rate, alpha, size = Y["triplets"], 0.3, 0.01, 150
    settings = {"form": "diagonal", "scale": None, "alpha": alpha, "learning_rate": rate}
    learner = stochastic(shuffle=False, **settings)
    distributed.fit(learner, SPREAD, y, client=client, staleness=staleness)

    anchor, near, far = X[np.tile(y.indices, (3, 1)).T]
    gaps, weights = (anchor - near) ** 2 - (anchor - far) ** 2, np.tile(y.weights, 3)
    history, squares = [np.ones(X.shape[1])], 0
    for step, first in enumerate(range(0, len(gaps), size)):
        own, seen = gaps[first : first + size], history[max(0, step - staleness)]
        gradient = (weights[first : first + size] * (0.2 + own @ seen > 0)) @ own / size
        eta = rate / np.sqrt(squares := squares + gradient**2)
        moved = (history[-1] - eta * gradient + eta * alpha) / (1 + eta * alpha)
        history.append(np.maximum(moved, 0))
    assert_allclose(learner.feature_weights_, history[-1], atol=1e-10)


def test_shards_take_turns_and_a_pass_has_each_tuple_once():
    counts = np.array([3, 0, 5, 3])
    order = [0, 2, 3, 0, 2, 3, 0, 2, 3, 2, 2] * 2
    for position in range(len(order) + 1):
        assert_array_equal(taken_by(position, counts), np.bincount(order[:position], minlength=4))
    cycle = ListedCycle(Tuples(np.arange(12)[:, None], np.ones(12), np.ones(12)), [0])
    stretches = [cycle.between(slice(first, first + 9), [1]) for first in range(0, 36, 9)]
    passes = np.concatenate([part.rows for own in stretches for part in own]).reshape(3, 12)
    assert_array_equal(np.sort(passes), np.tile(np.arange(12), (3, 1)))
    assert len(np.unique(passes, axis=0)) == 3


@pytest.fixture(scope="module")
def sorted_folder(tmp_path_factory):
    """Each file has one class."""
    folder = tmp_path_factory.mktemp("sorted")
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(kind=np.array(list("xyz"))[LABELS])
    for number in range(12):
        frame[50 * number : 50 * number + 50].to_parquet(folder / f"part.{number}.parquet")
    return folder


@pytest.mark.parametrize(
    "learner",
    [stochastic(batch_size="auto"), sl.RegularizedMahalanobis(n_passes=2, tol=0.01)],
    ids=["sgd", "batch"],
)
def test_learns_from_files_that_are_sorted_by_class(client, sorted_folder, learner):
    learner = distributed.fit(clone(learner), sorted_folder, "kind", client=client, n_shards=3)
    assert list(learner.feature_names_in_) == list("abcdef")
    split = X[::2], LABELS[::2], X[1::2], LABELS[1::2]
    assert accuracy(learner.metric_, *split) > 0.95 > accuracy(sl.metrics.Euclidean(), *split) + 0.1


def test_the_result_does_not_depend_on_the_workers(client):
    labels = da.from_array(LABELS, chunks=250)
    two = distributed.fit(stochastic(n_constraints=900), SPREAD, labels, client=client, n_shards=3)
    with local_client(1) as alone:
        one = distributed.fit(clone(two), SPREAD, LABELS, client=alone, n_shards=3)
    assert_array_equal(one.components_, two.components_)


def test_the_shuffle_deals_large_classes_evenly_and_keeps_small_ones_whole(client):
    labels = np.r_[np.repeat([1000.0, 1001], 200), np.arange(190) % 38, [np.nan] * 10]
    training = Training(client, stochastic(), SPREAD, labels, None, 4, None)
    with pytest.warns(sl.DataWarning, match="10 rows have no label"), training.shards() as shards:
        found = [held.value for held in client.gather(shards.futures)]
    assert_array_equal(np.sort(np.concatenate([shard.rows for shard in found])), np.arange(590))
    for shard in found:
        assert_array_equal(shard.items, X[shard.rows])
        classes, codes, sizes = np.unique(labels[shard.rows], False, True, True)
        assert_array_equal(shard.y.codes, codes)
        assert_array_equal(sizes, np.where(classes < 1000, 5, 50))


def test_rows_travel_once_and_no_worker_gets_them_all(client):
    rows = da.random.default_rng(0).normal(size=(40_000, 50), chunks=(5000, 50))
    labels, seen = da.arange(40_000, chunks=5000) // 10_000, []

    def look():
        seen.append(sum(client.run(received_bytes).values()))
        seen.append(client.run(lambda dask_worker: sum(map(held_rows, dask_worker.data.values()))))

    def received_bytes(dask_worker):
        return sum(entry["total"] for entry in dask_worker.transfer_incoming_log)

    def held_rows(held):
        return len(getattr(getattr(held, "value", None), "points", ()))

    learner = stochastic(n_constraints=1000, batch_size=100)
    with at_step(1, look), at_step(29, look):
        distributed.fit(learner, rows, labels, client=client)
    assert list(seen[1].values()) == list(seen[3].values()) == [20_000, 20_000]
    assert seen[2] == seen[0] > 0


BATCH = {
    "hinge": ("triplets", {}),
    "threshold": ("pairs", {"loss": "logistic", "penalty": "trace", "n_components": 2}),
    "fixed threshold": ("pairs", {"threshold": 5.0, "form": "diagonal", "scale": None}),
    "low rank": ("quadruplets", {"form": "low_rank", "n_components": 2, "loss": "squared_hinge"}),
    "sparse": ("triplets", {"penalty": "l21", "loss": "smooth_hinge"}),
}


@pytest.mark.parametrize(("kind", "settings"), BATCH.values(), ids=BATCH)
def test_the_batch_fit_equals_a_single_process(client, kind, settings):
    learner = sl.RegularizedMahalanobis(tol=0.02, **settings)
    padded = np.c_[X, np.full(len(X), 0.1), X[:, 0] - X[:, 1]]
    alone = clone(learner).fit(padded, Y[kind])
    spread = da.from_array(padded, chunks=(170, -1))
    distributed.fit(learner, spread, as_dask(Y[kind]), client=client, n_shards=3)
    assert learner.alpha_ == pytest.approx(alone.alpha_, rel=1e-10)
    assert learner.objective_ == pytest.approx(alone.objective_, rel=1e-6)
    assert (learner.threshold_ or 0) == pytest.approx(alone.threshold_ or 0, rel=1e-4)
    assert_allclose(values(learner, padded[::25]), values(alone, padded[::25]), rtol=1e-3)


def test_the_batch_gradient_is_exact(client, monkeypatch):
    """At the solver's first points, against the sum over triplets written out."""
    y, plain, n_checked = Y["triplets"], ClusterLoss.__call__, []

    def checked(loss, factor):
        value, gradient = plain(loss, factor)
        points = (X - X.mean(axis=0)) / X.std(axis=0)
        pairs = np.unique(np.sort(y.indices[:, [0, 1, 0, 2]].reshape(-1, 2)), axis=0)
        points /= np.sqrt(np.median(np.sum(np.subtract(*points[pairs.T]) ** 2, axis=1)))
        near, far = (points[y.indices[:, 0]] - points[y.indices[:, side]] for side in (1, 2))
        excess = np.maximum(1 + np.sum((near @ factor.T) ** 2 - (far @ factor.T) ** 2, axis=1), 0)
        slopes = 4 * y.weights * excess
        assert value == pytest.approx(y.weights @ excess**2, rel=1e-12)
        assert_allclose(gradient, factor @ (near.T * slopes @ near - far.T * slopes @ far), 1e-9)
        n_checked.append(1)
        return value, gradient

    monkeypatch.setattr(ClusterLoss, "__call__", checked)
    learner = sl.RegularizedMahalanobis(loss="squared_hinge")
    with interrupted_at(3):
        distributed.fit(learner, SPREAD, y, client=client, n_shards=10)
    assert len(n_checked) >= 3
    assert not hasattr(learner, "n_features_in_")


def edit_data(learner):
    kinds = {"string": planted_strings, "tree": planted_trees, "graph": planted_graphs}
    items, labels = kinds[learner.description.input_kind](60)
    pairs = sample_pairs(labels, 90, similar_share=0.9, random_state=0)
    return list(items), pairs._replace(weights=1.0 + np.arange(90) % 2)


EDIT_MODELS = [r.cls() for r in sl.catalog() if issubclass(r.cls, EMLearner)]


@pytest.mark.parametrize("learner", EDIT_MODELS, ids=lambda learner: type(learner).__name__)
def test_em_equals_a_single_process(client, learner):
    seeds = {"random_state": 0} if "random_state" in learner.get_params() else {}
    learner, (items, pairs) = clone(learner).set_params(tol=0.01, **seeds), edit_data(learner)
    alone = clone(learner).fit(items, pairs)
    distributed.fit(learner, items, pairs, client=client, n_shards=3)
    assert_allclose(learner.objective_curve_, alone.objective_curve_, rtol=1e-7)
    assert_allclose(values(learner, items[:8]), values(alone, items[:8]), rtol=1e-5, atol=1e-9)


def test_em_joins_the_shards_of_a_large_alphabet(client, tmp_path):
    rng = np.random.default_rng(0)
    meant = ["".join(map(chr, 0x4E00 + rng.integers(300, size=5))) for _ in range(80)]
    typed = [chr(ord(word[0]) + 1) + word[1:] for word in meant]
    pairs = sl.Pairs(np.c_[np.arange(80), 80 + np.arange(80)], n_samples=160)
    pd.DataFrame({"word": typed + meant, "n": 0}).to_parquet(tmp_path / "words.parquet")
    learner = distributed.fit(sl.OncinaSebban(), tmp_path, pairs, client=client, columns=["word"])
    alone = sl.OncinaSebban().fit(typed + meant, pairs)
    assert len(learner.metric_.operations.substitutions) > 100
    assert_allclose(values(learner, typed[:9]), values(alone, typed[:9]))


def test_em_makes_pairs_of_labels_within_a_shard(client):
    words, labels = planted_strings(400)
    learner = distributed.fit(sl.OncinaSebban(tol=0.01), words, labels, client=client)
    split = words[:100], labels[:100], words[100:200], labels[100:200]
    assert accuracy(learner.metric_, *split) > accuracy(sl.metrics.Levenshtein(), *split) + 0.1


def test_the_sampled_items_do_not_depend_on_the_shards(monkeypatch):
    class Several:
        def __init__(self, cuts):
            pairs = [sl.Pairs(own, n_samples=50) for own in np.array_split(indices, cuts)]
            self.shards = [_paired.Paired(list(range(50)), np.arange(50), own) for own in pairs]

        def gather(self, job, *arguments):
            return [job(shard, Workers(1), *arguments) for shard in self.shards]

    monkeypatch.setattr(_paired, "MOST_SAMPLED", 10)
    indices = np.random.default_rng(0).integers(50, size=(40, 2))
    whole, cut = (_paired.sampled_items(Several(n), sides=(1,)) for n in (1, 3))
    assert whole == cut == sorted(set(whole) & set(indices[:, 1]))
    assert len(whole) == 10


LONG_FITS = {
    "synchronous": (stochastic(), {}),
    "stale": (stochastic(), {"staleness": 2}),
    "batch": (sl.RegularizedMahalanobis(tol=0.01), {}),
    "em": (sl.OncinaSebban(tol=1e-5), {}),
}


def long_fit(name, client, **more):
    learner, options = LONG_FITS[name]
    items, y = edit_data(learner) if name == "em" else (SPREAD, Y["triplets"])
    return distributed.fit(clone(learner), items, y, client=client, n_shards=2, **options, **more)


@pytest.mark.skipif(os.name != "posix", reason="it sends SIGKILL")
@pytest.mark.parametrize(
    ("name", "step"), [("synchronous", 5), ("stale", 5), ("batch", 22), ("em", 2)]
)
def test_a_killed_worker_changes_nothing(client, name, step):
    expected = long_fit(name, client)
    with losing_a_worker(client, step):
        found = long_fit(name, client)
    assert (found.objective_, found.n_iter_) == (expected.objective_, expected.n_iter_)


@pytest.mark.parametrize(
    ("name", "step"), [("synchronous", 9), ("stale", 9), ("batch", 22), ("em", 3)]
)
def test_a_stopped_fit_goes_on_from_its_checkpoint(client, kept, monkeypatch, name, step):
    plain, started = sgd.ClusterShards.start, []

    def counted(*arguments, **options):
        started.append(1)
        return plain(*arguments, **options)

    monkeypatch.setattr(sgd.ClusterShards, "start", counted)
    expected, n_whole = long_fit(name, client), len(started)
    with interrupted_at(step):
        long_fit(name, client, checkpoint=kept)
    started.clear()
    found = long_fit(name, client, checkpoint=kept)
    assert (found.objective_, found.n_iter_) == (expected.objective_, expected.n_iter_)
    assert len(started) <= n_whole - step + 1
    assert not any(kept.iterdir())


def test_a_few_rows_stand_for_all_in_the_working_space():
    rows = np.c_[X * 1e6 + 1e9, np.full(len(X), 0.1)]
    few = batch._rows_like([batch._factor(part) for part in np.split(rows, [2, 300])], 1e-16)
    assert_allclose(few.mean(axis=0), rows.mean(axis=0))
    assert_allclose(np.cov(few.T, bias=True), np.cov(rows.T, bias=True), atol=1)
    assert np.ptp(few[:, -1]) == 0


def test_a_shard_warns_here(client):
    y = sl.Triplets(np.vstack([Y["triplets"].indices, [0, 1, 1]]), n_samples=len(X))
    with pytest.warns(sl.DataWarning, match="In one of 2 shards: 1 triplets were skipped"):
        distributed.fit(stochastic(max_iter=1), SPREAD, y, client=client)


def test_the_race_equals_that_of_a_single_process(client):
    class Stranger(sl.LMNN):
        def fit(self, X, y):
            raise ValueError(f"process {os.getpid()}")

    learners = [sl.LMNN(), Stranger(), Stranger(alpha=1), sl.NCA(), sl.ITML(), sl.LMNN(alpha=1e4)]
    auto = sl.AutoMetric(learners, max_candidates=6)
    alone = clone(auto).fit(X[::4], LABELS[::4]).leaderboard_
    found = distributed.fit(auto, X[::4], LABELS[::4], client=client).leaderboard_
    columns = ["method", "status", "last_round", "score", "gain"]
    pd.testing.assert_frame_equal(found[columns], alone[columns])
    places = set(found.reason[found.status == "failed"])
    assert places <= {f"process {number}" for number in client.run(os.getpid).values()}
    assert set(alone.reason[alone.status == "failed"]) == {f"process {os.getpid()}"}


GAP = X.copy()
GAP[431, 2] = np.nan
SIMILAR = Y["pairs"].select(Y["pairs"].similar)
MISTAKES = [
    ({"learner": sl.LMNN()}, "cannot fit LMNN. It fits .*StochasticMetric"),
    ({"learner": sl.AutoMetric()}, "Race on a sample"),
    ({"learner": sl.RegularizedMahalanobis(), "staleness": 1}, "is for StochasticMetric"),
    ({"learner": sl.RegularizedMahalanobis(penalty="laplacian")}, "no 'laplacian'"),
    ({"learner": sl.RegularizedMahalanobis(), "y": SIMILAR}, "needs dissimilar pairs"),
    ({"learner": stochastic(loss="contrastive"), "y": Y["triplets"]}, "is for pairs or labels"),
    ({"learner": stochastic(form="round")}, "form must be"),
    ({"staleness": -1}, "staleness"),
    ({"n_shards": 0}, "n_shards"),
    ({"client": "tcp://127.0.0.1:1"}, "must be a distributed.Client"),
    ({"client": None}, "There is no cluster"),
    ({"X": da.from_array(GAP, chunks=(100, 6))}, "NaN at row 431, column 2"),
    ({"X": da.ones((600, 3))}, "All the rows of X are equal"),
    ({"X": da.ones((600, 3, 2))}, "one or two dimensions"),
    ({"X": SPREAD[:0]}, "no rows"),
    ({"X": sparse.csr_array(X)}, "dense rows"),
    ({"y": None}, "requires y"),
    ({"y": "kind"}, "no named columns"),
    ({"y": LABELS[1:]}, "inconsistent lengths"),
    ({"y": 0 * LABELS}, "only one class"),
    ({"y": np.full(600, np.nan)}, "no labelled row"),
    ({"y": np.arange(600)}, "Every label in y is different"),
    ({"y": SIMILAR}, "needs dissimilar pairs"),
    ({"y": Y["quadruplets"]}, "not quadruplets"),
    ({"y": distributed.Tuples(da.from_array([[0, 1, 600]]))}, "out of range"),
    ({"y": distributed.Tuples(da.from_array([[0, 1, 1]]))}, "nothing to learn"),
    ({"y": distributed.Tuples(da.arange(4))}, "2, 3 or 4 columns"),
    ({"y": distributed.Tuples(SIMILAR.indices, weights=[1, 2])}, "weights has 2 entries"),
]


@pytest.mark.parametrize(("change", "message"), MISTAKES, ids=[case[1] for case in MISTAKES])
def test_mistakes_are_explained(client, change, message):
    usual = {"learner": stochastic(), "X": SPREAD, "y": LABELS, "client": client}
    with pytest.raises((TypeError, ValueError), match=message):
        distributed.fit(**usual | change)
