"""The team that this memory has joined. The MCP server imports this at every `tools/list`, so it must stay light."""

from typing import Any, Literal, NamedTuple, get_args

from toldonce.errors import BadInput
from toldonce.store.store import Store

# follows: whether projects subscribe by themselves. silent: the ids of feeds that did, and send nothing yet.
# checkpoint, seals: what shows and mends a restore of the server. reported: a digest of each feed's last holdings.
# packs: how many waited on the server. marks: the fingerprints of the team's repositories.
Remembered = Literal["follows", "silent", "checkpoint", "seals", "reported", "packs", "marks"]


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
    for name in get_args(Remembered):
        remember(store, name, None)


def remembered(store: Store, name: Remembered) -> Any:
    return store.flags.get(f"team_{name}")


def remember(store: Store, name: Remembered, value: object) -> None:
    if value != remembered(store, name):
        store.flags.set(f"team_{name}", value)


def fingerprint(alias: str) -> str:
    import hashlib

    return f"{alias.split(':')[0]}:{hashlib.sha256(alias.encode()).hexdigest()[:16]}"


def will_subscribe(store: Store, project: str | None, remote: str | None) -> bool:
    """Return whether a clone is of one of the team's repositories, and the daemon has yet to subscribe it."""
    if not (remote and remembered(store, "follows")):
        return False
    is_known = store.db.value("SELECT 1 FROM feeds WHERE sort = 'team' AND project = ?", project)
    return not is_known and fingerprint(f"remote:{remote}") in (remembered(store, "marks") or ())


def has_folder(store: Store) -> bool:
    return bool(store.db.value("SELECT 1 FROM feeds WHERE sort = 'folder'"))


def may_send_to(store: Store, sort: Literal["team", "folder"]) -> bool:
    feeds = store.db.column("SELECT project FROM feeds WHERE sort = ?", sort)
    return any(store.projects.get(project).shared for project in feeds)
