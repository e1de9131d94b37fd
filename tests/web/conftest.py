import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient

from tests.support import UV_RULE
from tests.web.chromium import serving, watched_page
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
    entered = client.get("/ui/enter", params={"key": WebAccess(runtime.home).issue_pass("link")})
    return Visitor(client, entered.url.path)


@pytest.fixture
def rule(memory):
    return memory.remember(**UV_RULE).entry


@pytest.fixture(scope="module")
def browser():
    """One Chromium for a module. Playwright keeps an event loop running, which tests of other modules must not meet."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is needed.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        options = ["--disable-background-networking", "--enable-unsafe-swiftshader"]
        launched = playwright.chromium.launch(executable_path=chromium, args=options)
        yield launched
        launched.close()


@pytest.fixture
def address(runtime):
    """Where the daemon's application serves the test's home, from this process."""
    with serving(application(runtime)) as served:
        yield served


@pytest.fixture
def tab(browser, address, runtime):
    """A page of Chromium that is signed in."""
    with watched_page(browser, f"{address}/ui/enter?key={WebAccess(runtime.home).issue_pass('link')}") as page:
        page.visit = lambda path: page.goto(f"{address}{WebAccess(runtime.home).base_path}{path}")
        yield page
