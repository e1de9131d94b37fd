"""Copying whole database files: to a backup, back from one, and under another encryption key.

A backup is a copy of `memory.db`, made and restored through SQLite, so other processes can carry on.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import apsw

from toldonce.errors import BadInput, NotFound, Unavailable
from toldonce.home import Home
from toldonce.store import repair
from toldonce.store.flags import Flags
from toldonce.store.sqlite import cipher, lock
from toldonce.store.sqlite.database import Database
from toldonce.store.sqlite.files import DAMAGE, connect, copy, faults_in, new_id, newest_format

_BUSY_TIMEOUT_MILLISECONDS = 60_000


class Backup(NamedTuple):
    path: Path
    key: str | None
    entries: int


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
        kept = sorted(home.root.glob("backups/*.db"), key=lambda file: file.stat().st_mtime)
        raise NotFound(f"{path} is not a file." + (f" The newest backup is {kept[-1]}." if kept else ""))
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


def restore(db: Database, backup: Backup) -> Path:
    """Replace the store's content in one transaction. Return the backup of what it held."""
    with _prepared(db.home, backup) as prepared:
        key = cipher.current_key(db.home)
        _ = db.connection  # makes the store if there is none
        with closing(connect(db.path, key)) as live:
            live.set_busy_timeout(_BUSY_TIMEOUT_MILLISECONDS)
            with live.backup("main", prepared.connection, "main") as transfer:
                transfer.step(0)  # takes the write lock, so no write falls between the two copies
                kept = back_up(db, label="before-restore")
                repair.renumber(prepared, Flags(db).sequence())
                transfer.step(-1)
    return kept


def set_aside(home: Home) -> Path:
    """Move a damaged store out of the way, with its log. Call it under `lock.exclusive`."""
    kept = _free_name(home.folder("backups"), "memory").with_suffix(".damaged")
    for file, target in zip(lock.companions(home.memory_db), lock.companions(kept), strict=True):
        if file.exists():
            file.replace(target)
    return home.memory_db.replace(kept)


def switch_key(home: Home, source: cipher.KeySource | None, progress: Callable[[str, int, int], None]) -> list[Path]:
    """Put every database of the home under that key, or none, and return the files that were rewritten.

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
    for draft in list(home.root.rglob(".*.db.*.tmp*")):
        draft.unlink()  # what a killed backup left
    if source and not before.source and (damaged := next(home.root.glob("backups/*.damaged"), None)):
        raise BadInput(f"{damaged} holds plain text and is too damaged to encrypt. Move or delete it first.")
    # A folder with a lock of its own is another home, with its own key or none.
    other_homes = [file.parent for file in home.root.glob(f"*/**/{lock.LOCK}")]
    files = sorted(file for file in home.root.rglob("*.db") if not any(map(file.is_relative_to, other_homes)))
    with lock.swap(home) as stage:
        for done, file in enumerate(files):
            progress("encrypting" if source else "decrypting", done, len(files))
            target = stage / file.relative_to(home.root)
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _convert(file, old_key, target, new_key)
        after.save(stage)
    return files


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


@contextmanager
def _prepared(home: Home, backup: Backup) -> Iterator[Database]:
    """Open a scratch copy of the backup, under the store's key and in its format."""
    path = home.folder() / f".restoring.db.{new_id()[:8]}.tmp"
    try:
        with closing(lock.shared(home, 60)), closing(Database(home, path, "memory", durable=False)) as prepared:
            with closing(connect(backup.path, backup.key)) as source:
                copy(source, path, cipher.current_key(home))
            yield prepared
    finally:
        for file in (path, *lock.companions(path)):
            file.unlink(missing_ok=True)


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
