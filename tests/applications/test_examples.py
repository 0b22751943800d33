"""Every example runs at a small size with no data folder, learns something, and draws."""

import re
import runpy
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "examples"
SCRIPTS = sorted(set(FOLDER.glob("*.py")) - {FOLDER / "gallery.py"})


def run(script, monkeypatch, *arguments):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr(sys, "argv", [str(script), *map(str, arguments)])
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(script, monkeypatch, "--small")
    printed = capsys.readouterr().out
    assert re.match("Data: .*(generated|scikit-learn)", printed)
    fixed, *learned = map(float, re.findall(r"^  \S.* (\d+\.\d)$", printed, re.MULTILINE))
    sign = -1 if "lower is better" in printed else 1
    assert min(sign * value for value in learned) > sign * fixed + 2
    assert (tmp_path / f"{script.stem}.png").read_bytes().startswith(b"\x89PNG")


def test_the_gallery_lists_every_example():
    listed = re.findall(r"\]\((\w+\.py)\)", (FOLDER / "README.md").read_text("utf-8"))
    assert sorted(listed) == [script.name for script in SCRIPTS]


def test_a_missing_folder_is_explained(tmp_path, monkeypatch, capsys):
    with pytest.raises(SystemExit):
        run(SCRIPTS[0], monkeypatch, tmp_path / "nowhere")
    assert "is not a folder" in capsys.readouterr().err
