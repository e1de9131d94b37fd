"""Only the owner's requests get memory."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from tests.proxy.running import ABOUT_UV, user
from toldonce.proxy import owner

NOBODY = 65534
BODY = json.dumps({"model": "m", "messages": [user(ABOUT_UV)]})


@pytest.fixture(params=["by the socket", "by the process"])
def either_way(request, monkeypatch):
    """The second way is that of systems other than Linux."""

    def unsupported(*_):
        raise OSError

    if request.param == "by the process":
        monkeypatch.setattr(owner, "_socket_user", unsupported)


@pytest.fixture
def as_another_user():
    """Posts to a URL from a process of another account."""
    is_root = os.geteuid() == 0
    if not (shutil.which("curl") and (is_root or os.environ.get("CI"))):
        pytest.skip("needs curl, and root or the sudo of CI")

    def post(url):
        command = ["curl", "-qsSf", "--noproxy", "*", "-H", "X-Toldonce-Project: shop", "--data-binary", BODY, url]
        command = command if is_root else ["sudo", "-n", "-u", "nobody", *command]
        done = subprocess.run(command, user=NOBODY if is_root else None, cwd="/", capture_output=True, check=True)
        return json.loads(done.stdout)

    return post


def test_another_account_is_passed_through(either_way, proxy, upstream, as_another_user, recorded, capsys):
    for start in ("", "/tdp_" + "0" * 32, "/tdp_"):
        assert as_another_user(f"{proxy.url}{start}/v1/chat/completions")["choices"]
        assert (upstream.last.path, upstream.last.raw.decode()) == ("/v1/chat/completions", BODY)
    assert recorded() == []
    assert capsys.readouterr().err.count("proxy.key") == 1


def test_the_key_stands_for_the_owner_across_restarts_and_stays_here(proxy, upstream, as_another_user, home, recorded):
    key = (home / "proxy.key").read_text().strip()
    assert (home / "proxy.key").stat().st_mode & 0o077 == 0
    proxy.restart()
    as_another_user(f"{proxy.url}/{key}/v1/chat/completions")
    assert b"[uv-not-pip]" in upstream.last.raw
    assert proxy.http.get(f"/{key}/v1/models").status_code == 200
    assert key not in repr(upstream.received)
    assert recorded()[0][0] == ABOUT_UV


def test_the_owner_needs_no_key(either_way, proxy, upstream):
    proxy.chat([user(ABOUT_UV)])
    assert b"[uv-not-pip]" in upstream.last.raw


@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_connection_is_nobodys_once_its_client_has_closed_it(either_way, runtime, host):
    known = owner.Owner(runtime.home)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = listener.getsockname()
        with socket.create_connection((host, server[1])):
            accepted, client = listener.accept()
            assert known.holds(client, server)
        with accepted:
            assert not known.holds(client, server)
