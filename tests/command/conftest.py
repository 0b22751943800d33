import pytest

from support.command import animals


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with data.csv and new.csv."""
    monkeypatch.chdir(tmp_path)
    animals().to_csv("data.csv", index=False)
    animals(30, seed=1).to_csv("new.csv", index=False)
    return tmp_path
