"""The `purge` command: working out what goes, and asking."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from toldonce.backup import copies
from toldonce.calls.caller import Caller, Message
from toldonce.clients.registry import find_transcripts
from toldonce.errors import BadInput, NotFound
from toldonce.history.turns import Turns
from toldonce.ingest.reading import Ingest
from toldonce.model import times
from toldonce.model.entry import GLOBAL, Entry
from toldonce.model.project import Project
from toldonce.model.session import conversation_of
from toldonce.privacy import erase
from toldonce.privacy.erase import PurgeTarget
from toldonce.privacy.same_words import SameWords, find_same_words
from toldonce.runtime import Runtime
from toldonce.share.feeds import Feeds
from toldonce.store.changes.weakening import weakening
from toldonce.store.flags import MACHINES
from toldonce.store.graph.erased import wordings_left_by
from toldonce.store.sessions import ACTIVITY_DAYS
from toldonce.store.store import Store
from toldonce.text.display import clip, counted

_STILL_SHARED = "What it has shared stays shared. To withdraw that, first run `share revoke --all` and sync."
_ON_OTHER_MACHINES = (
    "It leaves your other machines and their parcels at the next sync; `toldonce machines sync` runs one."
)
_LISTED = 10
_ID_IN_A_FILE_NAME = 8  # characters, at least


@dataclass(frozen=True)
class Purged:
    text: str
    exit_code: int = 0  # 1 while the text is still on the disk

    def render(self) -> str:
        return self.text


def purge(
    caller: Caller,
    name: Annotated[str | None, "an entry, or a turn"] = None,
    conversation: Annotated[str | None, "its id, as a turn's source or `log` gives it"] = None,
    project: Annotated[str | None, "a whole project, by name or folder; with an entry's name, where that is"] = None,
    alone: Annotated[bool, "leave the turns and episodes in which the entry's words were said"] = False,
    finish: Annotated[bool, "only erase what an earlier purge could not"] = False,
    yes: Annotated[bool, "do not ask"] = False,
) -> Purged:
    """Remove an entry, a conversation or a project from the disk, with history, index and backups. There is no undo."""
    if finish:
        if name or conversation or project:
            raise BadInput("--finish takes no name, conversation or project.")
        return _reply(["Nothing that was purged is left in the home."], erase.finish(caller.runtime), only_if_done=True)
    try:
        target, what, preview, afterwards = _plan(caller, name, conversation, project, alone=alone)
    except NotFound as error:
        if caller.store.flags.get(erase.UNFINISHED):
            return _reply([f"{error} An earlier purge was unfinished, and was taken up."], erase.finish(caller.runtime))
        raise
    for entry in target.all_entries(caller.store):
        weakening(entry, None)  # so that nobody agrees to a purge that a block then stops
    damaged = [f"{path} is too damaged to take anything out of" for path in copies.unreadable(caller.runtime.home)]
    preview += [f"{cause}, and will be deleted." for cause in damaged]
    if not (yes or caller.confirm("\n".join(preview), f"Remove {what} for good, also from the home's backups?")):
        return Purged("Nothing was purged.")
    left = erase.erase(caller.runtime, target)
    afterwards += [_ON_OTHER_MACHINES] if caller.store.flags.get(MACHINES) else []
    return _reply([f"Purged {what}.", *afterwards, *(f"{cause}, and was deleted." for cause in damaged)], left)


def finish_purge(caller: Caller) -> Message:
    """Erase what a purge had to leave, if it left anything."""
    return Message("\n".join(erase.finish(caller.runtime) if caller.store.flags.get(erase.UNFINISHED) else []))


def with_same_words(runtime: Runtime, entry: Entry) -> PurgeTarget:
    """Return what a purge of the entry takes on this machine."""
    return _plan_for_entry(Caller(runtime=runtime), entry, alone=False)[0]


def _reply(lines: list[str], left: list[str], *, only_if_done: bool = False) -> Purged:
    return Purged("\n".join([*([] if left and only_if_done else lines), *left]), exit_code=int(bool(left)))


def _plan(
    caller: Caller, name: str | None, conversation: str | None, project: str | None, *, alone: bool
) -> tuple[PurgeTarget, str, list[str], list[str]]:
    """Return what goes, its name in a sentence, and the lines to show before and after."""
    if project:
        caller.point_at(project)
    if name and not conversation:
        return _plan_for_entry(caller, caller.entry_to_read(name), alone=alone)
    before, after = [], []
    if conversation and not name:
        target = PurgeTarget(conversation=_conversation_on_record(caller, conversation))
        _read_transcript_of(caller, target.conversation or "")
        what = f"the conversation {target.conversation}"
    elif project and not name and (whole := caller.own_project()).id != GLOBAL:
        wordings = wordings_left_by(caller.store, whole)
        target = PurgeTarget(project=whole, wordings=[version.id for version in wordings])
        what = f"the project {whole.name}"
        before = [_STILL_SHARED] if _is_shared(caller.store, whole) else []
        names = sorted({f"[{version.content.name}]" for version in wordings})
        before += [f"What became global stays, without its earlier wording here: {', '.join(names)}."] * bool(names)
        after = ["It stays paused until `toldonce resume`."] if whole.paused else []
    else:
        raise BadInput("Name one thing to purge: an entry, a --conversation, or a --project other than global.")
    return target, f"{what} ({counted(len(target.all_entries(caller.store)), 'entry', 'entries')})", before, after


def _plan_for_entry(caller: Caller, entry: Entry, *, alone: bool) -> tuple[PurgeTarget, str, list[str], list[str]]:
    store, found = caller.store, SameWords()
    if not alone:
        _read_recent_transcripts(caller, entry)
        found = find_same_words(store, entry)
    own_step = [int(entry.name.removeprefix("turn-"))] if entry.kind == "turn" else []
    steps = {number: text for number, text in found.steps.items() if number not in own_step}
    named = [] if own_step else [entry]
    target = PurgeTarget(
        entries=[*named, *found.recorded],
        steps=[*own_step, *steps],
        sessions=found.sessions,
        notes=list(found.notes),
        exceptions=list(found.exceptions),
        laid=[erase.ALONE + entry.id] if alone and store.flags.get(MACHINES) else [],
        quoted=[*found.conversations, *([str((entry.source or {}).get("conversation"))] if own_step else [])],
    )
    others = [other for other in target.all_entries(store) if other.id != entry.id]
    counts = [counted(len(steps), "turn")] * bool(steps) + [counted(len(others), "entry", "entries")] * bool(others)
    lines = [f"  turn-{number}: {_excerpt(text)}" for number, text in steps.items()][:_LISTED]
    lines += [f"  [{other.name}] ({other.kind}) {_excerpt(other.text)}" for other in others][:_LISTED]
    lines += [f"  the reason for a change: {_excerpt(note)}" for note in found.notes.values()][:_LISTED]
    lines += [f"  an exception: {_excerpt(text)}" for text in found.exceptions.values()][:_LISTED]
    before = ["Its words also stand in these, which go with it unless you add --alone:", *lines] if lines else []
    written = ", ".join(f"[{other.name}]" for other in found.written[:_LISTED])
    after = [f"Saved entries that say much the same are left to you: {written}."] if written else []
    what = f"[{entry.name}]" + (f", with {' and '.join(counts)} in its words" if counts else "")
    return target, what, before, after


def _read_recent_transcripts(caller: Caller, entry: Entry) -> None:
    """Read the sessions that are still going on, or their turns would bring the words back tonight."""
    recent = caller.store.sessions.select(active_after=times.shifted(times.now(), days=-ACTIVITY_DAYS))
    paths = {s.transcript for s in recent if s.transcript and (entry.project in (GLOBAL, s.project) or not s.project)}
    Ingest(caller.runtime, caller.progress).read_transcripts(sorted(map(Path, paths)), named=False)


def _read_transcript_of(caller: Caller, conversation: str) -> None:
    """Read a session that is still going on, or a fork's copy of it would pass for the fork's own words."""
    sessions = filter(None, map(caller.store.sessions.find, caller.store.sessions.of_conversation(conversation)))
    paths = {Path(session.transcript) for session in sessions if session.transcript}
    Ingest(caller.runtime, caller.progress).read_transcripts(sorted(paths), named=False)


def _excerpt(text: str) -> str:
    return clip(" ".join(text.split()), 100)


def _conversation_on_record(caller: Caller, handle: str) -> str:
    """Return its id. One that is only on disk is read first, so that the purge knows its words and keeps it out."""
    try:
        return _conversation_id(caller.store, handle)
    except NotFound:
        # A file's name holds its session's id or the start of that. A database holds many sessions.
        start = handle.rpartition(":")[2][:_ID_IN_A_FILE_NAME]
        on_disk = find_transcripts() if len(start) == _ID_IN_A_FILE_NAME else []
        paths = [path for path in on_disk if start in path.name] or [path for path in on_disk if path.suffix == ".db"]
        Ingest(caller.runtime, caller.progress).read_transcripts(paths, named=False)
        return _conversation_id(caller.store, handle)


def _conversation_id(store: Store, handle: str) -> str:
    if session := store.sessions.find(handle):
        return conversation_of(session.key)
    try:
        return Turns(store.db).conversation(handle)[0].id
    except NotFound:
        if store.sessions.of_conversation(handle) or store.entries.recorded_from(handle):
            return handle  # seen by hooks, and never ingested
        raise


def _is_shared(store: Store, project: Project) -> bool:
    feeds = Feeds(store)
    return bool(feeds.select("folder", "team", "file", project=project.id))
