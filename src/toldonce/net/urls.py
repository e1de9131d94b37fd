"""Addresses of servers: a model's, a team's and our own."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from toldonce.errors import BadInput


def server_root(url: str, field: str) -> str:
    """Check the address given in `field`, and return it without the `/v1` that people copy along from a client."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.query or parts.fragment or "@" in parts.netloc or " " in parts.netloc:
        raise BadInput(f"{field} must be a server's address, such as http://127.0.0.1:11434, without a query or login.")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/v1')}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
