"""Keeping web pages out. The forwarded routes take no token, so any page could otherwise read and plant memory."""

from collections.abc import Sequence

from starlette.datastructures import Headers

from toldonce.errors import Refused
from toldonce.net.urls import is_loopback

_FROM_A_CONTAINER = "host.docker.internal"  # no public name server can hand out a name under .internal


def check_caller(headers: Headers, app_origins: Sequence[str]) -> None:
    """`app_origins` are those of desktop apps that are built on a browser engine."""
    host = headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name) and name != _FROM_A_CONTAINER:
        raise Refused("The proxy answers only under the names 127.0.0.1 and localhost.")
    origin = headers.get("origin")
    if origin in app_origins:
        return
    # Images, scripts and links carry no Origin, but browsers say where they come from.
    if origin is not None or headers.get("sec-fetch-site", "none") != "none":
        raise Refused("Web pages cannot use the proxy. For a desktop app, add its Origin to proxy.app_origins.")


def is_app_origin(origin: str) -> bool:
    scheme, separator, _ = origin.lower().partition("://")
    return bool(separator) and scheme not in ("http", "https")
