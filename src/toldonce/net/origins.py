"""Where a request comes from. Another port on this machine is another site."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers

from toldonce.net.urls import is_loopback


def names_this_machine(headers: Headers) -> bool:
    """False for a page whose own name was made to resolve to loopback."""
    try:
        return is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or "")
    except ValueError:
        return False


def is_from_another_site(headers: Headers) -> bool:
    """Following a link to us does not count: the page that held it learns nothing."""
    host = headers.get("host", "")
    if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        return True
    # Images, scripts and frames carry no Origin.
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return is_foreign and headers.get("sec-fetch-dest") != "document"
