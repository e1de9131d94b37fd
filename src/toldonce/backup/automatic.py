"""The backups that are made unasked: when one is due, which are kept, and why the last one failed.

Hooks ask here, so it reads only the names and times of files.
"""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from toldonce.home import Home, write_whole

BEFORE_RESTORE = "before-restore"
_NEWEST_KEPT = 2
# Also kept: the newest of that many days and weeks. Only a period that has a backup counts, so neither a holiday nor
# a wrong clock empties the folder.
_PERIODS_KEPT = {"%Y%m%d": 3, "%G%V": 3}
_STAMP = "%Y%m%d-%H%M%S"
_NAME = re.compile(r"auto-(\d+)-(\d{8}-\d{6})\.db")
_HOUR = 3600
_BYTES_AN_HOUR = 50_000_000  # a larger store is copied less often, down to once a day


def is_due(home: Home) -> bool:
    """Return whether the store has changed since the last automatic backup, and that is old enough."""
    with suppress(OSError):
        hours = min(max(home.memory_db.stat().st_size / _BYTES_AN_HOUR, 1), 24)
        tried = [*_automatic(home)[:1], *filter(Path.exists, [_failure_file(home)])]
        return has_changed(home) and all(abs(time.time() - path.stat().st_mtime) >= hours * _HOUR for path in tried)
    return False


def has_changed(home: Home) -> bool:
    """Return whether the store's files were written since the last automatic backup."""
    if not (last := _automatic(home)):
        return True
    made = last[0].stat().st_mtime
    written = [path.stat() for path in home.root.glob("memory.db*") if not path.name.endswith("-shm")]
    return made > time.time() or any(file.st_size and file.st_mtime >= made for file in written)


def candidates(home: Home) -> list[Path]:
    """Return the home's backups, the newest first, without those of a store that a restore then replaced."""
    automatic = _automatic(home)
    others = set(home.root.glob("backups/*.db")) - {*automatic, *home.root.glob(f"backups/{BEFORE_RESTORE}-*")}
    by_time = sorted([*automatic, *others], key=lambda path: path.stat().st_mtime, reverse=True)
    # Among themselves, automatic backups go by their numbers, which no clock upsets.
    in_order = iter(automatic)
    return [path if path in others else next(in_order) for path in by_time]


def newest(home: Home) -> Path | None:
    return next(iter(candidates(home)), None)


def next_path(home: Home) -> Path:
    number = max(map(_number, _automatic(home)), default=0) + 1
    return home.folder("backups") / f"auto-{number:04}-{datetime.now(UTC):{_STAMP}}.db"


def rotate(home: Home) -> None:
    """Delete the automatic backups that are no longer kept. Any other is the person's."""
    backups = _automatic(home)
    kept = set(backups[:_NEWEST_KEPT])
    for period, count in _PERIODS_KEPT.items():
        newest_of: dict[str, Path] = {}
        for path in backups:
            newest_of.setdefault(datetime.strptime(path.stem.split("-", 2)[2], _STAMP).strftime(period), path)
        kept.update(list(newest_of.values())[:count])
    for path in set(backups) - kept:
        path.unlink(missing_ok=True)


def last_failure(home: Home) -> str | None:
    """Return why the last automatic backup failed, if it did."""
    try:
        return _failure_file(home).read_text(encoding="utf-8") or "the disk is full"
    except OSError:
        return None


def set_failure(home: Home, cause: str | None) -> None:
    if cause is None:
        _failure_file(home).unlink(missing_ok=True)
        return
    with suppress(OSError):
        home.folder("run")
        _failure_file(home).touch(mode=0o600)  # which a full disk still allows
        write_whole(_failure_file(home), cause.encode(errors="replace"))


def _automatic(home: Home) -> list[Path]:
    """Return the automatic backups, the newest first."""
    found = [path for path in home.root.glob("backups/auto-*.db") if _NAME.fullmatch(path.name)]
    return sorted(found, key=_number, reverse=True)


def _number(path: Path) -> int:
    return int(path.name.split("-")[1])


def _failure_file(home: Home) -> Path:
    return home.root / "run" / "backup-failed"
