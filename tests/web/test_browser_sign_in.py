"""Signing in and out, in Chromium."""

from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

from tests.web.chromium import button, serving
from toldonce.daemon.app import application
from toldonce.ipc.web_access import WebAccess

SIGNED_OUT = "Sign in to toldonce"


def link(address, runtime, purpose="link"):
    return f"{address}/ui/enter?key={WebAccess(runtime.home).issue_pass(purpose)}"


def test_removing_the_password_brings_back_no_sign_in_and_no_link(tab, address, runtime, toldonce):
    voided = link(address, runtime)
    toldonce("ui", "password", stdin="a long walk\n")
    toldonce("ui", "password", "--remove")
    tab.reload()
    expect(tab.locator("h1")).to_have_text(SIGNED_OUT)
    tab.goto(voided)
    expect(tab.get_by_role("alert")).to_contain_text("no longer valid")
    tab.goto(link(address, runtime))
    expect(button(tab, "Sign out")).to_be_visible()


def test_after_signing_out_neither_the_cookie_nor_the_link_opens_a_page(tab, address, runtime):
    followed = link(address, runtime)
    tab.goto(followed)
    cookies = tab.context.cookies()
    button(tab, "Sign out").click()
    expect(tab.locator("h1")).to_have_text(SIGNED_OUT)
    tab.context.add_cookies(cookies)
    assert tab.visit("board").status == 401
    assert tab.goto(followed).status == 401

    restarted = TestClient(application(runtime), base_url=address, cookies={"toldonce": cookies[0]["value"]})
    assert restarted.get(WebAccess(runtime.home).base_path).status_code == 401


def test_a_sign_in_outlives_the_daemon_and_a_used_link_does_not(tab, address, runtime):
    tab.goto(used := link(address, runtime, "single-use link"))
    (cookie,) = tab.context.cookies()
    restarted = TestClient(application(runtime), base_url=address, cookies={"toldonce": cookie["value"]})
    assert restarted.get(WebAccess(runtime.home).base_path).status_code == 200
    assert restarted.get(used).status_code == 401


def test_another_server_on_this_machine_learns_neither_the_cookie_nor_its_path(tab, address, runtime):
    heard = []

    def record(request):
        heard.append(f"{request.url} {request.headers.items()}")
        return PlainTextResponse("another server")

    (cookie,) = tab.context.cookies()
    with serving(Starlette(routes=[Route("/{path:path}", record)])) as other:
        page = tab.context.new_page()
        page.goto(tab.url)
        with page.expect_navigation():
            page.evaluate("(url) => { location.href = url }", f"{other}/ui/")
        for path in ("/", "/ui", "/ui/board", "/ui/enter"):
            page.goto(other + path)
        assert page.evaluate("localStorage.length") == 0
    assert len(heard) >= 5
    assert not [each for each in heard if cookie["value"] in each or cookie["path"] in each]

    stranger = TestClient(application(runtime), base_url=address, cookies={"toldonce": cookie["value"]})
    for path in ("/", "/ui/", "/ui/board", "/ui/other/board", "/ui/other/", "/ui/enter"):
        answer = stranger.get(path)
        assert SIGNED_OUT in answer.text and cookie["path"] not in f"{answer.url} {answer.text}"


def test_the_plain_address_and_a_new_link_lead_a_signed_in_browser_on(tab, address, runtime):
    tab.visit("board")
    other = tab.context.new_page()
    for url in (f"{address}/ui/", link(address, runtime)):
        other.goto(url)
        expect(button(other, "Sign out")).to_be_visible()
    tab.get_by_label("A new task").fill("Ship it")
    button(tab, "Add").click()
    expect(tab.get_by_role("status")).to_contain_text("Added")
