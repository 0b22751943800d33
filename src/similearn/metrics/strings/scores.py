"""Substitution scores, from any of the forms in which users have them."""

from typing import Any

from similearn._utils.extras import import_extra

from .operations import EditTable, as_edit_table


def as_score_table(given: Any, name: str, match: float, mismatch: float) -> EditTable:
    """`match` and `mismatch` fill in what is not given. The slots with a gap hold zero."""
    if isinstance(given, str):
        given = _named_matrix(given, name)
    if hasattr(given, "alphabet") and getattr(given, "ndim", 0) == 2:
        given = {(u, v): float(given[u, v]) for u in given.alphabet for v in given.alphabet}
    table = as_edit_table(given, name, match=match, substitution=mismatch, insertion=0, deletion=0)
    if table.values[table.operations.is_insertion | table.operations.is_deletion].any():
        raise ValueError(
            f"{name} has scores for the gap ''. Leave them out, and set gap_open and gap_extend."
        )
    return table


def _named_matrix(title: str, name: str) -> Any:
    purpose = f"{name}={title!r}, unlike a table of your own,"
    substitution_matrices = import_extra("Bio.Align.substitution_matrices", "bio", purpose)
    if title.upper() not in (titles := substitution_matrices.load()):
        raise ValueError(
            f"{name} names no known matrix: {title!r}. Use one of {', '.join(titles)}."
        )
    return substitution_matrices.load(title.upper())
