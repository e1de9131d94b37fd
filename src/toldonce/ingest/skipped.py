"""Counts of the records that the readers had to skip, kept so that `doctor` can report what background jobs met.

Skipped records mean that a client has changed its format, or that a reader has a bug. No text is kept, and no path.
"""

import hashlib
import os
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from toldonce.clients.transcripts.reader import Skipped
from toldonce.model import times
from toldonce.model.stored import from_known_keys
from toldonce.store.store import Store
from toldonce.text.display import counted

REPORTED_DAYS = 7
REMEDY = "If the files are not damaged, their format has changed: upgrade toldonce, then run `toldonce ingest --again`."
_FLAG = "skipped_records"
_MOST_FILES = 200


@dataclass(frozen=True)
class SkippedInFile:
    """What the latest reading of one file skipped."""

    source: str  # a client's name, or "chat"
    errors: dict[str, int]  # how many records, by the name of the error
    at: str


def save_skipped(store: Store, path: Path, source: str, skipped: Skipped) -> SkippedInFile | None:
    """Replace the file's counts, since a file is read whole each time that it grows. Returns them, if it has any."""
    key = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]
    counts = SkippedInFile(source, dict(skipped), times.now()) if skipped else None
    if counts or key in (store.flags.get(_FLAG) or {}):
        with store.transaction():
            files = store.flags.get(_FLAG) or {}
            files.pop(key, None)
            if counts:
                files[key] = asdict(counts)
            store.flags.set(_FLAG, dict(list(files.items())[-_MOST_FILES:]))
    return counts


def recently_skipped(store: Store) -> list[SkippedInFile]:
    since = times.shifted(times.now(), days=-REPORTED_DAYS)
    files = [from_known_keys(SkippedInFile, stored) for stored in (store.flags.get(_FLAG) or {}).values()]
    return [file for file in files if file.at >= since]


def describe_skipped(files: list[SkippedInFile]) -> str:
    """Return a phrase such as "3 records in 2 files (codex: 3 KeyError)"."""
    causes: Counter[tuple[str, str]] = Counter()
    for file in files:
        causes.update({(file.source, error): number for error, number in file.errors.items()})
    details = "; ".join(f"{source}: {number:,} {error}" for (source, error), number in causes.most_common(3))
    return f"{counted(causes.total(), 'record')} in {counted(len(files), 'file')} ({details})"
