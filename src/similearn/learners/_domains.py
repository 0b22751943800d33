"""`sample_domain`: which rows are of the target domain."""

from typing import Any

import numpy as np

from similearn._utils.labels import Labels
from similearn._utils.typing import Array, Items
from similearn._utils.validation import warn
from similearn.constraints import Constraints, TwoSided


def check_domains(sample_domain: Any, n_rows: int) -> Array:
    """Which rows are of the target domain."""
    domains = np.asarray(sample_domain)
    if domains.shape != (n_rows,) or domains.dtype.kind not in "iuf" or np.isnan(domains).any():
        raise ValueError(
            f"sample_domain must have an integer for each of the {n_rows} rows: negative for the "
            "target domain, and otherwise for a source."
        )
    if not 0 < np.count_nonzero(domains < 0) < n_rows:
        raise ValueError("sample_domain needs both target rows (negative) and source rows.")
    return domains < 0


def target_rows(X: Items, sample_domain: Any, n_rows: int, name: str) -> Array | None:
    """From `sample_domain`, or the queries of a `TwoSided`. Without either, None and a warning."""
    if isinstance(X, TwoSided):
        if sample_domain is not None and (check_domains(sample_domain, n_rows) != X.is_query).any():
            raise ValueError(
                "The queries of a TwoSided are the target domain, and sample_domain disagrees. "
                "Leave it out."
            )
        return np.array(X.is_query)
    if sample_domain is not None:
        return check_domains(sample_domain, n_rows)
    warn(
        f"{name} was given no sample_domain, so it takes all the rows as one domain and has "
        "nothing to adapt to. Mark the target rows with a negative sample_domain."
    )
    return None


def crossing(y: Constraints, is_target: Array, name: str) -> Any:
    """The pairs that join the two domains, each with its target row first."""
    first, second = is_target[y.indices.T]
    if not (first != second).any():
        raise ValueError(f"{name} needs pairs of a target row and a source row, and y has none.")
    if n_within := np.count_nonzero(first == second):
        warn(f"{n_within} pairs lie within one domain, and {name} does not use them.")
    turned = y._replace(indices=np.where(second[:, None], y.indices[:, ::-1], y.indices))
    return turned.select(first != second)


def require_common_class(labels: Labels, is_target: Array, name: str) -> None:
    codes = labels.codes
    ours, theirs = (np.unique(codes[side & (codes >= 0)]) for side in (is_target, ~is_target))
    if not len(np.intersect1d(ours, theirs)):
        raise ValueError(
            f"{name} needs labelled rows of one class in both domains, and there are none. For a "
            "target domain without labels, use CDML or DAML."
        )
