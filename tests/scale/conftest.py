import pytest

from similearn._utils import checkpoint
from support.cluster import local_client


@pytest.fixture(scope="module")
def client():
    with local_client() as client:
        yield client


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """A checkpoint folder, to which every step is written."""
    monkeypatch.setattr(checkpoint, "INTERVAL", 0.0)
    return tmp_path / "progress"
