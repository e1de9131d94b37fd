"""Checks of the home folder, the settings, the store, the index and the model."""

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from toldonce.errors import BadInput, ToldonceError
from toldonce.ingest.reading import IngestSettings
from toldonce.install.doctor.finding import Finding
from toldonce.ipc.web_access import WebSettings
from toldonce.lessons.client_files import RenderSettings
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Content
from toldonce.net.llm import ModelSettings
from toldonce.runtime import Runtime
from toldonce.search.models import SearchSettings, find_model, search_settings
from toldonce.settings import General
from toldonce.store import cipher
from toldonce.store.database import DAMAGE, connect, faults_in
from toldonce.system.paths import shown
from toldonce.text.display import counted

REPAIR = "Run `toldonce doctor --repair`."
_LOW_BYTES = 100 * 1024 * 1024
SECTIONS: dict[str, Any] = {
    "": General,
    "search": SearchSettings,
    "ingest": IngestSettings,
    "llm": ModelSettings,
    "sleep": RenderSettings,
    "web": WebSettings,
}
_PROBE = bytes(64 * 1024)


class _Undo(Exception):
    pass


def check_home(runtime: Runtime) -> Iterator[Finding]:
    root = runtime.home.root
    elsewhere = "or set TOLDONCE_HOME to another folder and run `toldonce setup`"
    try:
        runtime.home.folder()
        with tempfile.TemporaryFile(dir=root) as probe:
            probe.write(_PROBE)
            probe.flush()
            os.fsync(probe.fileno())
        # The superuser can write anyway, but an agent under another account cannot.
        for path in (root, *root.glob("*.db")):
            if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
                raise PermissionError(errno.EACCES, f"no permission to write {path}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            text, remedy = f"the disk is full ({error.strerror})", "Free some space"
        elif error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            text, remedy = f"it is read-only ({error.strerror})", f"Make it writable (`chmod -R u+w {shown(root)}`)"
        else:
            text, remedy = f"it cannot be used as a folder ({error.strerror})", "Move away what is there"
        yield Finding("home", "fault", f"Nothing can be saved in {shown(root)}: {text}.", f"{remedy}, {elsewhere}.")
        return
    if (free := shutil.disk_usage(root).free) < _LOW_BYTES:
        yield Finding("home", "warning", f"The disk is nearly full: {free // 2**20} MB are free.", "Free some space.")
    elif os.name == "posix" and root.stat().st_mode & 0o022:
        yield Finding("home", "warning", f"Other users can write to {shown(root)}.", f"Run `chmod 700 {shown(root)}`.")
    else:
        yield Finding("home", "ok", f"{shown(root)} can be written, with {free / 2**30:,.1f} GB free")


def check_settings(runtime: Runtime) -> Iterator[Finding]:
    try:
        for name, shape in SECTIONS.items():
            runtime.settings.section(name, shape)
    except BadInput as error:
        yield Finding("settings", "fault", str(error), "Mend the file. Until then hooks use the defaults.")
    else:
        yield Finding("settings", "ok", shown(runtime.home.config) if runtime.home.config.exists() else "the defaults")


def check_store(runtime: Runtime) -> Iterator[Finding]:
    store = runtime.store
    if faults := store.db.faults():
        remedy = f"{REPAIR} If that fails, put a backup in its place: `toldonce restore FILE`."
        yield Finding("store", "fault", f"{shown(store.db.path)} is corrupt: {faults[0]}", remedy)
        return
    with suppress(_Undo), store.transaction():
        written = store.write.add(GLOBAL, Content(kind="observation", text="A trial write."), author="person")
        is_kept = store.entries.find(written.id) is not None
        raise _Undo
    if not is_kept:
        yield Finding("store", "fault", "A trial entry was written, and could not be read back.", REPAIR)
        return
    entries = counted(store.db.value("SELECT count(*) FROM entries"), "entry", "entries")
    yield Finding("store", "ok", f"{entries}; a trial write worked; encryption {cipher.describe(runtime.home)}")
    newest = store.db.value("SELECT max(recorded) FROM versions")
    if newest and newest > times.shifted(times.now(), hours=1):
        text = f"The clock may have been set back: an entry was recorded at {newest}, and it is now {times.now()}."
        yield Finding("clock", "warning", text, "Check the system's date. Ages, reminders and jobs go by it.")


def check_index(runtime: Runtime) -> Iterator[Finding]:
    home = runtime.home
    derived = sorted(path for path in home.root.glob("*.db") if path != home.memory_db)
    if damaged := {path: faults for path in derived if (faults := _faults_of(runtime, path))}:
        for path, faults in damaged.items():
            remedy = f"{REPAIR} No entry is lost: this file is rebuilt."
            yield Finding("index", "fault", f"{shown(path)} is corrupt: {faults[0]}", remedy)
        return
    newest = "e.number = (SELECT max(number) FROM entries WHERE status = 'active' AND kind != 'episode')"
    for entry in runtime.store.entries.where(f"{newest} AND e.remind_from IS NULL"):
        hits = runtime.index.search(f"{entry.name} {entry.text[:300]}", [entry.project], k=50, kinds=[entry.kind])
        if not hits:
            yield Finding("index", "fault", f"The newest entry, {entry.name}, is not found by its own words.", REPAIR)
            return
        yield Finding("index", "ok", "the newest entry is recalled")


def check_model(runtime: Runtime) -> Iterator[Finding]:
    state, chosen = runtime.index.state(load=True), search_settings(runtime.settings)
    if state.problem and (chosen.endpoint or find_model(runtime.settings)):
        remedy = "Start that server, or change `[search] endpoint`." if chosen.endpoint else REPAIR
        yield Finding("model", "fault", f"{state.problem} Search works on words and cues meanwhile.", remedy)
    elif state.problem:
        yield Finding("model", "warning", f"{state.problem} Search works on words and cues meanwhile.")
    elif state.model:
        backlog = f"; {counted(state.unembedded, 'entry', 'entries')} still to embed" if state.unembedded else ""
        yield Finding("model", "ok", f"{state.model} answers{backlog}")
    else:
        yield Finding("model", "ok", "switched off: search works on words and cues")


def _faults_of(runtime: Runtime, path: Path) -> list[str]:
    try:
        with closing(connect(path, cipher.current_key(runtime.home))) as connection:
            connection.set_busy_timeout(5000)
            return faults_in(connection)
    except (*DAMAGE, ToldonceError) as error:
        return [str(error)]
