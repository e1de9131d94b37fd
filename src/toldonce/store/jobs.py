"""Work put off for the daemon to run in the background: an operation, its arguments and a folder."""

import json
import threading
from typing import Any, Literal, NamedTuple

from toldonce.model import times
from toldonce.store.redact import redact, redact_value
from toldonce.store.sqlite.database import Database

MOST_ATTEMPTS = 3
# The operations that may be queued; see `api.registry`.
JobName = Literal[
    "back_up_if_due",
    "close_session",
    "embed_turns",
    "finish_purge",
    "follow_files",
    "ground",
    "index_backlog",
    "ingest_transcript",
    "learn_noted",
    "sleep",
    "sync_folders",
    "sync_with_team",
]


_SAME_JOB = "operation = ? AND arguments = ? AND folder = ?"


class Job(NamedTuple):
    number: int
    operation: JobName
    arguments: dict[str, Any]
    folder: str
    attempts: int
    error: str | None


class Jobs:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.added = threading.Event()  # wakes the daemon's scheduler

    def add(self, operation: JobName, arguments: dict[str, Any], *, folder: str = "", delay: float = 0) -> None:
        """Queue a job, or move the time of the same job. An operation must be safe to run twice.

        Its attempts are kept, so one that always fails is parked however often it is queued. It then rests for a day.
        """
        job, now = (operation, json.dumps(redact_value(arguments), sort_keys=True), folder), times.now()
        with self._db.transaction():
            sql = f"SELECT attempts, error, not_before FROM jobs WHERE {_SAME_JOB}"
            attempts, error, last_tried = next(iter(self._db.rows(sql, *job)), (0, None, now))
            not_before = times.shifted(now, seconds=delay)
            if attempts >= MOST_ATTEMPTS and abs(times.days_between(last_tried, now)) < 1:
                not_before = last_tried  # it stays parked, unless its last attempt is running and succeeds
            elif attempts >= MOST_ATTEMPTS:
                attempts = 0
            # A new row has a new number, so that finishing a running attempt does not delete it.
            self._db.run(
                """INSERT OR REPLACE INTO jobs (operation, arguments, folder, not_before, attempts, error)
                   VALUES (?, ?, ?, ?, ?, ?)""",
                *(*job, not_before, attempts, error),
            )
        self.added.set()

    def retry(self, job: Job) -> None:
        """Give a parked job its attempts again, now."""
        self._db.run("UPDATE jobs SET attempts = 0, not_before = ? WHERE number = ?", times.now(), job.number)
        self.added.set()

    def seconds_until_next(self) -> float | None:
        # No job is put off for a day, so such a time means that the clock was set back.
        far = times.shifted(times.now(), days=1)
        if self._db.value("SELECT 1 FROM jobs WHERE not_before > ?", far):
            self._db.run("UPDATE jobs SET not_before = ? WHERE not_before > ?", times.now(), far)
        due = self._db.value("SELECT min(not_before) FROM jobs WHERE attempts < ?", MOST_ATTEMPTS)
        return None if due is None else max(0.0, times.days_between(times.now(), due) * 86400)

    def claim(self) -> Job | None:
        """Take the next due job. Its attempt counts at once, so one that kills its process is parked too."""
        now = times.now()
        rows = self._db.rows(
            """UPDATE jobs SET attempts = attempts + 1, not_before = ? WHERE number = (
                   SELECT number FROM jobs WHERE attempts < ? AND not_before <= ? ORDER BY not_before LIMIT 1
               ) RETURNING number, operation, arguments, folder, attempts, error""",
            *(times.shifted(now, minutes=5), MOST_ATTEMPTS, now),
        )
        return _job(*rows[0]) if rows else None

    def finish(self, job: Job) -> None:
        """Delete the job. If it was queued again meanwhile, that one starts with a clean record."""
        with self._db.transaction():
            self._db.run("DELETE FROM jobs WHERE number = ?", job.number)
            self._db.run(f"UPDATE jobs SET attempts = 0, error = NULL WHERE {_SAME_JOB}", *_identity(job))

    def fail(self, job: Job, error: str) -> None:
        self._db.run(f"UPDATE jobs SET error = ? WHERE {_SAME_JOB}", redact(error)[:500], *_identity(job))

    def clear(self) -> None:
        self._db.run("DELETE FROM jobs")

    def all(self) -> list[Job]:
        """Return every job. Those with `MOST_ATTEMPTS` attempts are parked."""
        rows = self._db.rows("SELECT number, operation, arguments, folder, attempts, error FROM jobs ORDER BY number")
        return [_job(*row) for row in rows]


def _identity(job: Job) -> tuple[str, str, str]:
    return job.operation, json.dumps(job.arguments, sort_keys=True), job.folder


def _job(number: int, operation: JobName, arguments: str, folder: str, attempts: int, error: str | None) -> Job:
    return Job(number, operation, json.loads(arguments), folder, attempts, error)
