"""A program written against a release keeps working."""

import pytest

from promises.signatures import breaks, current, recorded


def test_nothing_that_was_public_is_broken():
    assert list(breaks(recorded(), current())) == []


def test_all_that_is_public_is_recorded():
    assert current() == recorded(), "Run `make record`."


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        (["X", "k=5", "*", "alpha=1"], None),
        (["X", "k=5", "y=None", "*", "beta=2", "alpha=1", "**more"], None),
        (["X", "k=5", "alpha=1"], None),
        (None, "is gone"),
        (["k=5", "X", "*", "alpha=1"], "positional"),
        (["X", "*", "k=5", "alpha=1"], "positional"),
        (["X", "k=5", "*", "alpha=2"], "lost or changed alpha=1"),
        (["X", "k=5", "*", "alpha=1", "beta"], "now requires beta"),
    ],
)
def test_what_counts_as_a_break(parameters, reason):
    found = list(breaks({"f": ["X", "k=5", "*", "alpha=1"]}, {"f": parameters}))
    assert len(found) == bool(reason)
    assert all(reason in said for said in found)
