"""Which of a project's entries are chosen for its folders and its team."""

from collections.abc import Iterable, Sequence

from toldonce.errors import Refused
from toldonce.model.entry import Entry
from toldonce.model.project import Project
from toldonce.share.records import SHARED_KINDS
from toldonce.store.database import placeholders
from toldonce.store.store import Store

_BEGAN_HERE = "EXISTS (SELECT 1 FROM versions WHERE entry = e.id AND version = 1 AND origin IS NULL)"
# A kind covers the entries that began here, and what is changed here in one that a feed brought.
_CHOSEN = f"""e.project = ? AND coalesce(
    (SELECT chosen FROM choices WHERE entry = e.id),
    e.kind IN (SELECT kind FROM chosen_kinds WHERE project = e.project) AND (
        {_BEGAN_HERE} OR EXISTS (SELECT 1 FROM disclosed WHERE entry = e.id AND audience = ? AND heard))
) ORDER BY e.number"""


def chosen(store: Store, project: str, audience: str = "") -> list[Entry]:
    return [entry for entry in store.entries.where(_CHOSEN, project, audience) if not why_not(store, entry, project)]


def own_of_kinds(store: Store, project: str, kinds: Sequence[str]) -> list[Entry]:
    """The active ones that began here."""
    condition = f"e.project = ? AND e.kind IN ({placeholders(kinds)}) AND e.status = 'active' AND {_BEGAN_HERE}"
    return store.entries.where(f"{condition} ORDER BY e.number", project, *kinds)


def is_chosen(store: Store, entry: Entry) -> bool:
    return bool(store.entries.where(f"e.id = ? AND {_CHOSEN}", entry.id, entry.project, ""))


def chosen_kinds(store: Store, project: str) -> list[str]:
    return store.db.column("SELECT kind FROM chosen_kinds WHERE project = ? ORDER BY kind", project)


def why_not(store: Store, entry: Entry, project: str) -> str | None:
    """Why the entry cannot be shared from the project, if it cannot."""
    if entry.kind not in SHARED_KINDS:
        return f"is a recorded {entry.kind}, and conversations never leave"
    if entry.project != project:
        return "is not this project's own. Hand it over with `toldonce peer send`, or move it into the project"
    if entry.kind == "lesson" and store.entries.history(entry.id)[0].origin:
        return "is another memory's lesson, which only that memory passes on"
    return None


def choose(store: Store, project: Project, entries: Iterable[Entry]) -> None:
    with store.transaction():
        for entry in entries:
            if reason := why_not(store, entry, project.id):
                raise Refused(f"[{entry.name}] {reason}.")
            store.db.run("INSERT OR REPLACE INTO choices VALUES (?, 1)", entry.id)


def keep_back(store: Store, entries: Iterable[Entry]) -> None:
    store.db.run_many("INSERT OR REPLACE INTO choices VALUES (?, 0)", [(entry.id,) for entry in entries])


def kept_back(store: Store) -> set[str]:
    return set(store.db.column("SELECT entry FROM choices WHERE NOT chosen"))


def choose_kinds(store: Store, project: str, kinds: Iterable[str]) -> None:
    store.db.run_many("INSERT OR IGNORE INTO chosen_kinds VALUES (?, ?)", [(project, kind) for kind in kinds])


def drop_kinds(store: Store, project: str, kinds: Iterable[str]) -> None:
    """Neither the entries of these kinds nor later ones are chosen any longer."""
    for kind in kinds:
        store.db.run("DELETE FROM chosen_kinds WHERE project = ? AND kind = ?", project, kind)
        of_kind = "SELECT id FROM entries WHERE project = ? AND kind = ?"
        store.db.run(f"DELETE FROM choices WHERE chosen AND entry IN ({of_kind})", project, kind)
