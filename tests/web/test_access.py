import json
import socket
import time
from urllib.parse import urlsplit

import httpx2
import pytest
from starlette.testclient import TestClient

from tests.support import UV_RULE, files_holding
from toldonce import limits
from toldonce.daemon.app import remote_application
from toldonce.ipc.control import token
from toldonce.ipc.web_access import WebAccess
from toldonce.web import site
from toldonce.web.login import PASSWORD_TRIES_A_MINUTE

PASSWORD = "a long walk, café"


def test_no_route_answers_a_stranger(stranger, runtime, memory):
    entry = memory.remember(**UV_RULE).entry
    routes = [route for route in site.routes(runtime) if route.path.startswith("/ui/") and hasattr(route, "methods")]
    base = WebAccess(runtime.home).base_path.split("/")[2]
    assert len(routes) > 20
    for route in (route for route in routes if not route.path.endswith("/enter")):
        path = route.path_format.format(base=base, id=entry.id, action="forget", number=1, rest="x")
        response = stranger.request("POST" if "POST" in route.methods else "GET", path)
        assert (response.status_code, "uv-not-pip" in response.text) == (401, False), path
        assert "toldonce ui" in response.text and base not in response.text


def test_a_link_signs_in_until_it_expires_and_is_no_other_pass(stranger, runtime, monkeypatch):
    access = WebAccess(runtime.home)

    def issued_ago(minutes):
        then = time.time() - minutes * 60
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: then)
            return access.issue_pass("link")

    link = issued_ago(10)
    for key in (issued_ago(16), access.issue_pass("session"), token(runtime.home), "9" + link, "é-", ""):
        assert stranger.get("/ui/enter", params={"key": key}).status_code == 401
    entered = stranger.get("/ui/enter", params={"key": link})
    cookie = set(entered.history[-1].headers["set-cookie"].lower().split("; "))
    assert {"httponly", "samesite=lax", f"path={access.base_path}"} <= cookie
    assert entered.url.path == access.base_path
    for secret in (link, *stranger.cookies.values()):
        assert stranger.post("/memory/list", headers={"authorization": f"Bearer {secret}"}).status_code == 401


def test_the_link_handed_to_a_browser_process_works_once(stranger, runtime):
    key = WebAccess(runtime.home).issue_pass("single-use link")
    spellings = [key, key, f"{key}=", f"{key}é"]
    statuses = [stranger.get("/ui/enter", params={"key": spelling}).status_code for spelling in spellings]
    assert statuses == [200, 401, 401, 401]


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://example.invalid"},
        {"origin": "http://127.0.0.1:3000"},
        {"origin": "null"},
        {"host": "example.invalid:7411"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "script"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"},
    ],
)
def test_another_site_neither_reads_nor_changes(visitor, memory, headers):
    entry = memory.remember(**UV_RULE).entry
    form = {"form_token": visitor.form_token}
    assert visitor.client.get(f"{visitor.base_path}map.json", headers=headers).status_code == 403
    forget = f"{visitor.base_path}entry/{entry.id}/forget"
    assert visitor.client.post(forget, data=form, headers=headers).status_code == 403
    assert memory.read(name="uv-not-pip").entry.status == "active"


def test_a_change_needs_the_form_token_of_its_own_session(visitor, stranger, runtime, memory):
    entry = memory.remember(**UV_RULE).entry
    stranger.get("/ui/enter", params={"key": WebAccess(runtime.home).issue_pass("link")})
    for form in ({}, {"form_token": visitor.form_token}):
        assert stranger.post(f"{visitor.base_path}entry/{entry.id}/forget", data=form).status_code == 403
    assert stranger.get(f"{visitor.base_path}entry/{entry.id}/forget").status_code == 404
    assert memory.read(name="uv-not-pip").entry.status == "active"


def test_every_answer_carries_the_strict_policy(visitor, stranger):
    for response in (
        visitor.client.get(visitor.base_path),
        visitor.client.get("/ui/static/map.js"),
        stranger.get("/ui/"),
    ):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        assert "access-control-allow-origin" not in response.headers


