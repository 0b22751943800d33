"""The list of learners."""

from dataclasses import dataclass

from .learners.base import Description, MetricLearner
from .learners.mahalanobis.itml import ITML
from .learners.mahalanobis.lmnn import LMNN
from .learners.mahalanobis.nca import NCA

_LEARNERS: tuple[type[MetricLearner], ...] = (LMNN, NCA, ITML)


@dataclass(frozen=True, kw_only=True)
class LearnerRecord(Description):
    """A learner's `name` and class `cls`, beside the fields of its `Description`."""

    name: str
    cls: type[MetricLearner]


def catalog() -> tuple[LearnerRecord, ...]:
    """One record for each learner.

    Examples
    --------
    >>> "ITML" in [record.name for record in catalog() if "pairs" in record.supervision]
    True
    """
    return tuple(
        LearnerRecord(name=cls.__name__, cls=cls, **vars(cls.description)) for cls in _LEARNERS
    )
