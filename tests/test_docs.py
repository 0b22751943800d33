"""The manual's code runs, and its method table is the catalogue's."""

import re
from pathlib import Path

import pytest

from docs.method_table import method_table

ROOT = Path(__file__).parents[1]
CODE = {
    page.name: "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [name for name, code in CODE.items() if code])
def test_code_runs_without_errors_or_warnings(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(compile(CODE[page], page, "exec"), names)
    assert "sl" in names


def test_method_table_is_current():
    assert method_table() in (ROOT / "docs" / "learners.md").read_text("utf-8")