def test_large_forms_are_refused(visitor, stranger):
    assert stranger.post("/ui/enter", data={"password": "x" * 20_000}).status_code == 413
    assert "bytes at most" in visitor.post("entries/new", 413, text="x" * limits.REQUEST_BYTES)


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_form_gets_a_page_with_the_strict_policy_however_it_is_sent(stranger, is_chunked):
    body = b"password=" + b"x" * 20_000
    headers = {"content-type": "application/x-www-form-urlencoded"}
    response = stranger.post("/ui/enter", content=iter([body]) if is_chunked else body, headers=headers)
    assert ("content-length" not in response.request.headers) == is_chunked
    assert response.status_code == 413 and "16,384 bytes at most" in response.text
    assert "default-src 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize(
    "form",
    [
        {"data": {"f": ["x"] * 3000}},
        {"files": {"password": b"a file"}},
        {"content": b"no parts", "headers": {"content-type": "multipart/form-data; boundary=x"}},
    ],
    ids=["too many fields", "a file", "broken"],
)
def test_a_form_that_cannot_be_read_is_refused(stranger, form):
    response = stranger.post("/ui/enter", **form)
    assert response.status_code == 400 and "cannot be read" in response.text


def test_signing_out(visitor):
    assert "Sign in" in visitor.post("leave")
    visitor.get("", 401)


def test_a_password_signs_in_is_kept_hashed_and_signs_others_out(visitor, stranger, runtime, home):
    WebAccess(runtime.home).set_password(PASSWORD)
    assert 'type="password"' in visitor.get("", 401)
    assert stranger.post("/ui/enter", data={"password": PASSWORD}).url.path == WebAccess(runtime.home).base_path
    assert not files_holding(home, PASSWORD)
    assert (home / "password.json").stat().st_mode & 0o077 == 0


def test_a_password_that_an_earlier_version_stored_signs_in(stranger, runtime, home):
    scrypt = "382272e96ff28ca3efee6637f7e8c55c35780c6aadef6a21909096029ab0110d"
    scrypt += "ff30e3cdddc51fbbca4b117d83107bd7054ec3d07b8e171054aa62d965ff736d"
    stored = {"format": 1, "salt": "5f0e" * 8, "scrypt": scrypt}
    (home / "password.json").write_text(json.dumps(stored))
    assert stranger.post("/ui/enter", data={"password": PASSWORD}).url.path == WebAccess(runtime.home).base_path


def test_guessing_is_stopped_for_a_minute(stranger, runtime, monkeypatch):
    WebAccess(runtime.home).set_password(PASSWORD)
    tries = ["wrong"] * PASSWORD_TRIES_A_MINUTE + [PASSWORD]
    statuses = [stranger.post("/ui/enter", data={"password": typed}).status_code for typed in tries]
    assert statuses == [401] * PASSWORD_TRIES_A_MINUTE + [429]
    monotonic = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 61)
    assert stranger.post("/ui/enter", data={"password": PASSWORD}).status_code == 200


def test_the_remote_address_has_only_the_ui_and_only_for_the_password(runtime):
    access = WebAccess(runtime.home)
    access.set_password(PASSWORD)
    client = TestClient(remote_application(runtime), base_url="http://desk.example.invalid:7413")
    assert client.get("/ui/enter", params={"key": access.issue_pass("link")}).status_code == 401
    assert client.post("/ui/enter", data={"password": PASSWORD}).status_code == 200
    for path in ("/memory/list", "/mcp", "/sse"):
        assert client.post(path, headers={"authorization": f"Bearer {token(runtime.home)}"}).status_code == 404


def test_the_command_prints_one_link_and_a_second_address_needs_a_password(toldonce, home):
    def get(url):
        with httpx2.Client(follow_redirects=True, trust_env=False) as client:
            return client.get(url)

    (url,) = toldonce("ui", "--no-browser").stdout.splitlines()
    assert urlsplit(url).hostname == "127.0.0.1" and (home / "token").read_text() not in url
    assert get(url).status_code == 200

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        (home / "config.toml").write_text(f'[web]\nhost = "127.0.0.1"\nport = {port}\n')
        assert "needs a password" in toldonce("ui", "--no-browser", expect=2).stderr
        assert "8 to" in toldonce("ui", "password", stdin="short\n", expect=2).stderr
        toldonce("ui", "password", stdin=f"{PASSWORD}\r\n")
        assert "cannot listen" in toldonce("ui", "--no-browser", expect=2).stderr
    remote = f"http://127.0.0.1:{port}/ui/"
    assert remote in toldonce("ui", "--no-browser").stderr
    assert 'type="password"' in get(remote).text
    toldonce("ui", "password", "--remove")
    socket.create_server(("127.0.0.1", port)).close()


def test_the_command_opens_the_browser(toldonce, tmp_path, monkeypatch):
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}.draft && mv {opened}.draft {opened}\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    printed = toldonce("ui").stdout
    deadline = time.monotonic() + 30
    while not opened.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert opened.read_text().partition("=")[0] == printed.partition("=")[0]
    assert opened.read_text() != printed
