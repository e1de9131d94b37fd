"""The jobs that were handed out, and what a model has read: the tables `learn_jobs` and `learn_read`.

Both hold only keys. An item counts as read once an answer is stored, so an unanswered job is made again.
"""

import json
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from toldonce.store.sqlite.database import Database

# history: the user's messages. rules: imported rules that lack cues. pairs: entries that may repeat or contradict.
JobKind = Literal["history", "rules", "pairs"]


class JobItem(NamedTuple):
    key: int
    characters: int  # in the prompt
    subject: Any  # a message, an entry, or a pair of entries
    room: int  # how much of a job it counts as


class Issued(NamedTuple):
    project: str
    kind: JobKind
    items: set[int]


def key_of(*parts: object) -> int:
    return int.from_bytes(sha256(ascii(parts).encode()).digest()[:8], signed=True)


class JobLedger:
    def __init__(self, db: Database) -> None:
        self._db = db

    def issue(self, project: str, kind: JobKind, items: Sequence[int]) -> str:
        """Return the job's id, which is the same for the same items."""
        listed = json.dumps(items)
        job = f"{kind}-{sha256(f'{project}{listed}'.encode()).hexdigest()[:10]}"
        with self._db.transaction():
            self._db.run("INSERT OR IGNORE INTO learn_jobs VALUES (?, ?, ?, ?)", job, project, kind, listed)
        return job

    def find(self, job: str) -> Issued | None:
        rows = self._db.rows("SELECT project, kind, items FROM learn_jobs WHERE id = ?", job)
        return Issued(rows[0][0], rows[0][1], set(json.loads(rows[0][2]))) if rows else None

    def read(self) -> set[int]:
        return set(self._db.column("SELECT item FROM learn_read"))

    def mark_read(self, items: Iterable[int]) -> None:
        self._db.run_many("INSERT OR IGNORE INTO learn_read VALUES (?)", [(item,) for item in items])
