"""What a person has made of a repository's rules: which they wrote, which they muted, and whether they trust it."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from toldonce.model.entry import Entry, is_lacking
from toldonce.model.project import Project, visible_from
from toldonce.store.changes.followed import Followed
from toldonce.store.changes.notices import Notices
from toldonce.store.entries import Entries
from toldonce.store.flags import Flags
from toldonce.store.sqlite.database import IN_JSON, Database, placeholders
from toldonce.text.display import slug


class Publication(NamedTuple):
    entry: str
    file: str
    version: int
    base: str  # the commit that was checked out


class RepositoryRules:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._entries = Entries(db)
        self.followed = Followed(db, "repository")

    def is_trusted(self, project: str) -> bool:
        return self.trust_changes(project) % 2 == 1

    def trust_changes(self, project: str) -> int:
        """Return how often trust was given or taken back. It is in no table, so that no merge of projects moves it."""
        return int(Flags(self._db).get(f"trust:{project}") or 0)

    def set_trusted(self, project: str, is_trusted: bool) -> None:
        if is_trusted != self.is_trusted(project):
            Flags(self._db).set(f"trust:{project}", self.trust_changes(project) + 1)

    def muted(self, project: str) -> list[str]:
        return self._db.column("SELECT name FROM muted WHERE project = ? ORDER BY name", project)

    def set_muted(self, entry: Entry, is_muted: bool) -> bool:
        """Return whether that changed anything. It goes by the name, so it outlasts a change to the file."""
        add, remove = "INSERT OR IGNORE INTO muted VALUES (?, ?)", "DELETE FROM muted WHERE project = ? AND name = ?"
        if not self._db.run(add if is_muted else remove, entry.project, entry.name):
            return False
        line = f"A command or program muted [{entry.name}]. To take that back: toldonce unmute {entry.name}"
        (Notices(self._db).add_line if is_muted else Notices(self._db).drop_line)(entry.project, line)
        return True

    def published(self, project: str) -> list[Publication]:
        sql = "SELECT entry, file, version, base FROM published WHERE project = ? ORDER BY entry"
        return list(map(Publication._make, self._db.rows(sql, project)))

    def set_published(self, project: str, publication: Publication) -> None:
        self._db.run("INSERT OR REPLACE INTO published VALUES (?, ?, ?, ?, ?)", project, *publication)

    def namesakes(self, projects: Sequence[str], names: Iterable[str]) -> dict[str, str]:
        """Return, by id, the version's id of each of the person's entries in force that has one of the names."""
        sql = f"""SELECT id, head FROM entries WHERE project IN ({placeholders(projects)}) AND name {IN_JSON}
                  AND status = 'active' AND accepted"""
        return dict(self._db.rows(sql, *projects, json.dumps(list(names))))

    def named(self, project: Project | None, handle: str) -> Entry | None:
        """Return the repository's entry of that name, as the project's checkout words it."""
        prefix, _, name = handle.strip().strip("[]").rpartition("/")
        if not project or slug(prefix) not in ("", project.name):
            return None
        wordings = self._entries.wordings(project.id, slug(name))
        reading = self.followed.reading(project) if wordings else None
        return next((entry for entry in wordings if reading and entry.id in reading.entries), None)

    def standing_for(self, project: Project | None, handle: str) -> Entry | None:
        """Return the repository's entry that a name means here: one of the person's own that holds goes first."""
        if not (project and (entry := self.named(project, handle))):
            return None
        lacking = self.followed.lacking(project)
        own = self._entries.many(self.namesakes(visible_from(project), [entry.name]))
        return None if any(not is_lacking(each, lacking) for each in own) else entry
