import pytest

from tests.clients.machine import bare_path


@pytest.fixture(autouse=True)
def no_agents_on_the_path(user_home, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", bare_path(tmp_path / "bin"))
