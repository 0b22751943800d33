"""Keeping an estimator true to its fit."""

import functools
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def all_or_nothing(fit: Method) -> Method:
    """On any error, put the attributes back, or new column names would describe an old metric."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(self.__dict__)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


def plain_settings(estimator: Any) -> dict[str, Any]:
    """The parameters as data, to tell later whether they changed. An object counts as its type."""
    return {
        name: value if value is None or isinstance(value, str | Real) else type(value).__name__
        for name, value in estimator.get_params(deep=False).items()
        if name not in ("verbose", "n_jobs", "random_state", "warm_start")
    }
