"""The audit log: writing events, listing them, and deleting old ones."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from toldonce.model import times
from toldonce.share.team_protocol import AuditEvent, AuditPaging
from toldonce.team.database import Sql, TeamDatabase

KEPT_DAYS = 400  # a yearly audit still finds its whole year
MOST_KEPT_DAYS = 36_500
_TRIM_BATCH = 5000
_SECONDS_BETWEEN_BATCHES = 0.1
_SECONDS_BETWEEN_TRIMS = 3600
_log = logging.getLogger("toldonce.team")


def add_event(sql: Sql, organisation: str, member: str, action: str, detail: str) -> None:
    """Log an event in the caller's transaction. `detail` must never hold an entry's text or a query."""
    insert = "INSERT INTO audit (organisation, at, member, action, detail) VALUES (?, ?, ?, ?, ?)"
    sql.rows(insert, organisation, times.now(), member, action, detail)


def list_events(db: TeamDatabase, organisation: str, paging: AuditPaging) -> list[AuditEvent]:
    """Return a page of the organisation's events, newest first."""
    select = """SELECT number, at, member, action, detail FROM audit WHERE organisation = ? AND number < ?
                ORDER BY number DESC LIMIT ?"""
    with db.reading() as sql:
        rows = sql.rows(select, organisation, paging.before, paging.limit)
    return [AuditEvent(**dict(zip(AuditEvent.model_fields, row, strict=True))) for row in rows]


def trim_batch(db: TeamDatabase, days: int) -> int:
    """Delete a batch of the events that are older than `days`, and return how many went."""
    # Numbers rise with time, so no index on `at` is needed. The last event stays, or SQLite would reuse numbers.
    delete = """DELETE FROM audit WHERE number IN (SELECT number FROM audit ORDER BY number LIMIT ?)
                AND at < ? AND number < (SELECT max(number) FROM audit) RETURNING number"""
    with db.writing() as sql:
        return len(sql.rows(delete, _TRIM_BATCH, times.shifted(times.now(), days=-days)))


@contextmanager
def trimming(db: TeamDatabase, days: int) -> Iterator[None]:
    """Delete events older than `days` in the background, now and then every hour. With 0 days, delete none."""
    if not days:
        yield
        return
    stop = threading.Event()
    thread = threading.Thread(target=_trim_until, args=(stop, db, days), name="audit-trim")
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _trim_until(stop: threading.Event, db: TeamDatabase, days: int) -> None:
    while True:
        try:
            deleted = trim_batch(db, days)
        except Exception:
            _log.exception("Trimming the audit log failed. It is tried again in an hour.")
            deleted = 0
        if stop.wait(_SECONDS_BETWEEN_BATCHES if deleted else _SECONDS_BETWEEN_TRIMS):
            return


def checkpoint(sql: Sql, organisation: str) -> str:
    """Name the organisation's newest event. A backup from before it lacks that event."""
    select = "SELECT number, at FROM audit WHERE organisation = ? ORDER BY number DESC LIMIT 1"
    return "".join(f"{number}@{at}" for number, at in sql.rows(select, organisation))


def has_lost(sql: Sql, organisation: str, known: str) -> bool:
    """Return whether the event that a checkpoint names is gone. One that was trimmed counts too, which does no harm."""
    number, _, at = known.partition("@")
    select = "SELECT 1 FROM audit WHERE number = ? AND at = ? AND organisation = ?"
    return bool(known) and not sql.rows(select, int(number), at, organisation)
