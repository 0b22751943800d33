"""The manual's code runs, and its tables are true of the library."""

import re
import subprocess
import sys
from collections import Counter
from operator import attrgetter
from pathlib import Path

import pytest

import similearn as sl
from docs import method_table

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
    assert method_table.page() == method_table.PAGE.read_text("utf-8"), "Run `make record`."


def test_every_method_names_a_class_and_a_test_that_exist():
    for row in method_table.entries("learner") + method_table.entries("built"):
        assert callable(attrgetter(re.match(r"[\w.]+", row["name"])[0])(sl))
        file, *_, test = row["detail"].split("::")
        assert f"def {test}(" in (ROOT / "tests" / file).read_text("utf-8")


def test_the_glossary_has_just_the_parameters_that_learners_share():
    uses = Counter(name for record in sl.catalog() for name in record.cls().get_params(deep=False))
    table = (ROOT / "docs/learners.md").read_text("utf-8").split("| parameter | meaning |")[1]
    cells = [line.split("|")[1] for line in table.split("\n\n")[0].splitlines()[2:]]
    assert sorted(re.findall(r"`(\w+)`", "".join(cells))) == sorted(n for n in uses if uses[n] > 1)


def test_the_alias_reaches_a_library_that_imports_metric_learn(tmp_path):
    """In a process of its own, since it changes what `import` finds."""
    (code,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/migration.md").read_text("utf-8"), re.S)
    (tmp_path / "their_library.py").write_text(
        "from metric_learn import NCA; print(NCA.__module__)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.startswith("similearn.compat")
