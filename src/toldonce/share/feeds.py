"""Feeds: the folders, files and team projects through which a project exchanges signed records."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from filelock import FileLock, Timeout

from toldonce.errors import Conflict, NotFound, Unavailable
from toldonce.model import times
from toldonce.model.link import Link
from toldonce.runtime import Runtime
from toldonce.share.disclosures import forget_audience
from toldonce.store.store import Store
from toldonce.text.display import counted, first_few

FeedType = Literal["folder", "team", "file"]
_LOCK_SECONDS = 60
_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Feed:
    id: int
    project: str
    sort: FeedType
    place: str  # a folder's path, or a project's name on the team server
    listening: bool  # whether its records are pulled
    cursor: int  # the team server's last record that was pulled
    highest: int  # and the last that it is known to hold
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
    unaccepted: list[str] = field(default_factory=list)  # would be pinned or check something
    waiting: list[str] = field(default_factory=list)  # changes to accepted rules, not yet in force
    proposals: list[str] = field(default_factory=list)  # by others, for this person to decide
    proposed: list[str] = field(default_factory=list)  # sent as proposals
    unpinned: list[str] = field(default_factory=list)  # came pinned, but the cap is reached
    conflicts: list[str] = field(default_factory=list)
    confirmed: list[str] = field(default_factory=list)  # own lessons that came true elsewhere
    refused: list[str] = field(default_factory=list)  # why each chosen entry could not leave
    skipped: Counter[str] = field(default_factory=Counter)  # records that were not taken in, by reason
    unreadable: int = 0  # those of them that this version refused for the first time
    damaged: int = 0  # and those files that are no record, or not yet
    notes: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return 2 if self.refused else 0

    @property
    def is_quiet(self) -> bool:
        has_changes = self.sent or self.withdrew or self.added or self.changed or self.removed
        return not (
            has_changes
            or self.waiting
            or self.proposals
            or self.proposed
            or self.confirmed
            or self.refused
            or self.unreadable
        )

    def render(self) -> str:
        counts = {"sent": len(self.sent), "withdrawn": self.withdrew, "new": len(self.added)}
        counts |= {"changed": len(self.changed), "taken back by their authors": len(self.removed)}
        counts |= {"proposed": len(self.proposed), "waiting": len(self.waiting) + len(self.proposals)}
        summary = ", ".join(f"{number:,} {what}" for what, number in counts.items() if number)
        lines = [f"{self.place}: {summary or 'nothing new'}."]
        for title, names in (
            ("New", self.added),
            ("Changed", self.changed),
            ("In conflict, for you or the agent to settle", self.conflicts),
            ("Not pinned or checking anything until `toldonce accept NAME`", self.unaccepted),
            ("Changed by others, with the last accepted version in force until `toldonce accept NAME`", self.waiting),
            ("Proposals for you to accept or decline, which `toldonce share waiting` shows", self.proposals),
            ("Proposed to their owners; until they accept, the change holds only for you", self.proposed),
            ("Not pinned, as `pinned_cap` is reached", self.unpinned),
            ("Came true", self.confirmed),
        ):
            lines += [f"{title}: {listed(names)}."] if names else []
        lines += [f"Refused: {reason}" for reason in self.refused]
        lines += [f"Skipped {counted(number, 'record')}: {reason}" for reason, number in self.skipped.items()]
        if self.unreadable:
            lines.append("If a newer toldonce wrote them, upgrade: the next sync then tries them again.")
        return "\n".join([*lines, *self.notes])


def listed(names: list[str]) -> str:
    return first_few(names, _NAMES_SHOWN)


class Feeds:
    def __init__(self, store: Store) -> None:
        self._store = store

    def select(self, *sorts: FeedType, project: str | None = None) -> list[Feed]:
        """Return the feeds of those sorts, of one project or of all, oldest first."""
        return [feed for feed in self._all() if feed.sort in sorts and project in (None, feed.project)]

    def get(self, feed_id: int) -> Feed:
        for feed in self._all():
            if feed.id == feed_id:
                return feed
        raise NotFound("The project stopped syncing there meanwhile.")

    def at(self, sort: FeedType, place: str) -> Feed | None:
        return next((feed for feed in self.select(sort) if feed.place == place), None)

    def add(self, project: str, sort: FeedType, place: str) -> Feed:
        """Return the project's feed at that place, made if need be. A place carries one project only."""
        with self._store.transaction():
            feed = self.at(sort, place)
            if feed is None:
                sql = "INSERT INTO feeds (project, sort, place, listening) VALUES (?, ?, ?, ?) RETURNING id"
                feed = self.get(self._store.db.value(sql, project, sort, place, sort != "team"))
        if feed.project != project:
            other = self._store.projects.get(feed.project).name
            raise Conflict(f"{feed.title} carries the project {other}. Give this project a place of its own.")
        return feed

    def update(self, feed_id: int, **columns: object) -> Feed:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self._store.db.run(f"UPDATE feeds SET {assignments} WHERE id = ?", *columns.values(), feed_id)
        return self.get(feed_id)

    def record_sync(self, feed: Feed) -> None:
        self.update(feed.id, synced=times.now())

    def remove(self, feed: Feed) -> None:
        """Forget the feed. The entries that it brought stay."""
        with self._store.transaction():
            forget_audience(self._store, feed.audience)
            self._store.db.run("DELETE FROM feeds WHERE id = ?", feed.id)

    def _all(self) -> list[Feed]:
        sql = "SELECT id, project, sort, place, listening, cursor, highest, synced FROM feeds ORDER BY id"
        return [
            Feed(feed_id, project, sort, place, bool(listening), *rest)
            for feed_id, project, sort, place, listening, *rest in self._store.db.rows(sql)
        ]


def hold_links(store: Store, feed: Feed, origin: str, links: Iterable[Link]) -> None:
    """Keep links that arrived before one of their ends."""
    rows = [(feed.id, origin, json.dumps(vars(link))) for link in links]
    store.db.run_many("INSERT OR IGNORE INTO waiting_links VALUES (?, ?, ?)", rows)


@contextmanager
def one_sync_at_a_time(runtime: Runtime) -> Iterator[None]:
    """Hold the lock that lets only one process of this memory sync."""
    try:
        with FileLock(runtime.home.folder() / "sync.lock", timeout=_LOCK_SECONDS, mode=0o600):
            yield
    except Timeout:
        raise Unavailable("Another sync of this memory is still running. Try again when it has ended.") from None
