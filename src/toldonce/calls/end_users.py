"""An app's end users. Each has a store of their own, so no query, name or scope can reach another's memory.

A user's folder lies in `users/`, under a salted hash of their id. It shares the home's settings, key and model.
"""

import hmac
import json
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, NotFound, Unavailable
from toldonce.home import USERS, Home, write_whole
from toldonce.runtime import Runtime
from toldonce.store.sqlite import recovery
from toldonce.store.sqlite.files import new_id

FORMAT = 1
MOST_IDLE_STORES = 8  # in a process. Each holds several files open for every thread that has used it
_PROJECT = "app"  # the one project of a user's store
_RECORD = "users.json"
_ERASED = "erased"  # an empty file, from the first erasure on
_STORES = "[0-9a-f]" * 32


@dataclass(eq=False)
class _OpenStore:
    runtime: Runtime
    opener: "EndUsers"
    inode: int | None = None  # of its memory.db, which another process may erase
    borrowers: int = 0


_open: dict[tuple[Path, str], _OpenStore] = {}  # by folder and mode, the least recently used first
_guard = threading.Lock()


class EndUsers:
    """The end users of one home. Get it with `runtime.shared(EndUsers)`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._folder = runtime.home.root / USERS

    def home_of(self, user: str) -> Home:
        name = hmac.digest(self._salt(), checked_id(user).encode(errors="surrogatepass"), "sha256").hex()[:32]
        return Home(self._folder / name, outer=self._runtime.home)

    def homes(self) -> list[Home]:
        return [Home(path, outer=self._runtime.home) for path in sorted(self._folder.glob(_STORES))]

    @contextmanager
    def caller(self, user: str | Home, *, create: bool = True) -> Iterator[Caller]:
        """Yield a caller in that user's store, which stays open for the block."""
        home = user if isinstance(user, Home) else self.home_of(user)
        if not (create or home.memory_db.exists()):
            raise NotFound("Nothing is stored for that user.")
        home.folder()
        key, inode = (home.root, self._runtime.mode), recovery.inode(home.memory_db)
        with _guard:
            opened = _open.pop(key, None)
            if opened and opened.inode not in (None, inode):
                _close_unless_borrowed(opened)
                opened = None
            opened = _open[key] = opened or _OpenStore(Runtime(home, mode=self._runtime.mode), self)
            opened.borrowers += 1
        try:
            caller = Caller(runtime=opened.runtime, project_name=_project_id(opened.runtime))
            opened.inode = opened.inode or recovery.inode(home.memory_db)
            yield caller
        finally:
            with _guard:
                opened.borrowers -= 1
                if _open.get(key) is not opened:
                    _close_unless_borrowed(opened)
                for surplus in [key for key, each in _open.items() if not each.borrowers][:-MOST_IDLE_STORES]:
                    _open.pop(surplus).runtime.close()

    def close(self) -> None:
        with _guard:
            for key in [key for key, each in _open.items() if each.opener is self]:
                _close_unless_borrowed(_open.pop(key))

    def _salt(self) -> bytes:
        path = self._folder / _RECORD
        if not path.exists() and not (self.homes() and not path.exists()):  # another process may be making both
            draft = self._runtime.home.folder(USERS) / f".{new_id()}.tmp"
            write_whole(draft, json.dumps({"format": FORMAT, "salt": os.urandom(32).hex()}).encode())
            recovery.put_new(draft, path)
            draft.unlink(missing_ok=True)
        try:
            record = json.loads(path.read_bytes())
            if record["format"] > FORMAT:
                raise Unavailable(f"{path} was written by a newer toldonce. Upgrade toldonce.")
            return bytes.fromhex(record["salt"])
        except (OSError, ValueError, LookupError, TypeError):
            raise Unavailable(f"{path} is missing or damaged, so no user's store can be found. Put it back.") from None


def checked_id(user: object) -> str:
    if not isinstance(user, str) or not user:
        raise BadInput("A user's id must be a string that is not empty.")
    return user


def erase_store(home: Home) -> None:
    """Delete a user's folder. It is renamed first, so that it goes whole."""
    from filelock import FileLock

    users = home.root.parent
    (users / _ERASED).touch(mode=0o600)
    with _guard:
        for key in [key for key in _open if key[0] == home.root]:
            _close_unless_borrowed(_open.pop(key))
    with FileLock(users.parent / "users.lock", mode=0o600):  # or two erasures would delete the same folders
        if home.root.exists():
            home.root.rename(users / f".{new_id()}.erasing")
        for folder in users.glob(".*.erasing"):  # also what a crash left
            shutil.rmtree(folder)


def may_have_been_erased(home: Home) -> bool:
    """Return whether this may be the new store of an erased user. Nothing is kept that would say who was erased."""
    return bool(home.outer) and (home.root.parent / _ERASED).exists()


def _project_id(runtime: Runtime) -> str:
    projects = runtime.store.projects
    with suppress(NotFound):
        return projects.get(_PROJECT).id
    with runtime.store.transaction():
        made_meanwhile = next((each for each in projects.all() if each.name == _PROJECT), None)
        return (made_meanwhile or projects.create(_PROJECT)).id


def _close_unless_borrowed(opened: _OpenStore) -> None:
    if not opened.borrowers:
        opened.runtime.close()
