"""Where a request comes from, by its `Host`, `Origin` and `Sec-Fetch-*` headers.

Another port on this machine is another site. The headers are Starlette's, whose names are in lower case.
"""

from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from toldonce.net.urls import is_loopback


def names_this_machine(headers: Mapping[str, str], other_names: Collection[str] = ()) -> bool:
    """Return whether `Host` is loopback or one of `other_names`. This stops DNS rebinding."""
    try:
        name = urlsplit(f"//{headers.get('host', '')}").hostname or ""
    except ValueError:
        return False
    return is_loopback(name) or name in other_names


def is_from_another_site(headers: Mapping[str, str]) -> bool:
    """Return whether another site's page sent the request. A followed link does not count: its page learns nothing."""
    host = headers.get("host", "")
    if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
        return True
    # Images, scripts and frames carry no Origin.
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return is_foreign and headers.get("sec-fetch-dest") != "document"


def is_from_any_page(headers: Mapping[str, str]) -> bool:
    """Return whether any web page sent the request or linked to it. This is for a server with no pages of its own."""
    return "origin" in headers or headers.get("sec-fetch-site", "none") != "none"
