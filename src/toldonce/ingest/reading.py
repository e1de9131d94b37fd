"""Reading transcripts, chat logs and events into the memory. Any of it may be stopped, or run twice, at any time."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from toldonce.calls.caller import Caller
from toldonce.clients.registry import CLIENTS, find_transcripts, reader_for
from toldonce.clients.transcripts.chat import read_chats
from toldonce.clients.transcripts.export_files import chat_files
from toldonce.clients.transcripts.reader import Item, Skipped, SubagentFile, parse_timestamp
from toldonce.clients.transcripts.withheld import Withheld
from toldonce.clients.wired_places import WiredPlaces, wired_places
from toldonce.errors import BadInput, Unavailable
from toldonce.history.index import TurnIndex
from toldonce.history.prompt_owners import claim_prompts
from toldonce.history.turns import Turns
from toldonce.ingest.admission import Source
from toldonce.ingest.events import EVENTS_CLIENT, inbox_events
from toldonce.ingest.record import Recording, embed_later
from toldonce.ingest.skipped import REMEDY, SkippedInFile, describe_skipped, save_skipped
from toldonce.model import times
from toldonce.model.conversation import Aside, Conversation, Step, Turn
from toldonce.model.project import Project
from toldonce.runtime import Runtime
from toldonce.system.paths import DROP_FOLDER
from toldonce.text.display import counted

Progress = Callable[[str, int, int], None]

# Raise it when the readers find more in the same files, and every file is read once more.
_READERS_VERSION = 2
_WARNINGS_SHOWN = 10
_PAUSED = "recording is paused there"
_UNPLACED = "no project is known. Name the file to read it here"


@dataclass(frozen=True)
class IngestSettings:
    """The table `[ingest]`."""

    keep_days: int = 0  # days to keep a conversation's turns since it last grew; 0 is for ever


class Ingest:
    """One run, with its counts and its warnings."""

    def __init__(
        self,
        runtime: Runtime,
        progress: Progress,
        *,
        here: Caller | None = None,
        again: bool = False,
        only: WiredPlaces | None = None,
        is_unwatched: bool = False,
    ) -> None:
        """Prepare a run. `here` has the project for what names none, and `only` limits whose transcripts are read.

        Nobody sees the warnings of a run that `is_unwatched`, so it leaves their causes for the next to meet.
        """
        self.runtime = runtime
        self.progress = progress
        self.counts: Counter[str] = Counter()
        self._here = here
        self._again = again
        self._only = only
        self._is_unwatched = is_unwatched
        self._turns = Turns(runtime.store.db)
        self._ensured: dict[str | None, Project] = {}
        self._grown: set[tuple[str | None, str]] = set()
        self._passed_over: Counter[str] = Counter()  # conversations, by reason
        self._without_turns: list[Path] = []
        self._without_prompts: list[Path] = []
        self._skipped: dict[Path, SkippedInFile] = {}
        self._errors: list[str] = []
        if again and (self._keep_days <= 0 or self._turns.last_expiry() > times.now()):
            self._turns.readmit_expired()  # the term was lifted, or the clock was wrong

    @property
    def _keep_days(self) -> int:
        return self.runtime.settings.section("ingest", IngestSettings).keep_days

    def warnings(self) -> list[str]:
        """Return the warnings so far. Those that sum up many files come first, so that they are always shown."""
        found = [f"Passed over {counted(number, 'conversation')}: {why}." for why, number in self._passed_over.items()]
        for files, gave in ((self._without_turns, "no turns"), (self._without_prompts, "replies but no human turn")):
            if files:
                found.append(
                    f"{counted(len(files), 'transcript')} gave {gave}, such as {files[-1]}. "
                    "Either nothing was typed there, or the client's format has changed."
                )
        if self._skipped:
            amount = describe_skipped(list(self._skipped.values()))
            found.append(f"Could not read {amount}, such as {next(reversed(self._skipped))}. {REMEDY}")
        return [*found, *self._errors]

    def read_all_new(self) -> None:
        """Read every client's transcripts, the inbox and the drop folder."""
        self.read_transcripts(self._only.transcripts() if self._only else find_transcripts(), named=False)
        self.read_inbox()
        drop = self.runtime.home.root / DROP_FOLDER
        for path in chat_files(drop):
            project_name = path.relative_to(drop).parts[0].lower()
            self._read_file(path, partial(self._read_dropped_chat, project_name), always=False)

    def read_inbox(self) -> None:
        taken: set[str] = set()
        for items in inbox_events(self.runtime, self._errors):
            self.record_items(items, named=False, taken=taken)

    def read_transcripts(self, paths: Sequence[Path], *, named: bool) -> None:
        """Read transcripts. Unless a caller `named` them, those that have not changed are passed over."""
        roots = [project.root for project in self.runtime.store.projects.all() if project.root]
        with self._turns.without_waiting_for_disk():
            # Oldest first, so that a session is met before a copy of it.
            for done, path in enumerate(sorted(paths, key=_written)):
                self.progress("Reading transcripts", done, len(paths))
                self._read_file(path, partial(self._read_transcript, roots, named), always=named)
                self.progress("Reading transcripts", done + 1, len(paths))

    def read_chat_log(self, path: Path, into: Project | None = None) -> bool:
        """Record a chat log. Returns whether its project is not paused."""
        skipped: Skipped = Counter()
        source = Source(written=_written(path)) if into else None
        seen = Counter[str]()
        is_whole = self.record_items(_counted(read_chats(path, skipped), seen), into=into, source=source)
        if is_whole and not (seen["human"] or seen["agent"] or skipped):
            self._errors.append(f"{path} gave no turns: none of its messages holds text.")
        self._count_skipped(path, "chat", skipped)
        return is_whole

    def record_items(
        self,
        items: Iterable[Item],
        *,
        named: bool = True,
        into: Project | None = None,
        source: Source | None = None,
        taken: set[str] | None = None,
    ) -> bool:
        """Record what one file gives. Returns whether all of it had a project that is not paused."""
        is_whole, taken = True, set() if taken is None else taken
        for conversation, steps in _conversations(items):
            if recording := self._recording_of(conversation, named, into, source or Source()):
                counts = recording.run(steps, again=self._again, taken=taken)
                self.counts += counts
                if counts and conversation.client != EVENTS_CLIENT:
                    self._grown.add((recording.project.id if recording.project else None, recording.conversation.id))
                    self.counts["conversation"] = len(self._grown)
            is_whole &= bool(recording)
        return is_whole

    def finish(self, *, embed_most: int | None = None) -> int:
        """Apply the retention, and embed. Returns how many turns are left to the background."""
        days = 0 if self._is_unwatched else self._keep_days
        if days > 0 and (expired := self._turns.expire(times.shifted(times.now(), days=-min(days, 100_000)))):
            self._errors.append(f"Dropped the turns of {counted(expired, 'conversation')}: `keep_days` is {days}.")
        if self.counts and embed_most != 0:
            self.runtime.index.catch_up(self.progress)
        index = TurnIndex(self.runtime.store)
        if not (index.unembedded() or index.model()) or not (embedder := self.runtime.index.embedder):
            return 0
        try:
            index.add_vectors(embedder, self.progress, embed_most)
        except Unavailable as error:
            self._errors.append(f"{error} Until it answers, new turns are found by their words.")
        if left := index.unembedded():
            embed_later(self.runtime)
        return left

    def _read_file(self, path: Path, read: Callable[[Path], bool], *, always: bool) -> None:
        """Read a file unless it is unchanged since it was recorded whole. An error becomes a warning."""
        try:
            key, state = os.path.realpath(path), _state_of(path)
            if (always or self._again or self._turns.file_state(key) != state) and read(path):
                self._turns.set_file_state(key, state)
        except FileNotFoundError:
            pass  # clients delete old transcripts
        except OSError as error:
            self._errors.append(f"{path} cannot be read: {error.strerror}.")
        except BadInput as error:
            self._errors.append(str(error))

    def _read_transcript(self, roots: list[str], named: bool, path: Path) -> bool:
        reader, seen = reader_for(path, roots), Counter[str]()
        if reader:
            reader.claim_prompts = partial(claim_prompts, self.runtime.store.db)
            reader.folder_seen_by_hooks = self._folder_seen_by_hooks
        try:
            items = self._wired(reader.read() if reader else (), seen)
            withheld = Withheld() if reader and not reader.holds_unrelated_sessions else None
            source = Source(written=_written(path), is_session=True, withheld=withheld)
            is_whole = self.record_items(items, named=named, source=source)
        except SubagentFile:
            return True
        if not is_whole or seen["unwired"] or (self._only and not reader):
            return False
        if reader:
            self._count_skipped(path, reader.client, reader.skipped)
        if not seen["step"] and path.stat().st_size:
            self._without_turns.append(path)
        elif seen["agent"] and not seen["human"]:
            self._without_prompts.append(path)
        elif path not in self._skipped:
            return True
        return not self._is_unwatched

    def _wired(self, items: Iterable[Item], seen: Counter[str]) -> Iterator[Item]:
        """Yield the items of the conversations that may be read, and count in `seen` what they are."""
        is_wired = True
        for item in _counted(items, seen):
            if isinstance(item, Conversation):
                is_wired = not self._only or self._only.covers(item.client, item.folder)
                seen["unwired"] += not is_wired
            if is_wired:
                yield item

    def _folder_seen_by_hooks(self, conversation: str) -> str | None:
        sessions = self.runtime.store.sessions
        found = filter(None, map(sessions.find, sessions.of_conversation(conversation)))
        return next((session.folder for session in found), None)

    def _read_dropped_chat(self, project_name: str, path: Path) -> bool:
        project = next((known for known in self.runtime.store.projects.all() if known.name == project_name), None)
        if project is None:
            raise BadInput(f"{path} was not read. Put it in {DROP_FOLDER}/NAME/, with a name from `toldonce projects`.")
        validate(read_chats(path))
        return self.read_chat_log(path, project)

    def _count_skipped(self, path: Path, source: str, skipped: Skipped) -> None:
        if counts := save_skipped(self.runtime.store, path, source, skipped):
            self._skipped[path] = counts

    def _recording_of(
        self, conversation: Conversation, named: bool, into: Project | None, source: Source
    ) -> Recording | None:
        """Place a conversation: in the project of its folder, even if that is gone, or for a named file in this one."""
        store = self.runtime.store
        folder = conversation.folder if conversation.folder and os.path.isabs(conversation.folder) else None
        here = self._here if named else None
        # A named file may come from another machine.
        if into or (here and folder and not os.path.isdir(folder)):
            folder = None
        if not (into or folder or here):
            self._passed_over[_UNPLACED] += 1
            return None

        def ensure() -> Project:
            if folder not in self._ensured:
                self._ensured[folder] = (
                    here.own_project() if here and not folder else store.projects.ensure(folder or "")
                )
            return self._ensured[folder]

        known = into or (store.projects.find(folder) if folder else here.project if here else None)
        if store.is_paused(known):
            self._passed_over[_PAUSED] += 1
            return None
        lands_in = here.folder if here and not (into or folder) else None
        source = source._replace(lands_in=lands_in, is_session=source.is_session and bool(folder))
        return Recording(self.runtime, conversation, known, (lambda: into) if into else ensure, source)


