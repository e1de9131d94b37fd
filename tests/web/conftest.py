import pytest
from starlette.testclient import TestClient

from tests.web.visitor import Visitor
from toldonce.daemon.app import application
from toldonce.ipc.web_access import WebAccess


@pytest.fixture
def stranger(runtime):
    """A browser that is not signed in."""
    return TestClient(application(runtime), base_url="http://127.0.0.1:7411")


@pytest.fixture
def visitor(runtime):
    client = TestClient(application(runtime), base_url="http://127.0.0.1:7411")
    client.get("/ui/enter", params={"key": WebAccess(runtime.home).issue("link", 60)})
    return Visitor(client)
