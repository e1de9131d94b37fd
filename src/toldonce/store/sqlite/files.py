"""SQLite files as wholes: connecting to one, copying it, checking it, and bringing it to the newest format.

A migration is a folder `schema/NAME/NNNN/` whose `.sql` files run in name order, in one transaction. `NNNN` is the
format version that it leads to, kept in `user_version`. A released folder is never edited.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import apsw

from toldonce.errors import Unavailable
from toldonce.store.sqlite import lock

SCHEMAS = Path(__file__).parent.with_name("schema")
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
_OPEN = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI


class Damaged(Unavailable):
    """The file is not a sound database."""


def new_id() -> str:
    return os.urandom(16).hex()


def connect(path: Path, key: str | None, *, create: bool = False, options: str = "") -> apsw.Connection:
    """Open a bare connection. A wrong key shows as `NotADBError` at the first read."""
    is_new = create and not path.exists()
    flags = _OPEN | (apsw.SQLITE_OPEN_CREATE if create else 0)
    connection = apsw.Connection(f"{path.absolute().as_uri()}?{options}", flags=flags)
    if is_new:
        path.chmod(0o600)
    if key:
        connection.pragma("key", key)
    connection.pragma("temp_store", "memory")
    return connection


def copy(source: apsw.Connection, target: Path, key: str | None) -> None:
    """Write what is committed to a new file under `key`. Writers carry on, and `target` appears whole or not at all."""
    draft = target.with_name(f".{target.name}.{new_id()[:8]}.tmp")
    try:
        draft.touch(mode=0o600)
        source.execute("VACUUM INTO ?", (f"{draft.absolute().as_uri()}?key={key or ''}",))
        lock.flush(draft)
        draft.replace(target)
    finally:
        for leftover in (draft, *lock.companions(draft)):
            leftover.unlink(missing_ok=True)


def faults_in(connection: apsw.Connection) -> list[str]:
    """Return what SQLite finds damaged in the file."""
    try:
        return [fault for (fault,) in connection.execute("PRAGMA integrity_check(5)") if fault != "ok"]
    except DAMAGE as error:
        return [str(error)]


@contextmanager
def transaction(connection: apsw.Connection) -> Iterator[None]:
    """Take the write lock and commit or roll back. Inside another transaction it is a savepoint."""
    nested = connection.in_transaction
    connection.execute("SAVEPOINT nested" if nested else "BEGIN IMMEDIATE")
    try:
        yield
        connection.execute("RELEASE nested" if nested else "COMMIT")
    except BaseException:
        if connection.in_transaction:
            connection.execute("ROLLBACK TO nested; RELEASE nested" if nested else "ROLLBACK")
        raise


def newest_format(schema: Path | str) -> int:
    return len(os.listdir(SCHEMAS / schema))


def format_of(connection: apsw.Connection, path: Path, schema: Path) -> int:
    """Return the file's format version, and refuse one that is newer than we know."""
    found: int = connection.pragma("user_version")
    if found > (newest := newest_format(schema)):
        raise Unavailable(
            f"{path} was written by a newer toldonce (format {found}; this one reads up to {newest}). "
            "It was left untouched. Upgrade toldonce."
        )
    return found


def migrate(connection: apsw.Connection, path: Path, schema: Path, back_up: Callable[[int], None]) -> None:
    """Run the migrations that the file lacks. `back_up` is called first, with the format that it has."""
    with transaction(connection):
        # Read under the lock: another process may have got here first.
        found, newest = format_of(connection, path, schema), newest_format(schema)
        if 0 < found < newest:
            back_up(found)
        run_migrations(connection, schema, found)
        # Foreign keys are still off, so that a step can rebuild a table without emptying those that refer to it.
        if connection.execute("PRAGMA foreign_key_check").fetchall():
            raise Unavailable(f"Upgrading {path} would break its references. It stays at format {found}.")
        connection.pragma("user_version", newest)


def run_migrations(connection: apsw.Connection, schema: Path, done: int = 0) -> None:
    for step in sorted(os.listdir(schema))[done:]:
        for script in sorted((schema / step).glob("*.sql")):
            connection.execute(script.read_text(encoding="utf-8")).fetchall()
