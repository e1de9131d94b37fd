"""What waits for the person. A session's start imports this, so it must stay light."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from toldonce.calls.hook_context import HookContext
from toldonce.model import events
from toldonce.share.membership import has_team, will_subscribe
from toldonce.store.checkout import find_checkout
from toldonce.store.entries import Head
from toldonce.store.store import Store
from toldonce.text.display import counted, first_few

# change: by the owner or an admin. proposal: by anyone else. removal: the owner withdrew the rule.
# takeover: someone who was not given the rule says that it is theirs now.
ChangeSort = Literal["change", "proposal", "removal", "takeover"]
_MOST_NAMED = 3


class HeldChange(NamedTuple):
    """A peer's latest record on a rule, which is not taken in."""

    entry: str
    peer: str
    feed: int
    at: str
    sort: ChangeSort
    state: Literal["mine", "theirs", "declined"]  # whose it is to decide
    version: int | None
    record: str  # JSON


def hold(store: Store, change: HeldChange) -> None:
    store.db.run("INSERT OR REPLACE INTO waiting_changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *change)


def release(store: Store, entry_id: str, peer_id: str) -> None:
    store.db.run("DELETE FROM waiting_changes WHERE entry = ? AND peer = ?", entry_id, peer_id)


def release_all(store: Store, peer_id: str | None, feed_id: int | None) -> None:
    store.db.run("DELETE FROM waiting_changes WHERE peer = ? OR feed = ?", peer_id, feed_id)


def held(store: Store, entry_id: str | None = None) -> list[HeldChange]:
    """Return the held changes of one entry or of all, oldest first."""
    where, values = ("WHERE entry = ?", [entry_id]) if entry_id else ("", [])
    return [HeldChange(*row) for row in store.db.rows(f"SELECT * FROM waiting_changes {where} ORDER BY at", *values)]


def waiting_versions(store: Store, feed_id: int) -> dict[str, int]:
    """Return the number of the newest version that waits for this memory's consent, by its entry."""
    sql = """SELECT entry, max(version) FROM waiting_changes
             WHERE feed = ? AND state != 'theirs' AND sort = 'change' GROUP BY entry"""
    return dict(store.db.rows(sql, feed_id))


def new_entries(store: Store, projects: Sequence[str]) -> list[Head]:
    """Return the entries that would be pinned or check something once accepted, and those that a reader proposes."""
    sql = """SELECT entry FROM stances a WHERE type = 'proposal'
             AND NOT EXISTS (SELECT 1 FROM stances WHERE entry = a.entry AND type != 'proposal')"""
    proposed = store.entries.heads_of(ids).values() if (ids := store.db.column(sql)) else ()
    here = [head for head in proposed if head.project in projects and head.status == "active" and not head.accepted]
    return list(dict.fromkeys([*store.entries.awaiting_acceptance(projects), *here]))


def waiting_line(store: Store, projects: Sequence[str]) -> str | None:
    """Return one line on all that waits for the person in these projects, if anything does."""
    sorts = store.db.rows("SELECT entry, sort FROM waiting_changes WHERE state = 'mine' ORDER BY at")
    heads = store.entries.heads_of(entry for entry, _ in sorts) if sorts else {}
    here = [(heads[entry].name, sort) for entry, sort in sorts if heads[entry].project in projects]
    groups = (
        (sorted(head.name for head in new_entries(store, projects)), "{} not in force yet", "rule"),
        ([name for name, sort in here if sort != "proposal"], "{}, with the last accepted version in force", "change"),
        ([name for name, sort in here if sort == "proposal"], "{}", "proposal"),
    )
    parts = [
        f"{form.format(counted(len(names), noun))} ({first_few(list(dict.fromkeys(names)), _MOST_NAMED)})"
        for names, form, noun in groups
        if names
    ]
    return f"Waiting for you: {'; '.join(parts)}. See `toldonce share waiting`." if parts else None


def tell_what_waits(hook: HookContext, event: events.Event) -> None:
    if event != events.Started("startup"):
        return
    if line := waiting_line(hook.store, hook.visible):
        hook.tell_person(line)
    checkout = find_checkout(hook.session.folder) if hook.session.folder and has_team(hook.store) else None
    if checkout and will_subscribe(hook.store, hook.project.id if hook.project else None, checkout.remote):
        hook.tell_person("The team's rules for this repository are on their way. `toldonce team status` shows more.")
