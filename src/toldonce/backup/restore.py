"""The `restore` command."""

from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

from toldonce.backup import automatic, exclusions, files
from toldonce.backup.operations import back_up_if_changed
from toldonce.backup.replacing import daemon_restarted, exclusive, refresh_client_files
from toldonce.backup.successor import rejoin_team, settle_identity
from toldonce.calls.caller import Caller
from toldonce.errors import BadInput, NotFound
from toldonce.home import Home
from toldonce.runtime import Runtime
from toldonce.store.sqlite import cipher, lock
from toldonce.store.store import Store
from toldonce.text.display import counted


@dataclass(frozen=True)
class Restored:
    path: Path
    entries: int
    before: Path | None  # what the store held until now
    notes: list[str]

    def render(self) -> str:
        restored = f"Restored {counted(self.entries, 'entry', 'entries')} from {self.path}."
        before = [f"What the store held until now is in {self.before}."] if self.before else []
        return "\n".join([restored, *before, *self.notes])


def restore(
    caller: Caller,
    path: Annotated[Path | None, "the backup; by default the newest sound one in the home"] = None,
    key_file: Annotated[Path | None, "the backup's key, if it comes from another home"] = None,
    yes: Annotated[bool, "do not ask before the newest backup replaces a store that is sound"] = False,
) -> Restored:
    """Put a backup in place of the whole store, which is backed up first. Pauses and purges stay in force."""
    runtime, home = caller.runtime, caller.runtime.home
    found, notes = (files.examine(home, path, key_file), []) if path else _newest_sound_backup(home, key_file)
    is_damaged = bool(caller.store.db.faults())
    if not path:
        made = f"The backup is of {datetime.fromtimestamp(found.path.stat().st_mtime):%Y-%m-%d %H:%M}."
        notes.append(f"{made} `toldonce ingest` reads later conversations from the agents' transcripts.")
        if not (is_damaged or yes or caller.confirm(f"The store is sound. {made}", "Go back to that backup?")):
            raise BadInput("Nothing was restored.")
    given = cipher.key_in_file(key_file) if key_file else None
    # A backup that needed its key must not turn into a plain store.
    keep_key = given and found.key == cipher.key_from(given) and not cipher.encryption_of(home).source
    with files.locked(home), daemon_restarted(runtime):
        if not is_damaged:
            exclusions.save(home, caller.store)
        if keep_key:
            with exclusive(runtime):
                files.switch_key(home, given, caller.progress, but=home.memory_db if is_damaged else None)
            found = files.examine(home, found.path, key_file)
        with files.draft_of(home, found) as draft:
            entries = files.prepare(home, runtime.settings, draft)
            with closing(Store(home, runtime.settings, copy=draft)) as prepared:
                notes += settle_identity(home, None if is_damaged else caller.store, prepared)
            before = (
                _replace_damaged(runtime, draft)
                if is_damaged
                else files.restore(home, runtime.settings, caller.store, draft)
            )
        runtime.index.catch_up(caller.progress)
        notes += rejoin_team(runtime.store)
    notes += [f"Encryption is on, with the key in {given.place}."] if given and keep_key else []
    if found.key and not cipher.encryption_of(home).source:
        notes.append("Careful: the backup was encrypted, and this store is not. To change that: toldonce encryption on")
    notes += _what_stays_out(caller, found.entries - entries) + back_up_if_changed(runtime)
    refresh_client_files(runtime)
    return Restored(found.path, entries, before, notes)


def _newest_sound_backup(home: Home, key_file: Path | None) -> tuple[files.Backup, list[str]]:
    """Return it, with a line for each newer one that was passed over."""
    passed_over: list[str] = []
    for path in automatic.candidates(home):
        try:
            return files.examine(home, path, key_file), passed_over
        except BadInput:
            passed_over.append(f"Passed over {path}, which cannot be read.")
    raise NotFound(
        " ".join([f"{home.root / 'backups'} holds no sound backup.", *passed_over, "Name one from elsewhere."])
    )


def _replace_damaged(runtime: Runtime, draft: Path) -> Path | None:
    with exclusive(runtime):
        kept = files.set_aside(runtime.home)
        draft.replace(runtime.home.memory_db)
        lock.flush(runtime.home.root)
    return kept


def _what_stays_out(caller: Caller, purged: int) -> list[str]:
    lines = [f"Left out {counted(purged, 'entry', 'entries')} that you have purged since."] if purged > 0 else []
    paused = (
        ["all projects"] if caller.store.is_paused(None) else [p.name for p in caller.store.projects.all() if p.paused]
    )
    return lines + ([f"Still paused: {', '.join(paused)}."] if paused else [])