def ingest_all(
    runtime: Runtime, progress: Progress = lambda doing, done, total: None, only: WiredPlaces | None = None
) -> Ingest:
    """Read and embed all that is new on this machine."""
    run = Ingest(runtime, progress, only=only)
    run.read_all_new()
    run.finish()
    return run


def catch_up(caller: Caller, root: str | None) -> list[str]:
    """Read what the history lacks, and return the warnings. Beside a `root`, only wired places are read."""
    only = None
    if root:
        wired, here = wired_places(caller.runtime.home), Path(os.path.realpath(root))
        only = replace(wired, repositories=wired.repositories | {(client, here) for client in CLIENTS})
    run = Ingest(caller.runtime, caller.progress, only=only)
    run.read_all_new()
    run.finish(embed_most=0)
    vars(caller).pop("project", None)  # reading may have made it
    return first_warnings(run.warnings())


def first_warnings(warnings: list[str]) -> list[str]:
    more = len(warnings) - _WARNINGS_SHOWN
    return (
        [*warnings[:_WARNINGS_SHOWN], f"And {counted(more, 'more warning')}; --json lists them all."]
        if more > 0
        else warnings
    )


def validate(items: Iterable[Item]) -> None:
    """Read a file through, so that a fault anywhere in it is raised before any of it is stored."""
    deque(items, maxlen=0)


