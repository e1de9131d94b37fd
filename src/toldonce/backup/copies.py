"""Taking purged text out of the copies of the store that lie in the home."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import apsw

from toldonce.backup import exclusions, files
from toldonce.errors import Unavailable
from toldonce.home import USERS, Home
from toldonce.lessons.maintenance.upgrade import upgrade_store
from toldonce.settings import Settings
from toldonce.store import repair
from toldonce.store.purge import delete_from_memory
from toldonce.store.sqlite import cipher, lock
from toldonce.store.sqlite.files import DAMAGE, connect, copy
from toldonce.store.store import Store


def unreadable(home: Home) -> list[Path]:
    """Return the copies that are too damaged to take anything out of. A purge deletes them whole."""
    found = sorted(home.root.glob("backups/*.damaged"))
    for path in _databases(home):
        try:
            with closing(connect(path, cipher.current_key(home))) as connection:
                is_sound = connection.pragma("quick_check", 1) == "ok"
        except apsw.NotADBError:
            continue  # it is under another key
        except DAMAGE:
            is_sound = False
        found += [] if is_sound else [path]
    return found


def purge(home: Home, settings: Settings, store: Store) -> list[str]:
    """Apply every purge to every copy, and return a line for each that could not be rewritten. Hold `files.locked`."""
    exclusions.save(home, store)
    for path in unreadable(home):
        for file in (path, *lock.companions(path)):
            file.unlink(missing_ok=True)
    files.delete_drafts(home)
    shutil.rmtree(home.root / "rejected", ignore_errors=True)  # where 0.1.0 kept the inbox's bad lines
    failures = []
    for path in _databases(home):
        try:
            # A copy may hold entries that the store has lost to a restore. No export may bring those back either.
            if laid := _purge_copy(home, settings, path) - store.gate.tombstones():
                with store.transaction():
                    delete_from_memory(store, laid - store.entries.heads_of(laid).keys())
        except (apsw.Error, OSError, Unavailable) as error:
            failures.append(f"{path} could not be rewritten ({error}). Delete it, or run `toldonce purge --finish`.")
    exclusions.save(home, store)
    return failures


def _purge_copy(home: Home, settings: Settings, path: Path) -> set[str]:
    """Rewrite a copy aside and swap it in, so that a crash leaves a whole one. Return its new tombstones."""
    key, made = cipher.current_key(home), path.stat()
    with closing(connect(path, key)) as connection:
        if not repair.is_store(connection):
            return set()
    with files.draft_of(home, files.Backup(path, key, 0)) as draft, closing(Store(home, settings, copy=draft)) as store:
        # In a copy from 0.1.0, global rules and lessons hold projects' words until it is upgraded.
        if upgrade_store(store) | bool(laid := exclusions.apply(home, store)):
            copy(store.db.connection, path, key)
            os.utime(path, ns=(made.st_atime_ns, made.st_mtime_ns))
    return laid


def _databases(home: Home) -> list[Path]:
    live = {home.root / f"{name}.db" for name in ("memory", "sessions", "index", "exclusions")}
    own = (file for file in files.databases_in(home) if not file.is_relative_to(home.root / USERS))
    return sorted({*own, *home.root.glob("backups/*.db")} - live)
