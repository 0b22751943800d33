"""Mini-batch SGD, in which the client steps and the shards share each mini-batch."""

from collections import deque
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.parallel import Workers
from similearn._utils.progress import Report, progress_bar
from similearn._utils.shards import add_up
from similearn._utils.typing import Array
from similearn.learners._maps import Maps, require_different_rows
from similearn.learners._supervision import AllSkippedError, usable
from similearn.learners.online._base import State, mapped_points
from similearn.learners.online._stochastic import Descent, Settings, gradient_at
from similearn.learners.online._stream import as_tuples, count_per_pass
from similearn.learners.online._tally import Tally
from similearn.learners.online.stochastic import StochasticMetric
from similearn.search.sampling import sampled_rows

from .cluster import ClusterShards
from .cycles import Cycle, DrawnCycle, ListedCycle, taken_by
from .shuffle import Shard
from .training import Training, has_contrast, require_weights, weights_by_sign

_AUTO_STEPS, _LARGEST_AUTO_BATCH = 400, 10**6


class _Source(NamedTuple):
    number: int
    points: Array
    cycle: Cycle | None
    #: Its usable tuples, or its rows if it has labels.
    size: int
    weights: Array


class _Course(NamedTuple):
    """What all the steps of a fit share."""

    settings: Settings
    #: The tuples of each shard in a pass.
    counts: Array
    n_passes: int
    seed: int
    #: The tuples that an earlier fit left in the first mini-batch.
    n_pending: int

    @property
    def n_tuples(self) -> int:
        return self.n_passes * int(self.counts.sum())

    @property
    def n_steps(self) -> int:
        return -(-(self.n_pending + self.n_tuples) // self.settings.batch_size)

    def first_of(self, step: int) -> int:
        return min(max(0, step * self.settings.batch_size - self.n_pending), self.n_tuples)


def fit_sgd(learner: StochasticMetric, training: Training, staleness: int) -> None:
    resumes, n_rows = learner._resumes, len(training.items)
    learner._check_settings(resumes=resumes)
    learner._check_vectors(training.head)
    learner._check_kind(training.kind)
    require_different_rows(sample := training.items.take(sampled_rows(n_rows)))
    learner._begin(sample, resumes=resumes)
    learner.alpha_ = learner._resolve_alpha(np.empty((n_rows, 0)))

    with training.shards(staleness) as shards:
        state, tally = learner._standing(shards.checkpoint)
        seed = int(np.random.default_rng([tally.seed, learner.n_steps_]).integers(2**63))
        sources = shards.map(_source, learner.maps_, learner._kind, learner.shuffle, seed).warned()
        del shards.futures[:]  # The workers need not keep the rows twice.
        sizes, weights = map(np.array, zip(*sources.gather(_size_and_weights), strict=True))
        require_weights(weights.sum(axis=0), training.kind, "StochasticMetric", (True, False))
        if training.kind == "labels":
            n_drawn = count_per_pass(int(sizes.sum()), learner.n_constraints)
            sizes = np.diff(np.r_[0, np.cumsum(sizes / sizes.sum() * n_drawn).round()]).astype(int)

        settings = learner._settings(state)
        if learner.batch_size == "auto":
            batch_size = min(learner.max_iter * sizes.sum() // _AUTO_STEPS, _LARGEST_AUTO_BATCH)
            settings = settings._replace(batch_size=max(settings.batch_size, int(batch_size)))
        n_pending = min(learner.state_["n_pending"], settings.batch_size - 1)
        course = _Course(settings, sizes, learner.max_iter, seed, n_pending)
        descent = Descent(state, settings)
        with progress_bar("StochasticMetric", course.n_steps, show=learner.verbose) as report:
            objective = _descend(descent, sources, course, staleness, tally, report)
        if learner.batch_size == "auto":  # The learner alone would take this for a smaller batch.
            descent.finish()
        tally = replace(tally, objective=objective, n_passes=learner.max_iter)
        learner._conclude(descent.state(), tally)
    if not (tally.n_updates or resumes):
        learner._warn_of_no_change()


def _descend(
    descent: Descent, sources: ClusterShards, course: _Course, staleness: int, tally: Tally,
    report: Report,
) -> float:  # fmt: skip
    """Go on from step `tally.n_blocks`, and return the mean loss of the last pass."""

    def model() -> Array:
        state = descent.state()
        return np.r_[state["parameters"].ravel(), state["threshold"]]

    def start(step: int, at: Array) -> list[Any]:
        ends = [taken_by(course.first_of(step + i), course.counts) for i in (0, 1)]
        parameters = at[:-1].reshape(descent.model.parameters.shape)
        return sources.start(_gradient, parameters, at[-1:], course, *ends, priority=-step)

    def progress() -> State:
        return descent.state() | vars(tally) | {"models": np.array(models), "last_pass": last_pass}

    saved = sources.checkpoint.last_state() or {}
    models = deque(saved.get("models", [model()] * min(staleness + 1, course.n_steps)))
    last_pass = saved.get("last_pass", np.zeros(2))
    started = deque(start(step, at) for step, at in enumerate(models, tally.n_blocks))
    for step in range(tally.n_blocks, course.n_steps):
        sums, threshold_sum, loss, n_active, of_last_pass = sources.finish(started.popleft())
        n_tuples = course.first_of(step + 1) - course.first_of(step)
        descent.add(sums, threshold_sum, n_tuples)
        models.popleft()
        if (ahead := step + staleness + 1) < course.n_steps:
            models.append(model())
            started.append(start(ahead, models[-1]))
        tally.add(np.full(n_tuples, loss / n_tuples), n_tuples, n_active)
        last_pass += of_last_pass
        report("mean loss", loss / n_tuples)
        sources.checkpoint.offer(progress)
    return float(last_pass[0] / last_pass[1])


def _source(
    shard: Shard, workers: Workers, maps: Maps, kind: str, shuffle: bool, seed: int
) -> _Source:
    idle = _Source(shard.number, np.empty((0, 0)), None, 0, np.zeros(2))
    if isinstance(shard.y, Labels) and not has_contrast(shard.y):
        return idle
    points = mapped_points(maps, shard.items)
    if isinstance(shard.y, Labels):
        return _Source(shard.number, points, DrawnCycle(shard.y, kind), len(points), np.ones(2))
    try:
        y = usable(shard.y, points)
    except AllSkippedError:
        return idle
    cycle = ListedCycle(as_tuples(y), [seed, shard.number] if shuffle else None)
    return _Source(shard.number, points, cycle, y.n_constraints, weights_by_sign(y))


def _size_and_weights(source: _Source, workers: Workers) -> tuple[int, Array]:
    return source.size, source.weights


def _gradient(
    source: _Source, workers: Workers, parameters: Array, threshold: Array, course: _Course,
    firsts: Array, stops: Array,
) -> tuple[Any, ...]:  # fmt: skip
    """`gradient_at` on its share of a step; and the loss and weight of those in the last pass."""
    number = source.number
    first, stop = int(firsts[number]), int(stops[number])
    middle = min(max(first, (course.n_passes - 1) * int(course.counts[number])), stop)
    totals, of_last_pass = (np.zeros(parameters.shape), np.zeros(1), 0.0, 0), np.zeros(2)
    for is_last, span in enumerate([slice(first, middle), slice(middle, stop)]):
        if source.cycle is not None and span.stop > span.start:
            blocks = list(source.cycle.between(span, [course.seed, number]))
            found = gradient_at(parameters, threshold, course.settings, source.points, blocks)
            totals = add_up([totals, found])
            of_last_pass = is_last * np.array([found[2], sum(b.weights.sum() for b in blocks)])
    return *totals, of_last_pass
