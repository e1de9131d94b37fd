"""Copying whole database files: to a backup, back from one, and under another encryption key.

A backup is a copy of `memory.db`, made and restored through SQLite, so other processes can carry on.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import apsw
from filelock import FileLock, Timeout

from toldonce.backup import automatic, exclusions
from toldonce.errors import BadInput, NotFound, Unavailable
from toldonce.home import Home
from toldonce.lessons.maintenance.upgrade import upgrade_store
from toldonce.settings import Settings
from toldonce.store import repair
from toldonce.store.sqlite import cipher, lock
from toldonce.store.sqlite.database import Database
from toldonce.store.sqlite.files import DAMAGE, connect, copy, faults_in, new_id, newest_format
from toldonce.store.store import Store

_BUSY_TIMEOUT_MILLISECONDS = 60_000
_LOCK_SECONDS = 600


class Backup(NamedTuple):
    path: Path
    key: str | None
    entries: int


@contextmanager
def locked(home: Home) -> Iterator[None]:
    """Keep backups, restores and purges apart: a copy that is made during a purge would keep the text."""
    try:
        held = FileLock(home.folder() / "backups.lock", mode=0o600).acquire(timeout=_LOCK_SECONDS)
    except Timeout:
        raise Unavailable("Another backup, restore or purge has been running for ten minutes. Try again.") from None
    with held:
        yield


def back_up(db: Database, target: Path | None = None, *, label: str = "memory") -> Path:
    """Copy the store to a new file or into a folder, and return the copy. It is encrypted if the store is."""
    if target is None:
        target = db.home.folder("backups")
    if target.is_dir():
        target = _free_name(target, label)
    elif target.exists():
        raise BadInput(f"{target} exists, and a backup never overwrites. Name a new file, or a folder.")
    elif target.resolve().is_relative_to(db.home.root.resolve()) and target.suffix != ".db":
        raise BadInput(f"The name of a backup inside {db.home.root} must end in .db, or encryption would pass it by.")
    connection = db.connection
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        copy(connection, target, cipher.current_key(db.home))
    except OSError as error:
        raise BadInput(f"{target} cannot be written: {error.strerror}.") from None
    return target


def examine(home: Home, path: Path, key_file: Path | None = None) -> Backup:
    """Find the key that opens a backup, and make sure that it is whole and that this version can read it."""
    if not path.is_file():
        newest = automatic.newest(home)
        raise NotFound(f"{path} is not a file." + (f" The newest backup is {newest}." if newest else ""))
    if home.memory_db.exists() and path.samefile(home.memory_db):
        raise BadInput(f"{path} is the store itself. Name a backup.")
    for key in _keys(home, key_file):
        try:
            with closing(connect(path, key)) as connection:
                return Backup(path, key, _checked_entry_count(connection, path))
        except apsw.NotADBError:
            continue
        except apsw.Error as error:
            raise BadInput(f"{path} is damaged or cannot be read ({error}). Nothing was restored.") from None
    raise BadInput(f"{path} is no toldonce backup, or it is encrypted with another key: pass that with --key-file.")


def prepare(home: Home, settings: Settings, draft: Path) -> int:
    """Bring a backup's draft to today's format, pauses and purges. Return how many entries it then holds."""
    with closing(Store(home, settings, copy=draft)) as prepared:
        if upgrade_store(prepared) | bool(exclusions.apply(home, prepared)):
            prepared.db.erase_traces()
        repair.renumber(prepared.db, 0)
        return repair.count_entries(prepared.db.connection)


def restore(home: Home, settings: Settings, store: Store, draft: Path) -> Path:
    """Replace the store's content with a draft's, in one transaction. Return the backup of what it held."""
    _ = store.db.connection  # makes the store if there is none
    with closing(Store(home, settings, copy=draft)) as prepared:
        _keep_closed(store, prepared)
        with closing(connect(home.memory_db, cipher.current_key(home))) as live:
            live.set_busy_timeout(_BUSY_TIMEOUT_MILLISECONDS)
            with live.backup("main", prepared.db.connection, "main") as transfer:
                transfer.step(0)  # takes the write lock, so no write falls between the two copies
                kept = back_up(store.db, label=automatic.BEFORE_RESTORE)
                repair.renumber(prepared.db, store.flags.sequence())
                transfer.step(-1)
    return kept


def set_aside(home: Home) -> Path | None:
    """Move a damaged store out of the way, with its log, if anything is left of it. Call it under `lock.exclusive`."""
    kept = _free_name(home.folder("backups"), "memory").with_suffix(".damaged")
    for file, target in zip(
        [*lock.companions(home.memory_db), home.memory_db], [*lock.companions(kept), kept], strict=True
    ):
        if file.exists():
            file.replace(target)
    return kept if kept.exists() else None


def switch_key(
    home: Home, source: cipher.KeySource | None, progress: Callable[[str, int, int], None], *, but: Path | None = None
) -> list[Path]:
    """Put the databases of the home under that key, or none, and return the files that were rewritten.

    Each is copied aside, and then all are swapped in as one. Call it under `lock.exclusive`.
    """
    before = cipher.encryption_of(home)
    former = [old for old in dict.fromkeys([before.source, *before.former]) if old and old != source]
    after = cipher.Encryption(source, former)
    if source and before.source and source.fingerprint == before.source.fingerprint:
        after.save(home.root)  # the same key, in a new place
        return []
    old_key = cipher.key_from(before.source) if before.source else None
    new_key = cipher.key_from(source) if source else None
    delete_drafts(home)
    files = [file for file in databases_in(home) if file != but]
    with lock.swap(home) as stage:
        for done, file in enumerate(files):
            progress("encrypting" if source else "decrypting", done, len(files))
            target = stage / file.relative_to(home.root)
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _convert(file, old_key, target, new_key)
        after.save(stage)
    return files


def databases_in(home: Home, pattern: str = "*.db") -> list[Path]:
    # A folder with a lock of its own is another home, with its own key or none.
    other_homes = [file.parent for file in home.root.glob(f"*/**/{lock.LOCK}")]
    return sorted(file for file in home.root.rglob(pattern) if not any(map(file.is_relative_to, other_homes)))


def delete_drafts(home: Home) -> None:
    """Delete what a killed backup or restore left."""
    for draft in databases_in(home, ".*.db.*.tmp*"):
        draft.unlink(missing_ok=True)


@contextmanager
def draft_of(home: Home, backup: Backup) -> Iterator[Path]:
    """Yield a scratch copy of the backup, under the store's key."""
    path = home.folder() / f".restoring.db.{new_id()[:8]}.tmp"
    try:
        with closing(connect(backup.path, backup.key)) as source:
            copy(source, path, cipher.current_key(home))
        yield path
    finally:
        for file in (path, *lock.companions(path)):
            file.unlink(missing_ok=True)


