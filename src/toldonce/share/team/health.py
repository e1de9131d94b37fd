"""Whether the team server answers and takes this memory's token. `status` imports this, so it must stay light."""

from contextlib import closing
from typing import NamedTuple

from toldonce.errors import Unavailable
from toldonce.net.http import HttpClient
from toldonce.share.membership import Membership

_SECONDS = 2
TOO_OLD = "The team server is too old to tell roles, so its admins' rules wait for `toldonce accept`."


class TeamTrouble(NamedTuple):
    text: str
    remedy: str
    is_fault: bool  # whether it stays until someone acts


def team_trouble(joined: Membership) -> TeamTrouble | None:
    """Ask the server, for a few seconds at most."""
    name, headers = f"The team server at {joined.url}", {"Authorization": f"Bearer {joined.token}"}
    meanwhile = "The rules that you have stay in force, and changes are exchanged when it is back."
    try:
        with closing(HttpClient(joined.url, name, headers, connect_seconds=_SECONDS)) as http:
            status = http.request("GET", "/v1/pulse", seconds=_SECONDS, most_bytes=2**20).status
            is_old = status == 404
            if is_old:
                status = http.request("GET", "/v1/me", seconds=_SECONDS, most_bytes=2**24).status
    except Unavailable as error:
        return TeamTrouble(str(error), meanwhile, False)
    if status == 401:
        text = f"Your token for {joined.organisation} is revoked, or unknown to the server, so no rule comes or goes."
        return TeamTrouble(text, "Run the line of a new `toldonce team invite`, or `toldonce team leave`.", True)
    if status != 200:
        return TeamTrouble(f"{name} answers with HTTP {status}.", meanwhile, False)
    return TeamTrouble(TOO_OLD, "Ask its admin to upgrade toldonce there.", False) if is_old else None
