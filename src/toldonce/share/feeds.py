"""A feed is one project's tie to a place where signed records are kept."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from filelock import FileLock, Timeout

from toldonce.errors import Conflict, Unavailable
from toldonce.model import times
from toldonce.runtime import Runtime
from toldonce.store.store import Store
from toldonce.text.display import counted, first_few

Sort = Literal["folder", "team", "file"]
_LOCK_SECONDS = 60
_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Feed:
    id: int
    project: str
    sort: Sort
    place: str
    listening: bool
    cursor: int
    highest: int
    synced: str | None

    @property
    def audience(self) -> str:
        return f"feed:{self.id}"

    @property
    def title(self) -> str:
        return f"team project {self.place}" if self.sort == "team" else self.place


@dataclass
class Synced:
    """What one exchange with a feed did. Entries are given by name."""

    place: str
    sent: list[str] = field(default_factory=list)
    withdrew: int = 0
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unaccepted: list[str] = field(default_factory=list)  # would be pinned or hold a command
    conflicts: list[str] = field(default_factory=list)
    confirmed: list[str] = field(default_factory=list)  # own lessons that came true elsewhere
    refused: list[str] = field(default_factory=list)  # why each chosen entry could not leave
    skipped: Counter[str] = field(default_factory=Counter)  # records that were not heard, by reason
    notes: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return 2 if self.refused else 0

    @property
    def is_quiet(self) -> bool:
        moved = self.sent or self.withdrew or self.added or self.changed or self.removed
        return not (moved or self.confirmed or self.refused)

    def render(self) -> str:
        counts = {"sent": len(self.sent), "withdrawn": self.withdrew, "new": len(self.added)}
        counts |= {"changed": len(self.changed), "taken back by their authors": len(self.removed)}
        summary = ", ".join(f"{number:,} {what}" for what, number in counts.items() if number)
        lines = [f"{self.place}: {summary or 'nothing new'}."]
        for title, names in (
            ("New", self.added),
            ("Changed", self.changed),
            ("In conflict, for you or the agent to settle", self.conflicts),
            ("Not pinned or holding commands until `toldonce accept NAME`", self.unaccepted),
            ("Came true", self.confirmed),
        ):
            lines += [f"{title}: {listed(names)}."] if names else []
        lines += [f"Refused: {reason}" for reason in self.refused]
        lines += [f"Skipped {counted(number, 'record')}: {reason}" for reason, number in self.skipped.items()]
        return "\n".join([*lines, *self.notes])


def listed(names: list[str]) -> str:
    return first_few(names, _NAMES_SHOWN)


class Feeds:
    def __init__(self, store: Store) -> None:
        self._store = store

    def where(self, condition: str, *parameters: Any) -> list[Feed]:
        columns = "id, project, sort, place, listening, cursor, highest, synced"
        rows = self._store.db.rows(f"SELECT {columns} FROM feeds WHERE {condition} ORDER BY id", *parameters)
        return [Feed(i, project, sort, place, bool(on), *rest) for i, project, sort, place, on, *rest in rows]

    def of(self, project: str, sort: Sort) -> list[Feed]:
        return self.where("project = ? AND sort = ?", project, sort)

    def tie(self, project: str, sort: Sort, place: str) -> Feed:
        tied = "INSERT OR IGNORE INTO feeds (project, sort, place, listening) VALUES (?, ?, ?, ?)"
        self._store.db.run(tied, project, sort, place, sort != "team")
        (feed,) = self.where("sort = ? AND place = ?", sort, place)
        if feed.project != project:
            other = self._store.projects.get(feed.project).name
            raise Conflict(f"{feed.title} carries the project {other}. Give this project a place of its own.")
        return feed

    def change(self, feed: Feed, **columns: object) -> Feed:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self._store.db.run(f"UPDATE feeds SET {assignments} WHERE id = ?", *columns.values(), feed.id)
        return self.where("id = ?", feed.id)[0]

    def note_synced(self, feed: Feed) -> None:
        self.change(feed, synced=times.now())

    def untie(self, feed: Feed) -> None:
        """What the feed brought stays."""
        with self._store.transaction():
            self._store.db.run("DELETE FROM disclosed WHERE audience = ?", feed.audience)
            self._store.db.run("DELETE FROM feeds WHERE id = ?", feed.id)


@contextmanager
def one_sync_at_a_time(runtime: Runtime) -> Iterator[None]:
    try:
        with FileLock(runtime.home.folder() / "sync.lock", timeout=_LOCK_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise Unavailable("Another sync of this memory is still running. Try again when it has ended.") from None
