"""Changes that reach beyond one entry: replacing, disproving, settling, undoing."""

from collections.abc import Sequence

from toldonce.errors import BadInput
from toldonce.model.entry import Actor, Entry
from toldonce.model.link import LinkType
from toldonce.store.entries import Entries
from toldonce.store.links import Links
from toldonce.store.sqlite.database import Database, placeholders
from toldonce.store.writes import Writer


class Lifecycle:
    def __init__(self, db: Database, entries: Entries, write: Writer, links: Links) -> None:
        self._db = db
        self._entries = entries
        self._write = write
        self._links = links

    def link(self, source: Entry, link_type: LinkType, target: Entry, weight: float, *, author: Actor) -> list[Entry]:
        """Add a link with its consequences. Return the conclusions that it puts in doubt."""
        if link_type == "replaces":
            return self.replace(target, source, reason=None, author=author, weight=weight)
        with self._db.transaction():
            self._links.add(source.id, link_type, target.id, weight, author=author)
            if link_type in ("confirms", "disproves") and target.kind == "hypothesis":
                verdict = "confirmed" if link_type == "confirms" else "disproven"
                changes = {"verdict": verdict, "evidence": target.evidence or f"see [{source.name}]"}
                self._write.revise(target.id, changes, author=author)
            return self.doubt_dependents(target, spare=source.id) if link_type == "disproves" else []

    def replace(self, old: Entry, new: Entry, *, reason: str | None, author: Actor, weight: float = 1) -> list[Entry]:
        """Retire `old` for `new`, which takes over its pin. Return the conclusions that rested on `old`."""
        if old.id == new.id:
            raise BadInput(
                f"[{old.name}] cannot replace itself. Change it with revise, or remember the new entry first."
            )
        if new.status != "active":
            raise BadInput(f"[{new.name}] is {new.status}, so it cannot replace anything.")
        with self._db.transaction():
            self._write.revise(old.id, {"status": "replaced"}, author=author, note=reason)
            self._links.add(new.id, "replaces", old.id, weight, author=author)
            if old.pinned and old.status == "active" and new.accepted and new.project == old.project:
                self._write.revise(new.id, {"pinned": True}, author=author)
            self.notify(old, "replaced", author)
            return self.doubt_dependents(old, spare=new.id)

    def doubt_dependents(self, cause: Entry, *, spare: str = "") -> list[Entry]:
        """Put in doubt, and return, all that rests on `cause` other than through the entry `spare`."""
        dependents = self._links.resting_on(cause.id, not_through=spare)
        self._db.run_many("INSERT OR IGNORE INTO doubts VALUES (?, ?)", [(entry, cause.id) for entry in dependents])
        return self._entries.many(dependents)

    def doubts(self, projects: Sequence[str], limit: int = -1) -> list[tuple[str, str]]:
        """Return the id of each active entry in doubt, with the id of what it rested on."""
        sql = f"""SELECT entry, min(cause) FROM doubts CROSS JOIN entries ON id = entry
                  WHERE status = 'active' AND project IN ({placeholders(projects)})
                  GROUP BY entry ORDER BY number LIMIT ?"""
        return [(entry, cause) for entry, cause in self._db.rows(sql, *projects, limit)]

    def causes_of_doubt(self, entry_id: str) -> list[Entry]:
        return self._entries.many(self._db.column("SELECT cause FROM doubts WHERE entry = ?", entry_id))

    def clear_doubts_from(self, cause_id: str) -> None:
        """Lift the doubts that an entry caused, now that it stands again."""
        self._db.run("DELETE FROM doubts WHERE cause = ?", cause_id)

    def settle(self, entry_id: str, *, contradictions: bool = False) -> None:
        """Clear its doubts and its stale flag, as someone has looked at the entry again."""
        with self._db.transaction():
            self._db.run("DELETE FROM doubts WHERE entry = ?", entry_id)
            self._write.set_stale(entry_id, None)
            for link in self._links.around(entry_id) if contradictions else ():
                if link.type == "contradicts":
                    self._links.remove(link.id)

    def undo(self, entry: Entry, *, author: Actor, project: str | None = None) -> Entry:
        """Add a version that restores the one before the latest."""
        history = {version.id: version for version in self._entries.history(entry.id)}
        parent = next((history[id_] for id_ in history[entry.version_id].parents if id_ in history), None)
        if parent is None:
            raise BadInput(f"[{entry.name}] has no earlier version. To remove it, use forget.")
        with self._db.transaction():
            if entry.status == "replaced" and parent.content.status != "replaced":
                self._unreplace(entry, author)
            self._db.run("DELETE FROM notices WHERE entry = ?", entry.id)
            changes = vars(parent.content) | {"name": entry.name}
            moves_back = entry.scope != parent.content.scope
            note = f"undid version {entry.version}"
            return self._write.revise(
                entry.id, changes, author=author, note=note, project=project if moves_back else None
            )

    def notify(self, before: Entry, verb: str, author: Actor) -> None:
        """Queue a notice for the person if an agent changed a pinned or global entry, or retired one of theirs."""
        retires_theirs = before.author == "person" and verb in ("forgot", "replaced")
        if author == "agent" and (before.pinned or before.scope == "global" or retires_theirs):
            self._db.run("INSERT OR REPLACE INTO notices VALUES (?, ?)", before.id, verb)

    def take_notices(self, projects: Sequence[str]) -> list[str]:
        """Return the waiting notices, and delete them so that each is shown once."""
        rows = self._db.rows(
            f"""SELECT id, name, verb FROM notices CROSS JOIN entries ON id = entry
                WHERE project IN ({placeholders(projects)})""",
            *projects,
        )
        if rows:
            with self._db.transaction():
                self._db.run_many("DELETE FROM notices WHERE entry = ?", [row[:1] for row in rows])
        return [f"An agent {verb} {name}. To take that back: toldonce undo {name}" for _, name, verb in rows]

    def _unreplace(self, entry: Entry, author: Actor) -> None:
        self.clear_doubts_from(entry.id)
        for link in self._links.select(target=entry.id, type="replaces"):
            self._links.remove(link.id)
            if entry.pinned:
                self._write.revise(link.source, {"pinned": False}, author=author)
