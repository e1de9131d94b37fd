"""Taking words out of an entry's history, where an older release put those of another project there.

Versions are otherwise immutable. Each keeps its id, so that importing an old archive does not bring the words back.
"""

import json
from collections.abc import Callable
from dataclasses import replace

from toldonce.model.entry import Content, Entry, Version, to_stored
from toldonce.store.sqlite.database import IN_JSON
from toldonce.store.store import Store


def entries_with_note(store: Store, note: str) -> list[Entry]:
    """Return the entries that have a version by toldonce with that note."""
    sql = "SELECT DISTINCT entry FROM versions WHERE note = ? AND author = 'toldonce'"
    return store.entries.many(store.db.column(sql, note))


def delete_link(store: Store, link_id: str) -> None:
    """Delete a link whole. A purge also follows those that were only removed."""
    store.db.run("DELETE FROM links WHERE id = ?", link_id)


def amend(store: Store, version: Version) -> None:
    """Overwrite the content and the note of a stored version."""
    stored = json.dumps(to_stored(version.content), ensure_ascii=False, separators=(",", ":"))
    store.db.run("UPDATE versions SET content = ?, note = ? WHERE id = ?", stored, version.note, version.id)


def drop_origins(store: Store, version_ids: list[str]) -> None:
    """Mark versions as the user's own, which had come from their other machine by way of a team or a folder."""
    store.db.run(f"UPDATE versions SET origin = NULL WHERE origin NOT NULL AND id {IN_JSON}", json.dumps(version_ids))


def rewrite(store: Store, entry: Entry, change: Callable[[Content], Content], project: str | None = None) -> bool:
    """Change every version of an entry in place, and move it to `project` if that is given. Returns whether any did."""
    with store.transaction():
        history = store.entries.history(entry.id)
        changed = [replace(old, content=new) for old in history if (new := change(old.content)) != old.content]
        for version in changed:
            amend(store, version)
        if changed:
            head = next(version for version in [*changed, *history] if version.id == entry.version_id)
            name = store.write.free_name(project, entry.name) if project else entry.name
            store.write.place(head, project or entry.project, accepted=entry.accepted, layer=entry.layer, name=name)
    return bool(changed)