def _counted(items: Iterable[Item], seen: Counter[str]) -> Iterator[Item]:
    """Yield the items, and count in `seen` the steps, and the turns by their roles."""
    for item in items:
        if not isinstance(step := item.step if isinstance(item, Aside) else item, Conversation):
            seen.update(["step", step.role] if isinstance(step, Turn) else ["step"])
        yield item


def _conversations(items: Iterable[Item]) -> Iterator[tuple[Conversation, Iterator[Step | Aside]]]:
    """Yield each conversation that has steps, with them. They must be read before the next conversation."""
    current: Conversation | None = None

    def owner(item: Item) -> Conversation | None:
        nonlocal current
        current = item if isinstance(item, Conversation) else current
        return None if item is current else current

    for conversation, steps in groupby(items, owner):
        if conversation:
            yield conversation, (step for step in steps if not isinstance(step, Conversation))


def _written(path: Path) -> str:
    with suppress(OSError):
        return parse_timestamp(path.stat().st_mtime)
    return ""


def _state_of(path: Path) -> str:
    """Return the size and time of a file and of its write-ahead log, where a database changes first."""
    files = [path, *filter(Path.exists, [path.with_name(f"{path.name}-wal")])]
    sizes_and_times = (f"{status.st_size}:{status.st_mtime_ns}" for status in map(Path.stat, files))
    return " ".join([f"v{_READERS_VERSION}", *sizes_and_times])