def _keep_closed(store: Store, older: Store) -> None:
    """Take back in an older copy the consent to share, or to be read by others, that a project no longer has."""
    here, opened = {project.id: project for project in store.projects.all()}, set(store.projects.openings.all())
    for project in here.values():
        if not project.shared:
            older.projects.set_shared(project.id, False)
    were_open = set(older.projects.openings.all())
    for project_id in {project_id for project_id, _ in were_open} & here.keys():
        older.projects.openings.close(project_id)
    for opening in were_open & opened:
        older.projects.openings.add(*opening)


def _keys(home: Home, key_file: Path | None) -> Iterator[str | None]:
    """Yield the keys that a backup may be under. None means no encryption."""
    if key_file:
        yield cipher.key_from(cipher.key_in_file(key_file))
    yield None
    encryption = cipher.encryption_of(home)
    for source in filter(None, [encryption.source, *encryption.former]):
        with suppress(Unavailable):
            yield cipher.key_from(source)


def _checked_entry_count(connection: apsw.Connection, path: Path) -> int:
    found = connection.pragma("user_version")
    if found > newest_format("memory"):
        raise BadInput(f"{path} was written by a newer toldonce (format {found}). Upgrade toldonce to restore it.")
    if found < 1 or not repair.is_store(connection):
        raise BadInput(f"{path} is no toldonce backup.")
    if faults := faults_in(connection):
        raise BadInput(f"{path} is damaged ({faults[0]}). Nothing was restored.")
    return repair.count_entries(connection)


def _convert(file: Path, old_key: str | None, target: Path, new_key: str | None) -> None:
    try:
        with closing(connect(file, old_key)) as source:
            copy(source, target, new_key)
    except DAMAGE as error:
        raise Unavailable(
            f"{file} cannot be read ({error}), so nothing was changed. "
            "Run `toldonce doctor --repair` or, if it is a backup, move it out of the folder."
        ) from None


def _free_name(folder: Path, label: str) -> Path:
    return folder / f"{label}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{new_id()[:4]}.db"
