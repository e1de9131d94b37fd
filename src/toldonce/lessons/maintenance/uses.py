"""The table `lessons_seen`: when each lesson was last of use, or else since when it has been here."""

from toldonce.model import times
from toldonce.model.entry import Entry
from toldonce.store.store import Store


def note_use(store: Store, lesson: str, at: str) -> None:
    if store.entries.heads_of([lesson]):  # it may have been purged meanwhile
        sql = "INSERT INTO lessons_seen VALUES (?1, ?2) ON CONFLICT (lesson) DO UPDATE SET at = max(at, ?2)"
        store.db.run(sql, lesson, at)


def last_use(store: Store, entry: Entry) -> str:
    """Return the time on record, noting it at first sight: a lesson from elsewhere has its origin's dates."""
    arrived = times.now() if entry.origin else entry.created
    store.db.run("INSERT OR IGNORE INTO lessons_seen VALUES (?, ?)", entry.id, arrived)
    return str(store.db.value("SELECT at FROM lessons_seen WHERE lesson = ?", entry.id))
