"""One call for every learner that a cluster can fit."""

from collections.abc import Sequence
from typing import Any, TypeVar

from similearn._catalog import catalog
from similearn._utils.fitting import all_or_nothing
from similearn._utils.typing import Folder
from similearn._utils.validation import check_count
from similearn.learners._edits import EMLearner
from similearn.learners.mahalanobis.regularized import RegularizedMahalanobis
from similearn.learners.online.stochastic import StochasticMetric
from similearn.tasks import AutoMetric

from .batch import fit_batch
from .blocks import is_in_memory
from .cluster import check_client
from .em import fit_em
from .racing import racing
from .sgd import fit_sgd
from .training import Training

Learner = TypeVar("Learner")
_SHARDED = StochasticMetric, RegularizedMahalanobis, EMLearner


def fit(
    learner: Learner,
    X: Any,
    y: Any,
    *,
    client: Any = None,
    columns: Sequence[str] | None = None,
    staleness: int = 0,
    n_shards: int | None = None,
    checkpoint: Folder = None,
) -> Learner:
    """Fit a learner on a cluster, and return it.

    One shuffle gives each shard some of the supervision, with the rows that it is about. After it,
    only parameters and gradients travel. The result depends on `n_shards`, but not on the workers,
    even if some are lost. From labels, tuples are formed within a shard.

    Parameters
    ----------
    learner
        - `StochasticMetric`, by mini-batch SGD. The shards share each mini-batch. Under
          `batch_size="auto"` the fit takes about 400 steps, of at most a million tuples.
        - `RegularizedMahalanobis`, with exact gradients.
        - A model of strings, trees or graphs that is fitted by EM, such as `OncinaSebban`.
        - `AutoMetric`, for X in memory. See `racing`.
    X : Dask array, data frame or series; path of a Parquet folder; or items in memory
        Vectors must be dense.
    y : labels, name of a column of X, `Pairs`, `Triplets`, `Quadruplets` or `Tuples`
    client : distributed.Client, optional
        By default, the current one.
    columns : sequence of str, optional
        The columns of X to use; by default all but y.
    staleness : int, default=0
        For SGD. A gradient is taken at the parameters of this many steps ago, so a worker may run
        that far ahead of the slowest. In Xie and Xing's scheme the delay depends on timing; here it
        is always the bound, so that the fit is repeatable.
    n_shards : int, optional
        By default one for each worker thread, or a multiple that keeps each near 256 MB.
    checkpoint : path, optional
        A folder, on this machine, in which the fit keeps its progress. If it is stopped, the same
        fit with as many shards goes on from there.

    References
    ----------
    Xie and Xing, "Large scale distributed distance metric learning", 2014.
    Bellet, Habrard and Sebban, *Metric Learning*, 2015, 4.3.1.
    """
    check_learner(learner)
    if check_count(staleness, "staleness", minimum=0) and not isinstance(learner, StochasticMetric):
        raise ValueError(f"staleness is for StochasticMetric, not {type(learner).__name__}.")
    client = check_client(client)
    if isinstance(learner, AutoMetric):
        if (
            not is_in_memory(X)
            or isinstance(y, str)
            or (columns, n_shards, checkpoint) != (None,) * 3
        ):
            raise ValueError(
                "A race takes only X and y, in memory, since each candidate is fitted on one "
                "worker. Race on a sample of the rows."
            )
        with racing(client):
            learner.fit(X, y)
    else:
        _fit(learner, Training(client, learner, X, y, columns, n_shards, checkpoint), staleness)
    return learner


def check_learner(learner: Any) -> None:
    if not isinstance(learner, (*_SHARDED, AutoMetric)):
        names = [record.name for record in catalog() if issubclass(record.cls, _SHARDED)]
        given = learner if isinstance(learner, type) else type(learner).__name__
        raise TypeError(f"A cluster cannot fit {given}. It fits {', '.join(names)} and AutoMetric.")


@all_or_nothing
def _fit(learner: Any, training: Training, staleness: int) -> None:
    if isinstance(learner, StochasticMetric):
        fit_sgd(learner, training, staleness)
    elif isinstance(learner, RegularizedMahalanobis):
        fit_batch(learner, training)
    else:
        fit_em(learner, training)
