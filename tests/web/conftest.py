import pytest
from starlette.testclient import TestClient

from tests.support import UV_RULE
from tests.web.signed_in import Visitor
from toldonce.daemon.app import application
from toldonce.ipc.web_access import WebAccess


@pytest.fixture
def stranger(runtime):
    """A browser that is not signed in."""
    return TestClient(application(runtime), base_url="http://127.0.0.1:7411")


@pytest.fixture
def visitor(runtime):
    client = TestClient(application(runtime), base_url="http://127.0.0.1:7411")
    client.get("/ui/enter", params={"key": WebAccess(runtime.home).issue_pass("link")})
    return Visitor(client)


@pytest.fixture
def rule(memory):
    return memory.remember(**UV_RULE).entry
