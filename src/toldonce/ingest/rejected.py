"""The table `rejected_lines`: what the inbox held that was no event, redacted, until a purge empties it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from toldonce.clients.payloads import without_private
from toldonce.clients.transcripts.reader import numbered_lines, parse_timestamp
from toldonce.runtime import Runtime
from toldonce.store.redact import redact, redact_value
from toldonce.store.store import Store


@dataclass(frozen=True)
class RejectedLine:
    at: str
    reason: str
    line: str


def keep_rejected(store: Store, at: str, lines: Iterable[tuple[str, str]]) -> None:
    """Keep lines, each given after the reason for its rejection."""
    if at not in store.gate.closed(None):
        rows = [(at, redact(reason), _redacted(line)) for reason, line in lines]
        with store.transaction():
            store.db.run_many("INSERT OR IGNORE INTO rejected_lines VALUES (NULL, ?, ?, ?)", rows)


def rejected_lines(store: Store) -> list[RejectedLine]:
    return [RejectedLine(*row) for row in store.db.rows("SELECT at, reason, line FROM rejected_lines ORDER BY number")]


def move_in_rejected_files(runtime: Runtime) -> None:
    """Take in the files of `rejected/`, where release 0.1.0 kept such lines."""
    folder = runtime.home.root / "rejected"
    for path in folder.glob("inbox-*.jsonl"):
        with suppress(FileNotFoundError):
            lines = [(f"rejected/{path.name}, line {number}", line or "") for number, line in numbered_lines(path)]
            keep_rejected(runtime.store, parse_timestamp(path.stat().st_mtime), lines)
            path.unlink()
    with suppress(OSError):
        folder.rmdir()


def _redacted(line: str) -> str:
    """Redact a line, as parsed JSON if it can be: escapes would hide a secret."""
    try:
        line = json.dumps(redact_value(json.loads(line)), ensure_ascii=False)
    except (ValueError, RecursionError):
        line = redact(line.strip())
    return without_private(line)
