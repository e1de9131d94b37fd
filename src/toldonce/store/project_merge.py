"""Moving one project's memory into another."""

from toldonce.errors import Conflict
from toldonce.model.project import Project
from toldonce.store.store import Store

_COLUMNS_NAMING_A_PROJECT = """
    SELECT t.name, k."from" FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
    WHERE t.type = 'table' AND k."table" = 'projects'
"""


def merge(store: Store, source: Project, target: Project) -> tuple[int, list[str]]:
    """Move all of `source` into `target`. Return how many entries moved, and a line for each that had to change."""
    notes = []
    with store.transaction():
        entries = store.entries.select([source.id], statuses=None)
        store.db.run("UPDATE entries SET pinned = 0 WHERE project = ?", source.id)
        for entry in entries:
            name = store.write.free_name(target.id, entry.name)
            notes += [f"{entry.name} is now {name}."] if name != entry.name else []
            changes = {"name": name, "pinned": entry.pinned}
            try:
                store.write.revise(entry.id, changes, author="person", project=target.id)
            except Conflict:
                store.write.revise(entry.id, changes | {"pinned": False}, author="person", project=target.id)
                notes.append(f"{name} is no longer pinned: {target.name} is at its cap.")
        for table, column in store.db.rows(_COLUMNS_NAMING_A_PROJECT):
            store.db.run(f'UPDATE OR IGNORE "{table}" SET "{column}" = ? WHERE "{column}" = ?', target.id, source.id)
        # The more private setting of the two wins.
        if target.shared and not source.shared:
            store.projects.set_shared(target.id, False)
            notes.append(f"{target.name} is private again, as {source.name} was. `toldonce share allow` changes that.")
        store.projects.set_paused(target.id, source.paused or target.paused)
        store.db.run("DELETE FROM projects WHERE id = ?", source.id)
    store.sessions.move_project(source.id, target.id)
    return len(entries), notes
