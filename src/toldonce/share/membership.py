"""The team that this memory has joined. The MCP server imports this at every `tools/list`, so it must stay light."""

from typing import NamedTuple

from toldonce.errors import BadInput
from toldonce.store.store import Store


class Membership(NamedTuple):
    url: str
    token: str
    organisation: str


def has_team(store: Store) -> bool:
    return bool(store.db.value("SELECT 1 FROM membership"))


def membership(store: Store) -> Membership:
    if rows := store.db.rows("SELECT url, token, organisation FROM membership"):
        return Membership(*rows[0])
    raise BadInput(
        "This memory has not joined a team. Run the line that an admin's `toldonce team invite` prints, "
        "or start a team on the server's machine with `toldonce team create NAME`."
    )


def save_membership(store: Store, joined: Membership) -> None:
    store.db.run("INSERT OR REPLACE INTO membership VALUES (1, ?, ?, ?)", *joined)


def drop_membership(store: Store) -> None:
    store.db.run("DELETE FROM membership")
