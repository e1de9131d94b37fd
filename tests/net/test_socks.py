"""A SOCKS proxy in the environment carries the calls to other machines."""

import asyncio
import socket
import threading
from contextlib import closing

import pytest

from toldonce.errors import Unavailable
from toldonce.net.model_client import CallLimits, ModelClient
from toldonce.proxy.relay import Upstream

HOST = "models.invalid"


@pytest.fixture(params=["socks5", "socks5h"])
def asked_for(request, monkeypatch):
    """The hosts asked of a SOCKS server that answers the HTTP request itself."""
    hosts = []

    def serve():
        with listener.accept()[0] as client, client.makefile("rb") as stream:
            stream.read(stream.read(2)[1])
            client.sendall(b"\x05\x00")
            hosts.append(stream.read(stream.read(5)[4] + 2)[:-2].decode())
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            while stream.readline().strip():
                pass
            client.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("ALL_PROXY", f"{request.param}://127.0.0.1:{listener.getsockname()[1]}")
        threading.Thread(target=serve, daemon=True).start()
        yield hosts


def test_a_model_is_called_through_it(asked_for):
    with closing(ModelClient(f"http://{HOST}/v1", "The model", None)) as client:
        assert client.call("/models", None, CallLimits(30, 100)) == {}
    assert asked_for == [HOST]


def test_the_proxys_upstream_is_called_through_it(asked_for):
    async def call():
        upstream = Upstream([f"http://{HOST}"])
        response = await upstream.send("GET", b"/v1/models", [], b"")
        await response.aclose()
        await upstream.close()
        return response.status_code

    assert (asyncio.run(call()), asked_for) == (200, [HOST])


def test_a_proxy_of_an_unknown_kind_is_named(toldonce, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks4://me:sesame@127.0.0.1:1")
    with pytest.raises(Unavailable, match="ALL_PROXY"):
        ModelClient(f"http://{HOST}/v1", "The model", None)
    refused = toldonce("proxy", "--port", "0", "--upstream", f"http://{HOST}", expect=2)
    assert "ALL_PROXY" in refused.stderr and "sesame" not in refused.stderr and not refused.stdout
