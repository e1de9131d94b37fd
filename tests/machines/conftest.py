import pytest

from tests.share.people import person  # noqa: F401
from toldonce.ipc import control


@pytest.fixture(autouse=True)
def no_daemon(monkeypatch):
    """These tests say when each machine syncs."""
    monkeypatch.setattr(control, "spawn", lambda home: None)


@pytest.fixture
def drive(tmp_path):
    (tmp_path / "drive").mkdir()
    return tmp_path / "drive"


@pytest.fixture
def laptop(person):  # noqa: F811
    return person("laptop")


@pytest.fixture
def desk(person):  # noqa: F811
    return person("desk")
