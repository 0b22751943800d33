"""The tables on the manual's page are those that the code gives."""

import re
from pathlib import Path

import numpy as np

import similearn as sl

PAGE = (Path(__file__).parents[2] / "docs" / "guarantees.md").read_text("utf-8")


def row(name, cells):
    return f"| {name} | {' | '.join(cells)} |"


def size_rows():
    names = {"sl": sl}
    exec(re.search(r"## Planning.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    return [
        row(name, (re.sub(r"e\+0?", "e", f"{size:.1e}") for size in sizes))
        for name, sizes in names["sizes"].items()
    ]


def triplet_rows():
    def bound(m, stratified):
        y = np.arange(m) % 3
        theorem = sl.certify(sl.metrics.Euclidean(), y[:, None], y, stratified=stratified).theorem
        return f"{theorem.certificate(0.1, m).bound:.2f}"

    return [
        row(name, (bound(m, name != "default") for m in (60, 300, 1500)))
        for name in ("default", "`stratified=True`")
    ]


def test_tables_are_current():
    assert "\n".join(size_rows()) in PAGE
    assert "\n".join(triplet_rows()) in PAGE
