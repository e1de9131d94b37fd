"""The operations `backup`, `restore` and `encryption`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from toldonce.backup import files
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput
from toldonce.ipc import control
from toldonce.runtime import Runtime
from toldonce.store.sqlite import cipher, lock
from toldonce.text.display import counted

_LOCK_ATTEMPTS = 4
_SECONDS_AN_ATTEMPT = 1.5


@dataclass(frozen=True)
class BackedUp:
    path: Path
    bytes: int
    encrypted: bool

    def render(self) -> str:
        key = " It is encrypted, and restoring it takes the same key." if self.encrypted else ""
        return f"Backed up every project to {self.path} ({self.bytes / 1e6:,.1f} MB).{key}"


@dataclass(frozen=True)
class Restored:
    path: Path
    entries: int
    before: Path  # what the store held until now

    def render(self) -> str:
        restored = f"Restored {counted(self.entries, 'entry', 'entries')} from {self.path}."
        return f"{restored}\nWhat the store held until now is in {self.before}."


@dataclass(frozen=True)
class Encrypted:
    on: bool
    key: str | None  # where it is kept
    files: list[Path]  # those that were rewritten

    def render(self) -> str:
        state = f"Encryption is on, with the key in {self.key}." if self.on else "Encryption is off."
        advice = " Keep a copy of the key: without it the memory cannot be read." if self.on and self.files else ""
        return (f"Rewrote {counted(len(self.files), 'file')}. " if self.files else "") + state + advice


def backup(
    caller: Caller, path: Annotated[Path | None, "a new file, or a folder; by default `backups` in the home"] = None
) -> BackedUp:
    """Copy the whole store, with every project and its history, to one file. Agents can keep working."""
    home = caller.runtime.home
    if not home.memory_db.exists():
        raise BadInput(f"There is nothing to back up: {home.root} holds no store.")
    made = files.back_up(caller.store.db, path)
    return BackedUp(made, made.stat().st_size, bool(cipher.encryption_of(home).source))


def restore(
    caller: Caller,
    path: Annotated[Path, "the backup"],
    key_file: Annotated[Path | None, "the backup's key, if it comes from another home"] = None,
) -> Restored:
    """Put a backup in place of the whole store. What the store holds now is backed up first."""
    runtime, home = caller.runtime, caller.runtime.home
    found = files.examine(home, path, key_file)
    with _daemon_restarted(runtime):
        damaged = None
        if caller.store.db.faults():
            with _exclusive(runtime):
                damaged = files.set_aside(home)
        before = files.restore(caller.store.db, found)
        runtime.index.catch_up(caller.progress)
    return Restored(path, found.entries, damaged or before)


def encryption(
    caller: Caller,
    state: Annotated[Literal["on", "off"] | None, "without it, say which it is"] = None,
    key_file: Annotated[Path | None, "keep the key here and not in the system keyring; made if missing"] = None,
) -> Encrypted:
    """Switch encryption of the store, its index and its backups on or off. On with another key file changes the key."""
    runtime, home = caller.runtime, caller.runtime.home
    if key_file and state != "on":
        raise BadInput("--key-file goes with `encryption on`.")
    source = wanted = cipher.encryption_of(home).source
    if state == "on" and key_file:
        if source and not key_file.exists():
            cipher.key_from(source)  # if the old key is lost, a new one is of no use
        wanted = cipher.key_in_file(key_file, create=True)
    elif state:
        wanted = (source or cipher.new_key_in_keyring()) if state == "on" else None
    rewritten = []
    if wanted != source:
        with _daemon_restarted(runtime), _exclusive(runtime):
            rewritten = files.switch_key(home, wanted, caller.progress)
        _refresh_client_files(runtime)
    return Encrypted(bool(wanted), wanted.place if wanted else None, rewritten)


def _refresh_client_files(runtime: Runtime) -> None:
    """Take lessons out of the clients' own files while encryption is on, and put them back once it is off."""
    from toldonce.lessons.client_files import refresh  # loads all of lessons, which would slow `toldonce backup`

    refresh(runtime)
    runtime.close()


@contextmanager
def _daemon_restarted(runtime: Runtime) -> Iterator[None]:
    """Restart a running daemon afterwards, so that it has nothing cached of the old files."""
    was_running = control.daemon_state(runtime.home).condition != "stopped"
    try:
        yield
    except BaseException:
        if was_running:
            control.spawn(runtime.home)
        raise
    if was_running:
        control.stop(runtime.home)
        control.start(runtime.home)


@contextmanager
def _exclusive(runtime: Runtime) -> Iterator[None]:
    """Close the runtime, stop the daemon, and keep every other process out of the home."""
    runtime.close()
    with ExitStack() as stack:
        for attempts_left in reversed(range(_LOCK_ATTEMPTS)):
            control.stop(runtime.home)  # a hook may have started it again
            try:
                stack.enter_context(lock.exclusive(runtime.home, _SECONDS_AN_ATTEMPT))
                break
            except lock.InUse:
                if not attempts_left:
                    raise
        yield
